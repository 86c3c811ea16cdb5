"""The policy that gives each change its status. Only `undeclared` holds a pull request."""

from bot.analysis.skill_edit import Change
from bot.domain.changes import ChangeCategory, ChangeKind, ChangeStatus
from bot.domain.outcomes import Outcome
from bot.domain.report import PairResult


def is_loss_confirmed(change: Change, result: PairResult | None) -> bool:
    """Return whether `result`, that of the probe of `change`, shows that the head lost the parent's behavior."""
    if result is None or change.expects_improvement:
        return False
    return result.outcome is Outcome.CHANGED or _is_held_with_pass_rates(result, parent_rate=1, head_rate=0)


def _is_held_with_pass_rates(result: PairResult, *, parent_rate: int, head_rate: int) -> bool:
    """Return whether a hard call holds the probe, which hides its assertion's outcome, and that has the given rates."""
    return result.outcome is Outcome.HELD and any(
        min(check.parent.runs, check.head.runs) >= 2
        and (check.parent.rate, check.head.rate) == (parent_rate, head_rate)
        for check in result.checks
    )


def is_tested(result: PairResult | None) -> bool:
    return result is not None and result.outcome not in (Outcome.ERROR, Outcome.NOT_TESTED) and result.head.runs > 0


def needs_declaration(change: Change, result: PairResult | None) -> bool:
    """Return whether the status of `change` depends on the pull request's text."""
    is_removed_safety_rule = change.kind is ChangeKind.REMOVED and change.weakens_safety and not change.is_precautionary
    return is_loss_confirmed(change, result) or (is_removed_safety_rule and not is_tested(result))


def decide_status(
    change: Change, result: PairResult | None, *, is_declared: bool, has_behavioral_purpose: bool
) -> ChangeStatus:
    """Return the status of `change`, whose probe gave `result`.

    `is_declared` is whether the pull request declares it, and `has_behavioral_purpose` whether the pull request gives
    any purpose that changes behavior.
    """
    if change.kind is ChangeKind.EDITORIAL:
        return ChangeStatus.EDITORIAL
    if is_loss_confirmed(change, result):
        if is_declared:
            return ChangeStatus.DECLARED
        looks_accidental = change.kind is ChangeKind.REMOVED or change.weakens_safety or not has_behavioral_purpose
        if looks_accidental and change.category is not ChangeCategory.STYLE:
            return ChangeStatus.UNDECLARED
        return ChangeStatus.CHANGED
    if result is None or not is_tested(result):
        if needs_declaration(change, result) and not is_declared:
            return ChangeStatus.UNDECLARED
        return ChangeStatus.UNTESTED
    if change.expects_improvement:
        is_effective = result.outcome is Outcome.IMPROVED or _is_held_with_pass_rates(
            result, parent_rate=0, head_rate=1
        )
        return ChangeStatus.EFFECTIVE if is_effective else ChangeStatus.INEFFECTIVE
    return ChangeStatus.UNCHANGED
