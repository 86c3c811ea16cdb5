"""The changed files of a skill, split into hunks that can be reverted independently."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.domain.files import File, Location
from bot.domain.skills import Hunk
from bot.git.command import Git, build_isolated_environment
from bot.git.revisions import Revisions
from bot.planning.commit_attribution import FileHistory
from bot.planning.file_changes import describe_file_changes
from bot.skills.references import is_binary_file
from bot.skills.version import SkillVersion

_HUNK_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_UTF8_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class HunkRange:
    """A hunk and its zero-based line ranges."""

    hunk: Hunk
    old_lines: range
    new_lines: range


@dataclass(frozen=True)
class Patch:
    """The change to one file. `hunk_ranges` is empty if only a reference to the file was added or removed."""

    path: str
    old_file: File | None
    new_file: File | None
    hunk_ranges: tuple[HunkRange, ...]

    @property
    def hunks(self) -> Sequence[Hunk]:
        return [hunk_range.hunk for hunk_range in self.hunk_ranges]

    def revert_hunks(self, hunks: Collection[Hunk]) -> File | None:
        """Return `new_file` with `hunks` reverted, or None if the file then does not exist."""
        reverted_ranges = [hunk_range for hunk_range in self.hunk_ranges if hunk_range.hunk in hunks]
        if not reverted_ranges:
            return self.new_file
        if len(reverted_ranges) == len(self.hunk_ranges) or self.old_file is None or self.new_file is None:
            return self.old_file
        old_lines = _LINE.findall(self.old_file.content)
        lines = _LINE.findall(self.new_file.content)
        for hunk_range in reversed(reverted_ranges):
            old_range, new_range = hunk_range.old_lines, hunk_range.new_lines
            lines[new_range.start : new_range.stop] = old_lines[old_range.start : old_range.stop]
        return replace(self.new_file, content=b"".join(lines))


def build_patches(revisions: Revisions, parent: SkillVersion | None, head: SkillVersion) -> Sequence[Patch]:
    """Return a patch for each file that differs between `parent` and `head`, sorted by its path in `head`."""
    parent_files = parent.translate_files(head) if parent else {}
    patches = []
    for path in sorted(parent_files.keys() | head.files.keys()):
        parent_file = parent_files.get(path)
        old_file = replace(parent_file, path=path) if parent_file else None
        new_file = head.files.get(path)
        if old_file == new_file:
            continue
        is_path_changed = any(revisions.is_path_changed(file.path) for file in (parent_file, new_file) if file)
        hunk_ranges: tuple[HunkRange, ...] = ()
        if is_path_changed or (old_file and new_file):
            # The pull request's diff shows the change in a symlink's target.
            real_path = revisions.get_tree(revisions.head).resolve_path(path) or path
            hunk_ranges = tuple(_iter_hunk_ranges(FileHistory(revisions, real_path), real_path, old_file, new_file))
        patches.append(Patch(path, old_file, new_file, hunk_ranges))
    return patches


def _iter_hunk_ranges(
    history: FileHistory, path: str, old_file: File | None, new_file: File | None
) -> Iterator[HunkRange]:
    old_lines = split_normalized_lines(old_file)
    new_lines = split_normalized_lines(new_file)
    line_ranges = diff_lines(old_lines, new_lines) if old_lines and new_lines else []
    if not line_ranges:
        line_ranges = [(range(len(old_lines)), range(len(new_lines)))]

    file_changes = describe_file_changes(old_file, new_file)
    for old_range, new_range in line_ranges:
        if old_lines == new_lines:  # a binary file, or only the mode or the line endings differ
            removed_text = added_text = ""
        else:
            removed_text = _decode_lines(old_lines, old_range)
            added_text = _decode_lines(new_lines, new_range)
        start_line = max(1, min(new_range.start + 1, len(new_lines)))
        location = Location(path, start_line, max(start_line, new_range.stop))
        hunk = Hunk(location, removed_text, added_text, history.find_commits(removed_text, added_text), file_changes)
        file_changes = ()  # Only the first hunk has them.
        yield HunkRange(hunk, old_range, new_range)


def split_normalized_lines(file: File | None) -> list[bytes]:
    """Return the lines of `file` with LF endings and no BOM. A missing or binary file has no lines."""
    if file is None or is_binary_file(file):
        return []
    return _LINE.findall(file.content.removeprefix(_UTF8_BOM).replace(b"\r\n", b"\n"))


def _decode_lines(lines: Sequence[bytes], line_range: range) -> str:
    return b"".join(lines[line_range.start : line_range.stop]).decode(errors="replace")


def diff_lines(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> list[tuple[range, range]]:
    """Return the ranges in `old_lines` and `new_lines` of each hunk.

    difflib is quadratic on repeated lines, so this runs git, outside the repository to avoid its attributes.
    """
    with TemporaryDirectory() as directory:
        Path(directory, "old").write_bytes(b"".join(old_lines))
        Path(directory, "new").write_bytes(b"".join(new_lines))
        git = Git(Path(directory), build_isolated_environment(Path(directory)))
        output = git.run_command("diff", "--no-index", "--text", "--unified=0", "old", "new", success_codes=(0, 1))
    return [
        (_parse_line_range(old_start, old_count), _parse_line_range(new_start, new_count))
        for old_start, old_count, new_start, new_count in _HUNK_HEADER.findall(output)
    ]


def _parse_line_range(line_number: bytes, line_count: bytes) -> range:
    """Convert one side of a hunk header, in which an empty range has the `line_number` of the preceding line."""
    length = int(line_count or 1)
    start = int(line_number) - 1 if length else int(line_number)
    return range(start, start + length)
