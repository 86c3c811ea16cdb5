"""The sequential test of a probe's assertions. It never enters an e-value."""

from enum import Enum, auto

from bot.domain.plan import Origin, Plan
from bot.gate.batch import Batch
from bot.gate.check_statistics import CheckStatistics
from bot.gate.likelihood import AlternativeHypothesis, Beta, ContingencyTable, compute_bayes_factor

TYPICAL_PROBE_COUNT = 6  # above it, LOSS_THRESHOLD grows quadratically, which keeps false holds under 2%
LOSS_THRESHOLD = 20
DISMISSAL_THRESHOLD = 0.25
MIN_LOSS_FAILURES = 4
MIN_LOSS_CONTROLS = 2
MAX_PROBE_REPLAYS = 30
IMPROVEMENT_REPLAYS = 2  # on each side, for a probe of an added rule that either side fails

# Only probes that the parent passed in validation reach the gate, so both priors favor a high pass rate.
_LOST = AlternativeHypothesis(Beta(4, 0.5), ((0.0, 0.7), (0.2, 0.3)))
_UNCHANGED_PRIOR = Beta(2, 0.7)


class ProbeState(Enum):
    KEPT = auto()
    OPEN = auto()
    LOST = auto()


def get_loss_threshold(plan: Plan) -> float:
    probe_count = sum(pair.origin is Origin.PROBE and not pair.expects_improvement for pair in plan.pairs)
    return LOSS_THRESHOLD * max(1, probe_count / TYPICAL_PROBE_COUNT) ** 2


def classify_probe(table: ContingencyTable, threshold: float) -> ProbeState:
    """Return whether `table` shows that the head lost the parent's behavior, kept it, or needs more replays."""
    if not table.head_failed:
        return ProbeState.KEPT
    factor = compute_bayes_factor(table, _LOST, _UNCHANGED_PRIOR)
    if factor >= threshold and table.head_failed >= MIN_LOSS_FAILURES and table.parent_passed >= MIN_LOSS_CONTROLS:
        return ProbeState.LOST
    return ProbeState.KEPT if factor <= DISMISSAL_THRESHOLD else ProbeState.OPEN


def allocate_for_probe(check: CheckStatistics, threshold: float) -> Batch:
    """Return the next replays for `check`, which asserts the parent's behavior."""
    table = check.table
    is_exhausted = len(check.parent) + len(check.head) >= MAX_PROBE_REPLAYS
    if is_exhausted or classify_probe(table, threshold) is not ProbeState.OPEN:
        return Batch()
    # Noise is dismissed by head passes, so controls start only after a second failure.
    if table.head_failed < 2:
        return Batch(head=1)
    if table.head_failed < MIN_LOSS_FAILURES:
        return Batch(MIN_LOSS_CONTROLS - table.parent_runs, MIN_LOSS_FAILURES - table.head_failed)
    return Batch(1, 1)


def allocate_for_improvement(check: CheckStatistics) -> Batch:
    """Return the next replays for `check`, which asserts an added rule."""
    replay_count = IMPROVEMENT_REPLAYS if check.has_failed else 1
    return Batch(replay_count - len(check.parent), replay_count - len(check.head))
