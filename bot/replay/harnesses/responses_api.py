"""OpenAI's Responses format, without stored state. As in `request_parsing`, the provider request is rebuilt."""

import json
from collections.abc import Iterator
from typing import Annotated, Literal
from uuid import uuid4

from pydantic import BaseModel, BeforeValidator, Field
from pydantic_ai.messages import ModelResponse

from bot.replay.harnesses.http_server import HttpResponse
from bot.replay.harnesses.request_parsing import (
    ChatMessage,
    CompletionRequest,
    ContentBlocks,
    FunctionCall,
    OpenAIToolCall,
    ToolDeclaration,
)
from bot.replay.harnesses.response_encoding import JsonObject, encode_named_events


class FunctionTool(ToolDeclaration):
    type: Literal["function"]  # A `custom` tool takes free text, which only OpenAI's models can send.


class ToolNamespace(BaseModel):
    type: Literal["namespace"]
    name: str
    tools: list[FunctionTool]


class InputItem(BaseModel):
    type: Literal["message", "function_call", "function_call_output"] = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: ContentBlocks = []
    call_id: str = ""
    namespace: str | None = None
    name: str | None = None
    arguments: str = ""
    output: ContentBlocks = []

    def to_chat_message(self) -> ChatMessage:
        if self.type == "function_call":
            function = FunctionCall(name=_qualify_name(self.namespace, self.name or ""), arguments=self.arguments)
            return ChatMessage(role="assistant", tool_calls=[OpenAIToolCall(id=self.call_id, function=function)])
        if self.type == "function_call_output":
            return ChatMessage(role="tool", content=self.output, tool_call_id=self.call_id)
        return ChatMessage(role=self.role, content=self.content)


def _normalize_input(value: object) -> object:
    return [{"content": value}] if isinstance(value, str) else value


class ResponsesRequest(BaseModel):
    instructions: ContentBlocks = []
    input: Annotated[list[InputItem], BeforeValidator(_normalize_input), Field(min_length=1)]
    tools: list[Annotated[FunctionTool | ToolNamespace, Field(discriminator="type")]] | None = None
    stream: bool | None = False
    previous_response_id: None = None  # The proxy stores no response, so each request needs the whole history.

    def to_completion_request(self) -> CompletionRequest:
        messages: list[ChatMessage] = []
        for item in self.input:
            message = item.to_chat_message()
            if messages and messages[-1].role == message.role == "assistant":  # One response has several items.
                messages[-1].content += message.content
                messages[-1].tool_calls = [*(messages[-1].tool_calls or ()), *(message.tool_calls or ())]
            else:
                messages.append(message)
        tools: list[ToolDeclaration] = [
            tool.model_copy(update={"name": _qualify_name(namespace, tool.name)})
            for namespace, tool in self._iter_tools()
        ]
        return CompletionRequest(system=self.instructions, messages=messages, tools=tools)

    def encode_response(self, response: ModelResponse) -> HttpResponse:
        body = {
            "id": f"resp_{uuid4().hex}",
            "object": "response",
            "created_at": int(response.timestamp.timestamp()),
            "status": "completed",
            "model": response.model_name or "",
            "output": list(self._iter_output_items(response)),
            "usage": {
                "input_tokens": response.usage.input_tokens,
                "output_tokens": response.usage.output_tokens,
                "total_tokens": response.usage.total_tokens,
            },
        }
        return encode_named_events(_iter_events(body)) if self.stream else HttpResponse.from_json(body)

    def _iter_tools(self) -> Iterator[tuple[str | None, FunctionTool]]:
        """Yield each tool with its namespace."""
        for entry in self.tools or ():
            if isinstance(entry, ToolNamespace):
                yield from ((entry.name, tool) for tool in entry.tools)
            else:
                yield None, entry

    def _iter_output_items(self, response: ModelResponse) -> Iterator[JsonObject]:
        if response.text:
            content = [{"type": "output_text", "text": response.text, "annotations": []}]
            yield {"type": "message", "id": f"msg_{uuid4().hex}", "role": "assistant", "content": content}
        fields_by_qualified_name = {
            _qualify_name(namespace, tool.name): {"namespace": namespace, "name": tool.name}
            for namespace, tool in self._iter_tools()
        }
        for call in response.tool_calls:
            item = {"type": "function_call", "call_id": call.tool_call_id, "arguments": json.dumps(call.args_as_dict())}
            yield item | fields_by_qualified_name.get(call.tool_name, {"name": call.tool_name})


def _qualify_name(namespace: str | None, name: str) -> str:
    return f"{namespace}__{name}" if namespace else name


def _iter_events(body: JsonObject) -> Iterator[JsonObject]:
    yield {"type": "response.created", "response": body | {"status": "in_progress", "output": []}}
    for index, item in enumerate(body["output"]):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": body}
