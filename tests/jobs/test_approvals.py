"""What an approval covers, who can give one, and how it is withdrawn."""

import math

import pytest

from demo.github import Fault
from tests.support.greeting_skill import (
    README_CHANGE,
    REGRESSION_CHANGE,
    REGRESSION_DECLARATION,
    SKILL_PATH,
    SKILL_TEXT,
    change_skill_and_check,
    remove_tasks,
)
from tests.support.stack_inspection import extract_approval_code, override_model_options, wait_until_idle

INTENDED_CHANGE = change_skill_and_check()


def reword_intended_change(change=INTENDED_CHANGE):
    return change | {SKILL_PATH: change[SKILL_PATH].replace("far away", "afar")}


def open_approved_pull_request(repository, files):
    pull_request = repository.open_pull_request(files, title="End with Farewell instead of Goodbye")
    check = pull_request.wait_for_check()
    pull_request.add_issue_comment(f"/referee approve {extract_approval_code(check)}", actor="writer")
    assert pull_request.wait_for_check(after=check).conclusion == "success"
    return pull_request


def test_an_approval_survives_another_edit_of_the_skill_and_the_merge_queue(repository):
    pull_request = open_approved_pull_request(repository, INTENDED_CHANGE)
    pull_request.push_commit(reword_intended_change())
    assert pull_request.wait_for_check().conclusion == "success"

    # The fake applies whole files, so the group's commit needs the text that a merge would produce.
    repository.commit_to_branch({SKILL_PATH: SKILL_TEXT.replace("brief", "short")})
    pull_request.changes = pull_request.changes | {
        SKILL_PATH: pull_request.changes[SKILL_PATH].replace("brief", "short")
    }
    group_check = pull_request.add_to_merge_queue().wait_for_check()
    assert group_check.conclusion == "success"
    assert "approved by writer" in group_check.summary


def test_the_check_says_why_an_approval_lapsed(repository):
    pull_request = open_approved_pull_request(repository, INTENDED_CHANGE)
    pull_request.push_commit(change_skill_and_check("Cheerio"))
    check = pull_request.wait_for_check()
    assert check.conclusion == "action_required"
    assert "The approval by writer lapsed: it did not cover the new check" in check.summary


def test_an_approved_hold_that_becomes_a_block_fails(repository):
    pull_request = open_approved_pull_request(repository, INTENDED_CHANGE)
    pull_request.force_push(REGRESSION_CHANGE)
    check = pull_request.wait_for_check()
    assert check.conclusion == "failure"
    assert "an approval does not cover a block" in check.summary


@pytest.mark.parametrize("uses_button", [False, True])
def test_a_hold_of_only_the_merge_group_can_be_approved(repository, uses_button):
    pull_request = repository.open_pull_request(README_CHANGE)
    pull_request.wait_for_check()
    pull_request.changes = README_CHANGE | remove_tasks("again")
    group = pull_request.add_to_merge_queue()
    group_check = group.wait_for_check()
    group.destroy_group()
    command = f"/referee approve {extract_approval_code(group_check)}"
    pull_request.add_issue_comment("/referee approve")
    assert command in pull_request.wait_for_reply(1)
    if uses_button:
        repository.click_button(group_check, "approve")
    else:
        pull_request.add_issue_comment(command)
    assert "approved 1 hold" in pull_request.wait_for_reply(2)
    assert pull_request.add_to_merge_queue().wait_for_check().conclusion == "success"


def test_a_hold_that_a_rerun_added_needs_the_code(stack, repository):
    with override_model_options(stack, quota=1):
        pull_request = repository.open_pull_request(INTENDED_CHANGE)
        outage_check = pull_request.wait_for_check()
    pull_request.add_issue_comment("/referee review")
    held_check = pull_request.wait_for_check(after=outage_check)
    pull_request.add_issue_comment("/referee approve")
    assert f"/referee approve {extract_approval_code(held_check)}" in pull_request.wait_for_reply()
    wait_until_idle(stack)
    assert pull_request.checks[-1].conclusion == "action_required"


def test_a_comment_from_before_the_check_approves_nothing(stack, repository):
    pull_request = repository.open_pull_request(remove_tasks("again"))
    check = pull_request.wait_for_check()
    with stack.github.webhooks.capture_events() as events:
        pull_request.add_issue_comment("/referee approve")
    check.completed += 60
    stack.github.webhooks.deliver_event(events[0])
    assert f"/referee approve {extract_approval_code(check)}" in pull_request.wait_for_reply()
    wait_until_idle(stack)
    assert pull_request.checks == [check]


@pytest.mark.parametrize("obstacle", ["not found", "too many commits"])
def test_only_a_maintainer_can_approve_without_the_whole_commit_list(stack, repository, obstacle):
    pull_request = repository.open_pull_request(remove_tasks("again"))
    check = pull_request.wait_for_check()
    if obstacle == "not found":
        stack.github.faults.inject_fault(Fault.NOT_FOUND, "/commits$", times=math.inf)
    else:
        pull_request.author_by_sha |= {f"{index:040}": "author" for index in range(250)} | {"f" * 40: "writer"}
    pull_request.add_issue_comment("/referee approve", actor="writer")
    assert "cannot approve" in pull_request.wait_for_reply()
    pull_request.add_issue_comment("/referee approve", actor="maintainer")
    assert "approved by maintainer" in pull_request.wait_for_check(after=check).summary


def test_a_writer_who_pushed_with_another_commit_address_cannot_approve(stack, repository):
    with stack.github.webhooks.capture_events():
        writer_pull_request = repository.open_pull_request(remove_tasks("again"), actor="writer")
        writer_pull_request.close()
    writer_pull_request.author_by_sha[writer_pull_request.head_sha] = "another-address"
    pull_request = repository.open_pull_request(writer_pull_request)
    pull_request.wait_for_check()
    pull_request.add_issue_comment("/referee approve", actor="writer")
    assert "cannot approve" in pull_request.wait_for_reply()


def test_a_revoked_approval_holds_the_check_until_it_is_given_again(repository):
    pull_request = open_approved_pull_request(repository, remove_tasks("open", "again"))
    passed_check = pull_request.checks[-1]
    pull_request.add_issue_comment("/referee revoke greeting/typo\n/referee revoke greeting/open:removed")
    assert "Nothing was revoked" in pull_request.wait_for_reply(2)
    held_check = pull_request.wait_for_check(after=passed_check)
    assert held_check.conclusion == "action_required"
    assert held_check.summary.count("The approval by writer was revoked by maintainer") == 1
    pull_request.add_issue_comment("/referee approve")
    assert pull_request.wait_for_check(after=held_check).conclusion == "success"


def test_an_override_can_be_revoked_while_closed_and_despite_a_retry(stack, repository):
    pull_request = repository.open_pull_request(REGRESSION_CHANGE, title=REGRESSION_DECLARATION)
    check = pull_request.wait_for_check()
    pull_request.add_issue_comment(f"/referee override {extract_approval_code(check)} Intended")
    overridden_check = pull_request.wait_for_check(after=check)
    pull_request.close()
    wait_until_idle(stack)
    stack.github.faults.inject_fault(Fault.ERROR, "POST .*/comments")
    pull_request.add_issue_comment("/referee revoke")
    assert "revoked `greeting/close`" in pull_request.wait_for_reply(2)
    pull_request.reopen()
    assert pull_request.wait_for_check(after=overridden_check).conclusion == "failure"
