"""The check runs that result from opening and pushing to a pull request."""

from demo.github import wait_until
from tests.support.greeting_skill import (
    BASE_FILES,
    EVALS_PATH,
    README_CHANGE,
    REGRESSION_CHANGE,
    SKILL_PATH,
    change_skill_and_check,
    remove_tasks,
    reword_skill,
)
from tests.support.stack_inspection import (
    fetch_metrics,
    fetch_model_request_count,
    http_client,
    override_model_options,
    wait_for_model_request,
    wait_until_idle,
)


def test_a_harmless_edit_passes_with_a_row_for_each_task(repository):
    check = repository.open_pull_request(reword_skill()).wait_for_check()
    assert (check.name, check.conclusion, check.buttons) == ("Skill Referee", "success", [])
    assert all(f"greeting/{task}" in check.summary for task in ("open", "close", "again"))
    assert "fake" in check.summary


def test_a_pull_request_with_no_skill_passes_without_a_model_call(stack, repository):
    initial_request_count = fetch_model_request_count(stack)
    assert repository.open_pull_request(README_CHANGE).wait_for_check().conclusion == "success"
    assert fetch_model_request_count(stack) == initial_request_count


def test_a_regression_is_blocked_first_and_its_hunk_is_added_to_the_same_run(stack, repository):
    with override_model_options(stack, latency=0.15):
        pull_request = repository.open_pull_request(REGRESSION_CHANGE)
        check = pull_request.wait_for_check()
        assert check.conclusion == "failure"
        assert "greeting/close" in check.title
        assert "Ablation" not in check.text
    wait_until(lambda: "Ablation" in check.text, "the ablation table")
    assert pull_request.checks == [check]
    hunk = check.annotations[-1]
    assert (hunk["path"], hunk["start_line"], hunk["annotation_level"]) == (SKILL_PATH, 11, "failure")
    assert "Goodbye" in hunk["message"]


def test_a_running_check_shows_its_stage(stack, repository):
    with override_model_options(stack, latency=2):
        pull_request = repository.open_pull_request(REGRESSION_CHANGE)
        check = wait_until(lambda: pull_request.checks, "a running check")[0]
        wait_until(lambda: check.title.startswith("Replaying"), "a stage")
    assert pull_request.wait_for_check() is check
    wait_until_idle(stack)


def test_a_hold_is_ablated_on_request(stack, repository):
    pull_request = repository.open_pull_request(change_skill_and_check())
    check = pull_request.wait_for_check()
    wait_until_idle(stack)
    assert "Ablation" not in check.text
    assert "ablate" in check.buttons
    pull_request.add_issue_comment("/referee ablate")
    wait_until(lambda: "Ablation" in check.text, "the ablation table")
    assert (pull_request.checks, check.conclusion) == ([check], "action_required")
    assert "ablate" not in check.buttons


def test_ablating_a_requested_review_does_not_change_its_pair_results(stack, repository):
    pull_request = repository.open_pull_request(change_skill_and_check(), draft=True)
    draft_check = pull_request.wait_for_check()
    pull_request.add_issue_comment("/referee review")
    check = pull_request.wait_for_check(after=draft_check)
    rows = http_client.get(f"{check.details_url}.json").json()["pairs"]
    pull_request.add_issue_comment("/referee ablate")
    wait_until(lambda: "Ablation" in check.text, "the ablation table")
    pull_request.mark_ready()
    pull_request.force_push()
    assert http_client.get(f"{pull_request.wait_for_check().details_url}.json").json()["pairs"] == rows


def test_ablation_is_rejected_if_no_pair_changed(repository):
    pull_request = repository.open_pull_request(README_CHANGE)
    pull_request.wait_for_check()
    pull_request.add_issue_comment("/referee ablate")
    assert "nothing to ablate" in pull_request.wait_for_reply()


def test_a_rebase_calls_no_model(stack, repository):
    pull_request = repository.open_pull_request(reword_skill())
    pull_request.wait_for_check()
    initial_request_count = fetch_model_request_count(stack)
    repository.commit_to_branch(README_CHANGE)
    pull_request.force_push()
    assert pull_request.wait_for_check().conclusion == "success"
    assert fetch_model_request_count(stack) == initial_request_count


def test_a_push_during_a_review_cancels_it_and_its_model_requests(stack, repository):
    initial_request_count = fetch_model_request_count(stack)
    with override_model_options(stack, latency=600):
        pull_request = repository.open_pull_request(REGRESSION_CHANGE)
        wait_for_model_request(stack, initial_request_count)
        old_sha = pull_request.head_sha
        pull_request.force_push(README_CHANGE)
        assert pull_request.wait_for_check().conclusion == "success"
        wait_until_idle(stack)  # times out unless the old review, with its 600 s latency, was cancelled
    assert [run.conclusion for run in repository.list_commit_checks(old_sha)] == ["cancelled"]


def test_a_draft_is_held_with_instructions_until_it_is_marked_ready(stack, repository):
    initial_request_count = fetch_model_request_count(stack)
    pull_request = repository.open_pull_request(reword_skill(), draft=True)
    draft_check = pull_request.wait_for_check()
    assert draft_check.conclusion == "action_required"
    assert "/referee review" in draft_check.summary
    pull_request.add_issue_comment("/referee approve")
    assert "not been reviewed" in pull_request.wait_for_reply()
    assert fetch_model_request_count(stack) == initial_request_count
    pull_request.mark_ready()
    assert pull_request.wait_for_check(after=draft_check).conclusion == "success"


def test_a_draft_is_reviewed_on_request(repository):
    pull_request = repository.open_pull_request(reword_skill(), draft=True)
    repository.click_button(draft_check := pull_request.wait_for_check(), "review")
    assert pull_request.wait_for_check(after=draft_check).conclusion == "success"


def test_each_push_by_an_external_contributor_is_held_until_a_writer_requests_a_review(stack, repository):
    initial_request_count = fetch_model_request_count(stack)
    pull_request = repository.open_pull_request(reword_skill(), actor="reader", fork=True)
    held_check = pull_request.wait_for_check()
    assert (held_check.conclusion, held_check.buttons) == ("action_required", ["review"])
    pull_request.add_issue_comment("/referee review", actor="reader")
    assert "needs write access" in pull_request.wait_for_reply(1)
    repository.rerequest_check_run(held_check, actor="reader")
    pull_request.add_issue_comment("/referee approve")
    assert "/referee review" in pull_request.wait_for_reply(2)
    wait_until_idle(stack)
    assert (pull_request.checks, fetch_model_request_count(stack)) == ([held_check], initial_request_count)

    pull_request.add_issue_comment("/referee review", actor="writer")
    assert pull_request.wait_for_check(after=held_check).conclusion == "success"
    initial_request_count = fetch_model_request_count(stack)
    pull_request.push_commit(reword_skill("terse"))
    assert pull_request.wait_for_check().conclusion == "action_required"
    assert fetch_model_request_count(stack) == initial_request_count


def test_an_external_pull_request_with_no_skill_passes(repository):
    assert (
        repository.open_pull_request(README_CHANGE, actor="reader", fork=True).wait_for_check().conclusion == "success"
    )


def test_an_unreadable_evals_file_is_named_with_its_line(repository):
    check = repository.open_pull_request({EVALS_PATH: '{"evals": [\n{"id": 1,}\n]}'}).wait_for_check()
    assert check.conclusion in ("action_required", "failure")
    assert "evals.json" in check.summary
    assert "line 2" in check.summary


def test_advisory_mode_turns_a_hold_into_neutral(create_repository):
    repository = create_repository(BASE_FILES | {".github/referee.yml": "mode: advisory\n"})
    assert repository.open_pull_request(remove_tasks("again")).wait_for_check().conclusion == "neutral"


def test_one_installation_cannot_occupy_every_review_slot(stack, repository, create_repository):
    with override_model_options(stack, latency=600):
        slow_pull_requests = [
            repository.open_pull_request(reword_skill(word)) for word in ("short", "terse", "curt", "quick", "plain")
        ]
        wait_until(lambda: "referee_reviews_running 3.0" in fetch_metrics(stack.app), "three reviews")
        assert create_repository().open_pull_request(README_CHANGE).wait_for_check().conclusion == "success"
        for pull_request in slow_pull_requests:
            pull_request.close()
        wait_until_idle(stack)
