"""Who can read a repository's pages."""

import pytest

from demo.github import Fault
from demo.stack import AppStack
from tests.support.greeting_skill import BASE_FILES, remove_tasks
from tests.support.stack_inspection import wait_until_idle
from tests.support.visitors import create_visitor, sign_in


def create_pages(stack, repository):
    """Return the URLs of a report, its JSON and the history page."""
    report_url = repository.open_pull_request(remove_tasks("again")).wait_for_check().details_url
    wait_until_idle(stack)
    return [report_url, f"{report_url}.json", f"{stack.app.url}/repos/{repository.name}"]


@pytest.fixture
def page_urls(stack, repository):
    repository.private = True
    return create_pages(stack, repository)


@pytest.fixture
def visitor():
    with create_visitor() as visitor:
        yield visitor


def assert_readable(visitor, page_urls):
    assert [visitor.get(url).status_code for url in page_urls] == [200, 200, 200]


def assert_hidden(stack, visitor, page_urls):
    """Assert that each response equals that for a page which does not exist, apart from its date."""

    def fetch_response(url):
        response = visitor.get(url)
        return response.status_code, response.text, dict(response.headers) | {"date": ""}

    for url, unknown_path in zip(page_urls, ("reports/x", "reports/x.json", "repos/example/unknown"), strict=True):
        response = fetch_response(url)
        assert response[0] == 404
        assert response == fetch_response(f"{stack.app.url}/{unknown_path}")
    assert page_urls[2].rpartition("/")[2] not in visitor.get(stack.app.url).text


def test_a_signed_out_visitor_gets_nothing_and_returns_to_the_page_after_signing_in(stack, visitor, page_urls):
    assert_hidden(stack, visitor, page_urls)
    authorization_page = visitor.get(f"{page_urls[0]}?sign-in")
    assert authorization_page.url.params["code_challenge_method"] == "S256"
    page = visitor.post(authorization_page.url, data={"login": "reader"})
    assert (page.url, page.status_code) == (page_urls[0], 200)
    assert_readable(visitor, page_urls)


def test_a_user_without_access_gets_nothing(stack, page_urls):
    with sign_in(stack, "stranger") as visitor:
        assert_hidden(stack, visitor, page_urls)


def test_a_user_whose_access_was_removed_gets_nothing_on_the_next_request(stack, repository, page_urls):
    with sign_in(stack, "reader") as visitor:
        assert_readable(visitor, page_urls)
        assert f'href="/repos/{repository.name}"' in visitor.get(stack.app.url).text
        del repository.roles["reader"]
        assert_hidden(stack, visitor, page_urls)


def test_visibility_is_read_on_each_request_and_an_outage_denies_access(stack, repository, visitor, page_urls):
    repository.private = False
    assert_readable(visitor, page_urls)
    assert stack.github.requests[-1].status == 304  # It does not count against the rate limit.
    stack.github.faults.inject_fault(Fault.ERROR, f"GET /repos/{repository.name}$", times=3)
    assert_hidden(stack, visitor, page_urls)
    assert_readable(visitor, page_urls)
    repository.private = True
    assert_hidden(stack, visitor, page_urls)


def test_a_public_repository_that_takes_the_name_does_not_expose_the_reports(stack, repository, visitor, page_urls):
    repository.id, repository.private = repository.id + 10**9, False
    for url in page_urls:
        response = visitor.get(url)
        assert response.status_code == 404
        assert "greeting" not in response.text


def test_a_bearer_token_needs_access_to_the_contents(stack, visitor, page_urls, monkeypatch):
    visitor.headers["Authorization"] = f"Bearer {stack.github.api.oauth.create_user_token('stranger')}"
    assert_hidden(stack, visitor, page_urls)
    visitor.headers["Authorization"] = f"Bearer {stack.github.api.oauth.create_user_token('reader')}"
    assert_readable(visitor, page_urls)
    monkeypatch.delitem(stack.github.app.permissions, "contents")
    assert_hidden(stack, visitor, page_urls)


def test_signing_out_invalidates_a_copy_of_the_cookie(stack, visitor, page_urls):
    with sign_in(stack, "reader") as original:
        cookie = original.cookies["referee_session"]
        visitor.headers["Cookie"] = f"referee_session={cookie}"
        assert_readable(visitor, page_urls)
        assert "Sign in with GitHub" in original.post(f"{stack.app.url}/logout").text
    assert_hidden(stack, visitor, page_urls)
    visitor.headers["Cookie"] = f"referee_session={cookie[:-9]}"
    assert "Sign in with GitHub" in visitor.get(page_urls[0]).text


def test_the_callback_needs_the_state_of_the_same_browser_and_returns_only_to_this_server(stack, visitor):
    authorization_url = visitor.get(f"{stack.app.url}/login", params={"next": f"{stack.github.url}/user"}).url
    assert "cancelled" in visitor.post(authorization_url, data={"login": ""}).text
    callback_url = visitor.post(authorization_url, data={"login": "reader"}, follow_redirects=False).headers["location"]
    with create_visitor() as other_visitor:
        other_visitor.get(f"{stack.app.url}/login")
        assert other_visitor.get(callback_url).status_code == 400
    assert "bad_verification_code" in visitor.get(callback_url.replace("code=", "code=0")).text
    assert visitor.get(callback_url).url == f"{stack.app.url}/"


def test_without_client_credentials_private_pages_give_the_upgrade_steps_until_they_are_set(tmp_path, visitor):
    environment = {"REFEREE_MODEL": "none", "REFEREE_CLIENT_ID": "", "REFEREE_CLIENT_SECRET": ""}
    with AppStack(tmp_path, environment) as stack:
        repository = stack.github.create_repository("example/greetings", BASE_FILES)
        page_urls = create_pages(stack, repository)
        stored_json = visitor.get(page_urls[1]).json()
        repository.private = True
        assert_hidden(stack, visitor, page_urls)
        page = visitor.get(page_urls[0]).text
        assert f"{stack.app.url}/login/callback" in page
        assert "REFEREE_CLIENT_SECRET" in page

        app = stack.github.app
        stack.app.environment |= {"REFEREE_CLIENT_ID": app.client_id, "REFEREE_CLIENT_SECRET": app.client_secret}
        stack.app.restart()
        with sign_in(stack, "reader") as reader:
            assert reader.get(page_urls[1]).json() == stored_json
