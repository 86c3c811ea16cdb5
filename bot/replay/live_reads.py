"""Live reads: the only HTTP requests that a task can cause, restricted to the hosts that the operator allows."""

import asyncio
from collections.abc import Sequence
from functools import partial

lazy import httpx

from bot.domain.cache import AsyncCache
from bot.domain.digest import compute_digest
from bot.domain.errors import LiveReadError
from bot.domain.plan import Pair

MAX_BODY_BYTES = 1_000_000
MAX_REDIRECTS = 5
TIMEOUT_SECONDS = 10.0
_DEFAULT_PORTS = frozendict(http=80, https=443)


class LiveReader:
    """Fetches each URL at most once, even if the request fails. Create one instance per review."""

    def __init__(self, allowed_hosts: Sequence[str], cache: AsyncCache, timeout: float = TIMEOUT_SECONDS) -> None:
        self._allowed_hosts = {host.lower() for host in allowed_hosts}
        self._cache = cache
        self._timeout = timeout
        self._lock_by_url: dict[str, asyncio.Lock] = {}
        self._result_by_url: dict[str, str | LiveReadError] = {}

    async def fetch_bodies(self, pair: Pair) -> dict[str, str]:
        """Return the response body of each live URL of `pair.task`.

        Bodies are cached per pair, so that new replays get the same data as the pair's stored replays.
        """
        body_by_url = {}
        for tool in pair.task.tools:
            if tool.live:
                cache_key = compute_digest("live read", pair.key, tool.live)
                body_by_url[tool.live] = await self._cache(cache_key, partial(self._fetch_url_once, tool.live))
        return body_by_url

    async def _fetch_url_once(self, url: str) -> str:
        async with self._lock_by_url.setdefault(url, asyncio.Lock()):
            if url not in self._result_by_url:
                try:
                    self._result_by_url[url] = await self._fetch_url(url)
                except LiveReadError as error:
                    self._result_by_url[url] = error
        result = self._result_by_url[url]
        if isinstance(result, LiveReadError):
            raise result
        return result

    async def _fetch_url(self, url: str) -> str:
        try:
            current_url = self._validate_url(httpx.URL(url))
            async with asyncio.timeout(self._timeout), httpx.AsyncClient(timeout=None) as client:
                for _ in range(MAX_REDIRECTS + 1):
                    async with client.stream("GET", current_url, headers={"accept-encoding": "identity"}) as response:
                        if response.next_request is None:
                            return await _read_body(response)
                        current_url = self._validate_url(response.next_request.url)
        except httpx.InvalidURL:
            raise LiveReadError("A live read's address is not a valid URL.") from None
        except TimeoutError:
            raise LiveReadError(f"The live source {current_url.host} took more than {self._timeout:g} s.") from None
        except httpx.HTTPError:
            raise LiveReadError(f"The live source {current_url.host} could not be reached.") from None
        raise LiveReadError(f"The live source {current_url.host} redirects more than {MAX_REDIRECTS} times.")

    def _validate_url(self, url: httpx.URL) -> httpx.URL:
        """Return `url`, or raise LiveReadError if its scheme or host is not allowed."""
        if url.scheme not in _DEFAULT_PORTS:
            raise LiveReadError("A live read's address must start with http:// or https://.")
        port = url.port or _DEFAULT_PORTS[url.scheme]
        if self._allowed_hosts.isdisjoint({url.host, f"{url.host}:{port}"}):
            raise LiveReadError(f"The live source {url.netloc.decode()} is not in REFEREE_LIVE_HOSTS.")
        return url


async def _read_body(response: httpx.Response) -> str:
    host = response.url.host
    if not response.is_success:
        raise LiveReadError(f"The live source {host} returned {response.status_code}.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise LiveReadError(f"The live source {host} sent more than {MAX_BODY_BYTES:,} bytes.")
    return body.decode(response.encoding or "utf-8", errors="replace")
