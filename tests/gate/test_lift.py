import random

import pytest

from bot.domain.replays import Grades, Replay
from bot.gate.lift import estimate_lift


def build_replays(grades):
    return [Replay("", "", Grades({"check": grade, "finished": True})) for grade in grades]


def test_the_interval_of_9_in_10_against_3_in_10():
    lift = estimate_lift([(build_replays([True] * 9 + [False]), build_replays([True] * 3 + [False] * 7))])
    assert (lift.lower_bound, lift.upper_bound) == pytest.approx((0.1705, 0.8090), abs=1e-4)


@pytest.mark.parametrize("rates", [[(0.5, 0.5)] * 4, [(0.95, 0.1), (0.9, 0.9), (0.3, 0.05)]])
def test_the_interval_covers_the_true_lift(rates):
    generator = random.Random(0)
    true_lift = sum(high - low for high, low in rates) / len(rates)
    covered_count = 0
    for _ in range(400):
        tasks = [[build_replays(generator.random() < rate for _ in range(4)) for rate in task] for task in rates]
        lift = estimate_lift(tasks)
        covered_count += lift.lower_bound <= true_lift <= lift.upper_bound
    assert covered_count >= 0.93 * 400


def test_a_task_that_only_one_side_graded_is_left_out():
    graded, ungraded = build_replays([True]), build_replays([None])
    assert estimate_lift([(graded, ungraded)]) is None
    assert estimate_lift([(graded, graded), (build_replays([False]), [])]).difference == 0
