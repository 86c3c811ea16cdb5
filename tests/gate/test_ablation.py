from collections import Counter
from dataclasses import replace

import pytest

from benchmarks.ablation import build_regression_target, build_simulated_variant, score_ablation
from bot.domain.counts import PassCount
from bot.domain.outcomes import Outcome
from bot.domain.replays import Grades, OutOfBudget, Replay
from bot.domain.report import AblationEffect
from bot.domain.skills import Variant
from bot.gate.ablation import ablate_hunks


def build_sampler(line, requested):
    async def sample_replay(pair, skills, index):
        requested[skills.digest] += 1
        return Replay("", "", Grades({"check": str(line) in skills.digest.split()}))

    return sample_replay


async def test_the_harmful_hunk_alone_is_named_despite_noise():
    result = await score_ablation(edit_count=200, noise_rate=0.1, seed=1)
    assert result.exact_match_rate >= 0.9
    assert result.false_positive_rate <= 0.05


async def test_one_hunk_needs_no_replay():
    requested = Counter()
    [row] = await ablate_hunks([build_regression_target(1)], build_simulated_variant, build_sampler(0, requested))
    assert (row.observed_change, row.with_hunk, row.without_hunk) == (
        AblationEffect.LOWER_WITH_EDIT,
        PassCount(0, 7),
        PassCount(7, 7),
    )
    assert not requested


@pytest.mark.parametrize(
    ("parent", "change"),
    [
        (PassCount(5, 6), AblationEffect.LOWER_WITH_EDIT),
        (PassCount(0, 3), AblationEffect.NO_CHANGE),
        (PassCount(), AblationEffect.UNMEASURED),
    ],
)
async def test_the_only_hunk_of_a_hold_is_named_only_if_the_parent_did_better(parent, change):
    moved = build_regression_target(1)
    held = replace(moved, result=replace(moved.result, outcome=Outcome.HELD, parent=parent))
    [row] = await ablate_hunks([held], build_simulated_variant, build_sampler(0, Counter()))
    assert (row.observed_change, bool(row.pair_ids)) == (change, change is AblationEffect.LOWER_WITH_EDIT)


async def test_a_hunk_that_the_agent_cannot_see_needs_no_replay():
    async def revert_nothing(pair, hunks):
        return Variant(pair.head)

    requested = Counter()
    rows = await ablate_hunks([build_regression_target(3)], revert_nothing, build_sampler(0, requested))
    assert ([row.observed_change for row in rows], requested) == ([AblationEffect.NO_CHANGE] * 3, {})


async def test_many_hunks_are_halved_in_groups_beside_one_fresh_head():
    requested = Counter()
    rows = await ablate_hunks([build_regression_target(64)], build_simulated_variant, build_sampler(41, requested))
    assert [(row.hunk.location.start_line, row.group_size) for row in rows if row.pair_ids] == [(41, 1)]
    assert len(rows) == 64
    assert requested[""] == 8
    assert sorted(requested.values()) == [3] * 14 + [8]


async def test_a_hunk_that_helps_is_higher_with_the_edit():
    async def sample_replay(pair, skills, index):
        return Replay("", "", Grades({"check": skills.digest != "1"}))

    rows = await ablate_hunks([build_regression_target(2)], build_simulated_variant, sample_replay)
    assert [row.observed_change for row in rows] == [AblationEffect.HIGHER_WITH_EDIT, AblationEffect.NO_CHANGE]


async def test_what_was_not_paid_for_is_unmeasured():
    async def exceed_budget(pair, skills, index):
        return OutOfBudget("spent")

    assert {
        row.observed_change
        for row in await ablate_hunks([build_regression_target(12)], build_simulated_variant, exceed_budget)
    } == {AblationEffect.UNMEASURED}


async def test_a_hunk_has_one_row_with_every_pair_that_differs():
    first = build_regression_target(2)
    second = replace(first, result=replace(first.result, id="skill/other"))
    harmful, _ = await ablate_hunks([first, second], build_simulated_variant, build_sampler(0, Counter()))
    assert (harmful.pair_ids, harmful.without_hunk) == (("skill/task", "skill/other"), PassCount(6, 6))


@pytest.mark.parametrize(("suspected_line", "row_count"), [(5, 1), (2, 8)])
async def test_the_suspected_hunk_is_tried_first_and_ends_the_search_if_it_is_the_cause(suspected_line, row_count):
    target, requested = build_regression_target(8), Counter()
    target = replace(target, suspected_hunks=(target.hunks[suspected_line],))
    rows = await ablate_hunks([target], build_simulated_variant, build_sampler(5, requested))
    assert [row.hunk.location.start_line for row in rows if row.pair_ids] == [5]
    assert (len(rows), requested.total()) == (row_count, 8 + 3 * row_count)


async def test_the_search_continues_if_the_suspected_hunk_explains_only_part_of_the_drop():
    async def sample_replay(pair, skills, index):
        return Replay("", "", Grades({"check": skills.digest == "1" or (skills.digest == "0" and index % 3 > 0)}))

    target = build_regression_target(3)
    rows = await ablate_hunks(
        [replace(target, suspected_hunks=target.hunks[:1])], build_simulated_variant, sample_replay
    )
    assert [row.hunk.location.start_line for row in rows if row.pair_ids] == [0, 1]
