"""The approvals of a pull request, its pushers, who may not approve it, and its trust grant."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Table, select

from bot.domain.rows import Approval, ApprovalScope
from bot.storage import tables
from bot.storage.database import Database
from bot.storage.schemas import deserialize_value, serialize_value
from bot.storage.statements import insert_missing_rows, upsert_row


@dataclass(frozen=True)
class TrustGrant:
    """Lets the later pushes to a pull request call a model, while `login` has write access."""

    login: str
    budget_id: str


class ApprovalStore:
    def __init__(self, database: Database, repository_id: str, pull_number: int) -> None:
        self._database = database
        self._key_columns = {"repository": repository_id, "number": pull_number}

    async def add_pusher(self, login: str) -> None:
        row = {**self._key_columns, "login": login}
        await self._database.run_transaction(lambda connection: insert_missing_rows(connection, tables.pushers, [row]))

    async def is_pusher(self, login: str) -> bool:
        query = select(tables.pushers.c.login).filter_by(**self._key_columns, login=login)
        return await self._database.run_transaction(lambda connection: connection.scalar(query)) is not None

    async def save_approvals(self, approvals: Iterable[Approval]) -> None:
        """Store `approvals`. Each replaces the earlier approval, or the earlier override, of its subject."""

        def upsert_rows(connection: Connection) -> None:
            for approval in approvals:
                values = {
                    "login": approval.login,
                    "reason": approval.override_reason,
                    "scope": serialize_value(approval.scope),
                    "revoked_by": None,
                    "revoker": None,
                }
                upsert_row(connection, tables.approvals, self._build_approval_key(approval) | values)

        await self._database.run_transaction(upsert_rows)

    async def save_scopes(self, approvals: Iterable[Approval]) -> None:
        """Store the scope of each of `approvals`, unless its row already has one."""

        def update_rows(connection: Connection) -> None:
            for approval in approvals:
                statement = tables.approvals.update().filter_by(**self._build_approval_key(approval), scope=None)
                connection.execute(statement.values(scope=serialize_value(approval.scope)))

        await self._database.run_transaction(update_rows)

    async def list_approvals(self) -> list[Approval]:
        """Return the approvals and overrides, revoked ones included, oldest first."""
        return await self._select_approvals()

    async def list_revocable_approvals(self, job_id: str) -> list[Approval]:
        """Return the approvals that were in effect before the job `job_id` first ran."""
        return await self._select_approvals(_match_revocable(tables.approvals, job_id))

    async def revoke_approvals(self, approvals: Iterable[Approval], login: str, job_id: str) -> None:
        def update_rows(connection: Connection) -> None:
            for approval in approvals:
                statement = tables.approvals.update().filter_by(**self._build_approval_key(approval))
                connection.execute(statement.values(revoked_by=job_id, revoker=login))

        await self._database.run_transaction(update_rows)

    async def save_trust_grant(self, grant: TrustGrant) -> None:
        row = {**self._key_columns, "login": grant.login, "budget": grant.budget_id, "revoked_by": None}
        await self._database.run_transaction(lambda connection: upsert_row(connection, tables.trust_grants, row))

    async def get_trust_grant(self) -> TrustGrant | None:
        query = select(tables.trust_grants).filter_by(**self._key_columns, revoked_by=None)
        row = await self._database.run_transaction(lambda connection: connection.execute(query).first())
        return TrustGrant(row.login, row.budget) if row else None

    async def revoke_trust_grant(self, job_id: str) -> bool:
        """Return whether a grant was in effect before the job `job_id` first ran."""
        statement = tables.trust_grants.update().filter_by(**self._key_columns)
        statement = statement.where(_match_revocable(tables.trust_grants, job_id)).values(revoked_by=job_id)
        return await self._database.run_transaction(lambda connection: connection.execute(statement).rowcount > 0)

    async def _select_approvals(self, *conditions: ColumnElement[bool]) -> list[Approval]:
        query = select(tables.approvals).filter_by(**self._key_columns).where(*conditions)
        query = query.order_by(tables.approvals.c.created)
        approvals = []
        for row in await self._database.run_transaction(lambda connection: connection.execute(query).all()):
            scope = deserialize_value(row.scope, ApprovalScope) if row.scope else None
            approvals.append(Approval(row.subject, row.login, row.reason, scope, row.revoker))
        return approvals

    def _build_approval_key(self, approval: Approval) -> dict[str, object]:
        return {**self._key_columns, "subject": approval.subject, "overrides": approval.override_reason is not None}


def _match_revocable(table: Table, job_id: str) -> ColumnElement[bool]:
    return table.c.revoked_by.is_(None) | (table.c.revoked_by == job_id)
