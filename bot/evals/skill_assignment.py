"""Decides from its path which skills a definition belongs to, and which files must be withheld with it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from posixpath import basename, dirname, join
from typing import NamedTuple

from bot.evals.file_names import (
    CASE_FILE_NAMES,
    DATA_DIRECTORY_NAMES,
    EVAL_DIRECTORY_NAMES,
    GRADING_ENTRY_NAMES,
    TEST_DIRECTORY_NAMES,
    strip_extensions,
)
from bot.git.tree import Tree, is_in_directory, iter_ancestors

_WAZA_DIRECTORY_NAMES = ("tasks", "fixtures", "snapshots")


class Assignment(NamedTuple):
    scope: str
    skill_directories: Sequence[str]  # Empty if the definition is shared in `scope`.
    eval_roots: Sequence[str]
    test_directory: str = ""  # The test directory that contains the definition, if any.
    is_skill_specific: bool = False  # The path is inside the skill or contains its name.

    @property
    def is_in_eval_directory(self) -> bool:
        return basename(self.test_directory) in EVAL_DIRECTORY_NAMES


class SkillAssigner:
    """`skill_names` maps the directory of each skill in `tree` to its name."""

    def __init__(self, tree: Tree, skill_names: Mapping[str, str]) -> None:
        self._tree = tree
        self._skill_names = skill_names
        self._skill_directories_by_name: dict[str, list[str]] = defaultdict(list)
        self._skill_directories_by_ancestor: dict[str, list[str]] = defaultdict(list)
        for directory, skill_name in skill_names.items():
            for name in {skill_name, basename(directory)}:
                self._skill_directories_by_name[name].append(directory)
            for ancestor in iter_ancestors(directory):
                self._skill_directories_by_ancestor[ancestor].append(directory)

    def is_skill_name(self, name: str, scope: str = "") -> bool:
        return bool(self._find_skills_by_name(name, scope))

    def contains_skills(self, directory: str) -> bool:
        return directory in self._skill_directories_by_ancestor

    def assign_definition(self, path: str) -> Assignment | None:
        """Return the assignment that `path` has if it is a definition, or None if its location rules that out."""
        enclosing_skill = self.find_enclosing_skill(path)
        relative_path = path.removeprefix(f"{enclosing_skill}/") if enclosing_skill else path
        directory_names = relative_path.split("/")[:-1]
        test_indexes = [index for index, name in enumerate(directory_names) if name in TEST_DIRECTORY_NAMES]
        for name in directory_names[test_indexes[0] + 1 if test_indexes else 0 :]:
            if name in DATA_DIRECTORY_NAMES and not self.is_skill_name(name):
                return None
        # Inside a skill, only a top-level test directory counts: references/evals/ is documentation about evals.
        if test_indexes and (not enclosing_skill or test_indexes[0] == 0):
            assignment = self._assign_in_test_directory(path, enclosing_skill, directory_names, test_indexes)
        else:
            assignment = self._assign_outside_test_directory(path)
        if enclosing_skill or self.contains_skills(assignment.scope) or assignment.skill_directories:
            return assignment
        # The evals are in a tree that is parallel to the skills, as in skills-test/NAME/evals/.
        for name in reversed(assignment.scope.split("/")):
            if skill_directories := self.find_nearest_skills(name, path, None):
                return assignment._replace(skill_directories=skill_directories, is_skill_specific=True)
        return assignment

    def _assign_outside_test_directory(self, path: str) -> Assignment:
        directory = dirname(path)
        sibling_names = list(GRADING_ENTRY_NAMES)
        task_paths = self._tree.list_entries(join(directory, "tasks"))
        if not path.endswith(".json") and any(task_path.endswith((".yaml", ".yml")) for task_path in task_paths):
            sibling_names += _WAZA_DIRECTORY_NAMES
        eval_roots = [path, *(join(directory, name) for name in sibling_names)]
        return Assignment(directory, self._find_only_skill(directory), eval_roots)

    def _assign_in_test_directory(
        self, path: str, enclosing_skill: str | None, directory_names: list[str], test_indexes: list[int]
    ) -> Assignment:
        """`directory_names` lead from `enclosing_skill`, or from the repository's root, to `path`.

        `test_indexes` are the indexes of the test directories among them.
        """
        directories = list(iter_ancestors(dirname(path)))[: len(directory_names)][::-1]
        test_index = test_indexes[-1] if enclosing_skill is None else test_indexes[0]
        test_directory = directories[test_index]
        scope = dirname(test_directory)
        is_case_file = basename(path) in CASE_FILE_NAMES
        mock_roots = [join(test_directory, "mocks")] if is_case_file else []

        # A directory is named after a skill.
        for index in range(len(directory_names) - 1, test_indexes[0], -1):
            skill_directories = self.find_nearest_skills(directory_names[index], path, enclosing_skill)
            if skill_directories:
                root = test_directory if enclosing_skill else directories[index]
                return Assignment(scope, skill_directories, [root, *mock_roots], test_directory, True)

        # The case or the file is named after a skill.
        if is_case_file:
            skill_directories = self._find_skills_by_prefix(directory_names[-1], scope)
            named_path = directories[-1]
        else:
            skill_directories = self.find_nearest_skills(strip_extensions(basename(path)), path, enclosing_skill)
            named_path = path
        if skill_directories:
            root = test_directory if enclosing_skill else named_path
            return Assignment(scope, skill_directories, [root, *mock_roots], test_directory, True)

        # The scope has only one skill, or else the definition is shared.
        if is_case_file or enclosing_skill is not None or test_directory == directories[-1]:
            skill_directories = self._find_only_skill(scope)
        eval_roots = [test_directory] if skill_directories else [directories[-1], *mock_roots]
        return Assignment(scope, skill_directories, eval_roots, test_directory, enclosing_skill is not None)

    def find_enclosing_skill(self, path: str) -> str | None:
        """Return the innermost skill directory that contains `path`. It is "" for a skill at the repository's root."""
        for ancestor in iter_ancestors(dirname(path)):
            if ancestor in self._skill_names:
                return ancestor
        return None

    def _find_skills_by_prefix(self, case_name: str, scope: str) -> Sequence[str]:
        """Return the skills in `scope` whose name is the longest prefix of `case_name`, as in `triage-duplicate`."""
        for end_index in range(len(case_name) - 1, 0, -1):
            if case_name[end_index] in "-_":
                skill_directories = self._find_skills_by_name(case_name[:end_index], scope)
                if skill_directories:
                    return skill_directories
        return ()

    def _find_only_skill(self, scope: str) -> Sequence[str]:
        """Return the skill at `scope`, or the only skill of the plugin at `scope`, as a sequence of at most one."""
        if scope in self._skill_names:
            return [scope]
        skill_directories = self._skill_directories_by_ancestor.get(scope, [])
        if len(skill_directories) == 1 and dirname(skill_directories[0]) in (scope, join(scope, "skills")):
            return skill_directories
        return ()

    def find_nearest_skills(self, name: str, path: str, enclosing_skill: str | None) -> Sequence[str]:
        """Return the skills called `name` that share the most ancestors, and then the most components, with `path`."""
        path_ancestors = set(iter_ancestors(path))
        path_components = set(path.split("/"))
        proximity_by_directory = {}
        for directory in self._find_skills_by_name(name, enclosing_skill or ""):
            ancestor_count = len(path_ancestors.intersection(iter_ancestors(directory)))
            component_count = len(path_components.intersection(directory.split("/")))
            proximity_by_directory[directory] = (ancestor_count, component_count)
        max_proximity = max(proximity_by_directory.values(), default=None)
        return [directory for directory, proximity in proximity_by_directory.items() if proximity == max_proximity]

    def _find_skills_by_name(self, name: str, scope: str) -> list[str]:
        skill_directories = self._skill_directories_by_name.get(name, ())
        return [directory for directory in skill_directories if is_in_directory(f"{directory}/", scope)]
