"""The durable job queues, on DBOS. A job has no steps: it is idempotent, and runs from its start after a crash."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowSerializationFormat
from dbos import error as dbos_errors

from bot.domain.errors import RefereeError
from bot.storage.database import Database
from bot.storage.job_database import DEFAULT_PRIORITY, JobDatabase
from bot.storage.job_messages import (
    Job,
    PublishCheckJob,
    PublishCommentsJob,
    RerunJob,
    RunReviewJob,
    UninstallJob,
    deserialize_job,
    serialize_job,
)
from bot.storage.legacy_inbox import drain_legacy_inbox

# These five values are stored with each job, so changing one orphans the unfinished jobs.
APPLICATION_NAME = "skill-referee"
APPLICATION_VERSION = "1"  # DBOS's default is a hash of the code, which changes with each release.
WORKFLOW_NAME = "job"
SERIAL_QUEUE = "serial"
REVIEW_QUEUE = "reviews"

POLL_INTERVAL_SECONDS = 0.5  # Delays only the jobs of other workers: enqueuing wakes this worker's queue.
EXTRA_THREAD_COUNT = 16  # In addition to one thread per review, which may block on git.
DELETE_BATCH_SIZE = 500
WAKE_INTERVAL_SECONDS = 0.1
WAKE_BURST_SIZE = 8
# The limits on unfinished jobs, above which webhooks are rejected.
MAX_PARTITION_BACKLOG = 100
MAX_REPOSITORY_BACKLOG = 5000


class BacklogFullError(RefereeError):
    """A pull request, a commit or a repository has too many unfinished jobs."""


class _QueueNotifier:
    """Wakes a queue, with a rate limit: each poll costs DBOS milliseconds, so after a burst the calls are coalesced."""

    def __init__(self, queue_name: str) -> None:
        self._queue_name = queue_name
        self._loop = asyncio.get_running_loop()
        self._wake_time = 0.0
        self._is_scheduled = False

    def request_poll(self) -> None:
        """Schedule a poll of the queue. Safe to call from any thread."""
        if not self._is_scheduled:
            self._is_scheduled = True
            self._loop.call_soon_threadsafe(self._schedule_wakeup)

    def _schedule_wakeup(self) -> None:
        burst_start_time = self._loop.time() - WAKE_BURST_SIZE * WAKE_INTERVAL_SECONDS
        self._wake_time = max(self._wake_time, burst_start_time) + WAKE_INTERVAL_SECONDS
        self._loop.call_at(self._wake_time, self._wake_queue)

    def _wake_queue(self) -> None:
        self._is_scheduled = False
        with suppress(dbos_errors.DBOSException):  # DBOS may have stopped since this call was scheduled.
            DBOS.wake_queue(self._queue_name)


class JobQueue:
    """Both queues. Enqueuing a job whose ID is already stored does nothing."""

    def __init__(self, database: Database, review_slots: int) -> None:
        self._database = database
        self._job_database = JobDatabase(database)
        self._review_slots = review_slots
        self._notifiers: dict[str, _QueueNotifier] = {}
        DBOS.migrate(self._job_database.connection_url)
        self._client = DBOSClient(
            system_database_engine=self._job_database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION_NAME,
            retry_connection_errors=False,
        )
        self._client.register_queue(SERIAL_QUEUE, partition_concurrency=1, polling_interval_sec=POLL_INTERVAL_SECONDS)
        self._client.register_queue(
            REVIEW_QUEUE,
            worker_concurrency=review_slots,
            partition_worker_concurrency=max(1, review_slots * 3 // 4),
            polling_interval_sec=POLL_INTERVAL_SECONDS,
        )

    def start_consuming(self, worker_id: str, run_job: Callable[[Job, str], Awaitable[None]]) -> None:
        """Await `run_job(job, job_id)` on the running event loop for each job. Jobs of `worker_id` resume first."""
        self._notifiers = {queue_name: _QueueNotifier(queue_name) for queue_name in (SERIAL_QUEUE, REVIEW_QUEUE)}
        DBOS(
            config={
                "name": APPLICATION_NAME,
                "application_version": APPLICATION_VERSION,
                "executor_id": worker_id,
                "system_database_engine": self._job_database.engine,
                "serializer": DBOSPortableJSONSerializer(),
                "max_executor_threads": self._review_slots + EXTRA_THREAD_COUNT,
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name=WORKFLOW_NAME, max_recovery_attempts=None)
        async def run_workflow(serialized_job: str) -> None:
            job = deserialize_job(serialized_job)
            queue_name, _ = _route_job(job)
            # The task ends after DBOS has recorded the job's completion, which unblocks the next job.
            if task := asyncio.current_task():
                task.add_done_callback(lambda _task: self._notifiers[queue_name].request_poll())
            await run_job(job, str(DBOS.workflow_id))

        DBOS.launch()
        drain_legacy_inbox(self._database, self.enqueue_from_webhook)

    def enqueue_from_webhook(self, job: Job, job_id: str) -> None:
        """Store `job` behind the unfinished jobs of its partition. This call blocks."""
        self._enqueue_job(job, job_id, self._job_database.get_tail_priority(*_route_job(job)))

    def check_backlog(self, job: Job) -> None:
        """Raise BacklogFullError if the partition or the repository of `job` is at its limit. This call blocks."""
        if isinstance(job, UninstallJob):
            return
        queue_name, partition_key = _route_job(job)
        job_counts = self._job_database.count_unfinished_jobs(queue_name, f"{job.repository.id}#", partition_key)
        if job_counts.get(partition_key, 0) >= MAX_PARTITION_BACKLOG:
            raise BacklogFullError(f"This pull request or commit has {MAX_PARTITION_BACKLOG} unfinished jobs.")
        if sum(job_counts.values()) >= MAX_REPOSITORY_BACKLOG:
            raise BacklogFullError(f"This repository has {MAX_REPOSITORY_BACKLOG} unfinished jobs.")

    async def enqueue_from_job(self, job: Job, job_id: str | None = None, *, delay_seconds: float = 0) -> None:
        """Store `job`, under a random ID if `job_id` is None. It starts after at least `delay_seconds`."""
        # `asyncio.to_thread` would copy the calling job's context, and DBOS would then record the call as a step and
        # skip it during recovery.
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(
            None, self._enqueue_job, job, job_id or uuid.uuid4().hex, DEFAULT_PRIORITY, delay_seconds
        )

    def recover_worker_jobs(self, worker_id: str) -> bool:
        """Requeue the running jobs of `worker_id`, and return whether all were requeued. DBOS only logs a failure."""
        DBOS.recover_workflows([worker_id])
        for notifier in self._notifiers.values():
            notifier.request_poll()
        return not DBOS.list_workflows(status="PENDING", executor_id=worker_id, limit=1, load_input=False)

    def delete_finished_jobs(self, cutoff_time: float) -> None:
        """Delete the finished jobs that were created before `cutoff_time`."""
        end_time = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(cutoff_time))
        while True:
            workflows = DBOS.list_workflows(
                status=["SUCCESS", "ERROR"], end_time=end_time, limit=DELETE_BATCH_SIZE, load_input=False
            )
            if not workflows:
                return
            DBOS.delete_workflows([workflow.workflow_id for workflow in workflows])

    def close(self) -> None:
        DBOS.destroy(destroy_registry=True)
        self._job_database.close()

    def _enqueue_job(self, job: Job, job_id: str, priority: int, delay_seconds: float = 0) -> None:
        queue_name, partition_key = _route_job(job)
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW_NAME,
            "workflow_id": job_id,
            "queue_name": queue_name,
            "queue_partition_key": partition_key,
            "priority": priority,
            "app_version": APPLICATION_VERSION,
            "serialization_type": WorkflowSerializationFormat.PORTABLE,
        }
        if delay_seconds:
            options["delay_seconds"] = delay_seconds
        self._client.enqueue(options, serialize_job(job))
        self._notifiers[queue_name].request_poll()


def _route_job(job: Job) -> tuple[str, str]:
    """Return the queue name and partition key of `job`.

    The jobs of one partition of SERIAL_QUEUE run one at a time and in order, across all workers.
    """
    match job:
        case RunReviewJob():
            return REVIEW_QUEUE, str(job.repository.installation)
        case UninstallJob():
            return SERIAL_QUEUE, f"installation {job.installation}"
        case PublishCheckJob() | RerunJob():
            return SERIAL_QUEUE, f"{job.repository.id}@{job.head}"
        case PublishCommentsJob():
            return SERIAL_QUEUE, f"{job.repository.id}#{job.number} comments"
        case _:
            return SERIAL_QUEUE, f"{job.repository.id}#{job.number}"
