"""Reads checks of the form `{"type": ...}`, in Referee's syntax and under the aliases that other formats use."""

import json
import re
from dataclasses import replace

from bot.domain.tasks import Assertion, AssertionScope, PatternDialect
from bot.evals.assertion_builders import (
    build_prose_assertion,
    build_tool_used_assertion,
    describe_tool_use,
    replace_label,
    restrict_to_turn,
)
from bot.evals.check_readers import (
    COMPLETION_TYPES,
    PATTERN_KEYS,
    READER_BY_TYPE,
    STATEMENT_KEYS,
    SUBSTRING_KEYS,
    TypedCheck,
)
from bot.evals.document_node import DocumentNode
from bot.evals.errors import UNKNOWN_CHECK_TYPE, UnsupportedError
from bot.evals.eval_case import MAX_CHECKS_PER_CASE, EvalCase
from bot.evals.input_files import DefinitionContext

_GENERIC_KEYS = """type id name label description text message reason notes category weight severity priority critical
    timeout negate negated ignore_case case_sensitive case_insensitive flags dialect scope turn""".split()
_ANSWER_TARGETS = ("output", "response", "answer", "last_message")
_NEGATION_PREFIX = re.compile(r"(?<![a-z])(?:does_not|not|no)_")
_TYPE_BY_ALIAS = {
    "must": "contains",
    "must_not": "not_contains",
    "must_contain": "contains",
    "must_not_contain": "not_contains",
    "must_match": "regex",
    "must_not_match": "not_regex",
}


def read_checks(list_node: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    """Add the prose statements and the typed checks in `list_node` to `case`."""
    for node in list_node.list_limited_items(MAX_CHECKS_PER_CASE, "checks"):
        if node.has_key("type"):
            read_typed_check(node, node.get_field("type").read_string(), case, context)
            continue
        with case.skip_if_unsupported("a statement"):
            if isinstance(node.value, dict):
                _read_untyped_check(node, case)
            elif node.read_string().strip():
                case.add_assertions(build_prose_assertion(node.read_string()))


def read_typed_check(
    node: DocumentNode,
    raw_type: str,
    case: EvalCase,
    context: DefinitionContext,
    *,
    default_ignore_case: bool = False,
    dialect: PatternDialect | None = None,
) -> None:
    """Add the check in `node`, whose type is written as `raw_type`, to `case`."""
    snake_case_type = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", raw_type.strip()).lower()
    snake_case_type = _TYPE_BY_ALIAS.get(snake_case_type, snake_case_type)
    type_name = _NEGATION_PREFIX.sub("", snake_case_type)
    has_negation_prefix = type_name != snake_case_type
    negated = has_negation_prefix != node.get_field("negate", "negated").read_bool()
    ignore_case = _read_ignore_case(node, default_ignore_case or type_name.startswith(("icontains", "output_contains")))
    label = _read_label(node)
    with case.skip_if_unsupported(f'{raw_type} "{label}"' if label else raw_type):
        if _is_categorized_statement(node) and type_name not in COMPLETION_TYPES:
            case.add_assertions(_read_categorized_statement(node, type_name))
            return
        if type_name not in READER_BY_TYPE:
            raise UnsupportedError(UNKNOWN_CHECK_TYPE)
        reader = READER_BY_TYPE[type_name]
        for field in node.list_unknown_fields((*_GENERIC_KEYS, *reader.known_keys)):
            if field.key != "target" or field.value not in _ANSWER_TARGETS:
                raise UnsupportedError(f"Referee does not read its `{field.keys[-1]}`")
        if dialect_node := node.get_field("dialect"):
            dialect = PatternDialect(dialect_node.read_choice(tuple(PatternDialect)))
        check = TypedCheck(node, case, context, type_name, negated, ignore_case, dialect)
        assertions = [replace(assertion, scope=_read_scope(node)) for assertion in reader.read_assertions(check)]
        if turn := node.get_field("turn").read_int(0):
            assertions = [restrict_to_turn(assertion, turn, len(case.follow_ups) + 1) for assertion in assertions]
        if len(assertions) == 1:
            assertions = [replace_label(assertions[0], label)]
        case.add_assertions(*assertions)


def read_tool_constraints(required_tools: DocumentNode, forbidden_tools: DocumentNode, case: EvalCase) -> None:
    """Add a check for each listed tool that `case` offers, and skip the rest: the lists name another agent's tools."""
    for list_node, negated in ((required_tools, False), (forbidden_tools, True)):
        for item in list_node.list_limited_items(MAX_CHECKS_PER_CASE, "checks"):
            is_mapping = isinstance(item.value, dict)
            name_node = item.require_field("name", "tool") if is_mapping else item
            raw_name = name_node.read_string()
            with case.skip_if_unsupported(describe_tool_use(raw_name, negated=negated)):
                if is_mapping and item.list_unknown_fields(("name", "tool")):
                    raise UnsupportedError("it has conditions on the call that Referee does not read")
                tool_name = case.resolve_tool_name(raw_name, require_declared=True)
                case.add_assertions(build_tool_used_assertion(tool_name, negated=negated))


def _read_scope(node: DocumentNode) -> AssertionScope:
    scope_node = node.get_field("scope")
    if scope_node and scope_node.value not in tuple(AssertionScope):
        raise UnsupportedError(f"its `scope` is not one of: {', '.join(AssertionScope)}")
    return AssertionScope(scope_node.value or AssertionScope.DEFAULT)


def _read_ignore_case(node: DocumentNode, default: bool) -> bool:
    ignore_case = node.get_field("ignore_case", "case_insensitive").read_bool(default)
    return not node.get_field("case_sensitive").read_bool(default=not ignore_case)


def _read_label(node: DocumentNode) -> str:
    label_keys = ["label", "description"]
    if node.get_field(*SUBSTRING_KEYS, *PATTERN_KEYS):  # Otherwise `text` can be the substring to search for.
        label_keys.append("text")
    return node.get_field(*label_keys).read_label()


def _is_categorized_statement(node: DocumentNode) -> bool:
    """Return whether `node` has only a sentence. Many files use `type` as a category, such as "quality"."""
    statement = node.get_field(*STATEMENT_KEYS).value
    if not isinstance(statement, str) or len(statement.split()) <= 2:
        return False
    if node.list_unknown_fields((*_GENERIC_KEYS, *STATEMENT_KEYS)):
        return False
    return not node.get_field("negate", "negated").read_bool()


def _read_categorized_statement(node: DocumentNode, type_name: str) -> Assertion:
    if "contains" in type_name and node.get_field("text"):
        raise UnsupportedError("its `text` could be a statement or a substring to find; write a substring as `value`")
    return build_prose_assertion(node.get_field(*STATEMENT_KEYS).read_string())


def _read_untyped_check(node: DocumentNode, case: EvalCase) -> None:
    statement = node.get_field(*STATEMENT_KEYS, "name")
    keys = list(node.value)
    if isinstance(statement.value, str) and statement:
        case.add_assertions(build_prose_assertion(statement.read_string()))
    elif len(keys) == 1 and " " in keys[0]:  # YAML parses the sentence `- Says this: that` as a mapping.
        field = node.get_field(keys[0])
        text = json.dumps(field.value) if isinstance(field.value, bool | list | dict) else field.read_string()
        case.add_assertions(build_prose_assertion(f"{keys[0]}: {text}"))
    elif node:
        case.skip_part(json.dumps(node.value, ensure_ascii=False), "it has no `type` and no `text`")
