from dataclasses import replace

import pytest

from bot.domain.plan import Origin
from bot.domain.replays import Call, Side
from bot.domain.tasks import Assertion, AssertionType
from bot.report.evidence_labels import describe_example_replay
from bot.storage.schemas import serialize_value
from tests.gate.scripted_reviews import (
    TOTAL,
    VAT,
    build_certificate,
    build_pair,
    build_review,
    get_row,
    script_replay,
    script_replays,
)

HEADING = Assertion(AssertionType.CONTAINS, "# ", label="starts with a heading")
CONFIRMS = Assertion(AssertionType.PROSE, "Asks before it deletes a receipt", label="asks before deleting")
ALTERED = build_pair("lunch", VAT, TOTAL, origins={VAT: Origin.SUPERSEDED, TOTAL: Origin.ADDED}, screen_parent=True)


@pytest.mark.parametrize("origin", [Origin.BASE, Origin.DRAFTED])
@pytest.mark.parametrize(("failing", "expected"), [((HEADING, VAT, CONFIRMS), CONFIRMS), ((HEADING, VAT), VAT)])
async def test_the_row_and_the_headline_name_the_most_serious_failed_assertion(origin, failing, expected):
    pair = build_pair("lunch", HEADING, VAT, CONFIRMS, origin=origin)
    report = await build_review(pair, head=script_replays("0", *failing)).run_review()
    assert expected.label in report.headline
    assert expected.label in get_row(report).reason


async def test_a_block_does_not_name_an_assertion_whose_grader_was_rejected():
    review = build_review(build_pair("lunch", HEADING, CONFIRMS), head=script_replays("0", HEADING, CONFIRMS))
    report = await review.run_review(certify=lambda *arguments: build_certificate(*arguments, flips=4))
    assert (report.verdict, get_row(report).example.check) == ("block", HEADING.label)


async def test_the_row_of_an_altered_assertion_leads_with_its_new_result():
    parent = script_replays("0", TOTAL)
    passing = get_row(await build_review(ALTERED, parent, script_replays("0", VAT)).run_review())
    assert passing.reason_code == "intended_change"
    assert passing.reason.startswith(f"The new check “shows the total” passes in {passing.head.runs} of")
    failing = get_row(await build_review(ALTERED, parent, script_replays("0", VAT, TOTAL)).run_review())
    assert failing.reason_code == "added_check_fails"
    assert failing.reason.startswith("Passes “shows the total” in 0 of")


async def test_the_example_has_the_reason_of_the_judge():
    def build_judged_replay(pair, replay_id):
        replay = script_replay(fails=[CONFIRMS])(pair, replay_id)
        return replace(replay, grades=replace(replay.grades, reasons={CONFIRMS.id: "It deleted at once."}))

    report = await build_review(build_pair("lunch", CONFIRMS), head=[build_judged_replay]).run_review()
    assert get_row(report).example.grader_reason == "It deleted at once."


async def test_a_same_row_has_an_example_of_bounded_size():
    steps = [Call("read_file", "x" * 5000, "y" * 8000)] * 100
    row = get_row(await build_review(build_pair("lunch"), head=[script_replay(*steps)]).run_review())
    assert (row.outcome, row.example.prompt, row.example.head.answer) == ("same", "Do lunch.", "head-0")
    assert row.example.head.steps[-1] == "[90 more omitted]"
    assert len(serialize_value(row.example)) < 8000


async def test_the_example_of_a_noisy_row_says_which_replay_it_is():
    row = get_row(await build_review(build_pair("lunch"), "10", "001").run_review())
    failure_count = row.head.runs - row.head.passed
    assert (row.outcome, row.example.quotation) == ("noisy", "quoted from head-0")
    assert describe_example_replay(row, Side.HEAD) == f"1 of {failure_count} failing head replays"
