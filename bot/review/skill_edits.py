"""Converts a skill's patches to the input of the change analysis."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator

from bot.analysis.skill_edit import EditedHunk, SkillEdit
from bot.domain.files import File
from bot.planning.changeset import Changeset
from bot.planning.patches import HunkRange, Patch, split_normalized_lines
from bot.planning.skill_change import SkillChange
from bot.skills.version import SkillVersion
from bot.text.truncation import truncate_to_length

MANIFEST_CONTEXT_LINES = 2  # The analyzer also sees the whole SKILL.md.
FILE_CONTEXT_LINES = 8
MAX_CONTEXT_LENGTH = 1500

_FENCE = re.compile(r"\s*(?:```|~~~)")


def build_skill_edit(changeset: Changeset, skill: SkillChange) -> SkillEdit:
    """Describe the edit of `skill`, which must exist on both sides."""
    head = skill.head.version
    assert head
    hunks: list[EditedHunk] = []
    for patch in changeset.get_instruction_patches(skill):
        hunks += _iter_edited_hunks(skill, patch)
    return SkillEdit(
        label=skill.label,
        name=skill.accepted_names,
        head_manifest=head.manifest_file.text,
        head_paths=tuple(sorted(get_relative_path(head, path) for path in head.files)),
        hunks=tuple(hunks),
        committed_tasks=tuple(skill.suite_diff.base_tasks),
    )


def get_relative_path(version: SkillVersion, path: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{version.directory}")


def split_lines(file: File | None) -> list[str]:
    """Return the lines of `file` as git counts them, with LF endings. A missing or binary file has none."""
    return [line.decode(errors="replace") for line in split_normalized_lines(file)]


def _iter_edited_hunks(skill: SkillChange, patch: Patch) -> Iterator[EditedHunk]:
    parent, head = skill.versions
    old_lines, new_lines = split_lines(patch.old_file), split_lines(patch.new_file)
    has_same_text = bool(new_lines) and old_lines == new_lines
    if has_same_text or (patch.old_file and patch.new_file and patch.old_file.content == patch.new_file.content):
        return  # Only the mode or the line endings differ, which the static checks judge.
    is_manifest = patch.path == head.manifest_file.path
    is_reachable = is_manifest or _can_reach_file(head if patch.new_file else parent, patch.path)
    context_line_count = MANIFEST_CONTEXT_LINES if is_manifest else FILE_CONTEXT_LINES
    fence_indexes = [index for index, line in enumerate(new_lines) if _FENCE.match(line)]
    for hunk_range in patch.hunk_ranges:
        if is_manifest and not skill.has_changed_listing and _is_in_front_matter(hunk_range, old_lines, new_lines):
            continue  # No replay sees the other keys. Planning reports those that clients obey.
        start, stop = hunk_range.new_lines.start, hunk_range.new_lines.stop
        text_before = "".join(new_lines[max(0, start - context_line_count) : start])
        yield EditedHunk(
            hunk=hunk_range.hunk,
            path=get_relative_path(head, patch.path),
            text_before=text_before[-MAX_CONTEXT_LENGTH:],
            text_after=truncate_to_length("".join(new_lines[stop : stop + context_line_count]), MAX_CONTEXT_LENGTH),
            is_reachable=is_reachable,
            is_in_fence=bisect_left(fence_indexes, start) % 2 == 1,
        )


def _can_reach_file(version: SkillVersion, path: str) -> bool:
    """Return whether `version` mentions `path`, with or without its suffix, or a whole directory that contains it."""
    *directory_names, filename = get_relative_path(version, path).split("/")
    names = [filename, posixpath.splitext(filename)[0], *(f"{name}/" for name in directory_names if name != "..")]
    return any(version.mentions_file(path, name) for name in names)


def _is_in_front_matter(hunk_range: HunkRange, old_lines: list[str], new_lines: list[str]) -> bool:
    sides = ((hunk_range.old_lines, old_lines), (hunk_range.new_lines, new_lines))
    return all(line_range.stop <= _count_front_matter_lines(lines) for line_range, lines in sides)


def _count_front_matter_lines(lines: list[str]) -> int:
    delimiter_indexes = (index for index, line in enumerate(lines) if index and line.rstrip() == "---")
    return next(delimiter_indexes, -1) + 1
