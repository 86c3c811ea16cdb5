"""The report page and its JSON download."""

import pytest

from bot.report.html import CONTENT_SECURITY_POLICY
from demo.github import wait_until
from tests.support.greeting_skill import BASE_FILES, README_CHANGE, remove_tasks, reword_skill
from tests.support.stack_inspection import (
    execute_sql,
    extract_approval_code,
    http_client,
    override_model_options,
    wait_until_idle,
)


def test_report_page_and_json_are_served_only_at_the_details_url(stack, repository):
    pull_request = repository.open_pull_request(remove_tasks("again"))
    check = pull_request.wait_for_check()
    page = http_client.get(check.details_url)
    assert "greeting/again" in page.text
    assert page.headers["content-security-policy"] == CONTENT_SECURITY_POLICY
    assert page.headers["referrer-policy"] == "no-referrer"
    assert http_client.get(f"{check.details_url}.json").json()["verdict"] == "warn"
    for invalid_url in (check.details_url[:-1], f"{stack.app.url}/reports/%00", f"{stack.app.url}/reports/1.json"):
        assert http_client.get(invalid_url).status_code == 404
    assert check.details_url.rpartition("/")[2] not in stack.app.log

    pull_request.add_issue_comment("/referee approve")
    assert http_client.get(f"{pull_request.wait_for_check(after=check).details_url}.json").json()["verdict"] == "pass"


def test_a_report_links_to_its_pull_request_and_offers_commands_only_while_it_is_current(stack, repository):
    pull_request = repository.open_pull_request(remove_tasks("again"), title="Drop <a> task")
    first_url = pull_request.wait_for_check().details_url
    page = http_client.get(first_url).text
    assert f'<a href="{stack.github.url}/{repository.name}/pull/1">#1 Drop &lt;a&gt; task</a>' in page
    assert f'<a href="/repos/{repository.name}">' in page
    assert "/referee approve" in page

    pull_request.push_commit(remove_tasks("again", "open"))
    second_url = pull_request.wait_for_check().details_url
    pull_request.close()
    wait_until_idle(stack)
    first_page, second_page = http_client.get(first_url).text, http_client.get(second_url).text
    assert f'<a href="{second_url.removeprefix(stack.app.url)}">Open the current review</a>' in first_page
    assert "Superseded" not in second_page
    assert "This review is final" in second_page
    assert "/referee approve" not in first_page + second_page


def test_a_report_says_that_its_ablation_is_running_until_it_ends(stack, repository):
    url = repository.open_pull_request(remove_tasks("again")).wait_for_check().details_url
    assert "Ablation is looking" not in http_client.get(url).text
    execute_sql(stack, f"update attempts set ablating = id where repository = '{repository.id}' returning 1")
    page = http_client.get(url).text
    assert "Ablation is looking" in page
    assert 'http-equiv="refresh"' in page


def test_a_running_review_reloads_and_a_cancelled_one_links_to_its_successor(stack, repository):
    with override_model_options(stack, latency=2):
        pull_request = repository.open_pull_request(reword_skill())
        url = wait_until(lambda: pull_request.checks, "a check")[0].details_url
        page, json_response = http_client.get(url), http_client.get(f"{url}.json")
        pull_request.push_commit(BASE_FILES | README_CHANGE)
        next_url = pull_request.wait_for_check().details_url
    assert (page.status_code, page.headers["refresh"], json_response.status_code) == (202, "5", 202)
    assert page.headers["content-type"].startswith("text/html")
    assert "The review is running" in page.text
    assert f"/{repository.name}/pull/1" in page.text
    cancelled_page = http_client.get(url).text
    assert "This review was cancelled" in cancelled_page
    assert next_url.removeprefix(stack.app.url) in cancelled_page


@pytest.mark.parametrize(
    "text", ["example/skills", " https://github.com/example/skills/pull/3 ", "github.com/example/skills.git"]
)
def test_the_home_page_opens_the_history_of_a_name_or_a_url(stack, text):
    assert http_client.get(stack.app.url, params={"repository": text}).headers["location"] == "/repos/example/skills"


def test_the_history_page_labels_a_failed_review_as_its_check_does(stack, repository):
    pull_request = repository.open_pull_request({".github/referee.yml": "mode: ["})
    check = pull_request.wait_for_check()
    history_url = f"{stack.app.url}/repos/{repository.name}"
    assert check.title.startswith("Not measured:")
    assert '<span class="result">Not measured</span>' in http_client.get(history_url).text
    pull_request.add_issue_comment(f"/referee override {extract_approval_code(check)} Fixed later.")
    pull_request.wait_for_check(after=check)
    assert '<span class="result">Not measured, overridden</span>' in http_client.get(history_url).text
