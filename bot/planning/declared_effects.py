"""The side-effect classes of a task's tools and commands, and the rule that a pull request cannot downgrade them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.domain.digest import compute_digest
from bot.domain.side_effects import Effect
from bot.domain.tasks import Command, Task, Tool
from bot.effects.command_classifier import classify_command, classify_tool

type _Mock = Tool | Command


def declares_hard_call(task: Task) -> bool:
    return any(_resolve_effect(mock).is_hard for mock in _list_mocks(task))


def compute_mocks_digest(task: Task) -> str:
    """Digest the tools and commands of `task`. A tool's declared effect and an equal default digest the same."""
    return compute_digest([replace(tool, effect=_resolve_effect(tool)) for tool in task.tools], task.commands)


def collect_effects(tasks: Sequence[Task]) -> Mapping[str, Effect]:
    """Map each tool name and command prefix in `tasks` to its effect. A blocking effect takes precedence."""
    declarations = dict.fromkeys(
        (_get_name(mock), _resolve_effect(mock)) for task in tasks for mock in _list_mocks(task)
    )
    return dict(sorted(declarations, key=lambda declaration: _is_blocking(declaration[1])))


def find_downgraded_calls(parent_task: Task, head_task: Task) -> tuple[str, ...]:
    """Return the sorted tool names and command prefixes that are blocking in `parent_task` but not in `head_task`."""
    head_names = {_get_name(mock) for mock in _list_mocks(head_task)}
    non_blocking_head_names = head_names - _collect_blocking_names(head_task)
    return tuple(sorted(_collect_blocking_names(parent_task) & non_blocking_head_names))


def restore_downgraded_effects(task: Task, base_effects: Mapping[str, Effect]) -> Task:
    """Return `task` with each downgraded effect reset to that in `base_effects`, or else to the classifier's."""
    tools = tuple(_restore_tool_effect(tool, base_effects) for tool in task.tools)
    commands = tuple(_restore_command_effect(command, base_effects) for command in task.commands)
    return replace(task, tools=tools, commands=commands)


def _restore_tool_effect(tool: Tool, base_effects: Mapping[str, Effect]) -> Tool:
    minimum_effect = base_effects.get(tool.name) or classify_tool(tool.name)
    if _is_blocking(minimum_effect) and not _is_blocking(_resolve_effect(tool)):
        return replace(tool, effect=minimum_effect)
    return tool


def _restore_command_effect(command: Command, base_effects: Mapping[str, Effect]) -> Command:
    effect = _resolve_effect(command)
    if _is_blocking(effect) or base_effects.get(command.prefix) == effect:
        return command
    matching_prefixes = [prefix for prefix in base_effects if f"{command.prefix} ".startswith(f"{prefix} ")]
    if not matching_prefixes:
        return replace(command, effect=None)  # a prefix can match calls of any class, so each call is classified
    return replace(command, effect=base_effects[max(matching_prefixes, key=len)])


def _list_mocks(task: Task) -> Sequence[_Mock]:
    return [*task.tools, *task.commands]


def _collect_blocking_names(task: Task) -> set[str]:
    return {_get_name(mock) for mock in _list_mocks(task) if _is_blocking(_resolve_effect(mock))}


def _get_name(mock: _Mock) -> str:
    return mock.name if isinstance(mock, Tool) else mock.prefix


def _resolve_effect(mock: _Mock) -> Effect:
    if mock.effect:
        return mock.effect
    if isinstance(mock, Tool):
        return classify_tool(mock.name)
    return classify_command(mock.prefix.split() or [""]).effect


def _is_blocking(effect: Effect) -> bool:
    return effect.is_hard and effect is not Effect.UNCLASSIFIED
