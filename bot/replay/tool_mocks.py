"""Mocks for a task's tools and for external commands. Every harness sends those calls here."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from time import monotonic
from typing import Any

from bot.domain.digest import compute_digest
from bot.domain.replays import Call, UserMessage
from bot.domain.tasks import Command, Task, Tool
from bot.effects.call_targets import extract_call_target
from bot.effects.command_classifier import EXTERNAL_COMMANDS, classify_command, classify_tool, downgrade_guessed_effect
from bot.llm.response_parsing import replace_lone_surrogates
from bot.replay.argument_validation import validate_arguments
from bot.replay.simulator import CallResponse, Simulator

INVALID_CALL_NAME = "invalid_call"  # A rejected call has no effect, so it is not recorded under its tool's name.
MAX_CALLS_PER_REPLAY = 200  # Each call may cost a simulation.
MAX_RECORDED_STDIN_BYTES = 4_000
_REJECTED_TOP_LEVEL_KEYWORDS = ("anyOf", "oneOf", "allOf", "not", "enum", "const")


def encode_tool_name(name: str) -> str:
    """Return `name` in the form that providers accept: up to 64 ASCII letters, digits, `_` and `-`.

    For example, `github.comment` becomes `github__comment`.
    """
    encoded_name = name.replace(".", "__")
    if re.fullmatch(r"[\w-]{1,64}", encoded_name, re.ASCII):
        return encoded_name
    return re.sub(r"\W", "_", encoded_name, flags=re.ASCII)[:55] + compute_digest(name)[:8]


def serialize_arguments(arguments: object) -> str:
    """Return `arguments` as JSON with sorted keys and no lone surrogates."""
    return replace_lone_surrogates(json.dumps(arguments, sort_keys=True, ensure_ascii=False))


class ToolMockDispatcher:
    """Classifies, answers and records the calls of one replay, without executing any of them."""

    def __init__(self, task: Task, live_bodies: Mapping[str, str], simulator: Simulator) -> None:
        self._task = task
        self._live_bodies = live_bodies
        self._simulator = simulator
        self._history: list[tuple[Call, CallResponse]] = []
        self.tools: Mapping[str, Tool] = {encode_tool_name(tool.name): _normalize_schema(tool) for tool in task.tools}
        self.declared_prefixes = tuple(command.prefix for command in task.commands)  # The sandbox intercepts these.
        self.steps: list[str | Call | UserMessage] = []  # The harness adds messages, and calls of the agent's tools.
        self.simulation_seconds = 0.0  # Excluded from the agent's timeout.

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Record a call of the tool whose encoded name is `name`, and return its result. Raises ProviderError."""
        if name not in self.tools:
            return self.reject_call(name, arguments, "there is no such tool")
        tool = self.tools[name]
        if error_message := validate_arguments(tool.parameters, dict(arguments)):
            return self.reject_call(name, arguments, error_message)
        call = Call(
            tool=tool.name,
            arguments=serialize_arguments(arguments),
            result="",
            effect=tool.effect or downgrade_guessed_effect(classify_tool(tool.name)),
            target=extract_call_target(dict(arguments)),
            live=bool(tool.live),
        )
        output = self._live_bodies[tool.live] if tool.live else tool.response
        response = await self._complete_call(call, tool.description, None if output is None else CallResponse(output))
        return response.output

    async def handle_external_command(self, argv: Sequence[str], stdin: bytes) -> tuple[str, int]:
        """Record the external command `argv`, and return its output and exit code. Raises ProviderError."""
        call, command_mock = self._build_command_call(argv, stdin)
        declared_response = None
        if command_mock.response is not None:
            declared_response = CallResponse(command_mock.response, command_mock.exit_code)
        description = "A shell command."
        if command_mock.exit_code:
            description = f"A shell command, which fails with exit code {command_mock.exit_code}."
        response = await self._complete_call(call, description, declared_response)
        return response.output, command_mock.exit_code or response.exit_code

    def record_local_command(self, argv: Sequence[str]) -> None:
        """Record the git command `argv`, which really runs, in a repository inside the sandbox."""
        self.steps.append(self._build_command_call(argv, b"")[0])

    def reject_call(self, name: str, arguments: object, reason: str) -> str:
        """Record a malformed call of the tool `name`, and return the error message for the agent."""
        result = f"Error: {reason}."
        self.steps.append(Call(INVALID_CALL_NAME, serialize_arguments({"name": name, "arguments": arguments}), result))
        return result

    def _build_command_call(self, argv: Sequence[str], stdin: bytes) -> tuple[Call, Command]:
        """Return the record of the command `argv`, without a result, and the task's mock for it."""
        argv = [PurePosixPath(argv[0]).name, *argv[1:]]
        classification = classify_command(argv)
        command_mock = self._find_command_mock(argv, classification.tool)
        arguments = {"command": shlex.join(argv)}
        if stdin:
            arguments["stdin"] = stdin[:MAX_RECORDED_STDIN_BYTES].decode(errors="replace")
        effect = classification.effect
        if argv[0] not in EXTERNAL_COMMANDS:  # No rule knows this program, so the class comes from its verbs alone.
            effect = downgrade_guessed_effect(effect)
        call = Call(
            tool=classification.tool,
            arguments=serialize_arguments(arguments),
            result="",
            effect=command_mock.effect or effect,
            target=classification.target,
        )
        return call, command_mock

    def _find_command_mock(self, argv: Sequence[str], command_name: str) -> Command:
        """Return the task's command with the longest prefix of `argv` or of `command_name`, or else a default one.

        `command_name` is the command without its leading options.
        """
        matching_commands = []
        for command in self._task.commands:
            prefix_words = command.prefix.split()
            if prefix_words in (argv[: len(prefix_words)], command_name.split()[: len(prefix_words)]):
                matching_commands.append(command)
        return max(matching_commands, key=lambda command: len(command.prefix), default=Command(""))

    async def _complete_call(self, call: Call, description: str, response: CallResponse | None) -> CallResponse:
        """Record `call` and return its response: `response`, or a simulated one if that is None."""
        if response is None and len(self._history) >= MAX_CALLS_PER_REPLAY:
            response = CallResponse(f"Error: more than {MAX_CALLS_PER_REPLAY} calls.", exit_code=1)
        elif response is None:
            start_time = monotonic()
            response = await self._simulator.simulate_call(call, description, self._history)
            self.simulation_seconds += monotonic() - start_time
            call = replace(call, simulated=True)
        self._history.append((call, response))
        self.steps.append(replace(call, result=response.output))
        return response


def _normalize_schema(tool: Tool) -> Tool:
    """Return `tool` with an object schema, without the top-level keywords that providers reject."""
    schema = {key: value for key, value in tool.parameters.items() if key not in _REJECTED_TOP_LEVEL_KEYWORDS}
    return replace(tool, parameters={"type": "object", "properties": {}} | schema | {"type": "object"})
