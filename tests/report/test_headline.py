from dataclasses import replace

import pytest

from bot.domain.changes import ChangeKind, ChangeStatus
from bot.domain.counts import PassCount
from bot.domain.outcomes import Outcome, Reason
from bot.report.headline import write_headline
from tests.report.sample_reports import (
    build_change,
    build_finding,
    build_footprint,
    build_held_pair,
    build_lost_rule_report,
    build_pair,
    build_regression,
    build_report,
)

EDITORIAL_CHANGE = build_change(ChangeStatus.EDITORIAL, ChangeKind.EDITORIAL)
COMPRESSION = build_report(
    build_pair("lunch"), changes=(build_change(), EDITORIAL_CHANGE), footprint=(build_footprint(),)
)


def test_a_lost_rule_leads_and_is_followed_by_patch_coverage():
    report = build_lost_rule_report()
    statement = "Held: expense-report no longer asks before it sends the report"
    assert report.headline == f"{statement} (4 of 5 changes tested)"
    with_held_pair = replace(report, pairs=(build_held_pair(), *report.pairs))
    assert write_headline(with_held_pair) == f"{statement} (and 1 more; 4 of 5 changes tested)"


def test_probes_are_not_counted_as_tasks():
    report = build_lost_rule_report()
    headline = write_headline(replace(report, pairs=(build_regression(), *report.pairs)))
    assert headline.endswith("(1 of 3 tasks; 4 of 5 changes tested)")


def test_a_safe_compression_says_that_no_rule_was_lost():
    assert write_headline(COMPRESSION) == "Passed: 38% fewer tokens, no rule lost (1 of 1 change tested)"


@pytest.mark.parametrize(
    ("overrides", "expected_text"),
    [
        ({"changes": (build_change(), build_change(ChangeStatus.UNTESTED))}, "(1 of 2 changes tested)"),
        ({"changes": (build_change(kind=ChangeKind.REMOVED),)}, "1 rule removed with no effect shown"),
        ({"changes": (build_change(head=PassCount(4, 7)),)}, "no regression found in 1 task"),
        ({"changes": (build_change(ChangeStatus.DECLARED),)}, "expense-report rounds the total to 2 decimals"),
        ({"changes": ()}, "no regression found in 1 task"),
        ({"unanalyzed_skills": ("a", "b")}, "changes of 2 skills not analyzed"),
        ({"footprint": (build_footprint(), build_footprint(head_tokens=0))}, "Passed: no regression"),
        ({"pairs": (), "changes": (build_change(ChangeStatus.UNTESTED),)}, "nothing was replayed (0 of 1 change"),
        ({"pairs": (), "changes": (), "is_static_only": True}, "Passed: no defect found (static checks only)"),
    ],
)
def test_no_rule_lost_is_claimed_only_with_evidence(overrides, expected_text):
    headline = write_headline(replace(COMPRESSION, **overrides))
    assert expected_text in headline
    assert "no rule lost" not in headline


def test_tasks_that_can_detect_nothing_or_did_not_run_are_counted():
    skipped = build_finding(Outcome.NOT_TESTED, Reason.TASK_NOT_RUNNABLE)
    report = build_report(*map(build_pair, range(10)), skipped, always_failing_task_count=9)
    assert write_headline(report).endswith("(9 of 10 tasks cannot detect anything; 1 task not tested)")


def test_a_long_cause_never_displaces_the_coverage():
    report = build_lost_rule_report()
    headline = write_headline(replace(report, changes=(replace(report.changes[0], skill="x" * 500),)))
    assert len(headline) <= 250
    assert headline.endswith("… (1 of 1 change tested)")
