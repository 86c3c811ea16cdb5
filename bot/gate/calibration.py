"""A skill against itself: how noisy each check is, and what reviewing a harmless edit would cost."""

import asyncio
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

from bot.domain.counts import PassCount
from bot.domain.errors import RefereeError
from bot.domain.plan import Pair, Plan, ProgressCallback, SampleReplay
from bot.domain.replays import Replay, ReplayResult, Side
from bot.gate.decision import decide_review
from bot.gate.sequential_test import run_sequential_test

BOOTSTRAP_REVIEW_COUNT = 100


@dataclass(frozen=True)
class CheckNoise:
    task: str
    check: str
    count: PassCount  # of the replays with a known grade

    @property
    def flip_rate(self) -> float:
        """The probability that two replays disagree."""
        passed, runs = self.count.passed, self.count.runs
        return 2 * passed * (runs - passed) / (runs * (runs - 1)) if runs > 1 else 0.0

    @property
    def never_passes(self) -> bool:
        return self.count.runs > 0 and self.count.passed == 0


@dataclass(frozen=True)
class Calibration:
    checks: tuple[CheckNoise, ...]  # of the pairs with at least one replay
    replay_count: int
    error: str = ""  # why a replay is missing
    review_replays: float | None = None  # the mean, for a harmless edit; None if a pair has no replay
    stop_rate: float | None = None  # the fraction of harmless edits that would not pass


async def calibrate_plan(
    plan: Plan, sample_replay: SampleReplay, run_count: int, report_progress: ProgressCallback
) -> Calibration:
    """Replay each pair of `plan` `run_count` times, and summarize the replays that finished."""
    replays_by_pair, error = await _collect_replays(plan.pairs, sample_replay, run_count, report_progress)
    checks = []
    for pair in plan.pairs:
        if replays := replays_by_pair[pair.id]:
            for check in pair.checks:
                grades = [replay.grades.checks.get(check.id) for replay in replays]
                checks.append(CheckNoise(pair.id, check.label, PassCount.from_results(grades)))
    replay_count = sum(map(len, replays_by_pair.values()))
    if not all(replays_by_pair.values()):
        return Calibration(tuple(checks), replay_count, error)
    return Calibration(tuple(checks), replay_count, error, *await _bootstrap_reviews(plan, replays_by_pair))


async def replay_pairs(
    pairs: Sequence[Pair], sample_replay: SampleReplay, run_count: int, report_progress: ProgressCallback
) -> dict[str, list[Replay]]:
    """Return `run_count` head replays of each of `pairs`, by pair ID. Raises RefereeError if a replay is missing."""
    replays_by_pair, error = await _collect_replays(pairs, sample_replay, run_count, report_progress)
    if error:
        raise RefereeError(error)
    return replays_by_pair


async def _collect_replays(
    pairs: Sequence[Pair], sample_replay: SampleReplay, run_count: int, report_progress: ProgressCallback
) -> tuple[dict[str, list[Replay]], str]:
    """Return the head replays of `pairs` that finished, by pair ID, and the cause of the first missing one."""
    completed_count = 0

    async def fetch_result(pair: Pair, index: int) -> ReplayResult:
        nonlocal completed_count
        result = await sample_replay(pair, Side.HEAD, index)
        completed_count += 1
        report_progress(f"Replaying, {completed_count} of {run_count * len(pairs)}")
        return result

    # Ordered by index, so that an exhausted budget is spread over all pairs.
    requests = [(pair, index) for index in range(run_count) for pair in pairs]
    replays_by_pair: dict[str, list[Replay]] = {pair.id: [] for pair in pairs}
    error = ""
    for (pair, _), result in zip(requests, await asyncio.gather(*starmap(fetch_result, requests)), strict=True):
        if isinstance(result, Replay):
            replays_by_pair[pair.id].append(result)
        elif not error:
            error = f"{pair.id} could not be replayed. {result.message}"
    return replays_by_pair, error


async def _bootstrap_reviews(plan: Plan, replays_by_pair: Mapping[str, Sequence[Replay]]) -> tuple[float, float]:
    """Run the gate with both sides drawn from `replays_by_pair`; return the mean replay count and the stop rate."""
    generator = random.Random(0)
    replay_count = stop_count = 0

    async def draw_replay(pair: Pair, _side: Side, _index: int) -> Replay:
        nonlocal replay_count
        replay_count += 1
        return generator.choice(replays_by_pair[pair.id])

    for _ in range(BOOTSTRAP_REVIEW_COUNT):
        stop_count += not decide_review(plan, await run_sequential_test(plan, draw_replay)).has_passed
    return replay_count / BOOTSTRAP_REVIEW_COUNT, stop_count / BOOTSTRAP_REVIEW_COUNT
