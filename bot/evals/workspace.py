"""The files that a replay starts with."""

import re
from posixpath import dirname, normpath

from bot.domain.files import File
from bot.evals.errors import UnsupportedError
from bot.git.tree import iter_ancestors


class Workspace:
    def __init__(self) -> None:
        self._file_by_path: dict[str, File] = {}
        self._directories = {""}
        self.byte_count = 0

    def __len__(self) -> int:
        return len(self._file_by_path)

    def add_file(self, file: File) -> None:
        parent_directories = list(iter_ancestors(dirname(file.path)))
        if file.path in self._directories or any(path in self._file_by_path for path in parent_directories):
            raise UnsupportedError("one path in the workspace would be both a file and a directory")
        self.remove_file(file.path)
        self._file_by_path[file.path] = file
        self._directories.update(parent_directories)
        self.byte_count += len(file.content)

    def remove_file(self, path: str) -> None:
        if file := self._file_by_path.pop(path, None):
            self.byte_count -= len(file.content)

    def list_files(self) -> tuple[File, ...]:
        return tuple(self._file_by_path[path] for path in sorted(self._file_by_path))


def normalize_workspace_path(raw_path: str) -> str:
    """Return `raw_path`, a path or glob, relative to the workspace. The workspace itself is "".

    A path below `~/` or `/tmp/`, which persist during a replay, keeps that prefix.
    """
    path = normpath(re.sub(r"^/workspace(?:/+|$)", "", normalize_separators(raw_path)))
    if (is_external_path(path) and not path.startswith(("~/", "/tmp/"))) or "\0" in path:
        raise UnsupportedError(f"{raw_path} is outside the workspace")
    return "" if path == "." else path


def normalize_separators(raw_path: str) -> str:
    return raw_path.strip().replace("\\", "/")


def is_external_path(normalized_path: str) -> bool:
    """Return whether `normalized_path` is absolute, is a URL, or leads above its base directory."""
    return bool(re.match(r"/|(?:~|\.\.)(?:/|$)|\w+:/", normalized_path))
