"""From checks to pairs to the whole review: the e-value that blocks, and the Bayes factors that hold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf, log

from bot.domain.plan import Plan
from bot.gate.check_statistics import CheckStatistics
from bot.gate.likelihood import (
    WEAKENED,
    WORSE,
    AlternativeHypothesis,
    ContingencyTable,
    compute_capped_exp,
    compute_e_value,
)
from bot.gate.pair_analysis import PairAnalysis

BLOCK_THRESHOLD = 100  # by Ville's inequality, noise alone reaches it in at most 1 review of 100
HOLD_THRESHOLD = 10
JOINT_HOLD_THRESHOLD = 12  # for the Bayes factor that several pairs weakened

_ONE_BROKEN_WEIGHT = 0.65
_BROKEN_PROBABILITY = 0.2  # of each pair, if several broke
_WEAKENED_PROBABILITY = 0.35  # of each pair, if several weakened


@dataclass(frozen=True, slots=True)
class PairEValues:
    worse: float
    weakened: float
    side_effects: float


def compute_pair_e_values(
    analysis: PairAnalysis, get_cap: Callable[[CheckStatistics], float] = lambda _: inf
) -> PairEValues | None:
    """Return the e-values of a pair, or None if it can only hold. `get_cap` gives an upper limit for each check's.

    The plan fixes the weights, so the weight of an excluded check is not redistributed.
    """
    planned_count = sum(check.origin.is_blocking for check in analysis.pair.checks)
    if not (planned_count or analysis.pair.origin.is_blocking):
        return None
    checks = analysis.blocking_checks

    def compute_capped_value(check: CheckStatistics, hypothesis: AlternativeHypothesis) -> float:
        return min(compute_e_value(check.admissible_table, hypothesis), get_cap(check))

    def compute_assertion_mean(hypothesis: AlternativeHypothesis) -> float:
        if not planned_count:
            return 1.0
        return sum(compute_capped_value(check, hypothesis) for check in checks if not check.call) / planned_count

    side_effects = sum(check.weight * compute_capped_value(check, WORSE) for check in checks if check.call)
    return PairEValues(compute_assertion_mean(WORSE), compute_assertion_mean(WEAKENED), side_effects)


def exceeds_block_threshold(pair_e_values: Iterable[PairEValues | None]) -> bool:
    blocking_values = [values for values in pair_e_values if values]
    return bool(blocking_values) and combine_e_values(blocking_values) >= BLOCK_THRESHOLD


def combine_e_values(pairs: Sequence[PairEValues]) -> float:
    """Return the review's e-value: one task broke, several broke, several weakened, or a hard call changed."""
    return (
        _ONE_BROKEN_WEIGHT * sum(pair.worse for pair in pairs) / len(pairs)
        + 0.10 * _compute_mixture_ratio(_BROKEN_PROBABILITY, (pair.worse for pair in pairs))
        + 0.20 * _compute_mixture_ratio(_WEAKENED_PROBABILITY, (pair.weakened for pair in pairs))
        + 0.05 * sum(pair.side_effects for pair in pairs) / len(pairs)
    )


def estimate_proof_size(check_count: int) -> int:
    """Return the replays a side that block if one of `check_count` equally weighted checks is entirely broken."""
    size = 1
    while (
        _ONE_BROKEN_WEIGHT * compute_e_value(ContingencyTable(size, 0, 0, size), WORSE) < BLOCK_THRESHOLD * check_count
    ):
        size += 1
    return size


def get_hold_threshold(plan: Plan) -> float:
    return HOLD_THRESHOLD * max(1, plan.task_pair_count / 15)


def compute_joint_weakened_factor(analyses: Iterable[PairAnalysis]) -> float:
    """Return the Bayes factor for an edit that weakened several of the pairs in `analyses`."""
    return _compute_mixture_ratio(_WEAKENED_PROBABILITY, (analysis.weakened_factor for analysis in analyses))


def _compute_mixture_ratio(probability: float, ratios: Iterable[float]) -> float:
    """Return the joint likelihood ratio if each pair, with its ratio in `ratios`, is harmed with `probability`."""
    return compute_capped_exp(sum(log(1 - probability + probability * ratio) for ratio in ratios))
