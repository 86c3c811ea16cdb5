"""A pull request was opened, pushed to, retargeted, stacked, edited, labeled, marked ready, closed or reopened."""

from collections.abc import Iterator

from pydantic import AwareDatetime, BaseModel

from bot.storage.job_messages import Job, SyncPullRequestJob
from handlers.events.payload import CommitSha, PullRequestNumber, RepositoryPayload

_SUBMITTING_ACTIONS = ("opened", "reopened", "synchronize", "ready_for_review", "stacked")
ACTIONS = (*_SUBMITTING_ACTIONS, "edited", "labeled", "closed")


class _HeadBranch(BaseModel):
    sha: CommitSha


class _PullRequest(BaseModel):
    number: PullRequestNumber
    head: _HeadBranch
    updated_at: AwareDatetime | None = None


class _Payload(RepositoryPayload):
    pull_request: _PullRequest
    changes: dict[str, object] | None = None


def parse_jobs(body: bytes) -> Iterator[Job]:
    payload = _Payload.model_validate_json(body)
    is_retargeted = payload.action == "edited" and "base" in (payload.changes or {})
    is_submission = is_retargeted or payload.action in _SUBMITTING_ACTIONS
    pull_request = payload.pull_request
    yield SyncPullRequestJob(
        payload.installed_repository,
        number=pull_request.number,
        sender=payload.sender.login,
        head=pull_request.head.sha if is_submission else None,
        pushed=payload.action == "synchronize",
        updated_at=pull_request.updated_at,
    )
