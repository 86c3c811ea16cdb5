"""The ReviewService and ReviewRequest for one command on a local checkout."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing
from pathlib import Path
from uuid import uuid4

from bot.config import Config, load_config
from bot.review.request import ReviewRequest
from bot.review.service import ReviewService
from bot.storage.database import Database


@asynccontextmanager
async def open_review_service(config: Config | None = None) -> AsyncIterator[ReviewService]:
    config = config or load_config()
    with closing(Database(config)) as database:
        async with aclosing(ReviewService(config, database)) as service:
            yield service


def create_local_request(checkout_root: Path, branch: str = "", is_rerun: bool = False) -> ReviewRequest:
    """Create a request in which `checkout_root` identifies the repository and `branch` the pull request."""
    return ReviewRequest(
        repository=f"local:{checkout_root}",
        pull_request_id=branch,
        attempt_id=uuid4().hex,
        account="local",
        is_rerun=is_rerun,
    )
