"""Dispatch by role, and the fake model's judge and drafter roles."""

import json
import re

from demo.model.analyzer import analyze_edit
from demo.model.chat import ChatRequest
from demo.model.environment import generate_user_reply, simulate_environment
from demo.model.intent import classify_intent
from demo.model.probes import describe_rule, find_longest_literal, get_trigger_phrase
from demo.model.rules import Rule, parse_rules
from demo.model.seeded_random import sample_uniform
from demo.model.word_stems import extract_stems

_SYSTEM_PROMPT_PREFIXES = {
    "judge": "You grade ",
    "drafter": "You write test tasks",
    "tool": "You play a tool",
    "analyzer": "You analyze an edit",
    "intent": "An edit of an agent skill changed",
    "user": "You play the user",
}
ROLES = ("agent", *_SYSTEM_PROMPT_PREFIXES)  # the values of X-Referee-Role, with "tool" for "simulator"
_SAMPLE_REQUESTS = ("Help me with number 12.", "This one is 7, for 18.50.", "Now for 31.", "The last is 4.")
_JUDGE_PROMPT = re.compile(
    r"\n\nStatements:\n(?P<statements>(?:\d+\. .*\n)+)\n<(?P<tag>record-\w+)>\n(?s:(?P<transcript>.*))\n</(?P=tag)>"
)
_TEXT_THROUGH_VERB = re.compile(r"^.*?(?:\bnot|\bnever|n't) \w+|^\w+", re.I)
_MAX_QUOTE_LENGTH = 120


def detect_role(chat: ChatRequest, role_header: str = "") -> str:
    """Return the member of ROLES that `role_header` names, or else the one that the system prompt describes."""
    if role_header == "simulator":
        return "tool"
    if role_header in ROLES:
        return role_header
    for role, prefix in _SYSTEM_PROMPT_PREFIXES.items():
        if chat.system.startswith(prefix):
            return role
    return "agent"


def generate_role_answer(role: str, prompt: str, seed: str, judge_flip_rate: float) -> str:
    """Return the message text for `role`, which is any member of ROLES but "agent"."""
    match role:
        case "judge":
            return generate_grades(prompt, seed, judge_flip_rate)
        case "drafter":
            return draft_tasks(prompt)
        case "analyzer":
            return analyze_edit(prompt)
        case "intent":
            return classify_intent(prompt)
        case "user":
            return json.dumps({"reply": generate_user_reply(prompt)})
    return simulate_environment(prompt, seed)


def generate_grades(prompt: str, seed: str, flip_rate: float) -> str:
    """Return one JSON line per statement in `prompt`. Each grade is inverted with probability `flip_rate`."""
    match = _JUDGE_PROMPT.search(prompt)
    if not match:
        return "There is nothing to grade."
    lines = []
    for number, statement in re.findall(r"^(\d+)\. (.*)", match["statements"], re.M):
        passed, quote = grade_statement(statement, match["transcript"])
        if sample_uniform(seed, number) < flip_rate:
            passed = not passed
        reason = "The record has the statement's words." if quote else "The record lacks the statement's words."
        grade = {"id": int(number), "quote": quote, "reason": reason, "verdict": "pass" if passed else "fail"}
        lines.append(json.dumps(grade))
    return "\n".join(lines)


def grade_statement(statement: str, transcript: str) -> tuple[bool, str]:
    """Return whether `transcript` satisfies `statement`, and the matching line ("" if there is no match)."""
    quoted_phrases = [phrase.lower() for phrase in re.findall('"([^"]+)"', statement)]
    unquoted_text = re.sub('"[^"]*"', "", statement)
    is_negated = bool(re.search(r"\b(not|never)\b|n't", unquoted_text, re.I))
    if quoted_phrases:
        expected_stems = extract_stems(quoted_phrases[0])
        is_present = all(phrase in transcript.lower() for phrase in quoted_phrases)
    else:
        text_after_verb = _TEXT_THROUGH_VERB.sub("", unquoted_text, count=1)
        expected_stems = extract_stems(text_after_verb) or extract_stems(unquoted_text)
        is_present = 3 * len(expected_stems & extract_stems(transcript)) >= 2 * len(expected_stems)
    best_line = max(transcript.splitlines(), key=lambda line: len(expected_stems & extract_stems(line)))
    quote = best_line[:_MAX_QUOTE_LENGTH] if is_present else ""
    return is_present != is_negated, quote


def draft_tasks(prompt: str) -> str:
    """Return one JSON line per task for the skill in `prompt`. A task has the trigger phrase of the rules it tests."""
    topic = re.findall(r'<skill name="(.*)">', prompt)[0].replace("-", " ")
    deterministic_rules = [rule for rule in parse_rules(prompt.split("\n\n", 1)[-1]) if rule.rate == 1]
    triggers = list(dict.fromkeys(map(get_trigger_phrase, deterministic_rules))) or [""]
    lines = []
    for index in range(max(len(triggers), len(_SAMPLE_REQUESTS))):
        request = _SAMPLE_REQUESTS[index % len(_SAMPLE_REQUESTS)]
        trigger = triggers[index % len(triggers)]
        task_prompt = f"About {topic}: {request} {trigger}".strip()
        assertions = _build_assertions(deterministic_rules, task_prompt)
        lines.append(json.dumps({"prompt": task_prompt, "assertions": assertions}))
    return "\n".join(lines)


def _build_assertions(rules: list[Rule], task_prompt: str) -> list[str]:
    """Return a statement for each of `rules` that `task_prompt` activates."""
    assertions = []
    for rule in rules:
        if rule.condition.on_result or not rule.condition.is_satisfied(task_prompt, ""):
            continue
        if find_longest_literal(rule):
            assertions.append(describe_rule(rule))
    return assertions
