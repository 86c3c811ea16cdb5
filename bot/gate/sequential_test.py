"""The sequential test. A round counts only once it is complete, because failures often finish first."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from bot.domain.plan import Origin, Pair, PairHistory, Plan, ProgressCallback, SampleReplay
from bot.domain.replays import Replay, ReplayResult, Side
from bot.gate.batch import Batch
from bot.gate.blocking_checks import find_fallback_pair_ids
from bot.gate.e_values import (
    PairEValues,
    compute_joint_weakened_factor,
    compute_pair_e_values,
    exceeds_block_threshold,
    get_hold_threshold,
)
from bot.gate.pair_analysis import PairAnalysis, analyze_pair
from bot.gate.pair_samples import PairSamples, SamplesByPair, validate_policy
from bot.gate.sample_allocation import CONFIRMATION_REPLAYS, allocate_replays
from bot.gate.screening import allocate_first_round, allocate_last_round

SWEEP_THRESHOLD = 3  # for the Bayes factor that several pairs weakened
EXTENSION_BATCH = Batch(12, 12)


class ReplayRequest(NamedTuple):
    pair: Pair
    side: Side
    replay_index: int


async def run_sequential_test(
    plan: Plan,
    sample_replay: SampleReplay,
    history: Mapping[str, PairHistory] = frozendict(),
    report_progress: ProgressCallback = lambda _: None,
) -> SamplesByPair:
    """Replay until every pair of `plan` is settled. The requests depend only on what `sample_replay` has returned."""
    test = _SequentialTest(plan, sample_replay, history, report_progress)
    await test.run_round(plan_first_round(plan, history), "Replaying tasks")
    await test.run_remaining_rounds()
    # Each extension follows the rounds before it, so a rerun adds evidence and replaces none.
    extension_counts = {pair.id: history.get(pair.id, PairHistory()).extension_count for pair in plan.pairs}
    for extension_index in range(max(extension_counts.values(), default=0)):
        await test.run_extension([pair_id for pair_id, count in extension_counts.items() if count > extension_index])
        await test.run_remaining_rounds()
    return test.samples


def plan_first_round(plan: Plan, history: Mapping[str, PairHistory] = frozendict()) -> Sequence[ReplayRequest]:
    requests: list[ReplayRequest] = []
    for pair in plan.pairs:
        batch = allocate_first_round(plan, pair, history.get(pair.id, PairHistory()))
        requests += _build_pair_requests(pair, PairSamples(), batch)
    return requests


class _SequentialTest:
    def __init__(
        self,
        plan: Plan,
        sample_replay: SampleReplay,
        history: Mapping[str, PairHistory],
        report_progress: ProgressCallback,
    ) -> None:
        self._plan = plan
        self._sample_replay = sample_replay
        self._report_progress = report_progress
        self.samples = {
            pair.id: PairSamples(goldens=history.get(pair.id, PairHistory()).goldens) for pair in plan.pairs
        }
        self._analyses: dict[str, PairAnalysis] = {}
        self._e_values: dict[str, PairEValues | None] = {}
        self._next_batches: dict[str, Batch] = {}

    async def run_remaining_rounds(self) -> None:
        while requests := self._plan_next_round():
            await self.run_round(requests, "Replaying controls")

    async def run_extension(self, pair_ids: Sequence[str]) -> None:
        if self._plan.settings.controls:
            await self.run_round(self._build_requests(dict.fromkeys(pair_ids, EXTENSION_BATCH)), "Replaying held pairs")

    async def run_round(self, requests: Sequence[ReplayRequest], stage: str) -> None:
        for request, result in zip(requests, await self._gather_results(requests, stage), strict=True):
            self._record_result(request, result)
        for pair in {request.pair.id: request.pair for request in requests}.values():
            analysis = analyze_pair(self._plan, pair, self.samples[pair.id])
            self._analyses[pair.id] = analysis
            self._e_values[pair.id] = compute_pair_e_values(analysis)
            self._next_batches[pair.id] = allocate_replays(self._plan, analysis)

    def _plan_next_round(self) -> list[ReplayRequest]:
        batches = {pair_id: batch for pair_id, batch in self._next_batches.items() if any(batch)}
        if exceeds_block_threshold(self._e_values.values()):
            # The verdict is known. Continue only until the other rows can state something true.
            fallback_ids = find_fallback_pair_ids(self._plan, list(self._analyses.values()))
            for pair_id in list(batches):
                if pair_id not in fallback_ids and not self._is_unexplained(self._analyses[pair_id]):
                    del batches[pair_id]
        elif not batches and self._plan.settings.controls:
            needs_sweep = compute_joint_weakened_factor(self._analyses.values()) > SWEEP_THRESHOLD
            for pair in self._plan.pairs:
                batches[pair.id] = allocate_last_round(self._plan, pair, self.samples[pair.id], needs_sweep)
        return self._build_requests(batches)

    def _is_unexplained(self, analysis: PairAnalysis) -> bool:
        if regressed := analysis.filter_regressed(analysis.checks, get_hold_threshold(self._plan)):
            return min(regressed[0].table.parent_runs, regressed[0].table.head_runs) < CONFIRMATION_REPLAYS
        if analysis.pair.origin is Origin.PROBE:
            return True
        may_be_broken = any(
            check.table.parent_passed and not check.table.head_passed for check in analysis.head_failures
        )
        return may_be_broken or len(analysis.samples.head) < CONFIRMATION_REPLAYS or not analysis.samples.parent

    def _build_requests(self, batches: Mapping[str, Batch]) -> list[ReplayRequest]:
        requests = []
        for pair_id, batch in batches.items():
            requests += _build_pair_requests(self._analyses[pair_id].pair, self.samples[pair_id], batch)
        return requests

    def _record_result(self, request: ReplayRequest, result: ReplayResult) -> None:
        samples = self.samples[request.pair.id]
        if not isinstance(result, Replay):
            self.samples[request.pair.id] = replace(samples, interruption=samples.interruption or result)
            return
        validate_policy(self._plan, [result])
        parent, head = samples.parent, samples.head
        if request.side is Side.PARENT:
            parent += (result,)
        else:
            head += (result,)
        self.samples[request.pair.id] = PairSamples(parent, head, samples.goldens, samples.interruption)

    async def _gather_results(self, requests: Sequence[ReplayRequest], stage: str) -> list[ReplayResult]:
        completed_count = 0

        async def fetch_result(request: ReplayRequest) -> ReplayResult:
            nonlocal completed_count
            result = await self._sample_replay(*request)
            completed_count += 1
            self._report_progress(f"{stage}, {completed_count} of {len(requests)}")
            return result

        tasks = [asyncio.create_task(fetch_result(request)) for request in requests]
        try:
            return await asyncio.gather(*tasks)
        except Exception:  # Stop spending, and raise the cause itself, which a TaskGroup would wrap.
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            raise


def _build_pair_requests(pair: Pair, samples: PairSamples, batch: Batch) -> list[ReplayRequest]:
    if samples.interruption:
        return []
    requests = [ReplayRequest(pair, Side.HEAD, len(samples.head) + offset) for offset in range(batch.head)]
    requests += [ReplayRequest(pair, Side.PARENT, len(samples.parent) + offset) for offset in range(batch.parent)]
    return requests
