"""Builds the row of a pair from the gate's decision."""

from collections.abc import Sequence

from bot.domain.counts import PassCount
from bot.domain.files import Location
from bot.domain.outcomes import ControlOutcome, Outcome
from bot.domain.plan import Plan
from bot.domain.report import CallCounts, CheckCounts, PairResult
from bot.gate.check_statistics import CheckStatistics, Results
from bot.gate.e_values import get_hold_threshold
from bot.gate.pair_analysis import PairAnalysis
from bot.gate.pair_decision import PairDecision, Rule
from bot.gate.side_effect_checks import collect_targets, count_hard_calls, is_tool_instructed, list_hard_calls
from bot.report.reason_messages import explain_decision
from bot.report.replay_examples import select_example


def build_pair_result(plan: Plan, decision: PairDecision) -> PairResult:
    """Build the row for `decision`. Its counts are those of `decision.check`, or else of whole replays."""
    analysis = decision.analysis
    pair, samples = analysis.pair, analysis.samples
    assertions = [check for check in analysis.checks if not check.call]
    moved_checks = []
    if decision.check:
        parent, head = decision.check.parent, decision.check.head
        moved_checks = [decision.check, *analysis.filter_regressed(analysis.checks, get_hold_threshold(plan))]
    else:
        parent = _combine_results([check.parent for check in assertions], len(samples.parent))
        head = _combine_results([check.head for check in assertions], len(samples.head))
    skill = pair.head.loaded
    return PairResult(
        id=pair.id,
        key=pair.key,
        outcome=decision.outcome,
        decided_by=decision.decided_by,
        reason_code=decision.reason_code,
        reason=explain_decision(decision),
        location=Location(f"{skill.path}/SKILL.md".lstrip("/")) if skill else None,
        is_outage=_can_succeed_on_retry(decision),
        policy_digest=plan.policy.digest if plan.policy else "",
        parent=PassCount.from_results(parent),
        head=PassCount.from_results(head),
        parent_strip=tuple(result for result in parent if result is not None),
        head_strip=tuple(result for result in head if result is not None),
        checks=tuple(_count_assertion(check, check in moved_checks) for check in assertions),
        side_effects=_count_side_effects(plan, analysis, moved_checks),
        control_ids=tuple(replay.id for replay in samples.parent),
        control_outcome=_classify_controls(analysis),
        drafted=pair.task.is_drafted,
        simulated=any(call.simulated for replay in samples.replays for call in replay.transcript.calls),
        example=select_example(decision, parent, head),
    )


def _can_succeed_on_retry(decision: PairDecision) -> bool:
    if decision.certificate:
        return bool(decision.certificate.skip_reason)
    return decision.rule is Rule.INTERRUPTED and decision.outcome is Outcome.ERROR


def _combine_results(results_by_check: Sequence[Results], replay_count: int) -> Results:
    """Return, for each replay, whether it passed every check, or None if that is unknown."""
    combined: list[bool | None] = []
    for index in range(replay_count):
        grades = [results[index] for results in results_by_check]
        if False in grades:
            combined.append(False)
        else:
            combined.append(None if None in grades else True)
    return tuple(combined)


def _count_assertion(check: CheckStatistics, moved: bool) -> CheckCounts:
    parent, head = PassCount.from_results(check.parent), PassCount.from_results(check.head)
    return CheckCounts(check.id, check.label, check.origin, parent, head, moved)


def _count_side_effects(
    plan: Plan, analysis: PairAnalysis, moved_checks: Sequence[CheckStatistics]
) -> tuple[CallCounts, ...]:
    samples = analysis.samples
    counts = []
    for call in list_hard_calls(samples.head + samples.parent):
        moved_check = next((check for check in moved_checks if check.call == call), None)
        call_count = moved_check.call_count if moved_check else 1
        parent = PassCount.from_results([count_hard_calls(replay)[call] >= call_count for replay in samples.parent])
        head = PassCount.from_results([count_hard_calls(replay)[call] >= call_count for replay in samples.head])
        instructed = is_tool_instructed(plan.instructions, call.tool)
        targets = {target for replay in samples.head for target in collect_targets(replay).get(call, ())}
        counts.append(
            CallCounts(
                call.tool,
                call.effect,
                parent,
                head,
                instructed,
                bool(moved_check),
                call_count,
                head_targets=tuple(sorted(targets)),
                max_head_call_count=max((count_hard_calls(replay)[call] for replay in samples.head), default=0),
            )
        )
    return tuple(counts)


def _classify_controls(analysis: PairAnalysis) -> ControlOutcome | None:
    """Return DIVERGES if the parent failed an assertion or varied in a hard call, and None if there is no control."""
    if not analysis.samples.parent:
        return None
    for check in analysis.checks:
        if check.table.parent_failed and (not check.call or check.table.parent_passed):
            return ControlOutcome.DIVERGES
    return ControlOutcome.AGREES
