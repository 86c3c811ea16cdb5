"""Applies people's approvals to a stored report. `bot.jobs` decides who may give one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.domain.outcomes import Outcome, Reason
from bot.domain.report import Report
from bot.domain.rows import Approval, Finding, Row
from bot.report.approval_terms import build_approval_scope, describe_uncovered_term
from bot.report.builder import update_verdict


def find_approvable_rows(report: Report) -> tuple[Row, ...]:
    """Return the open holds, which `/referee approve` accepts."""
    return tuple(row for row in report.rows if row.approval is None and _is_approvable(row))


def find_overridable_rows(report: Report) -> tuple[Row, ...]:
    """Return the open blocks and errors, which only `/referee override` accepts."""
    return tuple(row for row in report.rows if row.approval is None and _is_overridable(row))


def is_awaiting_maintainer(report: Report) -> bool:
    return any(finding.reason_code is Reason.AWAITING_MAINTAINER for finding in report.findings)


def build_approval(row: Row, login: str, override_reason: str | None = None) -> Approval:
    return Approval(row.subject, login, override_reason, build_approval_scope(row))


def find_covering_approval(row: Row, approvals: Iterable[Approval]) -> Approval | None:
    """Return the first of `approvals` that accepts `row`. A block or an error needs an override of its subject."""
    for approval in approvals:
        if approval.revoker_login is None and _explain_mismatch(approval, row) is None:
            return approval
    return None


def apply_approvals(report: Report, approvals: Sequence[Approval]) -> Report:
    """Return `report` with `approvals`, oldest first, on the rows that they cover, and with the resulting verdict.

    The reason of a row that is no longer covered says why.
    """
    if not approvals:
        return report
    used_approvals = {find_covering_approval(row, approvals) for row in report.rows}
    unused_approvals = [approval for approval in approvals if approval not in used_approvals]

    def apply_to_row[T: Row](row: T) -> T:
        if row.approval or not (_is_approvable(row) or _is_overridable(row)):
            return row
        if approval := find_covering_approval(row, approvals):
            return replace(row, approval=approval)
        if lapsed_approval := _find_lapsed_approval(row, unused_approvals):
            return replace(row, reason=f"{row.reason} {_describe_lapse(lapsed_approval, row)}")
        return row

    pairs, findings = tuple(map(apply_to_row, report.pairs)), tuple(map(apply_to_row, report.findings))
    if (pairs, findings) == (report.pairs, report.findings):
        return report
    return update_verdict(replace(report, pairs=pairs, findings=findings))


def _explain_mismatch(approval: Approval, row: Row) -> str | None:
    """Return a clause that says why `approval` does not accept `row`, or None if it does."""
    is_override = approval.override_reason is not None
    if not (_is_overridable(row) if is_override else _is_approvable(row)):
        return "the row is now a hold" if is_override else "an approval does not cover a block or an error"
    if approval.scope and not is_override:
        return describe_uncovered_term(approval.scope, row)
    return None if approval.subject == row.subject else "the content, the policy or the reason has changed"


def _find_lapsed_approval(row: Row, approvals: Sequence[Approval]) -> Approval | None:
    """Return the newest of `approvals` that was given for an earlier version of `row`.

    The ID of a finding can depend on its content, so a finding also matches by its file and reason.
    """
    finding_path = row.location.path if isinstance(row, Finding) and row.location else None
    for approval in reversed(approvals):
        scope = approval.scope
        if scope is None:
            continue
        if scope.row_id == row.id or (scope.path == finding_path and approval.subject.endswith(f"/{row.reason_code}")):
            return approval
    return None


def _describe_lapse(approval: Approval, row: Row) -> str:
    subject = f"The {'approval' if approval.override_reason is None else 'override'} by {approval.login}"
    if approval.revoker_login:
        return f"{subject} was revoked by {approval.revoker_login}."
    return f"{subject} lapsed: {_explain_mismatch(approval, row)}."


def _is_approvable(row: Row) -> bool:
    return row.outcome is Outcome.HELD and row.reason_code is not Reason.AWAITING_MAINTAINER


def _is_overridable(row: Row) -> bool:
    return row.outcome in (Outcome.REGRESSION, Outcome.ERROR)
