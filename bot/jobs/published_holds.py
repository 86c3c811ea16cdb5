"""The holds that a comment without an approval code can refer to."""

from collections.abc import Sequence
from datetime import datetime

from bot.domain.check_runs import Conclusion
from bot.domain.report import Report
from bot.domain.rows import Row
from bot.github.checks import list_check_runs
from bot.jobs.approved_report import load_report
from bot.jobs.publish_check import parse_external_id
from bot.jobs.sync_pull_request import PullRequestContext
from bot.report.approvals import build_approval, find_approvable_rows, find_covering_approval, is_awaiting_maintainer
from bot.storage.attempts import Attempt


def filter_holds_in_report(holds: Sequence[Row], report: Report | None) -> list[Row]:
    """Return those of `holds` that approving every hold of `report` would cover."""
    approvals = [build_approval(row, login="") for row in find_approvable_rows(report)] if report else []
    return [row for row in holds if find_covering_approval(row, approvals)]


async def filter_published_holds(
    pull_context: PullRequestContext, holds: Sequence[Row], commented_at: datetime | None
) -> list[Row]:
    """Return those of `holds` that every check of the pull request showed, if one was published by `commented_at`.

    The commenter may have read any of the checks. One that awaited a maintainer offered no approval, and is skipped.
    """
    is_published = False
    for attempt in await pull_context.attempt_store.list_decided_attempts(pull_context.pull_number):
        report = await load_report(attempt)
        if attempt.merge_group_sha or (report and is_awaiting_maintainer(report)):
            continue
        holds = filter_holds_in_report(holds, report)
        if not holds:
            break
        is_published = is_published or await _is_published(pull_context, attempt, commented_at)
    return list(holds) if is_published else []


async def _is_published(pull_context: PullRequestContext, attempt: Attempt, commented_at: datetime | None) -> bool:
    """Return whether the verdict of `attempt` was on GitHub at `commented_at`. Both times are from GitHub's clock."""
    for run in await list_check_runs(pull_context.client, attempt.head_sha, attempt.check_name):
        is_own_run = parse_external_id(run.external_id or "") == (attempt.pull_number, attempt.id)
        has_verdict = is_own_run and run.conclusion != Conclusion.CANCELLED
        if has_verdict and run.completed_at and (commented_at is None or run.completed_at <= commented_at):
            return True
    return False
