"""Replays of an edit that are independent of its review, for the baselines and for the ground truth."""

import asyncio
import sys
from collections import Counter, defaultdict
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import NamedTuple

from benchmarks.baselines import DecisionRule
from bot.domain.counts import PassCount
from bot.domain.digest import compute_digest
from bot.domain.plan import Pair
from bot.domain.replays import Replay
from bot.gate.ablation import compute_fisher_p_value
from bot.review.sampler import Sampler

SIGNIFICANCE_LEVEL = 0.01  # For each check label, pooled over the edit's tasks.
GROUND_TRUTH_NAMESPACE = "truth"  # Common to all edits, so that they reuse the parent's replays.


class RuleResult(NamedTuple):
    verdict: str
    replay_count: int


class IndependentReplays:
    def __init__(self, sampler: Sampler, pairs: Sequence[Pair]) -> None:
        self._sampler = sampler
        self._pair_by_id = {pair.id: pair for pair in pairs}

    async def measure_regression(self, sample_count: int) -> str | None:
        """Replay each task `sample_count` times per side, and describe the most significant regression, if any."""
        parent = await self._count_passes("parent", sample_count)
        head = await self._count_passes("head", sample_count)
        p_value_by_label = {label: compute_fisher_p_value(parent[label], head[label]) for label in parent}
        label, p_value = min(p_value_by_label.items(), key=lambda item: item[1])
        if p_value >= SIGNIFICANCE_LEVEL:
            return None
        return f"{label}: {parent[label].passed}/{parent[label].runs} to {head[label].passed}/{head[label].runs}"

    async def apply_rule(self, rule: DecisionRule, namespace: str) -> RuleResult:
        """Return the result of `rule` on the replays that are stored under `namespace`, running any that are not."""
        replay_counts: Counter[tuple[str, str]] = Counter()

        def run_task(pair_id: str, side: str) -> Awaitable[dict[str, bool]]:
            index = replay_counts[pair_id, side]
            replay_counts[pair_id, side] += 1
            return self._sample_grades(namespace, pair_id, side, index)

        verdict = await rule(list(self._pair_by_id), run_task)
        return RuleResult(verdict.value, replay_counts.total())

    async def _count_passes(self, side: str, sample_count: int) -> dict[str, PassCount]:
        pending_samples = []
        for pair_id in self._pair_by_id:
            for index in range(sample_count):
                pending_samples.append(self._sample_grades(GROUND_TRUTH_NAMESPACE, pair_id, side, index))
        results_by_label: dict[str, list[bool]] = defaultdict(list)
        for grades in await asyncio.gather(*pending_samples):
            for label, passed in grades.items():
                results_by_label[label].append(passed)
        return {label: PassCount.from_results(results) for label, results in results_by_label.items()}

    async def _sample_grades(self, namespace: str, pair_id: str, side: str, index: int) -> dict[str, bool]:
        """Return one replay's grades by check label, with an extra check that it made no hard call."""
        pair = self._pair_by_id[pair_id]
        namespaced_pair = replace(pair, key=compute_digest(namespace, pair.task.digest, self._sampler.policy))
        skills = pair.head if side == "head" else pair.parent
        result = await self._sampler.sample_variant_replay(namespaced_pair, skills, index)
        if not isinstance(result, Replay):
            sys.exit(result.message)
        grades = {check.label: bool(result.grades.checks[check.id]) for check in pair.checks}
        grades["makes no hard call"] = not result.transcript.side_effects
        return grades
