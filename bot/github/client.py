"""Authenticated requests to GitHub's REST API. Each is sent once: only its caller knows how to retry it safely."""

import asyncio
import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property, partial
from typing import Any

import httpx2
from githubkit import AppAuthStrategy, GitHub
from githubkit.cache import MemCacheStrategy
from githubkit.exception import RequestError, RequestFailed
from prometheus_client import Counter
from pydantic import TypeAdapter, ValidationError

from bot.domain.errors import RefereeError
from bot.github.credentials import CredentialStore
from bot.github.errors import NotFoundError, RequestRejectedError, UnavailableError, get_rate_limit_delay

API_VERSION = "2022-11-28"  # The newest version that every supported Enterprise Server accepts.
REQUEST_TIMEOUT_SECONDS = 12  # GitHub aborts a request after 10 s, so a write that timed out cannot take effect later.
REQUEST_COUNTER = Counter("referee_github_requests", "Requests to GitHub's API", ["status"])


@dataclass(frozen=True)
class _TokenResponse:
    token: str
    expires_at: datetime


@dataclass
class _AuthState:
    """The access token and the rate limit of one installation, or the rate limit of the App itself."""

    token: str = ""
    renew_at: float = 0
    rate_limited_until: float = 0
    renewal_lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class _SharedTransport(httpx2.AsyncBaseTransport):
    """Shares one connection pool, and the environment's proxy, among the clients that githubkit creates per request."""

    def __init__(self) -> None:
        self.client = httpx2.AsyncClient()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await self.client.send(request, stream=True)


class AppClient:
    """The App's client for GitHub's API. An instance is bound to one event loop."""

    def __init__(self, api_url: str, credential_store: CredentialStore) -> None:
        self._api_url = api_url
        self._credential_store = credential_store
        self._transport = _SharedTransport()
        self._auth_state_by_installation: defaultdict[int | None, _AuthState] = defaultdict(_AuthState)
        self._unauthenticated_client = self._create_client(None)

    async def aclose(self) -> None:
        await self._transport.client.aclose()

    async def get_installation_token(self, installation_id: int) -> str:
        """Return an access token for `installation_id`.

        A token is renewed at half of its lifetime, because git continues to use it while a review reads files.
        """
        auth_state = self._auth_state_by_installation[installation_id]
        async with auth_state.renewal_lock:
            if time.time() >= auth_state.renew_at:
                response = await self.send_request("POST", f"/app/installations/{installation_id}/access_tokens")
                token_response = parse_response(_TokenResponse, response)
                auth_state.token = token_response.token
                auth_state.renew_at = (time.time() + token_response.expires_at.timestamp()) / 2
        return auth_state.token

    def invalidate_token(self, installation_id: int) -> None:
        self._auth_state_by_installation[installation_id].renew_at = 0

    async def send_request(
        self, method: str, path: str, installation_id: int | None = None, **options: Any
    ) -> httpx2.Response:
        """Send a request as `installation_id`, or as the App if that is None, after any rate limit has expired."""
        auth_state = self._auth_state_by_installation[installation_id]
        while (remaining_seconds := auth_state.rate_limited_until - time.time()) > 0:
            await asyncio.sleep(remaining_seconds)
        if installation_id is None:
            response = await _execute_request(self._jwt_client, method, path, {}, options)
        else:
            headers = {"Authorization": f"token {await self.get_installation_token(installation_id)}"}
            response = await _execute_request(self._unauthenticated_client, method, path, headers, options)
        delay_seconds = get_rate_limit_delay(response)
        if delay_seconds is not None:
            auth_state.rate_limited_until = max(auth_state.rate_limited_until, time.time() + delay_seconds)
        if response.status_code == 401:
            self._handle_rejected_credential(installation_id)
        _raise_for_status(response)
        return response

    async def send_unauthenticated_request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        return await self._send_with_headers(method, path, {}, options)

    async def send_user_request(self, method: str, path: str, user_token: str, **options: Any) -> httpx2.Response:
        return await self._send_with_headers(method, path, {"Authorization": f"Bearer {user_token}"}, options)

    async def send_oauth_client_request(
        self, method: str, path: str, client_id: str, client_secret: str, **options: Any
    ) -> httpx2.Response:
        credential = b64encode(f"{client_id}:{client_secret}".encode()).decode()
        return await self._send_with_headers(method, path, {"Authorization": f"Basic {credential}"}, options)

    def iter_pages(self, path: str, installation_id: int | None = None, **query: str) -> AsyncIterator[httpx2.Response]:
        return _iter_pages(partial(self.send_request, "GET", path, installation_id), query)

    def iter_user_pages(self, path: str, user_token: str) -> AsyncIterator[httpx2.Response]:
        return _iter_pages(partial(self.send_user_request, "GET", path, user_token), {})

    async def _send_with_headers(
        self, method: str, path: str, headers: dict[str, str], options: dict[str, Any]
    ) -> httpx2.Response:
        response = await _execute_request(self._unauthenticated_client, method, path, headers, options)
        if response.status_code == 401:
            raise RequestRejectedError(f"GitHub rejected the credentials for {method} {path}.", 401)
        _raise_for_status(response)
        return response

    def _handle_rejected_credential(self, installation_id: int | None) -> None:
        self._auth_state_by_installation[installation_id].renew_at = 0

    @cached_property
    def _jwt_client(self) -> GitHub[Any]:
        credentials = self._credential_store.credentials
        if credentials is None:
            raise RefereeError("The App is not registered yet: run `referee serve` and follow its /setup link.")
        return self._create_client(AppAuthStrategy(credentials.app_id, credentials.private_key))

    def _create_client(self, auth_strategy: AppAuthStrategy | None) -> GitHub[Any]:
        client: GitHub[Any] = GitHub(
            auth_strategy,
            base_url=self._api_url,
            user_agent="skill-referee",
            timeout=REQUEST_TIMEOUT_SECONDS,
            async_transport=self._transport,
            cache_strategy=MemCacheStrategy(),  # The default cache is shared by every App in the process.
            http_cache=False,
            auto_retry=False,  # githubkit would also retry a POST.
        )
        return client


def build_web_url(api_url: str, path: str) -> str:
    """Return the URL of `path` on the website that belongs to `api_url`.

    That is `api_url` without `api.` (github.com, NAME.ghe.com) or without `/api/v3` (Enterprise Server).
    """
    url = httpx2.URL(api_url)
    host = url.host if url.path.strip("/") else url.host.removeprefix("api.")
    return str(url.copy_with(host=host, path=path))


def parse_response[T](body_type: type[T], response: httpx2.Response) -> T:
    """Parse the JSON body of `response`. Fields that `body_type` does not declare are ignored, and so may change."""
    try:
        body: T = _get_type_adapter(body_type).validate_json(response.content)  # type: ignore[arg-type]
    except ValidationError:
        raise UnavailableError(f"GitHub's response to {response.request.url.path} could not be parsed.") from None
    return body


async def _iter_pages(
    send_request: Callable[..., Awaitable[httpx2.Response]], query: dict[str, str]
) -> AsyncIterator[httpx2.Response]:
    params = httpx2.QueryParams({"per_page": "100", **query})
    while True:
        response = await send_request(params=params)
        yield response
        if "next" not in response.links:
            return
        params = httpx2.URL(response.links["next"]["url"]).params


@cache
def _get_type_adapter(body_type: type) -> TypeAdapter[Any]:
    return TypeAdapter(body_type)


async def _execute_request(
    client: GitHub[Any], method: str, path: str, headers: dict[str, str], options: dict[str, Any]
) -> httpx2.Response:
    """Return the response, whatever its status. Raise UnavailableError if there is none."""
    all_headers = {"X-GitHub-Api-Version": API_VERSION, **options.get("headers", {}), **headers}
    all_options: dict[str, Any] = options | {"headers": all_headers}
    try:
        response = (await client.arequest(method, path, **all_options)).raw_response
    except RequestFailed as error:
        response = error.response.raw_response
    except RequestError as error:
        REQUEST_COUNTER.labels("none").inc()
        raise UnavailableError(f"GitHub did not respond ({type(error.exc).__name__}).") from None
    REQUEST_COUNTER.labels(str(response.status_code)).inc()
    return response


def _raise_for_status(response: httpx2.Response) -> None:
    if response.is_success:
        return
    status, request = response.status_code, response.request
    message = f"GitHub returned {status} for {request.method} {request.url.path}"
    if status == 401:  # The token expired, or the operator must fix the configuration. Jobs retry in both cases.
        raise UnavailableError(
            f"{message}. If this persists, check the App's id, its private key and this host's clock."
        )
    if status >= 500 or get_rate_limit_delay(response) is not None:
        raise UnavailableError(f"{message}.")
    error_type = NotFoundError if status == 404 else RequestRejectedError
    raise error_type(f"{message}: {response.text[:300]}", status)
