"""Builds each type of assertion, with a label that describes what it checks."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.files import File
from bot.domain.tasks import Assertion, AssertionScope, AssertionType, PatternDialect
from bot.evals.document_node import DocumentNode
from bot.evals.errors import UnsupportedError
from bot.evals.regex_patterns import read_pattern
from bot.text.truncation import truncate_to_length

MAX_LABEL_LENGTH = 160


def build_prose_assertion(statement: str) -> Assertion:
    return Assertion(AssertionType.PROSE, statement.strip(), label=shorten_label(statement))


def build_rubric_assertion(instructions: str, grader_name: str) -> Assertion:
    """Build a prose assertion from `instructions`, a prompt that was written for another tool's judge."""
    statement = f"The run earns a pass under these grading instructions:\n{instructions.strip()}"
    label = f"{grader_name}: {instructions}" if grader_name else instructions
    return Assertion(AssertionType.PROSE, statement, label=shorten_label(label))


def build_contains_assertion(
    text: str, *, negated: bool = False, ignore_case: bool = False, path: str = ""
) -> Assertion:
    verb = "does not contain" if negated else "contains"
    label = f'{_describe_target(path)} {verb} "{shorten_label(text)}"'
    return Assertion(AssertionType.CONTAINS, text, negated, ignore_case, path, label=label)


def build_contains_any_assertion(
    texts: Sequence[str], *, negated: bool = False, ignore_case: bool = False, path: str = ""
) -> Assertion:
    quantifier = "none" if negated else "one"
    label = f"{_describe_target(path)} contains {quantifier} of: {shorten_label(', '.join(texts))}"
    return Assertion(AssertionType.REGEX, "|".join(map(re.escape, texts)), negated, ignore_case, path, label=label)


def build_contains_all_assertions(
    texts: Sequence[str], *, negated: bool = False, ignore_case: bool = False
) -> list[Assertion]:
    """Require each of `texts` in the answer or, with `negated`, that at least one is missing."""
    if not negated or len(texts) < 2:
        return [build_contains_assertion(text, negated=negated, ignore_case=ignore_case) for text in texts]
    pattern = r"(?s)\A" + "".join(f"(?=.*{re.escape(text)})" for text in texts)
    label = f"the answer lacks one of: {shorten_label(', '.join(texts))}"
    return [Assertion(AssertionType.REGEX, pattern, negated, ignore_case, label=label)]


def build_starts_with_assertion(text: str, *, negated: bool) -> Assertion:
    label = f'the answer {"does not start" if negated else "starts"} with "{shorten_label(text)}"'
    return Assertion(AssertionType.REGEX, rf"\A{re.escape(text)}", negated, label=label)


def build_equals_assertion(text: str, *, negated: bool = False, ignore_case: bool = False, path: str = "") -> Assertion:
    verb = "is not" if negated else "is"
    label = f'{_describe_target(path)} {verb} "{shorten_label(text)}"'
    pattern = rf"\A\s*{re.escape(text.strip())}\s*\Z"
    return Assertion(AssertionType.REGEX, pattern, negated, ignore_case, path, label=label)


def build_regex_assertion(
    pattern_node: DocumentNode,
    dialect: PatternDialect | None,
    *,
    negated: bool = False,
    ignore_case: bool = False,
    path: str = "",
    flags: str = "",
) -> Assertion:
    """Build an assertion from `pattern_node` and JavaScript `flags`. For `dialect`, see `read_pattern`."""
    pattern, dialect = read_pattern(pattern_node, dialect, flags)
    verb = "does not match" if negated else "matches"
    label = f"{_describe_target(path)} {verb} /{shorten_label(pattern_node.read_string())}/"
    ignore_case = ignore_case or "i" in flags
    return Assertion(AssertionType.REGEX, pattern, negated, ignore_case, path, dialect=dialect, label=label)


def build_nonempty_answer_assertion() -> Assertion:
    return Assertion(AssertionType.REGEX, r"\S", label="gives an answer")


def build_longer_than_assertion(character_count: int) -> Assertion:
    label = f"the answer is longer than {character_count} characters"
    return Assertion(AssertionType.REGEX, rf"(?s)\A.{{{character_count + 1}}}", label=label)


def build_tool_used_assertion(
    tool_name: str,
    arguments: DocumentNode | None = None,
    dialect: PatternDialect | None = None,
    *,
    negated: bool = False,
) -> Assertion:
    """`arguments` holds values that the call must have, or a pattern in `dialect` for its arguments as JSON."""
    label = describe_tool_use(tool_name, negated=negated)
    assertion = Assertion(AssertionType.TOOL_USED, tool_name, negated, label=label)
    if not arguments:
        return assertion
    if not isinstance(arguments.value, dict):
        pattern, dialect = read_pattern(arguments, dialect)
        return replace(assertion, arguments=pattern, dialect=dialect, label=f"{label} with /{shorten_label(pattern)}/")
    pattern = r"(?s)\A"
    for key, value in arguments.value.items():
        pattern += rf"(?=.*{_build_json_pattern(key)}:\s*{_build_json_pattern(value)}\s*[,}}])"
    label = shorten_label(f"{label} with {json.dumps(arguments.value, ensure_ascii=False)}")
    return replace(assertion, arguments=pattern, label=label)


def build_tool_order_assertion(tool_names: Sequence[str]) -> Assertion:
    label = shorten_label(f"calls {', then '.join(tool_names)}")
    return Assertion(AssertionType.TOOL_ORDER, "\n".join(tool_names), label=label)


def build_exists_assertion(path: str, *, negated: bool = False, is_directory: bool = False) -> Assertion:
    verb = "does not exist" if negated else "exists"
    if is_directory:
        return Assertion(AssertionType.DIR_EXISTS, path, negated, label=f"the directory {path} {verb}")
    return Assertion(AssertionType.FILE_EXISTS, path, negated, label=f"{path} {verb}")


def build_path_exists_assertion(path: str, *, negated: bool = False) -> Assertion:
    """Build an assertion that a file or a directory at `path` satisfies."""
    return replace(build_exists_assertion(path, negated=negated), scope=AssertionScope.FILES_AND_DIRECTORIES)


def build_script_assertion(command: str, files: Sequence[File] = (), *, negated: bool = False) -> Assertion:
    verb = "fails" if negated else "succeeds"
    label = f"`{shorten_label(command)}` {verb}"
    return Assertion(AssertionType.SCRIPT, command, negated, files=tuple(files), label=label)


def build_skill_chosen_assertion(skill_name: str, *, negated: bool) -> Assertion:
    verb = "does not choose" if negated else "chooses"
    return Assertion(AssertionType.SKILL_CHOSEN, skill_name, negated, label=f"{verb} {skill_name}")


def describe_tool_use(tool_name: str, *, negated: bool) -> str:
    return f"does not call {tool_name}" if negated else f"calls {tool_name}"


def restrict_to_turn(assertion: Assertion, turn: int, turn_count: int) -> Assertion:
    """Return `assertion` for only the response to declared message number `turn` of `turn_count`."""
    if not 1 <= turn <= turn_count:
        raise UnsupportedError(f"it is about turn {turn}, and the case has {turn_count}")
    label = assertion.label if turn == turn_count else shorten_label(f"turn {turn}: {assertion.label}")
    if assertion.type is AssertionType.PROSE and turn_count > 1:
        return replace(assertion, value=f"In the response to user message {turn}: {assertion.value}", label=label)
    if assertion.path or assertion.type in (AssertionType.FILE_EXISTS, AssertionType.DIR_EXISTS, AssertionType.SCRIPT):
        if turn < turn_count:
            raise UnsupportedError("Referee examines the workspace only after the last turn")
        if assertion.type is not AssertionType.SCRIPT:
            return assertion
    return replace(assertion, turn=turn, label=label) if turn_count > 1 else assertion


def replace_label(assertion: Assertion, label: str) -> Assertion:
    """Return `assertion` with `label`, or unchanged if `label` is blank."""
    return replace(assertion, label=shorten_label(label)) if label.strip() else assertion


def shorten_label(text: str) -> str:
    """Return `text` as one line of at most MAX_LABEL_LENGTH characters."""
    return truncate_to_length(" ".join(text.split()), MAX_LABEL_LENGTH)


def _build_json_pattern(value: object) -> str:
    """Return a pattern that matches `value` as JSON, with any whitespace after its separators."""
    text = json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",\n", ":\n"))
    return r"\s*".join(map(re.escape, text.split("\n")))


def _describe_target(path: str) -> str:
    return path or "the answer"
