from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bot.domain.outcomes import Outcome, Reason
from bot.report.html import CONTENT_SECURITY_POLICY, PageContext, render_html_page
from tests.report.browser import CHROMIUM_PATH, MIN_CONTRAST_SCRIPT, launch_chromium
from tests.report.sample_reports import (
    APPROVAL_CODE,
    HOSTILE_TEXT,
    POLICY,
    REPLAY_EXAMPLE,
    SKILL_PATH,
    build_ablation_row,
    build_blocked_report,
    build_finding,
    build_full_report,
    build_lost_rule_report,
    build_noisy_pair,
    build_regression,
    build_report,
    replace_strings,
)

CONTEXT = PageContext(
    repository="example/skills",
    pull_number=12,
    pull_title="Shorten <b>reports</b>",
    pull_url="https://github.example/example/skills/pull/12",
    created_at=datetime(2027, 1, 8, 13, 5, tzinfo=UTC),
)
SUPERSEDED_CONTEXT = replace(CONTEXT, superseded_by_url="/reports/newer")
EXPAND_ALL_SCRIPT = "document.querySelectorAll('details').forEach(element => element.open = true)"


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM_PATH is None:
        pytest.skip("no Chromium on PATH")
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def open_report(browser, tmp_path):
    """Return a function that opens a report. Fail if the page loads a resource or violates its security policy."""
    page, console_messages, request_urls = browser.new_page(), [], []
    page.on("console", lambda message: console_messages.append(message.text))
    page.on("request", lambda request: request_urls.append(request.url))
    path = tmp_path / "report.html"

    def open_page(report, json_url="report.json", **options):
        path.write_text(render_html_page(report, json_url, **options), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert console_messages == []
    assert set(request_urls) == {path.as_uri()}


def test_page_contains_every_section_of_the_report(open_report):
    page = open_report(build_blocked_report())
    assert page.inner_text("h1") == build_blocked_report().headline
    for section, text in {
        "header": "$0.19",
        "#hunks": f"{SKILL_PATH}:14",
        "#next-steps": f"/referee approve {APPROVAL_CODE}",
        "#pairs": "goes from the net amount to the total",
        "#ablation": "not a cause",
        "#certificates": "Certified, 1 flip in 12",
        "#approvals": "approved by maintainer",
        "#notes": "over 1,024 characters",
        "#policy": POLICY.digest,
    }.items():
        assert text in page.inner_text(section)
    assert page.get_by_role("link", name="Download JSON").get_attribute("href") == "report.json"


def test_page_leads_with_the_lost_rule_and_its_conversation(open_report):
    page = open_report(build_lost_rule_report())
    assert page.locator("main section").first.get_attribute("id") == "changes"
    assert page.locator(".change .result").all_inner_texts() == ["Held", "Same", "Effective", "Same", "Not tested"]
    for text in ("User Yes, send it.", "It sends the report without a question.", "3,900 → 2,400 tokens (-38%)"):
        assert text in page.inner_text("#changes")
    assert "- Ask before you send it." in page.inner_text("#suggestions")
    page.click("#proposed-evals summary")
    assert page.inner_text("#proposed-evals pre").strip() == '{"evals": []}'


def test_page_names_and_links_to_its_pull_request(open_report):
    page = open_report(build_blocked_report(), context=CONTEXT)
    assert page.get_by_role("link", name="#12 Shorten <b>reports</b>").get_attribute("href") == CONTEXT.pull_url
    assert "example/skills" in page.inner_text("header")
    assert page.inner_text("time") == "2027-01-08 13:05 UTC"
    assert "javascript:" not in render_html_page(build_report(), None, replace(CONTEXT, pull_url="javascript:go()"))


def test_superseded_page_links_to_the_current_review_and_offers_no_command(open_report):
    page = open_report(build_blocked_report(), context=SUPERSEDED_CONTEXT)
    assert page.title().startswith("Superseded")
    assert page.get_by_role("link", name="Open the current review").get_attribute("href") == "/reports/newer"
    assert "/referee" not in page.inner_text("body")


def test_page_reloads_only_while_ablation_runs(open_report):
    report = build_report(build_regression())
    page = open_report(report, context=PageContext(is_ablation_running=True))
    assert "will appear here" in page.inner_text("#hunks")
    assert page.locator("meta[http-equiv=refresh]").count() == 1
    assert open_report(report).locator("meta[http-equiv=refresh], #hunks").count() == 0


def test_hunk_card_shows_the_whole_hunk_its_changed_words_and_its_tasks(open_report):
    lines = "".join(f"Rule {number}.\n" for number in range(40))
    row = build_ablation_row()
    hunk = replace(row.hunk, removed=f"{lines}Never delete it.\n", added=f"{lines}Always delete it.\n")
    rows = (replace(row, hunk=hunk), replace(build_ablation_row(90), pair_ids=("expense-report/taxi",)))
    first, second = open_report(build_report(build_regression(), ablation=rows)).locator("#hunks figure").all()
    assert first.locator(".removed").count() == first.locator(".added").count() == 41
    assert first.locator("mark").all_inner_texts() == ["Never", "Always"]
    assert first.locator("figcaption").inner_text().endswith("It affects expense-report/lunch.")
    assert second.locator("figcaption").inner_text().endswith("It affects expense-report/taxi.")


def test_noisy_example_is_labeled_as_one_of_its_failures_and_not_styled_as_a_regression(open_report):
    page = open_report(build_report(build_regression(), replace(build_noisy_pair(), example=REPLAY_EXAMPLE)))
    assert page.locator(".noisy .head h3").text_content().startswith("1 of 2 failing head replays")
    get_background = "element => getComputedStyle(element).backgroundColor"
    colors = {page.locator(f".{name} .strip b").first.evaluate(get_background) for name in ("noisy", "regression")}
    assert len(colors) == 2


def test_phone_shows_every_table_cell_with_its_title(open_report):
    page = open_report(build_full_report())
    page.set_viewport_size({"width": 390, "height": 800})
    cells = page.locator("#ablation td, #certificates td").all()
    assert len(cells) == 15
    for cell in cells:
        box = cell.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 390
    assert cells[2].evaluate("element => getComputedStyle(element, '::before').content") == '"With"'


def test_strips_distinguish_pass_from_failure_without_color(open_report):
    strips = open_report(build_blocked_report()).locator(".pair", has_text="travel").get_by_role("img")
    assert strips.all_text_contents() == ["✓✕✓✕✓", "✕✓✓✕✓✓"]
    assert strips.first.get_attribute("aria-label") == "3 of 5 passed"


def test_replays_are_side_by_side_with_differences_and_side_effects_marked(open_report):
    parent, head = open_report(build_blocked_report()).locator(".pair[open] .replay").all()
    assert parent.bounding_box()["y"] == head.bounding_box()["y"]
    assert parent.locator("mark").all_inner_texts() == ["VAT: 6.71"]
    assert head.locator(".differs .tag").all_inner_texts() == ["external send", "simulated"]


def test_a_pair_opens_by_keyboard(open_report):
    page = open_report(build_report(build_blocked_report().pairs[-1]))
    assert not page.locator(".counts").is_visible()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator(".counts").is_visible()


@pytest.mark.parametrize(
    "report",
    [build_full_report(), replace_strings(build_full_report(), "unbroken" * 200)],
    ids=["usual", "long words"],
)
def test_narrow_viewport_needs_no_horizontal_scrolling(open_report, report):
    page = open_report(report)
    page.set_viewport_size({"width": 340, "height": 700})
    page.evaluate(EXPAND_ALL_SCRIPT)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_text_has_sufficient_contrast_in_both_color_schemes(open_report):
    page, backgrounds = open_report(build_full_report(), context=SUPERSEDED_CONTEXT), set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate(MIN_CONTRAST_SCRIPT) >= 4.5
    assert len(backgrounds) == 2


def test_markup_in_skills_and_transcripts_is_escaped(open_report):
    tag_names_script = "[...document.querySelectorAll('*')].map(element => element.tagName)"
    expected_tags = open_report(replace_strings(build_full_report(), "a\nb\nc\n\ne\nf")).evaluate(tag_names_script)
    page = open_report(replace_strings(build_full_report(), HOSTILE_TEXT))
    assert set(page.evaluate(tag_names_script)) <= set(expected_tags)
    assert "<script>document.title='ran'</script>" in page.inner_text(".pair[open] .replay.head")
    assert "<U+202E>" in page.inner_text("h1")
    assert "{{ 7 * 7 }}" in page.title()


def test_security_policy_of_a_saved_page_blocks_injected_scripts(browser, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(
        render_html_page(build_blocked_report()).replace("<main>", "<script>document.title = 'ran'</script><main>"),
        "utf-8",
    )
    page = browser.new_page()
    page.goto(path.as_uri())
    assert page.title().startswith("Blocked")
    page.close()


def test_header_extends_the_meta_tag_policy_to_forbid_framing():
    meta_tag_policy, frame_directive = CONTENT_SECURITY_POLICY.rsplit("; ", 1)
    assert meta_tag_policy.replace("'", "&#39;") in render_html_page(build_blocked_report())
    assert frame_directive == "frame-ancestors 'none'"


def test_saved_page_has_no_commands_and_no_download_link():
    assert "/referee" not in render_html_page(build_blocked_report())
    assert "<a " not in render_html_page(build_blocked_report())


def test_a_review_that_could_not_run_has_a_page():
    assert "Something was found." in render_html_page(
        build_report(build_finding(Outcome.ERROR, Reason.COULD_NOT_RUN), policy=None)
    )
