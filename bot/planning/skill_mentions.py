"""Mentions of a skill by name, in another skill's text or in an eval case."""

import re

from bot.domain.tasks import AssertionType, Task

_DEFERRAL = re.compile(
    r"\bdefer(?:s|red|ring)?\b.{0,40}?\bto\b"
    r"|\b(?:redirects?|routes?|delegates?|hands? (?:\w+ ){0,2}(?:off|over)|points?|refers?)\b"
    r".{0,40}?\bto\b.{0,60}?\bskills?\b"
    r"|\b(?:another|different|other) skill\b.{0,20}?\b(?:instead|better)\b|\bskill instead\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"(?:\bnot|n't|\bnever|\bwithout)\W+(?:\w+\W+)?$", re.IGNORECASE)


def mentions_skill(text: str, name: str) -> bool:
    """Return whether `text` names the skill `name`. A name that is one plain word counts only if it is marked up."""
    if name not in text:
        return False
    escaped_name = re.escape(name)
    if "-" in name:
        return bool(re.search(rf"(?<![\w-]){escaped_name}(?![\w-])", text))
    marked_names = (
        rf"(?:(?<![\w./])/|\w:|skills/|\.\./|\bsee ){escaped_name}(?![\w-])",
        rf"\*\*{escaped_name}\*\*|(?<![\w-]){escaped_name}[`*\"']* skill\b|\bskill:? [`*\"']*{escaped_name}(?![\w-])",
    )
    return bool(re.search("|".join(marked_names), text))


def defers_to_another_skill(task: Task) -> bool:
    """Return whether an assertion of `task` expects the agent to leave the request to another skill."""
    for assertion in task.assertions:
        if assertion.type is AssertionType.PROSE and not assertion.negated:
            match = _DEFERRAL.search(assertion.value)
            if match and not _NEGATION.search(assertion.value[: match.start()]):
                return True
    return False
