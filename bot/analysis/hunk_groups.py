"""Reduces a diff before a model reads it: drops version bumps and formatting, and groups repetitions."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from bot.analysis.skill_edit import EditedHunk

MIN_SUBSTITUTION_GROUP_SIZE = 4  # fewer are shown one by one, since the same words can change different rules
MAX_SUBSTITUTION_WORDS = 8

_VERSION_LINE = re.compile(
    r"\W*(?:skill\W)?(?:version|(?:last\W)?(?:updated|modified))\W*v?\d[\w.:+-]*\W*", re.IGNORECASE
)
_MARKDOWN_SYNTAX = re.compile(r"^[ \t]*(?:[-*+]|#{1,6}|>)[ \t]|^[ \t|:=-]+$|\|", re.MULTILINE)
_BOLD_TEXT = re.compile(r"\*\*(\w[^*\n]*)\*\*")
_WORD = re.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True)
class HunkGroup:
    """Hunks that make the same edit. The model sees the first, and its result applies to all."""

    members: tuple[EditedHunk, ...]

    @property
    def representative(self) -> EditedHunk:
        return self.members[0]


def is_trivial_hunk(edited_hunk: EditedHunk) -> bool:
    """Return whether `edited_hunk` only changes the file's own version or date, or its formatting."""
    removed, added = edited_hunk.hunk.removed, edited_hunk.hunk.added
    removed_lines, added_lines = _list_nonblank_lines(removed), _list_nonblank_lines(added)
    if removed_lines == added_lines:
        return bool(removed or added)  # A binary file has no text on either side.
    if edited_hunk.is_code:
        return False
    if len(removed_lines) == len(added_lines) and all(map(_VERSION_LINE.fullmatch, removed_lines + added_lines)):
        return True
    return _list_markdown_words(removed) == _list_markdown_words(added)


def group_hunks(hunks: Iterable[EditedHunk]) -> list[HunkGroup]:
    """Group identical `hunks` of different files, and those that repeat one substitution of words."""
    members_by_text: dict[Hashable, list[EditedHunk]] = {}
    for edited_hunk in hunks:
        hunk = edited_hunk.hunk
        key = (hunk.removed, hunk.added, edited_hunk.text_before, edited_hunk.is_reachable)
        members_by_text.setdefault(key, []).append(edited_hunk)

    groups_by_substitution: dict[Hashable, list[list[EditedHunk]]] = {}
    for text_key, members in members_by_text.items():
        groups_by_substitution.setdefault(_find_substitution(members[0]) or text_key, []).append(members)

    groups = []
    for similar_groups in groups_by_substitution.values():
        if len(similar_groups) >= MIN_SUBSTITUTION_GROUP_SIZE:
            groups.append(HunkGroup(tuple(member for members in similar_groups for member in members)))
        else:
            groups += [HunkGroup(tuple(members)) for members in similar_groups]
    return groups


def _find_substitution(edited_hunk: EditedHunk) -> tuple[frozenset[str], frozenset[str]] | None:
    """Return the words that `edited_hunk` removes and adds, if it replaces a few words by others."""
    old_words = Counter(_WORD.findall(edited_hunk.hunk.removed))
    new_words = Counter(_WORD.findall(edited_hunk.hunk.added))
    removed, added = frozenset(old_words - new_words), frozenset(new_words - old_words)
    if removed and added and len(removed) + len(added) <= MAX_SUBSTITUTION_WORDS:
        return removed, added
    return None


def _list_markdown_words(text: str) -> Sequence[str]:
    return _MARKDOWN_SYNTAX.sub(" ", _BOLD_TEXT.sub(r"\1", text)).split()


def _list_nonblank_lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]
