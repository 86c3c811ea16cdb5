"""Whether a user contributed to a pull request, according to GitHub."""

from dataclasses import dataclass

from bot.domain.errors import RefereeError
from bot.github.client import parse_response
from bot.github.errors import RequestRejectedError
from bot.github.repository import PullRequest, RepositoryClient

MAX_LISTED_COMMITS = 250  # GitHub lists no more for a pull request.
MAX_ACTIVITY_COUNT = 1000


class UnknownContributorsError(RefereeError):
    """GitHub did not list all commits of the pull request, or their pushers."""


@dataclass(frozen=True)
class _Account:
    login: str | None = None


@dataclass(frozen=True)
class _CommitResponse:
    sha: str
    author: _Account | None = None  # null or {} if no account has the commit's email address.
    committer: _Account | None = None


@dataclass(frozen=True)
class _ActivityResponse:
    after: str  # the commit that the ref was set to


async def is_contributor(client: RepositoryClient, pull: PullRequest, login: str) -> bool:
    """Return whether `login` opened `pull`, owns its fork, or authored, committed or pushed one of its commits.

    Raises UnknownContributorsError if that cannot be ruled out.
    """
    fork_owner = pull.head.repo.owner if pull.from_fork and pull.head.repo else None
    if login == pull.user.login or (fork_owner and login == fork_owner.login):
        return True
    try:
        commits = []
        async for page in client.iter_pages(f"/pulls/{pull.number}/commits"):
            commits += parse_response(list[_CommitResponse], page)
        if any(_Account(login) in (commit.author, commit.committer) for commit in commits):
            return True
        if len(commits) >= MAX_LISTED_COMMITS:
            raise UnknownContributorsError(f"GitHub lists only {MAX_LISTED_COMMITS} commits of a pull request.")
        return await _has_pushed_commit(client, login, {commit.sha for commit in commits})
    except RequestRejectedError as error:
        raise UnknownContributorsError(f"GitHub returned {error.status} for this pull request's history.") from None


async def _has_pushed_commit(client: RepositoryClient, login: str, commit_shas: set[str]) -> bool:
    """Search the newest pushes of `login`. Unlike a commit's email address, the pusher is authenticated.

    A server without the activity endpoint returns 404, and then only the addresses are known.
    """
    activity_count = 0
    async for page in client.iter_pages_if_found("/activity", actor=login):
        activities = parse_response(list[_ActivityResponse], page)
        if any(activity.after in commit_shas for activity in activities):
            return True
        activity_count += len(activities)
        if activity_count >= MAX_ACTIVITY_COUNT:
            break
    return False
