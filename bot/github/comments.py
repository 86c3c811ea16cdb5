"""Comments, review comments and reactions on a pull request. A hidden marker identifies each of the App's comments."""

import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass

import httpx2

from bot.domain.errors import RefereeError
from bot.domain.files import Location
from bot.github.client import parse_response
from bot.github.repository import RepositoryClient, User

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _CommentResponse:
    id: int
    user: User | None
    body: str = ""


async def post_reply_once(client: RepositoryClient, pull_number: int, key: str, markdown: str) -> None:
    """Post `markdown` as a comment, unless a bot has already posted one with `key`."""
    path = f"/issues/{pull_number}/comments"
    if await _find_comment(client.iter_pages_if_found(path), key) is None:
        await client.send_request("POST", path, json={"body": _append_marker(markdown, key)})


async def upsert_comment(client: RepositoryClient, pull_number: int, key: str, markdown: str) -> None:
    """Replace the body of the comment that has `key` with `markdown`, or post that comment."""
    path = f"/issues/{pull_number}/comments"
    body = _append_marker(markdown, key)
    comment = await _find_comment(client.iter_pages(path), key)
    if comment is None:
        await client.send_request("POST", path, json={"body": body})
    elif comment.body != body:
        await client.send_request("PATCH", f"/issues/comments/{comment.id}", json={"body": body})


async def post_review_comment_once(
    client: RepositoryClient, pull_number: int, key: str, markdown: str, head_sha: str, location: Location
) -> None:
    """Post `markdown` on the lines at `location` in `head_sha`, unless a bot has posted a review comment with `key`."""
    path = f"/pulls/{pull_number}/comments"
    if await _find_comment(client.iter_pages(path), key):
        return
    body = {
        "body": _append_marker(markdown, key),
        "commit_id": head_sha,
        "path": location.path,
        "side": "RIGHT",
        "line": location.end_line,
    }
    if location.start_line < location.end_line:  # GitHub rejects a `start_line` that equals `line`.
        body |= {"start_side": "RIGHT", "start_line": location.start_line}
    await client.send_request("POST", path, json=body)


async def acknowledge_comment(client: RepositoryClient, comment_id: int) -> None:
    """Add a reaction to `comment_id`. The reaction is optional, so an error is only logged."""
    try:
        await client.send_request("POST", f"/issues/comments/{comment_id}/reactions", json={"content": "eyes"})
    except RefereeError as error:
        logger.warning("Could not react to comment %s: %s", comment_id, error)


def _append_marker(markdown: str, key: str) -> str:
    return f"{markdown}\n\n<!-- skill-referee {key} -->"


async def _find_comment(pages: AsyncIterator[httpx2.Response], key: str) -> _CommentResponse | None:
    """Return the first comment by a bot that ends with the marker of `key`. Quoted content may contain a marker."""
    marker = _append_marker("", key).lstrip()
    async for page in pages:
        for comment in parse_response(list[_CommentResponse], page):
            if comment.body.rstrip().endswith(marker) and comment.user and comment.user.type == "Bot":
                return comment
    return None
