"""Parses a judge's response, including the malformed formats that weak models produce."""

import re
from typing import Any

from bot.grading.assertions import MAX_QUOTATION_LENGTH, Grade
from bot.llm.response_parsing import extract_json_objects
from bot.text.truncation import truncate_to_length

REASON_PLACEHOLDER = "one short sentence"
MAX_REASON_LENGTH = 300
_PASSED_BY_VERDICT = frozendict(
    dict.fromkeys(("pass", "passed", "true", "yes"), True) | dict.fromkeys(("fail", "failed", "false", "no"), False)
)
_VERDICT_KEYS = ("verdict", "passed", "pass", "result", "grade")
_NUMBER_PREFIX = r"^[\W_]{0,6}(?:statement )?(\d{1,4})"
# For responses that are not JSON, in order of precedence. Each captures a statement number and a verdict.
_FALLBACK_PATTERNS = (
    # {'id': 1, 'verdict': 'pass'}
    re.compile(r"""\bid['"]?: *['"]?(\d{1,4})[^{}]*\bverdict['"]?: *['"]?(\w+)['"]?\s*\}""", re.IGNORECASE),
    # 1. Yes, it does.
    re.compile(
        rf"{_NUMBER_PREFIX}\W{{1,6}}(pass(?:ed)?|fail(?:ed)?|yes|no|true|false)"
        r'[ \t*"]*(?:$|[.:,(|}]|[-\u2013\u2014] )',
        re.IGNORECASE | re.MULTILINE,
    ),
    # | 1 | Shows the total | PASS |
    re.compile(rf"{_NUMBER_PREFIX}\W.*[-:|\u2013\u2014][ *]*(PASS|FAIL)(?:ED)?[ *.|]*$", re.MULTILINE),
    # Verdict: pass
    re.compile(r"\A\W*(?:verdict\W*)?()(pass|fail)(?:ed)?[ \t*]*(?:$|[.:,(])", re.IGNORECASE | re.MULTILINE),
)


def parse_grades(response: str, statement_count: int) -> list[Grade]:
    """Return `statement_count` grades. One that `response` omits, marks as unsure or contradicts is unknown."""
    entries = _extract_entries(response)
    entry_ids = [str(entry.get("id", "")) for entry in entries]
    is_unnumbered = entry_ids == [""] * statement_count
    is_zero_based = entry_ids == [str(index) for index in range(statement_count)]
    if is_unnumbered or is_zero_based:
        entries = [entry | {"id": number} for number, entry in enumerate(entries, 1)]
    return [_parse_statement_grade(entries, number) for number in range(1, statement_count + 1)]


def _parse_statement_grade(entries: list[dict[str, Any]], statement_number: int) -> Grade:
    matching_entries = [entry for entry in entries if str(entry.get("id")).strip(" .#") == str(statement_number)]
    verdicts = {_PASSED_BY_VERDICT.get(str(entry["verdict"]).strip(" .").lower()) for entry in matching_entries}
    if len(verdicts) != 1:
        return Grade(None)
    quotation = str(matching_entries[0].get("quote") or "")[:MAX_QUOTATION_LENGTH]
    return Grade(verdicts.pop(), quotation, _parse_reason(matching_entries[0]))


def _parse_reason(entry: dict[str, Any]) -> str:
    """Return the optional reason in `entry` as one line, or "" if it is not text or repeats the placeholder."""
    reason = entry.get("reason")
    if not isinstance(reason, str) or reason == REASON_PLACEHOLDER:
        return ""
    return truncate_to_length(" ".join(reason.split()), MAX_REASON_LENGTH)


def _extract_entries(response: str) -> list[dict[str, Any]]:
    """Return the verdicts in `response`, each as an object in the format that the instructions request."""
    for key in _VERDICT_KEYS:
        entries = [entry | {"verdict": entry[key]} for entry in extract_json_objects(response, key)]
        if entries:
            return entries
    for pattern in _FALLBACK_PATTERNS:
        if matches := pattern.findall(response):
            return [{"id": number, "verdict": verdict} for number, verdict in matches]
    return []
