"""The "What to do next" section: remedies for the rows of a report, and the commands that apply to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.domain.changes import ChangeCategory
from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.report import Report
from bot.domain.rows import Row
from bot.domain.settings import ReviewTrigger, Settings
from bot.gate.ablation import has_moved
from bot.report.approvals import find_approvable_rows, find_overridable_rows
from bot.report.change_labels import list_change_rows
from bot.report.labels import needs_attention
from bot.text.phrases import quote_text


@dataclass(frozen=True)
class NextStep:
    text: str  # plain text, with code spans
    command: str = ""  # to be posted as a pull request comment


_HARD_CALL_REMEDY = "Check that the change in external calls is intended, and reword the skill if it is not."
_REMOVED_TEST_REMEDY = "Restore the task or check, unless the behaviour that it tested is meant to go."
_STATIC_REMEDY = "Apply the remedy that the row gives. `referee lint` repeats the static checks, with no model."
_FILE_REMEDY = "Fix the file that the row names."
_REMEDY_BY_REASON = {
    Reason.CHECK_BROKEN: (
        "Fix the edit. If the new behaviour is intended, change the task's check too: that is held, not blocked."
    ),
    Reason.LESS_RELIABLE: "Look for an instruction that the edit made vaguer, or buried.",
    Reason.NEW_HARD_CALL: _HARD_CALL_REMEDY,
    Reason.DROPPED_HARD_CALL: _HARD_CALL_REMEDY,
    Reason.RETARGETED_HARD_CALL: _HARD_CALL_REMEDY,
    Reason.UNCONFIRMED_HARD_CALL: _HARD_CALL_REMEDY,
    Reason.REPEATED_HARD_CALL: _HARD_CALL_REMEDY,
    Reason.REDUCED_HARD_CALL: _HARD_CALL_REMEDY,
    Reason.ADDED_CHECK_FAILS: "Make the skill pass the new check, or correct the check.",
    Reason.DRAFTED_CHECK_BROKEN: "A model wrote the check that fails. Add tasks of your own to `evals/evals.json`.",
    Reason.CONTROLS_OFF: "Remove `controls: false` from the settings, so that noise can be told from a regression.",
    Reason.GRADER_NONDETERMINISTIC: "Make the assertion more exact, or use a typed one, so that its grades agree.",
    Reason.DRIFT_UNAVAILABLE: "Check that the task's live source can be reached.",
    Reason.MASS_DRIFT: "Check the model and the sandbox: most tasks now fail without this edit too.",
    Reason.TASK_NOT_RUNNABLE: "Give the task its input files and an assertion that can run.",
    Reason.TASK_REMOVED: _REMOVED_TEST_REMEDY,
    Reason.CHECK_REMOVED: _REMOVED_TEST_REMEDY,
    Reason.INTENDED_CHANGE: "Check that the altered check states the behaviour that you intend.",
    Reason.SKILL_REMOVED: "Restore the skill, or finish its removal as the row describes.",
    Reason.PERMISSIONS_CHANGED: "Check that the skill needs exactly the tools and settings that it now declares.",
    Reason.NOT_EXERCISED: "Add a task that exercises the change to `evals/evals.json`; `referee draft` writes a start.",
    Reason.OUT_OF_BUDGET: "Raise the budget that the row names or, if it is the daily one, wait until it resets.",
    Reason.UNLOADABLE: _FILE_REMEDY,
    Reason.UNREADABLE: _FILE_REMEDY,
    Reason.STALE_BASE: "Update the branch from its base, and resolve its conflicts.",
}
_RETRYABLE_REASONS = {
    Reason.OUT_OF_BUDGET,
    Reason.DRIFT_UNAVAILABLE,
    Reason.NOT_MEASURED,
    Reason.COULD_NOT_RUN,
    Reason.GRADER_UNCERTIFIED,
}
_INCONCLUSIVE_REASONS = {Reason.SUSPECT, Reason.LESS_RELIABLE}
_APPROVER_DESCRIPTION = "a maintainer, or a person with write access who did not open or push to this pull request,"


def list_next_steps(report: Report, *, on_github: bool) -> list[NextStep]:
    """Return the remedies for `report`, most severe row first, followed by the steps to rerun or accept it.

    The steps name `/referee` commands only if `on_github` is true.
    """
    reasons = dict.fromkeys(row.reason_code for row in report.rows if needs_attention(row))
    remedies = dict.fromkeys(_get_remedy(report, reason, on_github) for reason in reasons)
    iter_steps = _iter_github_steps if on_github else _iter_local_steps
    steps = [NextStep(remedy) for remedy in remedies if remedy]
    return [*steps, *iter_steps(report, set(reasons))]


def _get_remedy(report: Report, reason: Reason, on_github: bool) -> str:
    if reason is Reason.UNDECLARED_CHANGE:
        return _describe_declaration_remedy(report, on_github)
    if reason.startswith("lint_"):
        return _STATIC_REMEDY
    return _REMEDY_BY_REASON.get(reason, "")


def _describe_declaration_remedy(report: Report, on_github: bool) -> str:
    """Return one remedy for all open undeclared changes, with the first of them as a sentence to copy."""
    changes = [row.change for row in list_change_rows(report) if row.verdict is not Verdict.PASS]
    target = "the pull request's description" if on_github else "a commit message or the `--description` file"
    remedy = "Restore each held rule" if len(changes) > 1 else "Restore the rule"
    if report.suggestions:
        remedy += " (see the suggestion)" if len(report.suggestions) == 1 else " (see the suggestions)"
    remedy += f", or declare the change in {target}"
    remedy += f": “{changes[0].summary}.”" if changes else "."
    if on_github and any(change.category is ChangeCategory.SAFETY for change in changes):
        remedy += " Only an author with write access can declare a weakened safety rule."
    return remedy


def _iter_local_steps(report: Report, reasons: set[Reason]) -> Iterator[NextStep]:
    if reasons & _RETRYABLE_REASONS:
        yield NextStep("Run the review again once the cause is gone. Replays already made are reused.")
    if find_approvable_rows(report) and not report.untested:
        yield NextStep("Judge each hold by its evidence: a hold asks for a person's look, and is no proof of harm.")


def _iter_github_steps(report: Report, reasons: set[Reason]) -> Iterator[NextStep]:
    is_warning = report.verdict is Verdict.WARN
    if Reason.AWAITING_MAINTAINER in reasons:
        yield _build_start_step(report.settings)
    elif reasons & _RETRYABLE_REASONS:
        yield NextStep("To retry what was not measured, comment `/referee review`.")
    elif is_warning and reasons & _INCONCLUSIVE_REASONS:
        yield NextStep("To give the held pairs more replays, comment `/referee review`.")

    if is_warning and not report.ablation and any(has_moved(pair) and needs_attention(pair) for pair in report.pairs):
        yield NextStep("To look for the hunk behind a change, comment `/referee ablate`.")

    approvable_rows = find_approvable_rows(report)
    if approvable_rows and not report.untested:
        yield _build_approve_step(report, len(approvable_rows))

    overridable_rows = find_overridable_rows(report)
    if overridable_rows:
        yield _build_override_step(report, overridable_rows)


def _build_start_step(settings: Settings) -> NextStep:
    text = "To start the review, which calls the model, someone with write access comments `/referee review`"
    if settings.review_on is ReviewTrigger.LABEL:
        return NextStep(f"{text}, or adds the label {quote_text(settings.review_label)}.")
    if settings.review_on is ReviewTrigger.PUSH:
        return NextStep(f"{text}, or `/referee trust` to cover later pushes too.")
    return NextStep(f"{text}.")


def _build_approve_step(report: Report, hold_count: int) -> NextStep:
    holds = "the hold" if hold_count == 1 else f"the {hold_count} holds (add IDs to select some)"
    approver = "anyone with write access" if report.settings.self_approval else _APPROVER_DESCRIPTION
    return NextStep(f"To accept {holds}, {approver} comments:", _format_command("approve", report.approval_code))


def _build_override_step(report: Report, rows: Sequence[Row]) -> NextStep:
    nouns = dict.fromkeys("block" if row.outcome is Outcome.REGRESSION else "error" for row in rows)
    text = f"To accept the {' and the '.join(nouns)} on the record, an admin or maintainer comments, with a reason:"
    return NextStep(text, _format_command("override", report.approval_code, "REASON"))


def _format_command(*arguments: str) -> str:
    return " ".join(["/referee", *filter(None, arguments)])
