import re
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bot.domain.counts import PassCount
from bot.domain.files import Location
from bot.domain.outcomes import Outcome, Reason
from bot.domain.report import AblationEffect
from bot.domain.rows import Approval
from bot.domain.settings import Settings
from bot.domain.usage import Usage
from bot.report.markdown import render_check_output, render_markdown, render_suggestion, render_summary_comment
from tests.report.rendered_markdown import GITHUB_SYNTAX, RenderedMarkdown
from tests.report.sample_reports import (
    APPROVAL_CODE,
    HOSTILE_TEXT,
    POLICY,
    SKILL_PATH,
    build_ablation_row,
    build_blocked_report,
    build_finding,
    build_full_report,
    build_held_pair,
    build_large_report,
    build_noisy_pair,
    build_pair,
    build_regression,
    build_report,
    replace_strings,
)
from tests.support.text_strategies import DETERMINISTIC_SETTINGS, hostile_text

DETAILS_URL = "https://referee.example/reports/abc"
APPROVE, OVERRIDE = f"/referee approve {APPROVAL_CODE}", f"/referee override {APPROVAL_CODE} REASON"
REVIEW, ABLATE = "/referee review", "/referee ablate"
ALLOWED_TAGS = {"p", "blockquote", "strong", "em", "code", "pre", "h2", "h3", "ul", "li", "a", "details", "summary"}
ALLOWED_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}


def render_summary(report):
    return RenderedMarkdown(render_check_output(report, DETAILS_URL).summary)


def render_details(report):
    return RenderedMarkdown(render_check_output(report, DETAILS_URL).text)


def test_block_starts_with_the_regressing_hunk():
    page = render_summary(build_blocked_report())
    assert render_check_output(build_blocked_report()).title == build_blocked_report().headline
    assert page.text.index(f"Look at {SKILL_PATH}:14.") < page.text.index("expense-report/lunch")
    assert "0 of 3 replays passed with this hunk, and 3 of 3 without it." in page.text
    assert page.code_blocks[0] == "- Always show the VAT line.\n+ Keep it short.\n"
    assert page.rows[0][:4] == ["expense-report/lunch", "❌ Blocked", "8/8", "0/8"]
    assert page.links == [DETAILS_URL]


def test_pass_explains_each_pair_and_has_no_next_steps():
    page = render_summary(build_report(build_noisy_pair(), build_pair("lunch"), coverage="Covered 2 tasks."))
    assert [cells[-1] for cells in page.rows] == [build_noisy_pair().reason, "Passed; the parent was not needed."]
    assert "details" not in page.tags
    assert "Covered 2 tasks." in page.text
    assert "What to do next" not in page.text


def test_long_table_collapses_unchanged_rows():
    page = render_summary(
        build_report(build_regression(), build_noisy_pair(), *(build_pair(number) for number in range(30)))
    )
    assert [len(table) for table in page.tables] == [2, 30]
    assert "30 more rows (Same: 30)" in page.text
    assert OVERRIDE in page.expanded_text


def test_evidence_is_collapsed_and_only_shown_for_regressions_and_holds():
    page = render_details(
        build_report(
            build_regression(), build_held_pair(), replace(build_noisy_pair(), example=build_regression().example)
        )
    )
    assert page.tags.count("details") == 2
    for evidence in ("File the lunch receipt.", "goes from the net amount", "- VAT: 6.71", "+ mail.send"):
        assert evidence in page.text
        assert evidence not in page.expanded_text
    call = "calls mail.send (external send; the parent's SKILL.md does not instruct it)"
    assert page.tables[0] == [
        ["passes “shows the VAT line”", "8/8", "0/8"],
        ["finishes", "8/8", "8/8"],
        [call, "0/8", "3/8"],
    ]


def test_only_the_check_run_limits_the_checks_of_a_pair():
    pair = build_regression()
    report = build_report(replace(pair, checks=pair.checks[1:] * 20, side_effects=()))
    assert len(render_details(report).tables[0]) == 8
    assert len(RenderedMarkdown(render_markdown(report)).tables[-1]) == 20


def test_a_hard_call_row_counts_calls_as_its_evidence_does():
    pair = replace(build_regression(), reason_code=Reason.NEW_HARD_CALL)
    report = build_report(replace(pair, example=replace(pair.example, check="mail.send")))
    assert render_summary(report).rows[0][2:4] == ["called 0/8", "called 3/8"]
    assert render_details(report).rows[-1][1:] == ["0/8", "3/8"]


def test_a_finding_shows_its_clients_and_its_remedy_until_it_is_approved():
    finding = build_finding(Outcome.HELD, Reason.UNLOADABLE, remedy="Quote it.", clients=("Codex", "Cursor"))
    assert render_summary(build_report(finding)).rows[0][-1] == "Something was found. Affects Codex, Cursor. Quote it."
    assert "Quote it." not in render_summary(build_report(replace(finding, approval=Approval("", "a")))).text


def test_ablation_table_distinguishes_measured_from_unmeasured_hunks():
    unreplayed_row = replace(
        build_ablation_row(5, AblationEffect.NO_CHANGE), with_hunk=PassCount(), without_hunk=PassCount()
    )
    rows = (
        build_blocked_report().ablation[0],
        build_ablation_row(2, AblationEffect.UNMEASURED),
        build_ablation_row(3, AblationEffect.NO_CHANGE, group_size=5),
        unreplayed_row,
    )
    page = render_details(replace(build_blocked_report(), ablation=rows))
    assert page.tables[-1][0][2:] == ["0/3", "3/3", "expense-report/lunch", "c0ffee1"]
    assert [cells[1] for cells in page.tables[-1]] == [
        "Lower with edit; dropped with it: skills/expense-report/vat.md:1",
        "Unmeasured",
        "No change; left out in a group of 5",
        "No change; the agent sees the same without it",
    ]
    assert "an observed change, not a cause; interactions between hunks are not measured" in page.text


def test_regressing_hunks_beyond_the_limit_are_counted():
    page = render_summary(build_report(build_regression(), ablation=tuple(map(build_ablation_row, range(1, 6)))))
    assert page.text.count("Look at") == 2
    assert "3 more hunks" in page.text


def test_model_generated_tasks_and_tool_results_are_marked():
    drafted, unmarked = render_summary(
        build_report(build_held_pair(drafted=True, simulated=True), build_noisy_pair())
    ).rows
    assert drafted[-1].endswith("(Model-written task; a model simulated tool results.)")
    assert unmarked[-1] == build_noisy_pair().reason


def test_a_finding_points_to_its_line():
    finding = build_finding(Outcome.REGRESSION, Reason.UNLOADABLE, location=Location(SKILL_PATH, 2, 2))
    assert render_summary(build_report(finding)).rows[0][-1] == f"Something was found. See {SKILL_PATH}:2."


def test_summary_lists_approvals_and_overrides():
    overridden = replace(build_regression(), approval=Approval("", "admin", "VAT moved, see #7"))
    page = render_summary(build_report(overridden, build_held_pair(approval=Approval("", "maintainer"))))
    assert "expense-report/lunch: overridden by admin: “VAT moved, see #7”" in page.text
    assert "expense-report/hotel: approved by maintainer" in page.text
    assert [cells[1] for cells in page.rows] == ["Blocked, overridden", "Held, approved"]


@pytest.mark.parametrize(
    ("rows", "expected_commands"),
    [
        ([build_regression()], [OVERRIDE]),
        ([build_held_pair()], [REVIEW, ABLATE, APPROVE]),
        ([build_regression(), build_held_pair()], [APPROVE, OVERRIDE]),
        ([build_finding(Outcome.HELD, Reason.TASK_REMOVED)], [APPROVE]),
        ([build_finding(Outcome.HELD, Reason.AWAITING_MAINTAINER)], [REVIEW, "/referee trust"]),
        ([build_finding(Outcome.ERROR, Reason.NOT_MEASURED)], [REVIEW, OVERRIDE]),
        ([build_held_pair(approval=Approval("", "maintainer"))], []),
    ],
)
def test_only_the_commands_that_apply_are_offered_and_only_on_github(rows, expected_commands):
    assert (
        re.findall(r"/referee \w+(?: [0-9a-f]{32})?(?: REASON)?", render_summary(build_report(*rows)).expanded_text)
        == expected_commands
    )
    assert "/referee" not in render_markdown(build_report(*rows))


@pytest.mark.parametrize("reason_code", Reason)
def test_every_hold_reason_has_a_next_step(reason_code):
    assert "What to do next" in render_summary(build_report(build_finding(Outcome.HELD, reason_code))).text


def test_the_notice_and_advisory_mode_come_first():
    page = render_summary(replace(build_blocked_report(), settings=Settings(advisory=True)))
    assert page.text.split()[:8] == "The model is a fake. Advisory mode: this".split()
    assert "Advisory" not in render_summary(build_blocked_report()).text


@pytest.mark.parametrize(
    ("usage", "reused_replay_count", "expected_cost"),
    [
        (Usage(34, 81_200, 0.19), 0, "34 replays · 81,200 tokens · $0.19"),
        (Usage(1, 90, 0.0004), 0, "1 replay · 90 tokens · under $0.01"),
        (Usage(4, 900, unpriced_tokens=900), 0, "4 replays · 900 tokens · price unknown"),
        (Usage(4, 900, 0.5, unpriced_tokens=200), 0, "4 replays · 900 tokens · $0.50 plus 200 tokens of unknown price"),
        (Usage(4), 0, "4 replays · no tokens reported"),
        (Usage(2, 900, 0.5), 30, "2 new replays · 30 replays reused at no cost · 900 tokens · $0.50"),
        (Usage(), 30, "30 replays reused at no cost · no model call"),
    ],
)
def test_footer_reports_only_known_prices(usage, reused_replay_count, expected_cost):
    footer = (
        render_summary(build_report(build_pair("lunch"), usage=usage, reused_replay_count=reused_replay_count))
        .text.strip()
        .split("\n")[-1]
    )
    assert footer == f"{expected_cost} · policy {POLICY.digest[:7]} · model openai:gpt-5-mini · full report"


def test_crash_is_reported_as_neither_free_nor_advisory():
    crash = build_report(
        build_finding(Outcome.ERROR, Reason.COULD_NOT_RUN), usage=Usage(), settings=Settings(advisory=True)
    )
    assert "no model call" not in render_summary(crash).text
    assert "Advisory" not in render_summary(crash).text


def assert_within_size_limits(report):
    output = render_check_output(report, DETAILS_URL)
    assert len(output.title) <= 255
    assert len(output.summary.encode()) <= 65_535
    assert len(output.text.encode()) <= 65_535
    page = RenderedMarkdown(output.summary)
    omitted_count = sum(
        int(number.replace(",", "")) for number in re.findall(r"^([\d,]+) rows? left out", page.text, re.MULTILINE)
    )
    assert len(page.rows) + omitted_count == len(report.pairs)
    assert all(len(cells) == 5 and cells[1] for cells in page.rows)
    assert APPROVE in page.expanded_text
    assert OVERRIDE in page.expanded_text
    assert page.links == [DETAILS_URL]
    return page


@pytest.mark.parametrize("pair_count", [500, 3000])
def test_oversized_table_omits_the_least_important_rows(pair_count):
    report = build_large_report(pair_count)
    report = replace(report, pairs=tuple(replace(pair, reason=pair.reason * 3) for pair in report.pairs))
    page = assert_within_size_limits(report)
    assert 200 < len(page.rows) < pair_count
    assert [cells[0] for cells in page.rows] == [pair.id for pair in report.pairs[: len(page.rows)]]
    assert "Ablation" in render_details(report).text
    assert render_markdown(report).count("| expense-report/same-") == pair_count * 7 // 10


@settings(DETERMINISTIC_SETTINGS, max_examples=12)
@given(hostile_text.filter(str.strip), st.integers(1, 3000), st.integers(10, 40))
@example("😀", 70_000, 20)
@example("😀" * 300 + "\n", 300, 20)
@example("$ ", 3000, 40)
def test_text_of_any_length_fits_the_size_limits(text, repeat_count, pair_count):
    assert_within_size_limits(
        replace_strings(
            replace(build_large_report(pair_count), ablation=(build_ablation_row(),) * 3), text * repeat_count
        )
    )


@settings(DETERMINISTIC_SETTINGS, max_examples=60)
@given(hostile_text)
@example(HOSTILE_TEXT)
def test_text_in_every_field_renders_literally(text):
    report = replace_strings(build_full_report(), text)
    output = render_check_output(report)
    texts = (output.summary, output.text, render_markdown(report), render_summary_comment(report))
    for page in map(RenderedMarkdown, (*texts, render_suggestion(report.suggestions[0]))):
        assert set(page.tags) <= ALLOWED_TAGS
        assert not page.links
        assert not GITHUB_SYNTAX.search(page.text_outside_code)
    assert [len(table) for table in RenderedMarkdown(output.summary).tables] == [5, len(report.rows)]
    assert RenderedMarkdown(output.text).tags.count("details") == 5
