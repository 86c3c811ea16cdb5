"""The result of `referee benchmark`."""

from dataclasses import dataclass

from bot.domain.report import PairResult
from bot.domain.usage import Usage


@dataclass(frozen=True)
class Lift:
    """What a skill adds under one model and harness. A rate is the mean fraction of assertions that a replay passes."""

    rate_with_skill: float
    rate_without_skill: float
    lower_bound: float  # of the 95% interval of `difference`
    upper_bound: float
    task_count: int
    tokens_with_skill: int  # the mean for one replay
    tokens_without_skill: int

    @property
    def difference(self) -> float:
        return self.rate_with_skill - self.rate_without_skill


@dataclass(frozen=True)
class SkillBenchmark:
    skill: str
    lifts: tuple[Lift | None, ...]  # one for each configuration; None if no task was graded on both sides
    comparison: tuple[PairResult, ...] = ()  # the parent is the first configuration, and the head is the second
    error: str = ""  # why some replays are missing


@dataclass(frozen=True)
class Benchmark:
    configurations: tuple[str, ...]  # each names a model and a harness
    run_count: int
    skills: tuple[SkillBenchmark, ...]
    usage: Usage
