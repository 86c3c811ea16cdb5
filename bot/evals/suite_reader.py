"""Reads a group of definitions, so that each file is read once or is named with a reason."""

from collections.abc import Sequence
from itertools import batched
from posixpath import basename, dirname

from bot.domain.errors import UnreadableError
from bot.evals.discovery import EvalFileIndex
from bot.evals.eval_case import MAX_CASES_PER_SKILL, EvalCase
from bot.evals.file_names import CASE_FILE_NAMES, is_run_record, is_unambiguous_definition
from bot.evals.format_detection import read_definition
from bot.evals.input_files import DefinitionContext
from bot.git.tree import Tree
from bot.text.phrases import format_count

_MAX_LISTED_PATHS = 100
_PATHS_PER_LINE = 4
_MAX_PREFETCHED_FILES_PER_CASE = 50


def read_definitions(
    tree: Tree, file_index: EvalFileIndex, paths: Sequence[str], scope: str, *, is_assigned: bool
) -> tuple[list[EvalCase], set[str]]:
    """Return the cases in `paths`, which apply to `scope`, and the files that they include.

    An included file, such as an input or a task file, is not also read as a suite.
    """
    tree.prefetch_files(_list_files_to_prefetch(tree, paths))
    cases_by_path: dict[str, list[EvalCase]] = {}
    included_paths: set[str] = set()
    unread_paths = []
    case_count = 0
    # Duplicate IDs are resolved in this order, so a file with a less conventional name never changes an ID.
    for path in sorted(
        paths, key=lambda path: (basename(path) != "evals.json", not file_index.is_named_definition(path))
    ):
        is_unambiguous = is_unambiguous_definition(path)
        if path in included_paths and not is_unambiguous:
            continue
        if not _should_read(file_index, path) or (case_count >= MAX_CASES_PER_SKILL and not is_unambiguous):
            unread_paths.append(path)
            continue
        context = DefinitionContext(tree, file_index, path, scope, is_strict=is_assigned and is_unambiguous)
        cases = read_definition(context)
        if case_count + len(cases) > MAX_CASES_PER_SKILL and not is_unambiguous:
            cases = [EvalCase(path, skip_reason=f"it is past the limit of {MAX_CASES_PER_SKILL:,} cases")]
        cases_by_path[path] = cases
        case_count += len(cases)
        included_paths |= context.read_paths - {path}
        if is_assigned and case_count > MAX_CASES_PER_SKILL:
            check_case_count([case for file_cases in cases_by_path.values() for case in file_cases])

    all_cases = []
    for path, cases in cases_by_path.items():
        if path not in included_paths or is_unambiguous_definition(path):
            all_cases += cases
    unread_paths = [path for path in unread_paths if path not in included_paths and _should_report(file_index, path)]
    for group in format_path_groups(unread_paths):
        all_cases.append(EvalCase(group, skip_reason="not read as cases, and withheld"))
    return all_cases, included_paths


def check_case_count(cases: Sequence[EvalCase]) -> None:
    runnable_cases = [case for case in cases if not case.skip_reason]
    if len(runnable_cases) > MAX_CASES_PER_SKILL:
        cause = f"brings its skill past the limit of {MAX_CASES_PER_SKILL:,} cases"
        raise UnreadableError(runnable_cases[-1].source_path, cause)


def format_path_groups(paths: Sequence[str]) -> list[str]:
    """Join `paths` in groups that fit one line of a report. Those past _MAX_LISTED_PATHS are only counted."""
    groups = [", ".join(group) for group in batched(paths[:_MAX_LISTED_PATHS], _PATHS_PER_LINE, strict=False)]
    omitted_count = len(paths) - _MAX_LISTED_PATHS
    return [*groups, format_count(omitted_count, "more file")] if omitted_count > 0 else groups


def _list_files_to_prefetch(tree: Tree, paths: Sequence[str]) -> list[str]:
    """Return `paths` and the files in small case directories, which would otherwise cost several reads a case."""
    prefetched_paths = list(paths)
    for path in paths:
        case_paths = tree.list_entries(dirname(path)) if basename(path) in CASE_FILE_NAMES else ()
        if len(case_paths) <= _MAX_PREFETCHED_FILES_PER_CASE:
            prefetched_paths += case_paths
    return prefetched_paths


def _should_read(file_index: EvalFileIndex, path: str) -> bool:
    if file_index.is_named_definition(path) or is_unambiguous_definition(path):
        return True
    assignment = file_index.get_assignment(path)
    relative_path = path.removeprefix(assignment.eval_roots[0])
    return not path.endswith((".md", ".toml")) and not is_run_record(relative_path) and file_index.has_cases(path)


def _should_report(file_index: EvalFileIndex, path: str) -> bool:
    """Return whether the unread `path` could be a suite, as opposed to a note or a unit test's data."""
    is_eval_data = file_index.get_assignment(path).is_in_eval_directory and not path.endswith(".md")
    return is_eval_data or file_index.has_cases(path)
