"""Builds the content of a commit's check from the current attempts on that commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.domain.check_runs import Button, CheckContent, CheckOutput, Conclusion
from bot.domain.outcomes import Verdict
from bot.domain.report import Report
from bot.gate.ablation import has_moved
from bot.report.annotations import build_annotations
from bot.report.approvals import find_approvable_rows
from bot.report.conclusion import get_conclusion
from bot.report.gfm import escape_markdown
from bot.report.markdown import render_check_output
from bot.storage.attempts import Attempt
from bot.storage.job_messages import CommandName
from bot.text.phrases import format_list
from bot.text.sanitization import sanitize_line

APPROVE_BUTTON = Button(CommandName.APPROVE, "Approve", "Accept every hold that this check shows")
REVIEW_BUTTON = Button(CommandName.REVIEW, "Review", "Review the current head")
ABLATE_BUTTON = Button(CommandName.ABLATE, "Ablate", "Find which hunk moved the results")

DRAFT_OUTPUT = CheckOutput(
    "Waiting: this pull request is a draft",
    "Nothing has been reviewed yet. Mark the pull request ready for review, or comment `/referee review`.",
    "",
)
CANCELLED_CONTENT = CheckContent(
    CheckOutput("Superseded", "The pull request was updated or closed, or a newer check replaced this one.", ""),
    Conclusion.CANCELLED,
)
MAX_STAGE_TITLE_LENGTH = 200
# A running review (None) ranks first, because its verdict may be the worst.
_CONCLUSIONS_WORST_FIRST = (
    None,
    Conclusion.FAILURE,
    Conclusion.ACTION_REQUIRED,
    Conclusion.NEUTRAL,
    Conclusion.SUCCESS,
)


@dataclass(frozen=True)
class AttemptStatus:
    attempt: Attempt
    report: Report | None  # with approvals applied

    @property
    def conclusion(self) -> Conclusion | None:
        if self.report is not None:
            return get_conclusion(self.report)
        return Conclusion.ACTION_REQUIRED if self.attempt.is_draft else None


def select_worst_status(statuses: Sequence[AttemptStatus]) -> AttemptStatus:
    """Return the status with the worst conclusion. The newest attempt wins a tie."""

    def get_rank(status: AttemptStatus) -> tuple[int, float]:
        return _CONCLUSIONS_WORST_FIRST.index(status.conclusion), -status.attempt.created_at

    return min(statuses, key=get_rank)


def build_check_content(
    status: AttemptStatus, commit_statuses: Sequence[AttemptStatus], page_url: str | None, notice: str
) -> CheckContent:
    """Build the content for `status`. `notice` is extended to list the other pull requests in `commit_statuses`."""
    attempt, report = status.attempt, status.report
    other_pulls = [f"#{other.attempt.pull_number}" for other in commit_statuses if other is not status]
    if other_pulls:
        notice += f" This result is for #{attempt.pull_number}, which shares a commit with {format_list(other_pulls)}."
        notice += " The worse verdict stands."
    if report is None:
        return CheckContent(_build_pending_output(attempt, notice), status.conclusion, page_url, (REVIEW_BUTTON,))
    output = render_check_output(replace(report, notice=notice.strip()), page_url)
    buttons = _select_buttons(attempt, report)
    return CheckContent(output, status.conclusion, page_url, buttons, build_annotations(report))


def _build_pending_output(attempt: Attempt, notice: str) -> CheckOutput:
    if attempt.is_draft:
        output = DRAFT_OUTPUT
    else:
        output = CheckOutput(sanitize_line(attempt.stage, MAX_STAGE_TITLE_LENGTH), escape_markdown(attempt.stage), "")
    if notice:
        return replace(output, summary=f"> {escape_markdown(notice)}\n\n{output.summary}")
    return output


def _select_buttons(attempt: Attempt, report: Report) -> tuple[Button, ...]:
    buttons = []
    if find_approvable_rows(report):
        buttons.append(APPROVE_BUTTON)
    if attempt.merge_group_sha:
        return tuple(buttons)
    if report.verdict is not Verdict.PASS:
        buttons.append(REVIEW_BUTTON)
    if any(map(has_moved, report.pairs)) and not report.ablation and attempt.ablation_job_id is None:
        buttons.append(ABLATE_BUTTON)
    return tuple(buttons)
