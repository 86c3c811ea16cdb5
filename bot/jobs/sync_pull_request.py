"""Synchronizes a pull request's current attempts with GitHub. An event only triggers a read of the current state."""

from dataclasses import replace

from bot.domain.changes import ChangeStatus
from bot.domain.report import Report
from bot.domain.repository import Repository
from bot.domain.settings import ReviewTrigger
from bot.github.checks import build_check_name
from bot.github.repository import AccessLevel, PullRequest, RepositoryClient
from bot.jobs.approved_report import load_report
from bot.jobs.context import JobContext
from bot.report.approvals import is_awaiting_maintainer
from bot.storage.approvals import ApprovalStore
from bot.storage.attempts import Attempt, AttemptStore, PullRequestMetadata
from bot.storage.job_messages import PublishCheckJob, RunReviewJob, SyncMergeGroupJob, SyncPullRequestJob

_INTENT_STATUSES = (ChangeStatus.UNDECLARED, ChangeStatus.DECLARED, ChangeStatus.CHANGED)


class PullRequestContext:
    """The operations of the job `job_id` on one pull request. The queue runs a pull request's jobs one at a time."""

    def __init__(self, context: JobContext, repository: Repository, pull_number: int, job_id: str) -> None:
        self.repository = repository
        self.pull_number = pull_number
        self.job_id = job_id
        self.queue = context.queue
        self.database = context.database
        self.client = RepositoryClient(context.app_client, repository)
        self.attempt_store = AttemptStore(context.database, repository)
        self.approval_store = ApprovalStore(context.database, str(repository.id), pull_number)

    async def sync_attempt(
        self, pull: PullRequest, submitter_login: str | None = None, editor_login: str | None = None
    ) -> None:
        """Replace the current attempt if it is stale, or retire it if `pull` is closed.

        `submitter_login` is the user who submitted the head of `pull`, and `editor_login` the one who changed its
        description or labels, if known.
        """
        if pull.state != "open":
            await self.attempt_store.retire_current_attempt(self.job_id, self.pull_number)
        elif await self._needs_new_attempt(pull, submitter_login):
            sponsor_login = submitter_login
            # Pushing to a branch of this repository requires write access. Pushing to a fork does not.
            if not sponsor_login and not pull.from_fork:
                sponsor_login = pull.user.login
            attempt = replace(self._build_attempt(pull), sponsor_login=sponsor_login, is_draft=pull.draft)
            await self.attempt_store.create_attempt(attempt)
        else:
            await self._sync_metadata(pull, editor_login)
        await self.enqueue_follow_up_jobs()

    async def create_rerun_attempt(self, pull: PullRequest, sponsor_login: str) -> None:
        attempt = replace(self._build_attempt(pull), sponsor_login=sponsor_login, is_rerun=True)
        await self.attempt_store.create_attempt(attempt)

    async def create_merge_group_attempt(
        self, head_sha: str, base_ref: str, base_sha: str | None, check_name: str, *, is_rerun: bool = False
    ) -> None:
        attempt = Attempt(str(self.repository.id), self.job_id, self.pull_number, head_sha, base_ref, check_name)
        attempt = replace(attempt, merge_group_sha=head_sha, base_sha=base_sha, is_rerun=is_rerun)
        if self.pull_number:
            attempt = replace(attempt, metadata=_read_metadata(await self.client.get_pull_request(self.pull_number)))
        await self.attempt_store.create_attempt(attempt)

    def build_repeated_attempt(self, source: Attempt) -> Attempt:
        """Build an attempt with the commits and the review budget of `source`, so that it reuses the same replays."""
        return replace(
            Attempt(
                source.repository_id, self.job_id, self.pull_number, source.head_sha, source.base_ref, source.check_name
            ),
            merge_group_sha=source.merge_group_sha,
            base_sha=source.base_sha,
            sponsor_login=source.sponsor_login,
            metadata=source.metadata,
            source_attempt_id=source.id,
            budget_id=source.budget_id or source.id,
        )

    async def enqueue_follow_up_jobs(self) -> None:
        """Enqueue the reviews and check updates for the attempts that this job created or retired.

        The attempts are read from the database, because this job may have changed them before a crash.
        """
        for attempt in await self.attempt_store.list_attempts_changed_by_job(self.job_id, self.pull_number):
            if attempt.retired_by_job_id is None and not attempt.is_draft:
                await self.queue.enqueue_from_job(RunReviewJob(self.repository, attempt.id), f"review-{attempt.id}")
            await self.enqueue_check_update(attempt)

    async def enqueue_check_update(self, attempt: Attempt) -> None:
        await self.queue.enqueue_from_job(PublishCheckJob(self.repository, attempt.head_sha, attempt.check_name))

    async def enqueue_current_check_updates(self) -> None:
        for attempt in await self.attempt_store.list_current_attempts(self.pull_number):
            await self.enqueue_check_update(attempt)

    async def _sync_metadata(self, pull: PullRequest, editor_login: str | None) -> None:
        """Repeat the current attempt if its report depends on a description or on labels that have changed.

        A running attempt is not interrupted: its job enqueues another synchronization after the verdict.
        """
        current = await self.attempt_store.get_current_attempt(self.pull_number)
        metadata = _read_metadata(pull)
        report = await load_report(current) if current and current.metadata != metadata else None
        if current is None or report is None:
            return
        attempt = replace(self.build_repeated_attempt(current), metadata=metadata)
        added_labels = set(metadata.labels) - set(current.metadata.labels)
        if depends_on_description(report) and metadata.description != current.metadata.description:
            # The earlier sponsor did not authorize this edit, which anyone who opens a pull request can make.
            attempt = replace(attempt, sponsor_login=pull.user.login)
        elif is_awaiting_label(report) and report.settings.review_label in added_labels:
            attempt = replace(attempt, base_sha=None)  # There are no replays to reuse, so the base's tip applies.
        else:
            return
        if await self.client.get_access_level(editor_login) >= AccessLevel.WRITE:
            attempt = replace(attempt, sponsor_login=editor_login)
        await self.attempt_store.create_attempt(attempt)

    async def _needs_new_attempt(self, pull: PullRequest, submitter_login: str | None) -> bool:
        current = await self.attempt_store.get_current_attempt(self.pull_number)
        if current is None or (current.is_draft and not pull.draft):
            return True
        expected = self._build_attempt(pull)
        expected_target = (expected.head_sha, expected.base_ref, expected.check_name)
        if (current.head_sha, current.base_ref, current.check_name) != expected_target:
            return True
        if submitter_login in (None, current.sponsor_login) or current.is_draft:
            return False
        # An earlier event created the attempt for this head, before the head's event identified its submitter.
        if await self.client.get_access_level(current.sponsor_login) >= AccessLevel.WRITE:
            return False
        return await self.client.get_access_level(submitter_login) >= AccessLevel.WRITE

    def _build_attempt(self, pull: PullRequest) -> Attempt:
        check_name = build_check_name(pull.target_ref, pull.base.repo.default_branch)
        return Attempt(
            str(self.repository.id),
            self.job_id,
            self.pull_number,
            pull.head.sha,
            pull.base.ref,
            check_name,
            metadata=_read_metadata(pull),
        )


def depends_on_description(report: Report) -> bool:
    return any(change.status in _INTENT_STATUSES for change in report.changes)


def is_awaiting_label(report: Report) -> bool:
    return report.settings.review_on is ReviewTrigger.LABEL and is_awaiting_maintainer(report)


def _read_metadata(pull: PullRequest) -> PullRequestMetadata:
    description = f"{pull.title}\n\n{pull.body or ''}".strip()
    return PullRequestMetadata(pull.user.login, description, tuple(sorted(label.name for label in pull.labels)))


async def sync_pull_request(context: JobContext, job: SyncPullRequestJob, job_id: str) -> None:
    pull_context = PullRequestContext(context, job.repository, job.number, job_id)
    pull = await pull_context.client.get_pull_request(job.number, job.updated_at)
    if job.pushed:
        await pull_context.approval_store.add_pusher(job.sender)
    submitter_login = job.sender if job.head == pull.head.sha else None
    await pull_context.sync_attempt(pull, submitter_login, editor_login=job.sender or None)


async def sync_merge_group(context: JobContext, job: SyncMergeGroupJob, job_id: str) -> None:
    pull_context = PullRequestContext(context, job.repository, job.number, job_id)
    if job.destroyed:
        await pull_context.attempt_store.retire_current_attempt(job_id, job.number, job.head)
    elif await pull_context.attempt_store.get_current_attempt(job.number, job.head) is None:
        await pull_context.create_merge_group_attempt(job.head, job.base_ref, job.base_sha, job.check_name)
    await pull_context.enqueue_follow_up_jobs()
