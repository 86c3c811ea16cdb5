"""A fake model that records its calls, without the simplifications that would bias results toward Skill Referee.

As with a real model, every response is unique. A prefix is cached only if it has at least 1,024 tokens, and only
after the response to the first request that sent it. The model also responds to promptfoo's grading prompt.
"""

import argparse
import json
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demo.model import FakeModelOptions, FakeModelServer
from demo.model.chat import ChatReply, ChatRequest
from demo.model.role_handlers import grade_statement
from demo.model.server import CHARACTERS_PER_TOKEN
from demo.stack import PROJECT_ROOT, ServerProcess

MODEL_NAME = "fake"
MIN_CACHED_TOKENS = 1024
_PROMPTFOO_RUBRIC_PATTERN = re.compile(
    r"<Output>\n(?P<output>.*)\n</Output>\n<Rubric>\n(?P<statement>.*)\n</Rubric>", re.DOTALL
)


class ModelCall(NamedTuple):
    request_time: float  # From `time.time`.
    role: str


class RecordingModelProcess(ServerProcess):
    @property
    def app_variables(self) -> dict[str, str]:
        """The environment variables that make `referee` use this model."""
        return {"REFEREE_MODEL": MODEL_NAME, "REFEREE_MODEL_BASE_URL": f"{self.url}/v1"}

    def pop_calls(self) -> list[ModelCall]:
        """Return the recorded calls, and clear the record."""
        with closing(self.connect()) as connection:
            connection.request("DELETE", "/calls")
            return [ModelCall(*fields) for fields in json.load(connection.getresponse())]


@contextmanager
def start_recording_model(
    log_directory: Path, latency: float = 0, flags: Sequence[str] = ()
) -> Iterator[RecordingModelProcess]:
    """Run the model in a subprocess. Every process has the same seed, so identical reviews get identical noise."""
    command = [sys.executable, "-m", __name__, "--latency", str(latency), *flags]
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(PROJECT_ROOT)}
    model = RecordingModelProcess(command, environment, log_directory / "model.log")
    try:
        model.start()
        yield model
    finally:
        model.kill()


class _RecordingModelServer(FakeModelServer):
    def __init__(self, latency: float, repeat_responses: bool, task_first: bool) -> None:
        super().__init__(FakeModelOptions(latency=latency))
        self._repeat_responses = repeat_responses
        self._task_first = task_first
        self._calls: list[ModelCall] = []
        self._cache_time_by_prefix: dict[str, float] = {}
        self._current_prompt = ""
        self.add_route("/calls", self._pop_calls, methods=["DELETE"])

    async def _pop_calls(self, _request: Request) -> Response:
        calls, self._calls = self._calls, []
        return JSONResponse(calls)

    def _generate_reply(self, role: str, chat: ChatRequest) -> ChatReply:
        self._current_prompt = chat.prompt
        rubric_match = _PROMPTFOO_RUBRIC_PATTERN.fullmatch(chat.prompt)
        self._calls.append(ModelCall(time.time(), "judge" if rubric_match else role))
        if rubric_match:
            passed, quote = grade_statement(rubric_match["statement"], rubric_match["output"])
            return ChatReply(json.dumps({"reason": quote, "pass": passed, "score": float(passed)}))
        reply = super()._generate_reply(role, chat)
        if role == "agent" and not self._repeat_responses:
            return replace(reply, text=f"{reply.text}\n{self._derive_request_seed('serial')}")
        return reply

    def _count_cached_tokens(self, request_text: str) -> int:
        request_token_count = len(request_text) // CHARACTERS_PER_TOKEN
        if self._task_first:
            request_text = self._current_prompt + request_text
        now = time.monotonic()
        token_count = super()._count_cached_tokens(request_text)
        prefix = request_text[: MIN_CACHED_TOKENS * CHARACTERS_PER_TOKEN]
        cache_time = self._cache_time_by_prefix.setdefault(prefix, now + self.options.latency)
        if token_count < MIN_CACHED_TOKENS or now < cache_time:
            return 0
        return min(token_count, request_token_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--latency", type=float, required=True)
    parser.add_argument("--repeats", action="store_true", help="return identical responses for identical rules")
    parser.add_argument("--task-first", action="store_true", help="cache as if the task preceded the skill")
    options = parser.parse_args()
    server = _RecordingModelServer(options.latency, options.repeats, options.task_first)
    uvicorn.run(server, port=options.port, log_level="warning", timeout_keep_alive=75)


if __name__ == "__main__":
    main()
