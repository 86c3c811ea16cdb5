"""Automatic retries, with exponential backoff, of a review that an outage interrupted."""

from dataclasses import replace

from bot.config import Config
from bot.domain.outcomes import Verdict
from bot.domain.report import Report
from bot.jobs.approved_report import load_report_with_approvals
from bot.jobs.context import JobContext
from bot.jobs.sync_pull_request import PullRequestContext
from bot.storage.attempts import Attempt
from bot.storage.job_messages import RetryReviewJob

MAX_RETRY_COUNT = 8  # The delay doubles, so the last retry starts after 255 times `Config.retry_delay`.


def get_retry_delay(config: Config, attempt: Attempt, report: Report) -> float | None:
    """Return the seconds from the verdict of `attempt` to its retry, or None if there is no retry."""
    has_outage = any(row.is_outage and row.approval is None for row in report.rows)
    if has_outage and report.verdict is Verdict.WARN and config.retry_delay and attempt.retry_count < MAX_RETRY_COUNT:
        return config.retry_delay * (1 << attempt.retry_count)
    return None


async def retry_review(context: JobContext, job: RetryReviewJob, job_id: str) -> None:
    pull_context = PullRequestContext(context, job.repository, job.number, job_id)
    source = await pull_context.attempt_store.get_attempt(job.attempt)
    if source and source.retired_by_job_id is None:
        report = await load_report_with_approvals(context.database, source)
        if report and get_retry_delay(context.config, source, report):
            attempt = replace(pull_context.build_repeated_attempt(source), retry_count=source.retry_count + 1)
            await pull_context.attempt_store.create_attempt(attempt)
    await pull_context.enqueue_follow_up_jobs()
