"""Retries with exponential backoff."""

import logging
from collections.abc import Awaitable, Callable

lazy import stamina

logger = logging.getLogger(__name__)
INITIAL_DELAY_SECONDS = 0.15
MAX_DELAY_SECONDS = 30.0

type RetryRule = tuple[type[Exception], ...] | Callable[[BaseException], bool | float]


async def retry_with_backoff[T](
    operation: Callable[[], Awaitable[T]], retry_on: RetryRule, max_attempts: int | None = None
) -> T:
    """Await the idempotent `operation` until it succeeds, at most `max_attempts` times; then raise its last error.

    `retry_on` lists the retryable exception types, or is a function of the exception that returns whether to retry, or
    the delay in seconds before the next attempt.
    """
    async for attempt in _create_attempts(retry_on, max_attempts):
        with attempt:
            result = await operation()
    return result


def retry_with_backoff_sync[T](operation: Callable[[], T], retry_on: RetryRule, max_attempts: int | None = None) -> T:
    """Like `retry_with_backoff`, for a blocking `operation`. It sleeps in the calling thread."""
    for attempt in _create_attempts(retry_on, max_attempts):
        with attempt:
            result = operation()
    return result


def _create_attempts(retry_on: RetryRule, max_attempts: int | None) -> stamina._core._RetryContextIterator:
    stamina.instrumentation.set_on_retry_hooks([_log_retry])
    return stamina.retry_context(
        on=retry_on,
        attempts=max_attempts,
        timeout=None,
        wait_initial=INITIAL_DELAY_SECONDS,
        wait_max=MAX_DELAY_SECONDS,
        wait_jitter=INITIAL_DELAY_SECONDS,
        wait_exp_base=1.5,
    )


def _log_retry(details: stamina.instrumentation.RetryDetails) -> None:
    logger.warning("Trying again: %s", str(details.caused_by).partition("\n")[0])
