"""The App on a data directory that release 2a9e3ac wrote.

Pull request 1 is blocked, 2 has two approved holds, and the App was killed during the review of 3.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from bot.git.revisions import resolve_local_revisions
from bot.planning.changeset import read_changeset
from bot.planning.planner import build_plan
from bot.storage.schemas import deserialize_report
from demo.github import FakePullRequest
from demo.stack import AppStack
from tests.support.stack_inspection import execute_sql, http_client, wait_until_idle

FIXTURE_DIRECTORY = Path(__file__).with_name("release_2a9e3ac")
REPOSITORY_ID = 5000000001
STORED_GITHUB_URL = "http://127.0.0.1:42847"
MODEL_PORT = 18473  # The stored policy contains a digest of the model's URL.
REPLAYS_SQL = "select pair, side, number, transcript, created from replays"


@pytest.fixture(scope="module")
def upgraded_app(tmp_path_factory):
    root_directory = tmp_path_factory.mktemp("upgrade")
    with AppStack(root_directory, {"REFEREE_SANDBOX": "bashkit"}, model_port=MODEL_PORT) as stack:
        stack.app.stop()
        shutil.rmtree(root_directory / "worker-1")
        shutil.copytree(FIXTURE_DIRECTORY / "data", root_directory / "worker-1")
        repository = restore_repository(stack)
        stored_replays = execute_sql(stack, REPLAYS_SQL)
        stack.app.start()
        wait_until_idle(stack)
        yield stack, repository, stored_replays


def restore_repository(stack):
    """Recreate the repository in the fake GitHub, and point the stored jobs at that server's port."""
    repository = stack.github.create_repository("example/skills", {"README.md": ""})
    repository.id = REPOSITORY_ID
    bundle_path = FIXTURE_DIRECTORY / "repository.bundle"
    subprocess.run(["git", "fetch", "-qu", bundle_path, "+refs/*:refs/*"], cwd=repository.git.git_directory, check=True)
    for number, head_sha, base_sha in execute_sql(stack, "select number, head, base_sha from attempts"):
        repository.branches["main"] = base_sha
        repository.git.commit_shas.add(head_sha)
        repository.pulls[number] = FakePullRequest(
            repository, number, "Edit", "author", "main", base_sha, head_sha, {}, False, False, {head_sha: "author"}
        )
    arguments = f"'{STORED_GITHUB_URL}', '{stack.github.url}'"
    execute_sql(stack, f"update repositories set clone_url = replace(clone_url, {arguments}) returning 1")
    execute_sql(stack, f"update workflow_input set inputs = replace(inputs, {arguments}) returning 1", ".jobs.db")
    return repository


def fetch_report(stack, number):
    ((token,),) = execute_sql(stack, f"select page from attempts where number = {number}")
    assert http_client.get(f"{stack.app.url}/reports/{token}").status_code == 200
    return http_client.get(f"{stack.app.url}/reports/{token}.json").json()


def test_a_blocked_report_opens_with_its_evidence_certificate_and_ablation(upgraded_app):
    report = fetch_report(upgraded_app[0], 1)
    regression = report["pairs"][0]
    assert report["headline"] == "Blocked: expense-report/lunch now fails “Shows the VAT line” (1 of 4 tasks)"
    assert (regression["parent"], regression["head"]) == ({"passed": 7, "runs": 7}, {"passed": 0, "runs": 7})
    assert "VAT" in regression["exhibit"]["parent"]["answer"]
    assert [certificate["standing"] for certificate in report["certificates"]] == ["certified"]
    assert report["ablation"][0]["observed_change"] == "lower_with_edit"


def test_approvals_of_a_pair_and_of_a_finding_still_apply(upgraded_app):
    report = fetch_report(upgraded_app[0], 2)
    approved_rows = [(row["reason_code"], row["approval"]["login"]) for row in report["pairs"] if row["approval"]]
    assert report["verdict"] == "pass"
    assert approved_rows == [("intended_change", "maintainer"), ("skill_removed", "maintainer")]


def test_the_history_page_has_the_stored_reports(upgraded_app):
    page = http_client.get(f"{upgraded_app[0].app.url}/repos/example/skills").text
    assert "Blocked: expense-report/lunch now fails “Shows the VAT line” (1 of 4 tasks)" in page
    assert "Held, approved" in page
    assert "2 of 2 (100%)" in page
    assert "<h3>expense-report</h3>" in page


def test_stored_approvals_get_the_scope_of_their_rows(upgraded_app):
    fetch_report(upgraded_app[0], 2)
    scopes = [json.loads(scope) for (scope,) in execute_sql(upgraded_app[0], "select scope from approvals")]
    assert len(scopes) == 2
    assert all(scope["row_id"] and scope["terms"] for scope in scopes)


def test_under_the_stored_policy_the_killed_review_has_the_stored_addresses(upgraded_app, tmp_path):
    stack, repository, stored_replays = upgraded_app
    ((report_json,),) = execute_sql(stack, "select report from attempts where number = 1")
    subprocess.run(["git", "clone", "-q", "--shared", repository.git.git_directory, tmp_path / "clone"], check=True)
    pull = repository.pulls[3]
    changeset = read_changeset(resolve_local_revisions(tmp_path / "clone", pull.base_sha, pull.head_sha))
    keys = {pair.key for pair in build_plan(changeset, deserialize_report(report_json).policy, {}).pairs}
    assert sum(replay.pair in keys for replay in stored_replays) == 5


def test_the_killed_review_resumes_and_does_not_mix_in_the_replays_of_an_earlier_harness(upgraded_app):
    stack, repository, stored_replays = upgraded_app
    assert repository.pulls[3].wait_for_check().conclusion == "failure"
    assert set(stored_replays) < set(execute_sql(stack, REPLAYS_SQL))
    report = fetch_report(stack, 3)
    pair_keys = {row["key"] for row in report["pairs"]}
    assert report["reused"] == sum(replay.pair in pair_keys for replay in stored_replays) == 0
