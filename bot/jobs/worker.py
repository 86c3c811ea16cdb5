"""Runs jobs and periodic maintenance on a dedicated event loop, so that reviews do not delay webhook responses."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from anyio.from_thread import start_blocking_portal

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.github.client import AppClient
from bot.github.credentials import CredentialStore
from bot.github.deliveries import DeliveryRecovery, EventFilter
from bot.github.errors import UnavailableError
from bot.jobs.context import JobContext
from bot.jobs.dispatch import dispatch_job
from bot.jobs.heartbeat import Heartbeat
from bot.jobs.json_logging import job_log_fields
from bot.jobs.publish_check import republish_incomplete_checks
from bot.jobs.queue import JobQueue
from bot.jobs.retention import delete_expired_data, delete_inactive_git_caches
from bot.jobs.worker_id import acquire_worker_id
from bot.retry import retry_with_backoff
from bot.review.service import ReviewService
from bot.storage.database import DATABASE_OUTAGE_ERRORS, Database
from bot.storage.job_messages import (
    Job,
    UninstallJob,
)
from bot.storage.shared_values import SharedValueStore

logger = logging.getLogger(__name__)
SECONDS_PER_MINUTE = 60
SECONDS_PER_HOUR = 3600
SHUTDOWN_TIMEOUT_SECONDS = 5  # How long to wait for cancelled tasks.
MAX_REDELIVERY_ATTEMPTS = 10
RETRYABLE_JOB_ERRORS = (UnavailableError, *DATABASE_OUTAGE_ERRORS)

type _Operation = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class WorkerContext(JobContext):
    queue: JobQueue


@contextmanager
def run_worker(config: Config, credential_store: CredentialStore, event_filter: EventFilter) -> Iterator[WorkerContext]:
    """Run jobs for the duration of the block. Unfinished jobs stay stored, for the next start or another worker."""
    with (
        acquire_worker_id(config.data_dir) as worker_id,
        closing(Database(config)) as database,
        start_blocking_portal() as portal,
    ):
        if config.database_url:  # With the default database, all workers share the data directory.
            credential_store.shared_values = SharedValueStore(database)
        review_service = ReviewService(config, database)
        queue = JobQueue(database, config.review_slots)
        try:
            if not config.is_static_only:
                portal.call(review_service.preload_models)  # The imports take seconds, and would delay webhooks later.
        except RefereeError as error:
            logger.warning("%s Until then, every pull request that needs a replay is held.", error)
        app_client = AppClient(config.github_api_url, credential_store)
        context = WorkerContext(config, credential_store, database, queue, app_client, review_service)
        worker = _Worker(context, event_filter)
        heartbeat = Heartbeat(database, worker_id, queue.recover_worker_jobs)
        portal.call(worker.start, worker_id)
        heartbeat.start()
        try:
            yield context
        finally:
            portal.call(worker.stop)
            queue.close()
            heartbeat.stop()


class _Worker:
    def __init__(self, context: WorkerContext, event_filter: EventFilter) -> None:
        self._context = context
        self._delivery_recovery = DeliveryRecovery(context.app_client, event_filter)
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_stopping = False

    async def start(self, worker_id: str) -> None:
        self._context.queue.start_consuming(worker_id, self._run_job)
        self._schedule_periodic_task(SECONDS_PER_MINUTE, self._redeliver_failed_events)
        self._schedule_periodic_task(SECONDS_PER_MINUTE, partial(delete_inactive_git_caches, self._context))
        self._schedule_periodic_task(SECONDS_PER_HOUR, partial(delete_expired_data, self._context, self._context.queue))
        self._schedule_periodic_task(SECONDS_PER_HOUR, partial(republish_incomplete_checks, self._context))

    async def stop(self) -> None:
        self._is_stopping = True
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks, timeout=SHUTDOWN_TIMEOUT_SECONDS)
        await self._context.review_service.aclose()
        await self._context.app_client.aclose()

    async def _run_job(self, job: Job, job_id: str) -> None:
        if self._is_stopping:
            raise asyncio.CancelledError  # DBOS records a job as finished after any other exception.
        log_fields = {"job": job_id, "kind": job.kind}
        if not isinstance(job, UninstallJob):
            log_fields["repository"] = job.repository.full_name
        job_log_fields.set(frozendict(log_fields))
        run_once = partial(dispatch_job, self._context, job, job_id)
        await self._start_task(lambda: retry_with_backoff(run_once, RETRYABLE_JOB_ERRORS))

    async def _redeliver_failed_events(self) -> None:
        if self._context.credential_store.credentials:
            await retry_with_backoff(
                self._delivery_recovery.redeliver_failed_events, (UnavailableError,), MAX_REDELIVERY_ATTEMPTS
            )

    def _schedule_periodic_task(self, interval_seconds: float, operation: _Operation) -> None:
        async def run_periodically() -> None:
            while True:
                await _run_and_log_errors(operation)
                await asyncio.sleep(interval_seconds)

        self._start_task(run_periodically)

    def _start_task(self, operation: _Operation) -> asyncio.Task[None]:
        """Run `operation` in a task that `stop` cancels."""
        task = asyncio.create_task(_run_and_log_errors(operation))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


async def _run_and_log_errors(operation: _Operation) -> None:
    try:
        await operation()
    except RefereeError as error:
        logger.error("%s", error)
    except Exception:
        logger.exception("Unexpected failure")
