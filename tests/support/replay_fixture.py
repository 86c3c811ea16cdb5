"""Runs and grades replays against model servers on the loopback interface."""

import asyncio
from contextlib import AsyncExitStack

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from bot.config import Config
from bot.domain.digest import compute_digest
from bot.domain.files import File
from bot.domain.plan import Pair
from bot.domain.settings import PolicySettings, Settings
from bot.domain.skills import Skill, SkillSet
from bot.domain.tasks import Task
from bot.domain.usage import Usage
from bot.grading.grader import Grader
from bot.llm.registry import ModelRegistry
from bot.replay.runner import ReplayRunner, build_policy
from demo.model import FakeModelServer
from demo.model.chat import ChatReply, TokenCounts
from demo.model.protocols import encode_chat_completion
from demo.model.serving import serve_app

MODELS_FOR_EACH_PROTOCOL = ["fake", "anthropic:claude-haiku-4-5"]


class ScriptedModelServer(Starlette):
    """A model server that returns `answers` in order, and then repeats the last one."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.requests = []
        super().__init__(routes=[Route("/v1/chat/completions", self.complete, methods=["POST"])])

    async def complete(self, request):
        self.requests.append(await request.json())
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if isinstance(answer, Response):
            return answer
        body = encode_chat_completion(
            "scripted", ChatReply(answer if isinstance(answer, str) else ""), TokenCounts(10, 0, 1)
        )
        if isinstance(answer, dict):
            body["choices"][0] |= answer
        return JSONResponse(body)


def build_tool_call_choice(name, arguments):
    call = {
        "id": f"call_{compute_digest(name, arguments)}",
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    }
    return {"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}


class ReplayFixture:
    def __init__(self, exit_stack: AsyncExitStack, sandbox):
        self.exit_stack = exit_stack
        self.sandbox = sandbox
        self.cached_values = {}
        self.lock_by_cache_key = {}
        self.usage = Usage()

    async def serve_app(self, app, certificate_path=None):
        return await self.exit_stack.enter_async_context(serve_app(app, certificate_path))

    async def start_model_server(self, server=None, policy=None, **config):
        self.server = server or FakeModelServer()
        self.url = await self.serve_app(self.server)
        defaults = {"model": "fake", "model_base_url": f"{self.url}/v1", "model_patience": 0.2}
        self.apply_config(policy, **defaults | config)
        return self

    def apply_config(self, policy=None, **config):
        self.config = Config(_env_file=None, **config)
        self.models = ModelRegistry(self.config)
        self.exit_stack.push_async_callback(self.models.aclose)
        self.policy = build_policy(self.config, Settings(policy=policy or PolicySettings()), self.sandbox)
        self.start_new_review()

    def start_new_review(self):
        self.runner = ReplayRunner(
            self.config, self.models, self.sandbox, self.policy, self.get_or_compute, self.record_usage
        )
        self.grader = Grader(self.models, self.sandbox, self.policy, self.get_or_compute, self.record_usage)

    async def get_or_compute(self, key, compute_value):
        async with self.lock_by_cache_key.setdefault(key, asyncio.Lock()):
            if key not in self.cached_values:
                self.cached_values[key] = await compute_value()
        return self.cached_values[key]

    def record_usage(self, usage):
        self.usage += usage

    async def run_replay(self, skills, task=None, pair_key="pair"):
        """Replay `task` with `skills`, which is a SkillSet or the body of one skill."""
        if isinstance(skills, str):
            skills = SkillSet("digest", build_skill(skills))
        pair = Pair(pair_key, "notes", task or Task("t", "Go."), (), skills, skills)
        return await self.runner.run_replay(pair, skills)


def build_skill(body, name="notes", description="Takes notes.", files=None):
    text_by_path = {"SKILL.md": body} | (files or {})
    skill_files = tuple(File(f"skills/{name}/{path}", text.encode()) for path, text in text_by_path.items())
    return Skill(name, f"skills/{name}", description, body, skill_files)
