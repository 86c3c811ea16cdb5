"""Renders tasks as an `evals.json` that the user can commit."""

import json
from base64 import b64encode
from collections.abc import Iterable

from bot.domain.files import File
from bot.domain.tasks import Assertion, AssertionScope, AssertionType, Command, PatternDialect, Task, Tool

type _JsonObject = dict[str, object]

_TYPE_AND_VALUE_KEY = {
    AssertionType.CONTAINS: ("contains", "value"),
    AssertionType.REGEX: ("regex", "pattern"),
    AssertionType.TOOL_USED: ("tool_used", "tool"),
    AssertionType.TOOL_ORDER: ("tool_order", "tools"),
    AssertionType.FILE_EXISTS: ("file_exists", "path"),
    AssertionType.DIR_EXISTS: ("dir_exists", "path"),
    AssertionType.SCRIPT: ("command_succeeds", "command"),
}


def render_evals_json(skill_name: str, tasks: Iterable[Task]) -> str:
    """Serialize `tasks`. Reading the result produces equal tasks, with `is_drafted` false."""
    cases = [_encode_task(skill_name, task) for task in tasks]
    return json.dumps({"skill_name": skill_name, "evals": cases}, indent=2, ensure_ascii=False) + "\n"


def _encode_task(skill_name: str, task: Task) -> _JsonObject:
    case: _JsonObject = {"id": task.id.removeprefix(f"{skill_name}/"), "prompt": task.prompt}
    if task.is_trigger:
        return case | {"should_trigger": any(_expects_skill(assertion, skill_name) for assertion in task.assertions)}
    assertions = [assertion for assertion in task.assertions if assertion.type is not AssertionType.FINISHED]
    return case | _drop_empty_values(
        follow_ups=task.follow_ups,
        user_facts=task.user_facts,
        scenario=task.scenario,
        setup=task.setup_commands,
        context_files=task.context_paths,
        command_under_test=task.command,
        files=[_encode_file(file) for file in task.files],
        tools=[_encode_tool(tool) for tool in task.tools],
        commands=[_encode_command(command) for command in task.commands],
        assertions=[_encode_assertion(assertion) for assertion in assertions],
    )


def _expects_skill(assertion: Assertion, skill_name: str) -> bool:
    is_choice = assertion.type is AssertionType.SKILL_CHOSEN and not assertion.negated
    return is_choice and (not assertion.value or skill_name in assertion.value.splitlines())


def _encode_assertion(assertion: Assertion) -> _JsonObject | str:
    if assertion.type is AssertionType.PROSE:
        return assertion.value
    type_name, value_key = _TYPE_AND_VALUE_KEY[assertion.type]
    value = assertion.value.splitlines() if assertion.type is AssertionType.TOOL_ORDER else assertion.value
    return {"type": type_name, value_key: value} | _drop_empty_values(
        path=assertion.path,
        arguments=assertion.arguments,
        files=[_encode_file(file) for file in assertion.files],
        negate=assertion.negated,
        ignore_case=assertion.ignore_case,
        dialect=assertion.dialect is not PatternDialect.PYTHON and assertion.dialect,
        scope=assertion.scope is not AssertionScope.DEFAULT and assertion.scope,
        turn=assertion.turn,
        label=assertion.label,
    )


def _encode_file(file: File) -> _JsonObject:
    try:
        content = {"content": file.content.decode()}
    except UnicodeDecodeError:
        content = {"content_base64": b64encode(file.content).decode()}
    return {"path": file.path} | content | _drop_empty_values(executable=file.executable)


def _encode_tool(tool: Tool) -> _JsonObject:
    fields = _drop_empty_values(
        name=tool.name,
        description=tool.description,
        parameters=dict(tool.parameters),
        effect=tool.effect,
        live=tool.live,
    )
    return fields | _encode_response(tool.response)


def _encode_command(command: Command) -> _JsonObject:
    fields = _drop_empty_values(prefix=command.prefix, effect=command.effect, exit_code=command.exit_code)
    return fields | _encode_response(command.response)


def _encode_response(response: str | None) -> _JsonObject:
    return {} if response is None else {"response": response}


def _drop_empty_values(**fields: object) -> _JsonObject:
    return {key: value for key, value in fields.items() if value}
