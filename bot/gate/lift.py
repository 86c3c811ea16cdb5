"""A skill's lift over no skill, from a fixed number of replays of each task."""

from collections.abc import Sequence
from math import hypot, sqrt
from statistics import fmean

from bot.domain.benchmarks import Lift
from bot.domain.replays import Replay
from bot.domain.tasks import FINISHED

Z_95 = 1.96


def estimate_lift(replays_by_task: Sequence[tuple[Sequence[Replay], Sequence[Replay]]]) -> Lift | None:
    """Return the lift from each task's replays with the skill and without it, or None if no task has both.

    The interval is Newcombe's, from two Wilson intervals. It describes these tasks, not others like them. It is
    conservative, because a score between 0 and 1 on fixed tasks varies less than a coin with the same mean.
    """
    with_skill: list[Replay] = []
    without_skill: list[Replay] = []
    task_count = 0
    for sides in replays_by_task:
        graded_with, graded_without = ([replay for replay in side if _list_grades(replay)] for side in sides)
        count = min(len(graded_with), len(graded_without))  # Equal counts give each task one weight on both sides.
        with_skill += graded_with[:count]
        without_skill += graded_without[:count]
        task_count += count > 0
    if not task_count:
        return None
    high, low = (fmean(fmean(_list_grades(replay)) for replay in side) for side in (with_skill, without_skill))
    high_lower, high_upper = _compute_wilson_interval(high, len(with_skill))
    low_lower, low_upper = _compute_wilson_interval(low, len(without_skill))
    return Lift(
        rate_with_skill=high,
        rate_without_skill=low,
        lower_bound=high - low - hypot(high - high_lower, low_upper - low),
        upper_bound=high - low + hypot(high_upper - high, low - low_lower),
        task_count=task_count,
        tokens_with_skill=round(fmean(replay.transcript.token_count for replay in with_skill)),
        tokens_without_skill=round(fmean(replay.transcript.token_count for replay in without_skill)),
    )


def _list_grades(replay: Replay) -> list[bool]:
    grades = replay.grades.checks
    return [grade for check_id, grade in grades.items() if grade is not None and check_id != FINISHED.id]


def _compute_wilson_interval(rate: float, count: int) -> tuple[float, float]:
    center = rate + Z_95**2 / (2 * count)
    radius = Z_95 * sqrt(rate * (1 - rate) / count + Z_95**2 / (4 * count**2))
    return (center - radius) / (1 + Z_95**2 / count), (center + radius) / (1 + Z_95**2 / count)
