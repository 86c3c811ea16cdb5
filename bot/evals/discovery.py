"""Locates the eval files of every skill.

A *definition* is a file that contains cases. An *eval root* is a file or directory of eval material. A *scope* is the
directory of a skill, plugin or repository that a definition applies to.

In a partial clone, every read is a fetch. So a file whose name or directory already marks it as eval material is read
only with its skill's suite. The remaining candidates are read in one batch of at most MAX_SNIFFED_FILES, because their
content decides whether the agent may see them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from posixpath import basename, dirname, join, normpath

from bot.evals.content_sniffing import contains_cases, find_declared_skill, list_grading_references, read_prefix
from bot.evals.file_names import (
    CASE_FILE_NAMES,
    DATA_SUFFIXES,
    EVAL_DIRECTORY_NAMES,
    GRADING_ENTRY_NAMES,
    TEST_DIRECTORY_NAMES,
    has_suite_keyword,
    has_suite_name,
    is_case_definition,
    is_unambiguous_definition,
    strip_extensions,
)
from bot.evals.skill_assignment import Assignment, SkillAssigner
from bot.git.tree import Tree, iter_ancestors

MAX_SNIFFED_FILES = 500

_CASE_ENTRY_NAMES = (*CASE_FILE_NAMES, "task.md", "scenario.json", "capability.txt", "mocks")


class EvalFileIndex:
    """The definitions and eval roots in `tree`. `skill_names` maps each skill's directory to its name."""

    def __init__(self, tree: Tree, skill_names: Mapping[str, str]) -> None:
        self._tree = tree
        self._skill_names = skill_names
        self._assigner = SkillAssigner(tree, skill_names)
        self._definitions_by_skill_directory: dict[str, list[str]] = defaultdict(list)
        self._shared_definitions_by_scope: dict[str, list[str]] = defaultdict(list)
        self._assignment_by_definition: dict[str, Assignment] = {}
        self._named_definitions: set[str] = set()
        self._eval_roots: set[str] = set()
        self._has_cases_by_path: dict[str, bool] = {}
        self._unread_candidates: dict[str, Assignment] = {}

        uncertain_by_path: dict[str, Assignment] = {}
        unnamed_paths = self._index_by_name(uncertain_by_path)
        self._index_by_directory(unnamed_paths, uncertain_by_path)
        self._index_by_content(uncertain_by_path)
        if tree.symlinks:
            for root in list(self._eval_roots):
                self._eval_roots.add(tree.resolve_path(root) or root)
        self._exempt_skill_directories = set(filter(self._is_exempt_from_eval_root, skill_names))

    def is_eval_file(self, path: str) -> bool:
        for ancestor in iter_ancestors(path):
            if ancestor in self._exempt_skill_directories:
                return False
            if ancestor in self._eval_roots:
                return True
        return False

    def is_definition_part(self, path: str, *, exclude_ambiguous: bool = False) -> bool:
        """Return whether `path`, or the target of that symlink, is part of a definition.

        With `exclude_ambiguous`, a file that is a definition only by a heuristic does not count.
        """
        real_path = self._tree.resolve_path(path) or path
        if real_path in self._named_definitions:
            return not exclude_ambiguous or is_unambiguous_definition(real_path)
        if not self._definition_parts.isdisjoint(iter_ancestors(real_path)):
            return True
        return not exclude_ambiguous and real_path in self._assignment_by_definition and self.has_cases(real_path)

    def is_named_definition(self, path: str) -> bool:
        """Return whether `path` is a definition by its name, whatever its content."""
        return path in self._named_definitions

    def has_cases(self, path: str) -> bool:
        """Return whether the content of the definition at `path` looks like eval cases. This reads the file."""
        return self._sniff_cases(path, self._assignment_by_definition[path])

    def is_skill_name(self, name: str, scope: str = "") -> bool:
        return self._assigner.is_skill_name(name, scope)

    def is_skill_content(self, path: str) -> bool:
        """Return whether `path` is a file of a skill that is not at the repository's root, or any SKILL.md."""
        is_in_skill = bool(self._assigner.find_enclosing_skill(path)) or basename(path) == "SKILL.md"
        return is_in_skill and not self.is_eval_file(path)

    def get_assigned_definitions(self, skill_directory: str) -> Sequence[str]:
        """Return the definitions that belong to `skill_directory` by their location."""
        return self._definitions_by_skill_directory.get(skill_directory, ())

    def get_shared_definitions(self, scope: str) -> Sequence[str]:
        """Return the definitions of the plugin or repository at `scope`, whose cases must name the skill under test."""
        return self._shared_definitions_by_scope.get(scope, ())

    def list_orphan_definitions(self) -> Sequence[str]:
        """Return the definitions whose scope contains no skill."""
        orphans = []
        for scope, definitions in self._shared_definitions_by_scope.items():
            if not self._assigner.contains_skills(scope):
                orphans += definitions
        return orphans

    def list_unread_candidates(self, skill_directory: str) -> list[str]:
        """Return the files near `skill_directory` in which no cases were found, or that are past MAX_SNIFFED_FILES."""
        scopes = set(iter_ancestors(skill_directory))
        paths = []
        for path, assignment in self._unread_candidates.items():
            is_shared = not assignment.skill_directories and assignment.scope in scopes
            if is_shared or skill_directory in assignment.skill_directories:
                paths.append(path)
        return paths

    def get_assignment(self, definition: str) -> Assignment:
        return self._assignment_by_definition[definition]

    @cached_property
    def _definition_parts(self) -> set[str]:
        """The resolved paths of the named definitions, and of the sibling entries that their formats read."""
        paths = set(self._named_definitions)
        for definition in self._named_definitions:
            sibling_names = list(GRADING_ENTRY_NAMES)
            if basename(definition) in CASE_FILE_NAMES:
                sibling_names += _CASE_ENTRY_NAMES
            elif not definition.endswith(".json"):
                sibling_names.append("tasks")
            paths.update(join(dirname(definition), name) for name in sibling_names)
        return {self._tree.resolve_path(path) or path for path in paths}

    def _is_exempt_from_eval_root(self, skill_directory: str) -> bool:
        """Return whether `skill_directory` is under an eval root, but is a real skill and not a test fixture.

        That holds if no directory name marks it as test material, or if it is in a category such as skills/evaluation/.
        """
        if (TEST_DIRECTORY_NAMES | {"fixtures"}).isdisjoint(skill_directory.split("/")):
            return not self._eval_roots.isdisjoint(iter_ancestors(skill_directory))
        parent_directory = dirname(skill_directory)
        is_nested = any(ancestor and ancestor in self._skill_names for ancestor in iter_ancestors(parent_directory))
        return parent_directory.removesuffix("/skills") in self._eval_roots and not is_nested

    def _index_by_name(self, uncertain_by_path: dict[str, Assignment]) -> list[str]:
        """Register the files that are named like definitions, and return the other files that could be one."""
        unnamed_paths = []
        for path in self._iter_candidate_paths():
            if not self._has_definition_name(path):
                unnamed_paths.append(path)
                continue
            assignment = self._assigner.assign_definition(path)
            if assignment is None:
                continue
            if not assignment.test_directory and (not is_unambiguous_definition(path) or _is_case_file(path)):
                unnamed_paths.append(path)
            elif assignment.skill_directories or self._assigner.contains_skills(assignment.scope):
                self._named_definitions.add(path)
                self._register_definition(path, assignment)
                if not assignment.test_directory and not path.endswith(".json"):
                    uncertain_by_path[path] = assignment  # It can refer to rubrics and solutions inside the skill.
            else:
                uncertain_by_path[path] = assignment
        return unnamed_paths

    def _index_by_directory(self, paths: Sequence[str], uncertain_by_path: dict[str, Assignment]) -> None:
        """Register each of `paths` that is in one skill's eval directory. Add other candidates to the mapping."""
        case_directories = {dirname(path) for path in self._named_definitions if _is_case_file(path)}
        for path in paths:
            file_name = basename(path)
            if file_name in GRADING_ENTRY_NAMES or file_name.lower() in ("readme.md", "skill.md"):
                continue
            assignment = self._assigner.assign_definition(path)
            if assignment is None or not case_directories.isdisjoint(iter_ancestors(dirname(path))):
                continue
            is_data = file_name.endswith(DATA_SUFFIXES)
            # A skill about evaluation can have working files in evaluation/, so only evals/ is conclusive.
            is_dedicated = is_data and basename(assignment.test_directory) in ("evals", ".evals")
            if assignment.is_skill_specific and (is_dedicated or assignment.eval_roots[0] in self._eval_roots):
                self._register_definition(path, assignment)
            elif self._is_worth_reading(path, assignment):
                uncertain_by_path[path] = assignment

    def _is_worth_reading(self, path: str, assignment: Assignment) -> bool:
        if path.endswith(".md"):
            return assignment.is_in_eval_directory and assignment.is_skill_specific
        if assignment.is_skill_specific and assignment.test_directory:
            return True
        is_near_skill = bool(assignment.skill_directories) or self._assigner.contains_skills(assignment.scope)
        if assignment.is_in_eval_directory:
            return is_near_skill
        is_top_level = dirname(path) in (assignment.scope, assignment.test_directory)
        return has_suite_name(path) or (is_near_skill and is_top_level and has_suite_keyword(basename(path)))

    def _index_by_content(self, assignment_by_path: Mapping[str, Assignment]) -> None:
        """Read the files in `assignment_by_path` in one batch, and register those that contain cases."""

        def get_priority(path: str) -> tuple[bool, bool, int]:
            return self._assigner.find_enclosing_skill(path) is None, not has_suite_name(path), path.count("/")

        paths = sorted(assignment_by_path, key=get_priority)
        sniffed_paths = paths[:MAX_SNIFFED_FILES]
        self._tree.prefetch_files(sniffed_paths)
        for path in sniffed_paths:
            assignment = assignment_by_path[path]
            if path in self._named_definitions:
                self._withhold_grading_references(path, assignment)
            elif assignment.skill_directories or self._assigner.contains_skills(assignment.scope):
                if self._sniff_cases(path, assignment):
                    self._register_definition(path, assignment)
                elif assignment.is_in_eval_directory and path.endswith(DATA_SUFFIXES):
                    self._unread_candidates[path] = assignment
            else:
                self._index_by_declared_skill(path, assignment)
        for path in paths[MAX_SNIFFED_FILES:]:
            self._index_without_content(path, assignment_by_path[path])

    def _index_without_content(self, path: str, assignment: Assignment) -> None:
        if path in self._named_definitions:
            return
        is_outside_skills = self._assigner.find_enclosing_skill(path) is None
        is_orphan_suite = is_outside_skills and not assignment.skill_directories and has_suite_name(path)
        if is_orphan_suite or (assignment.is_skill_specific and assignment.eval_roots[0] in self._eval_roots):
            self._register_definition(path, assignment)
        else:
            self._unread_candidates[path] = assignment

    def _index_by_declared_skill(self, path: str, assignment: Assignment) -> None:
        """Register `path`, whose location matches no skill, with the skill that it declares or else as an orphan."""
        enclosing_skill = self._assigner.find_enclosing_skill(path)
        is_named = has_suite_name(path) or _is_case_file(path)
        if not is_named and not self._sniff_cases(path, assignment):
            return
        declared_name = find_declared_skill(read_prefix(self._tree, path))
        skill_directories = self._assigner.find_nearest_skills(declared_name, path, enclosing_skill)
        # Inside a skill, a file that does not declare that skill is an example for the agent.
        if skill_directories or enclosing_skill is None:
            self._register_definition(path, assignment._replace(skill_directories=skill_directories))
        elif self._sniff_cases(path, assignment):
            self._unread_candidates[path] = assignment._replace(skill_directories=[enclosing_skill])

    def _withhold_grading_references(self, path: str, assignment: Assignment) -> None:
        eval_roots = list(assignment.eval_roots)
        for reference in list_grading_references(read_prefix(self._tree, path)):
            root = normpath(join(dirname(path), reference))
            if basename(root) != "SKILL.md" and root != "." and not self._assigner.contains_skills(root):
                eval_roots.append(root)
        self._assignment_by_definition[path] = assignment._replace(eval_roots=eval_roots)
        self._eval_roots.update(eval_roots)

    def _sniff_cases(self, path: str, assignment: Assignment) -> bool:
        if path not in self._has_cases_by_path:
            text = read_prefix(self._tree, path)
            has_cases = contains_cases(path, text, is_in_eval_directory=assignment.is_in_eval_directory)
            self._has_cases_by_path[path] = has_cases
        return self._has_cases_by_path[path]

    def _iter_candidate_paths(self) -> Iterator[str]:
        """Yield the documents whose path has a word that suggests tests. This rejects most of a tree quickly."""
        paths = list(self._tree.paths)
        for symlink in sorted(self._tree.symlinks):
            if basename(symlink) in TEST_DIRECTORY_NAMES:
                paths += self._tree.list_files(symlink)
        for path in paths:
            if path.endswith(DATA_SUFFIXES):
                if has_suite_keyword(path) and not path.startswith(".github/workflows/"):
                    yield path
            elif path.endswith("/prompt.md") or (path.endswith(".md") and "eval" in path):
                yield path

    def _has_definition_name(self, path: str) -> bool:
        directory, _, file_name = path.rpartition("/")
        if file_name in CASE_FILE_NAMES:
            return is_case_definition(self._tree, path)
        if basename(directory) in EVAL_DIRECTORY_NAMES and file_name.endswith((".json", ".yaml", ".yml")):
            return has_suite_name(path) or self.is_skill_name(strip_extensions(file_name))
        return has_suite_name(path)

    def _register_definition(self, path: str, assignment: Assignment) -> None:
        """Assign `path` to each of `assignment.skill_directories`, or share it in the scope if there are none."""
        self._assignment_by_definition[path] = assignment
        self._eval_roots.update(assignment.eval_roots)
        is_in_skill = self._assigner.find_enclosing_skill(path) is not None
        if assignment.is_in_eval_directory or (assignment.test_directory and is_in_skill):
            self._eval_roots.add(assignment.test_directory)
        for directory in assignment.skill_directories:
            self._definitions_by_skill_directory[directory].append(path)
        if not assignment.skill_directories:
            self._shared_definitions_by_scope[assignment.scope].append(path)


def _is_case_file(path: str) -> bool:
    return basename(path) in CASE_FILE_NAMES
