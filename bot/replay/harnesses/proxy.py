"""A sandboxed agent's only access to the model, the task's tools and external commands, for one replay."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic

from pydantic import ValidationError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.tools import ToolDefinition

from bot.domain.errors import ContextOverflowError
from bot.domain.policy import Policy
from bot.domain.replays import StopReason
from bot.replay.agent_model import get_provider_stop_reason
from bot.replay.harnesses.http_server import HttpResponse
from bot.replay.harnesses.mcp import McpMessage, handle_mcp_message
from bot.replay.harnesses.request_parsing import CompletionRequest
from bot.replay.harnesses.response_encoding import encode_anthropic_response, encode_openai_response
from bot.replay.harnesses.responses_api import ResponsesRequest
from bot.replay.harnesses.transcript_recorder import TranscriptRecorder
from bot.replay.harnesses.user_turns import UserTurnInserter, build_turn_messages
from bot.replay.session import ReplaySession
from bot.replay.skill_choice import MAX_TRIGGER_STEPS, is_choice_final, is_choice_only_task

POLL_INTERVAL_SECONDS = 0.1
_MCP_PATH = "/mcp"
_ANTHROPIC_PATH = "/v1/messages"
_RESPONSES_PATH = "/v1/responses"
_MODEL_PATHS = (_ANTHROPIC_PATH, "/v1/chat/completions", _RESPONSES_PATH)

type ResponseEncoder = Callable[[ModelResponse], HttpResponse]


@dataclass
class AgentProxy:
    session: ReplaySession
    recorder: TranscriptRecorder
    policy: Policy
    stop_agent: Callable[[], None]
    stop_reason: StopReason | None = None  # None unless the proxy stopped the replay.
    _step_count: int = 0  # This and `_elapsed_seconds` restart with each turn of the user.
    _elapsed_seconds: float = 0.0
    _user_turns: UserTurnInserter = field(default_factory=UserTurnInserter)
    _call_lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # Serializes calls and pauses the agent's timer.

    async def handle_request(self, method: str, path: str, body: bytes) -> HttpResponse:
        """Respond to one of the agent's HTTP requests. Raises ProviderError, which is not sent to the agent."""
        if path != _MCP_PATH and path not in _MODEL_PATHS:
            return HttpResponse.from_error(404, f"Only {', '.join(_MODEL_PATHS)} and {_MCP_PATH} are served.")
        if method != "POST":
            return HttpResponse.from_error(405, "Only POST is served.")
        try:
            parsed_body = (
                McpMessage.model_validate_json(body) if path == _MCP_PATH else _parse_model_request(path, body)
            )
        except ValidationError as error:
            first_error = error.errors()[0]
            location = ".".join(map(str, first_error["loc"]))
            return HttpResponse.from_error(400, f"{location}: {first_error['msg']}")
        async with self._call_lock:
            if isinstance(parsed_body, McpMessage):
                aliases = self.recorder.launch_spec.mcp_alias_by_tool_name
                return await handle_mcp_message(parsed_body, self.session.tool_mocks, aliases)
            request, encode_response = parsed_body
            response = self.recorder.pop_preload_response() or await self._forward_to_model(request)
        if response is None or self.stop_reason:
            return HttpResponse.from_error(400, "This replay is over.")
        return encode_response(response)

    async def handle_external_command(self, argv: Sequence[str], stdin: bytes) -> tuple[str, int]:
        async with self._call_lock:
            return await self.session.tool_mocks.handle_external_command(argv, stdin)

    async def enforce_timeout(self) -> None:
        """Stop the replay after `policy.timeout` seconds of agent time in one turn.

        As for the built-in agent, successful model requests count; failed requests and tool simulation do not.
        """
        while self._elapsed_seconds <= self.policy.timeout:
            start_time = monotonic()
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
            if not self._call_lock.locked():
                self._elapsed_seconds += monotonic() - start_time
        self.stop_replay(StopReason.OUT_OF_TIME)

    def stop_replay(self, stop_reason: StopReason) -> None:
        """Stop the agent and record `stop_reason`, unless the replay is already stopped."""
        if self.stop_reason is None:
            self.stop_reason = stop_reason
            self.stop_agent()

    async def _forward_to_model(self, request: CompletionRequest) -> ModelResponse | None:
        """Return the model's response to `request`, or None if the replay stops before there is one.

        If the user replies to an answer, the model is asked again, and the agent receives only that later response.
        """
        agent_history = self.recorder.record_request(request.build_history())
        if self.recorder.load_error:
            self.stop_replay(StopReason.SKILL_NOT_LOADED)
        history = self._user_turns.restore_turns(agent_history)
        tool_definitions = self._build_tool_definitions(request)
        new_turns: list[ModelMessage] = []
        while response := await self._run_step([*history, *new_turns], tool_definitions):
            if response.tool_calls:
                self._user_turns.store_turns(agent_history, response, new_turns)
            if response.tool_calls or self.stop_reason:
                return response
            reply = await self.session.request_user_turn(self.recorder.answer)
            if reply is None:
                return response
            new_turns += build_turn_messages(self.recorder.answer, reply, history)
            self.recorder.answer, self._step_count, self._elapsed_seconds = "", 0, 0.0
        return None

    async def _run_step(self, history: list[ModelMessage], tools: list[ToolDefinition]) -> ModelResponse | None:
        """Send one request to the model and record its response. Return None if the replay stops first."""
        task = self.session.task
        if is_choice_only_task(task) and self._step_count >= MAX_TRIGGER_STEPS:
            self.stop_replay(StopReason.FINISHED)
        if self._step_count >= self.policy.steps:
            self.stop_replay(StopReason.OUT_OF_STEPS)
        if self.stop_reason:
            return None
        self._step_count += 1
        try:
            timed_response = await self.session.model.send_request(history, tools)
        except ContextOverflowError:
            self.stop_replay(StopReason.OUT_OF_CONTEXT)
            return None
        self._elapsed_seconds += timed_response.duration_seconds
        response = self.recorder.record_response(timed_response.response)
        if stop_reason := get_provider_stop_reason(task, response):
            self.stop_replay(stop_reason)
        if is_choice_final(task, self.session.chosen_skills):
            self.stop_replay(StopReason.FINISHED)
        return response

    def _build_tool_definitions(self, request: CompletionRequest) -> list[ToolDefinition]:
        """Return the tools of `request` under the names that the model sees.

        The task's tools come last in `request`, so each overrides an agent's tool of the same name.
        """
        definition_by_name = {}
        for definition in request.build_tool_definitions():
            if name := self.recorder.to_model_tool_name(definition.name):
                definition_by_name[name] = replace(definition, name=name)
        return list(definition_by_name.values())


def _parse_model_request(path: str, body: bytes) -> tuple[CompletionRequest, ResponseEncoder]:
    """Parse `body` in the format of `path`, and return it with the encoder for its response. Raises ValidationError."""
    if path == _RESPONSES_PATH:
        responses_request = ResponsesRequest.model_validate_json(body)
        return responses_request.to_completion_request(), responses_request.encode_response
    request = CompletionRequest.model_validate_json(body)
    encode_response = encode_anthropic_response if path == _ANTHROPIC_PATH else encode_openai_response
    return request, partial(encode_response, stream=bool(request.stream))
