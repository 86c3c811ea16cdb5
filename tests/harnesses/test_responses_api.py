import json

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart

from bot.replay.harnesses.responses_api import ResponsesRequest

TOOLS = [
    {"type": "function", "name": "run"},
    {"type": "namespace", "name": "mcp__task", "tools": [{"type": "function", "name": "close"}]},
]


def test_a_response_with_text_and_parallel_calls_returns_as_one_message():
    parts = [TextPart("Both."), ToolCallPart("run", '{"a": 1}', "c1"), ToolCallPart("mcp__task__close", "{}", "c2")]
    response = ResponsesRequest(input="Go.", tools=TOOLS).encode_response(ModelResponse(parts))
    output_items = json.loads(response.body)["output"]
    assert (output_items[-1]["namespace"], output_items[-1]["name"]) == ("mcp__task", "close")

    result_item = {"type": "function_call_output", "call_id": "c2", "output": [{"type": "input_text", "text": "ok"}]}
    request = ResponsesRequest(instructions="Be brief.", input=[{"content": "Go."}, *output_items, result_item])
    prompt_message, response_message, result_message = request.to_completion_request().build_history()
    assert (prompt_message.instructions, response_message.parts) == ("Be brief.", parts)
    assert [(part.tool_name, part.content) for part in result_message.parts] == [("mcp__task__close", "ok")]
