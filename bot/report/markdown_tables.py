"""The Markdown table of a report's rows, and the parts that it shares with the table of changes."""

from collections.abc import Sequence

from bot.domain.outcomes import Outcome, Verdict
from bot.domain.rows import Row
from bot.report import labels
from bot.report.gfm import DETAILS_END, escape_markdown, format_details_start, format_table_header, format_table_row
from bot.report.layout import TruncatableList
from bot.text.phrases import format_count

MAX_NAME_LENGTH = 160
_MAX_SENTENCE_LENGTH = 1000
_MAX_EXPANDED_ROWS = 12  # further rows are collapsed, so that the next steps are visible without scrolling

_RESULT_TABLE_HEADER = format_table_header("Pair", "Result", "Parent", "Head", "Why")
_ICON_BY_VERDICT = {Verdict.BLOCK: "❌", Verdict.WARN: "⚠️"}


def escape_sentence(text: str) -> str:
    return escape_markdown(text, _MAX_SENTENCE_LENGTH)


def build_result_tables(rows: Sequence[Row]) -> list[TruncatableList]:
    """Split `rows` into an expanded and a collapsed table. Either can be empty."""
    expanded_count = len(rows)
    if expanded_count > _MAX_EXPANDED_ROWS:
        changed_count = sum(row.outcome is not Outcome.SAME for row in rows)
        expanded_count = min(changed_count, _MAX_EXPANDED_ROWS)
    totals = f" ({labels.format_result_totals(rows[expanded_count:])})"
    return split_table("row", _RESULT_TABLE_HEADER, [_format_result_row(row) for row in rows], expanded_count, totals)


def split_table(
    noun: str, header: str, table_rows: Sequence[str], expanded_count: int, summary_suffix: str = ""
) -> list[TruncatableList]:
    """Return a table of the first `expanded_count` of `table_rows`, and a collapsed table of the others."""
    collapsed_rows = table_rows[expanded_count:]
    summary = format_count(len(collapsed_rows), f"more {noun}" if expanded_count else noun) + summary_suffix
    return [
        TruncatableList(noun, table_rows[:expanded_count], prefix=header),
        TruncatableList(noun, collapsed_rows, prefix=format_details_start(summary) + header, suffix=DETAILS_END),
    ]


def format_result_cell(result: str, verdict: Verdict, *, is_bold: bool = False) -> str:
    if verdict is not Verdict.PASS:
        return f"{_ICON_BY_VERDICT[verdict]}\N{NO-BREAK SPACE}**{result}**"
    return f"**{result}**" if is_bold else result


def _format_result_row(row: Row) -> str:
    return format_table_row(
        escape_markdown(row.id, MAX_NAME_LENGTH),
        format_result_cell(labels.format_result(row), row.verdict),
        *labels.format_side_counts(row),
        escape_sentence(labels.format_explanation(row)),
    )
