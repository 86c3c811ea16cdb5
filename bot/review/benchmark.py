"""Runs a skill's tasks with and without it, under one or two configurations of model and harness."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.benchmarks import Lift, SkillBenchmark
from bot.domain.plan import Pair, Plan, ProgressCallback
from bot.domain.replays import Replay, ReplayResult, Side
from bot.domain.report import PairResult
from bot.domain.usage import Usage
from bot.gate.lift import estimate_lift
from bot.gate.sequential_test import ReplayRequest, run_sequential_test
from bot.planning.local_inventory import SkillSummary, remove_skill
from bot.report.builder import build_report
from bot.review.certification import certify_graders
from bot.review.sampler import Sampler


class SkillBenchmarkRun:
    """The benchmark of `skill`, with one of `samplers` for each configuration. Stored replays are reused."""

    def __init__(self, skill: SkillSummary, samplers: Sequence[Sampler], run_count: int) -> None:
        self._skill = skill
        self._samplers = samplers
        self._run_count = run_count
        self._pairs_by_sampler = {sampler: skill.build_pairs(sampler.policy) for sampler in samplers}
        self._error = ""

    async def estimate_usage(self) -> Usage:
        """Estimate the replays for the lifts. A comparison adds more where the configurations differ."""
        total = Usage()
        for sampler in self._samplers:
            total += await sampler.estimate_unstored_replays(self._list_requests(sampler))
        return total

    async def measure_skill(self, report_progress: ProgressCallback) -> SkillBenchmark:
        lifts = [await self._measure_lift(sampler, report_progress) for sampler in self._samplers]
        comparison = await self._compare_configurations(report_progress) if len(self._samplers) > 1 else ()
        label = self._skill.index.label_by_directory[self._skill.path]
        return SkillBenchmark(label, tuple(lifts), comparison, self._error)

    def _list_requests(self, sampler: Sampler) -> list[ReplayRequest]:
        """List the requests index by index, so that a budget that runs out leaves every task equally sampled."""
        pairs = [pair for pair in self._pairs_by_sampler[sampler] if not pair.task.is_trigger]
        variants = [variant for pair in pairs for variant in (pair, remove_skill(pair))]
        return [ReplayRequest(pair, Side.HEAD, index) for index in range(self._run_count) for pair in variants]

    async def _measure_lift(self, sampler: Sampler, report_progress: ProgressCallback) -> Lift | None:
        requests = self._list_requests(sampler)
        completed_count = 0

        async def fetch_result(request: ReplayRequest) -> ReplayResult:
            nonlocal completed_count
            result = await sampler.sample_replay(*request)
            completed_count += 1
            report_progress(
                f"Replaying {self._skill.name} on {sampler.policy.model}, {completed_count} of {len(requests)}"
            )
            return result

        sides_by_id: dict[str, tuple[list[Replay], list[Replay]]] = {}
        for request, result in zip(requests, await asyncio.gather(*map(fetch_result, requests)), strict=True):
            with_skill, without_skill = sides_by_id.setdefault(request.pair.id, ([], []))
            if isinstance(result, Replay):
                (with_skill if request.pair.head.loaded else without_skill).append(result)
            else:
                self._error = self._error or result.message
        return estimate_lift(list(sides_by_id.values()))

    async def _compare_configurations(self, report_progress: ProgressCallback) -> tuple[PairResult, ...]:
        """Run the gate with the first configuration as the parent and the second as the head."""
        sampler_by_side = dict(zip((Side.PARENT, Side.HEAD), self._samplers, strict=True))
        first = self._samplers[0]
        pairs = self._pairs_by_sampler[first]
        instructions = tuple({pair.head.loaded.body for pair in pairs if pair.head.loaded})
        plan = Plan(first.policy, pairs=pairs, instructions=instructions)
        index_by_key = {pair.key: index for index, pair in enumerate(pairs)}

        async def sample_replay(pair: Pair, side: Side, index: int) -> ReplayResult:
            sampler = sampler_by_side[side]
            result = await sampler.sample_replay(
                self._pairs_by_sampler[sampler][index_by_key[pair.key]], Side.HEAD, index
            )
            # The gate refuses sides whose policies differ, and here that difference is the subject.
            return replace(result, policy_digest=first.policy.digest) if isinstance(result, Replay) else result

        samples = await run_sequential_test(plan, sample_replay, report_progress=report_progress)
        return build_report(plan, samples, await certify_graders(plan, samples, first, report_progress)).pairs
