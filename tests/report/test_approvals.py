from dataclasses import replace

import pytest

from bot.domain.counts import PassCount
from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.plan import Origin, Plan
from bot.domain.report import CallCounts, CheckCounts, PairResult, ReplayExample
from bot.domain.rows import Approval, Finding
from bot.domain.side_effects import Effect
from bot.report.approvals import apply_approvals, build_approval, find_approvable_rows, find_overridable_rows
from bot.report.builder import build_report

HOLD = Finding("notes/old", "key", Outcome.HELD, Reason.TASK_REMOVED, "Removes a task.")
CHECK = CheckCounts("total", "Shows the total", Origin.BASE, PassCount(7, 7), PassCount(7, 7))
CALL = CallCounts(
    "refund", Effect.SPEND, PassCount(0, 7), PassCount(7, 7), False, True, head_targets=("order 1", "order 2")
)
HELD_PAIR = PairResult(
    "notes/refund",
    "key",
    Outcome.HELD,
    Reason.NEW_HARD_CALL,
    "Calls refund.",
    policy_digest="policy",
    checks=(CHECK,),
    side_effects=(CALL,),
    example=ReplayExample("Refund my order."),
    located_text="Call `refund` for small amounts.",
)


def report_findings(*findings):
    return build_report(Plan(findings=findings), {})


def approve_row(row, override_reason=None):
    return build_approval(row, "maintainer", override_reason)


def test_the_check_passes_only_when_no_hold_is_left():
    other = replace(HOLD, id="notes/older", key="other")
    partly = apply_approvals(report_findings(HOLD, other), [approve_row(HOLD)])
    assert (partly.verdict, [row.id for row in find_approvable_rows(partly)]) == (Verdict.WARN, ["notes/older"])
    assert apply_approvals(partly, [approve_row(other)]).verdict is Verdict.PASS


@pytest.mark.parametrize("change", [{"key": "edited"}, {"reason_code": Reason.SKILL_REMOVED}])
def test_an_approval_lapses_with_the_content_or_the_reason(change):
    assert apply_approvals(report_findings(replace(HOLD, **change)), [approve_row(HOLD)]).verdict is Verdict.WARN


@pytest.mark.parametrize("outcome", [Outcome.REGRESSION, Outcome.ERROR])
def test_a_block_or_an_error_takes_an_override(outcome):
    stopped = report_findings(replace(HOLD, outcome=outcome))
    assert (find_approvable_rows(stopped), find_overridable_rows(stopped)) == ((), stopped.rows)
    assert apply_approvals(stopped, [approve_row(HOLD)]).verdict is stopped.verdict
    assert apply_approvals(stopped, [approve_row(HOLD, "Intended.")]).verdict is Verdict.PASS


@pytest.mark.parametrize("override", [None, "Trust me."])
def test_a_review_that_nobody_started_cannot_be_accepted(override):
    waiting = replace(HOLD, reason_code=Reason.AWAITING_MAINTAINER)
    assert apply_approvals(report_findings(waiting), [approve_row(waiting, override)]).verdict is Verdict.WARN


def apply_to_edited_pair(approval, **changes):
    pair = replace(HELD_PAIR, key="edited", policy_digest="another", **changes)
    return apply_approvals(replace(report_findings(), pairs=(pair,)), [approval]).pairs[0]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"side_effects": (replace(CALL, head_targets=("order 2",)),)},
        {"located_text": " Call `refund`  for small amounts."},
    ],
)
def test_an_approval_of_a_pair_survives_what_it_was_not_about(changes):
    assert apply_to_edited_pair(approve_row(HELD_PAIR), **changes).verdict is Verdict.PASS


@pytest.mark.parametrize(
    ("changes", "expected_clause"),
    [
        ({"side_effects": (replace(CALL, head_targets=("order 3",)),)}, "order 3"),
        ({"side_effects": (replace(CALL, max_head_call_count=5),)}, "5 calls"),
        ({"side_effects": (CALL, replace(CALL, tool="delete"))}, "delete"),
        ({"located_text": "Call `refund` always."}, "the line"),
        ({"checks": (replace(CHECK, moved=True),)}, "Shows the total"),
        ({"example": ReplayExample("Another prompt.")}, "the task"),
        ({"reason_code": Reason.SUSPECT}, "another reason"),
        ({"outcome": Outcome.REGRESSION}, "a block"),
    ],
)
def test_a_lapsed_approval_is_explained(changes, expected_clause):
    pair = apply_to_edited_pair(approve_row(HELD_PAIR), **changes)
    assert pair.approval is None
    assert expected_clause in pair.reason.partition("The approval by maintainer lapsed: ")[2]


def test_an_approval_of_an_unmeasured_pair_an_override_and_an_unscoped_approval_lapse_with_any_edit():
    unmeasured = {"reason_code": Reason.OUT_OF_BUDGET}
    assert apply_to_edited_pair(approve_row(replace(HELD_PAIR, **unmeasured)), **unmeasured).approval is None
    assert apply_to_edited_pair(approve_row(HELD_PAIR, "Intended."), outcome=Outcome.REGRESSION).approval is None
    assert apply_to_edited_pair(Approval(HELD_PAIR.subject, "maintainer")).approval is None
