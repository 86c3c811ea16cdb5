"""A whole hunk as diff lines, with the changed words marked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

from bot.domain.skills import Hunk

_TOKEN = re.compile(r"\w+|\W")
_MAX_COMPARED_TOKENS = 4000  # on each side; difflib takes quadratic time

type Segment = tuple[str, bool]  # text, and whether the other side lacks it


@dataclass(frozen=True)
class DiffLine:
    prefix: str  # "-" or "+"
    segments: Sequence[Segment]


def list_diff_lines(hunk: Hunk) -> list[DiffLine]:
    """Return every line of `hunk`. Words are marked only if both sides have text, of a size that can be compared."""
    removed, added = (_TOKEN.findall("\n".join(text.splitlines())) for text in (hunk.removed, hunk.added))
    removed_marks, added_marks = [False] * len(removed), [False] * len(added)
    if removed and added and max(len(removed), len(added)) <= _MAX_COMPARED_TOKENS:
        for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, removed, added).get_opcodes():
            removed_marks[old_start:old_end] = [tag != "equal"] * (old_end - old_start)
            added_marks[new_start:new_end] = [tag != "equal"] * (new_end - new_start)
    return [*_iter_lines("-", removed, removed_marks), *_iter_lines("+", added, added_marks)]


def _iter_lines(prefix: str, tokens: Sequence[str], marks: Sequence[bool]) -> Iterator[DiffLine]:
    lines: list[list[Segment]] = [[]] if tokens else []
    for index, token in enumerate(tokens):
        is_between_marks = token == " " and 0 < index < len(tokens) - 1 and marks[index - 1] and marks[index + 1]
        if token == "\n":
            lines.append([])
        else:
            lines[-1].append((token, marks[index] or is_between_marks))
    for line in lines:
        groups = groupby(line, key=lambda segment: segment[1])
        yield DiffLine(prefix, [("".join(text for text, _ in group), is_marked) for is_marked, group in groups])
