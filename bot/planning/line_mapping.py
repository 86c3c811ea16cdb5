"""Conversion of locations in the merge result to lines of the pull request's own commit, which GitHub displays."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from bot.domain.changes import ChangeResult
from bot.domain.errors import UnreadableError
from bot.domain.files import Location
from bot.domain.plan import Note
from bot.domain.report import PairResult, Report
from bot.domain.rows import Finding
from bot.git.revisions import Revisions
from bot.planning.patches import diff_lines, split_normalized_lines


def translate_report(revisions: Revisions, report: Report) -> Report:
    """Return `report` with the locations of the head commit. A suggestion on lines of the base is dropped."""
    if revisions.unmerged_head_tree is None:
        return report

    @cache
    def translate(location: Location) -> Location:
        return translate_location(revisions, location) or Location(location.path)

    def translate_all[T: (PairResult, Finding, Note, ChangeResult)](items: Iterable[T]) -> tuple[T, ...]:
        return tuple(replace(item, location=translate(item.location)) if item.location else item for item in items)

    ablation_rows = []
    for row in report.ablation:
        hunk = replace(row.hunk, location=translate(row.hunk.location))
        ablation_rows.append(replace(row, hunk=hunk, co_dropped=tuple(map(translate, row.co_dropped))))
    suggestions = []
    for suggestion in report.suggestions:
        if location := translate_location(revisions, suggestion.location):
            suggestions.append(replace(suggestion, location=location))
    return replace(
        report,
        pairs=translate_all(report.pairs),
        findings=translate_all(report.findings),
        notes=translate_all(report.notes),
        changes=translate_all(report.changes),
        ablation=tuple(ablation_rows),
        suggestions=tuple(suggestions),
    )


def translate_location(revisions: Revisions, location: Location) -> Location | None:
    """Return the lines of the head commit that equal `location`, or None if the base has changed one of them."""
    if revisions.unmerged_head_tree is None:
        return location
    try:
        merged_file = revisions.get_tree(revisions.head).read_file(location.path)
    except UnreadableError:
        return location
    try:
        head_file = revisions.unmerged_head_tree.read_file(location.path)
    except UnreadableError:
        return None
    offset = 0
    for merged_range, head_range in diff_lines(split_normalized_lines(merged_file), split_normalized_lines(head_file)):
        if merged_range.stop < location.start_line:
            offset += len(head_range) - len(merged_range)
        elif merged_range.start < location.end_line:
            return None
    return Location(location.path, location.start_line + offset, location.end_line + offset)
