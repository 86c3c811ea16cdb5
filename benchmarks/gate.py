"""Measure the gate's false blocks, holds, recall and replay count on generated noise: `python -m benchmarks.gate`."""

import argparse
import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from benchmarks.baselines import DECISION_RULES, DecisionRule, decide_by_gate
from benchmarks.gate_probes import PROBE_SCENARIOS, score_probes
from benchmarks.gate_reviews import REVIEW_SCENARIOS, ReviewSimulation
from benchmarks.simulated_agents import SimulatedAgent, generate_agents, inject_regression
from bot.domain.outcomes import Verdict


@dataclass(frozen=True)
class EditScenario:
    name: str  # Part of each trial's seed: renaming a scenario changes its results.
    task_count: int = 15
    regressed_task_count: int = 0
    pass_rate_factor: float = 0.0  # Multiplies the pass rate of each regressed check.
    maximum_noise: bool = False  # Every task passes with probability 0.5.


EDIT_SCENARIOS = (
    EditScenario("harmless"),
    EditScenario("harmless, 4 tasks", task_count=4),
    EditScenario("harmless, every task a coin", maximum_noise=True),
    EditScenario("breaks 1 of 15", regressed_task_count=1),
    EditScenario("breaks 1 of 4", task_count=4, regressed_task_count=1),
    EditScenario("halves 1 of 15", regressed_task_count=1, pass_rate_factor=0.5),
    EditScenario("halves 5 of 15", regressed_task_count=5, pass_rate_factor=0.5),
    EditScenario("takes 20% off all 15", regressed_task_count=15, pass_rate_factor=0.8),
)


async def run_trial(rule: DecisionRule, scenario: EditScenario, rng: Random) -> tuple[Verdict, int]:
    """Return the verdict of `rule` on one pull request generated from `scenario`, and its replay count."""
    if scenario.maximum_noise:
        parent_agents = [SimulatedAgent((0.5,))] * scenario.task_count
    else:
        parent_agents = generate_agents(rng, scenario.task_count)
    head_agents = inject_regression(parent_agents, scenario.regressed_task_count, scenario.pass_rate_factor)
    agents_by_side = {"parent": parent_agents, "head": head_agents}
    replay_count = 0

    async def run_task(task_id: str, side: str) -> dict[str, bool]:
        nonlocal replay_count
        replay_count += 1
        return agents_by_side[side][int(task_id)].sample_grades(rng)

    verdict = await rule([str(index) for index in range(scenario.task_count)], run_task)
    return verdict, replay_count


async def print_baseline_table(review_count: int, seed: int) -> None:
    print("| Edit | Rule | Blocked | Held | Replays |\n|---|---|--:|--:|--:|")
    for scenario in EDIT_SCENARIOS:
        for rule_name, rule in DECISION_RULES.items():
            trials = []
            for index in range(review_count):
                trials.append(await run_trial(rule, scenario, Random(f"{seed}/{scenario.name}/{index}")))
            print(f"| {scenario.name} | {rule_name} | {_format_trial_columns(trials)} |")


async def print_whole_gate_table(review_count: int, seed: int) -> None:
    print("| Scenario | Blocked | Held | Replays |\n|---|--:|--:|--:|")
    for scenario in REVIEW_SCENARIOS:
        trials = []
        for index in range(review_count):
            simulation = ReviewSimulation(scenario, Random(f"{seed}/{scenario.name}/{index}"))
            trials.append(await simulation.run_review())
        print(f"| {scenario.name} | {_format_trial_columns(trials)} |")


async def print_probe_table(review_count: int, seed: int) -> None:
    print("| Scenario | Loss confirmed | Replays | Replays of the first probe |\n|---|--:|--:|--:|")
    for scenario in PROBE_SCENARIOS:
        score = await score_probes(scenario, review_count, seed)
        replay_counts = f"{score.mean_replay_count:.1f} | {score.mean_first_probe_replay_count:.1f}"
        print(f"| {scenario.name} | {score.hold_rate:.2%} | {replay_counts} |")


async def print_timing_table(review_count: int, seed: int) -> None:
    print("| Tasks | CPU ms per comparison | CPU µs per replay |\n|--:|--:|--:|")
    trial_count = max(1, review_count // 200)
    for task_count in (100, 1000):
        scenario = EditScenario("one broken", task_count, regressed_task_count=1)
        total_replay_count = 0
        start_time = time.process_time()
        for index in range(trial_count):
            _, replay_count = await run_trial(decide_by_gate, scenario, Random(f"{seed}/{index}"))
            total_replay_count += replay_count
        seconds = time.process_time() - start_time
        print(f"| {task_count:,} | {seconds / trial_count * 1e3:.0f} | {seconds / total_replay_count * 1e6:.0f} |")


def _format_trial_columns(trials: Sequence[tuple[Verdict, int]]) -> str:
    verdicts, replay_counts = zip(*trials, strict=True)
    block_rate = verdicts.count(Verdict.BLOCK) / len(trials)
    hold_rate = verdicts.count(Verdict.WARN) / len(trials)
    return f"{block_rate:.2%} | {hold_rate:.2%} | {sum(replay_counts) / len(trials):.1f}"


def main() -> None:
    printer_by_part = {
        "baselines": print_baseline_table,
        "whole-gate": print_whole_gate_table,
        "probes": print_probe_table,
        "timing": print_timing_table,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=printer_by_part, action="append", help="default: all")
    parser.add_argument("--reviews", type=int, default=2000, help="for each row")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for part in options.part or printer_by_part:
        asyncio.run(printer_by_part[part](options.reviews, options.seed))
        print()


if __name__ == "__main__":
    main()
