"""The App's pages in Chromium."""

import json
import re
from urllib.parse import parse_qs

import pytest

from demo.stack import AppStack
from tests.report.browser import CHROMIUM_PATH, MIN_CONTRAST_SCRIPT, launch_chromium
from tests.support.greeting_skill import REGRESSION_CHANGE, remove_tasks, reword_skill

PHONE_VIEWPORT = {"width": 390, "height": 844}


@pytest.fixture
def page():
    """Yield a page of phone size. Fail if it violates its security policy."""
    if CHROMIUM_PATH is None:
        pytest.skip("no Chromium on PATH")
    with launch_chromium() as browser:
        page = browser.new_page(viewport=PHONE_VIEWPORT)
        messages = []
        page.on("console", lambda message: messages.append(message.text))
        yield page
        assert [message for message in messages if "Content Security Policy" in message] == []


def assert_legible(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
    for color_scheme in ("light", "dark"):
        page.emulate_media(color_scheme=color_scheme)
        assert page.evaluate(MIN_CONTRAST_SCRIPT) >= 4.5


def test_a_reader_signs_in_and_navigates_from_a_report_to_the_history_and_back(stack, repository, page):
    repository.private = True
    repository.open_pull_request(reword_skill()).wait_for_check()
    held_pull_request = repository.open_pull_request(remove_tasks("again"), title="<b>" + "long" * 40)
    check = held_pull_request.wait_for_check()
    held_pull_request.add_issue_comment("/referee approve")
    held_pull_request.wait_for_check(after=check)
    blocked_check = repository.open_pull_request(REGRESSION_CHANGE).wait_for_check()

    assert page.goto(blocked_check.details_url).status == 404
    assert_legible(page)
    page.get_by_role("link", name="Sign in with GitHub").click()
    page.get_by_label("Login").fill("reader")
    page.get_by_role("button", name="Authorize").click()
    page.get_by_role("link", name=repository.name).click()
    page.wait_for_selector("#spend")
    assert page.locator(".review .result").all_inner_texts() == ["Blocked", "Held, approved", "Passed"]
    assert page.locator(".review b").nth(1).inner_text().startswith("<b>long")
    assert page.get_by_role("img", name="Pass rate: from 100% to 67%").is_visible()
    assert "1 of 1 (100%)" in page.locator("#holds h2").inner_text()
    assert_legible(page)
    page.get_by_role("link", name="Blocked:").click()
    page.wait_for_url(blocked_check.details_url)

    page.goto(blocked_check.details_url[:-3])
    assert_legible(page)
    page.get_by_role("link", name="Skill Referee").click()
    page.get_by_role("link", name=repository.name, exact=True).wait_for()
    assert_legible(page)
    page.get_by_role("button", name="Sign out").click()
    page.get_by_role("link", name="Sign in with GitHub").wait_for()
    assert page.goto(blocked_check.details_url).status == 404


def test_the_setup_form_rejects_a_private_address_and_posts_normalized_values_to_github(tmp_path, page):
    names = ("APP_ID", "PRIVATE_KEY", "WEBHOOK_SECRET", "PUBLIC_URL", "MODEL")
    with AppStack(tmp_path, {f"REFEREE_{name}": "" for name in names}) as stack:
        page.goto(re.search(r"http\S+/setup\?token=\S+", stack.app.log)[0])
        page.get_by_label("public URL").fill("http://192.168.1.20:8000")
        page.get_by_label("organization").fill("@acme")
        page.get_by_role("button", name="Register on GitHub").click()
        assert "private address" in page.get_by_role("alert").inner_text()
        assert_legible(page)

        page.get_by_label("public URL").fill("referee.example/webhook")
        with page.expect_request(re.compile("/settings/apps/new")) as request_info:
            page.get_by_role("button", name="Register on GitHub").click()
        request = request_info.value
        assert request.url.startswith(f"{stack.github.url}/organizations/acme/settings/apps/new?state=")
        manifest = json.loads(parse_qs(request.post_data)["manifest"][0])
        assert manifest["hook_attributes"]["url"] == "https://referee.example/webhook"
