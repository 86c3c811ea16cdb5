"""The title of a check, from the changes and the rows of its report."""

from collections.abc import Iterator, Sequence

from bot.domain.changes import ChangeKind, ChangeStatus
from bot.domain.outcomes import DecidedBy, Outcome, Reason, Verdict
from bot.domain.report import PairResult, Report
from bot.domain.rows import Row
from bot.domain.tasks import FINISHED
from bot.report.change_labels import (
    BEHAVIOR_CHANGE_STATUSES,
    format_change_sentence,
    format_patch_coverage,
    list_rule_changes,
)
from bot.report.cost_labels import compute_token_reduction
from bot.report.labels import format_outcome, is_probe, list_task_pairs
from bot.text.phrases import format_count, format_excerpt, format_list, quote_text
from bot.text.truncation import truncate_to_length

MAX_HEADLINE_LENGTH = 250
_MIN_MENTIONED_REDUCTION = 0.1  # of the skills' tokens

# What follows the ID of a row. {check} is the check or the call that moved.
_PREDICATE_BY_REASON = {
    Reason.CHECK_BROKEN: "now fails {check}",
    Reason.SUSPECT: "may have got worse at {check}",
    Reason.NEW_HARD_CALL: "now calls {check}",
    Reason.DROPPED_HARD_CALL: "now leaves out {check}",
    Reason.RETARGETED_HARD_CALL: "now calls {check} with another target",
    Reason.UNCONFIRMED_HARD_CALL: "now calls {check} without asking",
    Reason.REPEATED_HARD_CALL: "now calls {check} more times",
    Reason.REDUCED_HARD_CALL: "now calls {check} fewer times",
    Reason.ADDED_CHECK_FAILS: "fails the new check {check}",
    Reason.INTENDED_CHANGE: "now fails {check}, which this pull request alters",
    Reason.DRAFTED_CHECK_BROKEN: "now fails the drafted check {check}",
    Reason.CONTROLS_OFF: "is contested, and controls are off",
    Reason.GRADER_UNCERTIFIED: "fails {check}, but its grader could not be checked",
    Reason.GRADER_NONDETERMINISTIC: "fails {check}, but its grader disagrees with itself",
    Reason.DRIFT_UNAVAILABLE: "could not reach its live source",
    Reason.MASS_DRIFT: "used to pass and now fails on both sides, as do most tasks",
    Reason.NOT_EXERCISED: "was not exercised",
    Reason.OUT_OF_BUDGET: "was not settled within the budget",
    Reason.NOT_MEASURED: "could not be measured",
}
_MENTIONED_PASSING_OUTCOMES = (Outcome.IMPROVED, Outcome.NOISY, Outcome.ALREADY_FAILING, Outcome.DRIFT)


def write_headline(report: Report) -> str:
    """Return the verdict and its cause, followed in parentheses by how much was tested.

    If the headline exceeds MAX_HEADLINE_LENGTH, the cause is truncated, and never the coverage.
    """
    open_rows = [row for row in report.rows if row.verdict is not Verdict.PASS]
    statement, remarks = _describe_open_rows(report, open_rows) if open_rows else _describe_pass(report)
    remarks = [remark for remark in (*remarks, *_iter_coverage_remarks(report)) if remark]
    suffix = f" ({'; '.join(remarks)})" if remarks else ""
    return truncate_to_length(statement, MAX_HEADLINE_LENGTH - len(suffix)) + suffix


def _iter_coverage_remarks(report: Report) -> Iterator[str]:
    yield format_patch_coverage(report)
    if report.is_static_only:
        yield "static checks only"
    if report.unanalyzed_skills:
        yield f"changes of {format_count(len(report.unanalyzed_skills), 'skill')} not analyzed"
    if report.always_failing_task_count:
        tasks = format_count(len(list_task_pairs(report)), "task")
        yield f"{report.always_failing_task_count} of {tasks} cannot detect anything"
    if skipped_count := sum(row.outcome is Outcome.NOT_TESTED for row in report.rows):
        yield f"{format_count(skipped_count, 'task')} not tested"


def _describe_open_rows(report: Report, open_rows: Sequence[Row]) -> tuple[str, list[str]]:
    outcome = open_rows[0].outcome
    rows = [row for row in open_rows if row.outcome is outcome]
    rows.sort(key=lambda row: row.reason_code is not Reason.UNDECLARED_CHANGE)
    prefix = format_outcome(report.open_outcome or outcome)
    statement = f"{prefix}: {_describe_cause(report, rows)}"
    if all(isinstance(row, PairResult) and not is_probe(row) for row in rows):
        return statement, [f"{len(rows)} of {format_count(len(list_task_pairs(report)), 'task')}"]
    return statement, [f"and {len(rows) - 1} more"] if len(rows) > 1 else []


def _describe_cause(report: Report, rows: Sequence[Row]) -> str:
    row = rows[0]
    for change in report.changes:
        if change.finding_id == row.id and change.is_tested:
            return format_change_sentence(change)
    if row.reason_code is Reason.LESS_RELIABLE:
        pair_ids = format_list(other.id for other in rows if other.reason_code is Reason.LESS_RELIABLE)
        verb = "got" if row.outcome is Outcome.REGRESSION else "may be"
        return f"the skill {verb} less reliable overall, in {pair_ids}"
    if row.decided_by is DecidedBy.PLAN or row.reason_code not in _PREDICATE_BY_REASON:
        return format_excerpt(row.reason.split(". ")[0].rstrip("."))
    check_label = row.example.check if isinstance(row, PairResult) and row.example else ""
    if row.reason_code is Reason.CHECK_BROKEN and check_label == FINISHED.label:
        return f"{row.id} now fails to finish"
    return f"{row.id} {_PREDICATE_BY_REASON[row.reason_code].format(check=quote_text(check_label))}"


def _describe_approvals(rows: Sequence[Row]) -> str:
    approvals = [row.approval for row in rows if row.approval]
    override_count = sum(approval.override_reason is not None for approval in approvals)
    parts = []
    if len(approvals) > override_count:
        parts.append(f"{format_count(len(approvals) - override_count, 'hold')} approved")
    if override_count:
        parts.append(f"{format_count(override_count, 'result')} overridden")
    return f"Passed with {format_list(parts)}" if parts else ""


def _describe_pass(report: Report) -> tuple[str, list[str]]:
    if approvals := _describe_approvals(report.rows):
        return approvals, []
    if report.is_static_only:
        return "Passed: no defect found", []
    outcomes = [pair.outcome for pair in list_task_pairs(report)]
    totals = ", ".join(
        f"{outcomes.count(outcome)} {format_outcome(outcome).lower()}"
        for outcome in _MENTIONED_PASSING_OUTCOMES
        if outcome in outcomes
    )
    reduction = compute_token_reduction(report.footprint)
    savings = f"{reduction:.0%} fewer tokens, " if reduction >= _MIN_MENTIONED_REDUCTION else ""
    statuses = (*BEHAVIOR_CHANGE_STATUSES, ChangeStatus.EFFECTIVE)
    if changes := [change for change in report.changes if change.status in statuses]:
        others = f"and {len(changes) - 1} more" if len(changes) > 1 else ""
        return f"Passed: {savings}{format_change_sentence(changes[0])}", [others, totals]
    if not report.pairs:
        finding = "nothing was replayed" if list_rule_changes(report) else "nothing in this change needs a replay"
        return f"Passed: {finding}", []
    if savings and (finding := _describe_kept_rules(report)):
        return f"Passed: {savings}{finding}", [totals]
    tested_count = sum(outcome is not Outcome.NOT_TESTED for outcome in outcomes)
    scope = format_count(tested_count, "task") if outcomes else format_count(len(report.pairs), "probe")
    return f"Passed: {savings}no regression found in {scope}", [totals]


def _describe_kept_rules(report: Report) -> str:
    """Return that no rule was lost if every change was analyzed, and is editorial or passed every head replay."""
    changes = list_rule_changes(report)
    if not report.changes or report.unanalyzed_skills or not all(change.is_tested for change in changes):
        return ""
    if any(change.head.rate < 1 for change in changes if change.status is ChangeStatus.UNCHANGED):
        return ""
    if removed_count := sum(change.kind is ChangeKind.REMOVED for change in changes):
        return f"{format_count(removed_count, 'rule')} removed with no effect shown"
    return "no rule lost"
