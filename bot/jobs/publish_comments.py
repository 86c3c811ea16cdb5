"""The only writer of the summary comment and of suggestions. It runs apart from the check, which never waits for it."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial

from bot.domain.changes import ChangeStatus
from bot.domain.digest import compute_digest
from bot.domain.outcomes import Reason, Verdict
from bot.domain.report import Report
from bot.github.comments import post_review_comment_once, upsert_comment
from bot.github.errors import RequestRejectedError, UnavailableError
from bot.github.repository import RepositoryClient
from bot.jobs.approved_report import load_report_with_approvals
from bot.jobs.context import JobContext
from bot.report.markdown import render_suggestion, render_summary_comment
from bot.retry import retry_with_backoff
from bot.storage.attempts import Attempt, AttemptStore
from bot.storage.comments import CommentStore
from bot.storage.job_messages import PublishCommentsJob

logger = logging.getLogger(__name__)
SUMMARY_KEY = "summary"
MAX_WRITE_ATTEMPTS = 12  # About 30 seconds of backoff. The next update of the check tries again.
_BEHAVIOR_STATUSES = (ChangeStatus.UNDECLARED, ChangeStatus.DECLARED, ChangeStatus.CHANGED, ChangeStatus.EFFECTIVE)
# These rows report nothing about the edit, and a review that could not run may not have read `summary_comment`.
_UNREVIEWED_REASONS = (Reason.AWAITING_MAINTAINER, Reason.COULD_NOT_RUN)


async def publish_comments(context: JobContext, job: PublishCommentsJob) -> None:
    attempt = await AttemptStore(context.database, job.repository).get_current_attempt(job.number)
    report = await load_report_with_approvals(context.database, attempt) if attempt else None
    if attempt is None or report is None:
        return
    publisher = _CommentPublisher(context, RepositoryClient(context.app_client, job.repository), attempt, report)
    if report.settings.summary_comment:
        await publisher.publish_summary()
    if report.verdict is not Verdict.PASS:
        await publisher.publish_suggestions()


class _CommentPublisher:
    def __init__(self, context: JobContext, client: RepositoryClient, attempt: Attempt, report: Report) -> None:
        self._client = client
        self._attempt = attempt
        self._report = report
        self._report_url = context.build_report_url(attempt)
        self._store = CommentStore(context.database, attempt.repository_id, attempt.pull_number)

    async def publish_summary(self) -> None:
        """Update the summary comment if there is one, and create it if the report needs attention."""
        published_digest = await self._store.get_digest(SUMMARY_KEY)
        if published_digest is None and not _needs_summary(self._report):
            return
        summary = await asyncio.to_thread(render_summary_comment, self._report, self._report_url)
        markdown = f"{summary}\n\n<sub>Reviewed commit {self._attempt.head_sha}</sub>"
        if compute_digest(markdown) != published_digest:
            write_comment = partial(upsert_comment, self._client, self._attempt.pull_number, SUMMARY_KEY, markdown)
            await self._write_comment(SUMMARY_KEY, markdown, write_comment)

    async def publish_suggestions(self) -> None:
        """Post each suggestion once. Its key has no line number, so a later push does not repeat it."""
        occurrence_counts: Counter[tuple[str, str]] = Counter()
        for suggestion in self._report.suggestions:
            content = (suggestion.location.path, suggestion.replacement)
            occurrence_counts[content] += 1
            key = compute_digest("suggestion", content, occurrence_counts[content])
            if await self._store.get_digest(key):
                continue
            markdown = render_suggestion(suggestion)
            write_comment = partial(
                post_review_comment_once,
                self._client,
                self._attempt.pull_number,
                key,
                markdown,
                self._attempt.head_sha,
                suggestion.location,
            )
            await self._write_comment(key, markdown, write_comment)

    async def _write_comment(self, key: str, markdown: str, write_comment: Callable[[], Awaitable[None]]) -> None:
        await self._store.save_digest(key, "")
        try:
            await retry_with_backoff(write_comment, (UnavailableError,), MAX_WRITE_ATTEMPTS)
        except (RequestRejectedError, UnavailableError) as error:
            logger.warning("Could not publish a comment: %s", error)
        else:
            await self._store.save_digest(key, compute_digest(markdown))


def _needs_summary(report: Report) -> bool:
    for row in report.rows:
        if row.outcome.verdict is not Verdict.PASS and row.reason_code not in _UNREVIEWED_REASONS:
            return True
    return any(change.status in _BEHAVIOR_STATUSES for change in report.changes)
