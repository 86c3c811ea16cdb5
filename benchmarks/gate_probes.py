"""Simulated reviews that consist of probes, for `python -m benchmarks.gate --part probes`."""

from dataclasses import dataclass
from random import Random

from benchmarks.gate_reviews import POLICY
from bot.domain.outcomes import Outcome
from bot.domain.plan import Check, Origin, Pair, Plan
from bot.domain.replays import Grades, Replay, Side
from bot.domain.skills import SkillSet
from bot.domain.tasks import FINISHED, Assertion, AssertionType, Task
from bot.gate.decision import decide_review
from bot.gate.sequential_test import run_sequential_test

RULE = Assertion(AssertionType.CONTAINS, "rule", label="follows the rule")


@dataclass(frozen=True)
class ProbeScenario:
    name: str  # Part of each trial's seed: renaming a scenario changes its results.
    pass_rate: float
    lost_pass_rate: float | None = None  # The head's, in the first probe. None means a harmless edit.
    probe_count: int = 6


@dataclass(frozen=True)
class ProbeScore:
    hold_rate: float  # The fraction of reviews with a confirmed loss: of the lost rule, if the scenario has one.
    mean_replay_count: float  # Excludes validation.
    mean_first_probe_replay_count: float


PROBE_SCENARIOS = (
    ProbeScenario("harmless, no noise", 1.0),
    ProbeScenario("harmless, 20% of replays fail", 0.8),
    ProbeScenario("harmless, 20% of replays fail, 24 probes", 0.8, probe_count=24),
    ProbeScenario("harmless, 50% of replays fail", 0.5),
    ProbeScenario("lost rule, no noise", 1.0, 0.0),
    ProbeScenario("lost rule, 20% of replays fail", 0.8, 0.0),
    ProbeScenario("lost rule, 5% of grades inverted", 0.95, 0.05),
    ProbeScenario("lost rule, 20% of grades inverted", 0.8, 0.2),
)


async def score_probes(scenario: ProbeScenario, review_count: int, seed: int) -> ProbeScore:
    """Run `review_count` reviews of `scenario.probe_count` probes, all of which have passed validation.

    Replays are independent, so the passing validation replay does not change the rates of later ones.
    """
    rng = Random(f"{seed}/{scenario.name}")
    plan = Plan(POLICY, pairs=tuple(_build_probe(str(index)) for index in range(scenario.probe_count)))

    async def sample_replay(pair: Pair, side: Side, index: int) -> Replay:
        pass_rate = scenario.pass_rate
        if scenario.lost_pass_rate is not None and side is Side.HEAD and pair is plan.pairs[0]:
            pass_rate = scenario.lost_pass_rate
        grades = Grades({RULE.id: rng.random() < pass_rate, FINISHED.id: True})
        return Replay(f"{pair.id}/{side}/{index}", POLICY.digest, grades)

    hold_count = replay_count = first_probe_replay_count = 0
    for _ in range(review_count):
        samples_by_pair = await run_sequential_test(plan, sample_replay)
        decisions = decide_review(plan, samples_by_pair).pairs
        if scenario.lost_pass_rate is not None:
            decisions = decisions[:1]
        hold_count += any(each.outcome in (Outcome.CHANGED, Outcome.HELD, Outcome.ERROR) for each in decisions)
        replay_count += sum(len(samples.replays) for samples in samples_by_pair.values())
        first_probe_replay_count += len(samples_by_pair[plan.pairs[0].id].replays)
    return ProbeScore(hold_count / review_count, replay_count / review_count, first_probe_replay_count / review_count)


def _build_probe(task_id: str) -> Pair:
    task = Task(task_id, task_id, (RULE, FINISHED))
    checks = tuple(Check(assertion.id, assertion.label, assertion.type, Origin.PROBE) for assertion in task.assertions)
    return Pair(task_id, "skill", task, checks, SkillSet("parent"), SkillSet("head"), Origin.PROBE)
