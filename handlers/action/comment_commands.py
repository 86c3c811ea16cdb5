"""Derives commands and approvals from the comments that a pull request has now.

GitHub cancels a pending run when another joins its concurrency group, so a run also executes the commands of
earlier comments that change approvals.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from bot.domain.digest import compute_digest
from bot.github.history import IssueComment
from bot.github.repository import AccessLevel, PullRequest, RepositoryClient
from bot.storage.action_state import ApprovalRecord, CommentVersion, PullState
from bot.storage.job_messages import CommandName, RunCommandJob
from handlers.action.environment import Event
from handlers.events.issue_comment import MAX_COMMANDS_PER_COMMENT, parse_commands

APPROVAL_COMMANDS = (CommandName.APPROVE, CommandName.OVERRIDE, CommandName.REVOKE, CommandName.TRUST)


class CommentHistory:
    def __init__(self, client: RepositoryClient, comments: Sequence[IssueComment]) -> None:
        self._client = client
        self._comment_by_id = {comment.id: comment for comment in comments}
        self._access_level_by_login: dict[str, AccessLevel] = {}

    @property
    def last_comment_id(self) -> int:
        return max(self._comment_by_id, default=0)

    def get_version(self, comment_id: int) -> CommentVersion:
        comment = self._comment_by_id[comment_id]
        return CommentVersion(comment_id, compute_digest(comment.body, str(comment.updated_at)))

    async def remove_invalid_grants(self, state: PullState, pull: PullRequest, allows_self_approval: bool) -> PullState:
        """Return `state` without the approvals and trust whose comment changed or whose author lost access."""
        approvals = []
        for record in state.approvals:
            if record.approval.revoker_login or await self._is_valid_approval(record, pull, allows_self_approval):
                approvals.append(record)
        trust = state.trust  # Each review checks the access of the user who granted it.
        if trust and not self._is_unchanged(trust.comment, trust.grant.login, CommandName.TRUST):
            trust = None
        return replace(state, approvals=tuple(approvals), trust=trust)

    async def list_pending_commands(self, event: Event, state: PullState) -> list[RunCommandJob]:
        """Return the commands that have not run, in the order of their comments."""
        jobs = []
        for comment in self._comment_by_id.values():
            if comment.id <= state.last_comment_id:
                continue
            if comment.id == event.comment_id:
                if comment.body == event.created_body:
                    jobs += [job for job in event.command_jobs if job.command.verb in APPROVAL_COMMANDS]
            elif comment.updated_at and comment.updated_at == comment.created_at:
                jobs += await self._list_missed_commands(event, comment, has_state=state.sequence_number > 0)
        return jobs + [job for job in event.command_jobs if job.command.verb not in APPROVAL_COMMANDS]

    async def _list_missed_commands(self, event: Event, comment: IssueComment, has_state: bool) -> list[RunCommandJob]:
        user = comment.user
        if user is None or user.type == "Bot":
            return []
        jobs = []
        for command in islice(parse_commands(comment.body), MAX_COMMANDS_PER_COMMENT):
            # Without a state, the budget that an earlier `trust` has spent is unknown.
            if command.verb not in APPROVAL_COMMANDS or (command.verb is CommandName.TRUST and not has_state):
                continue
            if await self._get_access_level(user.login) >= AccessLevel.WRITE:
                job = RunCommandJob(event.repository, event.pull_number, user.login, command, comment.id)
                jobs.append(replace(job, commented_at=comment.created_at))
        return jobs

    async def _is_valid_approval(self, record: ApprovalRecord, pull: PullRequest, allows_self_approval: bool) -> bool:
        login = record.approval.login
        is_override = record.approval.override_reason is not None
        if not self._is_unchanged(record.comment, login, CommandName.OVERRIDE if is_override else CommandName.APPROVE):
            return False
        needs_maintainer = is_override or (login == pull.user.login and not allows_self_approval)
        return await self._get_access_level(login) >= (AccessLevel.MAINTAIN if needs_maintainer else AccessLevel.WRITE)

    def _is_unchanged(self, version: CommentVersion, login: str, command_name: CommandName) -> bool:
        """Return whether the comment of `version` still exists unedited, is by `login` and has `command_name`."""
        comment = self._comment_by_id.get(version.id)
        if comment is None or comment.user is None or comment.user.login != login:
            return False
        has_command = any(command.verb is command_name for command in parse_commands(comment.body))
        return has_command and self.get_version(comment.id) == version

    async def _get_access_level(self, login: str) -> AccessLevel:
        if login not in self._access_level_by_login:
            self._access_level_by_login[login] = await self._client.get_access_level(login)
        return self._access_level_by_login[login]
