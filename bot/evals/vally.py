"""Reads the `stimuli` in Vally's `eval.yaml`. Both the file and each stimulus can have graders and an environment."""

import re
import shlex
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from posixpath import basename

from bot.domain.tasks import Assertion, AssertionScope, PatternDialect
from bot.evals.assertion_builders import (
    build_contains_assertion,
    build_exists_assertion,
    build_regex_assertion,
    build_rubric_assertion,
    build_script_assertion,
    replace_label,
)
from bot.evals.document_node import DocumentNode
from bot.evals.errors import UnsupportedError
from bot.evals.eval_case import MAX_CASES_PER_SKILL, MAX_CHECKS_PER_CASE, EvalCase, strip_plugin_prefix
from bot.evals.input_files import MAX_INPUT_FILES_PER_CASE, DefinitionContext
from bot.evals.regex_patterns import read_search_text
from bot.evals.typed_assertions import read_checks, read_tool_constraints, read_typed_check
from bot.evals.workspace import normalize_workspace_path

_ENVIRONMENT_KEYS = ("environment", "agent_environment")
_STIMULUS_KEYS = (
    *_ENVIRONMENT_KEYS,
    *"name description prompt turns graders rubric constraints tags scoring timeout runs expect_activation".split(),
)
_TEXT_GRADER_TYPE = re.compile(r"(?:output|transcript|file)-(?:not-)?(?:contains|matches)|file-(?:not-)?exists")
_COMMAND_KEYS = "type name command args sub_path expected_exit_code stdout_contains timeout".split()
_CONSTRAINT_KEYS = ("expect_skills", "reject_skills", "expect_tools", "reject_tools")


def read_vally_cases(root: DocumentNode, context: DefinitionContext) -> list[EvalCase]:
    stimuli = root.get_field("stimuli").list_limited_items(MAX_CASES_PER_SKILL, "stimuli")
    return context.read_cases(stimuli, partial(_read_stimulus, root=root, context=context))


def _read_stimulus(node: DocumentNode, root: DocumentNode, context: DefinitionContext) -> EvalCase:
    case = EvalCase(context.path, node.get_field("name").read_label())
    case.set_turns(node.get_field("turns").read_strings() or [node.require_field("prompt").read_string()])
    rubric = node.get_field("rubric")
    read_checks(rubric, case, context)
    for parent_node in (root, node):
        _read_environment(parent_node.get_field(*_ENVIRONMENT_KEYS), case, context)
        for grader in parent_node.get_field("graders").list_limited_items(MAX_CHECKS_PER_CASE, "checks"):
            with case.skip_if_unsupported(grader.require_field("type").read_keyword()):
                _read_scoped_grader(grader, case, context, stimulus_has_rubric=bool(rubric))
    constraints = node.get_field("constraints")
    case.add_trigger_expectations(constraints.get_field("expect_skills"), constraints.get_field("reject_skills"))
    read_tool_constraints(constraints.get_field("expect_tools"), constraints.get_field("reject_tools"), case)
    case.skip_unknown_fields(constraints, _CONSTRAINT_KEYS)
    tags = node.get_field("tags")
    case.read_should_trigger((tags if tags.has_key("expect_activation") else node).get_field("expect_activation"))
    case.skip_unknown_fields(node, _STIMULUS_KEYS)
    return case


def _read_environment(node: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    if isinstance(node.value, str):
        case.skip_part(f"environment {node.value}", "Referee does not read named environments")
        return
    for item in node.get_field("files").list_limited_items(MAX_INPUT_FILES_PER_CASE, "files"):
        if item.has_key("dest_root") and item.get_field("dest_root").value == "assets":
            case.skip_part(f"input {item.get_field('src').read_label()}", "it is an asset, outside the workspace")
        else:
            context.add_inputs(case, item._replace(value=[item.value]), context.directory)
    case.setup_commands += node.get_field("commands").read_strings()
    skill_paths = node.get_field("skills").read_strings()
    if skill_paths and not case.declared_skill:
        skill_directory = skill_paths[0].removesuffix("SKILL.md").rstrip("/")
        case.declared_skill = strip_plugin_prefix(basename(skill_directory))
    case.skip_unknown_fields(node, ("files", "skills", "commands"))


def _read_scoped_grader(
    grader: DocumentNode, case: EvalCase, context: DefinitionContext, *, stimulus_has_rubric: bool
) -> None:
    if grader.get_field("scope").value not in (None, "parent"):
        raise UnsupportedError("it grades a subagent")
    turn_index = grader.get_field("turn")
    is_about_all_turns = not turn_index and grader.get_field("type").read_keyword().startswith("transcript-")
    turn = turn_index.read_int(0) + 1 if turn_index else None
    with nullcontext() if is_about_all_turns else case.restrict_new_assertions(turn):
        _read_grader(grader, case, context, stimulus_has_rubric=stimulus_has_rubric)


def _read_grader(
    grader: DocumentNode, case: EvalCase, context: DefinitionContext, *, stimulus_has_rubric: bool
) -> None:
    config = grader.get_field("config") if grader.has_key("config") else grader
    grader_type = grader.get_field("type").read_keyword()
    match grader_type:
        case "skill-invocation":
            case.add_trigger_expectations(config.get_field("required"), config.get_field("disallowed"))
        case "tool-calls":
            read_tool_constraints(config.get_field("required"), config.get_field("disallowed"), case)
            case.skip_unknown_fields(config, ("type", "name", "required", "disallowed"))
        case "prompt":
            rubric, prompt = config.get_field("rubric"), config.get_field("prompt")
            read_checks(rubric, case, context)
            if not stimulus_has_rubric and not rubric:
                case.add_assertions(_read_judge_prompt(config, grader.get_field("name").read_string()))
            elif prompt:
                case.skip_part(f'prompt "{prompt.read_string()}"', "the judge is given only the rubric")
        case "run-command":
            case.add_assertions(_read_command_grader(config))
        case _ if _TEXT_GRADER_TYPE.fullmatch(grader_type):
            case.add_assertions(_read_text_grader(grader_type, config))
        case _:
            read_typed_check(config, grader_type, case, context, dialect=PatternDialect.JAVASCRIPT)


def _read_text_grader(grader_type: str, config: DocumentNode) -> Assertion:
    subject, *_, operation = grader_type.split("-")
    negated = config.get_field("negate").read_bool(default="-not-" in grader_type)  # It overrides the type.
    path = normalize_workspace_path(config.require_field("path").read_string()) if subject == "file" else ""
    path = path.replace("[!", r"[\!")  # In picomatch, only `^` negates a class.
    if operation == "exists":
        return build_exists_assertion(path, negated=negated)
    scope = AssertionScope.EACH_MESSAGE if subject == "transcript" else AssertionScope.DEFAULT
    if operation == "matches":
        pattern = config.require_field("pattern")
        assertion = build_regex_assertion(pattern, PatternDialect.JAVASCRIPT, negated=negated, path=path)
        return replace(assertion, scope=AssertionScope.LF_FILES if subject == "file" else scope)
    text_node = config.get_field("substring", "value")
    if not text_node:
        raise config.create_skip_error("has no `substring` or `value`")
    ignore_case = subject != "file" and not config.get_field("case_sensitive").read_bool()
    text = read_search_text(text_node, text_node.create_skip_error)
    return replace(build_contains_assertion(text, negated=negated, ignore_case=ignore_case, path=path), scope=scope)


def _read_command_grader(config: DocumentNode) -> Assertion:
    if unknown_fields := config.list_unknown_fields(_COMMAND_KEYS):
        raise UnsupportedError(f"Referee does not read its `{unknown_fields[0].key}`")
    command = config.require_field("command").read_string()
    if config.has_key("args"):  # Vally then uses no shell.
        command = shlex.join([command, *(item.read_string() for item in config.get_field("args").list_items())])
    if directory := config.get_field("sub_path").read_string():
        command = f"cd {shlex.quote(directory)} && {command}"
    exit_code = config.get_field("expected_exit_code").read_int(0)
    texts = config.get_field("stdout_contains").read_strings()
    if not exit_code and not texts:
        return build_script_assertion(command)
    conditions = [f"[ $? -eq {exit_code} ]", *(f'[[ "$output" == *{shlex.quote(text)}* ]]' for text in texts)]
    assertion = build_script_assertion(f"output=$(bash -c {shlex.quote(command)}); {' && '.join(conditions)}")
    suffix = f" and prints {', '.join(texts)}" if texts else ""
    return replace_label(assertion, f"`{command}` exits with {exit_code}{suffix}")


def _read_judge_prompt(config: DocumentNode, grader_name: str) -> Assertion:
    prompt = config.get_field("prompt")
    if not prompt:
        raise UnsupportedError("it has no rubric and no prompt")
    if config.get_field("scoring").read_string().startswith("scale"):
        raise UnsupportedError("it scores on a scale, and a check is yes or no")
    return build_rubric_assertion(prompt.read_string(), grader_name)
