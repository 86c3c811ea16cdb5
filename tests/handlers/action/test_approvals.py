"""An approval lasts as long as its unedited comment and its author's access."""

import pytest

from tests.support.greeting_skill import README_CHANGE, remove_tasks


@pytest.fixture
def pull_request(runner):
    """Return a pull request with one hold, which needs no replay."""
    runner.environment = {"REFEREE_MODEL": "none"}
    held_pull_request = runner.repository.open_pull_request(remove_tasks("again"))
    runner.run_workflow()
    assert held_pull_request.checks[-1].conclusion == "action_required"
    return held_pull_request


@pytest.mark.parametrize("change", ["edit", "delete", "remove access"])
def test_an_approval_lapses_with_its_comment_or_its_author(runner, pull_request, change):
    comment = pull_request.add_issue_comment("/referee approve", actor="writer")
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "success"
    if change == "edit":
        pull_request.edit_comment(comment, "/referee approve\n\nEdited", actor="author")
    elif change == "delete":
        pull_request.delete_comment(comment)
    else:
        runner.repository.roles["writer"] = "read"
        group = pull_request.add_to_merge_queue()
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "action_required"
    if change == "remove access":
        assert group.wait_for_check().conclusion == "action_required"


def test_a_comment_that_was_edited_into_a_command_approves_nothing(runner, pull_request):
    comment = pull_request.add_issue_comment("Looks odd", actor="maintainer")
    pull_request.edit_comment(comment, "/referee approve", actor="author")
    runner.run_comment(pull_request, "/referee help", actor="author")
    assert pull_request.checks[-1].conclusion == "action_required"


def test_commands_whose_runs_were_cancelled_take_effect_in_the_next_run(runner, pull_request):
    pull_request.add_issue_comment("/referee approve", actor="writer")
    pull_request.push_commit(README_CHANGE)
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "success"

    pull_request.add_issue_comment("/referee revoke")
    group = pull_request.add_to_merge_queue()
    runner.run_workflow()
    assert [check.conclusion for check in runner.repository.list_commit_checks(group.head_sha)] == ["action_required"]


def test_repeating_the_run_of_an_approval_does_not_undo_its_revocation(runner, pull_request):
    pull_request.add_issue_comment("/referee approve", actor="writer")
    approval_event = runner.take_last_event()
    runner.run_workflow(approval_event)
    runner.run_comment(pull_request, "/referee revoke")
    runner.run_workflow(approval_event)
    assert pull_request.checks[-1].conclusion == "action_required"
    assert "revoked by maintainer" in pull_request.checks[-1].summary
    assert len(pull_request.replies) == 2


def test_an_approval_without_a_code_does_not_cover_a_hold_that_a_push_added(runner, pull_request):
    pull_request.add_issue_comment("/referee approve", actor="writer")
    pull_request.force_push(remove_tasks("again", "open"))
    runner.run_workflow()
    assert pull_request.checks[-1].conclusion == "action_required"
    assert "The code is needed for 1 new or changed hold" in pull_request.replies[-1]
