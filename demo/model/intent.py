"""The fake model's intent role."""

import json
import re

from demo.model.analyzer_request import split_tagged_section
from demo.model.word_stems import extract_stems

_CHANGE_LINE = re.compile(r"^(\d+)\. .*?: (.*)\.$", re.M)
_BEHAVIORAL_WORD = re.compile(
    r"\b(?:no longer|instead|now|stop|drop|remov|delet|replac|renam|switch|chang|add|fix|correct|allow|skip)", re.I
)
_GENERIC_STEMS = extract_stems("longer now instead always says calls runs reads writes follows chosen")


def classify_intent(prompt: str) -> str:
    """Return the JSON answer that says which changes in `prompt` its description declares."""
    description, _ = split_tagged_section(prompt, "description")
    sentences = [
        sentence for sentence in re.split(r"(?<=[.!?])\s+|\n", description) if _BEHAVIORAL_WORD.search(sentence)
    ]
    changes = []
    for number, summary in _CHANGE_LINE.findall(prompt.partition("\n<description-")[0]):
        stems = extract_stems(summary) - _GENERIC_STEMS
        quote = next((each for each in sentences if summary in each or stems & extract_stems(each)), None)
        changes.append({"id": int(number), "declared": "named" if quote else "no", "quote": quote})
    return json.dumps({"purpose": sentences[0] if sentences else None, "changes": changes})
