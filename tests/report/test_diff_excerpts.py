from dataclasses import replace

from bot.domain.files import Location
from bot.domain.replays import StopReason, Transcript
from bot.domain.report import ReplayExample
from bot.domain.skills import Hunk
from bot.report.diff_excerpts import format_hunk_diff, format_replay_diff
from tests.report.sample_reports import READ_CALL, REPLAY_EXAMPLE, SEND_CALL


def diff_answers(parent, head):
    return format_replay_diff(ReplayExample("", parent=Transcript(answer=parent), head=Transcript(answer=head)))


def test_replay_diff_starts_at_the_first_difference():
    assert format_replay_diff(REPLAY_EXAMPLE) == [
        "@@ hard calls @@",
        '+ mail.send [external send, simulated] {"to": "finance"}',
        "@@ answer @@",
        "  … 2 lines alike",
        "  Net: 35.29",
        "- VAT: 6.71",
        "  Total: 42.00",
    ]


def test_common_prefix_of_a_long_line_is_truncated():
    _, removed, added = diff_answers("word " * 500 + "with VAT", "word " * 500 + "without")
    assert removed.endswith("with VAT")
    assert added.endswith("without")
    assert len(removed) < 60


def test_diff_of_long_answers_is_truncated_with_a_notice():
    diff = diff_answers(*("\n".join(f"{side} {index}" for index in range(20_000)) for side in ("parent", "head")))
    assert len(diff) < 20
    assert {"- parent 0", "+ head 0", "  … more differences follow"} <= set(diff)


def test_hard_call_is_shown_regardless_of_other_differences():
    def build_read_calls(side):
        return tuple(replace(READ_CALL, arguments=f"{side} {index}") for index in range(15))

    diff = format_replay_diff(
        ReplayExample(
            "", parent=Transcript(build_read_calls("a")), head=Transcript((*build_read_calls("b"), SEND_CALL))
        )
    )
    assert '+ mail.send [external send, simulated] {"to": "finance"}' in diff


def test_unfinished_replay_shows_its_stop_reason():
    example = ReplayExample("", parent=Transcript(answer="Done"), head=Transcript(stop_reason=StopReason.OUT_OF_STEPS))
    assert format_replay_diff(example) == ["@@ answer @@", "- Done", "+ Did not finish: out of steps"]


def test_chosen_skill_is_included_in_the_diff():
    example = ReplayExample("", parent=Transcript(chosen_skills=("pdf",)), head=Transcript())
    assert format_replay_diff(example) == ["@@ tool calls @@", "- loads the skill pdf"]


def test_identical_replays_are_labeled_as_having_no_difference():
    assert diff_answers("Done", "Done") == ["@@ answer: no difference @@", "  Done"]


def test_long_hunk_is_truncated_after_its_first_lines():
    diff = format_hunk_diff(Hunk(Location("a.md"), "", "line\n" * 100))
    assert diff == [*["+ line"] * 30, "+ … 70 more lines"]
