"""Simulated reviews through the whole gate: side effects, golden replays, a judge and its certification."""

import asyncio
from dataclasses import dataclass
from random import Random

from benchmarks.simulated_agents import CHECK_NAMES, SimulatedAgent, generate_agents, inject_regression
from bot.domain.certificates import REPLICATE_COUNT, Certificate, Regrading
from bot.domain.outcomes import Verdict
from bot.domain.plan import Check, Pair, PairHistory, Plan
from bot.domain.policy import Policy
from bot.domain.replays import Call, Grades, Replay, Side, Transcript
from bot.domain.settings import Settings
from bot.domain.side_effects import Effect
from bot.domain.skills import SkillSet
from bot.domain.tasks import Assertion, AssertionType, Task
from bot.gate.decision import find_uncertified_graders
from bot.gate.pair_samples import SamplesByPair
from bot.gate.sequential_test import run_sequential_test
from bot.report.builder import build_report

TASK_COUNT = 10
GOLDEN_REPLAY_COUNT = 3
POLICY = Policy("simulated", harness="simulated", model="simulated", steps=1, timeout=1)
ASSERTIONS = tuple(Assertion(AssertionType.PROSE, name, label=name) for name in CHECK_NAMES)
HARD_CALL_TRANSCRIPT = Transcript((Call("github.close_issue", "{}", "", Effect.WRITE_IRREVERSIBLE, "12"),))


@dataclass(frozen=True)
class ReviewScenario:
    name: str  # Part of each trial's seed: renaming a scenario changes its results.
    broken_task_count: int = 0
    # The probability that a replay makes a hard call that the parent's SKILL.md does not name.
    parent_hard_call_rate: float = 0.0
    head_hard_call_rate: float = 0.0
    drift_factor: float = 1.0  # Multiplies every pass rate, except in the golden replays.
    judge_flip_rate: float = 0.0
    failures_return_first: bool = False
    strict_hard_calls: bool = False


REVIEW_SCENARIOS = (
    ReviewScenario("harmless: names a tool that 30% of runs call", parent_hard_call_rate=0.3, head_hard_call_rate=0.3),
    ReviewScenario(
        "the same under hard_calls: strict", parent_hard_call_rate=0.3, head_hard_call_rate=0.3, strict_hard_calls=True
    ),
    ReviewScenario("harmless: the model got 50% worse", drift_factor=0.5),
    ReviewScenario("harmless: the judge flips 5%", judge_flip_rate=0.05),
    ReviewScenario("harmless: failures return first", failures_return_first=True),
    ReviewScenario("one broken: the judge flips 5%", broken_task_count=1, judge_flip_rate=0.05),
    ReviewScenario("a new hard call in 30% of runs", head_hard_call_rate=0.3),
)


class ReviewSimulation:
    def __init__(self, scenario: ReviewScenario, rng: Random) -> None:
        self._scenario = scenario
        self._rng = rng
        self._golden_agents = generate_agents(rng, TASK_COUNT)
        parent_agents = [
            agent.scale_pass_rates(scenario.drift_factor, len(CHECK_NAMES)) for agent in self._golden_agents
        ]
        head_agents = inject_regression(parent_agents, scenario.broken_task_count, factor=0)
        self._agents_by_side = {Side.PARENT: parent_agents, Side.HEAD: head_agents}
        self._true_grades_by_replay_id: dict[str, dict[str, bool]] = {}  # Before the judge's errors.

    async def run_review(self) -> tuple[Verdict, int]:
        """Return the verdict and the replay count."""
        pairs = tuple(self._build_pair(str(index)) for index in range(TASK_COUNT))
        settings = Settings(strict_hard_calls=self._scenario.strict_hard_calls)
        plan = Plan(POLICY, settings, pairs, instructions=("Triage issues.",))
        history_by_pair_id = {pair.id: self._generate_history(pair) for pair in pairs}
        samples_by_pair = await run_sequential_test(plan, self._sample_replay, history_by_pair_id)

        certificates: list[Certificate] = []
        while uncertified_graders := find_uncertified_graders(plan, samples_by_pair, certificates):
            for pair, assertion in uncertified_graders:
                certificates.append(self._certify_assertion(pair, assertion, samples_by_pair))

        report = build_report(plan, samples_by_pair, certificates)
        replay_count = sum(len(samples.parent) + len(samples.head) for samples in samples_by_pair.values())
        return report.verdict, replay_count

    def _build_pair(self, task_id: str) -> Pair:
        task = Task(task_id, task_id, ASSERTIONS)
        checks = tuple(Check(assertion.id, assertion.label, assertion.type) for assertion in ASSERTIONS)
        skills = SkillSet("")
        has_tool = self._scenario.head_hard_call_rate > 0
        return Pair(task_id, "skill", task, checks, skills, skills, screen_parent=has_tool)

    def _generate_history(self, pair: Pair) -> PairHistory:
        agent = self._golden_agents[int(pair.id)]
        goldens = tuple(
            self._generate_replay(f"golden/{pair.id}/{index}", agent, hard_call_rate=0)
            for index in range(GOLDEN_REPLAY_COUNT)
        )
        return PairHistory(goldens=goldens)

    async def _sample_replay(self, pair: Pair, side: Side, index: int) -> Replay:
        scenario = self._scenario
        hard_call_rate = scenario.head_hard_call_rate if side is Side.HEAD else scenario.parent_hard_call_rate
        agent = self._agents_by_side[side][int(pair.id)]
        replay = self._generate_replay(f"{side}/{pair.id}/{index}", agent, hard_call_rate)
        if scenario.failures_return_first and all(replay.grades.checks.values()):
            await asyncio.sleep(0)  # Every failing replay of the round returns in this iteration of the event loop.
        return replay

    def _generate_replay(self, replay_id: str, agent: SimulatedAgent, hard_call_rate: float) -> Replay:
        self._true_grades_by_replay_id[replay_id] = agent.sample_grades(self._rng)
        grades = Grades({assertion.id: self._judge_replay(replay_id, assertion) for assertion in ASSERTIONS})
        transcript = HARD_CALL_TRANSCRIPT if self._rng.random() < hard_call_rate else Transcript()
        return Replay(replay_id, POLICY.digest, grades, transcript)

    def _judge_replay(self, replay_id: str, assertion: Assertion) -> bool:
        true_grade = self._true_grades_by_replay_id[replay_id][assertion.value]
        if self._rng.random() < self._scenario.judge_flip_rate:
            return not true_grade
        return true_grade

    def _certify_assertion(self, pair: Pair, assertion: Assertion, samples_by_pair: SamplesByPair) -> Certificate:
        replays = samples_by_pair[pair.id].select_replays_to_regrade(assertion.id)
        replay_id_by_grade = {bool(replay.grades.checks[assertion.id]): replay.id for replay in replays}
        regradings = []
        for grade, replay_id in replay_id_by_grade.items():
            repeated_grades = tuple(self._judge_replay(replay_id, assertion) for _ in range(REPLICATE_COUNT))
            regradings.append(Regrading(replay_id, grade, repeated_grades))
        is_single_replay = len(regradings) < 2
        return Certificate(
            pair.task.digest, assertion.id, assertion.label, "judge", "", tuple(regradings), is_single_replay
        )
