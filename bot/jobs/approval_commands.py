"""`/referee approve`, `override` and `revoke`."""

from collections.abc import Sequence

from bot.domain.report import Report
from bot.domain.rows import Approval, Row
from bot.github.contributors import UnknownContributorsError, is_contributor
from bot.github.repository import AccessLevel, PullRequest
from bot.jobs.approved_report import load_approvals, load_report
from bot.jobs.command_text import (
    CommandRejectedError,
    format_row_ids,
    format_suggested_command,
    select_row_ids,
    split_approval_code,
)
from bot.jobs.published_holds import filter_holds_in_report, filter_published_holds
from bot.jobs.sync_pull_request import PullRequestContext
from bot.report.approvals import (
    build_approval,
    find_approvable_rows,
    find_covering_approval,
    find_overridable_rows,
    is_awaiting_maintainer,
)
from bot.report.gfm import escape_markdown
from bot.storage.attempts import Attempt
from bot.storage.job_messages import RunCommandJob
from bot.text.phrases import format_count

MAX_REASON_LENGTH = 1000
TRUST_ID = "trust"  # In the arguments of `revoke`, it names the trust grant.


async def load_current_review(pull_context: PullRequestContext, pull: PullRequest) -> tuple[Attempt, Report]:
    """Return the attempt and report for the head of `pull`, which may be newer than the last webhook's."""
    await pull_context.sync_attempt(pull)
    attempt = await pull_context.attempt_store.get_current_attempt(pull.number)
    if attempt and attempt.is_draft:
        raise CommandRejectedError("This draft has not been reviewed. Comment `/referee review` to start.")
    report = await load_report(attempt)
    if attempt is None or report is None:
        raise CommandRejectedError("The review of the current head is still running. Ask again when its check is done.")
    if is_awaiting_maintainer(report):
        raise CommandRejectedError("Nothing has been replayed yet. Comment `/referee review` to start the review.")
    return attempt, report


class ApprovalCommandHandler:
    """Runs one command whose sender has at least write access. Each method returns the reply."""

    def __init__(self, pull_context: PullRequestContext, job: RunCommandJob, access_level: AccessLevel) -> None:
        self._pull_context = pull_context
        self._approval_store = pull_context.approval_store
        self._job = job
        self._is_maintainer = access_level >= AccessLevel.MAINTAIN

    async def approve_holds(self, pull: PullRequest) -> str:
        approval_code, row_ids_text = split_approval_code(self._job.command.arguments)
        report = await self._load_target_report(pull, approval_code)
        if not self._is_maintainer and not report.settings.self_approval:
            await self._reject_contributor(pull)
        holds = find_approvable_rows(report)
        if not await self._filter_open_rows(holds):
            await self._suggest_merge_group_code(report)
        if not holds:
            hint = " A block or an error needs `/referee override`." if find_overridable_rows(report) else ""
            raise CommandRejectedError(f"Nothing is held, so there is nothing to approve.{hint}")
        exact_command = f"approve {report.approval_code} {row_ids_text}"
        if approval_code not in (None, report.approval_code):
            raise CommandRejectedError(format_suggested_command("That code is not the current check's.", exact_command))
        selected_holds = _select_holds(holds, row_ids_text)
        approved_holds = await self._filter_seen_holds(selected_holds, approval_code)
        paragraphs = []
        if approved_holds:
            await self._save_approvals(approved_holds, override_reason=None)
            row_ids = format_row_ids(row.id for row in approved_holds)
            paragraphs.append(f"`{self._job.sender}` approved {format_count(len(approved_holds), 'hold')}: {row_ids}.")
        if unseen_holds := await self._filter_open_rows([row for row in selected_holds if row not in approved_holds]):
            reason = f"The code is needed for {format_count(len(unseen_holds), 'new or changed hold')}."
            paragraphs.append(format_suggested_command(reason, exact_command))
        return "\n\n".join(paragraphs) or "Every hold already has an approval."

    async def override_rows(self, pull: PullRequest) -> str:
        if not self._is_maintainer:
            raise CommandRejectedError("Only an admin or a maintainer of this repository can override.")
        approval_code, override_reason = split_approval_code(self._job.command.arguments)
        report = await self._load_target_report(pull, approval_code)
        rows = find_overridable_rows(report)
        if not rows:
            hint = " A hold needs `/referee approve`." if find_approvable_rows(report) else ""
            raise CommandRejectedError(f"There is no block or error to override.{hint}")
        exact_command = f"override {report.approval_code} REASON"
        if approval_code != report.approval_code:
            reason = "An override needs the current check's code."
            raise CommandRejectedError(format_suggested_command(reason, exact_command))
        if override_reason in ("", "REASON") or len(override_reason) > MAX_REASON_LENGTH:
            reason = f"An override needs your reason, in up to {MAX_REASON_LENGTH} characters."
            raise CommandRejectedError(format_suggested_command(reason, exact_command))
        await self._save_approvals(rows, override_reason)
        row_ids = format_row_ids(row.id for row in rows)
        return f"`{self._job.sender}` overrode {row_ids}: {escape_markdown(override_reason)}"

    async def revoke_approvals(self) -> str:
        job_id = self._pull_context.job_id
        await self._load_approvals()  # Gives each approval its row's ID.
        approvals = await self._approval_store.list_revocable_approvals(job_id)
        _, row_ids_text = split_approval_code(self._job.command.arguments)
        approved_ids = [_get_row_id(approval) for approval in approvals]
        selected_ids, unknown_text = select_row_ids([*approved_ids, TRUST_ID], row_ids_text)
        if unknown_text:
            known_ids = format_row_ids(approved_ids) or "none"
            raise CommandRejectedError(f"Nothing was revoked: {unknown_text} has no approval. Approved: {known_ids}.")
        approvals = [approval for approval in approvals if _get_row_id(approval) in selected_ids]
        await self._approval_store.revoke_approvals(approvals, self._job.sender, job_id)
        await self._pull_context.enqueue_current_check_updates()
        revoked_ids = [_get_row_id(approval) for approval in approvals]
        if TRUST_ID in selected_ids and await self._approval_store.revoke_trust_grant(job_id):
            revoked_ids.append(TRUST_ID)
        if not revoked_ids:
            raise CommandRejectedError("There is nothing to revoke.")
        return f"`{self._job.sender}` revoked {format_row_ids(revoked_ids)}."

    async def _load_target_report(self, pull: PullRequest, approval_code: str | None) -> Report:
        """Return the report of the merge group that the button or `approval_code` names, or else that of `pull`."""
        if self._job.attempt or approval_code:
            for attempt in await self._list_merge_group_attempts():
                report = await load_report(attempt)
                if report and (attempt.id == self._job.attempt or report.approval_code == approval_code):
                    return report
        _, report = await load_current_review(self._pull_context, pull)
        return report

    async def _list_merge_group_attempts(self) -> list[Attempt]:
        """Return them newest first. Retired ones count, because GitHub destroys a group when its check fails."""
        attempts = await self._pull_context.attempt_store.list_decided_attempts(self._job.number)
        return [attempt for attempt in reversed(attempts) if attempt.merge_group_sha]

    async def _suggest_merge_group_code(self, target_report: Report) -> None:
        """Raise CommandRejectedError with the exact command if the newest merge group has an open hold."""
        report = await load_report(next(iter(await self._list_merge_group_attempts()), None))
        if report and report != target_report and await self._filter_open_rows(find_approvable_rows(report)):
            reason = "Only the check of the merge queue has an open hold."
            raise CommandRejectedError(format_suggested_command(reason, f"approve {report.approval_code}"))

    async def _reject_contributor(self, pull: PullRequest) -> None:
        """Raise CommandRejectedError unless the sender is known not to have contributed to `pull`."""
        login = self._job.sender
        try:
            if await self._approval_store.is_pusher(login) or await is_contributor(
                self._pull_context.client, pull, login
            ):
                raise CommandRejectedError(
                    "The author of a pull request, and those who pushed or committed to it, cannot approve its holds. "
                    "Ask another person with write access, or a maintainer."
                )
        except UnknownContributorsError as error:
            raise CommandRejectedError(
                f"{error} Without its contributors, you cannot approve its holds. Try again, or ask a maintainer."
            ) from None

    async def _filter_seen_holds(self, holds: Sequence[Row], approval_code: str | None) -> Sequence[Row]:
        """Return those of `holds` that the check which the sender read certainly showed."""
        if self._job.attempt:
            clicked_attempt = await self._pull_context.attempt_store.get_attempt(self._job.attempt)
            return filter_holds_in_report(holds, await load_report(clicked_attempt))
        if approval_code:
            return holds
        return await filter_published_holds(self._pull_context, holds, self._job.commented_at)

    async def _filter_open_rows(self, rows: Sequence[Row]) -> list[Row]:
        approvals = await self._load_approvals()
        return [row for row in rows if find_covering_approval(row, approvals) is None]

    async def _load_approvals(self) -> list[Approval]:
        return await load_approvals(self._pull_context.database, str(self._job.repository.id), self._job.number)

    async def _save_approvals(self, rows: Sequence[Row], override_reason: str | None) -> None:
        open_rows = await self._filter_open_rows(rows)
        await self._approval_store.save_approvals(
            build_approval(row, self._job.sender, override_reason) for row in open_rows
        )
        await self._pull_context.enqueue_current_check_updates()


def _select_holds(holds: Sequence[Row], row_ids_text: str) -> list[Row]:
    held_ids = [row.id for row in holds]
    selected_ids, unknown_text = select_row_ids(held_ids, row_ids_text)
    if unknown_text:
        raise CommandRejectedError(
            f"Nothing was approved: {unknown_text} is not a held id. Held: {format_row_ids(held_ids)}."
        )
    return [row for row in holds if row.id in selected_ids]


def _get_row_id(approval: Approval) -> str:
    return approval.scope.row_id if approval.scope else approval.subject
