"""Fresh replays never replace a published result, and state is read only from the check run that it was written for."""

import re
from dataclasses import replace

import pytest

from demo.github import CheckRun
from tests.support.greeting_skill import README_CHANGE, REGRESSION_CHANGE, remove_tasks


@pytest.fixture
def blocked_pull_request(runner):
    """Return a blocked pull request. The model then ignores every rule, so fresh replays would show no regression."""
    pull_request = runner.repository.open_pull_request(REGRESSION_CHANGE)
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "failure"
    runner.set_model_options(noise=1)
    return pull_request


def test_a_block_survives_a_comment_the_queue_a_push_and_a_second_pull_request(runner, blocked_pull_request):
    assert runner.run_comment(blocked_pull_request, "/referee review").model_request_count == 0
    assert [check.conclusion for check in blocked_pull_request.checks] == ["failure", "failure"]

    group = blocked_pull_request.add_to_merge_queue()
    assert runner.run_workflow().model_request_count == 0
    assert group.wait_for_check().conclusion == "failure"

    blocked_pull_request.push_commit(README_CHANGE)
    assert runner.run_workflow().model_request_count > 0
    assert blocked_pull_request.checks[-1].conclusion == "failure"
    assert "still stand" in blocked_pull_request.checks[-1].text

    blocked_pull_request.close()
    second_pull_request = runner.repository.open_pull_request(blocked_pull_request)
    runner.run_workflow()
    assert second_pull_request.checks[-1].conclusion == "failure"

    # The same edit on an unrelated commit is not blocked, so only the published state kept the block.
    unrelated_pull_request = runner.repository.open_pull_request(REGRESSION_CHANGE, title="Another commit")
    runner.run_workflow()
    assert unrelated_pull_request.checks[-1].conclusion != "failure"


def test_a_fix_lifts_a_block(runner, blocked_pull_request):
    runner.set_model_options(noise=0)
    blocked_pull_request.force_push(README_CHANGE)
    runner.run_workflow()
    assert blocked_pull_request.checks[-1].conclusion == "success"
    assert blocked_pull_request.head_sha in blocked_pull_request.summary_comments[0].body


def test_an_override_reaches_the_merge_queue(runner, blocked_pull_request):
    runner.set_model_options(noise=0)
    code = re.search(r"/referee override (\w{32})", blocked_pull_request.checks[-1].summary)[1]
    runner.run_comment(blocked_pull_request, f"/referee override {code} Intended\n/referee approve {code}")
    assert blocked_pull_request.checks[-1].conclusion == "success"
    group = blocked_pull_request.add_to_merge_queue()
    runner.run_workflow()
    assert group.wait_for_check().conclusion == "success"


def test_a_block_whose_state_is_unreadable_still_stands(runner, blocked_pull_request):
    blocked_pull_request.checks[-1].text = ""
    runner.run_comment(blocked_pull_request, "/referee review")
    assert [check.conclusion for check in blocked_pull_request.checks] == ["failure", "failure"]


def test_an_altered_artifact_is_ignored_and_the_hold_stands(runner):
    runner.has_artifacts = True
    runner.repository.commit_to_branch(remove_tasks("close"))
    pull_request = runner.repository.open_pull_request(REGRESSION_CHANGE)
    artifact_name = runner.run_workflow().outputs["evidence"]
    runner.github.artifacts.clear()
    runner.github.upload_artifact(runner.repository, artifact_name, {"evidence.json.xz": b"other content"})
    runner.set_model_options(noise=1)
    run = runner.run_comment(pull_request, "/referee review")
    assert "missing or altered" in run.process.stderr
    assert pull_request.checks[-1].conclusion == "action_required"
    assert "no longer" in pull_request.checks[-1].title
    assert "still stand" in pull_request.checks[-1].text


def test_a_state_copied_from_another_commit_is_ignored(runner):
    runner.environment = {"REFEREE_MODEL": "none"}
    pull_request = runner.repository.open_pull_request(README_CHANGE)
    runner.run_workflow()
    passing_check = pull_request.checks[-1]
    pull_request.push_commit(remove_tasks("again"))
    copied_check = replace(passing_check, id=CheckRun("", "").id, head_sha=pull_request.head_sha)
    runner.repository.checks[copied_check.id] = copied_check
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "action_required"


def test_the_worse_verdict_stands_on_a_shared_commit(runner):
    runner.environment = {"REFEREE_MODEL": "none"}
    first_pull_request = runner.repository.open_pull_request(remove_tasks("again"))
    runner.run_workflow()
    second_pull_request = runner.repository.open_pull_request(first_pull_request)
    runner.run_workflow()
    runner.run_comment(second_pull_request, "/referee approve")
    assert "approved 1 hold" in second_pull_request.replies[-1]
    assert first_pull_request.checks[-1].conclusion == "action_required"
    runner.run_comment(first_pull_request, "/referee approve")
    assert first_pull_request.checks[-1].conclusion == "success"


def test_the_next_run_completes_the_check_of_an_interrupted_run(runner):
    runner.environment = {"REFEREE_MODEL": "none"}
    pull_request = runner.repository.open_pull_request(remove_tasks("again"))
    event = runner.take_last_event()
    runner.run_workflow(event)
    first_write = next(each for each in runner.github.requests if each.request_line.endswith("skills/check-runs"))
    interrupted_check = CheckRun("Skill Referee", pull_request.head_sha)
    interrupted_check.apply_update(first_write.json)
    assert interrupted_check.status == "in_progress"
    runner.repository.checks = {interrupted_check.id: interrupted_check}
    runner.run_workflow(event)
    assert pull_request.checks == [interrupted_check]
    assert interrupted_check.conclusion == "action_required"
