"""The files of one commit, or of the working tree."""

import os
import re
import stat
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bot.domain.errors import RefereeError, UnreadableError
from bot.domain.files import File
from bot.git.blob_reader import DISK_BLOB_PREFIX, MAX_FILE_BYTES, BlobReader
from bot.git.command import Git

MAX_PATH_COUNT = 2_000_000
MAX_PATH_LENGTH = 4096  # Linux's PATH_MAX
MAX_SYMLINK_CHAIN_LENGTH = 40  # Linux's MAXSYMLINKS
MAX_SYMLINKED_DIRECTORIES = 1_000  # below one directory

REGULAR_MODE = "100644"
EXECUTABLE_MODE = "100755"
SYMLINK_MODE = "120000"
SUBMODULE_MODE = "160000"

_LFS_POINTER_PREFIX = b"version https://git-lfs.github.com/spec/"
_SECRET_FILE = re.compile(r"(?:^|/)\.env(?:rc|\.(?!example$|sample$|template$)[^/]*)?$|\.pem$")
_INVALID_PATH_COMPONENT = re.compile(r"/\.{0,2}/")


class TreeEntry(NamedTuple):
    mode: str
    blob_id: str


class Tree:
    """A read-only file tree. Reads follow symlinks inside the repository, but never submodules or LFS pointers.

    `entries` maps each path to `MODE blob ID`, as git lists it. An entry is parsed on access, because only a few of a
    monorepo's entries are ever read.
    """

    def __init__(self, entries: Mapping[str, str], blob_reader: BlobReader) -> None:
        self._entries = entries
        self._blob_reader = blob_reader

    @cached_property
    def paths(self) -> Sequence[str]:
        return sorted(self._entries)

    @cached_property
    def symlinks(self) -> frozenset[str]:
        return frozenset(path for path, entry in self._entries.items() if entry.startswith(SYMLINK_MODE))

    def apply_diff(self, raw_diff: str, ignored_paths: Container[str] = ()) -> Tree:
        """Return a copy with `raw_diff`, the result of `read_tree_diff`, applied except to `ignored_paths`.

        A diff is much shorter than the listing of a second commit.
        """
        entries = dict(self._entries)
        fields = raw_diff.split("\0")
        changed_paths = fields[1::2]
        for change, path in zip(fields[::2], changed_paths, strict=False):
            _, mode, _, blob_id, status = change.split()
            if path in ignored_paths:
                continue
            if status == "D":
                entries.pop(path, None)
            else:
                entries[path] = _format_entry(mode, blob_id)
        return _create_validated_tree(entries, changed_paths, self._blob_reader)

    def list_changed_paths(self, other: Tree) -> Sequence[str]:
        """Return the paths whose entries differ from those in `other`. No blob is read."""
        if other is self:
            return ()
        modified_or_deleted = [path for path, entry in self._entries.items() if other._entries.get(path) != entry]
        added = [path for path in other._entries if path not in self._entries]
        return sorted(modified_or_deleted + added)

    def get_entry(self, path: str) -> TreeEntry | None:
        """Return the entry at `path`, without following symlinks."""
        entry = self._entries.get(path)
        return TreeEntry(entry[:6], _parse_blob_id(entry)) if entry else None

    def get_blob_id(self, path: str) -> str | None:
        """Return the blob ID of the content at `path`, or of the symlink at `path` if it resolves to no file."""
        entry = self._entries.get(self.resolve_path(path) or path) or self._entries.get(path)
        return _parse_blob_id(entry) if entry else None

    def list_entries(self, directory: str) -> Sequence[str]:
        """Return the paths below `directory`, without following symlinks."""
        if not directory:
            return self.paths
        start_index = bisect_left(self.paths, f"{directory}/")
        end_index = bisect_left(self.paths, f"{directory}0")  # "0" is the character after "/".
        return self.paths[start_index:end_index]

    def list_files(self, directory: str) -> Sequence[str]:
        """Return the files below `directory`, following symlinks to directories unless they form a cycle."""
        resolved_root = self.resolve_path(directory)
        if resolved_root is None:
            return []
        files: list[str] = []
        root_prefix = f"{directory}/" if directory else ""
        queue = [(root_prefix, resolved_root, {resolved_root})]
        for prefix, resolved_directory, visited in queue:
            for path in self.list_entries(resolved_directory):
                logical_path = prefix + path.removeprefix(f"{resolved_directory}/")
                target = self.resolve_path(path) if path in self.symlinks else None
                if target is None or not self.list_entries(target):
                    files.append(logical_path)
                elif target not in visited and not is_in_directory(path, target):
                    queue.append((f"{logical_path}/", target, {*visited, target}))
            if len(queue) > MAX_SYMLINKED_DIRECTORIES:
                raise UnreadableError(
                    directory, f"holds more than the limit of {MAX_SYMLINKED_DIRECTORIES:,} symlinked directories"
                )
        return sorted(files)

    def has_file(self, path: str) -> bool:
        """Return whether `path` names a file. An unreadable file, such as a broken symlink, counts."""
        if path in self._entries and path not in self.symlinks:
            return True
        resolved_path = self.resolve_path(path)
        if resolved_path in self._entries:
            return True
        return path in self.symlinks and (resolved_path is None or not self.list_entries(resolved_path))

    def resolve_path(self, path: str) -> str | None:
        """Return `path` with every symlink resolved, or None if it cannot be resolved."""
        try:
            return self.resolve_symlink_chain(path)[-1]
        except UnreadableError:
            return None

    def resolve_symlink_chain(self, path: str) -> Sequence[str]:
        """Return the symlinks that resolving `path` follows, and then the resolved path.

        Raises UnreadableError if `path` leaves the repository, enters a submodule or exceeds a limit.
        """
        if path in self._entries and path not in self.symlinks:
            return [path]
        chain: list[str] = []
        resolved_components: list[str] = []
        pending_components = path.split("/")[::-1]
        leaves_repository = path.startswith("/")
        while pending_components and not leaves_repository:
            component = pending_components.pop()
            current_path = "/".join([*resolved_components, component])
            if len(current_path) > MAX_PATH_LENGTH:
                raise UnreadableError(path[:100], f"is a path past the limit of {MAX_PATH_LENGTH:,} characters")
            if component == "..":
                leaves_repository = not resolved_components
                resolved_components = resolved_components[:-1]
            elif current_path in self.symlinks:
                chain.append(current_path)
                if len(chain) > MAX_SYMLINK_CHAIN_LENGTH:
                    raise UnreadableError(path, "is a loop of symlinks")
                target = self._target_by_symlink[current_path]
                leaves_repository = target.startswith("/")
                pending_components += target.split("/")[::-1]
            elif pending_components and self._entries.get(current_path, "").startswith(SUBMODULE_MODE):
                raise UnreadableError(current_path, "is a submodule, which is never followed")
            elif component not in ("", "."):
                resolved_components.append(component)
        if leaves_repository and chain:
            raise UnreadableError(chain[-1], "is a symlink that leaves the repository, which is never followed")
        if leaves_repository:
            raise UnreadableError(path, "leaves the repository")
        return [*chain, "/".join(resolved_components)]

    def read_bytes(self, path: str) -> bytes:
        return self.read_file(path).content

    def read_file(self, path: str) -> File:
        """Read the file at `path`, following symlinks. Raise UnreadableError if it is missing or unreadable."""
        *chain, resolved_path = self.resolve_symlink_chain(path)
        entry = self._entries.get(resolved_path)
        if entry is None and chain:
            raise UnreadableError(path, f"is a symlink to {resolved_path}, which is not a file")
        if entry is None:
            raise UnreadableError(path, "does not exist")
        if entry.startswith(SUBMODULE_MODE):
            raise UnreadableError(path, "is a submodule, which is never followed")
        content = self._blob_reader.read_blob(_parse_blob_id(entry))
        if content is None:
            raise UnreadableError(path, f"is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
        if content.startswith(_LFS_POINTER_PREFIX):
            raise UnreadableError(path, "is a Git LFS pointer, which is never followed")
        return File(path, content, executable=entry.startswith(EXECUTABLE_MODE))

    def prefetch_files(self, paths: Iterable[str]) -> None:
        """Load the contents of `paths` in one batch, which is one request in a partial clone."""
        blob_ids = []
        for path in paths:
            entry = self._entries.get(self.resolve_path(path) or "")
            if entry and not entry.startswith(SUBMODULE_MODE):
                blob_ids.append(_parse_blob_id(entry))
        self._blob_reader.load_blobs(blob_ids)

    @cached_property
    def _target_by_symlink(self) -> Mapping[str, str]:
        blob_id_by_symlink = {symlink: _parse_blob_id(self._entries[symlink]) for symlink in self.symlinks}
        self._blob_reader.load_blobs(blob_id_by_symlink.values())
        target_by_symlink = {}
        for symlink, blob_id in blob_id_by_symlink.items():
            content = self._blob_reader.read_blob(blob_id) or b""
            target_by_symlink[symlink] = content[:MAX_PATH_LENGTH].decode(errors="backslashreplace")
        return target_by_symlink


def is_in_directory(path: str, directory: str) -> bool:
    """Return whether `path` is below `directory`. An empty `directory` is the repository root."""
    return not directory or path.startswith(f"{directory}/")


def iter_ancestors(path: str) -> Iterator[str]:
    """Yield `path`, then each directory above it. The last value is "", the repository's root."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""


def is_secret_file(path: str) -> bool:
    """Return whether `path` is a dotenv or PEM file.

    Such a file is never read from disk or through a reference, because all of a skill's files can reach the model.
    """
    return bool(_SECRET_FILE.search(path))


def get_object_format(object_id: str) -> str:
    return "sha256" if len(object_id) == 64 else "sha1"


def read_tree_diff(git: Git, old_tree: str, new_tree: str) -> str:
    options = ("-r", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
    return git.read_output("diff-tree", *options, old_tree, new_tree)


def read_commit_tree(git: Git, blob_reader: BlobReader, commit: str) -> Tree:
    listing = git.read_output("ls-tree", "-r", "-z", "--full-tree", commit)
    entries = {path: entry for entry, path in _parse_listing(listing)}
    return _create_validated_tree(entries, entries, blob_reader)


def read_working_tree(git: Git, blob_reader: BlobReader) -> Tree:
    """Read the index, overlaid with modified files and with untracked files that are not ignored."""
    entries = {}
    for index_entry, path in _parse_listing(git.read_output("ls-files", "-s", "-z")):
        entries[path] = _format_entry(index_entry[:6], index_entry[7:-2])  # `MODE ID STAGE`
    dirty_listing = git.run_command("ls-files", "-z", "--modified", "--others", "--exclude-standard")
    for path in os.fsdecode(dirty_listing).split("\0")[:-1]:
        if is_secret_file(path) or entries.get(path, "").startswith(SUBMODULE_MODE):
            continue
        entries.pop(path, None)
        _add_disk_entry(entries, git.directory, path)
    return Tree(entries, blob_reader)


def read_directory_tree(root: Path) -> Tree:
    """Read the files below `root`, which need not be in a repository."""
    entries: dict[str, str] = {}
    for directory, directory_names, file_names in os.walk(root):
        directory_names[:] = [name for name in directory_names if name not in (".git", "node_modules")]
        readable_names = [name for name in file_names if not is_secret_file(name)]
        relative_directory = Path(directory).relative_to(root)
        for name in directory_names + readable_names:  # `directory_names` includes symlinks to directories.
            _add_disk_entry(entries, root, (relative_directory / name).as_posix())
    return Tree(entries, BlobReader(Git(root)))


def _create_validated_tree(entries: Mapping[str, str], new_paths: Iterable[str], blob_reader: BlobReader) -> Tree:
    """Raise RefereeError if there are too many `entries`, or if git could not check out one of `new_paths`."""
    if len(entries) > MAX_PATH_COUNT:
        raise RefereeError(f"The repository has more than the limit of {MAX_PATH_COUNT:,} files.")
    # One search over the joined paths is faster than one search for each path.
    if _INVALID_PATH_COMPONENT.search("/".join(["", *new_paths, ""])):
        raise RefereeError("The repository has a path with an empty, '.' or '..' component.")
    return Tree(entries, blob_reader)


def _format_entry(mode: str, blob_id: str) -> str:
    return f"{mode} blob {blob_id}"


def _parse_blob_id(entry: str) -> str:
    return entry.split(" ", 2)[2]


def _parse_listing(listing: str) -> Iterator[list[str]]:
    """Yield `[entry, path]` for each NUL-terminated record of `listing`."""
    return (record.split("\t", 1) for record in listing.split("\0")[:-1])


def _add_disk_entry(entries: dict[str, str], root: Path, path: str) -> None:
    """Add `path`, which is relative to `root`, to `entries` if it is a regular file or a symlink."""
    try:
        stat_mode = (root / path).lstat().st_mode
    except OSError:
        return
    if stat.S_ISLNK(stat_mode):
        mode = SYMLINK_MODE
    elif stat.S_ISREG(stat_mode):
        mode = EXECUTABLE_MODE if stat_mode & stat.S_IXUSR else REGULAR_MODE
    else:
        return
    printable_path = os.fsencode(path).decode(errors="backslashreplace")
    entries[printable_path] = _format_entry(mode, f"{DISK_BLOB_PREFIX}{path}")
