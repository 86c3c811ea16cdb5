from dataclasses import replace

import pytest

from bot.domain.counts import PassCount
from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.plan import Origin
from bot.domain.report import CheckCounts, PairResult, Report
from bot.storage.attempts import Attempt
from handlers.action.published_rows import record_published_rows, retain_published_rows

ATTEMPT = Attempt("1", "attempt", 7, "first", "main", "Skill Referee")
MOVED_CHECK = CheckCounts("check", "Greets", Origin.BASE, PassCount(7, 7), PassCount(3, 7), moved=True)
PASS = PairResult("skill/task", "key", Outcome.SAME, Reason.PASSED, "Passed.", policy_digest="policy")
HOLD = replace(PASS, outcome=Outcome.HELD, reason_code=Reason.LESS_RELIABLE, checks=(MOVED_CHECK,))
BLOCK = replace(HOLD, outcome=Outcome.REGRESSION, reason_code=Reason.CHECK_BROKEN)
UNMEASURED = replace(PASS, outcome=Outcome.HELD, reason_code=Reason.OUT_OF_BUDGET)


def build_report(pair):
    return Report(pair.verdict, "", pairs=(pair,))


@pytest.mark.parametrize(
    ("published", "is_evidence_lost", "fresh", "head_sha", "expected_verdict"),
    [
        (BLOCK, False, PASS, "second", Verdict.BLOCK),
        (BLOCK, True, replace(PASS, key="other policy"), "first", Verdict.BLOCK),
        (BLOCK, True, replace(PASS, key="edited skill"), "second", Verdict.PASS),
        (HOLD, True, PASS, "first", Verdict.WARN),
        (HOLD, True, BLOCK, "first", Verdict.BLOCK),
        (HOLD, False, PASS, "first", Verdict.PASS),  # More replays, beside the stored ones, can lift a hold.
        (UNMEASURED, True, PASS, "first", Verdict.PASS),
    ],
)
def test_which_published_rows_bind_a_later_review(published, is_evidence_lost, fresh, head_sha, expected_verdict):
    records = record_published_rows((), build_report(published), ATTEMPT)
    records = [replace(record, is_evidence_lost=is_evidence_lost) for record in records]
    report = retain_published_rows(build_report(fresh), records, replace(ATTEMPT, head_sha=head_sha), {head_sha})
    assert report.verdict is expected_verdict
    assert len(report.rows) == 1
