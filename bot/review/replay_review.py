"""The stages of a review that call a model, in order. `ReviewService` runs them after the static checks."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf

from bot.domain.certificates import Certificate
from bot.domain.files import Location
from bot.domain.outcomes import Reason
from bot.domain.plan import Origin, Pair, PairHistory, Plan, ProgressCallback
from bot.domain.replays import OutOfBudget, ReplayError, ReplayResult, Side
from bot.domain.report import Report
from bot.domain.usage import Usage
from bot.gate.decision import has_blocking_evidence
from bot.gate.pair_samples import SamplesByPair
from bot.gate.sequential_test import plan_first_round, run_sequential_test
from bot.lint.findings import StaticResult
from bot.planning.ablation_variants import locate_tool_call
from bot.planning.changeset import Changeset
from bot.planning.planner import build_plan, deduplicate_pairs
from bot.report.builder import build_report, update_verdict
from bot.review.allowance import Allowance, estimate_first_round, interleave_groups, is_optional, plan_first_pass
from bot.review.certification import certify_graders
from bot.review.change_results import add_change_results, read_declarations
from bot.review.coverage_holds import find_coverage_holds
from bot.review.edit_analysis import SkillReading, build_interruption_finding, plan_readings, read_skill_edit
from bot.review.footprint import measure_footprints
from bot.review.probes import OVER_BUDGET_REMARK, ChangeTest, plan_probes, validate_probe
from bot.review.request import ReviewRequest
lazy from bot.review.sampler import Sampler

PROBE_REPLAY_COUNT = 3  # one validation and the first round
MAX_DRAFTS_PER_SKILL = 3


class ReplayReview:
    def __init__(
        self, changeset: Changeset, static_result: StaticResult, request: ReviewRequest, sampler: Sampler
    ) -> None:
        """Plan the committed tasks and the analyses. This calls no model, and can take long: use a thread."""
        self._changeset = changeset
        self._static_result = static_result
        self._request = request
        self._sampler = sampler
        self.plan = self._build_plan(())
        self.content_digest = self.plan.content_digest  # from before any model's answer
        self._committed_plan = replace(
            self.plan, pairs=tuple(pair for pair in self.plan.pairs if not is_optional(pair))
        )
        committed_usage = estimate_first_round(self._committed_plan, sampler.estimate_replay_usage)
        self._allowance = Allowance(sampler.review_budget, committed_usage)
        self.readings = plan_readings(changeset, sampler, self._allowance)
        self.change_tests: list[ChangeTest] = []

    async def build_report(self, report_progress: ProgressCallback) -> Report:
        report_progress("Analyzing the changes and replaying")
        await asyncio.gather(self._prefetch_first_round(self._committed_plan), self._plan_generated_pairs())
        samples = await self._gather_samples(report_progress)
        report = await asyncio.to_thread(self._build_pair_report, samples, ())
        certificates, declarations = await asyncio.gather(
            certify_graders(self.plan, samples, self._sampler, report_progress),
            read_declarations(report, self._changeset, self.change_tests, self._request, self._sampler),
        )
        if certificates:
            report = await asyncio.to_thread(self._build_pair_report, samples, certificates)
        report = add_change_results(report, self._changeset, self.change_tests, self._request, declarations)
        holds = find_coverage_holds(report, self._changeset, self.readings, self.change_tests, self.plan, samples)
        return update_verdict(replace(report, findings=(*report.findings, *holds)))

    def _build_plan(self, readings: Iterable[SkillReading]) -> Plan:
        drafts = {gap: tasks[:MAX_DRAFTS_PER_SKILL] for each in readings for gap, tasks in each.drafts.items()}
        plan = build_plan(self._changeset, self._sampler.policy, drafts)
        findings = (*self._static_result.findings, *plan.findings)
        notes = (*self._static_result.notes, *plan.notes)
        return replace(plan, policy=self._sampler.policy, findings=findings, notes=notes)

    async def _prefetch_first_round(self, plan: Plan) -> None:
        """Run the first round of `plan` before the plan is final. The sequential test finds it in the sampler."""
        sampler = self._sampler
        first_plan, deferred_ids = plan_first_pass(plan, sampler.review_budget, sampler.estimate_replay_usage)
        if not deferred_ids:  # Otherwise the final plan decides which tasks go first.
            requests = plan_first_round(first_plan, await self._load_histories(plan.pairs))
            await asyncio.gather(*(sampler.sample_replay(*request) for request in requests))

    async def _plan_generated_pairs(self) -> None:
        """Add the drafts and the valid probes that fit the allowance to the plan, riskiest first in every skill."""
        await asyncio.gather(*(read_skill_edit(reading, self._sampler) for reading in self.readings))
        if any(reading.drafts for reading in self.readings):
            self.plan = await asyncio.to_thread(self._build_plan, self.readings)
        candidates_by_skill: dict[str, list[Pair]] = {reading.skill.label: [] for reading in self.readings}
        for reading in self.readings:
            change_tests = plan_probes(self._changeset, reading.skill, reading.analysis.changes, self._sampler)
            candidates_by_skill[reading.skill.label] += [test.pair for test in change_tests if test.pair]
            self.change_tests += change_tests
        for pair in filter(is_optional, self.plan.pairs):
            candidates_by_skill.setdefault(pair.skill, []).append(pair)
        admitted_keys = self._admit_pairs(interleave_groups(candidates_by_skill.values()))

        for test in self.change_tests:
            if test.pair and test.pair.key not in admitted_keys:
                test.discard_probe(OVER_BUDGET_REMARK)
        pairs = [pair for pair in self.plan.pairs if not is_optional(pair) or pair.key in admitted_keys]
        at_risk_ids = {f"{each.skill.label}/{id_}" for each in self.readings for id_ in each.analysis.at_risk_task_ids}
        pairs = [replace(pair, is_prioritized=True) if pair.id in at_risk_ids else pair for pair in pairs]
        tests = [test for test in self.change_tests if test.pair]
        # Validation can replace a probe of another file. One of SKILL.md is only kept or dropped, so it need not wait.
        manifest_tests = [test for test in tests if test.change.edited_hunk.is_in_manifest]
        await asyncio.gather(
            *(validate_probe(self._changeset, test, self._sampler) for test in tests),
            self._prefetch_first_round(self._add_probes(pairs, manifest_tests)),
        )
        self.plan = self._add_probes(pairs, tests)

    def _add_probes(self, pairs: Sequence[Pair], tests: Sequence[ChangeTest]) -> Plan:
        return replace(self.plan, pairs=deduplicate_pairs([*pairs, *(test.pair for test in tests if test.pair)]))

    def _admit_pairs(self, pairs: Iterable[Pair]) -> set[str]:
        """Return the keys of those `pairs` that fit the allowance. The first needs only to fit the budget."""
        admitted_keys: set[str] = set()
        for pair in pairs:
            replay_count = PROBE_REPLAY_COUNT if pair.origin is Origin.PROBE else 1 + pair.screen_parent
            estimate = sum([self._sampler.estimate_replay_usage(pair)] * replay_count, Usage())
            if self._allowance.admit_usage(estimate, self._allowance.token_limit if admitted_keys else inf):
                admitted_keys.add(pair.key)
        return admitted_keys

    async def _gather_samples(self, report_progress: ProgressCallback) -> SamplesByPair:
        """Run the sequential test. If its first round would leave no budget for controls, run part of it first."""
        sampler = self._sampler
        histories = await self._load_histories(self.plan.pairs)
        first_plan, deferred_ids = plan_first_pass(self.plan, sampler.review_budget, sampler.estimate_replay_usage)

        async def sample_unless_deferred(pair: Pair, side: Side, index: int) -> ReplayResult:
            if pair.id in deferred_ids:
                return OutOfBudget("The budget went to other tasks first.")
            return await sampler.sample_replay(pair, side, index)

        if first_plan is not self.plan:
            samples = await run_sequential_test(first_plan, sample_unless_deferred, histories, report_progress)
            if await asyncio.to_thread(has_blocking_evidence, self.plan, samples):
                return samples
        return await run_sequential_test(self.plan, sampler.sample_replay, histories, report_progress)

    def _build_pair_report(self, samples: SamplesByPair, certificates: Sequence[Certificate]) -> Report:
        report = build_report(self.plan, samples, certificates)
        failure_by_skill = {each.skill.label: each.failure for each in self.readings if each.failure}
        for test in self.change_tests:
            interruption = test.interruption
            if isinstance(interruption, ReplayError) or (interruption and interruption.is_daily):
                is_outage = isinstance(interruption, ReplayError)
                finding = build_interruption_finding(test.skill, interruption.message, is_outage=is_outage)
                failure_by_skill.setdefault(test.skill.label, finding)
        return replace(
            _locate_new_calls(self._changeset, self.plan, report),
            findings=(*report.findings, *failure_by_skill.values()),
            approval_code=self.content_digest,
            footprint=measure_footprints(self._changeset, self.plan, samples),
            unanalyzed_skills=tuple(each.skill.label for each in self.readings if not each.analysis.is_usable),
        )

    async def _load_histories(self, pairs: Sequence[Pair]) -> Mapping[str, PairHistory]:
        request = self._request
        rerun_id = request.attempt_id if request.is_rerun else None
        return await self._sampler.store.load_pair_histories(
            pairs, request.pull_request_id, self.content_digest, rerun_id
        )


def _locate_new_calls(changeset: Changeset, plan: Plan, report: Report) -> Report:
    """Point each row about a new hard call at the line that introduces the call."""
    skill_by_key = {pair.key: pair.skill for pair in plan.pairs}
    results = list(report.pairs)
    for index, result in enumerate(results):
        if result.reason_code is Reason.NEW_HARD_CALL:
            moved_tools = [call.tool for call in result.side_effects if call.moved]
            locations = (locate_tool_call(changeset, skill_by_key[result.key], tool) for tool in moved_tools)
            location = next(filter(None, locations), None)
            located_text = _get_added_line(changeset, skill_by_key[result.key], location) if location else ""
            results[index] = replace(result, location=location, located_text=located_text)
    return replace(report, pairs=tuple(results))


def _get_added_line(changeset: Changeset, skill_label: str, location: Location) -> str:
    for patch in changeset.patches_by_label[skill_label]:
        for hunk in patch.hunks:
            line_by_number = dict(enumerate(hunk.added.removesuffix("\n").split("\n"), hunk.location.start_line))
            if hunk.location.path == location.path and location.start_line in line_by_number:
                return line_by_number[location.start_line]
    return ""
