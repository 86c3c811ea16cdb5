from dataclasses import replace

import pytest

from bot.domain.files import File
from bot.domain.plan import Origin, PairHistory
from bot.domain.replays import Call
from bot.domain.skills import Skill, SkillSet
from tests.gate.scripted_reviews import (
    VAT,
    ScriptedReview,
    build_call,
    build_pair,
    build_review,
    get_row,
    script_replay,
    script_replays,
)

LUNCH = build_pair("lunch")
CHANGED_PATHS = frozenset({"rates.md"})


def build_history(pattern, pair=LUNCH):
    return {pair.id: PairHistory(goldens=tuple(script(pair, "golden") for script in script_replays(pattern)))}


async def test_a_flaky_history_explains_a_failure_without_a_control():
    review = build_review(LUNCH, head="01")
    row = get_row(await review.run_review(build_history("1010101010")))
    assert (row.outcome, row.reason_code, review.count_replays(LUNCH)) == ("noisy", "parent_varies", (0, 2))
    assert "passed 5 of 10 earlier replays" in row.reason


async def test_history_under_another_policy_does_not_steer():
    goldens = build_history("1010101010")[LUNCH.id].goldens
    history = {LUNCH.id: PairHistory(goldens=tuple(replace(each, policy_digest="other") for each in goldens))}
    review = build_review(LUNCH, head="01")
    assert await review.run_review(history) == await review.run_review()


@pytest.mark.parametrize("history", ["1" * 10, "1", "1110111010", "0" * 10])
async def test_a_block_needs_as_many_fresh_controls_whatever_the_history(history):
    report = await build_review(LUNCH, head="0").run_review(build_history(history))
    assert (report.verdict, get_row(report).reason_code) == ("block", "check_broken")
    assert get_row(report).parent.runs >= 6


async def test_a_stale_history_is_overruled_by_three_controls():
    review = build_review(LUNCH, "0", "0")
    report = await review.run_review(build_history("1" * 10))
    assert (report.verdict, get_row(report).outcome, review.count_replays(LUNCH)[0]) == ("pass", "drift", 3)


async def test_flaky_histories_are_not_mistaken_for_joint_weakening():
    review, history = ScriptedReview(), {}
    for index in range(15):
        pair = build_pair(f"task-{index}")
        review.add_pair(pair, "01", "001")
        history |= build_history("1010101010", pair)
    assert (await review.run_review(history)).verdict == "pass"


@pytest.mark.parametrize(("history", "head_count"), [("", 3), ("1" * 10, 4), ("1010101010", 1)])
async def test_a_prioritized_task_gets_more_replays_unless_it_is_flaky(history, head_count):
    review = build_review(replace(LUNCH, is_prioritized=True))
    await review.run_review(build_history(history))
    assert review.count_replays(LUNCH) == (0, head_count)


async def test_history_replaces_the_first_control_and_still_reveals_a_dropped_call():
    pair, closes = replace(LUNCH, screen_parent=True), script_replay(build_call())
    review = build_review(pair)
    await review.run_review(build_history("1"))
    assert review.count_replays(pair) == (0, 1)
    report = await build_review(pair, [closes]).run_review({pair.id: PairHistory(goldens=(closes(pair, "golden"),))})
    assert get_row(report).reason_code == "dropped_hard_call"


async def test_failures_that_saw_no_changed_file_start_no_control_and_no_hold():
    review = ScriptedReview().add_passing_pairs()
    failure = script_replay(Call("read_file", "{}", ""), fails=[VAT], accessed_paths=("other.md",))
    for index in range(20):
        review.add_pair(build_pair(str(index), changed_paths=CHANGED_PATHS), head=[failure])
    report = await review.run_review()
    assert (report.verdict, len(review.requests)) == ("pass", 26)
    assert "No failing replay read a changed file" in get_row(report, 0).reason


@pytest.mark.parametrize(
    "failure",
    [script_replay(fails=[VAT], accessed_paths=("rates.md",)), script_replay(Call("bash", "{}", ""), fails=[VAT])],
)
async def test_a_failure_after_a_changed_file_or_a_shell_command_is_tested(failure):
    report = await build_review(replace(LUNCH, changed_paths=CHANGED_PATHS), head=[failure]).run_review()
    assert report.verdict == "block"


async def test_a_failed_read_of_a_removed_file_is_tested():
    parent = SkillSet("parent", Skill("expenses", "", "", "", (File("rates.md", b""),)))
    failure = script_replay(Call("read_file", "{}", "Error: there is no file rates.md."), fails=[VAT])
    report = await build_review(replace(LUNCH, parent=parent, changed_paths=CHANGED_PATHS), head=[failure]).run_review()
    assert report.verdict == "block"


async def test_a_probe_that_never_reads_its_changed_file_is_not_tested():
    probe = build_pair("lunch", origin=Origin.PROBE, changed_paths=CHANGED_PATHS)
    review = build_review(probe, head="0")
    assert (get_row(await review.run_review()).outcome, review.count_replays(probe)) == ("not_tested", (0, 3))
