"""Reads waza's `eval.yaml`, which has graders for all tasks and globs of task files."""

import re
import shlex
from dataclasses import replace
from functools import partial
from posixpath import basename, dirname, join, splitext

from bot.domain.files import File
from bot.domain.tasks import Assertion, AssertionScope, AssertionType, PatternDialect
from bot.evals.assertion_builders import (
    build_contains_any_assertion,
    build_contains_assertion,
    build_exists_assertion,
    build_longer_than_assertion,
    build_path_exists_assertion,
    build_regex_assertion,
    build_rubric_assertion,
    build_script_assertion,
    replace_label,
)
from bot.evals.document_node import DocumentNode
from bot.evals.errors import UNKNOWN_CHECK_TYPE, UnsupportedError
from bot.evals.eval_case import MAX_CASES_PER_SKILL, MAX_CHECKS_PER_CASE, EvalCase, strip_plugin_prefix
from bot.evals.input_files import DefinitionContext
from bot.evals.typed_assertions import read_tool_constraints
from bot.evals.workspace import normalize_workspace_path

_TASK_KEYS = "id name description tags group enabled inputs expected graders context_dir timeout_seconds".split()
_EXPECTED_KEYS = "output_contains output_not_contains output_contains_any should_trigger outcomes behavior".split()
_SUBSTRING_KEYS = ("contains", "not_contains", "contains_cs", "not_contains_cs")
_PATTERN_KEYS = ("regex_match", "regex_not_match", "must_match", "must_not_match")
_REQUIRED_TOOL_KEYS = ("required_tools", "expect_tools")
_FORBIDDEN_TOOL_KEYS = ("forbidden_tools", "reject_tools")
_LENGTH_EXPRESSION = re.compile(r"len\(output\) *> *([0-9]{1,4})")
_MEMBERSHIP_EXPRESSION = re.compile(
    r"""(['"])(?P<text>[^'"\\]+)\1 +(?P<negation>not +)?in +output(?P<lower>\.lower\(\))?"""
)


def is_waza_document(root: DocumentNode) -> bool:
    if root.has_key("tasks_from"):
        return True
    return root.has_key("tasks") and any(isinstance(item.value, str) for item in root.get_field("tasks").list_items())


def read_waza_cases(root: DocumentNode, context: DefinitionContext) -> list[EvalCase]:
    cases = []
    task_paths: set[str] = set()
    globs_node = root.get_field("tasks")
    for item in globs_node.list_limited_items(MAX_CASES_PER_SKILL, "globs"):
        pattern = item.read_string()
        try:
            task_paths.update(context.find_files(pattern, context.directory).paths)
        except UnsupportedError as error:
            cases.append(EvalCase(context.path, skip_reason=f"the tasks {pattern} are not read, as {error}"))
    if len(task_paths) > MAX_CASES_PER_SKILL:
        raise globs_node.create_error(f"has more than the limit of {MAX_CASES_PER_SKILL:,} tasks")
    if root.get_field("tasks_from"):
        cases.append(EvalCase(context.path, skip_reason="Referee does not read `tasks_from`"))
    context.tree.prefetch_files(task_paths)
    tasks = []
    for path in sorted(task_paths):
        if context.file_index.is_eval_file(path):
            tasks.append(context.load_document(path))
        else:
            cases.append(EvalCase(path, skip_reason="the agent could read it here; move it to `tasks/`"))
    return cases + context.read_cases(tasks, partial(_read_task, root=root, context=context))


def _read_task(node: DocumentNode, root: DocumentNode, context: DefinitionContext) -> EvalCase:
    case_id = node.get_field("id", "name").read_label() or splitext(basename(node.file.path))[0]
    case = EvalCase(node.file.path, case_id, declared_skill=strip_plugin_prefix(root.get_field("skill").read_string()))
    inputs = node.require_field("inputs")
    if not node.get_field("enabled").read_bool(default=True):
        case.skip_reason = "it is not enabled"
        return case
    fixtures_directory = join(context.directory, node.get_field("context_dir").read_string() or "fixtures")
    _read_inputs(inputs, fixtures_directory, case, context)
    with case.restrict_new_assertions():
        _read_checks(node, root, case, context)
    case.assertions = [_apply_output_scope(assertion) for assertion in case.assertions]
    case.skip_unknown_fields(node, _TASK_KEYS)
    case.skip_fields(root.get_field("hooks"), root.get_field("mcp_mocks"), root.get_field("command_mocks"))
    return case


def _apply_output_scope(assertion: Assertion) -> Assertion:
    """waza's output is the concatenation of all assistant messages of the last turn."""
    reads_output = assertion.type in (AssertionType.CONTAINS, AssertionType.REGEX, AssertionType.SCRIPT)
    return (
        replace(assertion, scope=AssertionScope.JOINED_MESSAGES) if reads_output and not assertion.path else assertion
    )


def _read_checks(node: DocumentNode, root: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    _read_expected_section(node.get_field("expected"), case)
    for parent_node in (root, node):
        for grader in parent_node.get_field("graders").list_limited_items(MAX_CHECKS_PER_CASE, "checks"):
            description = f"{grader.get_field('type').read_string()} grader {grader.get_field('name').read_string()}"
            with case.skip_if_unsupported(description.strip()):
                _read_grader(grader, case, context)


def _read_inputs(inputs: DocumentNode, fixtures_directory: str, case: EvalCase, context: DefinitionContext) -> None:
    prompt_path = inputs.get_field("prompt_file").read_string()
    if prompt_path:
        prompt = context.read_text(prompt_path, dirname(case.source_path))
    else:
        prompt = inputs.require_field("prompt").read_string()
    case.set_turns([prompt, *inputs.get_field("follow_up_prompts").read_strings()])
    case.user_facts = inputs.get_field("responder").get_field("instructions").read_string()
    context.add_inputs(case, inputs.get_field("files"), fixtures_directory)
    case.skip_unknown_fields(inputs, ("prompt", "prompt_file", "follow_up_prompts", "responder", "files", "context"))


def _read_expected_section(node: DocumentNode, case: EvalCase) -> None:
    for key, negated in (("output_contains", False), ("output_not_contains", True)):
        for text in node.get_field(key).read_strings():
            case.add_assertions(build_contains_assertion(text, negated=negated, ignore_case=True))
    alternatives = node.get_field("output_contains_any").read_strings()
    if alternatives:
        case.add_assertions(build_contains_any_assertion(alternatives, ignore_case=True))
    case.read_should_trigger(node.get_field("should_trigger"))
    for outcome in node.get_field("outcomes").list_items():
        outcome_type = outcome.get_field("type").read_keyword()
        if outcome_type != "task_completed":  # Every replay is already checked for completion.
            case.skip_part(f"outcome {outcome_type}", UNKNOWN_CHECK_TYPE)
    _read_behavior(node.get_field("behavior"), case)
    case.skip_unknown_fields(node, _EXPECTED_KEYS)


def _read_behavior(node: DocumentNode, case: EvalCase) -> None:
    read_tool_constraints(node.get_field(*_REQUIRED_TOOL_KEYS), node.get_field(*_FORBIDDEN_TOOL_KEYS), case)
    case.skip_unknown_fields(node, (*_REQUIRED_TOOL_KEYS, *_FORBIDDEN_TOOL_KEYS))


def _read_grader(grader: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    config = grader.get_field("config")
    match grader.get_field("type").read_keyword():
        case "text" | "regex":
            _read_text_checks(config, case)
        case "file":
            _read_file_checks(config, case)
        case "code" | "":
            _read_code_grader(grader, case)
        case "prompt" | "llm":
            case.add_assertions(_read_prompt_grader(grader))
        case "program":
            case.add_assertions(_read_program_grader(config, context))
        case "behavior" | "tool_constraint":
            _read_behavior(config, case)
        case "skill_invocation":
            case.add_trigger_expectations(config.get_field("required_skills"), config.get_field("forbidden_skills"))
        case _:
            raise UnsupportedError(UNKNOWN_CHECK_TYPE)


def _read_text_checks(config: DocumentNode, case: EvalCase, path: str = "") -> None:
    for key in _SUBSTRING_KEYS:
        negated, ignore_case = "not_" in key, not key.endswith("_cs")
        for text in config.get_field(key).read_strings():
            case.add_assertions(build_contains_assertion(text, negated=negated, ignore_case=ignore_case, path=path))
    for key in _PATTERN_KEYS:
        for item in config.get_field(key).list_items():
            with case.skip_if_unsupported(key):
                case.add_assertions(build_regex_assertion(item, PatternDialect.GO, negated="not_" in key, path=path))
    case.skip_unknown_fields(config, (*_SUBSTRING_KEYS, *_PATTERN_KEYS, "path"))


def _read_file_checks(config: DocumentNode, case: EvalCase) -> None:
    for key, negated in (("must_exist", False), ("must_not_exist", True)):
        for raw_path in config.get_field(key).read_strings():
            with case.skip_if_unsupported(f"{key} {raw_path}"):
                case.add_assertions(build_path_exists_assertion(normalize_workspace_path(raw_path), negated=negated))
    for item in config.get_field("content_patterns").list_items():
        with case.skip_if_unsupported("content_patterns"):
            path = normalize_workspace_path(item.require_field("path").read_string())
            case.add_assertions(build_exists_assertion(path))
            _read_text_checks(item, case, path)
    case.skip_unknown_fields(config, ("must_exist", "must_not_exist", "content_patterns"))


def _read_code_grader(grader: DocumentNode, case: EvalCase) -> None:
    nested_node, inline_node = grader.get_field("config").get_field("assertions"), grader.get_field("assertions")
    for expression in [*nested_node.read_strings(), *inline_node.read_strings()]:
        with case.skip_if_unsupported(f"`{expression}`"):
            case.add_assertions(_translate_expression(expression.strip()))
    if not nested_node and not inline_node:
        raise UnsupportedError("it has no assertions")


def _translate_expression(expression: str) -> Assertion:
    """Return the assertion that is equivalent to the Python `expression`. Raise UnsupportedError if there is none."""
    length_match = _LENGTH_EXPRESSION.fullmatch(expression)
    if length_match:
        return build_longer_than_assertion(int(length_match[1]))
    membership_match = _MEMBERSHIP_EXPRESSION.fullmatch(expression)
    if membership_match:
        text, ignore_case = membership_match["text"], bool(membership_match["lower"])
        if not ignore_case or text == text.lower():
            return build_contains_assertion(text, negated=bool(membership_match["negation"]), ignore_case=ignore_case)
    raise UnsupportedError("Referee does not evaluate Python expressions")


def _read_prompt_grader(grader: DocumentNode) -> Assertion:
    instructions = grader.get_field("config").get_field("prompt", "rubric").read_string()
    instructions = instructions or grader.get_field("rubric").read_string()
    if not instructions:
        raise UnsupportedError("it has no prompt and no rubric")
    return build_rubric_assertion(instructions, grader.get_field("name").read_string())


def _read_program_grader(config: DocumentNode, context: DefinitionContext) -> Assertion:
    argv = [config.require_field("command").read_string(), *config.get_field("args").read_strings()]
    files: list[File] = []
    for argument in argv:
        if re.fullmatch(r"[\w./-]+\.(?:py|sh|js|mjs|rb)", argument):
            files += context.read_grader_files(argument)
    script_texts = [file.text for file in files]
    if any("WAZA_GRADING_CONTEXT" in text for text in (*argv, *script_texts)):
        raise UnsupportedError("it reads waza's internal record of the run")
    if any(".." in argument.split("/") for argument in argv):
        raise UnsupportedError("it names a path outside the workspace")
    command = shlex.join(argv)
    assertion = build_script_assertion(f"WAZA_WORKSPACE_DIR=/workspace {command}", files)
    return replace_label(assertion, f"`{command}` succeeds")
