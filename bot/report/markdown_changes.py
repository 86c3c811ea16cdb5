"""The Markdown sections on a report's changes: their table, the footprint, suggestions and proposed eval cases."""

from bot.domain.changes import ProposedEvals, Suggestion
from bot.domain.report import Report
from bot.report import change_labels, labels
from bot.report.change_labels import ChangeRow
from bot.report.cost_labels import list_footprint_lines
from bot.report.gfm import (
    DETAILS_END,
    escape_markdown,
    format_details_start,
    format_html_code,
    format_table_header,
    format_table_row,
    format_verbatim_block,
)
from bot.report.layout import Section, TruncatableList
from bot.report.markdown_tables import escape_sentence, format_result_cell, split_table
from bot.text.sanitization import escape_control_characters

_MAX_EXPANDED_CHANGES = 10
_MAX_LOCATION_LENGTH = 320
_MAX_FOOTPRINT_LINE_LENGTH = 300


def build_change_sections(report: Report) -> list[Section]:
    table_rows = [_format_change_row(row) for row in change_labels.list_change_rows(report)]
    header = format_table_header(*change_labels.CHANGE_COLUMNS)
    return [
        *split_table("change", header, table_rows, _MAX_EXPANDED_CHANGES),
        escape_sentence(change_labels.describe_changes(report)),
        escape_sentence(change_labels.describe_improvements(report)),
        *(escape_markdown(line, _MAX_FOOTPRINT_LINE_LENGTH) for line in list_footprint_lines(report)),
    ]


def build_proposal_sections(report: Report) -> list[Section]:
    suggestions = [_format_suggestion(suggestion) for suggestion in report.suggestions]
    proposals = [_format_proposed_evals(proposal) for proposal in report.proposed_evals]
    return [
        TruncatableList("suggestion", suggestions, prefix="### Suggestions\n\n"),
        TruncatableList("eval file", proposals, prefix="### Proposed eval cases\n\n"),
    ]


def _format_change_row(row: ChangeRow) -> str:
    title = escape_sentence(row.title)
    location = escape_markdown(labels.format_location(row.change.location), _MAX_LOCATION_LENGTH)
    result = format_result_cell(row.result, row.verdict, is_bold=row.is_prominent)
    return format_table_row(
        f"{title} ({location})",
        labels.format_pass_count(row.change.parent),
        labels.format_pass_count(row.change.head),
        f"{result}. {escape_sentence(row.explanation)}".rstrip(),
    )


def _format_suggestion(suggestion: Suggestion) -> str:
    blocks = [escape_sentence(f"{suggestion.message} {labels.describe_suggestion(suggestion)}")]
    if suggestion.replacement:
        blocks.append(format_verbatim_block(escape_control_characters(suggestion.replacement), "text"))
    return "\n\n".join(blocks) + "\n\n"


def _format_proposed_evals(proposal: ProposedEvals) -> str:
    sentence = escape_sentence(f"{change_labels.describe_proposed_evals(proposal)}:")
    block = format_verbatim_block(escape_control_characters(proposal.content), "json")
    return f"{sentence}\n\n{format_details_start(format_html_code(proposal.path))}{block}\n{DETAILS_END}\n"
