"""What an entry point tells a review, apart from the commits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReviewRequest:
    repository: str  # scopes all stored results
    pull_request_id: str
    attempt_id: str  # the same after a recovery
    account: str  # whose daily budget pays
    may_spend: bool = True
    is_rerun: bool = False  # held pairs get more replays, and unknown grades are requested again
    description: str = ""  # the pull request's title and body
    author_has_write_access: bool = True
    labels: tuple[str, ...] = ()
    is_requested: bool = True  # a person asked for a review of this pull request
    budget_id: str | None = None  # attempts with one ID share one review budget
