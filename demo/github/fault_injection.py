"""Fault injection: failure modes, and the rules that select the requests to fail."""

import math
import random
import re
import threading
import time
from dataclasses import dataclass
from enum import StrEnum, auto

from demo.github.http_messages import ApiError, Request


class Fault(StrEnum):
    ERROR = auto()  # 503; the request has no effect
    ERROR_AFTER_WRITE = auto()  # 502; the request takes effect
    RATE_LIMIT = auto()  # 403, with x-ratelimit-remaining: 0 and x-ratelimit-reset
    SECONDARY_LIMIT = auto()  # 429, with retry-after
    EXPIRED_TOKEN = auto()  # 401; the request's token is revoked
    HANG = auto()  # no response; then the connection is closed
    INVALID = auto()  # 422
    FORBIDDEN = auto()  # 403, not retryable
    NOT_FOUND = auto()  # 404, as from a lagging replica or a server without the endpoint


@dataclass
class FaultRule:
    fault: Fault
    pattern: str
    remaining_count: float
    rate: float
    seconds: float

    def build_error(self) -> ApiError:
        secondary_limit_message = (
            "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
        )
        quota_headers = {"x-ratelimit-remaining": "4000", "x-ratelimit-reset": str(math.ceil(time.time()) + 3000)}
        match self.fault:
            case Fault.RATE_LIMIT:
                exhausted_headers = {
                    "x-ratelimit-remaining": "0",
                    "x-ratelimit-reset": str(math.ceil(time.time() + self.seconds)),
                }
                return ApiError(403, "API rate limit exceeded for installation.", exhausted_headers)
            case Fault.SECONDARY_LIMIT:
                return ApiError(
                    429, secondary_limit_message, quota_headers | {"retry-after": str(math.ceil(self.seconds))}
                )
            case Fault.EXPIRED_TOKEN:
                return ApiError(401, "Bad credentials")
            case Fault.INVALID:
                return ApiError(422, "Validation Failed")
            case Fault.FORBIDDEN:
                return ApiError(403, "Resource not accessible by integration")
            case Fault.NOT_FOUND:
                return ApiError(404, "Not Found")
            case Fault.ERROR_AFTER_WRITE:
                return ApiError(502, "Bad Gateway")
        return ApiError(503, "Unavailable")


class FaultInjector:
    def __init__(self, seed: int) -> None:
        self._rules: list[FaultRule] = []
        self._random = random.Random(seed)
        self._lock = threading.Lock()

    def inject_fault(
        self, fault: Fault, pattern: str = "", *, times: float = 1, rate: float = 1, seconds: float = 1
    ) -> None:
        """Inject `fault`, with probability `rate`, into requests whose "METHOD /path" matches `pattern`.

        `times` limits the number of injections and may be math.inf. `seconds` is the duration of a hang or rate limit.
        """
        with self._lock:
            self._rules.append(FaultRule(fault, pattern, times, rate, seconds))

    def clear(self) -> None:
        with self._lock:
            self._rules.clear()

    def select_rule(self, request: Request) -> FaultRule | None:
        """Return the rule to apply to `request`, if any. All rules share one random sample, so their rates add up."""
        with self._lock:
            sample = self._random.random()
            for rule in self._rules:
                if rule.remaining_count > 0 and re.search(rule.pattern, request.request_line):
                    sample -= rule.rate
                    if sample < 0:
                        rule.remaining_count -= 1
                        return rule
        return None
