"""Regular expression search in each dialect, with a timeout."""

from collections.abc import Sequence

lazy import re2
lazy import regex

from bot.domain.tasks import PatternDialect
from bot.text import javascript_regex


def search_texts(
    pattern: str, dialect: PatternDialect, texts: Sequence[str], *, ignore_case: bool, timeout: float
) -> tuple[int, int] | None:
    """Return the index of the first of `texts` that contains `pattern` and the offset of the match, or None.

    Raises ValueError if `pattern` is invalid, and TimeoutError after `timeout` seconds. RE2 runs in linear time, and
    has no timeout.
    """
    if dialect is PatternDialect.JAVASCRIPT:
        return javascript_regex.search_texts(pattern, list(texts), ignore_case=ignore_case, timeout=timeout)
    for index, text in enumerate(texts):
        if dialect is PatternDialect.GO:
            match = compile_re2(pattern, ignore_case=ignore_case).search(text.encode(errors="replace").decode())
        else:
            match = _search_python(pattern, text, ignore_case, timeout)
        if match:
            return index, match.start()
    return None


def compile_re2(pattern: str, *, ignore_case: bool = False) -> re2._Regexp:
    """Compile `pattern` in Go's syntax. Raise ValueError if it is invalid."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.case_sensitive = not ignore_case
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None


def _search_python(pattern: str, text: str, ignore_case: bool, timeout: float) -> regex.Match[str] | None:
    try:
        return regex.search(pattern, text, regex.IGNORECASE if ignore_case else 0, timeout=timeout, concurrent=True)
    except regex.error as error:
        raise ValueError(str(error)) from None
