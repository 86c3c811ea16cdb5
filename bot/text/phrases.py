"""Counts, lists and quotations inside English sentences."""

from collections.abc import Iterable

from bot.text.truncation import truncate_to_length

MAX_EXCERPT_LENGTH = 120
_MAX_LISTED_ITEMS = 3


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, in the plural unless `count` is 1."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_excerpt(text: str) -> str:
    """Return `text` on one line, truncated to MAX_EXCERPT_LENGTH characters."""
    return truncate_to_length(" ".join(text.split()), MAX_EXCERPT_LENGTH)


def quote_text(text: str) -> str:
    return f"“{format_excerpt(text)}”"


def format_list(items: Iterable[str]) -> str:
    """Return the distinct `items` as "a, b and c", or as "a, b and 5 more" if there are more than three."""
    names = list(dict.fromkeys(items))
    if len(names) > _MAX_LISTED_ITEMS:
        shown_count = _MAX_LISTED_ITEMS - 1
        names = [*names[:shown_count], f"{len(names) - shown_count} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
