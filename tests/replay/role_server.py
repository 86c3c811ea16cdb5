"""A model server with a separate script for each role."""

import json
from collections import defaultdict

from tests.support.replay_fixture import ScriptedModelServer, build_tool_call_choice


class RoleModelServer(ScriptedModelServer):
    """Answers each role from its script: a list, whose last answer repeats, or a function of the last message."""

    def __init__(self, **script_by_role):
        super().__init__()
        self.script_by_role = script_by_role
        self.requests_by_role = defaultdict(list)

    async def complete(self, request):
        role = request.headers["x-referee-role"]
        body = await request.json()
        self.requests_by_role[role].append(body)
        script = self.script_by_role[role]
        self.answers = [script(body["messages"][-1]["content"])] if callable(script) else script
        return await super().complete(request)

    def get_prompts(self, role):
        return [request["messages"][-1]["content"] for request in self.requests_by_role[role]]


def build_shell_call(command, tool_name="bash"):
    return build_tool_call_choice(tool_name, json.dumps({"command": command}))
