"""Check run annotations for the source lines that a report references."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.domain.changes import ChangeStatus
from bot.domain.check_runs import Annotation, AnnotationLevel
from bot.domain.files import Location
from bot.domain.outcomes import Outcome, Verdict
from bot.domain.report import AblationRow, Report
from bot.report import ablation_labels, labels
from bot.report.diff_excerpts import format_hunk_diff
from bot.text.sanitization import escape_control_characters, sanitize_line
from bot.text.truncation import truncate_to_length

# GitHub's limit for one request. Further requests append, so retrying one would create duplicates.
_MAX_ANNOTATIONS = 50
_MAX_TITLE_LENGTH = 255
_MAX_MESSAGE_LENGTH = 4000  # characters, so well within GitHub's limit of 64 KB

# In descending order of severity.
_LEVEL_BY_VERDICT: dict[Verdict, AnnotationLevel] = {
    Verdict.BLOCK: "failure",
    Verdict.WARN: "warning",
    Verdict.PASS: "notice",
}


@dataclass(frozen=True)
class _AnnotationKey:
    location: Location
    verdict: Verdict
    title: str


def build_annotations(report: Report) -> tuple[Annotation, ...]:
    """Return the annotations of `report`, most severe first.

    Messages with the same location, level and title are merged into one annotation.
    """
    messages_by_key: dict[_AnnotationKey, list[str]] = {}
    for key, message in _iter_messages(report):
        path = key.location.path
        if path and escape_control_characters(path) == path:
            messages_by_key.setdefault(key, []).append(message)
    verdict_order = list(_LEVEL_BY_VERDICT)
    keys = sorted(messages_by_key, key=lambda key: verdict_order.index(key.verdict))
    return tuple(_build_annotation(key, messages_by_key[key]) for key in keys[:_MAX_ANNOTATIONS])


def _iter_messages(report: Report) -> Iterator[tuple[_AnnotationKey, str]]:
    for ablation_row in ablation_labels.find_regressing_hunks(report):
        key = _AnnotationKey(ablation_row.hunk.location, report.verdict, "Replays do worse with this hunk")
        yield key, _format_hunk_message(ablation_row)
    for row in report.rows:
        if row.location and labels.needs_attention(row):
            title = f"{labels.format_result(row)}: {labels.format_enum_value(row.reason_code).lower()}"
            yield (
                _AnnotationKey(row.location, row.verdict, title),
                f"{row.id}: {row.reason} {labels.describe_remedy(row)}".rstrip(),
            )
    for change in report.changes:
        if change.status is ChangeStatus.UNTESTED:
            key = _AnnotationKey(change.location, Verdict.PASS, labels.format_outcome(Outcome.NOT_TESTED))
            yield key, f"{change.summary}. {change.remark}".rstrip()
    for note in report.notes:
        if note.location:
            yield _AnnotationKey(note.location, Verdict.PASS, "Note"), note.text


def _format_hunk_message(row: AblationRow) -> str:
    return "\n".join([ablation_labels.describe_ablation_counts(row), *format_hunk_diff(row.hunk)])


def _build_annotation(key: _AnnotationKey, messages: list[str]) -> Annotation:
    start_line = max(1, key.location.start_line)
    message = "\n".join(dict.fromkeys(messages))
    return Annotation(
        path=key.location.path,
        start_line=start_line,
        end_line=max(start_line, key.location.end_line),
        level=_LEVEL_BY_VERDICT[key.verdict],
        title=sanitize_line(key.title, _MAX_TITLE_LENGTH),
        message=truncate_to_length(escape_control_characters(message), _MAX_MESSAGE_LENGTH),
    )
