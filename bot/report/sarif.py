"""A report's findings and located notes as SARIF 2.1.0, for code scanning and editors."""

import json
from urllib.parse import quote

from bot.domain.files import Location
from bot.domain.outcomes import Verdict
from bot.domain.report import Report
from bot.domain.rows import Finding
from bot.text.sanitization import escape_control_characters

NOTE_RULE_ID = "note"
_LEVEL_BY_VERDICT = {Verdict.BLOCK: "error", Verdict.WARN: "warning", Verdict.PASS: "note"}
_REPOSITORY_ROOT = Location(".")  # GitHub rejects a result without a location

type JsonObject = dict[str, object]


def render_sarif(report: Report) -> str:
    results = [_encode_finding(finding) for finding in report.findings]
    for note in report.notes:
        if note.location:
            results.append(_encode_result(NOTE_RULE_ID, Verdict.PASS, note.text, note.location))
    rule_ids = sorted({str(result["ruleId"]) for result in results})
    rules = [
        {"id": rule_id, "shortDescription": {"text": rule_id.removeprefix("lint_").replace("_", " ").capitalize()}}
        for rule_id in rule_ids
    ]
    document = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": {"name": "Skill Referee", "rules": rules}}, "results": results}],
    }
    return json.dumps(document, indent=2)


def _encode_finding(finding: Finding) -> JsonObject:
    text = f"{finding.reason} {finding.remedy}".strip()
    return _encode_result(finding.reason_code, finding.verdict, text, finding.location or _REPOSITORY_ROOT) | {
        "partialFingerprints": {"findingKey/v1": finding.key},
        "properties": {"clients": finding.clients},
    }


def _encode_result(rule_id: str, verdict: Verdict, text: str, location: Location) -> JsonObject:
    # In a SARIF message, brackets delimit a link and braces a placeholder.
    escapes = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
    physical_location = {
        "artifactLocation": {"uri": quote(location.path, errors="backslashreplace")},
        "region": {"startLine": location.start_line, "endLine": location.end_line},
    }
    return {
        "ruleId": rule_id,
        "level": _LEVEL_BY_VERDICT[verdict],
        "message": {"text": escape_control_characters(text).translate(escapes)},
        "locations": [{"physicalLocation": physical_location}],
    }
