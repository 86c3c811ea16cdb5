"""Converts violations into the findings and notes of a report."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bot.domain.digest import compute_digest
from bot.domain.outcomes import Outcome, Reason
from bot.domain.plan import Note
from bot.domain.rows import Finding
from bot.lint.differential import ComparedViolation
from bot.lint.hidden_content import redact_secrets
from bot.lint.violations import Severity

_TEST_FIXTURE_PATH = re.compile(r"(?:^|/)(?:(?:tests?|__tests__)/(?:[^/]+/)?fixtures|testdata|__fixtures__)/")


@dataclass(frozen=True)
class StaticResult:
    findings: tuple[Finding, ...] = ()
    notes: tuple[Note, ...] = ()
    blocked_directories: frozenset[str] = frozenset()  # head directories of the skills that must not be replayed


def build_static_result(violations: Iterable[ComparedViolation], *, author_has_write_access: bool) -> StaticResult:
    finding_by_key: dict[str, Finding] = {}
    notes = []
    blocked_directories = set()
    for compared in violations:
        violation, component = compared.violation, compared.component
        message = redact_secrets(violation.message)
        if compared.is_inherited:
            if compared.blocks_skill:
                notes.append(Note(f"With or without this edit: {message}"))
            continue

        severity = violation.severity
        if severity is Severity.HOLD_IF_UNTRUSTED:
            severity = Severity.NOTE if author_has_write_access else Severity.HOLD
        if _is_test_fixture(compared):
            message += " It looks like a test fixture, which may be broken on purpose."
            severity = Severity.HOLD if violation.code is Reason.UNLOADABLE else Severity.NOTE
        if severity is Severity.NOTE:
            notes.append(Note(message, violation.location))
            continue
        finding = _build_finding(compared, severity, message)
        finding_by_key.setdefault(finding.key, finding)
        if component and compared.blocks_skill:
            blocked_directories.add(component.directory)
            if violation.code is not Reason.UNLOADABLE:
                notes.append(Note(f"{component.label} was not replayed, because a static check blocks it."))
    return StaticResult(tuple(finding_by_key.values()), tuple(dict.fromkeys(notes)), frozenset(blocked_directories))


def _is_test_fixture(compared: ComparedViolation) -> bool:
    path = compared.component.entry_path if compared.component else compared.violation.location.path
    return bool(_TEST_FIXTURE_PATH.search(path))


def _build_finding(compared: ComparedViolation, severity: Severity, message: str) -> Finding:
    """The key excludes line numbers, so that an approval survives other edits of the file.

    The exception is a finding that prevents the replays of a skill: accepting it accepts that version unmeasured.
    """
    violation = compared.violation
    key = compute_digest(compared.owner, violation.location.path, violation.code, violation.subject)
    if violation.code is Reason.UNLOADABLE:
        finding_id = f"{compared.owner}:load"
    else:
        finding_id = f"{compared.owner}:{violation.code.removeprefix('lint_')}:{key[:6]}"
    return Finding(
        finding_id,
        compute_digest(key, compared.skill_digest) if compared.skill_digest else key,
        Outcome.REGRESSION if severity is Severity.BLOCK else Outcome.HELD,
        violation.code,
        message,
        violation.location,
        remedy=violation.remedy,
        clients=violation.clients,
    )
