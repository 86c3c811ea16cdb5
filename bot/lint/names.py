"""The check for two skills with the same name in one scope."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator

from bot.domain.outcomes import Reason
from bot.git.tree import iter_ancestors
from bot.lint.components import Component
from bot.lint.violations import Severity, Violation
from bot.skills.index import SkillIndex
from bot.skills.manifest import get_manifest_path, locate_field


class NameIndex:
    def __init__(self, index: SkillIndex, plugin_roots: Collection[str]) -> None:
        self._index = index
        self._plugin_roots = plugin_roots
        self._directories_by_name: dict[str, list[str]] = defaultdict(list)
        for directory, name in index.name_by_directory.items():
            self._directories_by_name[name].append(directory)

    def check_collision(self, skill: Component) -> Iterator[Violation]:
        name = self._index.name_by_directory[skill.directory]
        file = skill.files.get(skill.entry_path)
        scope = self._find_scope(skill.directory)
        for directory in self._directories_by_name[name]:
            is_copy = skill.tree.get_blob_id(get_manifest_path(directory)) == skill.tree.get_blob_id(skill.entry_path)
            if file and not is_copy and self._find_scope(directory) == scope:
                yield Violation(
                    Reason.LINT_DUPLICATE_NAME,
                    Severity.HOLD,
                    name,
                    locate_field(file, "name"),
                    f"{skill.directory} and {directory} are both named {name}, so only one is installed.",
                    "Give each skill a distinct `name`.",
                    ("the skills CLI", "other installers"),
                )
                return

    def _find_scope(self, directory: str) -> str:
        """Return the nearest plugin, skill or `skills` directory that contains `directory`, or else its parent."""
        if directory in self._plugin_roots:
            return directory
        parent_directory = posixpath.dirname(directory)
        for ancestor in filter(None, iter_ancestors(parent_directory)):
            is_container = ancestor in self._plugin_roots or ancestor in self._index.name_by_directory
            if is_container or posixpath.basename(ancestor) == "skills":
                return ancestor
        return parent_directory
