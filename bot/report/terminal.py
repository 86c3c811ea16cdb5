"""Render a report on a terminal. All strings are wrapped in `Text`, so rich parses no markup or emoji codes in them."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from bot.domain.changes import Suggestion
from bot.domain.outcomes import Outcome, Verdict
from bot.domain.report import AblationRow, PairResult, ReplayExample, Report
from bot.domain.rows import Row
from bot.report import ablation_labels, change_labels, cost_labels, evidence_labels, labels
from bot.report.change_labels import ChangeRow
from bot.report.diff_excerpts import format_hunk_diff, format_replay_diff
from bot.report.next_steps import list_next_steps
from bot.text.phrases import format_count
from bot.text.sanitization import escape_control_characters, sanitize_line
from bot.text.truncation import truncate_to_length

_MAX_EXAMPLES = 3  # more would scroll the result table off the screen
_MAX_LINE_LENGTH = 2000
_MAX_DIFF_LINE_LENGTH = 400

_COLOR_BY_VERDICT = {Verdict.BLOCK: "red", Verdict.WARN: "yellow", Verdict.PASS: "green"}
_COLOR_BY_DIFF_PREFIX = {"-": "red", "+": "green", "@": "cyan"}

type _Section = Sequence[RenderableType]


def print_report(report: Report, console: Console) -> None:
    console.print(_build_text(report.headline, f"bold {_COLOR_BY_VERDICT[report.verdict]}"), soft_wrap=True)
    for banner in labels.list_banners(report):
        console.print(_build_text(banner, "italic"), soft_wrap=True)
    for section in _iter_sections(report):
        console.print()
        for renderable in section:
            # Soft wrapping inserts no newlines, so a long path or message can be copied and searched intact.
            console.print(renderable, soft_wrap=isinstance(renderable, Text))


def _iter_sections(report: Report) -> Iterator[_Section]:
    rows = report.rows
    yield from _iter_change_sections(report)
    for ablation_row in ablation_labels.find_regressing_hunks(report):
        yield _build_hunk_section(ablation_row)
    if rows:
        yield [_build_table(("Result", "Parent", "Head", "Pair, and why"), map(_build_result_cells, rows))]
    yield from _iter_example_sections(report)
    if report.ablation:
        titles = ("With", "Without", "Hunk, and observed change")
        table = _build_table(titles, map(_build_ablation_cells, report.ablation))
        yield [table, _build_text(ablation_labels.ABLATION_CAPTION, "dim")]
    yield from map(_build_suggestion_section, report.suggestions)

    items_by_title = {
        "Proposed eval cases (--format markdown prints the files)": [
            f"{change_labels.describe_proposed_evals(proposal)}: {proposal.path}" for proposal in report.proposed_evals
        ],
        "Notes": [labels.format_note(note) for note in report.notes],
        "Approvals": [labels.format_approval(row) for row in rows if row.approval],
        "What to do next": [step.text for step in list_next_steps(report, on_github=False)],
    }
    for title, items in items_by_title.items():
        if items:
            yield [_build_text(title, "bold"), *(_build_text(f"- {item}") for item in items)]

    footer = " · ".join(cost_labels.list_cost_phrases(report) + cost_labels.list_policy_phrases(report))
    yield [_build_text(line, "dim") for line in (labels.format_coverage(report), footer) if line]


def _iter_change_sections(report: Report) -> Iterator[_Section]:
    if change_rows := change_labels.list_change_rows(report):
        yield [_build_table(("Result", "Parent", "Head", "Change"), map(_build_change_cells, change_rows))]
    lines = [change_labels.describe_changes(report), change_labels.describe_improvements(report)]
    if texts := [_build_text(line) for line in lines + cost_labels.list_footprint_lines(report) if line]:
        yield texts


def _build_change_cells(row: ChangeRow) -> list[Text]:
    change = row.change
    color = _COLOR_BY_VERDICT[row.verdict] if change.is_tested or change.finding_id else ""
    return [
        _build_text(row.result, f"bold {color}" if row.is_prominent else color),
        _build_text(labels.format_pass_count(change.parent)),
        _build_text(labels.format_pass_count(change.head)),
        _build_titled_cell(row.title, f"{row.explanation} See {labels.format_location(change.location)}."),
    ]


def _build_suggestion_section(suggestion: Suggestion) -> _Section:
    heading = _build_text(f"{suggestion.message} {labels.describe_suggestion(suggestion)}")
    lines = [_build_diff_line(f"+ {line}") for line in suggestion.replacement.splitlines()]
    return [_build_text("Suggestion", "bold"), heading, *lines]


def _build_hunk_section(row: AblationRow) -> _Section:
    location = _build_text(f"Look at {labels.format_location(row.hunk.location)}", "bold")
    heading = Text.assemble(location, ". ", _build_text(ablation_labels.describe_ablation_counts(row)))
    return [heading, *map(_build_diff_line, format_hunk_diff(row.hunk))]


def _iter_example_sections(report: Report) -> Iterator[_Section]:
    pairs = [pair for pair in report.pairs if labels.needs_attention(pair) or pair.outcome is Outcome.CHANGED]
    examples = [(pair, pair.example) for pair in pairs if pair.example]
    for pair, example in examples[:_MAX_EXAMPLES]:
        yield _build_example_section(pair, example)
    omitted_count = len(examples) - _MAX_EXAMPLES
    if omitted_count > 0:
        yield [_build_text(f"{format_count(omitted_count, 'more example')}: write them with --html FILE.", "dim")]


def _build_example_section(pair: PairResult, example: ReplayExample) -> _Section:
    lines = [_build_text(f"{labels.format_result(pair)}: {pair.id}", "bold")]
    for label, text in evidence_labels.list_example_fields(pair):
        lines.append(_build_text(f"{label}: {text}"))
    diff_lines = format_replay_diff(example)
    if diff_lines:
        lines.append(_build_text(evidence_labels.format_diff_legend(pair), "dim"))
        lines.extend(map(_build_diff_line, diff_lines))
    return lines


def _build_table(titles: Sequence[str], rows: Iterable[Iterable[Text]]) -> Table:
    """Return a table in which only the last column wraps, taking the remaining width."""
    columns = [Column(title, no_wrap=True) for title in titles[:-1]]
    columns.append(Column(titles[-1], overflow="fold"))
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row)
    return table


def _build_result_cells(row: Row) -> list[Text]:
    parent_count, head_count = labels.format_side_counts(row)
    return [
        _build_text(labels.format_result(row), _COLOR_BY_VERDICT[row.verdict]),
        _build_text(parent_count),
        _build_text(head_count),
        _build_titled_cell(row.id, labels.format_explanation(row)),
    ]


def _build_ablation_cells(row: AblationRow) -> list[Text]:
    cells = ablation_labels.format_ablation_cells(row)
    details = " · ".join(filter(None, [cells.observed_change, cells.pair_ids, cells.commits]))
    return [_build_text(cells.with_hunk), _build_text(cells.without_hunk), _build_titled_cell(cells.location, details)]


def _build_titled_cell(title: str, body: str) -> Text:
    return Text("\n").join([_build_text(title, "bold"), _build_text(body)])


def _build_diff_line(line: str) -> Text:
    sanitized_line = truncate_to_length(escape_control_characters(line), _MAX_DIFF_LINE_LENGTH)
    return Text(f"  {sanitized_line}", _COLOR_BY_DIFF_PREFIX.get(line[0], ""))


def _build_text(text: str, style: str = "") -> Text:
    return Text(sanitize_line(text, _MAX_LINE_LENGTH), style)
