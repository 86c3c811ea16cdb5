"""Validation of the regular expressions in eval files."""

import re
from collections.abc import Callable

lazy import regex

from bot.domain.tasks import PatternDialect
from bot.evals.document_node import DocumentNode
from bot.text import javascript_regex
from bot.text.patterns import compile_re2

MAX_PATTERN_LENGTH = 5_000
# The regex module copies a repeated group when it compiles: the size of (((a)+)+)+ doubles at each level.
MAX_UNROLLED_SIZE = 200_000

_QUANTIFIER = re.compile(r"(\)?)(?:\+|\{([0-9]{1,20}))")


def read_pattern(node: DocumentNode, dialect: PatternDialect | None, flags: str = "") -> tuple[str, PatternDialect]:
    """Return the pattern in `node`, prefixed with the JavaScript `flags` that affect a match, and its dialect.

    An unusable pattern in another tool's `dialect` raises UnsupportedError. Without a `dialect`, the first one that
    accepts the pattern is used, and an unusable pattern raises UnreadableError.
    """
    create_error = node.create_skip_error if dialect else node.create_error
    source = read_search_text(node, create_error)
    if len(source) > MAX_PATTERN_LENGTH:
        raise create_error(f"is longer than the limit of {MAX_PATTERN_LENGTH:,} characters for a pattern")
    # JavaScript accepts almost any escape, unless it has the flag `u`.
    fallbacks = [(PatternDialect.PYTHON, flags), (PatternDialect.JAVASCRIPT, f"{flags}u"), (PatternDialect.GO, flags)]
    errors = []
    for candidate, candidate_flags in [(dialect, flags)] if dialect else fallbacks:
        pattern = _add_flags(source, candidate, candidate_flags)
        if candidate is PatternDialect.PYTHON and _estimate_unrolled_size(pattern) > MAX_UNROLLED_SIZE:
            raise create_error(f"has repeats that multiply its length past the limit of {MAX_UNROLLED_SIZE:,}")
        errors.append(_find_syntax_error(pattern, candidate))
        if errors[-1] is None:
            return pattern, candidate
    raise create_error(f"is not a valid pattern: {errors[0]}")


def read_search_text(node: DocumentNode, create_error: Callable[[str], Exception]) -> str:
    text = node.read_string()
    if "\b" in text:
        raise create_error("contains a backspace, which is what `\\b` means inside double quotes; write `\\\\b`")
    return text


def _add_flags(source: str, dialect: PatternDialect, flags: str) -> str:
    if dialect is PatternDialect.PYTHON:  # JavaScript's `[^]` matches any character.
        source = re.sub(r"(?<!\\)\[\^\](?![^\[]*\])", r"[\\s\\S]", source)
    if dialect is PatternDialect.JAVASCRIPT:
        return javascript_regex.add_flags(source, "".join(flag for flag in "msuv" if flag in flags))
    inline_flags = "".join(flag for flag in "ms" if flag in flags)
    return f"(?{inline_flags}){source}" if inline_flags else source


def _find_syntax_error(pattern: str, dialect: PatternDialect) -> str | None:
    if dialect is PatternDialect.JAVASCRIPT:
        return javascript_regex.find_syntax_error(pattern)
    try:
        if dialect is PatternDialect.GO:
            compile_re2(pattern)
        else:  # With every minimum count set to 0, the pattern has the same validity and nothing to unroll.
            regex.compile(re.sub(r"\{[0-9]+(?=[,}])", "{0", pattern).replace(")+", ")*"))
    except (regex.error, RecursionError, ValueError, KeyError, OverflowError) as error:
        return str(error)
    return None


def _estimate_unrolled_size(pattern: str) -> int:
    """Return an upper bound on the compiled size of `pattern`, as if every repeated group contained all of it."""
    # In verbose mode, whitespace and comments can separate a group from its quantifier.
    is_verbose = bool(re.search(r"\(\?[A-Za-z01]*x", pattern))
    if is_verbose:
        pattern = re.sub(r"\s", "", pattern)
    size, multiplier = len(pattern), 1
    for closing_parenthesis, digits in _QUANTIFIER.findall(pattern):
        min_count = int(digits or 1)
        if closing_parenthesis or is_verbose:
            multiplier *= min_count + 1
        else:
            size += min_count
    return size * multiplier
