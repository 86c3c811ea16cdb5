"""The job queue of one process. As in the App, reviews run concurrently and all other jobs run in order."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from uuid import uuid4

from bot.storage.job_messages import Job, RunReviewJob


class InProcessQueue:
    def __init__(self, run_job: Callable[[Job, str], Awaitable[None]]) -> None:
        self._run_job = run_job
        self._job_ids: set[str] = set()
        self._serial_lock = asyncio.Lock()  # It is acquired in the order of arrival.
        self._task_group = asyncio.TaskGroup()

    async def run_until_idle(self, jobs: Iterable[tuple[Job, str | None]]) -> None:
        """Run each job under its ID, and every job that follows from them. The first error cancels the others."""
        self._task_group = asyncio.TaskGroup()
        try:
            async with self._task_group:
                for job, job_id in jobs:
                    await self.enqueue_from_job(job, job_id)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def enqueue_from_job(self, job: Job, job_id: str | None = None, *, delay_seconds: float = 0) -> None:
        assert not delay_seconds, "a workflow run does not wait for a retry, so Config.retry_delay must be 0"
        job_id = job_id or uuid4().hex
        if job_id not in self._job_ids:
            self._job_ids.add(job_id)
            self._task_group.create_task(self._run_in_turn(job, job_id))

    async def _run_in_turn(self, job: Job, job_id: str) -> None:
        if isinstance(job, RunReviewJob):
            await self._run_job(job, job_id)
            return
        async with self._serial_lock:
            await self._run_job(job, job_id)
