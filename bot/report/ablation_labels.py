"""Plain-text labels and sentences for the results of ablation, which all output formats share."""

from typing import NamedTuple

from bot.domain.report import AblationEffect, AblationRow, Report
from bot.report.labels import abbreviate_hash, format_enum_value, format_location, format_pass_count
from bot.text.phrases import format_count, format_list

ABLATION_COLUMNS = ("Hunk", "Observed change", "With", "Without", "Pairs that differ", "Commits")
ABLATION_CAPTION = (
    "Replays that passed with each hunk and without it. This is an observed change, not a cause; "
    "interactions between hunks are not measured."
)


class AblationCells(NamedTuple):
    """A table row under ABLATION_COLUMNS."""

    location: str
    observed_change: str
    with_hunk: str
    without_hunk: str
    pair_ids: str
    commits: str


def find_regressing_hunks(report: Report) -> list[AblationRow]:
    """Return the rows of `report.ablation` whose pass rate is lower with the hunk than without it."""
    return [row for row in report.ablation if row.observed_change is AblationEffect.LOWER_WITH_EDIT]


def describe_ablation_counts(row: AblationRow) -> str:
    """Return the counts of `row`, and the pairs that its hunk affects."""
    sentence = (
        f"{row.with_hunk.passed} of {format_count(row.with_hunk.runs, 'replay')} passed with this hunk, "
        f"and {row.without_hunk.passed} of {row.without_hunk.runs} without it."
    )
    return f"{sentence} It affects {format_list(row.pair_ids)}." if row.pair_ids else sentence


def format_ablation_cells(row: AblationRow) -> AblationCells:
    return AblationCells(
        location=format_location(row.hunk.location),
        observed_change=_describe_observed_change(row),
        with_hunk=format_pass_count(row.with_hunk),
        without_hunk=format_pass_count(row.without_hunk),
        pair_ids=format_list(row.pair_ids),
        commits=format_list(map(abbreviate_hash, row.hunk.commits)),
    )


def _describe_observed_change(row: AblationRow) -> str:
    clauses = [format_enum_value(row.observed_change)]
    if row.observed_change is AblationEffect.NO_CHANGE and not row.with_hunk.runs:
        clauses.append("the agent sees the same without it")
    if row.group_size > 1:
        clauses.append(f"left out in a group of {row.group_size}")
    if row.co_dropped:
        clauses.append(f"dropped with it: {format_list(map(format_location, row.co_dropped))}")
    return "; ".join(clauses)
