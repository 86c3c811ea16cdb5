"""The fake GitHub must reject the requests that GitHub rejects: the App's tests depend on that."""

import time

import httpx
import jwt
import pytest

from bot.domain.errors import RefereeError
from bot.git.revisions import fetch_revisions
from demo.github import FakeGitHubServer, Fault


@pytest.fixture
def github(tmp_path):
    with FakeGitHubServer(tmp_path / "github") as github:
        yield github


@pytest.fixture
def repository(github):
    return github.create_repository("example/skills", {"a.txt": "old", "b.txt": "kept"})


@pytest.fixture
def token(github):
    return github.app.create_installation_token(1)["token"]


@pytest.fixture
def client(github, repository, token):
    headers = {"Authorization": f"token {token}"}
    with httpx.Client(base_url=f"{github.url}/repos/{repository.name}", headers=headers, trust_env=False) as client:
        yield client


def build_check_run_body(repository, **fields):
    return {"name": "check", "head_sha": repository.branches["main"], **fields}


def send_app_request(github, method, path, lifetime_seconds=540):
    claims = {"iss": str(github.app.id), "iat": int(time.time()) - 60, "exp": int(time.time()) + lifetime_seconds}
    headers = {"Authorization": f"Bearer {jwt.encode(claims, jwt.Key.load(github.app.pem, 'RS256'), 'RS256')}"}
    return httpx.request(method, github.url + path, headers=headers, trust_env=False)


def test_a_forks_head_is_fetched_through_the_base_repository_with_a_token(repository, token, tmp_path):
    pull_request = repository.open_pull_request({"a.txt": "new", "b.txt": None}, fork=True)
    url = repository.to_payload()["clone_url"]
    with pytest.raises(RefereeError):
        fetch_revisions(tmp_path / "cache", url, "wrong", "main", pull_request.head_sha)
    revisions = fetch_revisions(tmp_path / "cache", url, token, "main", pull_request.head_sha)
    head = revisions.get_tree(revisions.head)
    assert (list(head.paths), head.read_bytes("a.txt")) == (["a.txt"], b"new")


@pytest.mark.parametrize(("lifetime_seconds", "expected_status"), [(540, 200), (-1, 401), (700, 401)])
def test_a_jwt_must_expire_within_ten_minutes(github, lifetime_seconds, expected_status):
    assert send_app_request(github, "GET", "/app", lifetime_seconds).status_code == expected_status


def test_token_is_valid_only_for_its_installation_and_until_it_expires(github, client):
    github.create_repository("other/skills", {"a.txt": ""}, installation=2)
    path = "collaborators/maintainer/permission"
    assert client.get(path).json().items() >= {"permission": "write", "role_name": "maintain"}.items()
    assert client.get(f"{github.url}/repos/other/skills/{path}").status_code == 404
    github.app.expire_tokens()
    assert client.get(path).status_code == 401


ANNOTATION = {"path": "a.txt", "start_line": 1, "end_line": 1, "annotation_level": "notice", "message": "m"}
ACTION = {"label": "l", "description": "d", "identifier": "i"}


@pytest.mark.parametrize(
    "fields",
    [
        {"output": {"title": "t", "summary": "😀" * 20_000}},
        {"output": {"title": "t", "summary": "s", "annotations": [ANNOTATION] * 51}},
        {"actions": [ACTION] * 4},
        {"actions": [ACTION | {"label": "l" * 21}]},
        {"conclusion": "stale"},
        {"status": "completed"},
        {"head_sha": "0" * 40},
    ],
)
def test_check_run_that_exceeds_github_limits_is_rejected(client, repository, fields):
    assert client.post("check-runs", json=build_check_run_body(repository, **fields)).status_code == 422
    assert not repository.checks


def test_annotations_append_and_a_completed_run_stays_completed(client, repository):
    output = {"title": "t", "summary": "s", "annotations": [ANNOTATION]}
    run = client.post("check-runs", json=build_check_run_body(repository, conclusion="failure", output=output)).json()
    run = client.patch(f"check-runs/{run['id']}", json={"status": "in_progress", "output": output}).json()
    assert (run["status"], run["output"]["annotations_count"]) == ("completed", 2)


@pytest.mark.parametrize(("fault", "expected_run_count"), [(Fault.ERROR, 0), (Fault.ERROR_AFTER_WRITE, 1)])
def test_a_write_can_fail_before_or_after_it_took_effect(github, client, repository, fault, expected_run_count):
    github.faults.inject_fault(fault, "POST .*/check-runs")
    assert client.post("check-runs", json=build_check_run_body(repository)).is_server_error
    assert len(repository.checks) == expected_run_count
    assert client.post("check-runs", json=build_check_run_body(repository)).status_code == 201


def test_a_dropped_delivery_is_listed_newest_first_as_failed(github, repository):
    pull_request = repository.open_pull_request({"a.txt": "new"})
    with github.webhooks.drop_events() as events:
        pull_request.add_issue_comment("/referee review")
    newest = send_app_request(github, "GET", "/app/hook/deliveries").json()[0]
    assert (newest["guid"], newest["event"], newest["status_code"]) == (events[0].guid, "issue_comment", 0)
