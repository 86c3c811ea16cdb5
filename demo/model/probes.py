"""Tasks that make the fake agent follow a rule, and assertions that show whether it did."""

import json
import re
from collections.abc import Sequence
from typing import Any

from demo.model.rules import Act, Rule

type Probe = dict[str, Any]

_SAMPLE_REQUEST = "This one is 7, for 18.50."
_PRINTED_STRING = re.compile(r"""(?:print|echo|console\.log)\W*?["']([^"'{}$\\\n]+)""")
_INTERPRETER_BY_SUFFIX = {"py": "python3", "sh": "bash", "js": "node", "mjs": "node"}


def get_trigger_phrase(rule: Rule) -> str:
    """Return a phrase that activates `rule` when a prompt contains it, or "" if there is none."""
    if rule.condition.negated or rule.condition.on_result:
        return ""
    return rule.condition.phrases[0]


def _find_file_trigger(rules: Sequence[Rule], file_path: str) -> str:
    """Return the trigger phrase of the first of `rules` that references `file_path`."""
    for rule in rules:
        if any(file_path.endswith(word) for word in rule.subject.split()):
            return get_trigger_phrase(rule)
    return ""


def find_longest_literal(rule: Rule) -> str:
    """Return the longest substring of `rule.subject` that placeholder and path substitution do not change."""
    literal = max(re.split(r'\{[\w.]+\}|"', rule.subject), key=len).strip()
    if rule.act is Act.RUN:
        return max(re.split(r"(?:\$?\{\w+\}/|\./)?(?=scripts/)", literal), key=len).strip()
    return literal


def describe_rule(rule: Rule) -> str:
    """Return a statement that the fake judge passes if the agent followed `rule`."""
    return f'{rule.act.name.capitalize()}s "{find_longest_literal(rule)}"'


def find_distinguishing_phrase(rule: Rule, other: Rule | None) -> str | None:
    """Return a phrase that activates `rule` and not `other`, or None if there is none."""
    for phrase in ("", *rule.condition.phrases, *(other.condition.phrases if other else ())):
        if rule.condition.is_satisfied(phrase, phrase) and not (other and other.condition.is_satisfied(phrase, phrase)):
            return phrase
    return None


def build_rule_probe(rule: Rule, phrase: str, skill_rules: Sequence[Rule], file_path: str) -> Probe | None:
    """Return a probe of `rule` in the file `file_path`, or None if the rule has no literal text to assert.

    `phrase` goes into the prompt, or into every tool response and the user's facts if the rule's condition is on a
    result. The probe offers the tools of `skill_rules`.
    """
    literal = find_longest_literal(rule)
    if not literal:
        return None
    is_on_result = rule.condition.on_result
    words = [_SAMPLE_REQUEST, _find_file_trigger(skill_rules, file_path), "" if is_on_result else phrase]
    response = json.dumps({"title": phrase if is_on_result else "Example"})
    tool_names = dict.fromkeys(each.subject for each in skill_rules if each.act is Act.CALL)
    command_names = dict.fromkeys(each.subject.split(" ")[0] for each in skill_rules if each.act is Act.RUN)
    return {
        "prompt": " ".join(filter(None, words)),
        "user_facts": phrase if is_on_result else "",
        "assertion": {"type": "contains", "value": literal} if rule.act is Act.SAY else describe_rule(rule),
        "tools": [{"name": name, "response": response} for name in tool_names],
        "commands": [{"prefix": name, "response": response} for name in command_names if is_on_result],
    }


def build_script_probe(path: str, removed: str, added: str) -> Probe | None:
    """Return a probe that runs the script `path` and expects a string that only the `removed` lines print."""
    interpreter = _INTERPRETER_BY_SUFFIX.get(path.rpartition(".")[2])
    for text in _PRINTED_STRING.findall(removed) if interpreter else ():
        if text not in added:
            command = f"{interpreter} ${{CLAUDE_SKILL_DIR}}/{path}"
            return {"command": command, "assertion": {"type": "contains", "value": text}}
    return None
