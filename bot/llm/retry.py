"""The retry policy that all calls to one provider share."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic

from bot.domain.errors import ProviderError
from bot.retry import retry_with_backoff

# Multiplies the retry timeout after a rate limit error, because providers enforce their limits per minute.
RATE_LIMIT_TIMEOUT_FACTOR = 4
# Multiplies it again for one call that stays rate-limited while other calls succeed.
QUEUE_TIMEOUT_FACTOR = 5


class TransientError(Exception):
    """A 429, a 5xx, a transport error, or an empty or aborted response. No other error is retried."""

    def __init__(self, message: str, *, is_rate_limit: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.is_rate_limit = is_rate_limit
        self.retry_after = retry_after


@dataclass
class _CallState:
    retry_count: int = 0
    attempt_started_at: float = 0.0
    first_error_at: float = math.inf


class RetryController:
    """Pauses all calls when the provider throttles one, and stops retrying after `retry_timeout` seconds of errors.

    During an outage each call is still attempted once, so the first call after the provider recovers succeeds.
    """

    def __init__(self, retry_timeout: float) -> None:
        self._retry_timeout = retry_timeout
        self._paused_until = 0.0
        self._failing_since = math.inf  # the time of the first error since the last success
        self._last_error_at = -math.inf
        self._rejecting_until = 0.0  # Until then, calls fail with `_rejection_message` and send no request.
        self._rejection_message = ""

    async def call_with_retries[T](self, operation: Callable[[], Awaitable[T]]) -> T:
        """Await `operation`, retrying on TransientError. Raise ProviderError when the retry timeout expires."""
        state = _CallState()

        async def run_attempt() -> T:
            await self._wait_until_unpaused()
            state.attempt_started_at = monotonic()
            return await operation()

        def get_retry_delay(error: BaseException) -> bool | float:
            if not isinstance(error, TransientError):
                return False
            delay = self._schedule_retry(error, state)
            return False if delay is None else delay

        try:
            result = await retry_with_backoff(run_attempt, get_retry_delay)
        except TransientError as error:
            raise ProviderError(_describe_final_error(error)) from None
        self._failing_since = math.inf
        self._rejecting_until = 0.0
        return result

    async def _wait_until_unpaused(self) -> None:
        while True:
            now = monotonic()
            if now < self._rejecting_until:
                raise ProviderError(self._rejection_message)
            if now >= self._paused_until:
                return
            await asyncio.sleep(self._paused_until - now)

    def _schedule_retry(self, error: TransientError, state: _CallState) -> float | None:
        """Record `error`. Return the delay in seconds before the next attempt, or None to stop retrying."""
        now = monotonic()
        self._record_error(state, now)
        backoff = min(self._retry_timeout / 120 * 2 ** min(state.retry_count, 8), self._retry_timeout / 4)
        delay = error.retry_after or backoff * random.uniform(0.5, 1)
        retry_at = now + delay
        is_throttled = error.is_rate_limit or bool(error.retry_after)
        outage_timeout = call_timeout = self._retry_timeout
        if is_throttled:
            outage_timeout *= RATE_LIMIT_TIMEOUT_FACTOR
            call_timeout = outage_timeout * QUEUE_TIMEOUT_FACTOR

        is_outage = retry_at - self._failing_since >= outage_timeout
        if is_outage or retry_at - state.first_error_at >= call_timeout:
            self._rejection_message = _describe_final_error(error)
            if is_outage:
                self._record_outage(error, state, now)
            return None
        state.retry_count += 1
        if not is_throttled:
            return delay
        self._paused_until = max(self._paused_until, retry_at)
        return delay + backoff * random.random()  # The jitter prevents paused calls from all resuming at once.

    def _record_error(self, state: _CallState, now: float) -> None:
        idle_seconds = state.attempt_started_at - max(self._last_error_at, self._paused_until)
        if idle_seconds > self._retry_timeout:
            self._failing_since = math.inf  # The earlier errors are too old to be part of the same outage.
        self._failing_since = min(self._failing_since, now)
        self._last_error_at = now
        state.first_error_at = min(state.first_error_at, now)

    def _record_outage(self, error: TransientError, state: _CallState, now: float) -> None:
        self._failing_since = min(self._failing_since, now - self._retry_timeout)
        if error.retry_after or now - state.attempt_started_at > self._retry_timeout:
            # Attempting each call once would violate Retry-After, or cost a full timeout if connections hang.
            self._rejecting_until = now + (error.retry_after or self._retry_timeout)


def _describe_final_error(error: TransientError) -> str:
    retry_after_note = f" It asks to wait {error.retry_after:.0f} s." if error.retry_after else ""
    return f"{error}{retry_after_note} Retrying did not help."
