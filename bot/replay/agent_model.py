"""The agent's model requests in one replay. Every harness sends them here."""

import json
from collections.abc import Sequence

lazy from pydantic_ai.messages import ModelMessage, ModelResponse, ModelResponsePart, ToolCallPart
lazy from pydantic_ai.settings import ModelSettings
lazy from pydantic_ai.tools import ToolDefinition

from bot.domain.policy import Policy
from bot.domain.replays import StopReason
from bot.domain.tasks import Task
from bot.domain.usage import Usage, UsageCallback
from bot.llm.registry import ModelRegistry
from bot.replay.skill_choice import is_choice_only_task
lazy from bot.llm.client import TimedResponse

MAX_TOOL_COUNT = 128  # OpenAI rejects a request with more.
OVERFLOW_TOOL_NAME = "call_other_tool"


class AgentModel:
    def __init__(self, models: ModelRegistry, policy: Policy, record_usage: UsageCallback) -> None:
        self._models = models
        self._policy = policy
        self._record_usage = record_usage
        self.token_count = 0  # Failed attempts are excluded from both counts.
        self.call_count = 0

    async def send_request(self, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]) -> TimedResponse:
        """Return the model's response to `messages`. Raises ProviderError.

        If `tools` exceed MAX_TOOL_COUNT, the last ones are offered through one tool that takes their name.
        """
        last_usage = Usage()

        def record_usage(usage: Usage) -> None:
            nonlocal last_usage
            last_usage = usage
            self._record_usage(usage)

        has_overflow = len(tools) > MAX_TOOL_COUNT
        if has_overflow:
            tools = [*tools[: MAX_TOOL_COUNT - 1], _define_overflow_tool(tools[MAX_TOOL_COUNT - 1 :])]
        settings = build_model_settings(self._policy)
        timed_response = await self._models.send_request(messages, record_usage, settings, tools)
        self.token_count += last_usage.tokens
        self.call_count += 1
        if has_overflow:
            timed_response.response.parts = [_unwrap_overflow_call(part) for part in timed_response.response.parts]
        return timed_response


def build_model_settings(policy: Policy) -> ModelSettings:
    settings = ModelSettings(cache=True)  # Marks cache points in the prompt, for the providers that require them.
    if policy.temperature is not None:
        settings["temperature"] = policy.temperature
    if policy.max_tokens is not None:
        settings["max_tokens"] = policy.max_tokens
    return settings


def get_provider_stop_reason(task: Task, response: ModelResponse) -> StopReason | None:
    """Return the replay's stop reason if the provider truncated or filtered `response`, or else None."""
    if response.finish_reason == "length":
        return StopReason.FINISHED if is_choice_only_task(task) else StopReason.OUT_OF_CONTEXT
    if response.finish_reason == "content_filter":
        return StopReason.REFUSED
    return None


def _define_overflow_tool(tools: Sequence[ToolDefinition]) -> ToolDefinition:
    lines = [f"{tool.name}: {tool.description or ''} {json.dumps(tool.parameters_json_schema)}" for tool in tools]
    properties = {
        "name": {"type": "string", "enum": [tool.name for tool in tools], "description": "\n".join(lines)},
        "arguments": {"type": "object"},
    }
    return ToolDefinition(
        name=OVERFLOW_TOOL_NAME,
        description="Call one of the tools that `name` lists.",
        parameters_json_schema={"type": "object", "properties": properties, "required": ["name"]},
        strict=False,
    )


def _unwrap_overflow_call(part: ModelResponsePart) -> ModelResponsePart:
    if not isinstance(part, ToolCallPart) or part.tool_name != OVERFLOW_TOOL_NAME:
        return part
    match part.args_as_dict():
        case {"name": str(name), **fields}:
            return ToolCallPart(name, json.dumps(fields.get("arguments") or {}), part.tool_call_id)
    return part
