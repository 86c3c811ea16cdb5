"""Reads the `assert` list of a promptfoo test."""

import csv
import re
from collections.abc import Callable
from dataclasses import replace

from bot.domain.tasks import Assertion, PatternDialect
from bot.evals.assertion_builders import (
    build_contains_all_assertions,
    build_contains_any_assertion,
    build_equals_assertion,
    build_prose_assertion,
    build_regex_assertion,
    build_starts_with_assertion,
)
from bot.evals.document_node import DocumentNode
from bot.evals.errors import UNKNOWN_CHECK_TYPE, UnsupportedError
from bot.evals.eval_case import MAX_CHECKS_PER_CASE, EvalCase, strip_plugin_prefix
from bot.evals.input_files import DefinitionContext

FILE_PREFIX = "file://"

_STATEMENT_BY_TYPE = {
    "llm-rubric": "{}",
    "g-eval": "{}",
    "model-graded-closedqa": "{}",
    "factuality": "The answer is factually consistent with this reference: {}",
    "model-graded-factuality": "The answer is factually consistent with this reference: {}",
}
_TEXT_TYPE = re.compile(r"i?contains(?:-any|-all)?|equals|starts-with|regex")
_CSV_ASSERTION = re.compile(r"([a-z][a-z-]*)(?:\([0-9.]+\))?:\s*(.*)|((?:not-)?(?:is|contains)-[a-z]+)", re.DOTALL)


def read_promptfoo_assertions(
    list_node: DocumentNode, case: EvalCase, context: DefinitionContext, render_text: Callable[[str], str]
) -> None:
    for node in list_node.list_limited_items(MAX_CHECKS_PER_CASE, "checks"):
        raw_type = node.get_field("type", "$ref").read_keyword()
        with case.skip_if_unsupported(f"{raw_type} {node.get_field('metric').read_label()}".strip()):
            if node.get_field("weight").value == 0:
                raise UnsupportedError("its weight is 0, so it always passes")
            if node.get_field("transform"):
                raise UnsupportedError("it grades the output of a `transform`, which Referee does not run")
            check_type, negated = raw_type.removeprefix("not-"), raw_type.startswith("not-")
            value = node.get_field("value")
            if raw_type == "assert-set":
                if node.get_field("threshold").value not in (None, 1):
                    raise UnsupportedError("only a share of its assertions must pass, and each check counts by itself")
                read_promptfoo_assertions(node.get_field("assert"), case, context, render_text)
            elif check_type == "skill-used" and not isinstance(value.value, dict):
                skill_names = case.forbidden_skills if negated else case.expected_skills
                skill_names += map(strip_plugin_prefix, value.read_strings())
            elif check_type in _STATEMENT_BY_TYPE or _TEXT_TYPE.fullmatch(check_type):
                texts = [_render_value(item, context, render_text) for item in value.list_items()]
                if not texts:
                    raise UnsupportedError("it has no `value`")
                case.add_assertions(*_build_assertions(check_type, value, texts, negated=negated))
            elif check_type in ("javascript", "python", "ruby"):
                raise UnsupportedError("Referee does not run promptfoo's code assertions")
            else:
                raise UnsupportedError(UNKNOWN_CHECK_TYPE)


def convert_csv_row(row: DocumentNode) -> DocumentNode:
    """Return the test that `row` stands for. Its `__expected` columns are assertions, and the rest are variables."""
    assertions = []
    for name, cell in row.read_mapping().items():
        if name.startswith("__expected") and cell.strip():
            match = _CSV_ASSERTION.fullmatch(cell.strip())
            check_type, value = (match[1] or match[3], match[2]) if match else ("equals", cell.strip())
            if cell.startswith(FILE_PREFIX):
                check_type = "javascript"
            assertions.append({"type": "llm-rubric" if check_type == "grade" else check_type, "value": value})
    variables = {name: cell for name, cell in row.read_mapping().items() if not name.startswith("__")}
    test = {"description": row.get_field("__description").value, "vars": variables, "assert": assertions}
    return row._replace(value=test)


def _render_value(node: DocumentNode, context: DefinitionContext, render_text: Callable[[str], str]) -> str:
    if isinstance(node.value, dict | list | bool):
        raise UnsupportedError("its `value` is not text")
    text = node.read_string()
    if not text.startswith(FILE_PREFIX):
        return render_text(text)
    if not text.endswith((".txt", ".md")):
        raise UnsupportedError(f"Referee does not evaluate {text}")
    return context.read_text(text.removeprefix(FILE_PREFIX), context.directory).strip()


def _build_assertions(check_type: str, value: DocumentNode, texts: list[str], *, negated: bool) -> list[Assertion]:
    if check_type in _STATEMENT_BY_TYPE:
        prefix = "This is not true of the answer: " if negated else ""
        return [build_prose_assertion(prefix + _STATEMENT_BY_TYPE[check_type].format(text)) for text in texts]
    is_list = isinstance(value.value, list)
    if check_type.endswith(("-any", "-all")):
        if not is_list:
            texts = [text.strip() for row in csv.reader(texts[0].splitlines(), skipinitialspace=True) for text in row]
    elif is_list:
        raise UnsupportedError("its `value` is not text")
    ignore_case = check_type.startswith("i")
    match check_type:
        case "regex":
            return [build_regex_assertion(value._replace(value=texts[0]), PatternDialect.JAVASCRIPT, negated=negated)]
        case "starts-with":
            return [build_starts_with_assertion(texts[0], negated=negated)]
        case "equals":  # promptfoo does not strip the answer.
            return [replace(build_equals_assertion(texts[0], negated=negated), value=rf"\A{re.escape(texts[0])}\Z")]
        case "contains-any" | "icontains-any":
            return [build_contains_any_assertion(texts, negated=negated, ignore_case=ignore_case)]
        case _:
            return build_contains_all_assertions(texts, negated=negated, ignore_case=ignore_case)
