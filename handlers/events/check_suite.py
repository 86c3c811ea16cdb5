"""A user clicked GitHub's "Re-run all checks" button."""

from collections.abc import Iterator

from pydantic import BaseModel

from bot.storage.job_messages import Job, RerunJob
from handlers.events.payload import CommitSha, GitHubObject, PullRequestNumber, RepositoryPayload

ACTIONS = ("rerequested",)


class _BaseBranch(BaseModel):
    repo: GitHubObject


class _PullRequest(BaseModel):
    number: PullRequestNumber
    base: _BaseBranch


class _CheckSuite(BaseModel):
    head_sha: CommitSha
    pull_requests: list[_PullRequest] = []


class _Payload(RepositoryPayload):
    check_suite: _CheckSuite


def parse_jobs(body: bytes) -> Iterator[Job]:
    payload = _Payload.model_validate_json(body)
    if payload.is_from_bot:
        return
    # The payload also lists pull requests from this repository into other repositories.
    numbers = tuple(
        pull_request.number
        for pull_request in payload.check_suite.pull_requests
        if pull_request.base.repo.id == payload.repository.id
    )
    yield RerunJob(payload.installed_repository, payload.check_suite.head_sha, payload.sender.login, numbers)
