"""Runs the review of one attempt, then its ablation. Both are cancelled if the attempt is retired or claimed again."""

import asyncio
import logging
import time
from dataclasses import replace
from functools import partial

from bot.domain.changes import ChangeStatus
from bot.domain.digest import compute_digest
from bot.domain.errors import RefereeError
from bot.domain.plan import Note
from bot.domain.report import Report
from bot.domain.repository import Repository
from bot.domain.usage import Usage
from bot.git.command import GitError
from bot.git.revisions import Revisions, fetch_revisions
from bot.github.errors import UnavailableError
from bot.jobs.approved_report import load_report
from bot.jobs.context import JobContext
from bot.jobs.retry_review import get_retry_delay
from bot.jobs.review_metrics import DECIDED_REVIEWS, REVIEW_DURATION, RUNNING_REVIEWS, record_usage_metrics
from bot.jobs.review_request import build_review_request
from bot.jobs.sync_pull_request import depends_on_description, is_awaiting_label
from bot.report.approval_terms import build_approval_scope
from bot.report.approvals import find_approvable_rows, find_overridable_rows, is_awaiting_maintainer
from bot.retry import retry_with_backoff
from bot.review.budget import create_review_account
from bot.review.request import ReviewRequest
from bot.review.service import Review, build_error_report
from bot.storage.attempts import Attempt, AttemptStore
from bot.storage.database import DATABASE_OUTAGE_ERRORS, describe_storage_failure
from bot.storage.job_messages import PublishCheckJob, RetryReviewJob, RunReviewJob, SyncPullRequestJob
from bot.storage.schemas import deserialize_report
from bot.storage.usage_accounts import load_account_usage
lazy from bot.analysis.answer_verification import normalize_quote

logger = logging.getLogger(__name__)
CLAIM_POLL_INTERVAL_SECONDS = 0.4
# The interval between stage updates doubles from the first value to the second: GitHub allows 500 writes per hour.
INITIAL_STAGE_INTERVAL_SECONDS = 1.0
MAX_STAGE_INTERVAL_SECONDS = 60.0
MAX_GITHUB_ATTEMPTS = 12  # About 30 seconds of backoff.
REVIEW_TIMEOUT_HOURS = 6
MAX_START_COUNT = 40  # Ends the restart loop of a review that crashes its worker.
UNREAD_DESCRIPTION_NOTE = Note(
    "The description was edited after this review. To take the edit into account, someone with write access comments "
    "`/referee review`."
)


async def run_review(context: JobContext, job: RunReviewJob) -> None:
    attempt = await AttemptStore(context.database, job.repository).claim_attempt(job.attempt)
    if attempt is None:
        return
    with RUNNING_REVIEWS.track_inprogress():
        await _AttemptRunner(context, job.repository, attempt).run_while_claimed()


class _AttemptRunner:
    def __init__(self, context: JobContext, repository: Repository, attempt: Attempt) -> None:
        self._context = context
        self._repository = repository
        self._attempt = attempt  # as it was when claimed
        self._attempt_store = AttemptStore(context.database, repository)
        self._stage = "Reading the pull request"
        self._has_verdict = attempt.serialized_report is not None
        self._review: Review | None = None
        self._earlier_usage = Usage()  # of the attempts that share its budget

    async def run_while_claimed(self) -> None:
        task = asyncio.create_task(self._review_and_ablate())
        try:
            await self._monitor_task(task)
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _monitor_task(self, task: asyncio.Task[None]) -> None:
        """Publish the progress of `task` until it finishes or the claim becomes invalid."""
        published_stage = self._attempt.stage
        stage_interval = INITIAL_STAGE_INTERVAL_SECONDS
        next_update_time = time.monotonic() + stage_interval
        while True:
            await asyncio.wait([task], timeout=CLAIM_POLL_INTERVAL_SECONDS)
            if task.done():
                task.result()  # Propagates the task's exception.
                return
            if not await self._attempt_store.is_claim_valid(self._attempt):
                logger.info("Cancelled a review: its attempt was retired or claimed again")
                return
            if not self._has_verdict and self._stage != published_stage and time.monotonic() >= next_update_time:
                published_stage = self._stage
                stage_interval = min(stage_interval * 2, MAX_STAGE_INTERVAL_SECONDS)
                next_update_time = time.monotonic() + stage_interval
                await self._attempt_store.save_stage(self._attempt, published_stage)
                await self._enqueue_check_update()

    async def _review_and_ablate(self) -> None:
        if self._attempt.serialized_report is None:
            report = await self._compute_report()
            should_ablate = self._review is not None and self._review.should_ablate
            report = await self._publish_verdict(report, should_ablate)
        else:
            report = deserialize_report(self._attempt.serialized_report)
            should_ablate = self._attempt.ablation_job_id is not None
            await self._enqueue_check_update()
        self._has_verdict = True
        await self._enqueue_later_attempts(report)
        if should_ablate:
            ablated_report = await self._add_ablation(report)
            await self._attempt_store.save_ablated_report(self._attempt, ablated_report)
            await self._enqueue_check_update()

    async def _compute_report(self) -> Report:
        try:
            async with asyncio.timeout(REVIEW_TIMEOUT_HOURS * 3600):
                review = await self._get_or_run_review()
        except DATABASE_OUTAGE_ERRORS:
            raise  # The worker retries the job until the database is available.
        except Exception as error:
            is_outage = isinstance(error, (UnavailableError, GitError)) or bool(describe_storage_failure(error))
            report = build_error_report(_log_and_describe_error(error), self._attempt.head_sha, is_outage=is_outage)
            return replace(report, head=self._attempt.head_sha, notice=self._context.config.notice)
        if is_awaiting_maintainer(review.report):
            return await self._load_source_report() or review.report
        return review.report

    async def _load_source_report(self) -> Report | None:
        """Return the finished report of the attempt that this one repeats, unless an edit removed a declaration."""
        source_id = self._attempt.source_attempt_id
        source = await self._attempt_store.get_attempt(source_id) if source_id else None
        report = await load_report(source)
        if source is None or report is None or is_awaiting_maintainer(report):
            return None
        old_text, new_text = (normalize_quote(each.metadata.description) for each in (source, self._attempt))
        for change in report.changes:
            declaration = normalize_quote(change.declaration)
            if change.status is ChangeStatus.DECLARED and declaration in old_text and declaration not in new_text:
                return None
        if old_text != new_text and UNREAD_DESCRIPTION_NOTE not in report.notes:
            report = replace(report, notes=(UNREAD_DESCRIPTION_NOTE, *report.notes))
        return replace(report, approval_code=source.content_digest or "")

    async def _enqueue_later_attempts(self, report: Report) -> None:
        """Enqueue the retry of an outage, and a check for a description or labels that changed during the review."""
        attempt, queue = self._attempt, self._context.queue
        if delay_seconds := get_retry_delay(self._context.config, attempt, report):
            retry_job = RetryReviewJob(self._repository, attempt.pull_number, attempt.id)
            await queue.enqueue_from_job(retry_job, compute_digest("retry", attempt.id), delay_seconds=delay_seconds)
        if not attempt.merge_group_sha and (depends_on_description(report) or is_awaiting_label(report)):
            sync_job = SyncPullRequestJob(self._repository, attempt.pull_number, sender="", head=None, pushed=False)
            await queue.enqueue_from_job(sync_job, compute_digest("sync", attempt.id))

    async def _publish_verdict(self, report: Report, should_ablate: bool) -> Report:
        """Store `report` with its final approval code, enqueue the check update, and return the stored report."""
        content_digest = report.approval_code  # The review service sets it to the digest of the skills.
        report = replace(report, approval_code=_compute_approval_code(content_digest, report))
        await self._attempt_store.save_report(self._attempt, report, content_digest, should_ablate=should_ablate)
        await self._enqueue_check_update()
        logger.info("Decided: %s", report.verdict)
        DECIDED_REVIEWS.labels(report.verdict).inc()
        REVIEW_DURATION.observe(time.time() - self._attempt.created_at)
        record_usage_metrics(report.usage, self._earlier_usage)
        return report

    async def _add_ablation(self, report: Report) -> Report:
        """Return `report` with ablation results. Its rows and its verdict are unchanged."""
        try:
            async with asyncio.timeout(REVIEW_TIMEOUT_HOURS * 3600):
                review = await self._get_or_run_review()
                ablated_report = await review.run_ablation(self._set_stage)
            if not ablated_report.ablation:
                raise RefereeError("It found no hunk to measure.")
        except DATABASE_OUTAGE_ERRORS:
            raise
        except Exception as error:
            note = Note(f"Ablation could not run. {_log_and_describe_error(error)}")
            return replace(report, notes=(*report.notes, note))
        record_usage_metrics(ablated_report.usage, report.usage)
        return replace(
            report, ablation=ablated_report.ablation, suggestions=ablated_report.suggestions, usage=ablated_report.usage
        )

    async def _get_or_run_review(self) -> Review:
        if self._attempt.start_count > MAX_START_COUNT:
            raise RefereeError(
                f"The review was interrupted {MAX_START_COUNT} times. Its worker may be running out of memory."
            )
        if self._review is None:
            build_request = partial(build_review_request, self._context, self._repository, self._attempt)
            request = await retry_with_backoff(build_request, (UnavailableError,), MAX_GITHUB_ATTEMPTS)
            if request.budget_id:
                account = create_review_account(request.budget_id, self._context.config.review_budget)
                self._earlier_usage = await load_account_usage(self._context.database, account.name)
            self._review = await retry_with_backoff(
                partial(self._fetch_and_review, request), (UnavailableError, GitError), MAX_GITHUB_ATTEMPTS
            )
        return self._review

    async def _fetch_and_review(self, request: ReviewRequest) -> Review:
        """Fetch and review as one retryable unit, because the review fetches blobs from the partial clone on demand.

        A retry reuses the stored replays.
        """
        try:
            revisions = await self._fetch_revisions()
            return await self._context.review_service.run_review(revisions, request, self._set_stage)
        except GitError:
            self._context.app_client.invalidate_token(self._repository.installation)
            raise

    async def _fetch_revisions(self) -> Revisions:
        attempt = self._attempt
        if attempt.merge_group_sha and not attempt.pull_number:
            raise RefereeError("The merge group's name does not identify which pull request it is for.")
        token = await self._context.app_client.get_installation_token(self._repository.installation)
        revisions = await asyncio.to_thread(
            fetch_revisions,
            self._context.git_cache_directory / attempt.repository_id,
            self._repository.clone_url,
            token,
            attempt.base_ref,
            attempt.head_sha,
            attempt.base_sha,
        )
        await self._attempt_store.save_base_sha(attempt, revisions.base)
        return revisions

    def _set_stage(self, stage: str) -> None:
        self._stage = stage

    async def _enqueue_check_update(self) -> None:
        job = PublishCheckJob(self._repository, self._attempt.head_sha, self._attempt.check_name)
        await self._context.queue.enqueue_from_job(job)


def _compute_approval_code(content_digest: str, report: Report) -> str:
    """Digest the rows of `report` too: a rerun of the same skills can turn an error that a user read into a block."""
    rows = (*find_approvable_rows(report), *find_overridable_rows(report))
    return compute_digest(content_digest, sorted((row.subject, build_approval_scope(row).terms) for row in rows))


def _log_and_describe_error(error: Exception) -> str:
    """Log `error` and return a message for the check. Only the text of a RefereeError is known to contain no secret."""
    if isinstance(error, RefereeError):
        logger.warning("Could not run: %s", error)
        return str(error)
    logger.error("A review failed", exc_info=error)
    if isinstance(error, TimeoutError):
        return f"The review did not finish within {REVIEW_TIMEOUT_HOURS} hours."
    return f"Skill Referee failed with {type(error).__name__}. Its operator will find the cause in its log."
