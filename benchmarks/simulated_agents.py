"""Simulated agents for the gate's benchmarks. Both the noise and the regressions are generated from a seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Self

CHECK_NAMES = ("first", "second", "third")


@dataclass(frozen=True)
class SimulatedAgent:
    """The behaviour of one side on one task. A degraded run halves every pass rate, which correlates the checks."""

    pass_rates: tuple[float, ...]  # One for each check, in a run that is not degraded.
    degraded_run_rate: float = 0.0

    def sample_grades(self, rng: Random) -> dict[str, bool]:
        factor = 0.5 if rng.random() < self.degraded_run_rate else 1.0
        return {check: rng.random() < rate * factor for check, rate in zip(CHECK_NAMES, self.pass_rates, strict=False)}

    def scale_pass_rates(self, factor: float, check_count: int = 1) -> Self:
        """Return a copy in which the first `check_count` pass rates are multiplied by `factor`."""
        scaled_rates = tuple(rate * factor for rate in self.pass_rates[:check_count])
        return replace(self, pass_rates=scaled_rates + self.pass_rates[check_count:])


def generate_agents(rng: Random, task_count: int) -> list[SimulatedAgent]:
    """Return an agent for each of `task_count` tasks, of which 10% to 60% are noisy.

    The first check always has a high pass rate, as it is the one that `inject_regression` lowers.
    """
    noisy_fraction = rng.uniform(0.1, 0.6)
    agents = []
    for _ in range(task_count):
        if rng.random() < noisy_fraction:
            agents.append(_generate_noisy_agent(rng))
        else:
            agents.append(SimulatedAgent((0.995, 0.995, 0.995)))
    return agents


def inject_regression(agents: Sequence[SimulatedAgent], task_count: int, factor: float) -> list[SimulatedAgent]:
    """Return `agents` with the first check's pass rate multiplied by `factor` in the first `task_count` tasks."""
    regressed_agents = [agent.scale_pass_rates(factor) for agent in agents[:task_count]]
    return [*regressed_agents, *agents[task_count:]]


def _generate_noisy_agent(rng: Random) -> SimulatedAgent:
    last_pass_rate = 0.0 if rng.random() < 0.15 else rng.betavariate(3, 1.2)
    pass_rates = (rng.uniform(0.85, 1), rng.uniform(0.95, 1), last_pass_rate)
    return SimulatedAgent(pass_rates, degraded_run_rate=rng.uniform(0, 0.15))
