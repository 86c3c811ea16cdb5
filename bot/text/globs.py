"""Glob matching on POSIX paths."""

import re
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache

lazy import regex
lazy from wcmatch import glob

MAX_BRACE_EXPANSIONS = 256
MAX_GLOB_LENGTH = 1_000
GLOB_TIMEOUT_SECONDS = 2.0

_ROUTE_PARAMETER = re.compile(r"(?<![\\\[])(?:\[\[[\w.-]+\]\]|\[[\w.-]+\])")


def matches_glob(path: str, pattern: str) -> bool:
    """Return whether `path` matches `pattern`. See `filter_by_glob`."""
    return path in filter_by_glob([path], pattern)


def filter_by_glob(paths: Iterable[str], pattern: str) -> Iterator[str]:
    """Yield each of `paths` that equals `pattern`, or matches it as a glob.

    `*` stays within one path component and `**` spans any number; both match hidden files. `[ab]`, `{a,b}` and `@(a|b)`
    work as in bash. `[id]` also matches itself, as in `app/[id]/*.tsx`.
    Raises ValueError if `pattern` exceeds MAX_GLOB_LENGTH or MAX_BRACE_EXPANSIONS, or if matching all of `paths` takes
    more than GLOB_TIMEOUT_SECONDS of CPU time.
    """
    deadline = time.thread_time() + GLOB_TIMEOUT_SECONDS
    for path in paths:
        timeout = max(0.0, deadline - time.thread_time())
        try:
            is_match = path == pattern or _compile_glob(pattern).match(path, timeout=timeout, concurrent=True)
        except TimeoutError:
            raise ValueError(f"the glob {pattern!r} took more than {GLOB_TIMEOUT_SECONDS:g} s") from None
        if is_match:
            yield path


@lru_cache(maxsize=1024)
def _compile_glob(pattern: str) -> regex.Pattern[str]:
    """Compile `pattern` with the `regex` module, which has a timeout, unlike the `re` module that wcmatch uses."""
    if len(pattern) > MAX_GLOB_LENGTH:
        raise ValueError(f"the glob {pattern[:40]!r} is longer than the limit of {MAX_GLOB_LENGTH:,} characters")
    if pattern.count("+(") > 8:  # The compiled size doubles with each nested `+`.
        raise ValueError(f"the glob {pattern!r} has more than the limit of 8 `+(...)` groups")
    flags = glob.GLOBSTAR | glob.BRACE | glob.EXTGLOB | glob.DOTGLOB | glob.FORCEUNIX
    extended_pattern = _ROUTE_PARAMETER.sub(lambda match: f"@({glob.escape(match[0], unix=True)}|{match[0]})", pattern)
    try:
        expressions, _ = glob.translate(extended_pattern, flags=flags, limit=MAX_BRACE_EXPANSIONS)
        return regex.compile("|".join(expressions) or "(?!)")
    except Exception as error:  # wcmatch does not export the type of its limit error
        raise ValueError(f"the glob {pattern!r} is not valid: {error}") from None
