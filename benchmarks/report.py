"""Measure the rendering time and size of each output for 50 and 500 pairs. The time should scale linearly."""

import io
import timeit
from collections.abc import Callable, Mapping
from functools import partial

from rich.console import Console

from bot.domain.counts import PassCount
from bot.domain.files import Location
from bot.domain.outcomes import DecidedBy, Outcome, Reason, Verdict
from bot.domain.plan import Origin
from bot.domain.replays import Call, Transcript
from bot.domain.report import CheckCounts, PairResult, ReplayExample, Report
from bot.report.annotations import build_annotations
from bot.report.html import render_html_page
from bot.report.json import render_json
from bot.report.markdown import render_check_output, render_markdown
from bot.report.terminal import print_report
from bot.storage.schemas import deserialize_report, serialize_value

SMALL_PAIR_COUNT = 50
LARGE_PAIR_COUNT = 500


def generate_report(pair_count: int) -> Report:
    """Return a report in which a fifth of the `pair_count` pairs regressed, each with two example transcripts."""
    results = tuple(_generate_pair_result(index, is_regression=index < pair_count // 5) for index in range(pair_count))
    return Report(Verdict.BLOCK, "Blocked", results)


def _generate_pair_result(index: int, is_regression: bool) -> PairResult:
    if is_regression:
        outcome, reason_code = Outcome.REGRESSION, Reason.CHECK_BROKEN
        reason = 'Fails "check 0" in 8 of 8 replays with this edit.'
        parent, head = PassCount(8, 8), PassCount(0, 8)
        transcripts = _generate_transcript("a"), _generate_transcript("b")
        example = ReplayExample("Do the task.", "check 0", "A quotation.", *transcripts)
    else:
        outcome, reason_code = Outcome.SAME, Reason.PASSED
        reason = "Passed; no control was needed."
        parent, head = PassCount(), PassCount(1, 1)
        example = None
    return PairResult(
        id=f"skill-{index // 10}/task-{index}",
        key=f"{index:032x}",
        outcome=outcome,
        decided_by=DecidedBy.CONTROL,
        reason_code=reason_code,
        reason=reason,
        policy_digest="policy",
        parent=parent,
        head=head,
        parent_strip=(True,) * parent.runs,
        head_strip=(not is_regression,) * head.runs,
        checks=tuple(CheckCounts(str(number), f"check {number}", Origin.BASE, parent, head) for number in range(5)),
        location=Location(f"skill-{index // 10}/SKILL.md"),
        example=example,
    )


def _generate_transcript(marker: str) -> Transcript:
    """Return a transcript with 5 calls and 40 lines of output, most of which contain `marker`."""
    file_text = "A line of the file.\n" * 20
    calls = tuple(Call("bash", f'{{"command": "cat {marker}-{index}.md"}}', file_text) for index in range(5))
    lines = [f"Line {index} of the answer, {marker if index % 9 else ''}." for index in range(40)]
    return Transcript(calls, "\n".join(lines))


def _render_check_text(report: Report) -> str:
    output = render_check_output(report)
    return output.summary + output.text


def _render_annotation_text(report: Report) -> str:
    return "".join(annotation.message for annotation in build_annotations(report))


def _render_terminal_text(report: Report) -> str:
    buffer = io.StringIO()
    print_report(report, Console(file=buffer, width=100))
    return buffer.getvalue()


def _round_trip_report(report: Report) -> str:
    serialized_report = serialize_value(report)
    deserialize_report(serialized_report)
    return serialized_report


RENDERERS: Mapping[str, Callable[[Report], str]] = {
    "check": _render_check_text,
    "annotations": _render_annotation_text,
    "markdown": render_markdown,
    "terminal": _render_terminal_text,
    "page": render_html_page,
    "json": render_json,
    "serialize and deserialize": _round_trip_report,
}


def _measure_milliseconds(render_report: Callable[[Report], str], report: Report) -> float:
    return min(timeit.repeat(partial(render_report, report), number=1, repeat=5)) * 1000


def main() -> None:
    small_report = generate_report(SMALL_PAIR_COUNT)
    large_report = generate_report(LARGE_PAIR_COUNT)
    print(
        f"| Output | {SMALL_PAIR_COUNT} pairs, ms | {LARGE_PAIR_COUNT} pairs, ms | Ratio "
        f"| {LARGE_PAIR_COUNT} pairs, kB |"
    )
    print("|---|---|---|---|---|")
    for name, render_report in RENDERERS.items():
        small_ms = _measure_milliseconds(render_report, small_report)
        large_ms = _measure_milliseconds(render_report, large_report)
        kilobytes = len(render_report(large_report).encode()) / 1000
        print(f"| {name} | {small_ms:.1f} | {large_ms:.1f} | {large_ms / small_ms:.1f} | {kilobytes:.0f} |")


if __name__ == "__main__":
    main()
