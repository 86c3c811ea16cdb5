"""Handles one event: restores the state, runs the App's jobs until none is left, and writes the outputs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.github.client import build_web_url
from bot.github.credentials import CredentialStore
from bot.github.errors import RequestRejectedError, UnavailableError
from bot.github.repository import RepositoryClient
from bot.github.statuses import write_commit_status
from bot.github.token_client import TokenClient
from bot.jobs.approved_report import load_report_with_approvals
from bot.jobs.dispatch import dispatch_job
from bot.retry import retry_with_backoff
from bot.storage.check_runs import CheckKey, load_check_run
from bot.storage.database import Database
from bot.storage.job_messages import CommandName, Job, PublishCheckJob, RunCommandJob, SyncPullRequestJob
from handlers.action.comment_commands import APPROVAL_COMMANDS
from handlers.action.context import ActionContext
from handlers.action.environment import Event, RunnerEnvironment
from handlers.action.history_loading import RestoredHistory, restore_history
from handlers.action.outputs import write_outputs
from handlers.action.queue import InProcessQueue
from handlers.action.review_service import ActionReviewService
from handlers.webhook import compute_idempotency_key

MAX_GITHUB_ATTEMPTS = 16  # About two minutes of backoff.
SHARED_APP_SLUG = "github-actions"  # the App of every workflow's GITHUB_TOKEN, and of every job's own check run


@dataclass(frozen=True)
class ActionOptions:
    output_directory: Path | None
    app_slug: str | None


async def handle_event(config: Config, environment: RunnerEnvironment, event: Event, options: ActionOptions) -> None:
    config = config.model_copy(update={"github_api_url": environment.api_url, "retry_delay": 0})
    credential_store = CredentialStore(config)
    async with AsyncExitStack() as stack:
        token_client = TokenClient(environment.api_url, credential_store, environment.token.get_secret_value())
        client = RepositoryClient(await stack.enter_async_context(aclosing(token_client)), event.repository)
        # Attempts and approvals come from GitHub alone, even if the data directory outlives the run.
        job_directory = Path(stack.enter_context(TemporaryDirectory(prefix="referee-")))
        job_config = config.model_copy(update={"data_dir": job_directory, "database_url": None})
        job_database = stack.enter_context(closing(Database(job_config)))
        evidence_database = stack.enter_context(closing(Database(config)))
        restore = partial(restore_history, job_database, client, event, options.app_slug)
        history = await retry_with_backoff(restore, (UnavailableError,), MAX_GITHUB_ATTEMPTS)
        service = ActionReviewService(config, evidence_database, client, history.tracker, history.head_sha)
        stack.push_async_callback(service.aclose)

        runner = _JobRunner(client, history, evidence_database, mirrors_status=options.app_slug == SHARED_APP_SLUG)
        run_path = f"/{event.repository.full_name}/actions/runs/{environment.run_id}"
        run_url = build_web_url(environment.api_url, run_path) if environment.run_id else None
        trackers = (history.tracker, *history.other_trackers)
        runner.context = ActionContext(
            config, credential_store, job_database, runner.queue, token_client, service, trackers, run_url
        )
        await history.tracker.restore_usage(evidence_database)
        await runner.run_event(event)
        evidence_artifact = await service.save_evidence(options.output_directory) if options.output_directory else None
        await runner.publish_current_checks(event)

        attempt = await history.tracker.attempt_store.get_current_attempt(event.pull_number, event.merge_group_sha)
        if report := await load_report_with_approvals(job_database, attempt) if attempt else None:
            write_outputs(environment, options.output_directory, report, evidence_artifact)
        if runner.rejected_request:
            raise runner.rejected_request


class _JobRunner:
    context: ActionContext  # set after construction, because it refers to `queue`

    def __init__(
        self, client: RepositoryClient, history: RestoredHistory, evidence_database: Database, *, mirrors_status: bool
    ) -> None:
        self.queue = InProcessQueue(self._run_job)
        self.rejected_request: RefereeError | None = None
        self._client = client
        self._history = history
        self._tracker = history.tracker
        self._evidence_database = evidence_database
        self._mirrors_status = mirrors_status
        self._mirrored_conclusions: dict[CheckKey, str | None] = {}

    async def run_event(self, event: Event) -> None:
        if isinstance(event.sync_job, SyncPullRequestJob) and event.sync_job.pushed:
            await self._tracker.record_pusher(event.sync_job.sender)
        commands = self._history.pending_commands
        command_jobs = _assign_job_ids(commands)
        sync_jobs = [(event.sync_job, None)]
        # `revoke` must apply before anything is published, and `review` would cancel the review of a synchronization.
        if any(job.command.verb in (CommandName.REVOKE, CommandName.REVIEW) for job in commands):
            await self.queue.run_until_idle([*command_jobs, *sync_jobs])
        else:
            await self.queue.run_until_idle(sync_jobs)
            await self.queue.run_until_idle(command_jobs)
        last_comment_id = max(self._tracker.state.last_comment_id, self._history.comments.last_comment_id)
        self._tracker.state = replace(self._tracker.state, last_comment_id=last_comment_id)

    async def publish_current_checks(self, event: Event) -> None:
        """Publish the final state. A merge group's also goes to the pull request's head, where later runs find it."""
        attempts = await self._tracker.attempt_store.list_current_attempts(event.pull_number)
        jobs = (PublishCheckJob(event.repository, attempt.head_sha, attempt.check_name) for attempt in attempts)
        await self.queue.run_until_idle((job, None) for job in jobs)

    async def _run_job(self, job: Job, job_id: str) -> None:
        await retry_with_backoff(partial(self._dispatch_job, job, job_id), (UnavailableError,), MAX_GITHUB_ATTEMPTS)

    async def _dispatch_job(self, job: Job, job_id: str) -> None:
        if isinstance(job, RunCommandJob):
            await self._run_command(job, job_id)
        elif isinstance(job, PublishCheckJob):
            await self._tracker.record_usage(self._evidence_database, self.context.config)
            await dispatch_job(self.context, job, job_id)
            if self._mirrors_status:
                await self._mirror_conclusion(CheckKey(job.repository, job.head, job.check_name))
        else:
            await dispatch_job(self.context, job, job_id)

    async def _run_command(self, job: RunCommandJob, job_id: str) -> None:
        try:
            await dispatch_job(self.context, job, job_id)
        except RequestRejectedError as error:  # A reply that cannot be posted must not withhold the check.
            self.rejected_request = error
        if job.comment and job.command.verb in APPROVAL_COMMANDS:
            await self._tracker.record_command(self._history.comments.get_version(job.comment))

    async def _mirror_conclusion(self, key: CheckKey) -> None:
        """A fork can add a passing job that has the check's name, but it cannot write the status of that name."""
        run = await load_check_run(self.context.database, key)
        if run and self._mirrored_conclusions.get(key, "") != run.conclusion:
            await write_commit_status(self._client, key.head_sha, key.check_name, run.conclusion, self.context.run_url)
            self._mirrored_conclusions[key] = run.conclusion


def _assign_job_ids(jobs: Sequence[RunCommandJob]) -> list[tuple[Job, str | None]]:
    """Give each job an ID that is the same in every run, so that a repeated run posts no second reply."""
    occurrence_counts: Counter[RunCommandJob] = Counter()
    jobs_with_ids: list[tuple[Job, str | None]] = []
    for job in jobs:
        jobs_with_ids.append((job, compute_idempotency_key(job, occurrence_counts[job], "", b"")))
        occurrence_counts[job] += 1
    return jobs_with_ids
