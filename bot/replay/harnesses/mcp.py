"""An MCP server for the task's tools: streamable HTTP, with plain JSON responses and no sessions."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from bot.domain.tasks import Tool
from bot.replay.harnesses.http_server import HttpResponse
from bot.replay.tool_mocks import ToolMockDispatcher

PROTOCOL_VERSION = "2025-06-18"
METHOD_NOT_FOUND = -32601


class McpParameters(BaseModel):
    name: str = ""
    arguments: dict[str, Any] | None = None


class McpMessage(BaseModel):
    id: int | str | None = None
    method: str = ""
    params: McpParameters = McpParameters()


def encode_tool_list(tools: Mapping[str, Tool]) -> list[dict[str, Any]]:
    return [
        {"name": name, "description": tool.description, "inputSchema": tool.parameters} for name, tool in tools.items()
    ]


async def handle_mcp_message(
    message: McpMessage, tool_mocks: ToolMockDispatcher, alias_by_name: Mapping[str, str]
) -> HttpResponse:
    """Respond to `message`. A tool is served under its entry in `alias_by_name`, if it has one."""
    name_by_alias = {alias_by_name.get(name, name): name for name in tool_mocks.tools}
    if message.id is None:
        return HttpResponse(202)  # A notification has no JSON-RPC response.
    envelope = {"jsonrpc": "2.0", "id": message.id}
    result: dict[str, Any]
    match message.method:
        case "initialize":
            server_info = {"name": "skill-referee", "version": "1"}
            result = {"protocolVersion": PROTOCOL_VERSION, "capabilities": {"tools": {}}, "serverInfo": server_info}
        case "ping":
            result = {}
        case "tools/list":
            result = {
                "tools": encode_tool_list({alias: tool_mocks.tools[name] for alias, name in name_by_alias.items()})
            }
        case "tools/call":
            name = name_by_alias.get(message.params.name, message.params.name)
            text = await tool_mocks.call_tool(name, message.params.arguments or {})
            result = {"content": [{"type": "text", "text": text}]}
        case _:
            error = {"code": METHOD_NOT_FOUND, "message": "Method not found"}
            return HttpResponse.from_json(envelope | {"error": error})
    return HttpResponse.from_json(envelope | {"result": result})
