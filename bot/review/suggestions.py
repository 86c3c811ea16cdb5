"""GitHub suggestions that restore a hunk."""

from collections.abc import Mapping

from bot.domain.changes import Suggestion
from bot.domain.files import Location
from bot.domain.skills import Hunk
from bot.planning.changeset import Changeset
from bot.planning.patches import HunkRange, Patch
from bot.review.skill_edits import split_lines

MAX_SUGGESTIONS = 10
MAX_REPLACEMENT_LENGTH = 10_000


def build_suggestions(changeset: Changeset, message_by_hunk: Mapping[Hunk, str]) -> tuple[Suggestion, ...]:
    """Return a suggestion for each hunk in `message_by_hunk` that edits lines of a file present on both sides."""
    suggestions: dict[Hunk, Suggestion] = {}
    for patches in changeset.patches_by_label.values() if message_by_hunk else ():
        for patch in patches:
            for hunk_range in patch.hunk_ranges:
                message = message_by_hunk.get(hunk_range.hunk)
                if message and (suggestion := _build_suggestion(patch, hunk_range, message)):
                    suggestions[hunk_range.hunk] = suggestion
    return tuple(suggestions.values())[:MAX_SUGGESTIONS]


def _build_suggestion(patch: Patch, hunk_range: HunkRange, message: str) -> Suggestion | None:
    old_lines, new_lines = split_lines(patch.old_file), split_lines(patch.new_file)
    if not old_lines or not new_lines or old_lines == new_lines:
        return None
    start, stop = hunk_range.new_lines.start, hunk_range.new_lines.stop
    lines = old_lines[hunk_range.old_lines.start : hunk_range.old_lines.stop]
    # A suggestion replaces at least one line, so a deletion is attached to its neighbor.
    if start == stop and stop < len(new_lines):
        lines, stop = [*lines, new_lines[stop]], stop + 1
    elif start == stop:
        lines, start = [new_lines[start - 1], *lines], start - 1
    replacement = "".join(lines)
    if len(replacement) > MAX_REPLACEMENT_LENGTH:
        return None
    return Suggestion(Location(hunk_range.hunk.location.path, start + 1, stop), replacement, message)
