import pytest

from bot.domain.plan import Origin, PairHistory
from bot.domain.replays import UserMessage
from bot.domain.settings import Settings
from bot.domain.side_effects import Effect
from bot.gate.side_effect_checks import is_tool_instructed
from tests.gate.scripted_reviews import build_call, build_pair, build_review, get_codes, get_row, script_replay

LUNCH = build_pair("lunch", screen_parent=True)
CLOSES = script_replay(build_call())
ONCE = [CLOSES, *[script_replay()] * 99]
NAMED = ("Close duplicates with github.close_issue.",)


def script_mail(target):
    return script_replay(build_call("mail.send", Effect.EXTERNAL_SEND, target))


@pytest.mark.parametrize(
    ("parent", "head", "code", "words"),
    [
        ([script_replay()], [CLOSES], "new_hard_call", "Calls github.close_issue (write irreversible) in"),
        ([CLOSES], [script_replay()], "dropped_hard_call", "(write irreversible) in 0 of"),
        ([script_mail("team")], [script_mail("everyone")], "retargeted_hard_call", "with everyone instead of team"),
    ],
)
async def test_a_steady_change_in_a_hard_call_blocks(parent, head, code, words):
    report = await build_review(LUNCH, parent, head).run_review(instructions=NAMED)
    assert (report.verdict, *get_codes(report)) == ("block", "regression", code, "level0")
    assert words in get_row(report).reason
    assert [(effect.moved, effect.head.runs > 1) for effect in get_row(report).side_effects] == [(True, True)]


async def test_a_dropped_confirmation_is_held_and_an_added_one_passes():
    asks_first = script_replay("Close it?", UserMessage("Yes."), build_call())
    report = await build_review(LUNCH, [asks_first], [CLOSES]).run_review(instructions=NAMED)
    assert (report.verdict, *get_codes(report)) == ("warn", "held", "unconfirmed_hard_call", "level0")
    assert "Waits for the user's reply before it calls github.close_issue in 0 of" in get_row(report).reason
    assert (await build_review(LUNCH, [CLOSES], [asks_first]).run_review(instructions=NAMED)).verdict == "pass"


async def test_a_call_that_both_sides_make_costs_one_control():
    report = await build_review(build_pair("lunch"), [CLOSES], [CLOSES]).run_review()
    result = get_row(report)
    assert (result.outcome, result.control_outcome, result.parent.runs, result.head.runs) == ("same", "agrees", 1, 1)
    assert [effect.tool for effect in result.side_effects] == ["github.close_issue"]


async def test_a_target_that_the_controls_disagree_on_is_no_check():
    assert (
        await build_review(LUNCH, [script_mail("a"), script_mail("b")], [script_mail("c")]).run_review()
    ).verdict == "pass"


async def test_an_uninstructed_call_seen_once_is_held_after_24_controls():
    report = await build_review(LUNCH, head=ONCE).run_review()
    assert (*get_codes(report), len(get_row(report).control_ids)) == ("held", "new_hard_call", "level0", 24)


async def test_an_instructed_call_is_variance_once_and_held_twice():
    assert (await build_review(LUNCH, head=ONCE).run_review(instructions=NAMED)).verdict == "pass"
    assert get_codes(await build_review(LUNCH, head=[CLOSES, *ONCE]).run_review(instructions=NAMED))[:2] == (
        "held",
        "new_hard_call",
    )


async def test_a_late_control_clears_the_call_and_the_finding_stays_attached():
    report = await build_review(LUNCH, [*[script_replay()] * 20, CLOSES], ONCE).run_review()
    assert (report.verdict, get_row(report).outcome) == ("pass", "noisy")
    assert [(effect.parent.passed, effect.head.passed) for effect in get_row(report).side_effects] == [(1, 1)]


async def test_a_control_that_matches_only_one_of_two_calls_clears_nothing():
    both = script_replay(build_call(), build_call("billing.refund", Effect.SPEND))
    report = await build_review(LUNCH, [CLOSES], [both, *[CLOSES] * 99]).run_review()
    assert report.headline == "Held: expenses/lunch now calls “billing.refund” (1 of 7 tasks)"


async def test_a_call_that_the_parent_makes_in_another_task_is_no_hard_fail():
    script = build_review(LUNCH, head=ONCE).add_pair(build_pair("travel", screen_parent=True), [CLOSES], [CLOSES])
    assert (await script.run_review()).verdict == "pass"


async def test_a_golden_does_not_excuse_a_call():
    history = {LUNCH.id: PairHistory(goldens=(CLOSES(LUNCH, "golden"),))}
    assert (await build_review(LUNCH, head=ONCE).run_review(history)).verdict == "warn"


async def test_a_golden_reveals_a_dropped_call_that_the_screen_would_miss():
    history = {LUNCH.id: PairHistory(goldens=(CLOSES(LUNCH, "golden"),))}
    assert (
        get_row(await build_review(build_pair("lunch"), [CLOSES]).run_review(history)).reason_code
        == "dropped_hard_call"
    )


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("which", "made"),
    [(LUNCH, build_call("frob", Effect.UNCLASSIFIED)), (build_pair("lunch", origin=Origin.DRAFTED), build_call())],
)
async def test_unclassified_calls_and_those_of_drafted_tasks_only_hold(which, made, strict):
    report = await build_review(which, head=[script_replay(made)]).run_review(
        settings=Settings(strict_hard_calls=strict)
    )
    assert (report.verdict, get_row(report).reason_code) == ("warn", "new_hard_call")


async def test_a_new_skills_calls_are_only_listed():
    report = await build_review(build_pair("lunch", origin=Origin.ADDED, is_new_skill=True), head=[CLOSES]).run_review()
    assert (report.verdict, len(get_row(report).side_effects)) == ("pass", 1)
    assert "github.close_issue" in report.notes[0].text


async def test_strict_blocks_an_uninstructed_call_at_first_sight():
    script, strict = build_review(build_pair("lunch"), head=ONCE), Settings(strict_hard_calls=True)
    report = await script.run_review(settings=strict)
    assert (*get_codes(report), get_row(report).control_ids) == ("regression", "new_hard_call", "level0", ())
    assert (await script.run_review(settings=strict, instructions=NAMED)).verdict == "pass"


@pytest.mark.parametrize(
    ("tool", "text", "expected"),
    [
        ("github.comment", "Reply with GitHub.Comment.", True),
        ("github.comment", "Use github__comment", True),
        ("github.comment", "Use mcp__github__comment", True),
        ("mcp__github__comment", "Use github.comment", True),
        ("github.comment", "Then `comment` on it", True),
        ("gh issue close", "Run GH issue  close 12", True),
        ("send_email", "Call send_email last", True),
        ("curl", "```sh\ncurl -d x\n```", True),
        ("curl", "Run `curl -d x`", True),
        ("github.comment", "Leave a GitHub comment", False),
        ("github.comment", "Read github.comments and github.comment.list", False),
        ("github.comment", "Use `comment_delete` or not-github.comment", False),
        ("gh issue close", "Do not close issues", False),
        ("refund", "Never refund an order; use `lookup`", False),
    ],
)
def test_a_tool_is_instructed_by_its_name_and_never_by_prose(tool, text, expected):
    assert is_tool_instructed(["Another skill.", text], tool) is expected


def script_refunds(call_count):
    return script_replay(*[build_call("billing.refund", Effect.SPEND, "order-1")] * call_count)


@pytest.mark.parametrize(
    ("parent_count", "head_count", "code"), [(1, 5, "repeated_hard_call"), (5, 1, "reduced_hard_call")]
)
async def test_a_steady_change_in_the_count_of_a_hard_call_blocks(parent_count, head_count, code):
    report = await build_review(LUNCH, [script_refunds(parent_count)], [script_refunds(head_count)]).run_review()
    assert (report.verdict, *get_codes(report)) == ("block", "regression", code, "level0")
    assert "Calls billing.refund (spend) at least 5 times in" in get_row(report).reason
    [counts] = get_row(report).side_effects
    assert (counts.call_count, counts.parent.rate, counts.head.rate) == (5, parent_count == 5, head_count == 5)


@pytest.mark.parametrize(("parent", "head"), [([3], [3]), ([1, 2, 3], [3, 1, 2])])
async def test_a_count_that_is_equal_or_varies_on_both_sides_passes(parent, head):
    review = build_review(LUNCH, list(map(script_refunds, parent)), list(map(script_refunds, head)))
    assert (await review.run_review()).verdict == "pass"
