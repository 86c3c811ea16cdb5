import asyncio
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.errors import RefereeError
from bot.domain.plan import Origin, PairHistory
from bot.domain.policy import Policy
from bot.domain.replays import OutOfBudget, ReplayError, Side
from bot.gate.sequential_test import plan_first_round, run_sequential_test
from bot.report.builder import build_report
from tests.gate.scripted_reviews import (
    POLICY,
    VAT,
    ScriptedReview,
    build_call,
    build_pair,
    build_review,
    get_row,
    script_replay,
)

LUNCH = build_pair("lunch")


def test_round_one_is_larger_for_small_reviews_screened_parents_and_suspects():
    def list_sides(script, history):
        return [side for pair, side, _ in plan_first_round(script.build_plan(), history) if pair.id == LUNCH.id]

    assert list_sides(build_review(LUNCH), {}) == ["head"]
    assert list_sides(ScriptedReview().add_pair(LUNCH), {}) == ["head"] * 2
    drafted = [build_pair(str(index), origin=Origin.DRAFTED) for index in range(6)]
    assert list_sides(ScriptedReview(pairs=[LUNCH, *drafted]), {}) == ["head"] * 2
    assert list_sides(build_review(build_pair("lunch", screen_parent=True)), {}) == ["head", "parent"]
    assert list_sides(build_review(LUNCH), {LUNCH.id: PairHistory(is_suspect=True)}) == ["head"] * 6


async def test_asking_again_adds_24_replays_to_a_held_pair_and_replaces_none():
    script = build_review(LUNCH, head="011")
    await script.run_review()
    before = list(script.requests)
    await script.run_review({LUNCH.id: PairHistory(extension_count=1)})
    assert script.requests[: len(before)] == before
    assert [id for id, _, _ in script.requests[len(before) :]] == [LUNCH.id] * 24


async def test_the_order_in_which_replays_return_changes_nothing():
    script = build_review(LUNCH, "1101", "0110").add_pair(build_pair("travel"), head="001")

    async def failures_first(pair, side, index):
        replay = await script.sample_replay(pair, side, index)
        for _ in range(sum(replay.grades.checks.values())):
            await asyncio.sleep(0)
        return replay

    assert await run_sequential_test(script.build_plan(), failures_first) == await run_sequential_test(
        script.build_plan(), script.sample_replay
    )


async def test_progress_counts_each_round():
    script, told = build_review(LUNCH, head="0"), []
    await run_sequential_test(script.build_plan(), script.sample_replay, report_progress=told.append)
    assert told[6:9] == ["Replaying tasks, 7 of 7", "Replaying controls, 1 of 2", "Replaying controls, 2 of 2"]


async def test_replays_under_another_policy_are_refused():
    script = build_review(LUNCH)
    other = replace(script.build_plan(), policy=replace(POLICY, model="another"))
    with pytest.raises(RefereeError, match="one policy"):
        await run_sequential_test(other, script.sample_replay)
    with pytest.raises(RefereeError, match="one policy"):
        build_report(other, await run_sequential_test(script.build_plan(), script.sample_replay))


async def test_an_inert_policy_cannot_give_a_verdict():
    script = build_review(LUNCH)
    with pytest.raises(RefereeError, match="cannot differ"):
        await run_sequential_test(
            replace(script.build_plan(), policy=Policy("inert", "none", None, 0, 1, inert=True)), script.sample_replay
        )


async def test_a_crash_in_one_replay_cancels_the_rest_of_its_round():
    async def sample_replay(pair, side, index):
        if pair.id == LUNCH.id:
            raise RefereeError("broken")
        await asyncio.Event().wait()

    with pytest.raises(RefereeError, match="broken"):
        await run_sequential_test(build_review(LUNCH).build_plan(), sample_replay)
    assert asyncio.all_tasks() == {asyncio.current_task()}


REPLAYS = [
    script_replay(),
    script_replay(fails=[VAT]),
    script_replay(unknown=[VAT]),
    script_replay(build_call(target="a")),
    script_replay(build_call(target="b"), fails=[VAT]),
]
SIDE = st.lists(st.sampled_from([*REPLAYS * 4, ReplayError("503"), OutOfBudget("spent")]), min_size=1, max_size=5)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(st.tuples(st.sampled_from(Origin), st.booleans(), SIDE, SIDE), min_size=1, max_size=4))
def test_any_review_ends_repeats_exactly_and_passes_only_what_it_measured(pairs):
    script = ScriptedReview()
    for index, (origin, screened, parent, head) in enumerate(pairs):
        script.add_pair(build_pair(str(index), origin=origin, screen_parent=screened), parent, head)
    report = asyncio.run(script.run_review())
    requested = list(script.requests)
    assert (asyncio.run(script.run_review()), script.requests) == (report, requested)
    assert len(set(requested)) == len(requested) <= 100 * len(pairs)
    for index, (origin, _, parent, head) in enumerate(pairs):
        result, sides = get_row(report, index), {Side.PARENT: parent, Side.HEAD: head}
        given = [sides[side][n % len(sides[side])] for id, side, n in requested if id == result.id]
        if not all(map(callable, given)):
            assert result.outcome.verdict != "pass" or (result.outcome == "not_tested" and not origin.is_blocking)
        if result.outcome.verdict == "pass" and not all(result.head_strip) and origin is not Origin.PROBE:
            assert result.control_ids
        assert origin.is_blocking or result.outcome != "regression"
        assert (result.head.passed, result.head.runs) == (sum(result.head_strip), len(result.head_strip))
