"""Reads Claude Code's plugin evals: a directory with `prompt.md` or `case.yaml`, `graders/*.md` and `mocks/`."""

import re
from dataclasses import replace
from posixpath import basename, join, splitext

from bot.domain.tasks import Assertion, AssertionScope, PatternDialect
from bot.evals.assertion_builders import (
    build_exists_assertion,
    build_prose_assertion,
    build_regex_assertion,
    build_tool_order_assertion,
    build_tool_used_assertion,
    replace_label,
)
from bot.evals.claude_plugin_mocks import read_mocks
from bot.evals.document_node import DocumentNode, load_document, load_markdown
from bot.evals.errors import UNKNOWN_CHECK_TYPE, UnsupportedError
from bot.evals.eval_case import MAX_CHECKS_PER_CASE, EvalCase
from bot.evals.input_files import DefinitionContext
from bot.evals.regex_patterns import read_pattern
from bot.evals.setup_scripts import add_setup_script
from bot.evals.workspace import normalize_workspace_path

_DIALECT = PatternDialect.JAVASCRIPT
# These configure how Claude Code runs a case. In a replay, the policy does that.
_RUNNER_KEYS = "schema_version tags plugins runs model max_turns timeout_seconds allowed_tools".split()
_CASE_KEYS = (*_RUNNER_KEYS, "name", "description", "expected_outcome", "prompt", "execution", "context", "graders")


def read_plugin_case(context: DefinitionContext) -> EvalCase:
    case = EvalCase(context.path, basename(context.directory))
    read_mocks(case, context)
    if not context.path.endswith(".md"):
        _read_case_yaml(load_document(context.tree.read_file(context.path)), case, context)
    prompt_path = join(context.directory, "prompt.md")
    if context.tree.has_file(prompt_path):
        front_matter, body = load_markdown(context.tree.read_file(prompt_path))
        _read_case_fields(front_matter, case)
        case.prompt = body or case.prompt
    _read_markdown_graders(case, context)
    if not case.prompt.strip():
        case.skip_reason = case.skip_reason or "it has no prompt"
    return case


def _read_case_yaml(root: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    _read_case_fields(root, case)
    _read_case_fields(root.get_field("execution"), case)
    _read_context_section(root.get_field("context"), case, context)
    for grader in root.get_field("graders").list_limited_items(MAX_CHECKS_PER_CASE, "checks"):
        _read_grader(grader, grader.get_field("name").read_string(), "", case, context)


def _read_case_fields(node: DocumentNode, case: EvalCase) -> None:
    case.id = node.get_field("name").read_label() or case.id
    case.prompt = node.get_field("prompt").read_string() or case.prompt
    case.expected_output = node.get_field("expected_outcome").read_string() or case.expected_output
    case.skip_unknown_fields(node, _CASE_KEYS)


def _read_context_section(node: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    context.add_inputs(case, node.get_field("add_dirs"), context.directory)
    if node.get_field("history_file"):
        case.skip_reason = "it resumes a recorded Claude Code session"
    scaffold_script = node.get_field("scaffold_script")
    if scaffold_script:
        add_setup_script(case, scaffold_script.read_string(), context)
    case.skip_unknown_fields(node, ("add_dirs", "history_file", "scaffold_script"))


def _read_markdown_graders(case: EvalCase, context: DefinitionContext) -> None:
    paths = [path for path in context.tree.list_files(join(context.directory, "graders")) if path.endswith(".md")]
    context.tree.prefetch_files(paths[: MAX_CHECKS_PER_CASE + 1])
    for path in paths:
        file_name = basename(path)
        grader, body = load_markdown(context.tree.read_file(path))
        if grader:
            grader_name = grader.get_field("name").read_string() or splitext(file_name)[0]
            _read_grader(grader, grader_name, body, case, context)
        elif file_name.lower() != "readme.md":
            case.skip_part(f"grader {file_name}", "it has no front matter")


def _read_grader(grader: DocumentNode, grader_name: str, body: str, case: EvalCase, context: DefinitionContext) -> None:
    grader_type = grader.require_field("type").read_keyword()
    with case.skip_if_unsupported(f"{grader_type} grader {grader_name}".strip()):
        match grader_type:
            case "regex":
                case.add_assertions(_read_regex_grader(grader, body))
            case "llm":
                case.add_assertions(_read_llm_grader(grader, grader_name, body))
            case "file_exists":
                path = normalize_workspace_path(grader.require_field("path").read_string())
                must_exist = grader.get_field("exists").read_bool(default=True)
                assertion = build_exists_assertion(path, negated=not must_exist)
                case.add_assertions(replace(assertion, scope=AssertionScope.CREATED_FILES))
            case "tool_used" if grader.get_field("tool").value == "Skill":
                _read_trigger_expectation(grader, case, context)
            case "tool_used":
                tool_name = case.resolve_tool_name(grader.require_field("tool").read_string(), require_declared=True)
                pattern, negated = grader.get_field("input_match"), _is_call_forbidden(grader)
                case.add_assertions(build_tool_used_assertion(tool_name, pattern, _DIALECT, negated=negated))
            case "tool_order":
                tool_names = [_read_ordered_tool(grader.require_field(key), case) for key in ("before", "after")]
                case.add_assertions(build_tool_order_assertion(tool_names))
            case _:
                raise UnsupportedError(UNKNOWN_CHECK_TYPE)


def _read_regex_grader(grader: DocumentNode, body: str) -> Assertion:
    if body and not grader.get_field("pattern"):
        pattern_node = grader._replace(value=body)
    else:
        pattern_node = grader.require_field("pattern")
    match_mode = grader.get_field("match").read_string() or "contains"
    if match_mode not in ("contains", "not_contains", "count:0"):
        raise UnsupportedError("Referee does not count matches")
    target = grader.get_field("target")
    if isinstance(target.value, str) and target.value != "last_message":
        raise UnsupportedError(f"it searches Claude Code's internal `{target.value}`")
    path = ""
    if isinstance(target.value, dict):
        path = normalize_workspace_path(target.require_field("path").read_string())
    flags = grader.get_field("flags").read_string()
    return build_regex_assertion(pattern_node, _DIALECT, negated=match_mode != "contains", path=path, flags=flags)


def _read_llm_grader(grader: DocumentNode, grader_name: str, body: str) -> Assertion:
    criteria = body if body and not grader.get_field("criteria") else grader.require_field("criteria").read_string()
    statement = criteria
    focus = grader.get_field("focus")
    if isinstance(focus.value, dict):
        statement = f"Of the file {focus.require_field('path').read_string()}: {criteria}"
    return replace_label(build_prose_assertion(statement), f"{grader_name}: {criteria}" if grader_name else criteria)


def _read_trigger_expectation(grader: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    """Read a `grader` of the Skill tool. The skills that it refers to appear literally in its pattern."""
    is_forbidden = _is_call_forbidden(grader)
    pattern, _ = read_pattern(grader.get_field("input_match"), _DIALECT)
    if not pattern:
        case.should_trigger = not is_forbidden
        return
    literal_text = re.sub(r'\\[A-Za-z]|"skill"|[\w-]+:', " ", pattern.replace("\\-", "-"))
    words = dict.fromkeys(re.findall(r"[\w-]+", literal_text))
    skill_names = [word for word in words if context.file_index.is_skill_name(word)]
    if not skill_names or (len(skill_names) > 1 and not is_forbidden) or "(?!" in pattern:
        raise UnsupportedError("its pattern does not name one skill of this repository")
    if is_forbidden:
        case.forbidden_skills += skill_names
    else:
        case.expected_skills += skill_names


def _is_call_forbidden(grader: DocumentNode) -> bool:
    """Return True if `grader` allows no call and False if it requires at least one. Other ranges are unsupported."""
    count_range = (grader.get_field("min").read_int(1), grader.get_field("max").read_int(-1))
    if count_range not in ((1, -1), (0, 0)):
        raise UnsupportedError("Referee does not count calls")
    return count_range == (0, 0)


def _read_ordered_tool(node: DocumentNode, case: EvalCase) -> str:
    if node.has_key("input_match"):
        raise UnsupportedError("Referee orders tools, not calls with certain arguments")
    name_node = node.require_field("tool") if isinstance(node.value, dict) else node
    return case.resolve_tool_name(name_node.read_string(), require_declared=True)
