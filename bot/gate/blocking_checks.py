"""Whether the evidence blocks, and on which checks the block rests."""

from collections.abc import Collection, Mapping, Sequence
from math import inf

from bot.domain.plan import Plan
from bot.gate.check_statistics import CheckStatistics, rank_checks
from bot.gate.e_values import PairEValues, compute_pair_e_values, exceeds_block_threshold, get_hold_threshold
from bot.gate.likelihood import WEAKENED, WORSE, compute_e_value
from bot.gate.pair_analysis import PairAnalysis

type CheckKey = tuple[str, str]  # (pair ID, check ID)
type BlockingChecks = Mapping[str, Sequence[CheckStatistics]]  # by pair ID, ranked


def select_blocking_checks(
    plan: Plan, analyses: Sequence[PairAnalysis], excluded_keys: Collection[CheckKey]
) -> BlockingChecks:
    """Return checks outside `excluded_keys` that suffice to block, or an empty mapping if there is no block.

    The selection is small, because each selected check that a judge or a script grades must be certified. It
    includes each pair's most serious regression, which the row names.
    """

    def is_blocked_by(selection: BlockingChecks | None) -> bool:
        return exceeds_block_threshold(
            _compute_restricted_e_values(analysis, excluded_keys, selection) for analysis in analyses
        )

    if not is_blocked_by(None):
        return {}
    threshold = get_hold_threshold(plan)
    strongest_checks, contributing_checks = {}, {}
    for analysis in analyses:
        pair_id = analysis.pair.id
        usable_checks = [check for check in analysis.blocking_checks if (pair_id, check.id) not in excluded_keys]
        if regressed := analysis.filter_regressed(usable_checks, threshold):
            strongest_checks[pair_id] = rank_checks(
                dict.fromkeys([regressed[0], analysis.select_most_serious(regressed)])
            )
        if contributing := rank_checks(filter(_adds_evidence, usable_checks)):
            contributing_checks[pair_id] = contributing
    if strongest_checks and is_blocked_by(strongest_checks):
        return strongest_checks
    return contributing_checks


def find_fallback_pair_ids(plan: Plan, analyses: Sequence[PairAnalysis]) -> set[str]:
    """Return the pairs whose own proof is still needed, because the block depends on a grader not yet certified."""
    threshold = get_hold_threshold(plan)
    regressed: dict[CheckStatistics, str] = {}
    for analysis in analyses:
        for check in analysis.filter_regressed(analysis.blocking_checks, threshold):
            regressed[check] = analysis.pair.id
    doubtful = rank_checks(check for check in regressed if check.needs_certificate)
    if len(doubtful) == len(regressed):
        del doubtful[1:]  # No check is safe, so plan for the rejection of the strongest alone.
    if not doubtful or select_blocking_checks(plan, analyses, {(regressed[check], check.id) for check in doubtful}):
        return set()
    return {pair_id for check, pair_id in regressed.items() if check not in doubtful}


def _adds_evidence(check: CheckStatistics) -> bool:
    return any(compute_e_value(check.admissible_table, hypothesis) > 1 for hypothesis in (WORSE, WEAKENED))


def _compute_restricted_e_values(
    analysis: PairAnalysis, excluded_keys: Collection[CheckKey], selection: BlockingChecks | None
) -> PairEValues | None:
    """Count a check in `excluded_keys` as 0, and one outside `selection` as at most 1, as if it had never run."""

    def get_cap(check: CheckStatistics) -> float:
        if (analysis.pair.id, check.id) in excluded_keys:
            return 0
        if selection is None or check in selection.get(analysis.pair.id, ()):
            return inf
        return 1

    return compute_pair_e_values(analysis, get_cap)
