"""Errors of GitHub's REST API, and the delay that a rate-limited response requires."""

import time

import httpx2

from bot.domain.errors import RefereeError

DEFAULT_RATE_LIMIT_DELAY_SECONDS = 60


class RequestRejectedError(RefereeError):
    """GitHub rejected the request with the HTTP status `status`, and would reject a retry."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class NotFoundError(RequestRejectedError):
    """HTTP 404: the resource does not exist, is not visible to the App, or has not reached the responding replica."""


class UnavailableError(RefereeError):
    """GitHub returned no usable response. A write request may still have taken effect."""


def get_rate_limit_delay(response: httpx2.Response) -> float | None:
    """Return the seconds to wait before the next request, or None if `response` does not report a rate limit.

    Source: https://docs.github.com/rest/using-the-rest-api/rate-limits-for-the-rest-api
    """
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(1, int(headers["x-ratelimit-reset"]) - time.time())
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return DEFAULT_RATE_LIMIT_DELAY_SECONDS
    return None
