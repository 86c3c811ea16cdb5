"""How many replays a pair gets even if none of them fails."""

from collections import Counter
from collections.abc import Sequence

from bot.domain.plan import Origin, Pair, PairHistory, Plan
from bot.domain.replays import Replay
from bot.domain.tasks import FINISHED
from bot.gate.batch import Batch
from bot.gate.pair_samples import PairSamples, select_history
from bot.gate.sample_allocation import PERSISTENT_FAILURE_REPLAYS

SMALL_REVIEW_TASK_COUNT = 6  # with fewer committed tasks, the first round replays each head twice
SWEEP_REPLAYS = 2  # head replays of every task, if several look weakened
PRIORITIZED_REPLAYS = 3  # head replays of a task at risk whose reliability is unknown
RELIABLE_PRIORITIZED_REPLAYS = 4  # the same if its history shows a reliable assertion
MIN_HISTORY_LENGTH = 4  # to estimate reliability
MIN_RELIABLE_RATE = 0.75  # below this pass rate, a partial drop takes too many replays to prove


def allocate_first_round(plan: Plan, pair: Pair, pair_history: PairHistory) -> Batch:
    """Return the first batch of `pair`. Neither adding generated pairs to `plan` nor prioritizing `pair` reduces it."""
    history = select_history(plan, pair_history.goldens)
    head_count = 2 if plan.committed_pair_count < SMALL_REVIEW_TASK_COUNT and not pair.is_generated else 1
    if pair_history.is_suspect:
        head_count = PERSISTENT_FAILURE_REPLAYS
    elif pair.is_prioritized and len(history) < MIN_HISTORY_LENGTH:
        head_count = PRIORITIZED_REPLAYS
    elif pair.is_prioritized and _has_reliable_assertion(history):
        head_count = 2  # `allocate_last_round` adds the rest.
    # History reveals the parent's hard calls as well as a control does.
    needs_control = pair.expects_improvement or (pair.screen_parent and not history)
    return Batch(int(needs_control and plan.settings.controls), head_count)


def allocate_last_round(plan: Plan, pair: Pair, samples: PairSamples, needs_sweep: bool) -> Batch:
    """Return the replays of `pair` that are worth running only if every pair has settled without a block."""
    if pair.origin is Origin.PROBE:
        return Batch()
    if pair.is_prioritized and _has_reliable_assertion(select_history(plan, samples.goldens)):
        return Batch(head=RELIABLE_PRIORITIZED_REPLAYS - len(samples.head))
    return Batch(head=SWEEP_REPLAYS - len(samples.head)) if needs_sweep else Batch()


def _has_reliable_assertion(history: Sequence[Replay]) -> bool:
    if len(history) < MIN_HISTORY_LENGTH:
        return False
    pass_counts = Counter(check_id for replay in history for check_id, passed in replay.grades.checks.items() if passed)
    del pass_counts[FINISHED.id]
    return max(pass_counts.values(), default=0) >= MIN_RELIABLE_RATE * len(history)
