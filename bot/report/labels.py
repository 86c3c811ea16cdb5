"""Plain-text labels and sentences that all output formats share."""

from collections import Counter
from collections.abc import Iterable

from bot.domain.changes import Suggestion
from bot.domain.check_runs import Conclusion
from bot.domain.counts import PassCount
from bot.domain.files import Location
from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.plan import Note, Origin
from bot.domain.report import CallCounts, PairResult, Report
from bot.domain.rows import Finding, Row
from bot.report.conclusion import get_conclusion
from bot.text.phrases import format_list

_PAIRS_CAPTION = "Parent and Head count the replays that passed without the edit and with it."
_NO_COUNT = "\N{EN DASH}"
_LABEL_BY_OUTCOME = {Outcome.REGRESSION: "Blocked", Outcome.ERROR: "Not measured"}  # the others keep their names


def needs_attention(row: Row) -> bool:
    return row.verdict is not Verdict.PASS


def format_enum_value(value: str) -> str:
    """Return the snake_case `value` as a label: "out_of_steps" becomes "Out of steps"."""
    return value.replace("_", " ").capitalize()


def format_pass_count(count: PassCount) -> str:
    return f"{count.passed}/{count.runs}" if count.runs else _NO_COUNT


def is_probe(pair: PairResult) -> bool:
    return any(check.origin is Origin.PROBE for check in pair.checks)


def list_task_pairs(report: Report) -> list[PairResult]:
    """Return the pairs of `report` that are not probes."""
    return [pair for pair in report.pairs if not is_probe(pair)]


def find_deciding_call(pair: PairResult) -> CallCounts | None:
    """Return the hard call that the row of `pair` is about, or None if it is about an assertion."""
    return next((call for call in pair.side_effects if pair.example and call.tool == pair.example.check), None)


def format_side_counts(row: Row) -> tuple[str, str]:
    """Return the parent and head counts of `row` as its reason states them, or placeholders if it is a finding."""
    if not isinstance(row, PairResult):
        return _NO_COUNT, _NO_COUNT
    call = find_deciding_call(row)
    if call is None:
        return format_pass_count(row.parent), format_pass_count(row.head)
    if row.reason_code is Reason.RETARGETED_HARD_CALL:
        verb, counts = "retargeted", [PassCount(each.runs - each.passed, each.runs) for each in (row.parent, row.head)]
    else:
        verb = f"called {call.call_count}+ times" if call.call_count > 1 else "called"
        counts = [call.parent, call.head]
    parent, head = (f"{verb} {format_pass_count(count)}" if count.runs else _NO_COUNT for count in counts)
    return parent, head


def format_location(location: Location) -> str:
    if location.end_line > location.start_line:
        return f"{location.path}:{location.start_line}-{location.end_line}"
    return f"{location.path}:{location.start_line}"


def abbreviate_hash(value: str) -> str:
    """Abbreviate a commit SHA or digest as git does. Any other `value`, such as "working tree", is unchanged."""
    return value[:7] if value.isalnum() else value


def format_outcome(outcome: Outcome) -> str:
    """Return the one label of `outcome`, for titles, tables and annotations alike."""
    return _LABEL_BY_OUTCOME.get(outcome) or format_enum_value(outcome)


def format_result(row: Row) -> str:
    """Return the outcome of `row`, and whether it was approved or overridden."""
    outcome = format_outcome(row.outcome)
    if row.approval is None:
        return outcome
    if row.approval.override_reason is None:
        return f"{outcome}, approved"
    return f"{outcome}, overridden"


def format_result_totals(rows: Iterable[Row]) -> str:
    """Return the number of `rows` with each result, in order of first occurrence."""
    row_counts = Counter(format_result(row) for row in rows)
    return " · ".join(f"{result}: {row_count:,}" for result, row_count in row_counts.items())


def format_explanation(row: Row) -> str:
    """Return `row.reason`, its location, and a finding's remedy or which of a pair's inputs a model generated."""
    sentences = [row.reason]
    location = row.location
    # Line 1 denotes the whole file, which `row.id` already identifies.
    if location and location.start_line > 1 and location.path not in row.reason:
        sentences.append(f"See {format_location(location)}.")
    if isinstance(row, PairResult):
        sentences.append(_describe_generated_inputs(row))
    return " ".join(filter(None, [*sentences, describe_remedy(row)]))


def describe_remedy(row: Row) -> str:
    """Return the clients that a finding affects and, unless it is approved, its remedy."""
    if not isinstance(row, Finding):
        return ""
    sentences = [f"Affects {', '.join(row.clients)}."] if row.clients else []
    if row.remedy and not row.approval:
        sentences.append(row.remedy)
    return " ".join(sentences)


def _describe_generated_inputs(pair: PairResult) -> str:
    descriptions = []
    if is_probe(pair):
        descriptions.append("model-written probe")
    elif pair.drafted:
        descriptions.append("model-written task")
    if pair.simulated:
        descriptions.append("a model simulated tool results")
    if not descriptions:
        return ""
    return f"({'; '.join(descriptions).capitalize()}.)"


def format_approval(row: Row) -> str:
    """Return who approved `row`, or who overrode it and why. The result is empty if it has no approval."""
    approval = row.approval
    if approval is None:
        return ""
    if approval.override_reason is None:
        return f"{row.id}: approved by {approval.login}"
    return f"{row.id}: overridden by {approval.login}: “{approval.override_reason}”"


def describe_suggestion(suggestion: Suggestion) -> str:
    location = format_location(suggestion.location)
    return f"Replace {location} with:" if suggestion.replacement else f"Delete {location}."


def format_note(note: Note) -> str:
    return f"{note.text} ({format_location(note.location)})" if note.location else note.text


def format_coverage(report: Report) -> str:
    """Return `report.coverage`, preceded by the caption of the count columns if any pair has counts."""
    if any(pair.head.runs for pair in report.pairs):
        return f"{_PAIRS_CAPTION} {report.coverage}".strip()
    return report.coverage


def list_banners(report: Report) -> list[str]:
    """Return the notices that qualify the verdict of `report`."""
    banners = []
    if report.notice:
        banners.append(report.notice)
    if report.settings.advisory and get_conclusion(report) is Conclusion.NEUTRAL:
        banners.append("Advisory mode: this verdict does not stop a merge.")
    if report.is_static_only:
        banners.append("Only static checks ran: no change was analyzed and no task was replayed.")
    if report.unanalyzed_skills:
        skills = format_list(report.unanalyzed_skills)
        banners.append(f"The changes of {skills} were not analyzed, as the model gave no usable answer.")
    return banners
