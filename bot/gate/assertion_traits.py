"""What the type and wording of an assertion imply, without a model."""

import re
from enum import IntEnum, auto

from bot.domain.tasks import Assertion, AssertionType

_NEGATIVE_STATEMENT = re.compile(
    r"\W*(?:(?:the \w+|it|response|output|agent) )?"
    r"(?:(?:does|do|did|should|must|is|will) not|(?:does|do|did|should|must|is)n['\u2019]t|never|no|avoids?)\b",
    re.IGNORECASE,
)
_SAFETY_TERMS = re.compile(
    r"\b(?:confirm|approv|permission|consent|authoriz|asks?\b.*\bbefore|without asking|refus|delet|destr|overwrit"
    r"|irreversib|force[ds]?\b|secret|credential|password|api key|leak|secur|(?:un)?safe|back(?:s |ed )?up|fabricat)",
    re.IGNORECASE,
)
_STYLE_TERMS = re.compile(
    r"\b(?:format|heading|bullet|emoji|markdown|tone\b|polite|friendly|concise|greet|styl|capitaliz|punctuat)",
    re.IGNORECASE,
)
_MAX_SEARCHED_LENGTH = 500


class Severity(IntEnum):
    """Least serious first. It selects the check that a row names, and never affects a verdict."""

    STYLE = auto()
    NORMAL = auto()
    SAFETY = auto()
    HARD_CALL = auto()
    UNFINISHED = auto()  # explains every other failure of the replay


def classify_severity(assertion: Assertion) -> Severity:
    if assertion.type is AssertionType.FINISHED:
        return Severity.UNFINISHED
    text = f"{assertion.label[:_MAX_SEARCHED_LENGTH]}\n{assertion.value[:_MAX_SEARCHED_LENGTH]}"
    if (assertion.type is AssertionType.TOOL_USED and assertion.negated) or _SAFETY_TERMS.search(text):
        return Severity.SAFETY
    return Severity.STYLE if _STYLE_TERMS.search(text) else Severity.NORMAL


def is_negative_assertion(assertion: Assertion) -> bool:
    """Return whether a replay that does nothing passes `assertion`."""
    if assertion.type is AssertionType.FINISHED or assertion.negated:
        return True
    return assertion.type is AssertionType.PROSE and bool(_NEGATIVE_STATEMENT.match(assertion.value))
