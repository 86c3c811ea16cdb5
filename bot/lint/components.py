"""The units that are checked: skills, commands and plugins, each in one tree."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from bot.domain.errors import UnreadableError
from bot.domain.files import File
from bot.git.tree import Tree


class ComponentKind(Enum):
    SKILL = auto()
    COMMAND = auto()  # a Markdown file in a `commands` directory
    PLUGIN = auto()


@dataclass(frozen=True, eq=False)
class Component:
    kind: ComponentKind
    label: str
    tree: Tree = field(repr=False)
    directory: str
    entry_path: str  # SKILL.md, the command's file, or the plugin's first manifest
    files: Mapping[str, File] = field(repr=False)  # the readable files that it owns, by path
    plugin_roots: Sequence[str] = ()  # the plugin directories that contain it, innermost first


def read_files(tree: Tree, paths: Sequence[str]) -> dict[str, File]:
    """Return the readable files among `paths`, by path."""
    tree.prefetch_files(paths)
    return {path: file for path in paths if (file := try_read_file(tree, path))}


def try_read_file(tree: Tree, path: str) -> File | None:
    try:
        return tree.read_file(path)
    except UnreadableError:
        return None


def join_path(directory: str, relative_path: str) -> str:
    """Return the normalized repository path of `relative_path` in `directory`. The root is the empty string."""
    path = posixpath.normpath(posixpath.join(directory, relative_path))
    return "" if path == "." else path


def may_exist(tree: Tree, path: str) -> bool:
    """Return whether `path` is a file or directory of `tree`, or is behind a submodule or an external symlink."""
    if path.startswith(("../", "/")) or path == "..":
        return False
    resolved_path = tree.resolve_path(path)
    return resolved_path is None or tree.has_file(resolved_path) or bool(tree.list_entries(resolved_path))
