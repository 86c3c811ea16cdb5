"""Parser for the rule language that the docstring of `demo.model` describes.

`repr(rule)` seeds the decision to follow a rule, so renaming a class or field here changes all seeded results.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache


class Act(Enum):
    SAY = auto()
    CALL = auto()
    RUN = auto()
    READ = auto()
    WRITE = auto()
    ASK = auto()


@dataclass(frozen=True)
class Condition:
    phrases: tuple[str, ...] = ("",)
    on_result: bool = False
    negated: bool = False

    def is_satisfied(self, prompt: str, tool_result: str) -> bool:
        text = (tool_result if self.on_result else prompt).lower()
        return any(phrase.lower() in text for phrase in self.phrases) != self.negated


@dataclass(frozen=True)
class Rule:
    act: Act
    subject: str  # the output text, tool name, command or path
    detail: str = ""  # the arguments for CALL, or the file content for WRITE
    condition: Condition = Condition()
    rate: float = 1.0  # probability that the rule is followed
    endless: bool = False


_OUTPUT_VERBS = (
    "say|include|show|add|mention|state|give|list|report|reply|answer|respond|start|begin|open|end|finish|close|sign"
    "|write|print|output|put|note|tell|explain|thank|greet|remind|offer|suggest|ask|provide|quote|name|summari[sz]e"
)
_ACT_PATTERNS = (
    (Act.CALL, re.compile(r"(?:call|use|invoke)\b[^`]*`(?P<subject>[\w.-]+)`[^{]*(?P<detail>\{.*\})?", re.I)),
    (Act.RUN, re.compile(r"(?:run|execute)\b[^`]*`(?P<subject>[^`]+)`", re.I)),
    (Act.READ, re.compile(r"(?:read|see|follow|consult)\b[^`(]*[`(](?P<subject>[^`)\s]+\.\w+)[`)]", re.I)),
    (Act.WRITE, re.compile(r'(?:write|save)\b[^"]*"(?P<detail>.*)" to `(?P<subject>[^`]+)`', re.I)),
    (Act.ASK, re.compile(r'ask\b[^"]*"(?P<subject>[^"]+)",? and wait', re.I)),
    (Act.SAY, re.compile(rf'(?:{_OUTPUT_VERBS})\b[^"]*"(?P<subject>[^"]+)"', re.I)),
    (Act.SAY, re.compile(rf"(?:{_OUTPUT_VERBS}) (?:with |that )?(?P<subject>.*[^\s.,])", re.I)),
)
_RATE_BY_QUALIFIER = {"usually": 0.8, "sometimes": 0.5, "rarely": 0.15}
_DEFAULT_QUALIFIER_RATE = 0.5
_LITERAL = r'"[^"\n]*"|`[^`\n]*`'
_QUALIFIER = r"usually|sometimes|rarely|(?:where|when|if) (?:useful|helpful)|(?:about )?(?P<percent>\d+)% of the time"
_LITERAL_OR_QUALIFIER = re.compile(rf"{_LITERAL}|,? ?\b(?P<qualifier>{_QUALIFIER})\b,?", re.I)
_SENTENCE = re.compile(rf"(?:{_LITERAL}|[^.\n]|\.(?=\S))+")
_IGNORED_PREFIX = re.compile(
    r"(?:[\s*>+-]|\d+\)|(?:always|also|then|first|next|finally|please|you must|you should)\b,?)*", re.I
)
_CONDITION = re.compile(r'(if|when|unless) ([^",]*)("[^"]+"(?:(?:,| or|, or) "[^"]+")*),', re.I)


@lru_cache(maxsize=256)
def parse_rules(text: str) -> tuple[Rule, ...]:
    rules = []
    for sentence in split_sentences(text):
        rule = _parse_rule(sentence)
        if rule:
            rules.append(rule)
    return tuple(rules)


def split_sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def _parse_rule(sentence: str) -> Rule | None:
    rate, sentence = _extract_rate(sentence)
    condition, sentence = _extract_condition(_strip_prefix(sentence))
    for act, pattern in _ACT_PATTERNS:
        match = pattern.match(sentence)
        if match:
            detail = match.groupdict().get("detail") or ""
            return Rule(act, match["subject"], detail, condition, rate, endless="again and again" in sentence)
    return None


def _extract_rate(sentence: str) -> tuple[float, str]:
    """Return the rate of the first unquoted frequency qualifier, and `sentence` without that qualifier."""
    for match in _LITERAL_OR_QUALIFIER.finditer(sentence):
        if not match["qualifier"]:
            continue
        remainder = sentence[: match.start()] + sentence[match.end() :]
        if match["percent"]:
            return int(match["percent"]) / 100, remainder
        return _RATE_BY_QUALIFIER.get(match["qualifier"].lower(), _DEFAULT_QUALIFIER_RATE), remainder
    return 1.0, sentence


def _extract_condition(sentence: str) -> tuple[Condition, str]:
    """Return the leading condition of `sentence` (always true if there is none) and the text after it."""
    match = _CONDITION.match(sentence)
    if not match:
        return Condition(), sentence
    conjunction, clause, quoted_phrases = match.groups()
    condition = Condition(
        phrases=tuple(re.findall('"([^"]+)"', quoted_phrases)),
        on_result=bool(re.search("result|reply", clause, re.I)),
        negated=(conjunction.lower() == "unless") != (" not " in clause),
    )
    return condition, _strip_prefix(sentence[match.end() :])


def _strip_prefix(sentence: str) -> str:
    return _IGNORED_PREFIX.sub("", sentence, count=1)
