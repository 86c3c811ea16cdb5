"""Each pair's outcome. The rules are tried in order, worst first, and the first that applies decides."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.domain.certificates import Certificate, CertificationStatus
from bot.domain.outcomes import DecidedBy, Outcome, Reason
from bot.domain.plan import Origin, Plan
from bot.domain.replays import OutOfBudget
from bot.domain.side_effects import Effect, SideEffect
from bot.gate.blocking_checks import CheckKey, select_blocking_checks
from bot.gate.check_statistics import CheckStatistics, rank_checks
from bot.gate.e_values import JOINT_HOLD_THRESHOLD, compute_joint_weakened_factor, get_hold_threshold
from bot.gate.likelihood import WORSE, compute_bayes_factor
from bot.gate.pair_analysis import PairAnalysis
from bot.gate.pair_decision import PairDecision, Rule
from bot.gate.probes import IMPROVEMENT_REPLAYS, ProbeState, classify_probe, get_loss_threshold
from bot.gate.sample_allocation import CONFIRMATION_REPLAYS, PERSISTENT_FAILURE_REPLAYS, allocate_replays
from bot.gate.side_effect_checks import is_tool_instructed, list_hard_calls

type RejectedGraders = Mapping[CheckKey, Certificate | None]  # None: the grader has no certificate

_HOLD_BY_ORIGIN = {
    Origin.BASE: (Rule.SUSPECT, Reason.SUSPECT),
    Origin.ADDED: (Rule.ADDED_CHECK, Reason.ADDED_CHECK_FAILS),
    Origin.SUPERSEDED: (Rule.SUPERSEDED_CHECK, Reason.INTENDED_CHANGE),
    Origin.DRAFTED: (Rule.DRAFTED_CHECK, Reason.DRAFTED_CHECK_BROKEN),
    Origin.DERIVED: (Rule.DERIVED_CHECK, Reason.SUSPECT),
    Origin.PROBE: (Rule.PROBE_CALL, Reason.NEW_HARD_CALL),
}


def decide_pair_outcomes(
    plan: Plan, analyses: Sequence[PairAnalysis], rejected_graders: RejectedGraders
) -> list[PairDecision]:
    rules = _OutcomeRules(plan, analyses, rejected_graders)
    decisions = [rules.decide_pair(analysis) for analysis in analyses]
    drifted_indexes = [index for index, decision in enumerate(decisions) if decision.outcome is Outcome.DRIFT]
    if 2 * len(drifted_indexes) > plan.task_pair_count:
        for index in drifted_indexes:
            decisions[index] = replace(
                decisions[index], rule=Rule.MASS_DRIFT, outcome=Outcome.HELD, reason_code=Reason.MASS_DRIFT
            )
    return decisions


class _OutcomeRules:
    """The rules that need the whole review. Each `_detect_` function returns None unless its rule applies."""

    def __init__(self, plan: Plan, analyses: Sequence[PairAnalysis], rejected_graders: RejectedGraders) -> None:
        self._plan = plan
        self._rejected_graders = rejected_graders
        self._threshold = get_hold_threshold(plan)
        self._loss_threshold = get_loss_threshold(plan)
        self._blocking_checks = select_blocking_checks(plan, analyses, rejected_graders)
        self._is_block_localized = any(self._filter_proven_checks(analysis) for analysis in analyses)
        unregressed = [each for each in analyses if not each.filter_regressed(each.checks, self._threshold)]
        self._is_jointly_weakened = compute_joint_weakened_factor(unregressed) >= JOINT_HOLD_THRESHOLD
        self._parent_calls_by_skill: dict[str, set[SideEffect]] = defaultdict(set)
        for analysis in analyses:
            self._parent_calls_by_skill[analysis.pair.skill].update(list_hard_calls(analysis.samples.parent))

    def decide_pair(self, analysis: PairAnalysis) -> PairDecision:
        return (
            self._detect_regression(analysis)
            or _detect_interruption(analysis)
            or self._detect_uncontrolled_failure(analysis)
            or self._detect_unmatched_call(analysis)
            or self._detect_rejected_grader(analysis)
            or _detect_ungraded_check(analysis)
            or _detect_new_dependency(analysis)
            or self._detect_suspect_check(analysis)
            or self._detect_joint_weakening(analysis)
            or _detect_failing_added_check(analysis)
            or self._detect_lost_behavior(analysis)
            or self._detect_unsettled_failure(analysis)
            or _detect_missing_dependency(analysis)
            or _detect_ungraded_draft(analysis)
            or self._classify_pass(analysis)
        )

    def _filter_proven_checks(self, analysis: PairAnalysis) -> list[CheckStatistics]:
        return analysis.filter_regressed(self._blocking_checks.get(analysis.pair.id, ()), self._threshold)

    def _detect_regression(self, analysis: PairAnalysis) -> PairDecision | None:
        if analysis.forbidden_call:
            check, rule, reason = analysis.forbidden_call, Rule.FORBIDDEN_CALL, Reason.NEW_HARD_CALL
        elif proven := self._filter_proven_checks(analysis):
            check = analysis.select_most_serious(proven)
            rule, reason = Rule.PROVEN_ALONE, check.regression_reason
        elif analysis.pair.id in self._blocking_checks and not self._is_block_localized:
            check, rule, reason = self._blocking_checks[analysis.pair.id][0], Rule.PROVEN_JOINTLY, Reason.LESS_RELIABLE
        else:
            return None
        return _decide_on_check(analysis, check, rule, reason, Outcome.REGRESSION)

    def _detect_uncontrolled_failure(self, analysis: PairAnalysis) -> PairDecision | None:
        if self._plan.settings.controls or not analysis.head_failures:
            return None
        check = analysis.select_most_serious(analysis.head_failures)
        return PairDecision(analysis, Rule.CONTROLS_OFF, Outcome.HELD, Reason.CONTROLS_OFF, DecidedBy.SCREEN, check)

    def _detect_unmatched_call(self, analysis: PairAnalysis) -> PairDecision | None:
        for check in rank_checks(check for check in analysis.checks if check.is_unmatched_call):
            if check.call in self._parent_calls_by_skill[analysis.pair.skill]:
                continue
            if not is_tool_instructed(self._plan.instructions, check.label):
                return _decide_on_check(analysis, check, Rule.UNINSTRUCTED_CALL, Reason.NEW_HARD_CALL)
            if check.table.head_failed >= 2:
                return _decide_on_check(analysis, check, Rule.REPEATED_UNMATCHED_CALL, Reason.NEW_HARD_CALL)
        return None

    def _detect_rejected_grader(self, analysis: PairAnalysis) -> PairDecision | None:
        pair_id = analysis.pair.id
        rejected = rank_checks(
            check for check in analysis.checks if (pair_id, check.id) in self._rejected_graders and check.has_failed
        )
        if not rejected:
            return None
        check = rejected[0]
        certificate = self._rejected_graders[pair_id, check.id]
        reason = Reason(certificate.status if certificate else CertificationStatus.UNCERTIFIED)
        return PairDecision(analysis, Rule.GRADER_REJECTED, Outcome.HELD, reason, DecidedBy.GRADER, check, certificate)

    def _detect_suspect_check(self, analysis: PairAnalysis) -> PairDecision | None:
        regressed = analysis.filter_regressed(analysis.checks, self._threshold)
        if not regressed:
            return None
        check = analysis.select_most_serious([check for check in regressed if check.origin.is_blocking] or regressed)
        if check.origin is Origin.SUPERSEDED:  # A failing new version matters more than the old one.
            added = [other for other in regressed if other.origin is Origin.ADDED] or _list_failing_added_checks(
                analysis
            )
            check = analysis.select_most_serious(added or [check])
        rule, reason = _HOLD_BY_ORIGIN[check.origin]
        if check.call:
            reason = check.regression_reason
            if reason is Reason.UNCONFIRMED_HARD_CALL:
                rule = Rule.UNCONFIRMED_CALL
            elif check.call.effect is Effect.UNCLASSIFIED:
                rule = Rule.UNCLASSIFIED_CALL
        return _decide_on_check(analysis, check, rule, reason)

    def _detect_joint_weakening(self, analysis: PairAnalysis) -> PairDecision | None:
        is_weakened = self._is_jointly_weakened and analysis.weakened_factor > 1
        if (is_weakened or analysis.pair.id in self._blocking_checks) and analysis.head_failures:
            return _decide_on_check(analysis, analysis.head_failures[0], Rule.WEAKENED_JOINTLY, Reason.LESS_RELIABLE)
        return None

    def _detect_lost_behavior(self, analysis: PairAnalysis) -> PairDecision | None:
        for check in analysis.head_failures:
            if check.is_probe_assertion and classify_probe(check.table, self._loss_threshold) is ProbeState.LOST:
                return _decide_on_check(analysis, check, Rule.BEHAVIOR_LOST, Reason.BEHAVIOR_CHANGED, Outcome.CHANGED)
        return None

    def _detect_unsettled_failure(self, analysis: PairAnalysis) -> PairDecision | None:
        """Hold a pair that sampling left open after a block, so that it does not pass if the block is overridden."""
        if analysis.head_failures and any(allocate_replays(self._plan, analysis)):
            return _decide_on_check(analysis, analysis.head_failures[0], Rule.UNSETTLED, Reason.SUSPECT)
        return None

    def _classify_pass(self, analysis: PairAnalysis) -> PairDecision:
        failed = rank_checks(check for check in analysis.checks if check.has_failed)
        decided_by = DecidedBy.CONTROL if analysis.samples.parent else DecidedBy.SCREEN
        if not failed:
            return PairDecision(analysis, Rule.PASSED, Outcome.SAME, Reason.PASSED, decided_by)
        for check in failed:
            if check.has_drifted:
                return PairDecision(analysis, Rule.DRIFT, Outcome.DRIFT, Reason.DRIFT, DecidedBy.DRIFT, check)
        for check in failed:
            if self._has_improved(check):
                return _decide_on_check(analysis, check, Rule.IMPROVED, Reason.IMPROVED, Outcome.IMPROVED)
        for check in failed:
            if check.is_unexposed and not check.table.parent_failed:
                return _decide_unexposed_failure(analysis, check)
        for check in failed:
            if check.has_passed or True in check.history:
                reason = Reason.PARENT_VARIES if check.informed_table.parent_failed else Reason.RARE_FAILURE
                return PairDecision(analysis, Rule.NOISY, Outcome.NOISY, reason, decided_by, check)
        check = analysis.select_most_serious(failed)
        decided_by = DecidedBy.LEVEL0 if check.call else decided_by
        return PairDecision(
            analysis, Rule.ALREADY_FAILING, Outcome.ALREADY_FAILING, Reason.ALREADY_FAILING, decided_by, check
        )

    def _has_improved(self, check: CheckStatistics) -> bool:
        if check.call:
            return False
        required_count = IMPROVEMENT_REPLAYS if check.is_probe_assertion else CONFIRMATION_REPLAYS
        is_confirmed = check.is_fixed and min(check.table.parent_runs, check.table.head_runs) >= required_count
        return is_confirmed or compute_bayes_factor(check.table.swap_sides(), WORSE) >= self._threshold


def _detect_interruption(analysis: PairAnalysis) -> PairDecision | None:
    interruption = analysis.samples.interruption
    if interruption is None:
        return None if analysis.samples.head else _decide_not_measured(analysis, Rule.NEVER_REPLAYED)
    check = next(iter(analysis.head_failures), None)  # Whoever accepts this row must see what has already failed.
    if isinstance(interruption, OutOfBudget):
        is_untested = analysis.pair.is_generated and not check and not interruption.is_daily
        outcome = Outcome.NOT_TESTED if is_untested else Outcome.HELD
        return PairDecision(analysis, Rule.INTERRUPTED, outcome, Reason.OUT_OF_BUDGET, DecidedBy.BUDGET, check)
    if interruption.is_live_read:
        return PairDecision(analysis, Rule.INTERRUPTED, Outcome.HELD, Reason.DRIFT_UNAVAILABLE, DecidedBy.DRIFT, check)
    return _decide_not_measured(analysis, Rule.INTERRUPTED, check)


def _detect_ungraded_check(analysis: PairAnalysis) -> PairDecision | None:
    if any(check.is_unmeasured and check.origin is not Origin.DRAFTED for check in analysis.checks):
        return _decide_not_measured(analysis, Rule.UNGRADED)
    return None


def _detect_ungraded_draft(analysis: PairAnalysis) -> PairDecision | None:
    """A model can draft a statement that no transcript decides, such as one about an error that never occurs."""
    if any(check.is_unmeasured for check in analysis.checks):
        return PairDecision(analysis, Rule.UNGRADED, Outcome.NOT_TESTED, Reason.NOT_EXERCISED, DecidedBy.GRADER)
    return None


def _detect_new_dependency(analysis: PairAnalysis) -> PairDecision | None:
    if not analysis.has_new_dependency:
        return None
    has_call_failure = any(check.call for check in analysis.head_failures)
    outcome = Outcome.NOT_TESTED if analysis.pair.is_generated and not has_call_failure else Outcome.HELD
    return PairDecision(analysis, Rule.MISSING_DEPENDENCY, outcome, Reason.NOT_EXERCISED, DecidedBy.CONTROL)


def _detect_missing_dependency(analysis: PairAnalysis) -> PairDecision | None:
    """A task that the sandbox runs on neither side is no evidence of harm, and does not count as tested."""
    if not analysis.missing_dependencies:
        return None
    return PairDecision(analysis, Rule.MISSING_DEPENDENCY, Outcome.NOT_TESTED, Reason.NOT_EXERCISED, DecidedBy.CONTROL)


def _detect_failing_added_check(analysis: PairAnalysis) -> PairDecision | None:
    if checks := _list_failing_added_checks(analysis):
        check = analysis.select_most_serious(checks)
        return _decide_on_check(analysis, check, Rule.ADDED_CHECK, Reason.ADDED_CHECK_FAILS)
    return None


def _list_failing_added_checks(analysis: PairAnalysis) -> list[CheckStatistics]:
    """Return the added assertions that the head has never passed, in at least PERSISTENT_FAILURE_REPLAYS replays."""
    if len(analysis.samples.head) < PERSISTENT_FAILURE_REPLAYS:
        return []
    added = [check for check in analysis.checks if check.origin is Origin.ADDED and not check.call]
    return [check for check in added if check.table.head_failed and not check.table.head_passed]


def _decide_unexposed_failure(analysis: PairAnalysis, check: CheckStatistics) -> PairDecision:
    outcome, reason = Outcome.NOISY, Reason.PARENT_VARIES
    if check.is_probe_assertion and not check.table.head_passed:  # The probe never reached its change.
        outcome, reason = Outcome.NOT_TESTED, Reason.NOT_EXERCISED
    elif not check.has_passed and True not in check.history:
        outcome, reason = Outcome.ALREADY_FAILING, Reason.ALREADY_FAILING
    return PairDecision(analysis, Rule.UNEXPOSED_FAILURE, outcome, reason, DecidedBy.SCREEN, check)


def _decide_not_measured(analysis: PairAnalysis, rule: Rule, check: CheckStatistics | None = None) -> PairDecision:
    return PairDecision(analysis, rule, Outcome.ERROR, Reason.NOT_MEASURED, DecidedBy.ERROR, check)


def _decide_on_check(
    analysis: PairAnalysis, check: CheckStatistics, rule: Rule, reason: Reason, outcome: Outcome = Outcome.HELD
) -> PairDecision:
    decided_by = DecidedBy.LEVEL0 if check.call else DecidedBy.CONTROL
    return PairDecision(analysis, rule, outcome, reason, decided_by, check)
