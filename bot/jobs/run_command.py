"""Authorizes and runs `/referee` commands."""

from bot.domain.digest import compute_digest
from bot.domain.report import Report
from bot.gate.ablation import has_moved
from bot.github.comments import acknowledge_comment, post_reply_once
from bot.github.repository import AccessLevel, PullRequest
from bot.jobs.approval_commands import ApprovalCommandHandler, load_current_review
from bot.jobs.approved_report import load_report
from bot.jobs.command_text import HELP_TEXT, CommandRejectedError
from bot.jobs.context import JobContext
from bot.jobs.sync_pull_request import PullRequestContext
from bot.report.approvals import is_awaiting_maintainer
from bot.storage.approvals import TrustGrant
from bot.storage.attempts import Attempt, AttemptStore
from bot.storage.comments import CommentStore
from bot.storage.job_messages import Command, CommandName, RerunJob, RunCommandJob, RunReviewJob


async def run_command(context: JobContext, job: RunCommandJob, job_id: str) -> None:
    pull_context = PullRequestContext(context, job.repository, job.number, job_id)
    client = pull_context.client
    comment_store = CommentStore(context.database, str(job.repository.id), job.number)
    rejection_key = f"rejection/{job.sender}"
    if job.comment and await comment_store.get_digest(rejection_key) == compute_digest(job.comment):
        return  # An earlier command of this comment was rejected. The others must not use the rate limit.
    access_level = await client.get_access_level(job.sender)
    if access_level < AccessLevel.WRITE:
        rejection = f"`/referee {job.command.verb}` needs write access to this repository, which `{job.sender}` lacks."
        # One reply per user and command, so that an unauthorized user cannot exhaust the App's comment rate limit.
        await post_reply_once(client, job.number, compute_digest(job.sender, job.command.verb), rejection)
        await comment_store.save_digest(rejection_key, compute_digest(job.comment))
        return
    try:
        reply = await _CommandHandler(pull_context, job, access_level).handle_command()
    except CommandRejectedError as error:
        reply = str(error)
    if reply:
        await post_reply_once(client, job.number, compute_digest(job_id), reply)
    elif job.comment:
        await acknowledge_comment(client, job.comment)


async def enqueue_rerun_commands(context: JobContext, job: RerunJob, job_id: str) -> None:
    """Enqueue a review command for each pull request whose head is `job.head`."""
    attempts = await AttemptStore(context.database, job.repository).list_current_attempts_on_commit(job.head)
    attempt_id_by_pull_number = {attempt.pull_number: attempt.id for attempt in attempts}
    command = Command(CommandName.REVIEW)
    for pull_number in attempt_id_by_pull_number or job.numbers:
        attempt_id = attempt_id_by_pull_number.get(pull_number)
        command_job = RunCommandJob(job.repository, pull_number, job.sender, command, attempt=attempt_id)
        await context.queue.enqueue_from_job(command_job, f"{job_id}-{pull_number}")


class _CommandHandler:
    """Runs one command whose sender has at least write access."""

    def __init__(self, pull_context: PullRequestContext, job: RunCommandJob, access_level: AccessLevel) -> None:
        self._pull_context = pull_context
        self._attempt_store = pull_context.attempt_store
        self._job = job
        self._approval_handler = ApprovalCommandHandler(pull_context, job, access_level)

    async def handle_command(self) -> str | None:
        """Return the reply, or None if the check itself shows the result. Raises CommandRejectedError."""
        command_name = self._job.command.verb
        if command_name is CommandName.HELP:
            return HELP_TEXT
        if command_name is CommandName.REVOKE:  # It also applies while the pull request is closed or under review.
            return await self._approval_handler.revoke_approvals()
        pull = await self._pull_context.client.get_pull_request(self._job.number)
        if pull.state != "open":
            raise CommandRejectedError("This pull request is closed, so nothing was done.")
        if command_name is CommandName.REVIEW:
            await self._request_review(pull)
            return None
        if command_name is CommandName.ABLATE:
            await self._request_ablation(*await load_current_review(self._pull_context, pull))
            return None
        if command_name is CommandName.TRUST:
            return await self._grant_trust(pull)
        if command_name is CommandName.APPROVE:
            return await self._approval_handler.approve_holds(pull)
        return await self._approval_handler.override_rows(pull)

    async def _request_review(self, pull: PullRequest) -> None:
        clicked = await self._get_clicked_attempt()
        if clicked and clicked.merge_group_sha and clicked.retired_by_job_id in (None, self._pull_context.job_id):
            await self._pull_context.create_merge_group_attempt(
                clicked.head_sha, clicked.base_ref, clicked.base_sha, clicked.check_name, is_rerun=True
            )
        else:
            await self._pull_context.create_rerun_attempt(pull, self._job.sender)
        await self._pull_context.enqueue_follow_up_jobs()

    async def _grant_trust(self, pull: PullRequest) -> str:
        """Store the grant, and review the head of `pull` unless its review was already authorized."""
        grant = TrustGrant(self._job.sender, budget_id=f"trust-{self._pull_context.job_id}")
        await self._pull_context.approval_store.save_trust_grant(grant)
        attempt = await self._attempt_store.get_current_attempt(pull.number)
        if attempt and not attempt.is_draft and not await self._is_review_authorized(attempt):
            await self._pull_context.create_rerun_attempt(pull, self._job.sender)
        await self._pull_context.sync_attempt(pull)
        return (
            f"`{self._job.sender}` trusts this pull request: its later pushes are reviewed, within one review's budget "
            "in total. `/referee revoke trust` ends that."
        )

    async def _is_review_authorized(self, attempt: Attempt) -> bool:
        if report := await load_report(attempt):
            return not is_awaiting_maintainer(report)
        return await self._pull_context.client.get_access_level(attempt.sponsor_login) >= AccessLevel.WRITE

    async def _request_ablation(self, attempt: Attempt, report: Report) -> None:
        if not any(map(has_moved, report.pairs)):
            raise CommandRejectedError("No pair moved with this edit, so there is nothing to ablate.")
        job_id = self._pull_context.job_id
        if attempt.ablation_job_id in (None, job_id):
            await self._attempt_store.save_ablation_request(attempt, job_id)
            review_job = RunReviewJob(self._job.repository, attempt.id)
            await self._pull_context.queue.enqueue_from_job(review_job, f"review-{job_id}-ablate")

    async def _get_clicked_attempt(self) -> Attempt | None:
        if not self._job.attempt:
            return None
        return await self._attempt_store.get_attempt(self._job.attempt)
