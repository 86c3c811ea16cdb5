"""The subset of the providers' wire formats that Referee and Claude Code use."""

import json
from typing import Any

from demo.model.chat import ChatReply, ChatRequest, TokenCounts

type JsonObject = dict[str, Any]

# HTTP status, error type and message template. An exhausted quota is status 400 at Anthropic and 429 at OpenAI.
OPENAI_ERRORS = {
    "key": (401, "invalid_api_key", "Incorrect API key provided: {key}."),
    "quota": (
        429,
        "insufficient_quota",
        "You exceeded your current quota, please check your plan and billing details.",
    ),
    "rate_limit": (429, "rate_limit_exceeded", "Rate limit reached."),
    "server_error": (503, "server_error", "The server is unavailable."),
    "context": (400, "context_length_exceeded", "This model's maximum context length is {limit} tokens."),
}
ANTHROPIC_ERRORS = {
    "key": (401, "authentication_error", "invalid x-api-key"),
    "quota": (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
    "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
    "server_error": (503, "api_error", "The server is unavailable."),
    "context": (400, "invalid_request_error", "prompt is too long: {tokens} tokens > {limit} maximum"),
}


def parse_request(body: JsonObject) -> ChatRequest:
    """Parse `body` in any of the three formats. Their field names do not conflict, so one parser is sufficient."""
    chat = ChatRequest(system=_extract_text(body.get("system") or body.get("instructions")))
    chat.tool_names = [tool.get("function", tool).get("name", "") for tool in body.get("tools") or ()]
    for message in body.get("messages") or body.get("input") or ():
        role = message.get("role")
        chat.call_ids += [call["id"] for call in message.get("tool_calls") or ()]
        if role in ("system", "developer"):
            chat.system = f"{chat.system}\n{_extract_text(message['content'])}".lstrip()
        elif role == "tool" or message.get("type") == "function_call_output":
            chat.tool_results.append(_extract_text(message.get("content") or message.get("output")))
        elif message.get("type") == "function_call":
            chat.call_ids.append(message["call_id"])
        else:
            _parse_content_blocks(chat, message)
    return chat


def _parse_content_blocks(chat: ChatRequest, message: JsonObject) -> None:
    blocks = _normalize_blocks(message.get("content"))
    has_call = message.get("tool_calls") or any(block["type"] == "tool_use" for block in blocks)
    if message.get("role") == "assistant" and _extract_text(blocks) and not has_call:
        chat.later_turns.append("")
    for block in blocks:
        if block["type"] == "tool_use":
            chat.call_ids.append(block["id"])
        elif block["type"] == "tool_result":
            chat.tool_results.append(_extract_text(block.get("content")))
        elif message["role"] == "user" and "text" in block:
            chat.append_user_text(block["text"])


def _normalize_blocks(content: str | list[JsonObject] | None) -> list[JsonObject]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def _extract_text(content: str | list[JsonObject] | None) -> str:
    return "\n".join(block["text"] for block in _normalize_blocks(content) if "text" in block)


def encode_chat_completion(model: str, reply: ChatReply, tokens: TokenCounts) -> JsonObject:
    message: JsonObject = {"role": "assistant", "content": reply.text or None}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        message["tool_calls"] = [{"id": reply.call_id, "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.tool else "stop"}
    usage = {
        "prompt_tokens": tokens.input_tokens,
        "completion_tokens": tokens.output_tokens,
        "total_tokens": tokens.input_tokens + tokens.output_tokens,
        "prompt_tokens_details": {"cached_tokens": tokens.cached_tokens},
    }
    return {"id": "c", "object": "chat.completion", "created": 0, "model": model, "choices": [choice], "usage": usage}


def encode_openai_response(model: str, reply: ChatReply, tokens: TokenCounts) -> JsonObject:
    content = [{"type": "output_text", "text": reply.text, "annotations": []}]
    item: JsonObject = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }
    if reply.tool:
        arguments = json.dumps(reply.arguments)
        item = {"type": "function_call", "call_id": reply.call_id, "name": reply.tool, "arguments": arguments}
    usage = {
        "input_tokens": tokens.input_tokens,
        "input_tokens_details": {"cached_tokens": tokens.cached_tokens},
        "output_tokens": tokens.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": tokens.input_tokens + tokens.output_tokens,
    }
    envelope = {"id": "resp_1", "object": "response", "created_at": 0, "status": "completed"}
    return envelope | {"model": model, "output": [item], "usage": usage}


def encode_anthropic_message(model: str, reply: ChatReply, tokens: TokenCounts) -> JsonObject:
    block: JsonObject = {"type": "text", "text": reply.text}
    if reply.tool:
        block = {"type": "tool_use", "id": reply.call_id, "name": reply.tool, "input": reply.arguments}
    return {
        "id": f"msg_{reply.call_id}",  # Claude Code merges turns that share an ID
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [block],
        "stop_reason": "tool_use" if reply.tool else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": tokens.input_tokens - tokens.cached_tokens,
            "cache_read_input_tokens": tokens.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": tokens.output_tokens,
        },
    }


def apply_finish_fault(payload: JsonObject, fault_name: str) -> None:
    """Set the finish reason of `payload`, a result of any encoder, to that of "aborted" or "truncated"."""
    is_truncated = fault_name == "truncated"
    if "choices" in payload:
        payload["choices"][0]["finish_reason"] = "length" if is_truncated else "insufficient_system_resource"
    elif "stop_reason" in payload:
        payload["stop_reason"] = "max_tokens" if is_truncated else "aborted"
    elif is_truncated:
        payload.update(status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    else:
        payload["status"] = "cancelled"


def encode_anthropic_stream(message: JsonObject) -> str:
    """Encode `message`, a result of `encode_anthropic_message`, as server-sent events."""
    block, usage = message["content"][0], message["usage"]
    if block["type"] == "text":
        empty_block = block | {"text": ""}
        delta = {"type": "text_delta", "text": block["text"]}
    else:
        empty_block = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    stop_fields = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    initial_message: JsonObject = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
    events: dict[str, JsonObject] = {
        "message_start": {"message": initial_message},
        "content_block_start": {"index": 0, "content_block": empty_block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": stop_fields, "usage": {"output_tokens": usage["output_tokens"]}},
        "message_stop": {},
    }
    return "".join(f"event: {name}\ndata: {json.dumps({'type': name} | data)}\n\n" for name, data in events.items())
