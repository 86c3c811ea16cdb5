"""With faults injected into GitHub or the model, a review still publishes exactly one correct check run."""

import math
import re

import pytest

from demo.github import Fault, wait_until
from tests.support.greeting_skill import (
    BASE_FILES,
    README_CHANGE,
    REGRESSION_CHANGE,
    change_skill_and_check,
    remove_tasks,
    reword_skill,
)
from tests.support.stack_inspection import (
    extract_approval_code,
    fetch_model_request_count,
    override_model_options,
    wait_until_idle,
)


def find_requests(stack, repository, pattern):
    return [
        request
        for request in stack.github.requests
        if f"{repository.name}/" in request.request_line and re.search(pattern, request.request_line)
    ]


@pytest.mark.parametrize(
    ("fault", "pattern"),
    [
        (Fault.ERROR, "access_tokens"),
        (Fault.ERROR, r"pulls/\d+"),
        (Fault.NOT_FOUND, r"pulls/\d+"),
        (Fault.ERROR, r"\.git/"),
        (Fault.EXPIRED_TOKEN, r"\.git/"),
        (Fault.EXPIRED_TOKEN, "check-runs"),
        (Fault.HANG, "check-runs"),
        (Fault.ERROR_AFTER_WRITE, "(POST|PATCH) .*check-runs"),
    ],
)
def test_a_transient_error_still_results_in_one_correct_check(stack, repository, fault, pattern):
    request_offset = len(stack.github.requests)
    stack.github.faults.inject_fault(fault, pattern, times=2, seconds=0.1)
    pull_request = repository.open_pull_request(remove_tasks("again"))
    wait_until_idle(stack)
    assert [run.conclusion for run in pull_request.checks] == ["action_required"]
    assert "greeting/again" in pull_request.checks[0].summary
    assert any(request.fault for request in stack.github.requests[request_offset:])


def test_an_error_during_a_git_fetch_is_retried(stack, repository):
    stack.github.faults.inject_fault(Fault.ERROR, "git-upload-pack", times=math.inf, rate=0.25)
    pull_requests = [repository.open_pull_request(reword_skill(word)) for word in ("short", "terse", "curt")]
    assert [pull_request.wait_for_check().conclusion for pull_request in pull_requests] == ["success"] * 3


@pytest.mark.parametrize("fault", [Fault.RATE_LIMIT, Fault.SECONDARY_LIMIT])
def test_a_rate_limit_pauses_only_the_affected_installation(stack, repository, create_repository, fault):
    other_repository = create_repository()
    stack.github.faults.inject_fault(fault, f"{repository.name}/pulls", seconds=3)
    pull_request = repository.open_pull_request(README_CHANGE)
    wait_until(lambda: find_requests(stack, repository, "pulls"), "the limited request")
    assert other_repository.open_pull_request(README_CHANGE, draft=True).wait_for_check()
    assert len(find_requests(stack, repository, "")) == 1
    assert pull_request.wait_for_check().conclusion == "success"


@pytest.mark.parametrize(("author", "conclusion"), [("author", "success"), ("reader", "action_required")])
def test_an_error_in_a_permission_lookup_is_retried(stack, repository, author, conclusion):
    stack.github.faults.inject_fault(Fault.ERROR, "permission", times=2)
    pull_request = repository.open_pull_request(reword_skill(), actor=author, fork=True)
    assert pull_request.wait_for_check().conclusion == conclusion
    assert [request.status for request in find_requests(stack, repository, "permission")] == [503, 503, 200]


def test_an_approval_is_applied_and_answered_once_despite_errors(stack, repository):
    pull_request = repository.open_pull_request(remove_tasks("again"))
    pull_request.wait_for_check()
    stack.github.faults.inject_fault(Fault.ERROR, "permission", times=2)
    stack.github.faults.inject_fault(Fault.ERROR_AFTER_WRITE, "POST .*(comments|check-runs)", times=2)
    pull_request.add_issue_comment("/referee approve")
    wait_until_idle(stack)
    assert [run.conclusion for run in pull_request.checks] == ["action_required", "success"]
    assert len(pull_request.replies) == 1


def test_a_retried_update_adds_no_second_annotation(stack, repository):
    with override_model_options(stack, latency=0.15):
        check = repository.open_pull_request(REGRESSION_CHANGE).wait_for_check()
        stack.github.faults.inject_fault(Fault.ERROR_AFTER_WRITE, "PATCH", times=2)
    wait_until_idle(stack)
    statuses = [request.status for request in find_requests(stack, repository, "PATCH")]
    assert (statuses.count(502), statuses[-1]) == (2, 200)
    titles = [annotation["title"] for annotation in check.annotations]
    assert "Replays do worse with this hunk" in titles
    assert len(titles) == len(set(titles))


def test_only_the_conclusion_is_published_if_github_rejects_the_report(stack, repository):
    stack.github.faults.inject_fault(Fault.INVALID, "POST .*check-runs")
    check = repository.open_pull_request(README_CHANGE, draft=True).wait_for_check()
    assert (check.conclusion, check.title) == ("action_required", "See the full report")


def test_an_outage_of_the_model_is_a_hold_that_one_comment_resumes(stack, repository):
    with override_model_options(stack, quota=1):
        pull_request = repository.open_pull_request(reword_skill())
        held_check = pull_request.wait_for_check()
    assert held_check.conclusion == "action_required"
    assert "quota" in held_check.summary
    pull_request.add_issue_comment("/referee review")
    assert pull_request.wait_for_check(after=held_check).conclusion == "success"


def test_a_review_that_cannot_run_is_never_neutral_and_its_override_expires_on_push(stack, create_repository):
    repository = create_repository(BASE_FILES | {".github/referee.yml": "mode: advisory\n"})
    initial_request_count = fetch_model_request_count(stack)
    stack.github.faults.inject_fault(Fault.INVALID, "author/permission", times=math.inf)
    pull_request = repository.open_pull_request(reword_skill())
    failed_check = pull_request.wait_for_check()
    assert failed_check.conclusion == "action_required"
    assert "422" in failed_check.summary
    pull_request.add_issue_comment(f"/referee override {extract_approval_code(failed_check)} Urgent")
    assert pull_request.wait_for_check(after=failed_check).conclusion == "success"
    pull_request.push_commit(README_CHANGE)
    assert pull_request.wait_for_check().conclusion == "action_required"
    assert fetch_model_request_count(stack) == initial_request_count


def test_an_override_of_an_outage_does_not_accept_the_block_that_a_later_review_found(stack, repository):
    with override_model_options(stack, quota=1):
        pull_request = repository.open_pull_request(REGRESSION_CHANGE)
        outage_check = pull_request.wait_for_check()
    pull_request.add_issue_comment("/referee review", actor="author")
    blocked_check = pull_request.wait_for_check(after=outage_check)
    pull_request.add_issue_comment(f"/referee override {extract_approval_code(outage_check)} Only an outage")
    assert extract_approval_code(blocked_check) in pull_request.wait_for_reply()
    wait_until_idle(stack)
    assert pull_request.checks[-1].conclusion == "failure"


def test_a_forbidden_permission_lookup_denies_access_but_allows_reviews_without_model_calls(stack, repository):
    stack.github.faults.inject_fault(Fault.FORBIDDEN, "permission", times=math.inf)
    pull_request = repository.open_pull_request(README_CHANGE)
    assert pull_request.wait_for_check().conclusion == "success"
    pull_request.add_issue_comment("/referee review")
    assert "needs write access" in pull_request.wait_for_reply()


def test_not_found_errors_from_list_endpoints_prevent_neither_verdicts_nor_approvals(stack, repository):
    stack.github.faults.inject_fault(
        Fault.NOT_FOUND, "GET .*/(annotations|check-runs|comments|activity)$", times=math.inf
    )
    stack.github.faults.inject_fault(Fault.ERROR, "POST .*check-runs")
    with override_model_options(stack, latency=0.3):
        pull_request = repository.open_pull_request(change_skill_and_check() | remove_tasks("again"))
        held_check = pull_request.wait_for_check()
    assert held_check.annotations
    pull_request.add_issue_comment(f"/referee override {extract_approval_code(held_check)} Meant")
    pull_request.add_issue_comment(f"/referee approve {extract_approval_code(held_check)}", actor="writer")
    wait_until_idle(stack)
    assert (pull_request.checks[-1].conclusion, len(pull_request.replies)) == ("success", 2)


def test_a_new_check_run_is_completed_despite_transient_not_found_errors(stack, repository):
    stack.github.faults.inject_fault(Fault.NOT_FOUND, "PATCH", times=3)
    with override_model_options(stack, latency=0.3):
        pull_request = repository.open_pull_request(reword_skill())
        wait_until_idle(stack)
    assert [run.conclusion for run in pull_request.checks] == ["success"]


def test_a_deleted_check_run_is_replaced(stack, repository):
    with override_model_options(stack, latency=0.3):
        pull_request = repository.open_pull_request(reword_skill())
        del repository.checks[wait_until(lambda: pull_request.checks, "a running check")[0].id]
    wait_until_idle(stack)
    assert [run.conclusion for run in pull_request.checks] == ["success"]


@pytest.mark.parametrize("fault", [Fault.ERROR, Fault.FORBIDDEN])
def test_the_verdict_is_published_while_annotations_cannot_be_listed(stack, repository, fault):
    stack.github.faults.inject_fault(fault, "GET .*/annotations", times=math.inf)
    with override_model_options(stack, latency=0.15):
        check = repository.open_pull_request(REGRESSION_CHANGE).wait_for_check()
    assert check.conclusion == "failure"
    wait_until(lambda: "Ablation" in check.text, "the ablation table")
