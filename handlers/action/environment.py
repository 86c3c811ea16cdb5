"""The variables that the runner sets, and the event in `GITHUB_EVENT_PATH`."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot.domain.errors import RefereeError
from bot.domain.repository import Repository
from bot.storage.job_messages import Job, RunCommandJob, SyncMergeGroupJob, SyncPullRequestJob
from handlers.events.issue_comment import parse_commands
from handlers.events.payload import CommitSha, GitHubObject, RepositoryPayload
from handlers.webhook import parse_webhook_jobs

WEBHOOK_NAME_BY_EVENT = frozendict(
    pull_request_target="pull_request",
    pull_request="pull_request",
    issue_comment="issue_comment",
    merge_group="merge_group",
)


class RunnerEnvironment(BaseSettings):
    """Each field is GITHUB_ and its name in capitals."""

    model_config = SettingsConfigDict(env_prefix="GITHUB_", env_ignore_empty=True, frozen=True)

    event_name: str
    event_path: Path
    token: SecretStr
    api_url: str = "https://api.github.com"
    run_id: int | None = None
    step_summary: Path | None = None
    output: Path | None = None


@dataclass(frozen=True)
class Event:
    repository: Repository
    pull_number: int  # 0 for a merge group whose ref has no number
    sync_job: SyncPullRequestJob | SyncMergeGroupJob
    command_jobs: tuple[RunCommandJob, ...] = ()
    previous_head_sha: str | None = None  # set for a push
    comment_id: int | None = None
    created_body: str | None = None  # None unless the event created the comment

    @property
    def merge_group_sha(self) -> str:
        return self.sync_job.head if isinstance(self.sync_job, SyncMergeGroupJob) else ""


class _Comment(GitHubObject):
    body: str = ""


class _Issue(BaseModel):
    number: int
    pull_request: object = None


class _Payload(RepositoryPayload):
    before: CommitSha | None = None
    issue: _Issue | None = None
    comment: _Comment | None = None


def read_runner_environment() -> RunnerEnvironment:
    try:
        return RunnerEnvironment()
    except ValidationError as error:
        messages = (f"GITHUB_{str(detail['loc'][0]).upper()}: {detail['msg']}" for detail in error.errors())
        raise RefereeError(f"`referee action` runs in a GitHub Actions workflow. {'; '.join(messages)}") from None


def read_event(environment: RunnerEnvironment) -> Event | None:
    """Return the event, or None if it cannot affect a check."""
    webhook_name = WEBHOOK_NAME_BY_EVENT.get(environment.event_name)
    if webhook_name is None:
        supported_names = ", ".join(WEBHOOK_NAME_BY_EVENT)
        raise RefereeError(f"GITHUB_EVENT_NAME is {environment.event_name}; expected one of {supported_names}.")
    try:
        fields = json.loads(environment.event_path.read_bytes())
        body = json.dumps(fields | {"installation": {"id": 0}}).encode()  # A workflow's payload has no installation.
        return _build_event(_Payload.model_validate_json(body), parse_webhook_jobs(webhook_name, body))
    except ValidationError as error:
        detail = error.errors()[0]
        raise RefereeError(f"GITHUB_EVENT_PATH: {'.'.join(map(str, detail['loc']))}: {detail['msg']}") from None
    except ValueError, TypeError:
        raise RefereeError(f"GITHUB_EVENT_PATH: {environment.event_path} is not a JSON object.") from None


def _build_event(payload: _Payload, jobs: list[Job]) -> Event | None:
    repository = payload.installed_repository
    match jobs:
        case [SyncPullRequestJob() | SyncMergeGroupJob() as job]:
            return Event(repository, job.number, job, previous_head_sha=payload.before)
    issue, comment = payload.issue, payload.comment
    if issue is None or issue.pull_request is None or comment is None or payload.is_from_bot:
        return None
    is_created = payload.action == "created"
    if is_created and not any(parse_commands(comment.body)):
        return None
    # An edited or deleted comment runs no command, but it may have carried an approval.
    sync_job = SyncPullRequestJob(repository, issue.number, sender="", head=None, pushed=False)
    command_jobs = tuple(job for job in jobs if isinstance(job, RunCommandJob))
    created_body = comment.body if is_created else None
    return Event(repository, issue.number, sync_job, command_jobs, comment_id=comment.id, created_body=created_body)
