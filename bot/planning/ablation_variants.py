"""The hunks of a changeset, and the variants of the head in which some of them are reverted."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from bot.domain.errors import UnreadableError
from bot.domain.files import File, Location
from bot.domain.plan import Pair
from bot.domain.skills import Hunk, Plugin, Skill, Variant
from bot.planning.changeset import Changeset
from bot.planning.patches import Patch
from bot.planning.skill_change import SkillChange
from bot.skills.manifest import get_manifest_path, read_manifest
from bot.skills.version import EMPTY_SKILL_SET, SkillVersion, build_catalog

_MAX_SEARCHED_LINE_LENGTH = 1000


def list_visible_hunks(changeset: Changeset, pairs: Iterable[Pair]) -> tuple[Hunk, ...]:
    """Return the hunks in the files that are visible to the agents of `pairs`, sorted by location."""
    hunks: set[Hunk] = set()
    for pair in pairs:
        for skill in _list_changed_skills(changeset, pair):
            hunks.update(_list_hunks(_list_visible_patches(changeset, pair, skill)))
    return tuple(sorted(hunks, key=lambda hunk: (hunk.location.path, hunk.location.start_line, hunk.added)))


def revert_hunks(changeset: Changeset, pair: Pair, hunks: Collection[Hunk]) -> Variant:
    """Return the head of `pair` with `hunks` reverted."""
    reverted_by_directory: dict[str | None, SkillVersion | None] = {}
    co_dropped_hunks: list[Hunk] = []
    for skill in _list_changed_skills(changeset, pair):
        assert skill.head.version
        patches = _list_visible_patches(changeset, pair, skill)
        version, unreachable_hunks = _revert_skill_hunks(skill.head.version, patches, set(hunks))
        reverted_by_directory[skill.head.directory] = version
        co_dropped_hunks += unreachable_hunks

    def get_version(skill: Skill) -> SkillVersion | None:
        if skill.path in reverted_by_directory:
            return reverted_by_directory[skill.path]
        return _build_version(skill.path, skill.plugin, skill.files)

    if pair.head.loaded:
        version = get_version(pair.head.loaded)
        return Variant(version.skill_set if version else EMPTY_SKILL_SET, tuple(co_dropped_hunks))
    return Variant(build_catalog(filter(None, map(get_version, pair.head.catalog))))


def locate_tool_call(changeset: Changeset, skill_label: str, tool_name: str) -> Location | None:
    """Return the first added line of `skill_label` that contains `tool_name`, or else its last word."""
    added_lines = []
    for hunk in _list_hunks(changeset.patches_by_label.get(skill_label, ())):
        for line_number, line in enumerate(hunk.added.split("\n"), hunk.location.start_line):
            added_lines.append((Location(hunk.location.path, line_number, line_number), line))

    words = [re.escape(word) for word in re.split(r"\.|__|\s+", tool_name)]
    adjacent_words = r"(?:\W+|__)".join(words)
    words_with_options_between = r"\b.*\b".join(words)
    for pattern in (adjacent_words, words_with_options_between, words[-1]):
        whole_word_pattern = re.compile(rf"(?<![^\W_]){pattern}(?!\w)", re.IGNORECASE)
        for location, line in added_lines:
            if whole_word_pattern.search(line[:_MAX_SEARCHED_LINE_LENGTH]):
                return location
    return None


def _list_changed_skills(changeset: Changeset, pair: Pair) -> Sequence[SkillChange]:
    head_skills = [pair.head.loaded] if pair.head.loaded else pair.head.catalog
    directories = {skill.path for skill in head_skills}
    return [skill for skill in changeset.changed_skills_to_replay if skill.head.directory in directories]


def _list_visible_patches(changeset: Changeset, pair: Pair, skill: SkillChange) -> Sequence[Patch]:
    """Return the patches of `skill`, or only that of its SKILL.md if `pair` has a catalog and no loaded skill."""
    patches = changeset.patches_by_label[skill.label]
    if pair.head.loaded:
        return patches
    manifest_path = get_manifest_path(skill.head.directory or "")
    return [patch for patch in patches if patch.path == manifest_path]


def _list_hunks(patches: Iterable[Patch]) -> Sequence[Hunk]:
    return [hunk for patch in patches for hunk in patch.hunks]


def _revert_skill_hunks(
    head: SkillVersion, patches: Sequence[Patch], hunks: set[Hunk]
) -> tuple[SkillVersion | None, Sequence[Hunk]]:
    """Revert `hunks` in `head`, and transitively the hunks of each file whose last mention was reverted.

    Return the resulting version, or None if it is unloadable, and the hunks that were reverted in addition.
    """
    other_hunks = [hunk for hunk in _list_hunks(patches) if hunk not in hunks]
    mentioned_patches = [
        patch
        for patch in patches
        if patch.new_file and patch.path != head.manifest_file.path and head.mentions_file(patch.path)
    ]
    reverted_hunks = set(hunks)
    while True:
        version = _replace_files(head, {patch.path: patch.revert_hunks(reverted_hunks) for patch in patches})
        if version is None:
            return None, other_hunks
        unreachable_hunks = _list_hunks(patch for patch in mentioned_patches if not version.mentions_file(patch.path))
        if reverted_hunks.issuperset(unreachable_hunks):
            return _sync_referenced_files(version, patches), [hunk for hunk in other_hunks if hunk in reverted_hunks]
        reverted_hunks.update(unreachable_hunks)


def _sync_referenced_files(version: SkillVersion, patches: Sequence[Patch]) -> SkillVersion | None:
    """Include each unchanged file in `patches`, whose reference was added or removed, only if `version` mentions it."""
    replacements: dict[str, File | None] = {}
    for patch in patches:
        if not patch.hunk_ranges:
            file = patch.new_file or patch.old_file
            replacements[patch.path] = file if version.mentions_file(patch.path) else None
    return _replace_files(version, replacements)


def _replace_files(version: SkillVersion, replacements: Mapping[str, File | None]) -> SkillVersion | None:
    """Rebuild `version` with `replacements`, in which None deletes the file at that path."""
    files = {**version.files, **replacements}
    return _build_version(version.directory, version.plugin, filter(None, files.values()))


def _build_version(directory: str, plugin: Plugin | None, files: Iterable[File]) -> SkillVersion | None:
    """Return the skill that consists of `files`, or None if its SKILL.md is missing or unreadable."""
    file_by_path = {file.path: file for file in files}
    manifest_file = file_by_path.get(get_manifest_path(directory))
    if manifest_file is None:
        return None
    try:
        return SkillVersion(directory, read_manifest(manifest_file), file_by_path, plugin=plugin)
    except UnreadableError:
        return None
