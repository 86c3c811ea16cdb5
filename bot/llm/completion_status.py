"""Decides whether a response with status 200 is an answer."""

from pydantic_ai.messages import FinishReason, ModelResponse, ThinkingPart

from bot.llm.retry import TransientError

# The values that compatible servers pass through from their backends, and that pydantic-ai does not map.
_FINISH_REASON_BY_RAW_VALUE: frozendict[str, FinishReason] = frozendict(
    stop="stop",
    complete="stop",
    end_turn="stop",
    eos="stop",
    eos_token="stop",
    stop_sequence="stop",
    tool_call="tool_call",
    tool_use="tool_call",
    max_tokens="length",
    max_output_tokens="length",
    model_length="length",
    model_context_window_exceeded="length",
    guardrail_intervened="content_filter",
    refusal="content_filter",
    safety="content_filter",
    sensitive="content_filter",
)
_MAX_RAW_VALUE_LENGTH = 40


class EmptyResponseError(TransientError):
    """The response has neither text nor a tool call."""


def validate_response(response: ModelResponse, model_name: str) -> None:
    """Normalize `response.finish_reason`. Raise TransientError if `response` is aborted or empty.

    An unknown finish reason counts as aborted. A length limit or a content filter is valid even without content.
    """
    raw_reason = str((response.provider_details or {}).get("finish_reason") or "")
    if response.finish_reason is None and raw_reason:
        response.finish_reason = _FINISH_REASON_BY_RAW_VALUE.get(raw_reason.lower(), "error")
    if response.finish_reason in ("length", "content_filter"):
        return
    if response.finish_reason == "error" or response.state != "complete":
        detail = raw_reason[:_MAX_RAW_VALUE_LENGTH] or "none"
        raise TransientError(f"The model {model_name} aborted its response (finish reason {detail!r}).")
    if not has_content(response):
        raise EmptyResponseError(f"The model {model_name} returned an empty response.")


def has_content(response: ModelResponse) -> bool:
    return bool(response.tool_calls or (response.text or "").strip())


def is_truncated_by_reasoning(response: ModelResponse) -> bool:
    """Return whether `response` reached its token limit after spending tokens on reasoning, visible or not."""
    if response.finish_reason != "length":
        return False
    has_reasoning_tokens = any(response.usage.details.get(key) for key in ("reasoning_tokens", "thoughts_tokens"))
    has_thinking_part = any(isinstance(part, ThinkingPart) for part in response.parts)
    return has_reasoning_tokens or has_thinking_part or not has_content(response)
