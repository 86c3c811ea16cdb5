"""Where the next replays go. No rule here affects the bound on false blocks; each only trades cost for recall."""

from typing import NamedTuple

from bot.domain.plan import Origin, Pair, Plan
from bot.domain.tasks import AssertionType
from bot.gate.batch import Batch
from bot.gate.check_statistics import CheckStatistics
from bot.gate.e_values import estimate_proof_size, get_hold_threshold
from bot.gate.likelihood import HEALTHY_PRIOR, AlternativeHypothesis, Beta, ContingencyTable, compute_bayes_factor
from bot.gate.pair_analysis import PairAnalysis
from bot.gate.probes import allocate_for_improvement, allocate_for_probe, get_loss_threshold
from bot.gate.side_effect_checks import list_hard_calls

MAX_PAIR_REPLAYS = 72
MAX_UNMATCHED_CALL_CONTROLS = 24
PERSISTENT_FAILURE_REPLAYS = 6  # head replays that show a failure to be persistent
CONFIRMATION_REPLAYS = 3  # on each side, before a row says improved, drift, already failing or not measured

# The hypotheses that justify more replays. HALVED assumes a reliable parent: on any other, proof costs more than
# MAX_PAIR_REPLAYS. The parameters were fitted by simulation on recorded trials, and then rounded.
BROKEN = AlternativeHypothesis(HEALTHY_PRIOR, ((0.0, 1.0),))
BROKEN_WITH_JUDGE_ERRORS = AlternativeHypothesis(HEALTHY_PRIOR, ((0.1, 1.0),))
HALVED = AlternativeHypothesis(Beta(10, 0.1), ((0.5, 1.0),))
FLAKY_PRIOR = Beta(1.0, 0.7)  # of p = q, for a check that has failed
CONTROL_PLAUSIBILITY = 100  # with history, controls start when harm is this plausible


class _Thresholds(NamedTuple):
    """The Bayes factor for each hypothesis that alone justifies more replays."""

    broken: float
    halved: float


_DEFAULT_THRESHOLDS = _Thresholds(0.35, 0.8)
_INFORMED_THRESHOLDS = _Thresholds(0.45, 2.0)  # for a check with history
_AT_RISK_THRESHOLDS = _Thresholds(0.1, 2.0)  # the same in a prioritized pair, until the head passes the check


def allocate_replays(plan: Plan, analysis: PairAnalysis) -> Batch:
    """Return the replays that the pair in `analysis` needs next. An empty batch means that it is settled."""
    samples = analysis.samples
    if samples.interruption or analysis.forbidden_call or not plan.settings.controls:
        return Batch()
    batches = [Batch(), *(_allocate_for_check(plan, analysis, check) for check in analysis.checks)]
    if not samples.parent and set(list_hard_calls(samples.goldens)) - set(list_hard_calls(samples.head)):
        batches.append(Batch(parent=1))
    if analysis.has_new_dependency:  # Usually the first control shows that the parent needs it too.
        count = PERSISTENT_FAILURE_REPLAYS if samples.parent else 1
        batches.append(Batch(count - len(samples.parent), count - len(samples.head)))
    parent_count = max(batch.parent for batch in batches)
    head_count = max(batch.head for batch in batches)
    if len(samples.parent) + len(samples.head) >= MAX_PAIR_REPLAYS:
        parent_count = head_count = 0
    if any(check.is_unmatched_call for check in analysis.checks):
        control_count = len(samples.parent)  # doubles in each round
        parent_count = max(parent_count, min(max(1, control_count), MAX_UNMATCHED_CALL_CONTROLS - control_count))
    return Batch(parent_count, head_count)


def _allocate_for_check(plan: Plan, analysis: PairAnalysis, check: CheckStatistics) -> Batch:
    table, parent_count, head_count = check.table, len(check.parent), len(check.head)
    if check.is_unmeasured and not table.head_runs:
        return Batch(head=CONFIRMATION_REPLAYS - head_count)
    if check.is_unmeasured:
        return Batch(parent=CONFIRMATION_REPLAYS - parent_count)
    if check.is_probe_assertion and analysis.pair.expects_improvement:
        return allocate_for_improvement(check)
    if check.is_unexposed:
        # No control can explain it. Only a check that must pass at least once needs more head replays.
        required_count = CONFIRMATION_REPLAYS if check.is_probe_assertion else 0
        if check.origin is Origin.ADDED:
            required_count = PERSISTENT_FAILURE_REPLAYS
        return Batch() if table.head_passed else Batch(head=required_count - head_count)
    if check.is_probe_assertion:
        return allocate_for_probe(check, get_loss_threshold(plan))
    needs_confirmation = check.has_drifted or (check.is_fixed and not analysis.head_failures)
    if needs_confirmation and min(parent_count, head_count) < CONFIRMATION_REPLAYS:
        return Batch(CONFIRMATION_REPLAYS - parent_count, CONFIRMATION_REPLAYS - head_count)
    if not table.head_failed or check.is_routine_call:
        return Batch()
    if analysis.get_discounted_factor(check) >= 10 * get_hold_threshold(plan) and check not in analysis.blocking_checks:
        return Batch()  # It is held, and can never block.
    batch = _allocate_for_failure(plan, analysis.pair, check)
    if check.origin is Origin.ADDED and not table.head_passed:
        return Batch(batch.parent, max(batch.head, min(head_count, PERSISTENT_FAILURE_REPLAYS - head_count)))
    return batch


def _allocate_for_failure(plan: Plan, pair: Pair, check: CheckStatistics) -> Batch:
    table, informed_table = check.table, check.informed_table
    if not informed_table.parent_runs:
        return Batch(parent=1, head=0 if check.call else 1)
    plausibility = _estimate_plausibility(check, pair.is_prioritized)
    if plausibility <= 1:
        return _allocate_for_explanation(check)
    needs_proof = plausibility >= CONTROL_PLAUSIBILITY
    if check.history and needs_proof and not (table.head_passed or table.parent_failed):
        if table.parent_runs < 2:  # Exclude drift before paying for a whole proof in one round.
            return Batch(parent=2 - table.parent_runs)
        proof_size = estimate_proof_size(plan.task_pair_count * len(pair.checks))
        if table.parent_runs < proof_size:
            return Batch(proof_size - table.parent_runs, proof_size - table.head_runs)
    # Small steps while a single head pass would clear the check; larger ones once the pair is likely to run long.
    if table.head_runs < 3 and not table.head_passed:
        head_count = 1
    elif table.head_runs < 8 or check.history:
        head_count = 2
    else:
        head_count = 3
    # Once a control has failed, only head passes can settle the pair cheaply, so the controls lag by one round.
    target_control_count = table.head_runs + (0 if table.parent_failed else head_count)
    # History substitutes for controls until a proof, which needs fresh ones, is in prospect.
    control_count = table.parent_runs if needs_proof else informed_table.parent_runs
    return Batch(min(3, target_control_count - control_count), head_count)


def _allocate_for_explanation(check: CheckStatistics) -> Batch:
    """Return the controls that the row needs to call `check` noisy or already failing."""
    if check.has_passed or (True in check.history and False in check.history):
        return Batch()
    if check.history:  # It may be stale, so it does not replace every control.
        return Batch(parent=max(1 - check.table.parent_runs, CONFIRMATION_REPLAYS - check.informed_table.parent_failed))
    return Batch(parent=CONFIRMATION_REPLAYS - check.table.parent_failed)


def _estimate_plausibility(check: CheckStatistics, is_prioritized: bool) -> float:
    """Return how plausible it is that `check` is broken or halved. Above 1, more replays are justified."""
    broken = BROKEN_WITH_JUDGE_ERRORS if check.type is AssertionType.PROSE else BROKEN

    def compute_plausibility(table: ContingencyTable, thresholds: _Thresholds) -> float:
        broken_factor = compute_bayes_factor(table, broken, FLAKY_PRIOR)
        return broken_factor / thresholds.broken + compute_bayes_factor(table, HALVED, FLAKY_PRIOR) / thresholds.halved

    if not check.history:
        return compute_plausibility(check.table, _DEFAULT_THRESHOLDS)
    thresholds = _AT_RISK_THRESHOLDS if is_prioritized and not check.table.head_passed else _INFORMED_THRESHOLDS
    informed = compute_plausibility(check.informed_table, thresholds)
    # Fresh controls overrule a history that would prolong the test of a flaky check, or end that of a broken one.
    if check.table.parent_failed:
        return min(informed, compute_plausibility(check.table, thresholds))
    if check.looks_broken:
        return max(informed, compute_plausibility(check.table, thresholds))
    return informed
