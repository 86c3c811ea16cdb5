"""Fits the work that Referee generates for itself (analyses, drafts and probes) into a review's budget.

Every choice depends on content and settings alone, so a repeated or resumed review makes the same ones.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from bot.domain.plan import Origin, Pair, Plan
from bot.domain.usage import Budget, Usage
from bot.gate.sequential_test import plan_first_round

CONTROL_RESERVE_FRACTION = 0.25  # of the budget, which first rounds leave for controls and certification
GENERATED_TOKEN_LIMIT = 400_000  # estimated, under the default budget; it grows with a larger one

type EstimateReplay = Callable[[Pair], Usage]


class Allowance:
    """Admits estimates while their total fits `budget`, less the reserve, and `token_limit`."""

    def __init__(self, budget: Budget, committed_usage: Usage = Usage()) -> None:  # noqa: B008
        fraction = 1 - CONTROL_RESERVE_FRACTION
        self._budget = Budget(int(budget.replays * fraction), int(budget.tokens * fraction), budget.usd * fraction)
        self.token_limit = GENERATED_TOKEN_LIMIT * max(1.0, budget.tokens / Budget.tokens)
        self._total = committed_usage
        self._admitted_tokens = 0

    def admit_usage(self, estimate: Usage, token_limit: float) -> bool:
        """Add `estimate` if it fits the budget, and keeps what this allowance has admitted within `token_limit`."""
        if self._admitted_tokens + estimate.tokens > token_limit or not self._budget.covers_usage(
            self._total + estimate
        ):
            return False
        self._total += estimate
        self._admitted_tokens += estimate.tokens
        return True


def is_optional(pair: Pair) -> bool:
    """Return whether `pair` may be left out for lack of budget, unlike a task that a person committed."""
    return pair.origin in (Origin.DRAFTED, Origin.PROBE)


def interleave_groups[T](groups: Iterable[Sequence[T]]) -> Iterator[T]:
    """Yield the first item of each of `groups`, then the second of each, and so on."""
    return (item for item in chain.from_iterable(zip_longest(*groups)) if item is not None)


def estimate_first_round(plan: Plan, estimate_replay: EstimateReplay) -> Usage:
    return sum((estimate_replay(request.pair) for request in plan_first_round(plan)), Usage())


def plan_first_pass(plan: Plan, budget: Budget, estimate_replay: EstimateReplay) -> tuple[Plan, set[str]]:
    """Return a plan whose first round leaves the reserve for controls, and the IDs of the pairs that must wait.

    If `plan` does not fit as it is, no parent is screened, and the tasks at risk go first.
    """
    if Allowance(budget).admit_usage(estimate_first_round(plan, estimate_replay), budget.tokens):
        return plan, set()
    reduced_plan = replace(plan, pairs=tuple(replace(pair, screen_parent=False) for pair in plan.pairs))
    usage_by_id = dict.fromkeys((pair.id for pair in plan.pairs), Usage())
    for request in plan_first_round(reduced_plan):
        usage_by_id[request.pair.id] += estimate_replay(request.pair)
    allowance = Allowance(budget)
    ranked_pairs = sorted(plan.pairs, key=lambda pair: (is_optional(pair), not pair.is_prioritized))
    deferred_ids = {pair.id for pair in ranked_pairs if not allowance.admit_usage(usage_by_id[pair.id], budget.tokens)}
    return reduced_plan, deferred_ids
