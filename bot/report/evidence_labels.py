"""Plain-text labels for the evidence behind a row: its counts, its example replays and its graders."""

from dataclasses import dataclass

from bot.domain.certificates import Certificate, CertificationStatus
from bot.domain.counts import PassCount
from bot.domain.outcomes import ControlOutcome, DecidedBy
from bot.domain.plan import Origin
from bot.domain.replays import Side
from bot.domain.report import CallCounts, CheckCounts, PairResult
from bot.domain.rows import Row
from bot.domain.tasks import FINISHED
from bot.report.labels import find_deciding_call, format_enum_value
from bot.report.replay_examples import prefers_passing_replay
from bot.text.phrases import format_count

COUNT_COLUMNS = ("Replays where the agent", "Parent", "Head")

_BASIS_BY_DECIDER = {
    DecidedBy.PLAN: "Decided without a replay.",
    DecidedBy.SCREEN: "Decided by the first replays.",
    DecidedBy.CONTROL: "Decided by comparing the two sides.",
    DecidedBy.LEVEL0: "Decided by the calls that the agent made, with no judge.",
    DecidedBy.DRIFT: "Decided by comparing with earlier reviews.",
    DecidedBy.GRADER: "Decided by checking the grader.",
    DecidedBy.BUDGET: "The budget ran out first.",
    DecidedBy.ERROR: "An error prevented the measurement.",
}
_CERTIFICATION_STATUS_LABELS = {
    CertificationStatus.CERTIFIED: "Certified",
    CertificationStatus.UNCERTIFIED: "Could not be checked",
    CertificationStatus.NONDETERMINISTIC: "The grader disagreed with itself",
}
_ORIGIN_LABELS = {
    Origin.ADDED: "added by this edit",
    Origin.SUPERSEDED: "as it was before this edit",
    Origin.DERIVED: "built from an eval prompt",
    Origin.DRAFTED: "model-written",
    Origin.PROBE: "model-written",
}


@dataclass(frozen=True)
class LabeledCounts:
    """The counts of one check or hard call of a pair: a table row under COUNT_COLUMNS."""

    label: str
    parent: PassCount
    head: PassCount
    affects_outcome: bool


def list_labeled_counts(pair: PairResult) -> list[LabeledCounts]:
    """Return the checks and hard calls of `pair`, starting with those that affect its outcome."""
    checks = [LabeledCounts(_format_check_label(check), check.parent, check.head, check.moved) for check in pair.checks]
    calls = [LabeledCounts(_format_call_label(call), call.parent, call.head, call.moved) for call in pair.side_effects]
    return sorted(checks + calls, key=lambda counts: not counts.affects_outcome)


def _format_check_label(check: CheckCounts) -> str:
    if check.id == FINISHED.id:
        return "finishes"
    if check.origin in _ORIGIN_LABELS:
        return f"passes “{check.label}” ({_ORIGIN_LABELS[check.origin]})"
    return f"passes “{check.label}”"


def _format_call_label(call: CallCounts) -> str:
    verb = "instructs" if call.instructed else "does not instruct"
    frequency = f" at least {call.call_count} times" if call.call_count > 1 else ""
    return f"calls {call.tool}{frequency} ({format_enum_value(call.effect).lower()}; the parent's SKILL.md {verb} it)"


def list_example_fields(pair: PairResult) -> list[tuple[str, str]]:
    """Return the non-blank text fields of `pair.example` as (label, text) tuples."""
    example = pair.example
    if example is None:
        return []
    fields = (
        ("Prompt", example.prompt),
        ("Hard call" if find_deciding_call(pair) else "Check", example.check),
        ("Grader's quote", example.quotation),
        ("Grader's reason", example.grader_reason),
    )
    return [(label, text) for label, text in fields if text.strip()]


def format_certification_status(certificate: Certificate) -> str:
    text = _CERTIFICATION_STATUS_LABELS[certificate.status]
    if certificate.grading_count:
        text += f", {format_count(certificate.flip_count, 'flip')} in {certificate.grading_count}"
    if certificate.is_single_replay:
        text += "; only one result was there to regrade"
    if certificate.skip_reason:
        text += f": {certificate.skip_reason}"
    return text


def describe_example_replay(pair: PairResult, side: Side) -> str:
    """Return which of the replays of `side` the example shows: "1 of 3 failing head replays"."""
    results = pair.parent_strip if side is Side.PARENT else pair.head_strip
    if len(set(results)) < 2:
        return f"1 of {len(results)} {side} replays" if len(results) > 1 else f"the {side} replay"
    is_passing = prefers_passing_replay(pair.outcome, side)
    adjective = "passing" if is_passing else "failing"
    count = results.count(is_passing)
    return f"1 of {count} {adjective} {side} replays" if count > 1 else f"the only {adjective} {side} replay"


def format_diff_legend(pair: PairResult) -> str:
    assert pair.example
    parent, head = describe_example_replay(pair, Side.PARENT), describe_example_replay(pair, Side.HEAD)
    if pair.example.parent and pair.example.head:
        return f"From the first difference between {parent} (-) and {head} (+):"
    return f"Only one side has a replay to show: {f'{head} (+)' if pair.example.head else f'{parent} (-)'}."


def describe_decision_basis(row: Row) -> str:
    """Return what decided `row`, and how its controls behaved."""
    sentence = _BASIS_BY_DECIDER[row.decided_by]
    if not isinstance(row, PairResult) or not row.control_ids:
        return sentence
    sentence += f" The parent was replayed {format_count(len(row.control_ids), 'time')}"
    if row.control_outcome is ControlOutcome.DIVERGES:
        return f"{sentence}, and failed or varied in some check."
    return f"{sentence}, and always passed." if row.control_outcome else f"{sentence}."
