"""Reads every dialect of `evals.json`, Referee's extensions to it, and trigger files."""

import re
from functools import partial

from bot.evals.assertion_builders import build_contains_assertion, build_regex_assertion
from bot.evals.document_node import DocumentNode
from bot.evals.errors import UnsupportedError
from bot.evals.eval_case import MAX_CASES_PER_SKILL, EvalCase, strip_plugin_prefix
from bot.evals.input_files import DefinitionContext
from bot.evals.tool_declarations import read_commands, read_tools
from bot.evals.typed_assertions import read_checks

_CASE_LIST_KEYS = """evals cases tests test_cases testCases eval_cases scenarios evaluations queries prompts tasks
    triggers trigger_evals""".split()
_SHOULD_TRIGGER_BY_LIST_KEY = {
    "should_trigger": True,
    "should_trigger_prompts": True,
    "should_not_trigger": False,
    "should_not_trigger_prompts": False,
}
_ID_KEYS = ("id", "name", "eval_id", "eval_name")
_PROMPT_KEYS = ("prompt", "question", "task", "input", "query", "user_prompt", "user_message", "user_input")
_MESSAGE_KEYS = ("content", "user", "message", "text", *_PROMPT_KEYS)
_TURN_KEYS = ("turns", "messages", "conversation")
_EXPECTED_OUTPUT_KEYS = ("expected_output", "ground_truth", "expected", "expected_result", "expected_outcome")
_CHECK_KEYS = ("assertions", "expectations", "expected_behavior", "expected_behaviors", "checks", "rubric", "criteria")
_NEGATED_BY_SUBSTRING_KEY = {"must_contain": False, "must_not_contain": True}
_FILE_KEYS = ("files", "input_files")
_TRIGGER_KEYS = ("should_trigger", "shouldTrigger", "skill_should_trigger")
_SKILL_KEYS = (*_TRIGGER_KEYS, "expected_skill", "skill", "skill_name", "skills")
_ENVIRONMENT_KEYS = (
    "tools",
    "commands",
    "follow_ups",
    "user_facts",
    "setup",
    "scenario",
    "context_files",
    "command_under_test",
)
_METADATA_KEYS = """description title notes note comment $comment reason rationale why trap tags category difficulty
    confidence metadata""".split()
_CASE_KEYS = frozenset().union(
    _ID_KEYS, _PROMPT_KEYS, _TURN_KEYS, _EXPECTED_OUTPUT_KEYS, _CHECK_KEYS, _NEGATED_BY_SUBSTRING_KEY, _FILE_KEYS,
    _SKILL_KEYS, _ENVIRONMENT_KEYS, _METADATA_KEYS,
)  # fmt: skip
_SENTENCE = re.compile(r"[A-Z][a-z]*[ ,]")


def is_evals_json_document(root: DocumentNode) -> bool:
    if isinstance(root.value, list):
        return any(
            item.has_key(*_PROMPT_KEYS, *_TURN_KEYS, *_TRIGGER_KEYS) for item in root.list_items()[:MAX_CASES_PER_SKILL]
        )
    return root.has_key(*_CASE_LIST_KEYS, *_PROMPT_KEYS, *_SHOULD_TRIGGER_BY_LIST_KEY)


def read_evals_json_cases(root: DocumentNode, context: DefinitionContext) -> list[EvalCase]:
    is_single_case = root.has_key(*_PROMPT_KEYS) and not root.has_key(*_CASE_LIST_KEYS)
    if isinstance(root.value, list) or is_single_case:
        return _read_case_list(root, context, EvalCase(context.path))
    if not is_evals_json_document(root):
        is_other_dialect = isinstance(root.value, dict) and any(
            isinstance(value, dict | list) and value for value in root.value.values()
        )
        create_error = root.create_skip_error if is_other_dialect else root.create_error
        raise create_error('has no cases; write them as {"evals": [...]}')
    defaults = _read_file_defaults(root, context)
    cases = []
    for key in _CASE_LIST_KEYS:
        list_node = root.get_field(key)
        if key == "evals" or isinstance(list_node.value, list):
            cases += _read_case_list(list_node, context, defaults)
    for field in root.list_unknown_fields((*_CASE_LIST_KEYS, *_SHOULD_TRIGGER_BY_LIST_KEY)):
        if any(item.has_key(*_PROMPT_KEYS) for item in field.list_items()):
            cases.append(EvalCase(context.path, skip_reason=f"the cases under `{field.keys[-1]}` are not read"))
    for key, should_trigger in _SHOULD_TRIGGER_BY_LIST_KEY.items():
        for case in _read_case_list(root.get_field(key), context, defaults):
            case.should_trigger = should_trigger
            cases.append(case)
    return cases


def _read_file_defaults(root: DocumentNode, context: DefinitionContext) -> EvalCase:
    """Return a case with the values that `root` declares for all of its cases."""
    defaults = EvalCase(context.path, declared_skill=_read_declared_skill(root))
    _read_tools_and_commands(root, defaults)
    for key in _CHECK_KEYS:
        if root.get_field(key):
            defaults.skip_part(f"the file's `{key}`", "checks are read only inside a case")
    return defaults


def _read_case_list(list_node: DocumentNode, context: DefinitionContext, defaults: EvalCase) -> list[EvalCase]:
    items = list_node.list_limited_items(MAX_CASES_PER_SKILL, "cases")
    return context.read_cases(items, partial(_read_case, context=context, defaults=defaults))


def _read_case(node: DocumentNode, context: DefinitionContext, defaults: EvalCase) -> EvalCase:
    if isinstance(node.value, str) and node.key != "evals":
        node = node._replace(value={"prompt": node.value})
    case = EvalCase(context.path, node.get_field(*_ID_KEYS).read_label())
    case.declared_skill = _read_declared_skill(node) or defaults.declared_skill
    case.tools, case.commands = defaults.tools, defaults.commands
    if node.has_key("tools", "commands"):
        _read_tools_and_commands(node, case)
    prompt_key = _read_conversation(node, case, context)
    _read_environment(node, case, context)
    for key in _CHECK_KEYS:
        if node.has_key(key):
            read_checks(node.get_field(key), case, context)
    _read_substring_lists(node, case)
    _read_expected_output(node.get_field(*_EXPECTED_OUTPUT_KEYS), case)
    case.skipped_checks += defaults.skipped_checks
    skill_key = _read_trigger_expectation(node, case, context)
    case.skip_unknown_fields(node, _CASE_KEYS | {prompt_key, skill_key})
    return case


def _read_conversation(node: DocumentNode, case: EvalCase, context: DefinitionContext) -> str:
    """Read the user's messages and the checks of single turns. Return the key that holds the prompt."""
    prompt_node = node.get_field(*_PROMPT_KEYS, *(["text"] if node.has_key(*_TRIGGER_KEYS) else []))
    turns = node.get_field(*_TURN_KEYS)
    turn_nodes = turns.list_items() if isinstance(turns.value, list) else []
    if not prompt_node and not turn_nodes and node.list_unknown_fields(_CASE_KEYS):
        raise node.create_skip_error("has no `prompt`")  # It is in another tool's dialect.
    if prompt_node.key != "prompt" and isinstance(prompt_node.value, dict | list):
        raise UnsupportedError(f"its `{prompt_node.key}` is not text")
    messages = [_read_user_message(turn) for turn in turn_nodes]
    if prompt_node or not messages:
        prompt = node.require_field(prompt_node.key).read_string()
        messages = messages if messages[:1] == [prompt] else [prompt, *messages]
    first_turn_number = len(messages) - len(turn_nodes) + 1
    case.set_turns(messages + [_read_user_message(item) for item in node.get_field("follow_ups").list_items()])
    for number, turn in enumerate(turn_nodes, start=first_turn_number):
        if isinstance(turn.value, dict):
            with case.restrict_new_assertions(number):
                read_checks(turn.get_field(*_CHECK_KEYS), case, context)
            case.skip_unknown_fields(turn, (*_CHECK_KEYS, *_MESSAGE_KEYS, *_METADATA_KEYS, "role", "turn", "id"))
    return prompt_node.key


def _read_user_message(node: DocumentNode) -> str:
    if isinstance(node.value, dict):
        if node.get_field("role").value not in (None, "user") or node.has_key("assistant"):
            raise UnsupportedError("it scripts messages that are not the user's")
        node = node.get_field(*_MESSAGE_KEYS)
    if isinstance(node.value, dict | list):
        raise UnsupportedError("it has a turn that is not text")
    return node.read_string()


def _read_environment(node: DocumentNode, case: EvalCase, context: DefinitionContext) -> None:
    """Read the inputs and the set-up. Other tools put objects and prose under the same keys, and those are skipped."""
    context.add_inputs(case, node.get_field(*_FILE_KEYS), context.scope)
    texts_by_key: dict[str, list[str]] = {}
    for key in ("user_facts", "scenario", "setup", "context_files", "command_under_test"):
        field = node.get_field(key)
        texts_by_key[key] = field.read_strings() if _is_string_list(field) else []
        if not _is_string_list(field):
            case.skip_part(f"`{key}`", "Referee reads it only as text or a list of texts")
    if any(map(_SENTENCE.match, texts_by_key["setup"])):
        case.skip_part("`setup`", "it is a sentence, not a shell command; describe the situation in `scenario`")
    else:
        case.setup_commands = texts_by_key["setup"]
    case.user_facts = "\n".join(texts_by_key["user_facts"])
    case.scenario = "\n".join(texts_by_key["scenario"])
    case.context_paths = texts_by_key["context_files"]
    case.command = "\n".join(texts_by_key["command_under_test"])


def _read_substring_lists(node: DocumentNode, case: EvalCase) -> None:
    for key, negated in _NEGATED_BY_SUBSTRING_KEY.items():
        for item in node.get_field(key).list_items():
            with case.skip_if_unsupported(f"`{key}`"):
                if item.has_key("regex"):
                    assertion = build_regex_assertion(item.get_field("regex"), None, negated=negated, ignore_case=True)
                elif isinstance(item.value, dict | list | bool):
                    raise UnsupportedError("Referee reads its items only as text or as `{regex: ...}`")
                else:
                    assertion = build_contains_assertion(item.read_string(), negated=negated, ignore_case=True)
                case.add_assertions(assertion)


def _read_trigger_expectation(node: DocumentNode, case: EvalCase, context: DefinitionContext) -> str:
    """Read which skill must be chosen. Return the key that names it."""
    case.read_should_trigger(node.get_field(*_TRIGGER_KEYS))
    expect = node.get_field("expect")
    key = "expected_skill"
    # Other dialects use `expect` for the answer, or for alternative skills, none of which is required.
    if node.has_key("expect") and _is_string_list(expect) and len(expect.list_items()) <= 1:
        names = map(strip_plugin_prefix, expect.read_strings())
        key = "expect" if all(map(context.file_index.is_skill_name, names)) else key
    if case.should_trigger is None and node.has_key(key):
        case.expected_skills = [strip_plugin_prefix(name) for name in node.get_field(key).read_strings()]
        case.forbids_other_skills = True
    return key


def _read_declared_skill(node: DocumentNode) -> str:
    name = node.get_field("skill_name", "skill").value
    return strip_plugin_prefix(name) if isinstance(name, str) else ""


def _read_tools_and_commands(node: DocumentNode, case: EvalCase) -> None:
    """Merge the tools and commands in `node` into `case`.

    Lists of strings are skipped: other runners use the same keys for allowed tools and for setup commands.
    """
    tools_node, commands_node = node.get_field("tools"), node.get_field("commands")
    if _is_string_list(tools_node):
        case.skip_fields(tools_node)
    else:
        tool_by_name = {tool.name: tool for tool in (*case.tools, *read_tools(tools_node))}
        case.tools = list(tool_by_name.values())
    if _is_string_list(commands_node):
        case.skip_fields(commands_node)
    else:
        command_by_prefix = {command.prefix: command for command in (*case.commands, *read_commands(commands_node))}
        case.commands = list(command_by_prefix.values())


def _is_string_list(node: DocumentNode) -> bool:
    return all(isinstance(item.value, str) for item in node.list_items())


def _read_expected_output(node: DocumentNode, case: EvalCase) -> None:
    if isinstance(node.value, dict | bool) or any(isinstance(item.value, dict) for item in node.list_items()):
        case.skip_part(f"`{node.key}`", "Referee reads it only as text")
    else:
        case.expected_output = "\n".join(node.read_strings())
