"""Keeps fresh replays from lifting what a check has published: any block, and a hold whose replays are lost."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.domain.digest import compute_digest
from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.plan import Note
from bot.domain.report import PairResult, Report
from bot.domain.rows import Finding
from bot.gate.ablation import has_moved
from bot.report.builder import update_verdict
from bot.storage.action_state import PublishedRow, remove_transcripts
from bot.storage.attempts import Attempt

RETAINED_ROWS_NOTE = Note(
    "Results that an earlier check published still stand: other replays cannot replace them. "
    "Edit the skill, or accept them."
)
_OUTCOMES_WORST_FIRST = list(Outcome)


def is_about_commits(record: PublishedRow, attempt: Attempt, commit_shas: Collection[str]) -> bool:
    return record.head_sha in commit_shas and record.base_ref == attempt.base_ref


def retain_published_rows(
    report: Report, records: Sequence[PublishedRow], attempt: Attempt, commit_shas: Collection[str]
) -> Report:
    """Return `report` with each binding row of `records` in place of a less severe one, or `report` itself.

    A row applies wherever its key recurs. If it was published on one of `commit_shas`, it applies in any case.
    """
    rows = list(report.rows)
    description_digest = compute_digest(attempt.metadata.description)
    for record in reversed(records):
        if not (record.is_block or record.is_evidence_lost):
            continue
        if record.description_digest not in ("", description_digest):
            continue
        published = record.row
        is_same_commit = is_about_commits(record, attempt, commit_shas)
        matches = [row for row in rows if row.key == published.key or (is_same_commit and row.id == published.id)]
        severity = _OUTCOMES_WORST_FIRST.index(published.outcome)
        if any(_OUTCOMES_WORST_FIRST.index(row.outcome) <= severity for row in matches):
            continue
        if matches or is_same_commit:
            rows = [published, *(row for row in rows if row not in matches)]
    if rows == list(report.rows):
        return report
    pairs = tuple(row for row in rows if isinstance(row, PairResult))
    findings = tuple(row for row in rows if isinstance(row, Finding))
    return add_retained_rows_note(update_verdict(replace(report, pairs=pairs, findings=findings)))


def add_retained_rows_note(report: Report) -> Report:
    return replace(report, notes=tuple(dict.fromkeys((RETAINED_ROWS_NOTE, *report.notes))))


def record_published_rows(
    records: Sequence[PublishedRow], report: Report, attempt: Attempt
) -> tuple[PublishedRow, ...]:
    """Return `records` with the rows of `report` that a model's answers decided, and without the lifted holds."""
    lost_keys = {record.row.key for record in records if record.is_evidence_lost}
    passing_keys = {pair.key for pair in report.pairs if pair.verdict is Verdict.PASS}
    updated = [record for record in records if record.row.key not in passing_keys]
    template = PublishedRow(attempt.head_sha, attempt.base_ref)
    for pair in report.pairs:
        if pair.outcome is Outcome.REGRESSION or (pair.outcome is Outcome.HELD and has_moved(pair)):
            updated.append(replace(template, pair=remove_transcripts(pair), is_evidence_lost=pair.key in lost_keys))
    for finding in report.findings:
        if finding.reason_code is Reason.UNDECLARED_CHANGE:  # More replays never lift it, so it is always binding.
            description_digest = compute_digest(attempt.metadata.description)
            updated.append(
                replace(template, finding=finding, description_digest=description_digest, is_evidence_lost=True)
            )
    record_by_identity: dict[tuple[str, str], PublishedRow] = {}
    for record in updated:
        record_by_identity[record.head_sha, record.row.key] = record
    return tuple(record_by_identity.values())
