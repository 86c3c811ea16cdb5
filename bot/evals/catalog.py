"""The eval suites of all skills in one tree."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from posixpath import basename

from bot.domain.tasks import Task
from bot.evals.discovery import EvalFileIndex
from bot.evals.eval_case import EvalCase, assign_unique_ids
from bot.evals.suite_reader import check_case_count, format_path_groups, read_definitions
from bot.git.tree import Tree, iter_ancestors
from bot.text.phrases import format_count

_MAX_DESCRIBED_UNASSIGNED_FILES = 5
# Matches `/name`, `/plugin:name` and "name skill".
_SKILL_MENTION = re.compile(r"(?<!\S)/(?:[\w-]+:)?([\w-]+)(?![\w/-])|(?<![\w-])([\w-]++)`? skill\b")


@dataclass(frozen=True)
class EvalSuite:
    tasks: tuple[Task, ...] = ()
    skip_reasons: tuple[str, ...] = ()  # The files and cases that produced no task, each with the reason.


@dataclass
class _SharedCases:
    """The cases that are defined for a whole plugin or repository."""

    cases_by_skill: dict[str, list[EvalCase]] = field(default_factory=lambda: defaultdict(list))
    skip_reasons: list[str] = field(default_factory=list)


class EvalCatalog:
    """Lists and loads the evals in `tree`. `skill_names` maps each skill's directory to its name."""

    def __init__(self, tree: Tree, skill_names: Mapping[str, str]) -> None:
        self._tree = tree
        self._skill_names = skill_names
        self._file_index = EvalFileIndex(tree, skill_names)
        self._shared_cases_by_scope: dict[str, _SharedCases] = {}
        self._included_paths: set[str] = set()  # The files that a definition refers to.

    def is_eval_file(self, path: str) -> bool:
        """Return whether `path` is an eval file of any skill, which the agent must never see."""
        return self._file_index.is_eval_file(path)

    def is_definition_part(self, path: str) -> bool:
        """Return whether `path` contains cases or is part of a case."""
        return self._file_index.is_definition_part(path)

    def get_assigned_definitions(self, skill_directory: str) -> Sequence[str]:
        """Return the definitions that belong to `skill_directory` by location. Adding another skill can change them."""
        return self._file_index.get_assigned_definitions(skill_directory)

    def list_definitions(self, skill_directory: str) -> Sequence[str]:
        """Return the files that can contain cases for `skill_directory`. Prefetch them before `load_suite`."""
        definitions = list(self._file_index.get_assigned_definitions(skill_directory))
        for scope in iter_ancestors(skill_directory):
            definitions += self._file_index.get_shared_definitions(scope)
        return definitions

    def list_eval_paths(self, skill_directory: str) -> Sequence[str]:
        """Return the eval files of `skill_directory`, including inputs and graders, without reading any file."""
        eval_roots: set[str] = set()
        for definition in self.list_definitions(skill_directory):
            eval_roots.update(self._file_index.get_assignment(definition).eval_roots)
        paths: set[str] = set()
        for root in eval_roots:
            paths.update([root] if self._tree.has_file(root) else self._tree.list_files(root))
        return sorted(paths)

    def list_orphan_definitions(self) -> Sequence[str]:
        """Return the definitions whose scope contains no skill. No suite includes or reports them."""
        return self._file_index.list_orphan_definitions()

    def load_suite(self, skill_directory: str, skill_name: str) -> EvalSuite:
        """Read the tasks of the skill in `skill_directory`. Their IDs start with `skill_name`."""
        known_names = {skill_name, basename(skill_directory), self._skill_names.get(skill_directory, skill_name)}
        definitions = self._file_index.get_assigned_definitions(skill_directory)
        cases = self._read_definitions(definitions, skill_directory, is_assigned=True)
        # A definition that belongs to this skill by location may refer to it by a previous name.
        aliases = {case.declared_skill for case in cases if not self._file_index.is_skill_name(case.declared_skill)}
        shared_cases, shared_skip_reasons = self._select_shared_cases(skill_directory, known_names)
        cases += shared_cases
        check_case_count(cases)
        tasks: list[Task] = []
        for case in assign_unique_ids([case for case in cases if not case.skip_reason]):
            tasks += case.build_tasks(skill_name, known_names | aliases)
        skip_reasons = [_describe_skipped_case(case) for case in cases if case.skip_reason]
        skip_reasons += self._describe_unread_candidates(skill_directory)
        return EvalSuite(tuple(tasks), (*skip_reasons, *shared_skip_reasons))

    def _describe_unread_candidates(self, skill_directory: str) -> list[str]:
        paths = [
            path
            for path in self._file_index.list_unread_candidates(skill_directory)
            if path not in self._included_paths
        ]
        return [f"{group}: not read as cases" for group in format_path_groups(paths)]

    def _read_definitions(self, paths: Sequence[str], scope: str, *, is_assigned: bool) -> list[EvalCase]:
        cases, included_paths = read_definitions(self._tree, self._file_index, paths, scope, is_assigned=is_assigned)
        self._included_paths |= included_paths
        return cases

    def _select_shared_cases(self, skill_directory: str, known_names: set[str]) -> tuple[list[EvalCase], list[str]]:
        """Return the cases above `skill_directory` that test one of `known_names`, and those scopes' skip reasons."""
        case_by_identity: dict[int, EvalCase] = {}  # One case can be listed under several of `known_names`.
        skip_reasons = []
        for scope in iter_ancestors(skill_directory):
            if not self._file_index.get_shared_definitions(scope):
                continue
            if scope not in self._shared_cases_by_scope:
                self._shared_cases_by_scope[scope] = self._read_shared_cases(scope)
            shared_cases = self._shared_cases_by_scope[scope]
            for name in sorted(known_names):
                case_by_identity |= {id(case): case for case in shared_cases.cases_by_skill[name]}
            skip_reasons += shared_cases.skip_reasons
        return list(case_by_identity.values()), skip_reasons

    def _read_shared_cases(self, scope: str) -> _SharedCases:
        shared_cases = _SharedCases()
        skip_reasons = []
        definitions = self._file_index.get_shared_definitions(scope)
        unassigned_cases_by_path: dict[str, list[EvalCase]] = defaultdict(list)
        for case in self._read_definitions(definitions, scope, is_assigned=False):
            skill_names = self._find_tested_skills(case, scope)
            for name in skill_names:
                shared_cases.cases_by_skill[name].append(case)
            if not skill_names:
                unassigned_cases_by_path[case.source_path].append(case)
        for first_case, *other_cases in unassigned_cases_by_path.values():
            suffix = f" (and {format_count(len(other_cases), 'more case')} in that file)" if other_cases else ""
            skip_reasons.append(_describe_skipped_case(first_case) + suffix)
        shared_cases.skip_reasons = skip_reasons[:_MAX_DESCRIBED_UNASSIGNED_FILES]
        for group in format_path_groups(list(unassigned_cases_by_path)[_MAX_DESCRIBED_UNASSIGNED_FILES:]):
            shared_cases.skip_reasons.append(f"{group}: no skill gets these cases either")
        return shared_cases

    def _find_tested_skills(self, case: EvalCase, scope: str) -> list[str]:
        """Return the skills in `scope` that `case` or its file declares, or else those that its prompt mentions."""
        declared_names = [*case.expected_skills, *case.forbidden_skills]
        if not case.expected_skills:
            declared_names.append(case.declared_skill)
        mentioned_names = [command or word for command, word in _SKILL_MENTION.findall(case.prompt)]
        return self._filter_skill_names(declared_names, scope) or self._filter_skill_names(mentioned_names, scope)

    def _filter_skill_names(self, names: Iterable[str], scope: str) -> list[str]:
        return [name for name in dict.fromkeys(names) if name and self._file_index.is_skill_name(name, scope)]


def _describe_skipped_case(case: EvalCase) -> str:
    location = f"{case.source_path}, case {case.name}" if case.id or case.prompt else case.source_path
    return f"{location}: {case.skip_reason or 'it does not say which skill it tests'}"
