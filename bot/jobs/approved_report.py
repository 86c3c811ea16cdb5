"""The report of an attempt as users see it. Approvals are stored separately and applied on each read."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.report import Report
from bot.domain.rows import Approval, ApprovalScope
from bot.report.approval_terms import build_approval_scope
from bot.report.approvals import apply_approvals
from bot.storage.approvals import ApprovalStore
from bot.storage.attempts import Attempt, list_serialized_reports
from bot.storage.database import Database
from bot.storage.schemas import deserialize_report


async def load_report(attempt: Attempt | None) -> Report | None:
    """Return the report of `attempt` without approvals, or None if it is undecided or its report has expired."""
    if attempt is None or attempt.serialized_report is None:
        return None
    return await asyncio.to_thread(deserialize_report, attempt.serialized_report)


async def load_report_with_approvals(database: Database, attempt: Attempt) -> Report | None:
    report = await load_report(attempt)
    if report is None:
        return None
    return apply_approvals(report, await load_approvals(database, attempt.repository_id, attempt.pull_number))


async def load_approvals(database: Database, repository_id: str, pull_number: int) -> list[Approval]:
    """Return the approvals of a pull request. One without a scope first gets that of the row that it was given for."""
    store = ApprovalStore(database, repository_id, pull_number)
    approvals = await store.list_approvals()
    unscoped_approvals = [approval for approval in approvals if approval.scope is None]
    if not unscoped_approvals:
        return approvals
    serialized_reports = await list_serialized_reports(database, repository_id, pull_number)
    scope_by_subject = await asyncio.to_thread(_collect_scopes, serialized_reports)
    await store.save_scopes(
        replace(approval, scope=scope_by_subject[approval.subject])
        for approval in unscoped_approvals
        if approval.subject in scope_by_subject
    )
    return await store.list_approvals()


def _collect_scopes(serialized_reports: Sequence[str]) -> dict[str, ApprovalScope]:
    """Return the scope of the last row in `serialized_reports` that has each subject."""
    scope_by_subject = {}
    for serialized_report in serialized_reports:
        for row in deserialize_report(serialized_report).rows:
            scope_by_subject[row.subject] = build_approval_scope(row)
    return scope_by_subject
