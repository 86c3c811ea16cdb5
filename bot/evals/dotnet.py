"""Reads the `scenarios` in an `eval.yaml` of the skill-validator of dotnet/skills."""

import re
from functools import partial

from bot.domain.tasks import PatternDialect
from bot.evals.assertion_builders import build_exists_assertion
from bot.evals.document_node import DocumentNode
from bot.evals.eval_case import MAX_CASES_PER_SKILL, MAX_CHECKS_PER_CASE, EvalCase
from bot.evals.input_files import DefinitionContext
from bot.evals.typed_assertions import read_checks, read_tool_constraints, read_typed_check
from bot.evals.workspace import normalize_workspace_path

_SCENARIO_KEYS = (
    "name description prompt setup assertions rubric expect_tools reject_tools expect_activation timeout".split()
)


def is_dotnet_document(root: DocumentNode) -> bool:
    """Return whether `root` has `scenarios` with a `prompt`. Other formats use the same list key."""
    return root.has_key("scenarios") and any(
        item.has_key("prompt") for item in root.get_field("scenarios").list_items()
    )


def read_dotnet_cases(root: DocumentNode, context: DefinitionContext) -> list[EvalCase]:
    scenarios = root.get_field("scenarios").list_limited_items(MAX_CASES_PER_SKILL, "scenarios")
    return context.read_cases(scenarios, partial(_read_scenario, context=context))


def _read_scenario(node: DocumentNode, context: DefinitionContext) -> EvalCase:
    case = EvalCase(context.path, node.get_field("name").read_label(), node.require_field("prompt").read_string())
    setup = node.get_field("setup")
    if setup.get_field("copy_test_files").read_bool():
        context.add_input(case, ".", context.directory)
    context.add_inputs(case, setup.get_field("files"), context.directory)
    case.setup_commands = setup.get_field("commands").read_strings()
    case.skip_unknown_fields(setup, ("copy_test_files", "files", "commands"))
    for item in node.get_field("assertions").list_limited_items(MAX_CHECKS_PER_CASE, "checks"):
        _read_assertion(item, case, context)
    read_checks(node.get_field("rubric"), case, context)
    read_tool_constraints(node.get_field("expect_tools"), node.get_field("reject_tools"), case)
    if node.get_field("expect_activation").read_bool():  # `false` only waives the requirement.
        case.should_trigger = True
    case.skip_unknown_fields(node, _SCENARIO_KEYS)
    return case


def _read_assertion(node: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    # The validator ignores case in the answer but not in files, and fails `file_not_contains` if the file is missing.
    check_type = node.require_field("type").read_keyword()
    has_own_flags = re.match(r"\(\?[ims]+\)", node.get_field("pattern").read_label())
    ignore_case = check_type.startswith("output_") and not has_own_flags
    # Of the available dialects, Python's is the closest to .NET's: `\b`, `\w` and `$` mean the same.
    read_typed_check(node, check_type, case, context, default_ignore_case=ignore_case, dialect=PatternDialect.PYTHON)
    if check_type == "file_not_contains":
        with case.skip_if_unsupported(check_type):
            path = normalize_workspace_path(node.require_field("path").read_string())
            case.add_assertions(build_exists_assertion(path))
