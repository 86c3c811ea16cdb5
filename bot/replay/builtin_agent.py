"""The built-in agent: a tool-calling loop around one model. Its version is `harness.BUILTIN_VERSION`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from bot.domain.errors import ContextOverflowError
from bot.domain.policy import Policy
from bot.domain.replays import StopReason
from bot.domain.tasks import Tool
from bot.replay.agent_model import get_provider_stop_reason
from bot.replay.builtin_tools import BuiltinTools
from bot.replay.prompts import build_skill_prompt, build_task_prompt, get_catalog_description
from bot.replay.session import ReplaySession
from bot.replay.skill_choice import MAX_TRIGGER_STEPS, is_choice_final, is_choice_only_task
from bot.replay.skill_loading import load_skill
from bot.replay.tool_mocks import ToolMockDispatcher, serialize_arguments


@dataclass(frozen=True)
class BuiltinAgent:
    policy: Policy

    async def run_task(self, session: ReplaySession) -> tuple[str, StopReason]:
        conversation = _Conversation(session, self.policy, await _build_instructions(session))
        user_text: str | None = build_task_prompt(session.task)
        answer, stop_reason = "", StopReason.FINISHED
        while user_text is not None:
            try:
                answer, stop_reason = await conversation.run_turn(user_text)
            except ContextOverflowError:
                return "", StopReason.OUT_OF_CONTEXT
            if stop_reason is not StopReason.FINISHED:
                break
            user_text = await session.request_user_turn(answer)
        return answer, stop_reason


class _Conversation:
    def __init__(self, session: ReplaySession, policy: Policy, instructions: str) -> None:
        self._session = session
        self._policy = policy
        self._instructions = instructions
        self._tools = BuiltinTools(session)
        self._tool_definitions = [_build_tool_definition(*item) for item in self._tools.offered_tools.items()]
        self._messages: list[ModelMessage] = []
        self._elapsed_seconds = 0.0  # in the current turn

    async def run_turn(self, user_text: str) -> tuple[str, StopReason]:
        """Alternate model requests and tool calls, within the policy's limits for one turn.

        Return the agent's answer to `user_text` and the reason that it stopped.
        """
        task = self._session.task
        self._add_request([UserPromptPart(user_text)])
        self._elapsed_seconds = 0.0
        for step_number in range(1, self._policy.steps + 1):
            timed_response = await self._session.model.send_request(self._messages, self._tool_definitions)
            self._elapsed_seconds += timed_response.duration_seconds
            response = timed_response.response
            text = (response.text or "").strip()
            if stop_reason := get_provider_stop_reason(task, response):
                return text, stop_reason

            if not response.tool_calls:
                self._messages.append(response)
                return text, StopReason.OUT_OF_TIME if self._has_timed_out() else StopReason.FINISHED

            if text:
                self._session.tool_mocks.steps.append(text)
            await self._execute_tool_calls(response)
            if self._has_timed_out():
                return "", StopReason.OUT_OF_TIME
            is_last_trigger_step = is_choice_only_task(task) and step_number == MAX_TRIGGER_STEPS
            if is_last_trigger_step or is_choice_final(task, self._session.chosen_skills):
                return "", StopReason.FINISHED
        return "", StopReason.OUT_OF_STEPS

    async def _execute_tool_calls(self, response: ModelResponse) -> None:
        """Execute the calls of `response` until the turn times out, and add them and their results to the history."""
        tool_mocks = self._session.tool_mocks
        tool_results = []
        for call in response.tool_calls:
            start_time = monotonic() - tool_mocks.simulation_seconds
            tool_results.append(await _execute_tool_call(call, self._tools, tool_mocks))
            self._elapsed_seconds += monotonic() - tool_mocks.simulation_seconds - start_time
            if self._has_timed_out():
                break
        self._messages.append(response)
        self._add_request(tool_results)

    def _add_request(self, parts: Sequence[UserPromptPart | ToolReturnPart]) -> None:
        self._messages.append(ModelRequest(parts, instructions=self._instructions))

    def _has_timed_out(self) -> bool:
        return self._elapsed_seconds > self._policy.timeout


def _build_tool_definition(name: str, tool: Tool) -> ToolDefinition:
    return ToolDefinition(
        name=name, description=tool.description, parameters_json_schema=dict(tool.parameters), strict=False
    )


async def _build_instructions(session: ReplaySession) -> str:
    """Return the system prompt. For most skills it is the same in every task, so providers' prefix caches hit."""
    lines = ["You are a helpful assistant."]
    if skill := session.skills.loaded:
        lines += ["Follow this skill.", build_skill_prompt(skill, await load_skill(skill, session))]
    if catalog := session.skills.catalog:
        lines.append("When one of these skills fits the request, first load it with load_skill:")
        lines += [f"- {skill.name}: {' '.join(get_catalog_description(skill).split())}" for skill in catalog]
    return "\n".join(lines)


async def _execute_tool_call(
    call: ToolCallPart, builtin_tools: BuiltinTools, tool_mocks: ToolMockDispatcher
) -> ToolReturnPart:
    arguments = _parse_arguments(call) or {}
    if isinstance(arguments, dict):
        result = await builtin_tools.call_tool(call.tool_name, arguments)
    else:
        result = tool_mocks.reject_call(call.tool_name, arguments, "the arguments must be a JSON object")
        call.args = {}  # Providers reject a message history that contains invalid JSON.
    return ToolReturnPart(call.tool_name, result, call.tool_call_id)


def _parse_arguments(call: ToolCallPart) -> object:
    """Return `call.args` as a JSON value without lone surrogates, or unchanged if it is not valid JSON."""
    try:
        arguments = json.loads(call.args) if isinstance(call.args, str) else call.args
        return json.loads(serialize_arguments(arguments))
    except ValueError, RecursionError:
        return call.args
