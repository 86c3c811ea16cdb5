"""Parses an agent's model requests, in Anthropic's Messages format or OpenAI's Chat Completions format.

Only text, tool calls and tool results are parsed, and the provider request is rebuilt from them. An agent therefore
cannot select the model, a header, a server-side tool, or a URL for the provider or the App to fetch.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, model_validator
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

_TEXT_BLOCK_TYPES = ("text", "input_text", "output_text")
_SYSTEM_ROLES = ("system", "developer")


def _normalize_content(content: object) -> object:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


type ContentBlocks = Annotated[list[ContentBlock], BeforeValidator(_normalize_content)]


class ContentBlock(BaseModel):
    type: str
    text: str = ""
    # Fields of a `tool_use` block:
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    # Fields of a `tool_result` block:
    tool_use_id: str = ""
    content: ContentBlocks = []

    def __str__(self) -> str:
        return self.text if self.type in _TEXT_BLOCK_TYPES else f"[{self.type[:30]} left out]"


class FunctionCall(BaseModel):
    name: str
    arguments: str = ""


class OpenAIToolCall(BaseModel):
    id: str
    function: FunctionCall


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: ContentBlocks = []
    tool_calls: list[OpenAIToolCall] | None = None
    tool_call_id: str = ""

    def iter_response_parts(self) -> Iterator[TextPart | ToolCallPart]:
        """Yield the parts of an assistant message."""
        for block in self.content:
            if block.type == "tool_use":
                yield ToolCallPart(block.name, block.input, block.id)
            elif block.text:
                yield TextPart(block.text)
        for call in self.tool_calls or ():
            yield ToolCallPart(call.function.name, call.function.arguments, call.id)

    def iter_request_parts(self, tool_name_by_call_id: Mapping[str, str]) -> Iterator[UserPromptPart | ToolReturnPart]:
        """Yield the parts of a non-assistant message. `tool_name_by_call_id` covers the preceding tool calls."""
        if self.role in _SYSTEM_ROLES:
            # Few models accept a system message in mid-conversation. Claude Code uses this tag for the others.
            yield UserPromptPart(f"<system-reminder>\n{_join_blocks(self.content)}\n</system-reminder>")
            return
        blocks = self.content
        if self.role == "tool":
            blocks = [ContentBlock(type="tool_result", tool_use_id=self.tool_call_id, content=self.content)]
        for block in blocks:
            if block.type == "tool_result":
                tool_name = tool_name_by_call_id.get(block.tool_use_id, "")
                yield ToolReturnPart(tool_name, _join_blocks(block.content), block.tool_use_id)
            elif str(block):
                yield UserPromptPart(str(block))


class ToolDeclaration(BaseModel):
    type: Literal["custom", "function"] | None = None  # Other types run on the provider's servers and are rejected.
    name: str
    description: str | None = None
    parameters: dict[str, Any] = Field({"type": "object"}, validation_alias=AliasChoices("parameters", "input_schema"))

    @model_validator(mode="before")
    @classmethod
    def _unwrap_function(cls, tool: Any) -> Any:
        """OpenAI's format nests the declaration under the key `function`."""
        return tool.get("function", tool) if isinstance(tool, dict) else tool


class CompletionRequest(BaseModel):
    system: ContentBlocks = []
    messages: list[ChatMessage] = Field(min_length=1)
    tools: list[ToolDeclaration] | None = None
    stream: bool | None = False

    def build_tool_definitions(self) -> list[ToolDefinition]:
        return [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
            )
            for tool in self.tools or ()
        ]

    def build_history(self) -> list[ModelMessage]:
        system_blocks = list(self.system)
        tool_name_by_call_id: dict[str, str] = {}
        history: list[ModelMessage] = []
        for message in self.messages:
            if message.role in _SYSTEM_ROLES and not history:
                system_blocks += message.content
            elif message.role == "assistant":
                response = ModelResponse(list(message.iter_response_parts()))
                history.append(response)
                tool_name_by_call_id |= {call.tool_call_id: call.tool_name for call in response.tool_calls}
            else:
                parts = list(message.iter_request_parts(tool_name_by_call_id))
                history.append(ModelRequest(parts, instructions=_join_blocks(system_blocks) or None))
        return history


def _join_blocks(blocks: list[ContentBlock]) -> str:
    return "\n".join(map(str, blocks))
