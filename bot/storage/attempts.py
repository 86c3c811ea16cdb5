"""Attempts to review a commit. A pull request has at most one current attempt, and so has each of its merge groups."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, select

from bot.domain.report import Report
from bot.domain.repository import Repository
from bot.storage.database import Database
from bot.storage.repositories import save_repository
from bot.storage.schemas import deserialize_value, serialize_value
from bot.storage.serialization import declare_schema
from bot.storage.statements import insert_missing_rows
from bot.storage.summaries import save_summaries
from bot.storage.tables import attempts


@dataclass(frozen=True)
class PullRequestMetadata:
    """What a review reads from a pull request, apart from its commits."""

    author_login: str | None = None
    description: str = ""  # the title and the body
    labels: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return self.description.partition("\n")[0]


declare_schema(PullRequestMetadata, "author_login", "description", "labels")


@dataclass(frozen=True)
class Attempt:
    repository_id: str
    id: str  # the ID of the job that created it
    pull_number: int
    head_sha: str
    base_ref: str
    check_name: str
    merge_group_sha: str = ""  # empty for an attempt on the pull request itself
    base_sha: str | None = None  # pinned on first use, so that a recovered review has the same tasks
    sponsor_login: str | None = None  # the user whose access level decides whether the model may be called
    is_rerun: bool = False
    is_draft: bool = False  # an attempt on a draft is never run
    report_token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)  # the secret in the URL
    retired_by_job_id: str | None = None  # None while the attempt is current
    start_count: int = 0  # a fencing token: only the latest claim may update the attempt
    stage: str = "Queued"
    content_digest: str | None = None  # identifies the version of the skills; retained after the report expires
    serialized_report: str | None = field(default=None, repr=False)  # without approvals
    ablation_job_id: str | None = None  # the job that requested ablation; None again when the ablation has finished
    created_at: float = field(default_factory=time.time)
    metadata: PullRequestMetadata = field(default=PullRequestMetadata(), repr=False)
    source_attempt_id: str | None = None  # the attempt that this one repeats, after an edit or an outage
    budget_id: str | None = None  # the review budget that it spends, if that is not its own
    retry_count: int = 0  # how many automatic retries led to it


_COLUMN_BY_FIELD_NAME = frozendict(
    repository_id="repository",
    id="id",
    pull_number="number",
    head_sha="head",
    base_ref="base_ref",
    check_name="check_name",
    merge_group_sha="merge_group",
    base_sha="base_sha",
    sponsor_login="sponsor",
    is_rerun="again",
    is_draft="draft",
    report_token="page",
    retired_by_job_id="retired_by",
    start_count="starts",
    stage="stage",
    content_digest="code",
    serialized_report="report",
    ablation_job_id="ablating",
    created_at="created",
    source_attempt_id="source_attempt",
    budget_id="budget",
    retry_count="retry_count",
)

IS_CURRENT = attempts.c.retired_by.is_(None)


class AttemptStore:
    """The attempts of one repository.

    The `save_*` methods do nothing if `attempt` was retired or claimed again after it was read.
    """

    def __init__(self, database: Database, repository: Repository) -> None:
        self._database = database
        self._repository = repository
        self._in_repository = attempts.c.repository == str(repository.id)

    async def get_attempt(self, attempt_id: str) -> Attempt | None:
        return await _select_attempt(self._database, self._in_repository, attempts.c.id == attempt_id)

    async def get_current_attempt(self, pull_number: int, merge_group_sha: str = "") -> Attempt | None:
        return await _select_attempt(self._database, self._match_current(pull_number, merge_group_sha))

    async def list_current_attempts(self, pull_number: int) -> list[Attempt]:
        """Return the current attempts of the pull request and of its merge groups."""
        return await self._list_attempts(IS_CURRENT, attempts.c.number == pull_number)

    async def list_current_attempts_on_commit(self, head_sha: str) -> list[Attempt]:
        return await self._list_attempts(IS_CURRENT, attempts.c.head == head_sha)

    async def list_attempts_changed_by_job(self, job_id: str, pull_number: int) -> list[Attempt]:
        """Return the attempts that the job `job_id` created or retired."""
        is_changed = (attempts.c.id == job_id) | (attempts.c.retired_by == job_id)
        return await self._list_attempts(attempts.c.number == pull_number, is_changed)

    async def list_decided_attempts(self, pull_number: int) -> list[Attempt]:
        """Return the attempts of the pull request and of its merge groups that have or had a report, oldest first."""
        return await self._list_attempts(attempts.c.number == pull_number, attempts.c.code.is_not(None))

    async def has_requested_review(self, pull_number: int) -> bool:
        query = select(attempts.c.id).where(self._in_repository, attempts.c.number == pull_number, attempts.c.again)
        return await self._database.run_transaction(lambda connection: connection.scalar(query.limit(1))) is not None

    async def create_attempt(self, attempt: Attempt) -> None:
        """Insert `attempt` and retire the one that it replaces. Do nothing if its ID is already stored."""
        row = {column: getattr(attempt, field_name) for field_name, column in _COLUMN_BY_FIELD_NAME.items()}
        row["pull_request"] = serialize_value(attempt.metadata)

        def insert_attempt(connection: Connection) -> None:
            if connection.scalar(select(attempts.c.id).where(self._in_repository, attempts.c.id == attempt.id)):
                return
            self._retire_current(connection, attempt.id, attempt.pull_number, attempt.merge_group_sha)
            insert_missing_rows(connection, attempts, [row])
            save_repository(connection, self._repository)

        await self._database.run_transaction(insert_attempt)

    async def retire_current_attempt(self, job_id: str, pull_number: int, merge_group_sha: str = "") -> None:
        await self._database.run_transaction(
            lambda connection: self._retire_current(connection, job_id, pull_number, merge_group_sha)
        )

    async def claim_attempt(self, attempt_id: str) -> Attempt | None:
        """Invalidate any other worker's claim and return the attempt. Return None if it is not current."""
        statement = (
            attempts.update()
            .where(self._in_repository, IS_CURRENT, attempts.c.id == attempt_id)
            .values(starts=attempts.c.starts + 1)
            .returning(attempts)
        )
        row = await self._database.run_transaction(lambda connection: connection.execute(statement).first())
        return _parse_attempt_row(row) if row else None

    async def is_claim_valid(self, attempt: Attempt) -> bool:
        query = select(attempts.c.id).where(self._match_claim(attempt))
        return await self._database.run_transaction(lambda connection: connection.scalar(query)) is not None

    async def save_stage(self, attempt: Attempt, stage: str) -> None:
        await self._update_columns(attempt, stage=stage)

    async def save_base_sha(self, attempt: Attempt, base_sha: str) -> None:
        await self._update_columns(attempt, base_sha=base_sha)

    async def save_budget_id(self, attempt: Attempt, budget_id: str) -> None:
        await self._update_columns(attempt, budget=budget_id)

    async def save_report(self, attempt: Attempt, report: Report, content_digest: str, *, should_ablate: bool) -> None:
        ablation_job_id = attempt.id if should_ablate else None
        await self._update_report(attempt, report, code=content_digest, ablating=ablation_job_id)

    async def save_ablation_request(self, attempt: Attempt, job_id: str) -> None:
        await self._update_columns(attempt, ablating=job_id)

    async def save_ablated_report(self, attempt: Attempt, report: Report) -> None:
        await self._update_report(attempt, report, ablating=None)

    async def _update_report(self, attempt: Attempt, report: Report, **value_by_column: str | None) -> None:
        statement = attempts.update().where(self._match_claim(attempt))
        statement = statement.values(report=serialize_value(report), **value_by_column)

        def update_rows(connection: Connection) -> None:
            returned_columns = attempts.c["repository", "id", "number", "budget", "created"]
            if row := connection.execute(statement.returning(*returned_columns)).first():
                save_summaries(connection, attempts.metadata.tables, row, attempt.metadata.title, report)

        await self._database.run_transaction(update_rows)

    async def _update_columns(self, attempt: Attempt, **value_by_column: str | None) -> None:
        statement = attempts.update().where(self._match_claim(attempt)).values(value_by_column)
        await self._database.run_transaction(lambda connection: connection.execute(statement))

    async def _list_attempts(self, *conditions: ColumnElement[bool]) -> list[Attempt]:
        query = select(attempts).where(self._in_repository, *conditions).order_by(attempts.c.created)
        rows = await self._database.run_transaction(lambda connection: connection.execute(query).all())
        return [_parse_attempt_row(row) for row in rows]

    def _retire_current(self, connection: Connection, job_id: str, pull_number: int, merge_group_sha: str) -> None:
        is_current = self._match_current(pull_number, merge_group_sha)
        connection.execute(attempts.update().where(is_current).values(retired_by=job_id))

    def _match_current(self, pull_number: int, merge_group_sha: str) -> ColumnElement[bool]:
        return and_(
            self._in_repository, IS_CURRENT, attempts.c.number == pull_number, attempts.c.merge_group == merge_group_sha
        )

    def _match_claim(self, attempt: Attempt) -> ColumnElement[bool]:
        return and_(
            self._in_repository, IS_CURRENT, attempts.c.id == attempt.id, attempts.c.starts == attempt.start_count
        )


async def get_attempt_by_report_token(database: Database, report_token: str) -> Attempt | None:
    return await _select_attempt(database, attempts.c.page == report_token)


async def get_latest_report_token(database: Database, attempt: Attempt) -> str:
    """Return the report token of the newest attempt on the pull request, or on the merge group, of `attempt`."""
    query = select(attempts.c.page).filter_by(
        repository=attempt.repository_id, number=attempt.pull_number, merge_group=attempt.merge_group_sha
    )
    query = query.order_by(IS_CURRENT.desc(), attempts.c.created.desc()).limit(1)
    return await database.run_transaction(lambda connection: connection.scalar(query)) or attempt.report_token


async def list_serialized_reports(database: Database, repository_id: str, pull_number: int) -> list[str]:
    """Return the unexpired reports of a pull request, oldest first."""
    query = select(attempts.c.report).filter_by(repository=repository_id, number=pull_number)
    query = query.where(attempts.c.report.is_not(None)).order_by(attempts.c.created)
    return await database.run_transaction(lambda connection: list(connection.scalars(query)))


async def _select_attempt(database: Database, *conditions: ColumnElement[bool]) -> Attempt | None:
    query = select(attempts).where(*conditions)
    row = await database.run_transaction(lambda connection: connection.execute(query).first())
    return _parse_attempt_row(row) if row else None


def _parse_attempt_row(row: Row[*tuple[Any, ...]]) -> Attempt:
    values = {field_name: row._mapping[column] for field_name, column in _COLUMN_BY_FIELD_NAME.items()}
    return Attempt(**values, metadata=parse_pull_request_metadata(row))


def parse_pull_request_metadata(attempt_row: Row[*tuple[Any, ...]]) -> PullRequestMetadata:
    return deserialize_value(attempt_row.pull_request or "{}", PullRequestMetadata)
