import random
from dataclasses import replace

import pytest

from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.replays import Transcript
from bot.domain.report import PairResult, ReplayExample, Report
from bot.storage.action_state import MAX_ENCODED_LENGTH, CheckState, PublishedRow, PullState, decode_state, encode_state
from bot.storage.attempts import Attempt, PullRequestMetadata
from bot.storage.schemas import deserialize_report, serialize_value

HEAD_SHA = "a" * 40
BLOCK = PairResult("skill/task", "key", Outcome.REGRESSION, Reason.CHECK_BROKEN, "Fails.", policy_digest="policy")
INCOMPRESSIBLE_TEXT = random.Random(0).randbytes(60_000).hex()


def build_state(pair=BLOCK, description="Edit"):
    attempt = Attempt("1", "attempt", 7, HEAD_SHA, "main", "Skill Referee", content_digest="digest")
    report = serialize_value(Report(Verdict.BLOCK, "Blocked", pairs=(pair,)))
    attempt = replace(attempt, serialized_report=report, metadata=PullRequestMetadata("author", description))
    pull = PullState(7, attempts=(attempt,), rows=(PublishedRow(HEAD_SHA, "main", pair=BLOCK),))
    return CheckState(1, HEAD_SHA, (pull,))


def round_trip_state(state):
    text = encode_state(state)
    assert len(text) < MAX_ENCODED_LENGTH + 100
    return decode_state(f"{text}\n\nDetails").pulls[0]


def test_a_state_round_trips():
    state = build_state(description="--> é \ud800")
    assert round_trip_state(state) == state.pulls[0]


def test_transcripts_are_dropped_before_the_report():
    example = ReplayExample("Prompt", head=Transcript(steps=(INCOMPRESSIBLE_TEXT,)))
    (attempt,) = round_trip_state(build_state(replace(BLOCK, example=example))).attempts
    assert deserialize_report(attempt.serialized_report).pairs[0].example == ReplayExample("Prompt")


def test_an_oversized_description_cannot_displace_a_block():
    pull = round_trip_state(build_state(description=INCOMPRESSIBLE_TEXT))
    assert (pull.attempts, [record.row for record in pull.rows]) == ((), [BLOCK])


@pytest.mark.parametrize(
    "text",
    [
        "",
        f"Quoted from a skill: {encode_state(build_state())}",
        "<!-- skill-referee state 1 AAAA -->",
        encode_state(build_state())[:200] + " -->",
    ],
    ids=["empty", "not first", "not compressed", "truncated"],
)
def test_other_text_is_no_state(text):
    assert decode_state(text) is None
