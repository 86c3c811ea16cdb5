from dataclasses import replace

from bot.domain.files import Location
from bot.domain.outcomes import Outcome, Reason
from bot.domain.plan import Note
from bot.domain.rows import Approval
from bot.report.annotations import build_annotations
from tests.report.sample_reports import (
    HOSTILE_TEXT,
    SKILL_PATH,
    build_ablation_row,
    build_blocked_report,
    build_finding,
    build_held_pair,
    build_noisy_pair,
    build_pair,
    build_regression,
    build_report,
)

LOCATION = Location(SKILL_PATH, 7, 7)


def test_regressing_hunk_hold_and_note_are_annotated_in_order_of_severity():
    annotations = build_annotations(build_blocked_report())
    assert [(item.path, item.start_line, item.end_line, item.level) for item in annotations] == [
        (SKILL_PATH, 14, 14, "failure"),
        (SKILL_PATH, 20, 21, "warning"),
        (SKILL_PATH, 3, 3, "notice"),
    ]
    assert "- Always show the VAT line." in annotations[0].message
    assert "expense-report/lunch" in annotations[0].message


def test_rows_that_pass_or_were_approved_are_not_annotated():
    pairs = build_pair("lunch"), build_noisy_pair(), build_held_pair(approval=Approval("", "maintainer"))
    assert build_annotations(build_report(*(replace(pair, location=LOCATION) for pair in pairs))) == ()


def test_messages_for_the_same_location_are_merged():
    pairs = build_held_pair("a", location=LOCATION), build_held_pair("b", location=LOCATION)
    hold, note = build_annotations(build_report(*pairs, notes=(Note("Too long.", LOCATION),) * 2))
    assert [line.split(":")[0] for line in hold.message.split("\n")] == ["expense-report/a", "expense-report/b"]
    assert note.message == "Too long."


def test_annotations_are_limited_to_one_request_by_dropping_notes():
    notes = tuple(Note("A note.", Location(SKILL_PATH, line, line)) for line in range(1, 200))
    annotations = build_annotations(build_report(build_regression(), notes=notes, ablation=(build_ablation_row(500),)))
    assert len(annotations) == 50
    assert annotations[0].start_line == 500


def test_line_numbers_and_messages_satisfy_github_limits():
    finding = replace(
        build_finding(Outcome.REGRESSION, Reason.UNLOADABLE, location=Location(SKILL_PATH, 0, 0)),
        reason=HOSTILE_TEXT * 999,
    )
    (annotation,) = build_annotations(build_report(finding, notes=(Note("No such path.", Location("caf\udce9.md")),)))
    assert (annotation.start_line, annotation.end_line) == (1, 1)
    assert len(annotation.message.encode()) < 64_000
    assert "\x1b" not in annotation.message
