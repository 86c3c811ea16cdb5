"""The changes of a report, in each output format but the page."""

import json
from dataclasses import replace

import pytest

from bot.domain.changes import Suggestion
from bot.domain.files import Location
from bot.domain.rows import Approval
from bot.report.annotations import build_annotations
from bot.report.builder import update_verdict
from bot.report.json import render_json
from bot.report.markdown import render_check_output, render_markdown, render_suggestion, render_summary_comment
from tests.report.rendered_markdown import RenderedMarkdown
from tests.report.sample_reports import (
    APPROVAL_CODE,
    SKILL_PATH,
    build_footprint,
    build_full_report,
    build_lost_rule_report,
    replace_strings,
)
from tests.report.test_terminal import capture_report

REPORT = build_lost_rule_report()
SAME_RESULT = "Same. The rule was {}, and no difference was shown on this model."


def test_check_starts_with_the_changes_and_lists_a_removed_rule_before_harmless_ones():
    changes, pairs = RenderedMarkdown(render_check_output(REPORT).summary).tables
    assert changes[0] == [
        f"Asks before it sends the report ({SKILL_PATH}:41)",
        "7/7",
        "0/7",
        "⚠️ Held. No longer asks before it sends the report. The description does not say so.",
    ]
    assert [cells[-1] for cells in changes[1:]] == [
        SAME_RESULT.format("removed"),
        "Effective. The new rule takes effect.",
        SAME_RESULT.format("rewritten"),
        "Not tested. It is past the review's budget.",
    ]
    assert len(pairs) == len(REPORT.rows)


@pytest.mark.parametrize(
    "render_text",
    [lambda report: RenderedMarkdown(render_markdown(report)).text, lambda report: capture_report(report, width=200)],
    ids=["markdown", "terminal"],
)
def test_sections_are_in_order_from_behavior_to_evidence(render_text):
    text = render_text(REPORT)
    expected_order = [
        "Asks before it sends the report",
        "4 of 5 changes tested. ",
        "Not counted: 1 editorial change.",
        "Improved: expense-report/taxi.",
        "Footprint of expense-report: 3,900 → 2,400 tokens (-38%) · 5,200 → 3,300 tokens per replay",
        "expense-report/mileage",
        "It sends the report without a question.",
        "- user: Yes, send it.",
        f"Replace {SKILL_PATH}:41 with:",
        "evals/probes.json",
    ]
    assert sorted(expected_order, key=text.index) == expected_order
    assert "--description file: “No longer asks before it sends the report.”" in text.replace("`", "")


def test_an_approved_change_says_so_and_needs_no_next_step():
    approved = update_verdict(replace(REPORT, findings=(replace(REPORT.findings[0], approval=Approval("", "a")),)))
    page = RenderedMarkdown(render_check_output(approved).summary)
    assert approved.headline == "Passed with 1 hold approved (4 of 5 changes tested)"
    assert page.rows[0][-1].startswith("Held, approved.")
    assert "What to do next" not in page.text


def test_untested_lines_are_annotated():
    hold, untested = build_annotations(REPORT)
    assert (hold.level, hold.start_line) == ("warning", 41)
    assert (untested.level, untested.title, untested.start_line) == ("notice", "Not tested", 30)
    assert untested.message == "Rounds the total to 2 decimals. It is past the review's budget."


def test_json_has_the_changes_the_footprint_and_the_proposals():
    document = json.loads(render_json(REPORT))
    expected_change = {
        "skill": "expense-report",
        "path": SKILL_PATH,
        "start_line": 41,
        "end_line": 41,
        "kind": "removed",
        "summary": "No longer asks before it sends the report",
        "status": "undeclared",
        "pairs": ["expense-report/probe-1"],
    }
    assert document["changes"][0].items() >= expected_change.items()
    assert document["changes"][-1]["status"] == "editorial"
    expected_side = {"description_tokens": 0, "body_tokens": 2400, "replay_tokens": 3300, "replay_steps": 3}
    assert document["footprint"][0]["head"] == expected_side
    assert document["suggestions"][0]["replacement"] == REPORT.suggestions[0].replacement
    assert json.loads(document["proposed_evals"][0]["content"]) == {"evals": []}


def test_summary_comment_has_the_changes_and_the_command_but_no_passing_pair():
    page = RenderedMarkdown(render_summary_comment(REPORT, "https://referee.example/r"))
    assert page.text.strip().startswith(REPORT.headline)
    assert len(page.tables) == 1
    assert f"/referee approve {APPROVAL_CODE}" in page.text
    assert page.links == ["https://referee.example/r"]


@pytest.mark.parametrize("replacement", ["", "a\n\n", "```sh\nls\n```\n", "  x" * 200 + "\n"])
def test_suggestion_contains_exactly_the_replacement(replacement):
    suggestion = Suggestion(Location(SKILL_PATH), replacement, "It no longer asks.")
    assert RenderedMarkdown(render_suggestion(suggestion)).code_blocks == [replacement]
    assert "```suggestion\n" in render_suggestion(suggestion)


@pytest.mark.parametrize("replacement", ["`" * 300 + "\n@octocat\n", "a\u202eb\n"])
def test_suggestion_that_cannot_be_shown_exactly_is_omitted(replacement):
    suggestion = Suggestion(Location(SKILL_PATH), replacement, "It no longer asks.")
    assert render_suggestion(suggestion) == "It no longer asks."


@pytest.mark.parametrize("text", ["😀" * 3000, "$ " * 1500])
def test_many_long_changes_fit_the_size_limits(text):
    report = replace_strings(build_full_report(), text)
    report = replace(
        report,
        changes=report.changes * 20,
        suggestions=report.suggestions * 30,
        proposed_evals=report.proposed_evals * 30,
        footprint=(build_footprint(skill=text),) * 46,
    )
    output = render_check_output(report)
    for field in (output.summary, output.text, render_summary_comment(report)):
        assert len(field.encode()) <= 65_535
    assert f"/referee approve {APPROVAL_CODE}" in RenderedMarkdown(output.summary).expanded_text
