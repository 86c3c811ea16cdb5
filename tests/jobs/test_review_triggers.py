"""What starts a review besides a push: descriptions, labels, stacks, trust and retries."""

import math

from demo.github import Fault, wait_until
from demo.stack import AppStack
from tests.support.greeting_skill import (
    BASE_FILES,
    README_CHANGE,
    RULE_REMOVAL_DECLARATION,
    UNCHECKED_RULE_FILES,
    UNCHECKED_RULE_REMOVAL,
    remove_tasks,
    reword_skill,
)
from tests.support.stack_inspection import (
    fetch_model_request_count,
    http_client,
    override_model_options,
    wait_for_model_request,
    wait_until_idle,
)

SETTINGS_PATH = ".github/referee.yml"


def fetch_report(check):
    return http_client.get(f"{check.details_url}.json").json()


def test_editing_the_description_reclassifies_with_one_model_call(stack, create_repository):
    pull_request = create_repository(UNCHECKED_RULE_FILES).open_pull_request(UNCHECKED_RULE_REMOVAL)
    held_check = pull_request.wait_for_check()
    assert held_check.conclusion == "action_required"
    initial_request_count = fetch_model_request_count(stack)
    pull_request.change_body(RULE_REMOVAL_DECLARATION)
    passed_check = pull_request.wait_for_check(after=held_check)
    assert passed_check.conclusion == "success"
    assert fetch_model_request_count(stack) == initial_request_count + 1
    assert pull_request.add_to_merge_queue().wait_for_check().conclusion == "success"
    pull_request.change_body("")
    assert pull_request.wait_for_check(after=passed_check).conclusion == "action_required"


def test_a_description_that_is_edited_during_the_review_is_read_after_it(stack, create_repository):
    initial_request_count = fetch_model_request_count(stack)
    with override_model_options(stack, latency=0.5):
        pull_request = create_repository(UNCHECKED_RULE_FILES).open_pull_request(UNCHECKED_RULE_REMOVAL)
        wait_for_model_request(stack, initial_request_count)
        pull_request.change_body(RULE_REMOVAL_DECLARATION)
    wait_until_idle(stack)
    assert pull_request.checks[-1].conclusion == "success"


def test_an_external_authors_edit_spends_nothing_and_retains_the_finished_review(stack, create_repository):
    repository = create_repository(UNCHECKED_RULE_FILES)
    pull_request = repository.open_pull_request(UNCHECKED_RULE_REMOVAL, actor="reader", fork=True)
    awaiting_check = pull_request.wait_for_check()
    pull_request.add_issue_comment("/referee review")
    held_check = pull_request.wait_for_check(after=awaiting_check)
    initial_request_count = fetch_model_request_count(stack)
    pull_request.change_body(RULE_REMOVAL_DECLARATION)
    retained_check = pull_request.wait_for_check(after=held_check)
    assert (retained_check.title, fetch_model_request_count(stack)) == (held_check.title, initial_request_count)
    assert "The description was edited after this review" in retained_check.text

    pull_request.add_issue_comment("/referee review")
    passed_check = pull_request.wait_for_check(after=retained_check)
    assert passed_check.conclusion == "success"
    pull_request.change_body("This declares nothing about any behaviour.")
    assert pull_request.wait_for_check(after=passed_check).conclusion == "action_required"


def test_an_edit_or_a_label_that_cannot_affect_the_report_starts_nothing(stack, repository):
    pull_request = repository.open_pull_request(reword_skill(), actor="reader", fork=True)
    check = pull_request.wait_for_check()
    pull_request.change_body("Another description", actor="maintainer")
    pull_request.add_label("documentation")
    wait_until_idle(stack)
    assert pull_request.checks == [check]


def test_the_review_label_starts_the_review(create_repository):
    repository = create_repository(BASE_FILES | {SETTINGS_PATH: "review_on: label\n"})
    pull_request = repository.open_pull_request(reword_skill())
    awaiting_check = pull_request.wait_for_check()
    assert awaiting_check.conclusion == "action_required"
    pull_request.add_label("skill-referee")
    assert pull_request.wait_for_check(after=awaiting_check).conclusion == "success"


def test_one_comment_covers_later_pushes_under_review_on_comment(create_repository):
    repository = create_repository(BASE_FILES | {SETTINGS_PATH: "review_on: comment\n"})
    pull_request = repository.open_pull_request(reword_skill())
    awaiting_check = pull_request.wait_for_check()
    assert awaiting_check.conclusion == "action_required"
    pull_request.add_issue_comment("/referee review")
    pull_request.wait_for_check(after=awaiting_check)
    pull_request.push_commit(reword_skill("terse"))
    assert pull_request.wait_for_check().conclusion == "success"


def test_a_stacked_pull_request_gets_the_check_of_the_stacks_base(repository):
    repository.commit_to_branch(remove_tasks("again"), branch="layer-1")
    pull_request = repository.open_pull_request(README_CHANGE, base="layer-1")
    first_check = pull_request.wait_for_check()
    pull_request.add_to_stack("main")
    pull_request.wait_for_check(after=first_check)
    assert [(run.name, run.conclusion) for run in pull_request.checks] == [
        ("Skill Referee (layer-1)", "success"),
        ("Skill Referee", "success"),
    ]


def test_a_sha_256_repository_is_reviewed(stack):
    repository = stack.github.create_repository("example/sha-256", BASE_FILES, 10**6, object_format="sha256")
    pull_request = repository.open_pull_request(reword_skill())
    assert (len(pull_request.head_sha), pull_request.wait_for_check().conclusion) == (64, "success")


def test_trust_covers_later_pushes_with_one_budget_until_it_is_revoked(stack, repository):
    pull_request = repository.open_pull_request(reword_skill(), actor="reader", fork=True)
    awaiting_check = pull_request.wait_for_check()
    pull_request.add_issue_comment("/referee trust", actor="reader")
    assert "needs write access" in pull_request.wait_for_reply(1)
    pull_request.add_issue_comment("/referee trust", actor="writer")
    assert pull_request.wait_for_check(after=awaiting_check).conclusion == "success"
    replay_counts = []
    for synonym in ("terse", "curt"):
        pull_request.push_commit(reword_skill(synonym))
        check = pull_request.wait_for_check()
        assert check.conclusion == "success"
        replay_counts.append(fetch_report(check)["usage"]["replays"])
    assert 0 < replay_counts[0] < replay_counts[1]  # The usage of a shared budget is cumulative.

    pull_request.add_issue_comment("/referee revoke trust")
    assert "revoked `trust`" in pull_request.wait_for_reply(3)
    initial_request_count = fetch_model_request_count(stack)
    pull_request.push_commit(reword_skill("plain"))
    assert pull_request.wait_for_check().conclusion == "action_required"
    assert fetch_model_request_count(stack) == initial_request_count


def test_trust_ends_with_the_write_access_of_its_grantor(stack, repository):
    pull_request = repository.open_pull_request(README_CHANGE, actor="reader", fork=True)
    pull_request.add_issue_comment("/referee trust", actor="writer")
    wait_until_idle(stack)
    repository.roles["writer"] = "read"
    initial_request_count = fetch_model_request_count(stack)
    pull_request.push_commit(reword_skill())
    assert pull_request.wait_for_check().conclusion == "action_required"
    assert fetch_model_request_count(stack) == initial_request_count


def test_an_outage_is_retried_without_a_comment_and_a_permanent_error_is_not(tmp_path):
    with AppStack(tmp_path, {"REFEREE_RETRY_DELAY": "0.5"}) as stack:
        repository = stack.github.create_repository("example/skills", BASE_FILES)
        with override_model_options(stack, quota=1):
            pull_request = repository.open_pull_request(reword_skill())
            wait_until(lambda: any("retry 2 of 8" in run.summary for run in pull_request.checks), "a second outage")
        wait_until(lambda: pull_request.checks[-1].conclusion == "success", "a successful retry")

        stack.github.faults.inject_fault(Fault.INVALID, "permission", times=math.inf)
        failed_check = repository.open_pull_request(reword_skill("terse")).wait_for_check()
        assert "422" in failed_check.summary
        assert "retried automatically" not in failed_check.summary
