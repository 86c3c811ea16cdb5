"""The only writer of check runs. It updates a commit's newest run to match the current state of the database.

A PublishCheckJob contains no result, so a delayed job cannot overwrite a newer review's result with an older one.
"""

import asyncio
import logging
import secrets
from dataclasses import replace

from bot.domain.check_runs import CheckContent
from bot.domain.digest import compute_digest
from bot.github.checks import CheckRun, find_check_run, write_check_run
from bot.github.client import build_web_url
from bot.github.errors import NotFoundError, RequestRejectedError
from bot.github.repository import RepositoryClient
from bot.jobs.approved_report import load_report_with_approvals
from bot.jobs.check_content import CANCELLED_CONTENT, AttemptStatus, build_check_content, select_worst_status
from bot.jobs.context import JobContext
from bot.jobs.retry_review import MAX_RETRY_COUNT, get_retry_delay
from bot.storage.attempts import Attempt, AttemptStore
from bot.storage.check_runs import CheckKey, StoredCheckRun, list_incomplete_checks, load_check_run, save_check_run
from bot.storage.job_messages import PublishCheckJob, PublishCommentsJob

logger = logging.getLogger(__name__)
MAX_PULL_NUMBER_DIGITS = 9  # The number must fit a 32-bit column.


def parse_external_id(external_id: str) -> tuple[int, str] | None:
    """Return the pull request number and the attempt ID in `external_id`, or None if it has another format."""
    match external_id.split(":"):
        case [number, attempt_id, _] if number.isdecimal() and len(number) <= MAX_PULL_NUMBER_DIGITS:
            return int(number), attempt_id
    return None


async def publish_check(context: JobContext, job: PublishCheckJob) -> None:
    publisher = _CheckPublisher(context, CheckKey(job.repository, job.head, job.check_name))
    # Compare again after each write: if this worker stalled, it may have overwritten another worker's newer content.
    while await publisher.publish_if_stale():
        pass
    for attempt in await AttemptStore(context.database, job.repository).list_current_attempts_on_commit(job.head):
        if attempt.serialized_report and not attempt.merge_group_sha:
            await context.queue.enqueue_from_job(PublishCommentsJob(job.repository, attempt.pull_number))


async def republish_incomplete_checks(context: JobContext) -> None:
    """Retry the checks that GitHub did not complete, for example while the App was suspended."""
    for key in await list_incomplete_checks(context.database):
        await context.queue.enqueue_from_job(PublishCheckJob(key.repository, key.head_sha, key.check_name))


class _CheckPublisher:
    def __init__(self, context: JobContext, key: CheckKey) -> None:
        self._context = context
        self._key = key
        self._client = RepositoryClient(context.app_client, key.repository)

    async def publish_if_stale(self) -> bool:
        """Publish the expected content unless the run already has it. Return whether an attempt's content was sent."""
        run = await self._load_run()
        expected = await self._build_expected_content()
        if expected is None:
            if run:
                await self._cancel_if_incomplete(run)
            return False
        attempt, content = expected
        if run and not _can_update_run(run, attempt, content):
            await self._cancel_if_incomplete(run)
            run = None
        if run is None:
            run = StoredCheckRun(_generate_external_id(attempt), github_id=None)
        elif not _belongs_to_attempt(run, attempt):
            run = StoredCheckRun(_generate_external_id(attempt), run.github_id)
        content_digest = compute_digest(content)
        if run.content_digest == content_digest:
            return False
        await self._write_content(run, content, content_digest)
        return True

    async def _build_expected_content(self) -> tuple[Attempt, CheckContent] | None:
        """Return the attempt that the check should show and its content, or None if no attempt is current."""
        config, database, repository = self._context.config, self._context.database, self._key.repository
        statuses = []
        for attempt in await AttemptStore(database, repository).list_current_attempts_on_commit(self._key.head_sha):
            if attempt.check_name == self._key.check_name:
                statuses.append(AttemptStatus(attempt, await load_report_with_approvals(database, attempt)))
        if not statuses:
            return None
        worst_status = select_worst_status(statuses)
        attempt = worst_status.attempt
        page_url = self._context.build_report_url(attempt)
        notice = config.notice
        if worst_status.report and get_retry_delay(config, attempt, worst_status.report):
            notice += f" This review is retried automatically (retry {attempt.retry_count + 1} of {MAX_RETRY_COUNT})."
        content = await asyncio.to_thread(build_check_content, worst_status, statuses, page_url, notice)
        content = await self._context.adapt_check_content(attempt, content)
        pull_url = build_web_url(config.github_api_url, f"/{repository.full_name}/pull/{attempt.pull_number}")
        return attempt, replace(content, details_url=page_url or pull_url)

    async def _write_content(self, run: StoredCheckRun, content: CheckContent, content_digest: str) -> None:
        unconfirmed_run = replace(run, conclusion=content.conclusion, content_digest=None)
        await self._save_run(unconfirmed_run)
        try:
            written_run = await write_check_run(self._client, self._build_github_run(run), content)
        except NotFoundError:
            if run.github_id is None:
                raise
            await self._save_as_cancelled(run)  # The run no longer exists. The next iteration creates another.
            return
        await self._save_run(replace(unconfirmed_run, github_id=written_run.id, content_digest=content_digest))

    async def _cancel_if_incomplete(self, run: StoredCheckRun) -> None:
        if run.conclusion and run.content_digest:
            return
        if run.github_id:
            try:
                await write_check_run(self._client, self._build_github_run(run), CANCELLED_CONTENT)
            except RequestRejectedError as error:  # A deleted run must not prevent the creation of the next one.
                logger.warning("Could not cancel a check run: %s", error)
        await self._save_as_cancelled(run)

    async def _save_as_cancelled(self, run: StoredCheckRun) -> None:
        content_digest = compute_digest(CANCELLED_CONTENT)
        await self._save_run(replace(run, conclusion=CANCELLED_CONTENT.conclusion, content_digest=content_digest))

    async def _load_run(self) -> StoredCheckRun | None:
        """Load the stored run. If its creation is unconfirmed, look up its ID on GitHub."""
        run = await load_check_run(self._context.database, self._key)
        if run and run.github_id is None and run.content_digest is None:
            github_run = await find_check_run(self._client, self._build_github_run(run))
            return replace(run, github_id=github_run.id)
        return run

    async def _save_run(self, run: StoredCheckRun) -> None:
        await save_check_run(self._context.database, self._key, run)

    def _build_github_run(self, run: StoredCheckRun) -> CheckRun:
        # Only content with a conclusion has annotations.
        return CheckRun(self._key.head_sha, self._key.check_name, run.external_id, run.github_id, bool(run.conclusion))


def _generate_external_id(attempt: Attempt) -> str:
    return f"{attempt.pull_number}:{attempt.id}:{secrets.token_hex(6)}"


def _belongs_to_attempt(run: StoredCheckRun, attempt: Attempt) -> bool:
    return parse_external_id(run.external_id) == (attempt.pull_number, attempt.id)


def _can_update_run(run: StoredCheckRun, attempt: Attempt, content: CheckContent) -> bool:
    """Return whether `run` can show `content`. GitHub does not reliably reopen a run or change its conclusion."""
    if run.conclusion is None:
        return True
    return _belongs_to_attempt(run, attempt) and run.conclusion == content.conclusion
