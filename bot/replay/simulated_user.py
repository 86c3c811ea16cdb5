"""The user's turns after the first prompt: those that the task declares, and a model's replies to questions."""

import re

from bot.domain.errors import ProviderError
from bot.domain.roles import Role
from bot.domain.tasks import Task
from bot.llm.response_parsing import extract_json_objects
from bot.replay.role_model import RoleModel
from bot.replay.skill_choice import is_choice_only_task

USER_INSTRUCTIONS = (
    "You play a user who made a request to an assistant. If its last message needs your answer or confirmation to "
    "finish that request, reply briefly, in the request's language, from your facts. Where they are silent, confirm "
    "what you requested and nothing more, and leave other choices to the assistant. If the request is done, or the "
    'assistant only offers more, do not reply. Answer with JSON alone: {"reply": TEXT} or {"reply": null}.'
)
MAX_SIMULATED_TURNS = 3
MAX_MESSAGE_LENGTH = 4_000  # Characters of each message that the user role sees.

_CODE_OR_URL = re.compile(r"^[ \t]*```(?s:.*?)^[ \t]*```|`[^`\n]{1,300}`|://[!-~]*\w", re.MULTILINE)
# The question marks of Latin, CJK, Arabic, Armenian, Ethiopic and Greek text. Greek's is usually typed as a semicolon.
_QUESTION_MARK = re.compile("[?\uff1f\u061f\u055e\u1367\u037e]|[\u0370-\u03ff];")
# Requests for an answer that have no question mark, in the languages that skills are most often written in.
_ANSWER_REQUEST = re.compile(
    r"\b(?:please (?:confirm|reply|choose|pick|select|provide|share|send|paste|specify|tell|answer|approve|clarify)"
    r"|(?:reply|respond|answer|type|say)(?: with)? \W{0,3}(?:yes|y|ok|go|confirm|approve|proceed)"
    r"|tell me|let me know (?:which|what|whether|when|how)|once you (?:confirm|approve)|confirm (?:to|and|that|before)"
    r"|your (?:confirmation|approval|go-ahead)|y(?:es)?/no?|confirm[ae]|confirmez|confirmer|bestätige\w*"
    r"|подтвердите|укажите)\b|[请請](?:确认|確認|选择|選擇|提供|告诉|告訴|回复|回覆)|ください|ですか|ますか|주세요",
    re.IGNORECASE,
)


class SimulatedUser:
    """The user of one replay. Its prompts contain no skill, no assertion and no tool call."""

    def __init__(self, role_model: RoleModel, task: Task) -> None:
        self._role_model = role_model
        self._follow_ups = list(task.follow_ups)
        runs_as_written = task.follow_ups and not task.user_facts
        self._remaining_turns = 0 if runs_as_written or is_choice_only_task(task) else MAX_SIMULATED_TURNS
        self._prompt_lines = [
            _format_message("Your facts", task.user_facts or "(only your request)"),
            _format_message("Your request", task.prompt),
        ]

    async def get_reply(self, answer: str) -> str | None:
        """Return the user's reply to the agent's `answer`, or None if the conversation ends. Raises ProviderError."""
        self._prompt_lines.append(_format_message("Assistant", answer))
        reply = None
        if self._follow_ups:
            reply = self._follow_ups.pop(0)
        elif self._remaining_turns and is_asking_user(answer):
            self._remaining_turns -= 1
            prompt = "\n".join(self._prompt_lines)
            reply = await self._role_model.get_answer(Role.USER, USER_INSTRUCTIONS, prompt, parse_reply)
        if reply is not None:
            self._prompt_lines.append(_format_message("You", reply))
        return reply


def is_asking_user(answer: str) -> bool:
    """Return whether `answer` may ask the user something. A false positive costs one call of the user role."""
    prose = _CODE_OR_URL.sub(lambda match: match[0] if match[0].strip("`").isalpha() else " ", answer)
    return bool(_QUESTION_MARK.search(prose) or _ANSWER_REQUEST.search(prose))


def parse_reply(answer: str) -> str | None:
    """Read the user role's `answer`: `{"reply": TEXT}`, `{"reply": null}`, or plain text. Raises ProviderError."""
    for fields in extract_json_objects(answer, "reply"):
        if isinstance(fields["reply"], str | None):
            return (fields["reply"] or "").strip() or None
    if "{" in answer:
        raise ProviderError('The simulated user\'s answer is neither {"reply": TEXT} nor {"reply": null}.')
    return None if answer.strip() == "null" else answer.strip()


def _format_message(label: str, text: str) -> str:
    """Return `text` after `label`. Of a long `text` the start and the end remain, which is where questions are."""
    if len(text) > MAX_MESSAGE_LENGTH:
        half_length = MAX_MESSAGE_LENGTH // 2
        text = f"{text[:half_length]}\n[...]\n{text[-half_length:]}"
    return f"{label}: {text}"
