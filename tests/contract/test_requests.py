"""The App's requests conform to GitHub's OpenAPI description."""

import asyncio
import html
import json
import re

import httpx
import pytest

from bot.config import Config
from bot.github.registration import find_registration_errors
from demo.github import Fault, wait_until
from demo.github.http_messages import Request
from demo.scenarios import INTENDED_CHANGE_SCENARIO, REGRESSION_SCENARIO
from demo.stack import AppStack, read_example_skills
from tests.contract.request_validator import RequestValidator
from tests.support.visitors import sign_in

UNREGISTERED_ENVIRONMENT = dict.fromkeys(("REFEREE_APP_ID", "REFEREE_PRIVATE_KEY", "REFEREE_WEBHOOK_SECRET"), "")


@pytest.fixture(scope="module")
def validator(openapi_document):
    return RequestValidator(openapi_document)


@pytest.fixture(scope="module")
def github(validator, tmp_path_factory):
    """Return the fake GitHub after an App's full lifecycle, from registration to uninstallation."""
    with AppStack(
        tmp_path_factory.mktemp("stack"), UNREGISTERED_ENVIRONMENT, model_options=["--latency", "0.2"]
    ) as stack:
        github = stack.github
        register_app(stack)
        repository = github.create_repository("example/skills", read_example_skills())
        github.faults.inject_fault(Fault.ERROR_AFTER_WRITE, "POST .*/check-runs")  # The App must then find the run.
        blocked_pull_request = repository.open_pull_request(REGRESSION_SCENARIO.files)
        held_pull_request = repository.open_pull_request(INTENDED_CHANGE_SCENARIO.files, fork=True)
        run = held_pull_request.wait_for_check()
        repository.click_button(run, "ablate")  # Updating a completed run requires its annotations.
        wait_until(lambda: "Ablation" in run.text, "the ablation table")
        repository.click_button(run, "approve", actor="writer")
        held_pull_request.wait_for_check(after=run)
        held_pull_request.add_to_merge_queue().wait_for_check()
        wait_until(lambda: blocked_pull_request.wait_for_check().annotations, "annotations")
        wait_until(lambda: blocked_pull_request.review_comments, "a suggestion")
        command_comment = blocked_pull_request.add_issue_comment("/referee review")
        wait_until(lambda: command_comment.reactions, "a reaction")
        with github.webhooks.drop_events():
            held_pull_request.add_issue_comment("/referee help")
        stack.app.restart()
        held_pull_request.wait_for_reply(2)
        browse_pages(stack, repository)
        config = Config(_env_file=None, **build_doctor_settings(stack))
        assert asyncio.run(find_registration_errors(config)) == []
        github.uninstall_app(repository.installation)
        wait_until(
            lambda: any(request.path.endswith("/installation") for request in github.requests), "the installation check"
        )
    return github


def register_app(stack):
    with httpx.Client(base_url=stack.app.url, trust_env=False) as browser:
        token = re.search(r"/setup\?token=(\S+)", stack.app.log)[1]
        form = browser.get("/setup", params={"token": token, "organization": ""}).text
        code = stack.github.app.register_manifest(
            json.loads(html.unescape(re.search(r'"manifest" value="(.*?)"', form)[1]))
        )
        assert browser.get("/setup/callback", params={"state": token, "code": code}).is_redirect


def browse_pages(stack, repository):
    history_url = f"{stack.app.url}/repos/{repository.name}"
    with sign_in(stack, "reader") as visitor:
        assert repository.name in visitor.get(stack.app.url).text
        token = stack.github.api.oauth.create_user_token("reader")
        assert visitor.get(history_url, headers={"Authorization": f"Bearer {token}"}).status_code == 200
        visitor.post(f"{stack.app.url}/logout")


def build_doctor_settings(stack):
    app = stack.github.app
    credentials = {"app_id": str(app.id), "private_key": app.pem, "webhook_secret": app.webhook_secret}
    return {"github_api_url": stack.github.url, "data_dir": stack.root_directory / "doctor", **credentials}


@pytest.fixture(scope="module")
def api_requests(github):
    return [
        request for request in github.requests if ".git/" not in request.path and not request.path.startswith("/login/")
    ]


def test_every_request_matches_the_openapi_description(validator, api_requests):
    assert [error for request in api_requests for error in validator.find_errors(request)] == []


def test_every_request_specifies_the_api_version(api_requests):
    assert {request.headers.get("x-github-api-version") for request in api_requests} == {"2022-11-28"}


def test_the_recorded_requests_cover_every_endpoint_buttons_and_annotations(github, api_requests):
    for endpoint in github.api.endpoints:
        assert any(re.fullmatch(endpoint, request.request_line) for request in api_requests), endpoint
    assert any(request.json.get("actions") for request in api_requests)
    assert any(request.json.get("output", {}).get("annotations") for request in api_requests)


CHECK_RUNS_PATH = "/repos/example/skills/check-runs"
COMMIT_CHECK_RUNS_PATH = "/repos/example/skills/commits/abc/check-runs"
CHECK_RUN_BODY = {"name": "check", "head_sha": "abc"}
OVERLONG_BUTTON = {"label": "l" * 21, "description": "d", "identifier": "i"}


@pytest.mark.parametrize(
    ("method", "path", "query", "body", "expected_error"),
    [
        ("POST", "/repos/example/skills/check-run", {}, CHECK_RUN_BODY, "no such operation"),
        ("PUT", CHECK_RUNS_PATH, {}, CHECK_RUN_BODY, "no such operation"),
        ("PATCH", f"{CHECK_RUNS_PATH}/None", {}, {"name": "check"}, "'None' is not of type 'integer'"),
        ("GET", COMMIT_CHECK_RUNS_PATH, {"filter": "newest"}, None, "'newest' is not one of"),
        ("GET", COMMIT_CHECK_RUNS_PATH, {"name": "check"}, None, "'name' was unexpected"),
        ("GET", COMMIT_CHECK_RUNS_PATH, {}, CHECK_RUN_BODY, "takes no such body"),
        ("POST", CHECK_RUNS_PATH, {}, None, "body is missing"),
        ("POST", CHECK_RUNS_PATH, {}, {"name": "check"}, "'head_sha' is a required property"),
        ("POST", CHECK_RUNS_PATH, {}, CHECK_RUN_BODY | {"detail_url": "x"}, "'detail_url' was unexpected"),
        ("POST", CHECK_RUNS_PATH, {}, CHECK_RUN_BODY | {"details_url": None}, "None is not of type 'string'"),
        ("POST", CHECK_RUNS_PATH, {}, CHECK_RUN_BODY | {"conclusion": "passed"}, "'passed' is not one of"),
        ("POST", CHECK_RUNS_PATH, {}, CHECK_RUN_BODY | {"actions": [OVERLONG_BUTTON]}, "too long"),
        ("PATCH", f"{CHECK_RUNS_PATH}/1", {}, {"status": "completed"}, "not valid under any"),
    ],
)
def test_an_invalid_request_is_rejected(validator, method, path, query, body, expected_error):
    encoded_body = json.dumps(body).encode() if body else b""
    request = Request(method, "", path, query, {"content-type": "application/json"}, encoded_body)
    assert expected_error in "\n".join(validator.find_errors(request))
