"""Exact checks, by enumerating every outcome of small reviews, of the e-value behind the 1% bound."""

from itertools import product
from math import prod

import pytest

from bot.domain.plan import Origin
from bot.domain.replays import Side
from bot.gate.e_values import BLOCK_THRESHOLD, PairEValues, combine_e_values, compute_pair_e_values
from bot.gate.likelihood import WORSE, _compute_log_likelihood, compute_capped_exp
from bot.gate.pair_analysis import analyze_pair
from bot.gate.pair_samples import PairSamples
from tests.gate.scripted_reviews import TOTAL, VAT, ScriptedReview, build_call, build_pair, script_replay

PAIR = build_pair("lunch", VAT, TOTAL)
PLAN = ScriptedReview().add_pair(PAIR).build_plan()
TOLERANCE = 1e-9

# Each maps a possible replay to its probability, which is the same on both sides.
DISTRIBUTIONS = {
    "correlated assertions": {
        script_replay(): 0.6,
        script_replay(fails=[VAT]): 0.1,
        script_replay(fails=[VAT, TOTAL]): 0.3,
    },
    "occasional call": {script_replay(): 0.5, script_replay(build_call()): 0.5},
    "two rare calls": {script_replay(): 0.6, script_replay(build_call("a")): 0.2, script_replay(build_call("b")): 0.2},
    "targets and counts": {
        script_replay(build_call(target="a")): 0.5,
        script_replay(build_call(target="b")): 0.2,
        script_replay(*[build_call(target="a")] * 3): 0.3,
    },
    "many calls at once": {script_replay(): 0.5, script_replay(*(build_call(f"tool{n}") for n in range(20))): 0.5},
    "a different call each time": {script_replay(build_call(f"tool{n}")): 0.2 for n in range(5)},
}


def enumerate_outcomes(distribution, parent_count, head_count):
    """Yield the probability and the analysis of every sequence of replays."""
    probability_by_replay = [(script(PAIR, "replay"), probability) for script, probability in distribution.items()]
    for outcome in product(probability_by_replay, repeat=parent_count + head_count):
        replays = tuple(replay for replay, _ in outcome)
        samples = PairSamples(replays[:parent_count], replays[parent_count:])
        yield prod(probability for _, probability in outcome), analyze_pair(PLAN, PAIR, samples)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
@pytest.mark.parametrize(("parent_count", "head_count"), [(1, 1), (3, 1), (1, 3), (2, 2)])
def test_each_term_and_their_combination_has_an_expectation_of_at_most_one(name, parent_count, head_count):
    worse = weakened = side_effects = combined = 0
    for probability, analysis in enumerate_outcomes(DISTRIBUTIONS[name], parent_count, head_count):
        values = compute_pair_e_values(analysis)
        worse += probability * values.worse
        weakened += probability * values.weakened
        side_effects += probability * values.side_effects
        combined += probability * combine_e_values([values])
    assert max(worse, weakened, side_effects, combined) <= 1 + TOLERANCE


@pytest.mark.parametrize("pair_count", [1, 2, 3])
def test_combining_independent_terms_of_expectation_one_gives_expectation_one(pair_count):
    """Real e-values average well below 1, which would hide excess weight. These leave no slack."""
    outcomes = [(0.5, PairEValues(0, 0.5, 2)), (0.25, PairEValues(4, 0, 0)), (0.25, PairEValues(0, 3, 0))]
    expectation = 0
    for outcome in product(outcomes, repeat=pair_count):
        probabilities, values = zip(*outcome, strict=True)
        expectation += prod(probabilities) * combine_e_values(values)
    assert expectation == pytest.approx(1)
    assert expectation / BLOCK_THRESHOLD <= 0.01 + TOLERANCE


@pytest.mark.parametrize(("parent_count", "head_count"), [(3, 1), (1, 3), (2, 2)])
def test_the_replay_that_reveals_a_call_is_not_evidence_about_it(parent_count, head_count):
    """Bound each side-effect term by its likelihood ratio against the true rate, as the proof does.

    That ratio has expectation exactly 1 on admissible replays, and far more if a rare call counts where it is revealed.
    """
    call_count = 5
    distribution = DISTRIBUTIONS["a different call each time"]

    def compute_true_ratio(check):
        pass_rate = 1 - 1 / call_count if check.is_new_call_check else 1 / call_count
        table = check.admissible_table
        passed, failed = table.parent_passed + table.head_passed, table.parent_failed + table.head_failed
        likelihood = compute_capped_exp(_compute_log_likelihood(table, WORSE))
        return likelihood / (pass_rate**passed * (1 - pass_rate) ** failed)

    expectation_by_reason = {}
    for probability, analysis in enumerate_outcomes(distribution, parent_count, head_count):
        first_checks = {check.regression_reason: check for check in reversed(analysis.checks) if check.call}
        for reason, check in first_checks.items():
            expectation_by_reason[reason] = expectation_by_reason.get(reason, 0) + probability * compute_true_ratio(
                check
            )
    assert expectation_by_reason == pytest.approx({"new_hard_call": 1, "dropped_hard_call": 1})


def test_the_weights_of_side_effects_sum_to_at_most_one_however_many_calls_are_revealed():
    def build_replays(side, *call_counts):
        calls = [build_call(f"tool{index}", target="a") for index in range(200)]
        return tuple(script_replay(*calls * call_count)(PAIR, side) for call_count in call_counts)

    analysis = analyze_pair(PLAN, PAIR, PairSamples(build_replays(Side.PARENT, 1, 2), build_replays(Side.HEAD, 1, 2)))
    side_effects = [check for check in analysis.checks if check.call]
    assert len({check.regression_reason for check in side_effects}) == 5
    assert 0.99 < sum(check.weight for check in side_effects) <= 1


def test_history_and_probes_do_not_enter_an_e_value():
    passing, failing = script_replay()(PAIR, "passing"), script_replay(fails=[VAT])(PAIR, "failing")
    without_history = compute_pair_e_values(analyze_pair(PLAN, PAIR, PairSamples((passing,), (failing,) * 5)))
    samples = PairSamples((passing,), (failing,) * 5, goldens=(passing,) * 12)
    assert compute_pair_e_values(analyze_pair(PLAN, PAIR, samples)) == without_history
    assert compute_pair_e_values(analyze_pair(PLAN, build_pair("lunch", origin=Origin.PROBE), samples)) is None
