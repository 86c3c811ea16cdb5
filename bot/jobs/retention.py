"""Deletes expired data, and all data of a repository that the App was removed from."""

import asyncio
import shutil
import time

from bot.github.repository import RepositoryClient
from bot.jobs.context import JobContext
from bot.storage.job_messages import UninstallJob
from bot.storage.repositories import list_active_repository_ids, list_installation_repositories
from bot.storage.retention import delete_expired_rows, delete_repository_rows, retire_repository_attempts
lazy from bot.jobs.queue import JobQueue

SECONDS_PER_DAY = 86_400
# A finished job's ID deduplicates redeliveries, which GitHub Enterprise Server allows for this many days.
JOB_RETENTION_DAYS = 7
REVIEW_CANCELLATION_SECONDS = 2  # How long any worker takes to cancel the review of a retired attempt.


async def delete_uninstalled_repositories(context: JobContext, job: UninstallJob, job_id: str) -> None:
    repository_ids = []
    for repository in await list_installation_repositories(context.database, job.installation):
        if job.repositories is not None and repository.id not in job.repositories:
            continue
        # The event may be stale: the App may have been installed again.
        if not await RepositoryClient(context.app_client, repository).is_installed():
            repository_ids.append(str(repository.id))
    await retire_repository_attempts(context.database, repository_ids, job_id)
    await asyncio.sleep(REVIEW_CANCELLATION_SECONDS)
    await delete_repository_rows(context.database, repository_ids)
    await delete_inactive_git_caches(context)


async def delete_inactive_git_caches(context: JobContext) -> None:
    """Delete this worker's clones of the repositories that are inactive or uninstalled."""
    # List the clones before the query: a repository's row is written before its clone is created.
    clone_directories = list(context.git_cache_directory.glob("[0-9]*"))
    active_ids = await list_active_repository_ids(context.database, _compute_cutoff_time(context.config.retention_days))
    for directory in clone_directories:
        if directory.name not in active_ids:
            # Another worker that shares the data directory may be deleting it too.
            await asyncio.to_thread(shutil.rmtree, directory, ignore_errors=True)


async def delete_expired_data(context: JobContext, queue: JobQueue) -> None:
    await delete_expired_rows(context.database, _compute_cutoff_time(context.config.retention_days))
    await asyncio.to_thread(queue.delete_finished_jobs, _compute_cutoff_time(JOB_RETENTION_DAYS))


def _compute_cutoff_time(retention_days: float) -> float:
    return time.time() - retention_days * SECONDS_PER_DAY
