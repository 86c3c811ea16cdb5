"""Measures the tokens and the cost of a model request."""

from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from bot.domain.usage import CHARACTERS_PER_TOKEN, Usage
from bot.llm.endpoints import Endpoint
from bot.llm.pricing import price_tokens


def measure_usage(
    endpoint: Endpoint, response: ModelResponse, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]
) -> Usage:
    """Return the usage of `response`.

    If the server reports no tokens, estimate them from `messages`, `tools` and `response`, so that budgets still apply.
    """
    usage = response.usage if response.usage.total_tokens else _estimate_usage(response, messages, tools)
    return price_tokens(
        endpoint,
        usage.input_tokens,
        usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        reported_model=response.model_name,
        reported_usd=None if usage.cost is None else float(usage.cost),
    )


def _estimate_usage(
    response: ModelResponse, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]
) -> RequestUsage:
    input_length = len(_get_latest_instructions(messages))
    input_length += sum(len(f"{tool.name}{tool.description}{tool.parameters_json_schema}") for tool in tools)
    input_length += sum(_count_characters(message) for message in messages)
    return RequestUsage(
        input_tokens=input_length // CHARACTERS_PER_TOKEN,
        output_tokens=_count_characters(response) // CHARACTERS_PER_TOKEN,
    )


def _get_latest_instructions(messages: Sequence[ModelMessage]) -> str:
    for message in reversed(messages):
        if isinstance(message, ModelRequest):
            return message.instructions or ""
    return ""


def _count_characters(message: ModelMessage) -> int:
    character_count = 0
    for part in message.parts:
        content = getattr(part, "content", None) or getattr(part, "args", "")
        character_count += len(str(content))
    return character_count
