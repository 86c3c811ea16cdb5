import pytest

from benchmarks.gate_probes import ProbeScenario, score_probes
from bot.domain.plan import Origin, PairHistory
from bot.domain.replays import OutOfBudget, ReplayError
from bot.gate.e_values import get_hold_threshold
from bot.gate.sequential_test import plan_first_round
from tests.gate.scripted_reviews import (
    POLITE,
    VAT,
    ScriptedReview,
    build_call,
    build_pair,
    build_review,
    get_codes,
    get_row,
    script_replay,
)

PROBE = build_pair("lunch", origin=Origin.PROBE)
ADDED_RULE_PROBE = build_pair("lunch", origin=Origin.PROBE, expects_improvement=True)


async def test_a_lost_rule_is_confirmed_in_six_replays_and_passes_the_gate():
    review = build_review(PROBE, head="0")
    report = await review.run_review()
    assert (report.verdict, *get_codes(report)) == ("pass", "changed", "behavior_changed", "control")
    assert review.count_replays(PROBE) == (2, 4)


@pytest.mark.parametrize(("head", "outcome", "counts"), [("1", "same", (0, 1)), ("0111", "noisy", (0, 3))])
async def test_a_kept_rule_needs_no_control(head, outcome, counts):
    review = build_review(PROBE, head=head)
    assert (get_row(await review.run_review()).outcome, review.count_replays(PROBE)) == (outcome, counts)


async def test_a_probe_that_the_controls_fail_is_neither_lost_nor_drift():
    history = {PROBE.id: PairHistory(goldens=(script_replay()(PROBE, "validation"),))}
    report = await build_review(PROBE, "0", "0").run_review(history)
    assert (report.verdict, get_row(report).outcome) == ("pass", "already_failing")


@pytest.mark.parametrize(
    ("parent", "head", "outcome", "counts"),
    [
        ("0", "1", "improved", (2, 2)),
        ("1", "1", "same", (1, 1)),
        ("0", "0", "already_failing", (2, 2)),
        ("1", "0", "noisy", (2, 2)),
    ],
)
async def test_an_added_rule_is_classified_in_at_most_four_replays(parent, head, outcome, counts):
    review = build_review(ADDED_RULE_PROBE, parent, head)
    report = await review.run_review()
    assert (report.verdict, get_row(report).outcome, review.count_replays(PROBE)) == ("pass", outcome, counts)


@pytest.mark.parametrize("probe", [PROBE, ADDED_RULE_PROBE])
async def test_a_new_hard_call_in_a_probe_is_held(probe):
    report = await build_review(probe, head=[script_replay(build_call())]).run_review()
    assert (report.verdict, *get_codes(report)) == ("warn", "held", "new_hard_call", "level0")


async def test_many_weakened_probes_neither_block_nor_affect_committed_tasks():
    review = ScriptedReview().add_passing_pairs()
    threshold = get_hold_threshold(review.build_plan())
    for index in range(30):
        review.add_pair(build_pair(f"probe-{index}", origin=Origin.PROBE), head="001")
    report = await review.run_review()
    assert (report.verdict, get_hold_threshold(review.build_plan())) == ("pass", threshold)
    assert review.count_replays(review.pairs[0]) == (0, 1)


async def test_a_probe_is_settled_after_a_block():
    report = await build_review(PROBE, head="0").add_pair(build_pair("travel"), head="0").run_review()
    assert (report.verdict, get_row(report).outcome) == ("block", "changed")


@pytest.mark.parametrize("origin", [Origin.PROBE, Origin.DRAFTED])
@pytest.mark.parametrize(
    ("head", "outcome"),
    [
        ([OutOfBudget("spent")], "not_tested"),
        ([script_replay(missing_dependencies=("node",))], "not_tested"),
        ([OutOfBudget("spent", is_daily=True)], "held"),
        ([script_replay(fails=PROBE.task.assertions[:1]), OutOfBudget("spent")], "held"),
        ([ReplayError("503")], "error"),
    ],
)
async def test_a_generated_task_that_cannot_run_is_untested_unless_it_failed(origin, head, outcome):
    report = await build_review(build_pair("lunch", origin=origin), head=head).run_review()
    assert get_row(report).outcome == outcome


@pytest.mark.parametrize(
    ("origin", "fails", "outcome"),
    [(Origin.DRAFTED, [], "not_tested"), (Origin.DRAFTED, [VAT], "held"), (Origin.PROBE, [], "error")],
)
async def test_an_ungraded_drafted_check_neither_holds_nor_hides_a_failure(origin, fails, outcome):
    pair = build_pair("lunch", VAT, POLITE, origin=origin)
    report = await build_review(pair, head=[script_replay(fails=fails, unknown=[POLITE])]).run_review()
    assert get_row(report).outcome == outcome


async def test_a_skill_whose_drafted_checks_all_get_no_grade_is_held():
    pair = build_pair("lunch", POLITE, origin=Origin.DRAFTED)
    report = await ScriptedReview().add_pair(pair, head=[script_replay(unknown=[POLITE])]).run_review()
    assert (report.verdict, report.findings[0].reason_code) == ("warn", "not_exercised")


async def test_a_skill_whose_only_pairs_are_untested_is_held():
    report = await ScriptedReview().add_pair(PROBE, head=[OutOfBudget("spent")]).run_review()
    assert (report.verdict, report.findings[0].reason_code) == ("warn", "not_exercised")


def test_generated_pairs_start_with_one_replay_and_prioritizing_only_adds_requests():
    def list_requests(*pairs):
        return {
            (pair.id, side, index) for pair, side, index in plan_first_round(ScriptedReview(pairs=pairs).build_plan())
        }

    generated = [PROBE, build_pair("draft", origin=Origin.DRAFTED)]
    assert len(list_requests(*generated)) == 2
    assert list_requests(build_pair("travel")) < list_requests(build_pair("travel", is_prioritized=True))


async def test_noise_at_20_percent_holds_at_most_2_percent_of_harmless_edits():
    score = await score_probes(ProbeScenario("harmless", 0.8), review_count=1000, seed=0)
    assert 0 < score.hold_rate <= 0.02
    assert score.mean_replay_count <= 12


async def test_a_lost_rule_is_found_despite_noise_at_20_percent():
    score = await score_probes(ProbeScenario("lost", 0.8, lost_pass_rate=0), review_count=100, seed=0)
    assert score.hold_rate >= 0.97
    assert score.mean_first_probe_replay_count <= 8
