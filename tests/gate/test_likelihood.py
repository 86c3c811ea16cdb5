from collections import defaultdict
from itertools import product
from math import comb, isfinite

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.gate.likelihood import (
    WEAKENED,
    WORSE,
    AlternativeHypothesis,
    Beta,
    ContingencyTable,
    compute_bayes_factor,
    compute_e_value,
)

RATE = st.floats(0, 1)


def test_the_closed_forms_agree_with_integrals_done_by_hand():
    # With p uniform, q = p/2, one parent pass and one head failure: E[p(1 - p/2)] = 1/3, and E[p(1 - p)] = 1/6.
    uniform = Beta(1, 1)
    halved = AlternativeHypothesis(uniform, ((0.5, 1.0),))
    assert compute_bayes_factor(ContingencyTable(1, 0, 0, 1), halved, uniform) == pytest.approx(2)
    assert compute_e_value(ContingencyTable(1, 0, 0, 1), halved) == pytest.approx((1 / 3) / (1 / 4))


@settings(derandomize=True, deadline=None)
@given(RATE, RATE, st.integers(0, 12), st.integers(0, 12), st.sampled_from([WORSE, WEAKENED]))
def test_an_e_value_averages_at_most_one_when_the_head_is_no_worse(one, other, parents, heads, harm):
    def get_probability(passed, runs, rate):
        return comb(runs, passed) * rate**passed * (1 - rate) ** (runs - passed)

    p, q = sorted([one, other])
    mean = sum(
        get_probability(a, parents, p)
        * get_probability(c, heads, q)
        * compute_e_value(ContingencyTable(a, parents - a, c, heads - c), harm)
        for a, c in product(range(parents + 1), range(heads + 1))
    )
    assert mean <= 1 + 1e-9


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.8, 0.95])
def test_looking_after_every_replay_keeps_the_bound(rate):
    """Exact, over every path of 40 replays."""
    alive, crossed = {ContingencyTable(0, 0, 0, 0): 1.0}, 0.0
    for step in range(40):
        following = defaultdict(float)
        for tally, chance in alive.items():
            for field, odds in ((step % 2 * 2, rate), (step % 2 * 2 + 1, 1 - rate)):
                following[ContingencyTable(*(n + (index == field) for index, n in enumerate(tally)))] += chance * odds
        alive = {tally: chance for tally, chance in following.items() if compute_e_value(tally, WORSE) < 100}
        crossed += sum(following.values()) - sum(alive.values())
    assert 0 < crossed <= 0.01


def test_long_runs_neither_overflow_nor_vanish():
    assert 100 < compute_e_value(ContingencyTable(2000, 0, 0, 2000), WORSE) < float("inf")
    assert isfinite(compute_bayes_factor(ContingencyTable(1000, 1000, 1000, 1000), WORSE))
