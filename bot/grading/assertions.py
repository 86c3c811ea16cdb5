"""Grading of typed assertions, which need neither a model nor a sandbox."""

import asyncio
import json
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import regex

from bot.domain.files import File
from bot.domain.replays import Call, StopReason, Transcript
from bot.domain.tasks import Assertion, AssertionScope, AssertionType, PatternDialect, Task
from bot.grading.assertion_scope import select_calls, select_files, select_messages
from bot.replay.skill_choice import is_skill_chosen
from bot.sandbox.guest.paths import is_workspace_relative, to_workspace_path
from bot.text.globs import filter_by_glob
from bot.text.patterns import search_texts
from bot.text.tool_names import matches_tool_name, normalize_tool_name

PATTERN_TIMEOUT_SECONDS = 2.0
MAX_QUOTATION_LENGTH = 200
_PATTERN_ASSERTION_TYPES = (AssertionType.REGEX, AssertionType.FILE_EXISTS, AssertionType.DIR_EXISTS)
_BUILTIN_TOOL_BY_ALIAS = frozendict(
    read="read_file", write="write_file", edit="write_file", skill="load_skill", shell="bash"
)


@dataclass(frozen=True)
class Grade:
    passed: bool | None  # None means unknown.
    quotation: str = ""
    reason: str = ""  # the judge's explanation

    def apply_negation(self, assertion: Assertion) -> Grade:
        """Return this grade, inverted if it is known and `assertion` is negated."""
        if self.passed is None:
            return self
        return Grade(self.passed != assertion.negated, self.quotation)


async def grade_typed_assertion(assertion: Assertion, task: Task, transcript: Transcript) -> Grade:
    """Grade `assertion` against `transcript`. The grade is unknown if its pattern is invalid or times out."""
    try:
        if assertion.type in _PATTERN_ASSERTION_TYPES or assertion.arguments or assertion.path:
            grade = await asyncio.to_thread(_evaluate_condition, assertion, task, transcript)
        else:
            grade = _evaluate_condition(assertion, task, transcript)
    except TimeoutError:
        return Grade(None, f"The pattern took more than {PATTERN_TIMEOUT_SECONDS:g} s.")
    except ValueError as error:
        return Grade(None, f"The pattern cannot be used: {error}.")
    return grade.apply_negation(assertion)


def _evaluate_condition(assertion: Assertion, task: Task, transcript: Transcript) -> Grade:
    """Grade `assertion` as if it were not negated."""
    match assertion.type:
        case AssertionType.FINISHED:
            return Grade(transcript.stop_reason is StopReason.FINISHED, transcript.stop_reason.replace("_", " "))
        case AssertionType.SKILL_CHOSEN:
            skill_names = ", ".join(transcript.chosen_skills) or "no skill"
            return Grade(is_skill_chosen(assertion.value, transcript.chosen_skills), f"Loaded {skill_names}.")
        case AssertionType.CONTAINS | AssertionType.REGEX:
            return _find_text(assertion, task, transcript)
        case AssertionType.TOOL_USED:
            return _find_call(assertion, select_calls(assertion, task, transcript))
        case AssertionType.TOOL_ORDER:
            return _check_call_order(assertion.value.splitlines(), select_calls(assertion, task, transcript))
        case _:
            return _find_path(assertion, select_files(assertion, task, transcript))


def _find_path(assertion: Assertion, files: Sequence[File]) -> Grade:
    paths = []
    if assertion.type is AssertionType.FILE_EXISTS:
        paths += [file.path for file in files]
    if assertion.type is AssertionType.DIR_EXISTS or assertion.scope is AssertionScope.FILES_AND_DIRECTORIES:
        paths += dict.fromkeys(directory for file in files for directory in _list_parent_directories(file.path))
    matching_paths = _filter_workspace_paths(paths, assertion.value)
    return Grade(True, matching_paths[0]) if matching_paths else Grade(False)


def _list_parent_directories(path: str) -> list[str]:
    """Return each prefix of `path` that precedes a slash. An empty directory's path ends with a slash."""
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def _filter_workspace_paths(paths: Iterable[str], glob: str) -> list[str]:
    """Return the `paths` that match `glob`, which is absolute, or relative to the workspace or to `~`.

    A `glob` in the workspace, even `**/*`, matches nothing in the home directory or in /tmp.
    """
    normalized_glob = posixpath.normpath(to_workspace_path(glob) or glob)
    is_in_workspace = is_workspace_relative(normalized_glob)
    candidates = (path for path in paths if not path.endswith("/") and is_workspace_relative(path) == is_in_workspace)
    return list(filter_by_glob(candidates, normalized_glob))


def _find_text(assertion: Assertion, task: Task, transcript: Transcript) -> Grade:
    if assertion.path:
        file_by_path = {file.path: file for file in select_files(assertion, task, transcript)}
        texts = [file_by_path[path].text for path in _filter_workspace_paths(file_by_path, assertion.path)]
    else:
        texts = select_messages(assertion, task, transcript)
    pattern = assertion.value if assertion.type is AssertionType.REGEX else regex.escape(assertion.value)
    position = _search_pattern(pattern, texts, assertion.dialect, assertion.ignore_case)
    if position is None:
        return Grade(False)
    text_index, offset = position
    return Grade(True, _quote_line(texts[text_index], offset))


def _quote_line(text: str, index: int) -> str:
    """Return up to MAX_QUOTATION_LENGTH characters of the line of `text` around `index`."""
    line_start = text.rfind("\n", 0, index) + 1
    start = max(line_start, index - MAX_QUOTATION_LENGTH // 2)
    return text[start : start + MAX_QUOTATION_LENGTH].partition("\n")[0].strip()


def _search_pattern(
    pattern: str, texts: Sequence[str], dialect: PatternDialect = PatternDialect.PYTHON, ignore_case: bool = False
) -> tuple[int, int] | None:
    return search_texts(pattern, dialect, texts, ignore_case=ignore_case, timeout=PATTERN_TIMEOUT_SECONDS)


def _find_call(assertion: Assertion, calls: Sequence[Call]) -> Grade:
    """Find a call of `assertion.value` whose arguments, as JSON with or without spaces, match `assertion.arguments`."""
    call_by_arguments: dict[str, Call] = {}
    for call in calls:
        if _matches_call(assertion.value, call):
            compact_json = json.dumps(json.loads(call.arguments), separators=(",", ":"), ensure_ascii=False)
            call_by_arguments.setdefault(call.arguments, call)
            call_by_arguments.setdefault(compact_json, call)
    texts = list(call_by_arguments)
    position = _search_pattern(assertion.arguments, texts, assertion.dialect, assertion.ignore_case)
    if position is None:
        return Grade(False)
    call = call_by_arguments[texts[position[0]]]
    return Grade(True, f"{call.tool} {call.arguments}"[:MAX_QUOTATION_LENGTH])


def _check_call_order(tool_names: Sequence[str], calls: Sequence[Call]) -> Grade:
    """Pass if every tool in `tool_names` was called, and their first calls are in that order."""
    indexes = [_find_first_call_index(tool_name, calls) for tool_name in tool_names]
    passed = -1 not in indexes and indexes == sorted(indexes)
    return Grade(passed, ", ".join(call.tool for call in calls)[:MAX_QUOTATION_LENGTH])


def _find_first_call_index(tool_name: str, calls: Sequence[Call]) -> int:
    """Return the index of the first of `calls` that matches `tool_name`, or -1."""
    for index, call in enumerate(calls):
        if _matches_call(tool_name, call):
            return index
    return -1


def _matches_call(expected_name: str, call: Call) -> bool:
    """Return whether `expected_name` matches `call.tool`, or starts one of the shell commands of `call`."""
    tool_name = _resolve_tool_alias(call.tool)
    if matches_tool_name(_resolve_tool_alias(expected_name), tool_name):
        return True
    if tool_name != "bash" and " " not in tool_name:
        return False
    arguments = json.loads(call.arguments)
    if not isinstance(arguments, dict) or not isinstance(arguments.get("command"), str):
        return False
    command_start_pattern = rf"(?:^|[;&|(\n])[ \t]*{regex.escape(expected_name.strip())}(?!\S)"
    return bool(_search_pattern(command_start_pattern, [arguments["command"]]))


def _resolve_tool_alias(name: str) -> str:
    normalized_name = normalize_tool_name(name)
    return _BUILTIN_TOOL_BY_ALIAS.get(normalized_name, normalized_name)
