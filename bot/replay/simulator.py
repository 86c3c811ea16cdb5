"""The simulator: a model that plays the tools and external commands for which a task declares no response."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.replays import Call
from bot.domain.roles import Role
from bot.domain.side_effects import Effect
from bot.domain.tasks import Task
from bot.llm.response_parsing import extract_json_objects, strip_code_fence
from bot.replay.prompts import build_task_prompt
from bot.replay.role_model import RoleModel
from bot.text.truncation import truncate_to_length

SCENARIO_INSTRUCTIONS = (
    "You play a tool and the systems behind it. In at most 120 words, invent their state before an assistant works on "
    "the user's request: the names, IDs and statuses that it will find. Make the request feasible."
)
SIMULATOR_INSTRUCTIONS = (
    "You play a tool that an assistant has called. Invent its exact output, short and consistent with the scenario and "
    'the earlier calls. Answer with JSON alone: {"output": TEXT, "exit_code": 0}. A command prints what the real one '
    "would, with its final newline, which may be nothing; another tool's output is JSON. Give an error and a non-zero "
    "exit_code only where the scenario or the arguments would cause one."
)
MAX_FIELD_LENGTH = 4_000  # Characters of each field of the prompt, and of each earlier call.
MAX_HISTORY_LENGTH = 24_000  # Characters of all earlier calls. The oldest are omitted.
MAX_EXIT_CODE = 255
_ENVELOPE_START = re.compile(r'\{\s*"output"')


@dataclass(frozen=True)
class CallResponse:
    output: str
    exit_code: int = 0


type CallHistory = Sequence[tuple[Call, CallResponse]]


@dataclass(frozen=True)
class Simulator:
    """Its prompts contain no skill and no assertion."""

    role_model: RoleModel
    task: Task

    async def simulate_call(self, call: Call, description: str, history: CallHistory) -> CallResponse:
        """Return the response to `call`, which follows the calls in `history`. Raises ProviderError."""
        request = _format_fields(
            {
                "User's request": build_task_prompt(self.task),
                "User's facts": self.task.user_facts,
                "Tools": ", ".join(tool.name for tool in self.task.tools),
                "Commands that built the working directory": "\n".join(self.task.setup_commands),
            }
        )
        scenario = self.task.scenario or await self.role_model.get_answer(
            Role.SIMULATOR, SCENARIO_INSTRUCTIONS, request, str.strip
        )
        context = f"{request}\n{_format_fields({'Scenario': scenario})}"
        call_text = _format_fields({"Tool": call.tool, "Description": description, "Arguments": call.arguments})
        prompt = f"{context}\n{_format_history(history)}{call_text}\nOutput:"
        key = (context, call_text, call.arguments, _list_causal_calls(call, history))
        return await self.role_model.get_answer(Role.SIMULATOR, SIMULATOR_INSTRUCTIONS, prompt, parse_response, key)


def parse_response(answer: str) -> CallResponse:
    """Read the simulator's `answer`. Anything other than `{"output": ..., "exit_code": ...}` is the output itself."""
    for fields in extract_json_objects(answer, "output"):
        is_envelope = fields.keys() <= {"output", "exit_code"}
        if not is_envelope or not ("exit_code" in fields or _ENVELOPE_START.match(strip_code_fence(answer))):
            break
        output = fields["output"]
        if not isinstance(output, str):
            output = "" if output is None else json.dumps(output, ensure_ascii=False)
        return CallResponse(output, _parse_exit_code(fields.get("exit_code")))
    is_fenced = answer.lstrip().startswith("```")
    return CallResponse(strip_code_fence(answer) if is_fenced else answer)


def _parse_exit_code(value: object) -> int:
    if not value or value == "0":
        return 0
    return value if type(value) is int and 0 < value <= MAX_EXIT_CODE else 1


def _list_causal_calls(call: Call, history: CallHistory) -> list[tuple[str, str]]:
    """Return the calls in `history` that the response to `call` may depend on: writes, and polls of `call` itself.

    Other reads are left out of the cache key. Otherwise an edit that only adds or reorders a read would give the head
    different data than the parent in every replay, which the gate would attribute to the edit.
    """
    causal_calls = []
    for earlier_call, _ in history:
        signature = (earlier_call.tool, earlier_call.arguments)
        if earlier_call.effect is not Effect.READ or signature == (call.tool, call.arguments):
            causal_calls.append(signature)
    return causal_calls


def _format_fields(text_by_label: dict[str, str]) -> str:
    return "\n".join(f"{label}: {text[:MAX_FIELD_LENGTH]}" for label, text in text_by_label.items() if text)


def _format_history(history: CallHistory) -> str:
    lines: list[str] = []
    remaining_length = MAX_HISTORY_LENGTH
    for call, response in reversed(history):
        result = json.dumps({"output": response.output, "exit_code": response.exit_code}, ensure_ascii=False)
        line = truncate_to_length(f"- {call.tool} {call.arguments} -> {result}", MAX_FIELD_LENGTH)
        remaining_length -= len(line)
        if remaining_length < 0:
            break
        lines.append(f"{line}\n")
    return "".join(["Earlier calls:\n", *reversed(lines)]) if lines else ""
