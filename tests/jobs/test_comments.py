"""The summary comment and suggestions."""

import math

import pytest

from demo.github import Fault
from tests.support.greeting_skill import (
    BASE_FILES,
    README_CHANGE,
    REGRESSION_CHANGE,
    RULE_REMOVAL_DECLARATION,
    SKILL_PATH,
    UNCHECKED_RULE_FILES,
    UNCHECKED_RULE_REMOVAL,
    remove_tasks,
    reword_skill,
)
from tests.support.stack_inspection import wait_until_idle


def apply_suggestion(text, comment):
    """Return `text` as GitHub's "Commit suggestion" button would leave it."""
    lines = text.splitlines(keepends=True)
    replacement = comment["body"].partition("```suggestion\n")[2].rpartition("```")[0]
    lines[comment.get("start_line", comment["line"]) - 1 : comment["line"]] = [replacement]
    return "".join(lines)


def test_one_summary_comment_follows_the_verdict_despite_errors(stack, repository):
    stack.github.faults.inject_fault(Fault.ERROR_AFTER_WRITE, "POST .*/comments")
    pull_request = repository.open_pull_request(remove_tasks("again"))
    wait_until_idle(stack)
    (comment,) = pull_request.summary_comments
    assert "/referee approve" in comment.body
    pull_request.add_issue_comment("/referee approve")
    wait_until_idle(stack)
    assert "approved by maintainer" in comment.body
    pull_request.force_push(README_CHANGE)
    wait_until_idle(stack)
    assert pull_request.summary_comments == [comment]
    assert pull_request.head_sha in comment.body
    assert "greeting/again" not in comment.body


@pytest.mark.parametrize(
    ("settings", "change", "actor"),
    [
        ("", reword_skill(), "author"),
        ("", reword_skill(), "reader"),
        ("summary_comment: false", remove_tasks("open"), "author"),
    ],
)
def test_a_pass_an_unstarted_review_and_the_setting_post_no_comment(stack, create_repository, settings, change, actor):
    repository = create_repository(BASE_FILES | {".github/referee.yml": settings})
    pull_request = repository.open_pull_request(change, actor=actor, fork=True)
    wait_until_idle(stack)
    assert (len(pull_request.checks), pull_request.comments) == (1, [])


def test_a_declared_change_has_a_summary_and_no_suggestion(stack, create_repository):
    repository = create_repository(UNCHECKED_RULE_FILES)
    pull_request = repository.open_pull_request(UNCHECKED_RULE_REMOVAL, body=RULE_REMOVAL_DECLARATION)
    wait_until_idle(stack)
    assert (pull_request.checks[-1].conclusion, pull_request.review_comments) == ("success", [])
    assert "Enjoy" in pull_request.summary_comments[0].body


def test_the_suggestion_for_a_lost_rule_is_posted_once_and_restores_the_parent(stack, create_repository):
    stack.github.faults.inject_fault(Fault.ERROR_AFTER_WRITE, "POST .*/pulls/1/comments")
    pull_request = create_repository(UNCHECKED_RULE_FILES).open_pull_request(UNCHECKED_RULE_REMOVAL)
    wait_until_idle(stack)
    pull_request.push_commit(README_CHANGE)
    wait_until_idle(stack)
    (comment,) = pull_request.review_comments
    assert apply_suggestion(UNCHECKED_RULE_REMOVAL[SKILL_PATH], comment) == UNCHECKED_RULE_FILES[SKILL_PATH]


def test_ablation_adds_a_suggestion_for_a_regression(stack, repository):
    pull_request = repository.open_pull_request(REGRESSION_CHANGE)
    wait_until_idle(stack)
    (comment,) = pull_request.review_comments
    assert 'End with "Goodbye"' in apply_suggestion(REGRESSION_CHANGE[SKILL_PATH], comment)


@pytest.mark.parametrize("fault", [Fault.FORBIDDEN, Fault.INVALID])
def test_rejected_comments_do_not_affect_the_check(stack, repository, fault):
    stack.github.faults.inject_fault(fault, "POST .*/comments", times=math.inf)
    pull_request = repository.open_pull_request(REGRESSION_CHANGE)
    wait_until_idle(stack)
    assert ([run.conclusion for run in pull_request.checks], pull_request.comments) == (["failure"], [])
