"""What an approval of a hold is bound to, as a function of the stored row.

A row is a set of terms. An approval covers each later hold that has no term beyond those that were approved.
"""

from collections.abc import Iterator

from bot.domain.digest import compute_digest
from bot.domain.outcomes import Reason
from bot.domain.plan import Origin
from bot.domain.report import CallCounts, PairResult
from bot.domain.rows import ApprovalScope, Row
from bot.text.phrases import format_excerpt, quote_text

type _Term = tuple[tuple[object, ...], str]  # a value, and the clause that says that it was not approved

# Approving one of these accepts skills that were not measured, so any change of the pair voids the approval.
_UNMEASURED_REASONS = (Reason.OUT_OF_BUDGET, Reason.DRIFT_UNAVAILABLE, Reason.MASS_DRIFT, Reason.NOT_EXERCISED)


def build_approval_scope(row: Row) -> ApprovalScope:
    terms = sorted({compute_digest(value) for value, _ in _iter_terms(row)})
    return ApprovalScope(row.id, row.location.path if row.location else "", tuple(terms))


def describe_uncovered_term(scope: ApprovalScope, row: Row) -> str | None:
    """Return a clause for the first term of `row` that `scope` lacks, or None if `scope` covers `row`."""
    for value, clause in _iter_terms(row):
        if compute_digest(value) not in scope.terms:
            return clause
    return None


def _iter_terms(row: Row) -> Iterator[_Term]:
    yield ("reason", row.reason_code), "the row is now held for another reason"
    if not isinstance(row, PairResult):
        yield ("key", row.key), "the content that it covered has changed"
        return
    yield ("task", row.id, row.example.prompt if row.example else ""), "the task has changed"
    has_evidence = any(check.moved for check in row.checks) or any(call.moved for call in row.side_effects)
    if row.reason_code in _UNMEASURED_REASONS or not has_evidence:
        yield ("key", row.key), "the skill or the policy has changed, and the new version was not measured"
    for check in row.checks:
        if check.moved:
            yield ("moved", check.id), f"it did not cover the failures of {quote_text(check.label)}"
        if check.origin is Origin.ADDED:
            yield ("added", check.id), f"it did not cover the new check {quote_text(check.label)}"
    for call in row.side_effects:
        if call.moved:
            yield from _iter_call_terms(row, call)
    if row.located_text:
        yield ("line", row.located_text.split()), "the line that the row points at has changed"


def _iter_call_terms(row: PairResult, call: CallCounts) -> Iterator[_Term]:
    tool = format_excerpt(call.tool)
    yield ("call", call.tool, call.effect), f"it did not cover calls of {tool}"
    head_calls = row.example.head.calls if row.example and row.example.head else ()
    example_targets = [each.target for each in head_calls if (each.tool, each.effect) == (call.tool, call.effect)]
    # A row of release 2a9e3ac has targets only in its example.
    for target in filter(None, (*call.head_targets, *example_targets)):
        yield ("target", call.tool, target), f"it did not cover calls of {tool} with {format_excerpt(target)}"
    for call_number in range(2, call.max_head_call_count + 1):
        yield ("count", call.tool, call_number), f"it did not cover {call.max_head_call_count} calls of {tool}"
