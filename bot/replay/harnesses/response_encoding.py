"""Encodes a model response in the format of the agent's request. A stream contains the whole response at once."""

import json
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import uuid4

from pydantic_ai.messages import ModelResponse

from bot.replay.harnesses.http_server import HttpResponse

type JsonObject = dict[str, Any]


def encode_anthropic_response(response: ModelResponse, stream: bool) -> HttpResponse:
    blocks: list[JsonObject] = []
    if response.text:
        blocks.append({"type": "text", "text": response.text})
    for call in response.tool_calls:
        blocks.append(
            {"type": "tool_use", "id": call.tool_call_id, "name": call.tool_name, "input": call.args_as_dict()}
        )
    message = {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": response.model_name or "",
        "content": blocks,
        "stop_reason": "tool_use" if response.tool_calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": response.usage.input_tokens, "output_tokens": response.usage.output_tokens},
    }
    if not stream:
        return HttpResponse.from_json(message)
    return encode_named_events(_iter_anthropic_events(message))


def encode_openai_response(response: ModelResponse, stream: bool) -> HttpResponse:
    message: JsonObject = {"role": "assistant", "content": response.text}
    for index, call in enumerate(response.tool_calls):
        function = {"name": call.tool_name, "arguments": json.dumps(call.args_as_dict())}
        tool_call = {"index": index, "id": call.tool_call_id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(tool_call)
    message_key = "delta" if stream else "message"
    choice = {"index": 0, "finish_reason": "tool_calls" if response.tool_calls else "stop", message_key: message}
    completion = {
        "id": f"chatcmpl-{uuid4().hex}",
        "object": "chat.completion.chunk" if stream else "chat.completion",
        "created": int(response.timestamp.timestamp()),
        "model": response.model_name or "",
        "choices": [choice],
        "usage": {
            "prompt_tokens": response.usage.input_tokens,
            "completion_tokens": response.usage.output_tokens,
            "total_tokens": response.usage.total_tokens,
        },
    }
    if not stream:
        return HttpResponse.from_json(completion)
    return _encode_event_stream([f"data: {json.dumps(completion)}", "data: [DONE]"])


def _iter_anthropic_events(message: JsonObject) -> Iterator[JsonObject]:
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty_block = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty_block = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty_block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop_delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop_delta, "usage": message["usage"]}
    yield {"type": "message_stop"}


def encode_named_events(events: Iterable[JsonObject]) -> HttpResponse:
    return _encode_event_stream(f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events)


def _encode_event_stream(events: Iterable[str]) -> HttpResponse:
    return HttpResponse(200, "".join(f"{event}\n\n" for event in events), "text/event-stream")
