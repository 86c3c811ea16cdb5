"""Records an external agent's model traffic outside the sandbox, independently of what the agent reports."""

from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart, UserPromptPart

from bot.domain.replays import Call
from bot.domain.side_effects import Effect
from bot.replay.builtin_tools import BASH, LOAD_SKILL, READ_FILE, ToolResult
from bot.replay.harnesses.external_agent import LaunchSpec
from bot.replay.harnesses.transcript_adapter import TranslatedCall
from bot.replay.session import ReplaySession
from bot.replay.skill_loading import SkillLoadError
from bot.replay.tool_mocks import serialize_arguments
from bot.sandbox.guest.paths import SKILLS_DIRECTORY
from bot.sandbox.missing_dependencies import detect_missing_dependency

PRELOAD_CALL_ID = "toolu_preload"
_SKILL_LOADED_PREFIX = "Launching skill"  # The Skill tool's result on success.
_SKILL_LOADING_TOOLS = ("Skill", LOAD_SKILL.name)
_READ_ONLY_TOOLS = (*_SKILL_LOADING_TOOLS, "Read", "Glob", "Grep", READ_FILE.name)


class TranscriptRecorder:
    def __init__(self, session: ReplaySession, launch_spec: LaunchSpec) -> None:
        self._session = session
        self._tool_mocks = session.tool_mocks
        self.launch_spec = launch_spec
        self._adapter = launch_spec.transcript_adapter
        self._tool_name_by_mcp_alias = {alias: name for name, alias in launch_spec.mcp_alias_by_tool_name.items()}
        self._is_first_request = True
        self._skill_to_preload = launch_spec.preloaded_skill
        self._response_by_first_call_id: dict[str, ModelResponse] = {}
        self._pending_call_by_id: dict[str, tuple[int, TranslatedCall]] = {}  # with the index of its step
        self.answer = ""
        self.is_preload_pending = bool(launch_spec.preloaded_skill)
        self.load_error = ""  # why the agent did not load the skill under test

    def pop_preload_response(self) -> ModelResponse | None:
        """Return a synthetic response that calls the Skill tool, at most once, or else None.

        When the agent loads a skill this way, its hooks and inline commands run as they do in production.
        """
        if not self._skill_to_preload:
            return None
        arguments = {"skill": self._skill_to_preload, "args": self.launch_spec.preload_arguments}
        call = ToolCallPart("Skill", arguments, PRELOAD_CALL_ID)
        self._skill_to_preload = ""
        return ModelResponse([call])

    def to_model_tool_name(self, tool_name: str) -> str:
        """Convert the agent's `tool_name` to the name that the model sees."""
        name = tool_name.removeprefix(self.launch_spec.mcp_tool_prefix)
        return self._tool_name_by_mcp_alias.get(name, name)

    def record_request(self, history: list[ModelMessage]) -> list[ModelMessage]:
        """Record the new tool results in the agent's `history`, and return the history to send to the model."""
        if self._is_first_request:
            self._record_first_request(history)
        for message in history:
            for part in message.parts:
                if isinstance(part, ToolCallPart | ToolReturnPart):
                    part.tool_name = self.to_model_tool_name(part.tool_name)
                if isinstance(part, ToolReturnPart) and part.tool_call_id == PRELOAD_CALL_ID:
                    self._record_preload_result(str(part.content))
                if isinstance(part, ToolReturnPart) and part.tool_call_id in self._pending_call_by_id:
                    self._record_result(*self._pending_call_by_id.pop(part.tool_call_id), str(part.content))
        return [self._restore_reasoning(message) for message in _move_preloaded_skill_first(history)]

    def record_response(self, response: ModelResponse) -> ModelResponse:
        """Record the text and tool calls of the model's `response`, and return the response to send to the agent."""
        text = (response.text or "").strip()
        if not response.tool_calls:
            self.answer = text
            return response
        self.answer = ""
        self._response_by_first_call_id[response.tool_calls[0].tool_call_id] = response
        if text:
            self._tool_mocks.steps.append(text)
        parts = [self._record_call(part) if isinstance(part, ToolCallPart) else part for part in response.parts]
        return replace(response, parts=parts)

    def _record_first_request(self, history: list[ModelMessage]) -> None:
        self._is_first_request = False
        requests = [message for message in history if isinstance(message, ModelRequest)]
        texts = [requests[0].instructions or ""] if requests else []
        for request in requests:
            texts += [str(part.content) for part in request.parts if isinstance(part, UserPromptPart)]
        try:
            for skill_name in self._adapter.check_first_request(texts):
                self._session.record_choice(skill_name)
        except SkillLoadError as error:
            self.load_error = str(error)

    def _record_call(self, call: ToolCallPart) -> ToolCallPart:
        """Record `call` if it is for one of the agent's tools, and return it under the agent's name for the tool."""
        if call.tool_name in self._tool_mocks.tools:  # The dispatcher records it if the agent executes it.
            alias = self.launch_spec.mcp_alias_by_tool_name.get(call.tool_name, call.tool_name)
            return replace(call, tool_name=self.launch_spec.mcp_tool_prefix + alias)
        translated_call = self._adapter.translate_call(call.tool_name, call.args_as_dict())
        tool_name, arguments = translated_call.tool_name, translated_call.arguments
        for chosen_skill in translated_call.chosen_skills:
            self._session.record_choice(chosen_skill)
        if tool_name in _SKILL_LOADING_TOOLS:
            skill_name = self.launch_spec.skill_name_by_alias.get(str(arguments.get("skill")))
            if skill_name:
                self._session.record_choice(skill_name)
        effect = Effect.READ if tool_name in _READ_ONLY_TOOLS else Effect.WRITE_REVERSIBLE
        self._pending_call_by_id[call.tool_call_id] = len(self._tool_mocks.steps), translated_call
        self._tool_mocks.steps.append(Call(tool_name, serialize_arguments(arguments), "", effect))
        return call

    def _record_result(self, step_index: int, translated_call: TranslatedCall, text: str) -> None:
        call = self._tool_mocks.steps[step_index]
        assert isinstance(call, Call)
        text = self._adapter.translate_result(translated_call, text)
        reads_skill_file = call.tool.lower() != BASH.name and SKILLS_DIRECTORY in call.arguments
        result = ToolResult(text, is_skill_text=reads_skill_file or call.tool in _SKILL_LOADING_TOOLS)
        self._tool_mocks.steps[step_index] = replace(call, result=result.recorded_text)
        if not result.is_skill_text:
            self._session.workspace.record_command_output(text, detect_missing_dependency(text))

    def _record_preload_result(self, text: str) -> None:
        if self.is_preload_pending and not text.startswith(_SKILL_LOADED_PREFIX):
            self.load_error = text or "The Skill tool returned nothing."
            self._session.workspace.record_command_output(text, detect_missing_dependency(text))
        self.is_preload_pending = False

    def _restore_reasoning(self, message: ModelMessage) -> ModelMessage:
        """Return the model's original version of `message` if that has reasoning parts, or else `message`.

        Providers require the reasoning that preceded a tool call, and the agent never receives it.
        """
        if not isinstance(message, ModelResponse) or not message.tool_calls:
            return message
        original_response = self._response_by_first_call_id.get(message.tool_calls[0].tool_call_id)
        if original_response is None or original_response.thinking is None:
            return message
        return original_response


def _move_preloaded_skill_first(history: list[ModelMessage]) -> list[ModelMessage]:
    """Return `history` without the synthetic Skill call, and with the skill that it loaded before the prompt."""
    for index, message in enumerate(history[:-1]):
        next_message = history[index + 1]
        if _has_preload_call(message) and isinstance(next_message, ModelRequest):
            skill_parts = [part for part in next_message.parts if not isinstance(part, ToolReturnPart)]
            return [replace(next_message, parts=skill_parts), *history[:index], *history[index + 2 :]]
    return history


def _has_preload_call(message: ModelMessage) -> bool:
    if not isinstance(message, ModelResponse):
        return False
    return any(call.tool_call_id == PRELOAD_CALL_ID for call in message.tool_calls)
