"""Conventional rules for comparing two sides. Each takes the arguments of `bot.gate.compare`, and blocks or passes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

from bot.domain.counts import PassCount
from bot.domain.outcomes import Verdict
from bot.gate import compare
from bot.gate.ablation import compute_fisher_p_value

type CheckResults = Mapping[str, bool | None]
type TaskRunner = Callable[[str, str], Awaitable[CheckResults]]  # Takes a task ID and a side.
type DecisionRule = Callable[[Sequence[str], TaskRunner], Awaitable[Verdict]]

SIGNIFICANCE_LEVEL = 0.01


class _TaskSamples(NamedTuple):
    parent: Sequence[CheckResults]
    head: Sequence[CheckResults]


async def decide_by_gate(task_ids: Sequence[str], run_task: TaskRunner) -> Verdict:
    report = await compare(task_ids, run_task)
    return report.verdict


async def decide_by_one_control(task_ids: Sequence[str], run_task: TaskRunner) -> Verdict:
    """Replay the head once. Block if a check fails and one replay of the parent then passes it."""

    async def detect_regression(task_id: str) -> bool:
        head_results = await run_task(task_id, "head")
        failed_checks = [check for check, passed in head_results.items() if not passed]
        if not failed_checks:
            return False
        parent_results = await run_task(task_id, "parent")
        return any(parent_results.get(check) for check in failed_checks)

    regressions = await asyncio.gather(*map(detect_regression, task_ids))
    return Verdict.BLOCK if any(regressions) else Verdict.PASS


async def decide_by_best_of_three(task_ids: Sequence[str], run_task: TaskRunner) -> Verdict:
    """Block if the parent passes a check in at least two of three replays and the head does not."""
    samples = await _collect_samples(task_ids, run_task, replay_count=3)
    for parent, head in _count_passes_per_check(samples):
        if parent.passed >= 2 > head.passed:
            return Verdict.BLOCK
    return Verdict.PASS


async def decide_by_fixed_test(task_ids: Sequence[str], run_task: TaskRunner, replay_count: int = 10) -> Verdict:
    """Replay each side `replay_count` times, and block if either of two tests is significant.

    SIGNIFICANCE_LEVEL is split evenly between Fisher's exact test of each check, with a Bonferroni correction, and
    a Mantel-Haenszel test of the whole suite.
    """
    samples = await _collect_samples(task_ids, run_task, replay_count)
    p_values = [compute_fisher_p_value(parent, head) for parent, head in _count_passes_per_check(samples)]
    corrected_p_value = min(p_values) * len(p_values)
    suite_p_value = _compute_mantel_haenszel_p_value(samples, replay_count)
    return Verdict.BLOCK if min(corrected_p_value, suite_p_value) < SIGNIFICANCE_LEVEL / 2 else Verdict.PASS


DECISION_RULES: Mapping[str, DecisionRule] = {
    "Skill Referee": decide_by_gate,
    "one control": decide_by_one_control,
    "best of three": decide_by_best_of_three,
    "fixed test, 10 a side": partial(decide_by_fixed_test, replay_count=10),
}


async def _collect_samples(task_ids: Sequence[str], run_task: TaskRunner, replay_count: int) -> list[_TaskSamples]:
    async def sample_task(task_id: str) -> _TaskSamples:
        sides = ["parent"] * replay_count + ["head"] * replay_count
        results = await asyncio.gather(*(run_task(task_id, side) for side in sides))
        return _TaskSamples(results[:replay_count], results[replay_count:])

    return await asyncio.gather(*map(sample_task, task_ids))


def _count_passes_per_check(samples: Sequence[_TaskSamples]) -> list[tuple[PassCount, PassCount]]:
    """Return the parent's and the head's pass count for each check of each task in `samples`."""
    counts = []
    for task_samples in samples:
        for check in task_samples.head[0]:
            counts.append((_count_passes(task_samples.parent, check), _count_passes(task_samples.head, check)))
    return counts


def _count_passes(replays: Sequence[CheckResults], check: str) -> PassCount:
    return PassCount(sum(bool(results.get(check)) for results in replays), len(replays))


def _compute_mantel_haenszel_p_value(samples: Sequence[_TaskSamples], replay_count: int) -> float:
    """Return the one-sided p-value with a continuity correction, for `replay_count` replays of each side.

    Each task in `samples` is a stratum, and a replay is a success if it passes every check.
    """
    stratum_size = 2 * replay_count
    success_difference = margin_product_sum = 0
    for task_samples in samples:
        parent_successes = sum(all(results.values()) for results in task_samples.parent)
        head_successes = sum(all(results.values()) for results in task_samples.head)
        total_successes = parent_successes + head_successes
        success_difference += parent_successes - head_successes
        margin_product_sum += total_successes * (stratum_size - total_successes)
    variance = margin_product_sum / (4 * (stratum_size - 1))
    if not variance:
        return 1.0
    return NormalDist().cdf(-(success_difference / 2 - 0.5) / sqrt(variance))
