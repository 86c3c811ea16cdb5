"""Reads skill-up's `eval.yaml`, which lists case files. Its paths are relative to the skill's directory."""

import shlex
from functools import partial
from posixpath import basename, splitext

from bot.domain.tasks import Assertion, PatternDialect
from bot.evals.assertion_builders import (
    build_contains_all_assertions,
    build_contains_any_assertion,
    build_contains_assertion,
    build_equals_assertion,
    build_path_exists_assertion,
    build_prose_assertion,
    build_regex_assertion,
    build_tool_used_assertion,
    replace_label,
)
from bot.evals.check_readers import build_script_file_assertion
from bot.evals.document_node import DocumentNode
from bot.evals.errors import UNKNOWN_CHECK_TYPE, UnsupportedError
from bot.evals.eval_case import MAX_CASES_PER_SKILL, MAX_CHECKS_PER_CASE, EvalCase
from bot.evals.input_files import DefinitionContext, add_inline_input
from bot.evals.workspace import normalize_workspace_path

_CASE_KEYS = (
    "id title description tag input context constraints expect judge judges user_simulator collect_artifacts".split()
)
_ALL_KEYS = ("all", "contains_all", "must_contain", "must_contain_all")
_ANY_KEYS = ("any", "contains_any", "must_contain_any")
_NONE_KEYS = ("not", "not_contains", "must_not_contain")


def is_skill_up_document(root: DocumentNode) -> bool:
    return root.has_key("cases") and root.get_field("cases").has_key("files")


def read_skill_up_cases(root: DocumentNode, context: DefinitionContext) -> list[EvalCase]:
    items = root.get_field("cases").get_field("files").list_limited_items(MAX_CASES_PER_SKILL, "cases")
    return context.read_cases(items, partial(_read_case, root, context))


def _read_case(root: DocumentNode, context: DefinitionContext, path_node: DocumentNode) -> EvalCase:
    try:
        path = context.find_files(path_node.read_string(), context.scope).root
    except UnsupportedError as error:
        raise UnsupportedError(f"it needs {path_node.read_string()}, but {error}") from None
    node = context.load_document(path)
    case = EvalCase(path, node.get_field("id").read_label() or splitext(basename(path))[0])
    for skill in root.get_field("skills").list_items()[:1]:
        case.declared_skill = basename(skill.get_field("path").read_string().rstrip("/."))
    _read_turns(node.require_field("input"), case)
    case.user_facts = node.get_field("user_simulator").get_field("scenario").read_string()
    _read_environment(root.get_field("environment"), node.get_field("context"), case, context)
    with case.restrict_new_assertions():
        for expect in (root.get_field("cases").get_field("defaults").get_field("expect"), node.get_field("expect")):
            _read_expect_section(expect, case, context)
        judges = node.get_field("judges", "judge")
        if not any(judge.get_field("type") for judge in judges.list_items()):
            judges = root.get_field("judges", "judge")
        for judge in judges.list_items():
            with case.skip_if_unsupported(f"{judge.get_field('type').read_keyword()} judge"):
                _read_judge(judge, case, context)
    case.skip_fields(root.get_field("mcp").get_field("servers"), root.get_field("environment").get_field("env"))
    case.skip_unknown_fields(node, _CASE_KEYS)
    return case


def _read_turns(node: DocumentNode, case: EvalCase) -> None:
    turns = node.get_field("turns").list_items()
    if any(turn.get_field("capture", "respond") for turn in turns):
        raise UnsupportedError("a turn is computed from an earlier answer")
    prompts = [turn.get_field("content") for turn in turns] or [node.require_field("prompt")]
    case.set_turns([prompt.read_string() for prompt in prompts])
    for number, turn in enumerate(turns, start=1):
        condition = turn.get_field("post_condition")
        if condition.get_field("on_fail").value == "skip_remaining":
            case.skip_part(f"`post_condition` of turn {number}", "it only decides whether later turns are sent")
        else:
            with case.restrict_new_assertions(number):
                case.add_assertions(*_read_substring_rule(condition))


def _read_environment(
    environment: DocumentNode, node: DocumentNode, case: EvalCase, context: DefinitionContext
) -> None:
    case.setup_commands += [
        step.get_field("run").read_string() for step in environment.get_field("setup_steps").list_items()
    ]
    if fixture := node.get_field("repo_fixture"):
        context.add_input(case, fixture.read_string(), context.scope, ".")
    files = node.get_field("files")
    for path in files.read_mapping():
        add_inline_input(case, path, files.get_field(path).read_string())
    git = node.get_field("git")
    if git.get_field("init").read_bool():
        case.setup_commands.append("git init -q")
    for remote in git.get_field("remotes").list_items():
        name, url = remote.get_field("name").read_string(), remote.get_field("url").read_string()
        case.setup_commands.append(shlex.join(["git", "remote", "add", name, url]))
    if branch := git.get_field("checkout"):
        case.setup_commands.append(shlex.join(["git", "checkout", "-q", "-B", branch.read_string()]))
    if diff_path := git.get_field("apply_diff"):
        with case.require_support("`apply_diff`"):
            diff = context.read_text(diff_path.read_string(), context.scope)
            case.setup_commands.append(f"printf %s {shlex.quote(diff)} | git apply")


def _read_expect_section(node: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    case.add_assertions(*_read_substring_rule(node))
    for key in node.read_mapping():
        field = node.get_field(key)
        with case.skip_if_unsupported(f"`{key}`"):
            if key == "golden_file":
                case.add_assertions(build_equals_assertion(context.read_text(field.read_string(), context.scope)))
            elif key == "file_contains":
                for item in field.list_items():
                    path = normalize_workspace_path(item.require_field("path").read_string())
                    case.add_assertions(build_contains_assertion(item.get_field("content").read_string(), path=path))
            elif key not in ("must_contain", "must_not_contain"):
                case.add_assertions(*_read_rule(field, case, negated=False))


def _read_judge(judge: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    match judge.get_field("type").read_keyword():
        case "agent_judge":
            case.add_assertions(*map(build_prose_assertion, judge.get_field("criteria").read_strings()))
        case "script":
            case.add_assertions(_read_script_judge(judge.require_field("script_path"), context))
        case "rule_based":
            for key, negated in (("success", False), ("failure", True)):
                for rule in judge.get_field(key).list_limited_items(MAX_CHECKS_PER_CASE, "checks"):
                    _add_rule(rule, case, negated=negated)
        case "":
            pass
        case _:
            raise UnsupportedError(UNKNOWN_CHECK_TYPE)


def _read_script_judge(path_node: DocumentNode, context: DefinitionContext) -> Assertion:
    prefix = 'export EVAL_EXIT_CODE=0 EVAL_FINAL_MESSAGE="$(cat)"; '
    assertion = build_script_file_assertion(path_node, context, command_prefix=prefix)
    if "EVAL_TRANSCRIPT_PATH" in assertion.files[0].text:
        raise UnsupportedError("it reads skill-up's internal record of the run")
    return replace_label(assertion, f"`{path_node.read_string()}` succeeds")


def _add_rule(rule: DocumentNode, case: EvalCase, *, negated: bool) -> None:
    for key in rule.read_mapping():
        field = rule.get_field(key)
        turn = field.get_field("turn").read_int(0) if field.has_key("turn") else None
        with case.skip_if_unsupported(f"`{key}`"), case.restrict_new_assertions(turn):
            case.add_assertions(*_read_rule(field, case, negated=negated))


def _read_rule(node: DocumentNode, case: EvalCase, *, negated: bool) -> list[Assertion]:
    """Return the assertions that all hold if the rule in `node` matches or, with `negated`, if it does not."""
    match node.key:
        case "exit_code" if (node.read_int(0) == 0) != negated:
            return []  # Every replay is already checked for completion.
        case "output_contains" | "turn_response_contains" | "turn_response_not_contains":
            return _read_substring_rule(node, negated=negated)
        case "output_matches":
            return _read_pattern_rule(node, negated=negated)
        case "files_exist" | "files_not_exist":
            paths = [normalize_workspace_path(path) for path in node.read_strings()]
            _check_negatable(len(paths), negated=negated)
            return [build_path_exists_assertion(path, negated=negated != ("not" in node.key)) for path in paths]
        case "tool_called" | "tool_called_in_turn" | "tool_not_called_in_turn":
            name = case.resolve_tool_name(node.require_field("name").read_string(), require_declared=True)
            return [build_tool_used_assertion(name, node.get_field("args"), negated=negated != ("not" in node.key))]
        case _:
            raise UnsupportedError(UNKNOWN_CHECK_TYPE)


def _read_substring_rule(node: DocumentNode, *, negated: bool = False) -> list[Assertion]:
    required, alternatives, forbidden = (
        node.get_field(*keys).read_strings() for keys in (_ALL_KEYS, _ANY_KEYS, _NONE_KEYS)
    )
    _check_negatable(sum(map(bool, (required, alternatives, forbidden))), negated=negated)
    assertions = build_contains_all_assertions(required, negated=negated)
    if alternatives:
        assertions.append(build_contains_any_assertion(alternatives, negated=negated))
    if forbidden and negated:
        return [build_contains_any_assertion(forbidden)]
    return assertions + [build_contains_assertion(text, negated=True) for text in forbidden]


def _read_pattern_rule(node: DocumentNode, *, negated: bool) -> list[Assertion]:
    pattern_nodes = [(item, key == "not") for key in ("all", "not") for item in node.get_field(key).list_items()]
    if alternatives := node.get_field("any"):
        union = "|".join(f"(?:{pattern})" for pattern in alternatives.read_strings())
        pattern_nodes.append((alternatives._replace(value=union), False))
    _check_negatable(len(pattern_nodes), negated=negated)
    return [
        build_regex_assertion(item, PatternDialect.GO, negated=negated != is_forbidden)
        for item, is_forbidden in pattern_nodes
    ]


def _check_negatable(condition_count: int, *, negated: bool) -> None:
    if negated and condition_count > 1:
        raise UnsupportedError("it fails only if several conditions hold together")
