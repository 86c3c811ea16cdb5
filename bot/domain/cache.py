"""The storage interface of replaying and grading."""

from collections.abc import Awaitable, Callable

AsyncCache = Callable[[str, Callable[[], Awaitable[str]]], Awaitable[str]]
"""`await cache(key, compute)` returns the repository's text for `key`, and stores `await compute()` if there is none.

Concurrent callers share one `compute()`. If it raises, nothing is stored.
"""
