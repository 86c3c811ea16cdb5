"""Asks GitHub whether a visitor may read a repository. No answer is reused without revalidation."""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import httpx2

from bot.domain.errors import RefereeError
from bot.github.client import AppClient, parse_response
from bot.github.errors import NotFoundError, RequestRejectedError

logger = logging.getLogger(__name__)
LOOKUP_TIMEOUT_SECONDS = 10
MAX_CACHED_RESPONSES = 1000
# Signed-out visitors use the installation's rate limits, which reviews need: 900 requests a minute, and 5,000 an hour
# that are not answered with 304. These are the visitors' shares, for each installation and worker.
MAX_LOOKUPS_PER_MINUTE = 300
MAX_CHARGED_LOOKUPS_PER_HOUR = 1000


@dataclass(frozen=True)
class RepositoryIdentity:
    id: int
    full_name: str
    private: bool = True
    visibility: str = "public"  # "internal" is not public either

    @property
    def is_public(self) -> bool:
        return not self.private and self.visibility == "public"


@dataclass(frozen=True)
class _Installation:
    id: int


@dataclass(frozen=True)
class _InstallationPage:
    installations: list[_Installation]


@dataclass(frozen=True)
class _RepositoryPage:
    repositories: list[RepositoryIdentity]


class _SlidingWindow:
    """Counts up to `limit` events within the last `seconds`."""

    def __init__(self, limit: int, seconds: float) -> None:
        self._event_times: deque[float] = deque(maxlen=limit)
        self._seconds = seconds

    @property
    def is_full(self) -> bool:
        times = self._event_times
        return len(times) == times.maxlen and times[0] > time.monotonic() - self._seconds

    def record_event(self) -> None:
        self._event_times.append(time.monotonic())


class ReadAccessChecker:
    """Each `find_*` method returns None unless GitHub confirms the access, so an error or a timeout denies it."""

    def __init__(self, app: AppClient, api_url: str) -> None:
        self._app = app
        self._is_enterprise_server = bool(httpx2.URL(api_url).path.strip("/"))
        self._response_by_key: dict[tuple[str | int, str], tuple[str, RepositoryIdentity]] = {}  # with its ETag
        self._windows_by_installation: defaultdict[int, tuple[_SlidingWindow, _SlidingWindow]] = defaultdict(
            lambda: (_SlidingWindow(MAX_LOOKUPS_PER_MINUTE, 60), _SlidingWindow(MAX_CHARGED_LOOKUPS_PER_HOUR, 3600))
        )

    async def find_public_repository(self, full_name: str, installation_id: int) -> RepositoryIdentity | None:
        all_lookups, charged_lookups = self._windows_by_installation[installation_id]
        if all_lookups.is_full or charged_lookups.is_full:
            return None
        all_lookups.record_event()
        send_request = partial(self._app.send_request, "GET", f"/repos/{full_name}", installation_id)
        if self._is_enterprise_server:  # In private mode, a "public" repository is closed to anonymous requests.
            send_request = partial(self._app.send_unauthenticated_request, "GET", f"/repos/{full_name}")
        repository, is_cached = None, False
        async with _deny_on_error():
            repository, is_cached = await self._fetch_repository((installation_id, full_name), send_request)
        if not is_cached:
            charged_lookups.record_event()
        return repository if repository and repository.is_public else None

    async def find_user_repository(self, full_name: str, user_token: str) -> RepositoryIdentity | None:
        """Return the repository if the user of `user_token`, which this App issued, can read it."""
        send_request = partial(self._app.send_user_request, "GET", f"/repos/{full_name}", user_token)
        async with _deny_on_error():
            return (await self._fetch_repository((user_token, full_name), send_request))[0]
        return None

    async def find_token_repository(self, full_name: str, token: str) -> RepositoryIdentity | None:
        """Return the repository if `token`, of any issuer, can read its contents and not only its metadata."""
        async with _deny_on_error():
            await self._app.send_user_request("GET", f"/repos/{full_name}/commits", token, params={"per_page": "1"})
            return await self.find_user_repository(full_name, token)
        return None

    async def list_user_repositories(self, user_token: str) -> list[RepositoryIdentity]:
        """Return the repositories that have the App installed and that the user can read. Raises RefereeError."""
        installations, repositories = [], []
        async for page in self._app.iter_user_pages("/user/installations", user_token):
            installations += parse_response(_InstallationPage, page).installations
        for installation in installations:
            path = f"/user/installations/{installation.id}/repositories"
            async for page in self._app.iter_user_pages(path, user_token):
                repositories += parse_response(_RepositoryPage, page).repositories
        return repositories

    async def _fetch_repository(
        self, cache_key: tuple[str | int, str], send_request: Callable[..., Awaitable[httpx2.Response]]
    ) -> tuple[RepositoryIdentity, bool]:
        """Send a conditional request. Return the repository, and whether GitHub answered that it is unchanged."""
        cached_response = self._response_by_key.get(cache_key)
        try:
            response = await send_request(headers={"If-None-Match": cached_response[0]} if cached_response else {})
        except RequestRejectedError as error:
            if error.status == 304 and cached_response:
                return cached_response[1], True
            raise
        repository = parse_response(RepositoryIdentity, response)
        if len(self._response_by_key) >= MAX_CACHED_RESPONSES:
            self._response_by_key.clear()
        if "etag" in response.headers:
            self._response_by_key[cache_key] = response.headers["etag"], repository
        return repository, False


@asynccontextmanager
async def _deny_on_error() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(LOOKUP_TIMEOUT_SECONDS):
            yield
    except NotFoundError:
        pass
    except (RefereeError, TimeoutError) as error:
        logger.info("Could not confirm read access: %s", str(error) or "GitHub did not respond in time.")
