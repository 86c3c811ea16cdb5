"""Render a report as Markdown, for a check run or for the command line."""

import sys
from collections.abc import Sequence
from urllib.parse import quote

from bot.domain.changes import Suggestion
from bot.domain.check_runs import CheckOutput
from bot.domain.outcomes import Outcome, Verdict
from bot.domain.report import AblationRow, PairResult, Report
from bot.domain.rows import Row
from bot.report import ablation_labels, cost_labels, evidence_labels, labels
from bot.report.diff_excerpts import format_hunk_diff, format_replay_diff
from bot.report.gfm import (
    DETAILS_END,
    escape_markdown,
    format_code_block,
    format_details_start,
    format_html_code,
    format_table_header,
    format_table_row,
    format_verbatim_block,
)
from bot.report.headline import MAX_HEADLINE_LENGTH
from bot.report.layout import Section, TruncatableList, join_sections
from bot.report.markdown_changes import build_change_sections, build_proposal_sections
from bot.report.markdown_tables import MAX_NAME_LENGTH, build_result_tables, escape_sentence
from bot.report.next_steps import NextStep, list_next_steps
from bot.text.phrases import format_count
from bot.text.sanitization import escape_control_characters, sanitize_line

_MAX_FIELD_BYTES = 65_535  # GitHub documents this limit in characters but counts bytes (github/docs#35252)
_MAX_COMMENT_BYTES = 60_000  # GitHub accepts 65,536 characters; the caller adds a marker
_MAX_SUMMARY_HUNKS = 2
_MAX_CHECKS_PER_PAIR = 8


def render_check_output(report: Report, details_url: str | None = None) -> CheckOutput:
    """Render `report` within GitHub's size limits, with a link to `details_url` if it is given."""
    summary_sections = [
        *_build_summary_sections(report, report.rows, on_github=True),
        *_build_coverage_sections(report),
        _format_footer(report, details_url),
    ]
    if len(report.headline) > MAX_HEADLINE_LENGTH:
        summary_sections.insert(0, escape_markdown(report.headline))
    return CheckOutput(
        title=sanitize_line(report.headline, MAX_HEADLINE_LENGTH),
        summary=join_sections(summary_sections, _MAX_FIELD_BYTES),
        text=join_sections(_build_detail_sections(report, _MAX_CHECKS_PER_PAIR), _MAX_FIELD_BYTES),
    )


def render_summary_comment(report: Report, details_url: str | None = None) -> str:
    """Render the body of the pull request's summary comment, with a link to `details_url` if it is given.

    Of the rows, it has only those that stop the pull request and are not in the table of changes.
    """
    change_finding_ids = {change.finding_id for change in report.changes}
    rows = [row for row in report.rows if labels.needs_attention(row) and row.id not in change_finding_ids]
    sections = [
        f"### {escape_markdown(report.headline)}",
        *_build_summary_sections(report, rows, on_github=True),
        _format_footer(report, details_url),
    ]
    return join_sections(sections, _MAX_COMMENT_BYTES)


def render_suggestion(suggestion: Suggestion) -> str:
    """Render the body of a review comment that offers `suggestion` on the lines at `suggestion.location`.

    A replacement that cannot be shown exactly, such as one with invisible characters, is not offered.
    """
    replacement = suggestion.replacement.replace("\r\n", "\n")
    block = format_verbatim_block(replacement, "suggestion")
    if not block or escape_control_characters(replacement) != replacement:
        return escape_sentence(suggestion.message)
    return f"{escape_sentence(suggestion.message)} This suggestion restores the parent's text.\n\n{block}"


def render_markdown(report: Report) -> str:
    """Render `report` with no size limit and no `/referee` commands."""
    sections = [
        f"## {escape_markdown(report.headline)}",
        *_build_summary_sections(report, report.rows, on_github=False),
        *_build_coverage_sections(report),
        *_build_detail_sections(report, sys.maxsize),
        _format_footer(report),
    ]
    return join_sections(sections, sys.maxsize) + "\n"


def _build_summary_sections(report: Report, rows: Sequence[Row], *, on_github: bool) -> list[Section]:
    sections: list[Section] = [f"> {escape_sentence(banner)}" for banner in labels.list_banners(report)]
    sections += build_change_sections(report)
    sections += _format_regressing_hunks(report)
    sections += build_result_tables(rows)

    steps = list_next_steps(report, on_github=on_github)
    if steps:
        sections.append("### What to do next\n\n" + "".join(map(_format_next_step, steps)))

    approvals = [_format_list_item(labels.format_approval(row)) for row in report.rows if row.approval]
    sections.append(TruncatableList("approval", approvals, prefix="### Approvals\n\n"))
    return sections


def _build_coverage_sections(report: Report) -> list[str]:
    coverage = escape_sentence(labels.format_coverage(report))
    return [f"### Coverage\n\n{coverage}"] if coverage else []


def _build_detail_sections(report: Report, max_checks: int) -> list[Section]:
    examples = [_format_evidence(pair, max_checks) for pair in report.pairs if _should_show_evidence(pair)]
    ablation_rows = [_format_ablation_row(row) for row in report.ablation]
    notes = [_format_list_item(labels.format_note(note)) for note in report.notes]
    return [
        TruncatableList("example", examples, prefix="### Evidence\n\n"),
        TruncatableList(
            "hunk",
            ablation_rows,
            prefix=f"### Ablation\n\n{format_table_header(*ablation_labels.ABLATION_COLUMNS)}",
            suffix=f"\n{ablation_labels.ABLATION_CAPTION}\n",
        ),
        *build_proposal_sections(report),
        TruncatableList("note", notes, prefix="### Notes\n\n"),
    ]


def _format_footer(report: Report, details_url: str | None = None) -> str:
    phrases = cost_labels.list_cost_phrases(report)
    phrases += [escape_markdown(phrase, MAX_NAME_LENGTH) for phrase in cost_labels.list_policy_phrases(report)]
    if details_url:
        phrases.append(f"[full report]({quote(details_url, safe=':/?&=%#')})")
    return " · ".join(phrases)


def _format_regressing_hunks(report: Report) -> list[Section]:
    rows = ablation_labels.find_regressing_hunks(report)
    sections: list[Section] = []
    for row in rows[:_MAX_SUMMARY_HUNKS]:
        location = escape_markdown(f"`{labels.format_location(row.hunk.location)}`", 2 * MAX_NAME_LENGTH)
        counts = escape_sentence(ablation_labels.describe_ablation_counts(row))
        diff = format_code_block(format_hunk_diff(row.hunk), "diff")
        sections.append(TruncatableList("hunk", [f"**Look at** {location}. {counts}\n\n{diff}"]))
    omitted_count = len(rows) - _MAX_SUMMARY_HUNKS
    if omitted_count > 0:
        sections.append(f"Ablation, below, points to {format_count(omitted_count, 'more hunk')}.")
    return sections


def _format_next_step(step: NextStep) -> str:
    item = _format_list_item(step.text)
    if step.command:
        for line in format_code_block([step.command]).split("\n"):
            item += f"  {line}\n"
    return item


def _format_ablation_row(row: AblationRow) -> str:
    return format_table_row(*map(escape_sentence, ablation_labels.format_ablation_cells(row)))


def _should_show_evidence(pair: PairResult) -> bool:
    """Return whether `pair` has evidence for a changed behavior or a non-passing outcome, even an approved one."""
    is_notable = pair.outcome is Outcome.CHANGED or pair.outcome.verdict is not Verdict.PASS
    return is_notable and bool(pair.example or pair.checks or pair.side_effects)


def _format_evidence(pair: PairResult, max_checks: int) -> str:
    """Return a collapsed section with the example replays and the count table of `pair`."""
    fields = [f"- **{label}:** {escape_sentence(text)}\n" for label, text in evidence_labels.list_example_fields(pair)]
    blocks = ["".join(fields)]
    if pair.example:
        diff_lines = format_replay_diff(pair.example)
        if diff_lines:
            blocks += [evidence_labels.format_diff_legend(pair), format_code_block(diff_lines, "diff")]
    blocks.append(_build_count_table(pair).render_items(max_checks))
    body = "\n\n".join(block.strip("\n") for block in blocks if block)
    summary = f"{labels.format_result(pair)}: {format_html_code(pair.id)}"
    return f"{format_details_start(summary)}{body}\n{DETAILS_END}\n"


def _build_count_table(pair: PairResult) -> TruncatableList:
    table_rows = []
    for counts in evidence_labels.list_labeled_counts(pair):
        parent_count = labels.format_pass_count(counts.parent)
        head_count = labels.format_pass_count(counts.head)
        table_rows.append(format_table_row(escape_sentence(counts.label), parent_count, head_count))
    return TruncatableList("check", table_rows, prefix=format_table_header(*evidence_labels.COUNT_COLUMNS))


def _format_list_item(text: str) -> str:
    return f"- {escape_sentence(text)}\n"
