"""Pull requests from opening to the merge queue, through `referee action`."""

import json
import re

import pytest

from demo.github import Fault
from demo.stack import PROJECT_ROOT
from tests.contract.request_validator import RequestValidator
from tests.support.git_repository import build_skill_md
from tests.support.greeting_skill import (
    README_CHANGE,
    REGRESSION_CHANGE,
    SKILL_PATH,
    SKILL_TEXT,
    change_skill_and_check,
    remove_tasks,
    reword_skill,
)


def test_a_hold_is_approved_and_passes_the_merge_queue_with_no_stored_data(runner):
    pull_request = runner.repository.open_pull_request(change_skill_and_check())
    assert runner.run_workflow().model_request_count > 0
    held_check = pull_request.checks[-1]
    assert (held_check.name, held_check.conclusion, held_check.buttons) == ("Skill Referee", "action_required", [])
    assert held_check.annotations

    runner.run_comment(pull_request, "/referee approve", actor="author")
    assert "cannot approve" in pull_request.replies[-1]
    assert pull_request.checks[-1].conclusion == "action_required"

    assert runner.run_comment(pull_request, "/referee approve", actor="writer").model_request_count == 0
    assert pull_request.checks[-1].conclusion == "success"
    assert len(pull_request.replies) == 2
    (summary_comment,) = pull_request.summary_comments
    assert "writer" in summary_comment.body

    runner.repository.commit_to_branch(README_CHANGE)
    group = pull_request.add_to_merge_queue()
    runner.run_workflow()
    assert group.wait_for_check().conclusion == "success"


def test_artifacts_carry_the_replays_to_later_runs(runner):
    runner.has_artifacts = True
    pull_request = runner.repository.open_pull_request(change_skill_and_check())
    run = runner.run_workflow()
    check = pull_request.checks[-1]
    assert (run.outputs["verdict"], run.outputs["conclusion"]) == ("warn", "action_required")
    assert "Farewell" in (run.directory / "output/skill-referee-report.html").read_text()
    assert "/referee approve" in (run.directory / "summary.md").read_text()
    assert "/example/skills/actions/runs/77" in check.summary
    assert runner.github.state_by_status[pull_request.head_sha, "Skill Referee"] == "failure"

    runner.run_comment(pull_request, re.search(r"/referee approve \w{32}", check.summary)[0], actor="writer")
    assert runner.github.state_by_status[pull_request.head_sha, "Skill Referee"] == "success"

    runner.repository.commit_to_branch(README_CHANGE)
    pull_request.force_push()
    assert runner.run_workflow().request_counts["agent"] == 0
    assert pull_request.checks[-1].conclusion == "success"

    group = pull_request.add_to_merge_queue()
    assert runner.run_workflow().request_counts["agent"] == 0
    assert group.wait_for_check().conclusion == "success"
    assert runner.github.state_by_status[group.head_sha, "Skill Referee"] == "success"

    openapi_path = PROJECT_ROOT / ".octokit_cache/openapi.json"
    if openapi_path.exists():
        validator = RequestValidator(json.loads(openapi_path.read_bytes()))
        api_requests = [request for request in runner.github.requests if request.path.startswith("/repos/")]
        assert [error for request in api_requests for error in validator.find_errors(request)] == []


def test_a_fork_spends_nothing_until_a_maintainer_asks(runner):
    pull_request = runner.repository.open_pull_request(reword_skill(), actor="stranger", fork=True)
    assert runner.run_workflow().model_request_count == 0
    assert runner.run_comment(pull_request, "/referee review", actor="stranger").model_request_count == 0
    assert pull_request.checks[-1].conclusion == "action_required"

    assert runner.run_comment(pull_request, "/referee review").model_request_count > 0
    assert pull_request.checks[-1].conclusion == "success"

    pull_request.push_commit(reword_skill("terse"))
    assert runner.run_workflow().model_request_count == 0
    assert pull_request.checks[-1].conclusion == "action_required"


def test_trust_covers_later_pushes_within_one_budget(runner):
    pull_request = runner.repository.open_pull_request(README_CHANGE, actor="stranger", fork=True)
    runner.run_workflow()
    runner.run_comment(pull_request, "/referee trust")
    pull_request.push_commit(reword_skill())
    runner.run_workflow()
    check = pull_request.checks[-1]
    assert check.conclusion == "success"

    runner.environment["REFEREE_REVIEW_REPLAYS"] = re.search(r"(\d+) replays? ·", check.summary)[1]
    pull_request.push_commit(reword_skill("terse"))
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "action_required"
    assert "budget" in pull_request.checks[-1].summary


def test_without_a_model_only_the_static_checks_run(runner):
    runner.environment = {"REFEREE_MODEL": "none"}
    pull_request = runner.repository.open_pull_request(reword_skill())
    assert runner.run_workflow().model_request_count == 0
    assert pull_request.checks[-1].conclusion == "success"
    assert "static" in pull_request.checks[-1].title.lower()

    pull_request.push_commit({SKILL_PATH: f"Intro\n{SKILL_TEXT}"})
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "failure"


def test_a_missing_key_or_model_holds(runner):
    runner.set_model_options(key="required")
    pull_request = runner.repository.open_pull_request(reword_skill())
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "action_required"

    runner.environment = {"REFEREE_MODEL": ""}  # An input that is not set arrives as an empty variable.
    runner.run_comment(pull_request, "/referee review")
    assert [check.conclusion for check in pull_request.checks] == ["action_required"] * 2
    assert "REFEREE_MODEL" in pull_request.checks[-1].summary.replace("\\", "")


def test_a_description_declares_a_change_with_no_new_replay(runner):
    runner.has_artifacts = True
    runner.repository.commit_to_branch(remove_tasks("close"))
    pull_request = runner.repository.open_pull_request(REGRESSION_CHANGE)
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "action_required"
    pull_request.change_body('No longer ends with "Goodbye".')
    assert runner.run_workflow().request_counts == {"total": 1, "intent": 1}
    assert pull_request.checks[-1].conclusion == "success"


def test_a_hold_that_only_the_merge_queue_shows_can_be_approved(runner):
    runner.environment = {"REFEREE_MODEL": "none"}
    pull_request = runner.repository.open_pull_request({"skills/other/SKILL.md": build_skill_md("twin")})
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "success"
    runner.repository.commit_to_branch({"skills/twin/SKILL.md": build_skill_md("twin", "Answer fully.")})
    group = pull_request.add_to_merge_queue()
    runner.run_workflow()
    runner.run_comment(pull_request, re.search(r"/referee approve \w{32}", group.wait_for_check().summary)[0])
    runner.repository.commit_to_branch(README_CHANGE)
    group = pull_request.add_to_merge_queue()
    runner.run_workflow()
    assert group.wait_for_check().conclusion == "success"


def test_a_draft_waits_until_it_is_ready(runner):
    pull_request = runner.repository.open_pull_request(README_CHANGE, draft=True)
    runner.run_workflow()
    assert pull_request.checks[-1].title.startswith("Waiting")
    pull_request.mark_ready()
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "success"


def test_a_server_error_after_a_write_creates_no_second_check(runner):
    runner.github.faults.inject_fault(Fault.ERROR_AFTER_WRITE, "POST .*/check-runs")
    pull_request = runner.repository.open_pull_request(remove_tasks("again"))
    runner.run_workflow()
    assert [check.conclusion for check in pull_request.checks] == ["action_required"]


def test_a_comment_without_a_command_sends_no_request(runner):
    pull_request = runner.repository.open_pull_request(README_CHANGE)
    runner.run_comment(pull_request, "> /referee review")
    assert runner.github.requests == []


def test_a_read_only_token_is_reported(runner):
    runner.permissions = dict.fromkeys(runner.permissions, "read")
    runner.repository.open_pull_request(README_CHANGE)
    assert "checks: write" in runner.run_workflow(expected_status=2).process.stderr


@pytest.mark.parametrize(
    ("variables", "expected_message"),
    [
        ({"GITHUB_TOKEN": "expired"}, "GITHUB_TOKEN is invalid"),
        ({"GITHUB_TOKEN": ""}, "GITHUB_TOKEN: Field required"),
        ({"GITHUB_EVENT_NAME": "push"}, "GITHUB_EVENT_NAME is push"),
        ({"GITHUB_EVENT_NAME": "merge_group", "GITHUB_EVENT_PATH": "/dev/null"}, "is not a JSON object"),
    ],
)
def test_an_invalid_variable_is_named(runner, variables, expected_message):
    runner.environment |= variables
    runner.repository.open_pull_request(README_CHANGE)
    assert expected_message in runner.run_workflow(expected_status=2).process.stderr
