import io
import re

import pytest
from rich.console import Console

from bot.report.terminal import print_report
from tests.report.sample_reports import (
    HOSTILE_TEXT,
    SKILL_PATH,
    build_blocked_report,
    build_full_report,
    build_large_report,
    replace_strings,
)


def capture_report(report, **options):
    console = Console(file=io.StringIO(), **{"width": 80, "color_system": None} | options)
    print_report(report, console)
    return console.file.getvalue()


def test_sections_are_printed_in_order_from_headline_to_cost():
    text = capture_report(build_blocked_report())
    expected_order = [
        build_blocked_report().headline,
        f"Look at {SKILL_PATH}:14",
        "- Always show",
        "\nBlocked ",
        "- VAT: 6.71",
        "not a cause",
    ]
    expected_order += ["approved by maintainer", "What to do next", "$0.19"]
    assert sorted(expected_order, key=text.index) == expected_order
    assert "/referee" not in text
    assert "\x1b" not in text


@pytest.mark.parametrize("width", [60, 80, 160])
def test_result_counts_and_id_of_a_pair_are_on_one_line(width):
    assert re.search(
        r"^Blocked +8/8 +0/8 +expense-report/lunch",
        capture_report(build_blocked_report(), width=width),
        re.MULTILINE,
    )


def test_model_output_cannot_inject_escape_sequences():
    text = capture_report(
        replace_strings(build_full_report(), HOSTILE_TEXT), force_terminal=True, color_system="standard", width=600
    )
    plain_text = re.sub(r"\x1b\[[\d;]*m", "", text)
    assert plain_text.replace("\n", "").isprintable()
    assert "<U+001B>[31m" in plain_text
    assert plain_text.count("[bold red]rich[/]") == plain_text.count("rich") > 10
    assert "🎉" not in plain_text


def test_examples_beyond_the_limit_are_counted():
    assert "7 more examples" in capture_report(build_large_report(50))
