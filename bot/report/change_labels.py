"""Plain-text labels and sentences for the changes of a report, which all output formats share."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.domain.changes import ChangeKind, ChangeResult, ChangeStatus, ProposedEvals
from bot.domain.outcomes import Outcome, Verdict
from bot.domain.report import Report
from bot.report import labels
from bot.text.phrases import format_count, format_list, quote_text

CHANGE_COLUMNS = ("Change", "Parent", "Head", "Result")
BEHAVIOR_CHANGE_STATUSES = (ChangeStatus.UNDECLARED, ChangeStatus.DECLARED, ChangeStatus.CHANGED)

# A state that a pair can have too has the pair's label.
_LABEL_BY_STATUS = {
    ChangeStatus.UNDECLARED: labels.format_outcome(Outcome.HELD),
    ChangeStatus.DECLARED: labels.format_outcome(Outcome.CHANGED),
    ChangeStatus.CHANGED: labels.format_outcome(Outcome.CHANGED),
    ChangeStatus.EFFECTIVE: "Effective",
    ChangeStatus.INEFFECTIVE: "Ineffective",
    ChangeStatus.UNCHANGED: labels.format_outcome(Outcome.SAME),
    ChangeStatus.UNTESTED: labels.format_outcome(Outcome.NOT_TESTED),
}


@dataclass(frozen=True)
class ChangeRow:
    """A table row under CHANGE_COLUMNS."""

    change: ChangeResult
    title: str  # the behavior that the counts measure, or the summary if there are none
    result: str
    explanation: str
    verdict: Verdict

    @property
    def is_prominent(self) -> bool:
        """Whether the behavior changed or a rule was removed."""
        return self.change.status in BEHAVIOR_CHANGE_STATUSES or self.change.kind is ChangeKind.REMOVED


def list_rule_changes(report: Report) -> list[ChangeResult]:
    """Return the changes that patch coverage counts: all but the editorial ones."""
    return [change for change in report.changes if change.status is not ChangeStatus.EDITORIAL]


def list_change_rows(report: Report) -> list[ChangeRow]:
    """Return a row for each change of a rule: open holds first, then the other prominent ones."""
    finding_by_id = {finding.id: finding for finding in report.findings}
    rows = []
    for change in list_rule_changes(report):
        finding = finding_by_id.get(change.finding_id)
        title = change.behavior if change.is_tested and change.behavior else change.summary
        result = labels.format_result(finding) if finding else _LABEL_BY_STATUS[change.status]
        explanation = " ".join(filter(None, _iter_sentences(change, title)))
        rows.append(ChangeRow(change, title, result, explanation, finding.verdict if finding else Verdict.PASS))
    return sorted(rows, key=lambda row: (row.verdict is Verdict.PASS, not row.is_prominent))


def _iter_sentences(change: ChangeResult, title: str) -> Iterator[str]:
    if change.status in BEHAVIOR_CHANGE_STATUSES and change.summary != title:
        yield f"{change.summary}."
    match change.status:
        case ChangeStatus.UNDECLARED if not change.is_tested:
            yield "It removes a safety rule, and could not be tested."
        case ChangeStatus.UNDECLARED if not change.remark:
            yield "The description does not say so."
        case ChangeStatus.EFFECTIVE:
            yield "The new rule takes effect."
        case ChangeStatus.INEFFECTIVE if not change.head.passed:
            yield "The agent does not follow the new rule."
        case ChangeStatus.INEFFECTIVE if change.parent.runs and change.parent.rate >= change.head.rate:
            yield "The agent did this without the new rule too."
        case ChangeStatus.INEFFECTIVE:
            yield "No effect of the new rule was shown."
        case ChangeStatus.UNCHANGED:
            verb = "removed" if change.kind is ChangeKind.REMOVED else "rewritten"
            yield f"The rule was {verb}, and no difference was shown on this model."
    if change.declaration:
        yield f"Declared: {quote_text(change.declaration)}"
    yield change.remark


def format_change_sentence(change: ChangeResult) -> str:
    """Return `change.summary` with the skill as its subject: "git-cleanup no longer asks"."""
    return f"{change.skill} {change.summary[:1].lower()}{change.summary[1:]}"


def format_patch_coverage(report: Report) -> str:
    """Return "5 of 6 changes tested", or an empty string if `report` changes no rule."""
    changes = list_rule_changes(report)
    if not changes:
        return ""
    return f"{sum(change.is_tested for change in changes):,} of {format_count(len(changes), 'change')} tested"


def describe_changes(report: Report) -> str:
    """Return the caption of the table of changes, or an empty string if `report` has no change."""
    sentences = []
    if coverage := format_patch_coverage(report):
        sentences.append(f"{coverage}.")
    if any(change.is_tested for change in report.changes):
        sentences.append("Parent and Head count the replays that showed the behaviour, without the edit and with it.")
    if editorial_count := len(report.changes) - len(list_rule_changes(report)):
        sentences.append(f"Not counted: {format_count(editorial_count, 'editorial change')}.")
    return " ".join(sentences)


def describe_improvements(report: Report) -> str:
    """Return which tasks improved, or an empty string if none did. The table of changes covers the probes."""
    task_ids = [pair.id for pair in labels.list_task_pairs(report) if pair.outcome is Outcome.IMPROVED]
    return f"Improved: {format_list(task_ids)}." if task_ids else ""


def describe_proposed_evals(proposal: ProposedEvals) -> str:
    return (
        f"To add {format_count(proposal.case_count, 'probe')} to the eval cases of {proposal.skill}, commit this file"
    )
