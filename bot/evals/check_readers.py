"""A reader for each type of check, and the type names that select it."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from posixpath import splitext
from typing import NamedTuple

from bot.domain.files import File
from bot.domain.tasks import Assertion, PatternDialect
from bot.evals.assertion_builders import (
    build_contains_any_assertion,
    build_contains_assertion,
    build_equals_assertion,
    build_exists_assertion,
    build_nonempty_answer_assertion,
    build_prose_assertion,
    build_regex_assertion,
    build_script_assertion,
    build_tool_order_assertion,
    build_tool_used_assertion,
)
from bot.evals.document_node import DocumentNode
from bot.evals.errors import UNKNOWN_CHECK_TYPE, UnsupportedError
from bot.evals.eval_case import EvalCase
from bot.evals.input_files import DefinitionContext, is_inline_file, read_inline_file
from bot.evals.regex_patterns import read_search_text
from bot.evals.workspace import normalize_workspace_path

STATEMENT_KEYS = "text description assertion check criterion criteria expectation statement rubric".split()
SUBSTRING_KEYS = ("value", "values", "substring", "phrase", "contains", "needle", "keywords", "expected")
PATTERN_KEYS = ("pattern", "patterns", "regex", "content_pattern")
_PATH_KEYS = ("path", "file", "glob", "file_path", "filename")
_TOOL_KEYS = ("tool", "tool_name", "value", "name")
_ARGUMENT_KEYS = ("arguments", "args", "input_match")
_COMMAND_KEYS = ("command", "run", "cmd", "value")
COMPLETION_TYPES = ("exit_success", "completed")
_INTERPRETER_BY_EXTENSION = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node"}


@dataclass(frozen=True)
class TypedCheck:
    node: DocumentNode
    case: EvalCase
    context: DefinitionContext
    type_name: str  # In snake case, without a negation prefix.
    negated: bool
    ignore_case: bool
    dialect: PatternDialect | None  # See `read_pattern`.

    @property
    def path(self) -> str:
        """The workspace path of the file to search, or "" to search the answer."""
        if self.type_name.startswith("file_"):
            path_node = self.node.require_field(*_PATH_KEYS)
        else:
            path_node = self.node.get_field(*_PATH_KEYS)
        path = normalize_workspace_path(path_node.read_string())
        if path_node and not path:
            raise UnsupportedError("its path names no file")
        return path


class _CheckReader(NamedTuple):
    type_names: Sequence[str]
    read_assertions: Callable[[TypedCheck], Sequence[Assertion]]
    known_keys: Sequence[str]  # In addition to _GENERIC_KEYS.


def build_script_file_assertion(
    path_node: DocumentNode,
    context: DefinitionContext,
    other_files: Sequence[File] = (),
    *,
    negated: bool = False,
    command_prefix: str = "",
) -> Assertion:
    """Build an assertion that runs the script at `path_node`. One that is not executable is run by its extension."""
    script, *extra_files = context.read_grader_files(path_node.read_string())
    if extra_files:
        raise path_node.create_error("must name one file")
    argv = [f"./{script.path}"]
    if not script.executable:
        argv.insert(0, _INTERPRETER_BY_EXTENSION.get(splitext(script.path)[1], "bash"))
    return build_script_assertion(command_prefix + shlex.join(argv), [script, *other_files], negated=negated)


def _read_prose_check(check: TypedCheck) -> Sequence[Assertion]:
    if check.negated:
        raise UnsupportedError("a statement cannot be negated; write the opposite one")
    return [build_prose_assertion(check.node.require_field("value", "prompt", *STATEMENT_KEYS).read_string())]


def _read_contains_check(check: TypedCheck) -> Sequence[Assertion]:
    if check.node.get_field(*PATTERN_KEYS):
        return _read_regex_check(check)
    negated, ignore_case = check.negated, check.ignore_case
    items = check.node.require_field(*SUBSTRING_KEYS, "text").list_items()
    texts = [read_search_text(item, item.create_skip_error) for item in items if item]
    if check.type_name.endswith("_any"):
        return [build_contains_any_assertion(texts, negated=negated, ignore_case=ignore_case, path=check.path)]
    if check.type_name.endswith("_all") and negated:
        raise UnsupportedError(UNKNOWN_CHECK_TYPE)
    return [build_contains_assertion(text, negated=negated, ignore_case=ignore_case, path=check.path) for text in texts]


def _read_regex_check(check: TypedCheck) -> Sequence[Assertion]:
    flags = check.node.get_field("flags").read_string()
    return [
        build_regex_assertion(
            item, check.dialect, negated=check.negated, ignore_case=check.ignore_case, path=check.path, flags=flags
        )
        for item in check.node.require_field(*PATTERN_KEYS, "value").list_items()
    ]


def _read_equals_check(check: TypedCheck) -> Sequence[Assertion]:
    text = check.node.require_field("value", "expected").read_string()
    return [build_equals_assertion(text, negated=check.negated, ignore_case=check.ignore_case, path=check.path)]


def _read_exists_check(check: TypedCheck) -> Sequence[Assertion]:
    if check.node.get_field("content_pattern"):
        return _read_regex_check(check)
    expects_absence = not check.node.get_field("exists", "expected").read_bool(default=True)
    negated = check.negated != expects_absence
    is_directory = "dir" in check.type_name
    return [
        build_exists_assertion(normalize_workspace_path(raw_path), negated=negated, is_directory=is_directory)
        for raw_path in check.node.require_field(*_PATH_KEYS, "value", "pattern").read_strings()
    ]


def _read_tool_used_check(check: TypedCheck) -> Sequence[Assertion]:
    tool_name = check.case.resolve_tool_name(check.node.require_field(*_TOOL_KEYS).read_string())
    arguments = check.node.get_field(*_ARGUMENT_KEYS)
    assertion = build_tool_used_assertion(tool_name, arguments, check.dialect, negated=check.negated)
    return [replace(assertion, ignore_case=check.ignore_case)]


def _read_tool_order_check(check: TypedCheck) -> Sequence[Assertion]:
    tools_node = check.node.require_field("tools", "value")
    raw_names = tools_node.read_strings()
    if len(raw_names) < 2 or check.negated:
        raise tools_node.create_error("must list two tools or more, and cannot be negated")
    return [build_tool_order_assertion([check.case.resolve_tool_name(name) for name in raw_names])]


def _read_script_check(check: TypedCheck) -> Sequence[Assertion]:
    node = check.node
    files: list[File] = []
    for item in node.get_field("files").list_items():
        files += (
            [read_inline_file(item)] if is_inline_file(item) else check.context.read_grader_files(item.read_string())
        )
    if node.get_field("expected_exit_code").read_int(0):
        raise UnsupportedError("Referee checks only for the exit code 0")
    path_node = node.get_field("path", "script")
    if node.get_field(*_COMMAND_KEYS) or not path_node:
        return [build_script_assertion(node.require_field(*_COMMAND_KEYS).read_string(), files, negated=check.negated)]
    return [build_script_file_assertion(path_node, check.context, files, negated=check.negated)]


def _read_completion_check(_check: TypedCheck) -> Sequence[Assertion]:
    return [build_nonempty_answer_assertion()]


_READERS = (
    _CheckReader(
        "prose llm llm_judge llm_rubric judge rubric".split(),
        _read_prose_check,
        ("value", "prompt", "model", *STATEMENT_KEYS),
    ),
    _CheckReader(
        """contains icontains content contains_phrase contains_any contains_all output_contains output_contains_any
        file_contains""".split(),
        _read_contains_check,
        (*SUBSTRING_KEYS, *PATTERN_KEYS, *_PATH_KEYS),
    ),
    _CheckReader(
        "regex matches regex_match content_regex contains_pattern output_matches file_matches".split(),
        _read_regex_check,
        ("value", *PATTERN_KEYS, *_PATH_KEYS),
    ),
    _CheckReader(["equals"], _read_equals_check, ("value", "expected", *_PATH_KEYS)),
    _CheckReader(
        "file_exists file_matches_glob dir_exists directory_exists".split(),
        _read_exists_check,
        ("value", "pattern", "content_pattern", "exists", "expected", *_PATH_KEYS),
    ),
    _CheckReader(
        "tool_used tool_use tool_called tool_call".split(), _read_tool_used_check, (*_TOOL_KEYS, *_ARGUMENT_KEYS)
    ),
    _CheckReader(["tool_order"], _read_tool_order_check, ("tools", "value")),
    _CheckReader(
        "script command_succeeds run_command".split(),
        _read_script_check,
        ("path", "script", "files", "expected_exit_code", *_COMMAND_KEYS),
    ),
    _CheckReader(COMPLETION_TYPES, _read_completion_check, ()),
)
READER_BY_TYPE = {type_name: reader for reader in _READERS for type_name in reader.type_names}
