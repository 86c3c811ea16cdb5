"""The fake model's simulator and user roles."""

import json
import re

from demo.model.seeded_random import sample_uniform

_SCENARIO = re.compile(r"^Scenario: (.*?)\n(?:Earlier calls:|Tool: )", re.M | re.S)
_FACTS = re.compile(r"\AYour facts: (.*?)\nYour request: ", re.S)
_NO_FACTS = "(only your request)"
_CLOSED_QUESTION = re.compile(r"\b(?:shall|should|may|can) I\b|\b(?:do|would|are) you\b|confirm|proceed", re.I)
_OPEN_QUESTION = re.compile(r"\b(?:which|what|who|when|where|how)\b", re.I)


def simulate_environment(prompt: str, seed: str) -> str:
    """Return the response to the call in `prompt`, or a scenario if `prompt` has no call."""
    if not prompt.endswith("\nOutput:"):
        return "Every system is available."
    tool_name = prompt.rpartition("\nTool: ")[2].partition("\n")[0]
    match = _SCENARIO.search(prompt)
    for sentence in re.split(r"(?<=\.)\s+", match[1]) if match else ():
        if tool_name in sentence and "fails" in sentence:
            return json.dumps({"output": sentence, "exit_code": 1})
        if tool_name in sentence and "prints nothing" in sentence:
            return json.dumps({"output": "", "exit_code": 0})
    output = json.dumps({"ok": True, "id": int(sample_uniform(seed, prompt) * 9000) + 1000})
    return json.dumps({"output": output, "exit_code": 0})


def generate_user_reply(prompt: str) -> str | None:
    """Return the reply to the assistant's last message in `prompt`, or None if the user has nothing new to say."""
    match = _FACTS.match(prompt)
    conversation, _, message = prompt.rpartition("\nAssistant: ")
    if match and match[1] != _NO_FACTS:
        reply = match[1]
    elif _CLOSED_QUESTION.search(message) and not _OPEN_QUESTION.search(message):
        reply = "Yes."
    else:
        return None
    is_repetition = f"\nAssistant: {message}\nYou: " in conversation or (
        reply != "Yes." and f"\nYou: {reply}" in conversation
    )
    return None if is_repetition else reply
