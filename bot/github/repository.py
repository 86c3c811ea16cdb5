"""The pull requests and collaborators of one repository that the App is installed on."""

import asyncio
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx2

from bot.domain.repository import Repository
from bot.github.client import AppClient, parse_response
from bot.github.errors import NotFoundError, RequestRejectedError
from bot.retry import retry_with_backoff

logger = logging.getLogger(__name__)
MAX_NOT_FOUND_ATTEMPTS = 8  # About five seconds in total.
STALE_READ_DELAYS_SECONDS = (0.5, 1, 2, 4, 0)  # After each read of a pull request that is older than its webhook.


@dataclass(frozen=True)
class User:
    login: str
    type: str = "User"


@dataclass(frozen=True)
class _RepositoryReference:
    id: int
    owner: User | None = None


@dataclass(frozen=True)
class _BaseRepository:
    id: int
    default_branch: str


@dataclass(frozen=True)
class _HeadBranch:
    sha: str
    repo: _RepositoryReference | None = None  # None if the fork was deleted.


@dataclass(frozen=True)
class _BaseBranch:
    ref: str
    repo: _BaseRepository


@dataclass(frozen=True)
class _StackBase:
    ref: str


@dataclass(frozen=True)
class _Stack:
    base: _StackBase


@dataclass(frozen=True)
class _Label:
    name: str


@dataclass(frozen=True)
class PullRequest:
    number: int
    state: str
    user: User
    head: _HeadBranch
    base: _BaseBranch
    draft: bool = False
    updated_at: datetime | None = None
    title: str = ""
    body: str | None = None
    labels: tuple[_Label, ...] = ()
    stack: _Stack | None = None

    @property
    def target_ref(self) -> str:
        """The branch whose rules apply. For a stacked pull request, that is the stack's base and not `base.ref`."""
        return self.stack.base.ref if self.stack else self.base.ref

    @property
    def from_fork(self) -> bool:
        return self.head.repo is None or self.head.repo.id != self.base.repo.id


class AccessLevel(IntEnum):
    READ = 0  # Includes no access.
    WRITE = 1
    MAINTAIN = 2  # Includes admin.


@dataclass(frozen=True)
class _PermissionResponse:
    permission: str
    role_name: str | None = None


@dataclass(frozen=True)
class RepositoryClient:
    """A client for the endpoints under /repos/OWNER/NAME. Every `path` is relative to that prefix."""

    app: AppClient
    repository: Repository

    async def send_request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        return await self.app.send_request(method, self._build_path(path), self.repository.installation, **options)

    async def send_request_until_found(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """Retry after a 404, which GitHub can return for a resource that was just created.

        Source: https://github.com/octokit/octokit.js/issues/900
        """
        operation = partial(self.send_request, method, path, **options)
        return await retry_with_backoff(operation, (NotFoundError,), MAX_NOT_FOUND_ATTEMPTS)

    def iter_pages(self, path: str, **query: str) -> AsyncIterator[httpx2.Response]:
        return self.app.iter_pages(self._build_path(path), self.repository.installation, **query)

    async def iter_pages_if_found(self, path: str, **query: str) -> AsyncIterator[httpx2.Response]:
        """Yield each page of the list at `path`. A 404 is treated as an empty list."""
        try:
            async for page in self.iter_pages(path, **query):
                yield page
        except NotFoundError as error:
            logger.warning("Treating the list as empty: %s", error)

    async def get_pull_request(self, number: int, min_updated_at: datetime | None = None) -> PullRequest:
        """Fetch pull request `number`, and retry while it is older than `min_updated_at`, the time of its webhook.

        A stale read would hide a push permanently.
        """
        for delay_seconds in STALE_READ_DELAYS_SECONDS:
            pull_request = parse_response(PullRequest, await self.send_request_until_found("GET", f"/pulls/{number}"))
            if min_updated_at is None or pull_request.updated_at is None or pull_request.updated_at >= min_updated_at:
                break
            await asyncio.sleep(delay_seconds)
        return pull_request

    async def get_access_level(self, login: str | None) -> AccessLevel:
        """Return the access level of `login`. A transient error propagates: it neither grants nor denies access."""
        if login is None:
            return AccessLevel.READ
        try:
            response = await self.send_request("GET", f"/collaborators/{quote(login, safe='')}/permission")
        except RequestRejectedError as error:
            if error.status not in (403, 404):
                raise
            logger.info("Treating the user as having no access: %s", error)
            return AccessLevel.READ
        collaborator = parse_response(_PermissionResponse, response)
        if collaborator.permission == "admin" or collaborator.role_name == "maintain":
            return AccessLevel.MAINTAIN
        if collaborator.permission == "write":
            return AccessLevel.WRITE
        return AccessLevel.READ

    async def is_installed(self) -> bool:
        try:
            await self.app.send_request("GET", self._build_path("/installation"))
        except NotFoundError:
            return False
        return True

    def _build_path(self, path: str) -> str:
        return f"/repos/{self.repository.full_name}{path}"
