"""A complete agent for REFEREE_HARNESS=command that uses only the standard library."""

import json
import os
import subprocess
import sys
from urllib.request import Request, urlopen

TASK = json.load(sys.stdin)
COMPLETIONS_URL = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"


def post_json(url, body):
    with urlopen(Request(url, json.dumps(body).encode(), {"content-type": "application/json"})) as response:
        return json.load(response)


def define_tool(name, description, schema):
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def build_schema(parameter_name):
    return {"type": "object", "properties": {parameter_name: {"type": "string"}}}


def format_skill(skill):
    return f'<skill name="{skill["name"]}" folder="{skill["folder"]}">\n{skill["body"]}\n</skill>'


def call_tool(name, arguments):
    if name == "bash":
        process = subprocess.run(["bash", "-c", arguments["command"]], capture_output=True, text=True)
        return process.stdout + process.stderr
    if name == "load_skill":
        return next(format_skill(skill) for skill in TASK["catalogue"] if skill["name"] == arguments["skill"])
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return post_json(TASK["mcp_url"], request)["result"]["content"][0]["text"]


def run_agent():
    tools = [
        define_tool("bash", "Run a command.", build_schema("command")),
        define_tool("load_skill", "Load a skill.", build_schema("skill")),
        *(define_tool(tool["name"], tool["description"], tool["inputSchema"]) for tool in TASK["tools"]),
    ]
    catalog = "".join(f"- {skill['name']}: {skill['description']}\n" for skill in TASK["catalogue"])
    system_prompt = format_skill(TASK["skill"]) if TASK["skill"] else f"Skills for load_skill:\n{catalog}"
    messages = [{"role": "system", "content": system_prompt}, {"role": "user", "content": TASK["prompt"]}]
    while True:
        completion = post_json(COMPLETIONS_URL, {"model": TASK["model"], "messages": messages, "tools": tools})
        message = completion["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"] or ""
        messages.append(message)
        for call in message["tool_calls"]:
            result = call_tool(call["function"]["name"], json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


if __name__ == "__main__":
    print(json.dumps({"answer": run_agent()}))
