"""Maps each job to its function. Nothing here depends on the queue's implementation."""

from bot.jobs.context import JobContext
from bot.jobs.publish_check import publish_check
from bot.jobs.publish_comments import publish_comments
from bot.jobs.retention import delete_uninstalled_repositories
from bot.jobs.retry_review import retry_review
from bot.jobs.run_command import enqueue_rerun_commands, run_command
from bot.jobs.run_review import run_review
from bot.jobs.sync_pull_request import sync_merge_group, sync_pull_request
from bot.storage.job_messages import (
    Job,
    PublishCheckJob,
    PublishCommentsJob,
    RerunJob,
    RetryReviewJob,
    RunCommandJob,
    RunReviewJob,
    SyncMergeGroupJob,
    SyncPullRequestJob,
    UninstallJob,
)


async def dispatch_job(context: JobContext, job: Job, job_id: str) -> None:
    match job:
        case SyncPullRequestJob():
            await sync_pull_request(context, job, job_id)
        case SyncMergeGroupJob():
            await sync_merge_group(context, job, job_id)
        case RerunJob():
            await enqueue_rerun_commands(context, job, job_id)
        case RunCommandJob():
            await run_command(context, job, job_id)
        case RunReviewJob():
            await run_review(context, job)
        case PublishCheckJob():
            await publish_check(context, job)
        case PublishCommentsJob():
            await publish_comments(context, job)
        case RetryReviewJob():
            await retry_review(context, job, job_id)
        case UninstallJob():
            await delete_uninstalled_repositories(context, job, job_id)
