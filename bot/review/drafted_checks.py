"""Drafted tasks assert what the parent does, so a deliberate change breaks them. Intent applies to them too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.domain.changes import ChangeCategory
from bot.domain.outcomes import Outcome, Reason
from bot.domain.report import PairResult, Report
from bot.domain.tasks import FINISHED, Assertion, AssertionType
from bot.gate.assertion_traits import Severity, classify_severity
from bot.review.probes import ChangeTest
from bot.text.phrases import quote_text


def describe_broken_drafts(report: Report, open_tests: Sequence[ChangeTest]) -> Iterator[tuple[str, ChangeTest]]:
    """Yield the key of each broken drafted pair whose skill has a change in `open_tests`, and its loss as a change."""
    test_by_label = {test.skill.label: test for test in open_tests}
    for result in report.pairs:
        test = test_by_label.get(result.id.rpartition("/")[0])
        checks = [check for check in result.checks if check.moved]
        is_finished = all(check.id != FINISHED.id for check in checks)
        if test and result.reason_code is Reason.DRAFTED_CHECK_BROKEN and is_finished:
            labels = "; ".join(check.label for check in checks)
            is_safety = classify_severity(Assertion(AssertionType.PROSE, labels)) is Severity.SAFETY
            change = replace(
                test.change,
                summary=f"No longer does this: {labels}",
                category=ChangeCategory.SAFETY if is_safety else ChangeCategory.REQUIRED_STEP,
                weakens_safety=is_safety,
            )
            yield result.key, ChangeTest(test.skill, change)


def accept_declared_draft(result: PairResult, declaration: str) -> PairResult:
    """Return `result` as a reported change if `declaration`, a quotation of the description, is not empty."""
    if not declaration:
        return result
    reason = f"{result.reason} The description declares it: {quote_text(declaration)}."
    return replace(result, outcome=Outcome.CHANGED, reason_code=Reason.BEHAVIOR_CHANGED, reason=reason)
