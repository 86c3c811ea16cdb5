"""What GitHub has recorded on a pull request: its comments, its commits and their check runs."""

from dataclasses import dataclass
from datetime import datetime

from bot.github.client import parse_response
from bot.github.repository import RepositoryClient, User


@dataclass(frozen=True)
class IssueComment:
    id: int
    user: User | None  # None if the account was deleted
    body: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None


@dataclass(frozen=True)
class _Output:
    text: str | None = None


@dataclass(frozen=True)
class _App:
    slug: str = ""


@dataclass(frozen=True)
class PublishedCheckRun:
    id: int
    name: str
    head_sha: str
    external_id: str | None = None
    conclusion: str | None = None
    output: _Output = _Output()
    app: _App | None = None


@dataclass(frozen=True)
class _CheckRunPage:
    check_runs: list[PublishedCheckRun]


@dataclass(frozen=True)
class _Commit:
    sha: str


async def list_issue_comments(client: RepositoryClient, pull_number: int) -> list[IssueComment]:
    """Return the comments, oldest first."""
    comments = []
    async for page in client.iter_pages(f"/issues/{pull_number}/comments"):
        comments += parse_response(list[IssueComment], page)
    return sorted(comments, key=lambda comment: comment.id)


async def list_commit_shas(client: RepositoryClient, pull_number: int) -> list[str]:
    """Return the commits of the pull request, oldest first."""
    shas = []
    async for page in client.iter_pages_if_found(f"/pulls/{pull_number}/commits"):
        shas += [commit.sha for commit in parse_response(list[_Commit], page)]
    return shas


async def list_commit_check_runs(client: RepositoryClient, sha: str) -> list[PublishedCheckRun]:
    """Return the check runs of every name and App, oldest first."""
    runs = []
    async for page in client.iter_pages(f"/commits/{sha}/check-runs", filter="all"):
        runs += parse_response(_CheckRunPage, page).check_runs
    return sorted(runs, key=lambda run: run.id)
