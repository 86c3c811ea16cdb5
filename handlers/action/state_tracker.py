"""Copies a pull request's state between its check run and the temporary database that the jobs use."""

from dataclasses import replace

from bot.config import Config
from bot.domain.repository import Repository
from bot.domain.usage import Usage
from bot.review.budget import create_daily_account, create_review_account
from bot.storage.action_state import ApprovalRecord, CommentVersion, PullState, TrustRecord
from bot.storage.approvals import ApprovalStore
from bot.storage.attempts import AttemptStore
from bot.storage.database import Database
from bot.storage.usage_accounts import add_account_usage, load_account_usage

RESTORE_JOB_ID = "restore"


class StateTracker:
    """`state` is up to date, except for its attempts, which `capture_state` reads from the database."""

    def __init__(self, database: Database, repository: Repository, state: PullState) -> None:
        self.state = state
        self.attempt_store = AttemptStore(database, repository)
        self._repository = repository
        self._approval_store = ApprovalStore(database, str(repository.id), state.number)

    async def restore_state(self, merge_group_sha: str) -> None:
        """Fill the database. Of the merge groups, only `merge_group_sha` is current: no event reports their end."""
        for attempt in self.state.attempts:
            is_other_group = attempt.merge_group_sha not in ("", merge_group_sha)
            if is_other_group or not (attempt.serialized_report or attempt.is_draft):
                attempt = replace(attempt, retired_by_job_id=attempt.retired_by_job_id or RESTORE_JOB_ID)
            await self.attempt_store.create_attempt(replace(attempt, ablation_job_id=None))
        for record in self.state.approvals:
            await self._approval_store.save_approvals([record.approval])
            if revoker_login := record.approval.revoker_login:
                await self._approval_store.revoke_approvals([record.approval], revoker_login, RESTORE_JOB_ID)
        if self.state.trust:
            await self._approval_store.save_trust_grant(self.state.trust.grant)
        for login in self.state.pusher_logins:
            await self._approval_store.add_pusher(login)

    async def capture_state(self) -> PullState:
        """Return the state with its decided attempts and its draft. An interrupted attempt is started anew."""
        attempts = await self.attempt_store.list_decided_attempts(self.state.number)
        current = await self.attempt_store.get_current_attempt(self.state.number)
        if current and current.is_draft:
            attempts.append(current)
        return replace(self.state, attempts=tuple(attempts))

    async def record_pusher(self, login: str) -> None:
        await self._approval_store.add_pusher(login)
        self.state = replace(self.state, pusher_logins=tuple(sorted({*self.state.pusher_logins, login})))

    async def record_command(self, comment: CommentVersion) -> None:
        """Attribute to `comment` the approvals and the trust grant that have changed since the last call."""
        record_by_approval = {record.approval: record for record in self.state.approvals}
        approvals = tuple(
            record_by_approval.get(approval, ApprovalRecord(approval, comment))
            for approval in await self._approval_store.list_approvals()
        )
        trust = self.state.trust
        grant = await self._approval_store.get_trust_grant()
        if trust is None or trust.grant != grant:
            trust = TrustRecord(grant, comment) if grant else None
        self.state = replace(self.state, approvals=approvals, trust=trust, last_comment_id=comment.id)

    async def restore_usage(self, evidence_database: Database) -> None:
        """Charge the recorded usage to each account that `evidence_database` does not have."""
        for account_name, usage in self.state.usage_by_account.items():
            if await load_account_usage(evidence_database, account_name) == Usage():
                await add_account_usage(evidence_database, [account_name], usage)

    async def record_usage(self, evidence_database: Database, config: Config) -> None:
        """Record the accounts that a later run can spend from: today's, the trust grant's and the current review's."""
        account_id = str(self._repository.installation)
        accounts = [create_daily_account(account_id, config.daily_budget, ablation=each) for each in (False, True)]
        if self.state.trust:
            accounts.append(create_review_account(self.state.trust.grant.budget_id, config.review_budget))
        if current := await self.attempt_store.get_current_attempt(self.state.number):
            accounts.append(create_review_account(current.budget_id or current.id, config.review_budget))
        usage_by_account = {each.name: await load_account_usage(evidence_database, each.name) for each in accounts}
        self.state = replace(self.state, usage_by_account=usage_by_account)
