"""Deliveries that are late, repeated or out of order, and commits that are shared or queued."""

from dataclasses import replace

from demo.github import wait_until
from tests.support.greeting_skill import (
    README_CHANGE,
    REGRESSION_CHANGE,
    change_skill_and_check,
    remove_tasks,
    reword_skill,
)
from tests.support.stack_inspection import (
    execute_sql,
    extract_approval_code,
    fetch_model_request_count,
    override_model_options,
    wait_for_model_request,
    wait_until_idle,
)


def test_repeated_and_reversed_deliveries_give_one_check_on_the_newest_head(stack, repository):
    with stack.github.webhooks.capture_events() as events:
        pull_request = repository.open_pull_request(README_CHANGE)
        old_shas = [pull_request.head_sha, pull_request.push_commit(reword_skill())]
        pull_request.force_push(remove_tasks("again"))
    for event in [*reversed(events), *events, *(replace(event, guid="another") for event in events)]:
        assert stack.github.webhooks.deliver_event(event).ok
    wait_until_idle(stack)
    assert [run.conclusion for run in pull_request.checks] == ["action_required"]
    assert not any(map(repository.list_commit_checks, old_shas))


def test_a_stale_api_response_does_not_hide_a_push(stack, repository):
    pull_request = repository.open_pull_request(README_CHANGE)
    pull_request.wait_for_check()
    stale_payload = pull_request.to_payload() | {"updated_at": "2030-01-01T00:00:00Z"}
    with stack.github.webhooks.capture_events() as events:
        pull_request.push_commit(remove_tasks("again"))
    current_payload = events[-1].payload["pull_request"] = pull_request.to_payload() | {
        "updated_at": "2030-01-01T00:00:01Z"
    }
    responses = iter([stale_payload])
    pull_request.to_payload = lambda: next(responses, current_payload)
    stack.github.webhooks.deliver_event(events[-1])
    assert pull_request.wait_for_check().conclusion == "action_required"


def test_commands_are_executed_in_order(repository):
    pull_request = repository.open_pull_request(remove_tasks("again"))
    pull_request.wait_for_check()
    pull_request.add_issue_comment("\n".join(f"/referee approve id-{index}" for index in range(8)))
    pull_request.wait_for_reply(8)
    assert all(f"id-{index} is not" in reply for index, reply in enumerate(pull_request.replies))


def test_a_comment_is_executed_once_regardless_of_its_delivery_id(stack, repository):
    pull_request = repository.open_pull_request(README_CHANGE)
    pull_request.wait_for_check()
    with stack.github.webhooks.capture_events() as events:
        pull_request.add_issue_comment("/referee review")
    for guid in ("one", "two"):
        stack.github.webhooks.deliver_event(replace(events[0], guid=guid))
        wait_until_idle(stack)
    assert len(pull_request.checks) == 2


def test_a_writers_late_event_does_not_authorize_reviewing_an_external_push(stack, repository):
    initial_request_count = fetch_model_request_count(stack)
    with stack.github.webhooks.capture_events() as events:
        pull_request = repository.open_pull_request(README_CHANGE, fork=True)
        pull_request.push_commit(reword_skill(), actor="reader")
    for event in events:
        stack.github.webhooks.deliver_event(event)
        wait_until_idle(stack)
    assert [run.conclusion for run in pull_request.checks] == ["action_required"]
    assert fetch_model_request_count(stack) == initial_request_count


def test_a_writers_push_to_a_fork_is_reviewed_even_if_an_older_event_synced_it_first(stack, repository):
    with stack.github.webhooks.capture_events() as events:
        pull_request = repository.open_pull_request(README_CHANGE, fork=True)
        pull_request.push_commit(reword_skill())
    for event in events:
        stack.github.webhooks.deliver_event(event)
        wait_until_idle(stack)
    assert pull_request.checks[-1].conclusion == "success"


def test_retargeting_reviews_again_under_the_new_bases_name(stack, repository):
    repository.commit_to_branch(remove_tasks("again"), branch="release/1")
    pull_request = repository.open_pull_request(remove_tasks("open", "again"), base="release/1")
    first = pull_request.wait_for_check()
    pull_request.change_title("Another title")
    pull_request.change_base_branch("main")
    second = pull_request.wait_for_check(after=first)
    wait_until_idle(stack)
    assert [run.name for run in pull_request.checks] == ["Skill Referee (release/1)", "Skill Referee"]
    assert "greeting/again" not in first.summary
    assert "greeting/again" in second.summary


def test_closing_cancels_the_review_and_reopening_starts_another(stack, repository):
    initial_request_count = fetch_model_request_count(stack)
    with override_model_options(stack, latency=600):
        pull_request = repository.open_pull_request(reword_skill())
        wait_for_model_request(stack, initial_request_count)
        wait_until(lambda: pull_request.checks, "a running check")
        pull_request.close()
        cancelled_check = pull_request.wait_for_check()
        pull_request.add_issue_comment("/referee review")
        assert "closed" in pull_request.wait_for_reply()
        wait_until_idle(stack)
    assert cancelled_check.conclusion == "cancelled"
    pull_request.reopen()
    assert pull_request.wait_for_check(after=cancelled_check).conclusion == "success"


def test_the_more_severe_verdict_applies_to_a_shared_commit(stack, repository):
    first = repository.open_pull_request(remove_tasks("again"))
    second = repository.open_pull_request(first)
    wait_until_idle(stack)
    second.add_issue_comment("/referee approve")
    second.add_issue_comment("/referee review")
    wait_until_idle(stack)
    assert {run.conclusion for run in second.checks} == {"action_required"}
    held_check = second.checks[-1]
    assert "The worse verdict stands" in held_check.summary
    first.close()
    assert second.wait_for_check(after=held_check).conclusion == "success"


def test_a_merge_group_reuses_the_replays_and_approvals_of_its_pull_request(stack, repository):
    pull_request = repository.open_pull_request(change_skill_and_check())
    pull_request.add_issue_comment(f"/referee approve {extract_approval_code(pull_request.wait_for_check())}")
    pull_request.wait_for_reply()
    repository.commit_to_branch(README_CHANGE)
    initial_agent_stats = stack.fetch_model_stats()["agent"]
    group = pull_request.add_to_merge_queue()
    check = group.wait_for_check()
    assert (check.name, check.conclusion) == ("Skill Referee", "success")
    assert stack.fetch_model_stats()["agent"] == initial_agent_stats
    repository.rerequest_check_run(check)
    assert group.wait_for_check(after=check).conclusion == "success"


def test_a_merge_group_with_a_regression_fails(repository):
    assert (
        repository.open_pull_request(REGRESSION_CHANGE, draft=True).add_to_merge_queue().wait_for_check().conclusion
        == "failure"
    )


def test_a_destroyed_merge_group_is_cancelled(stack, repository):
    with override_model_options(stack, latency=600):
        group = repository.open_pull_request(reword_skill(), draft=True).add_to_merge_queue()
        wait_until(lambda: repository.list_commit_checks(group.head_sha), "a running check")
        group.destroy_group()
        assert group.wait_for_check().conclusion == "cancelled"
        wait_until_idle(stack)


def test_a_merge_group_that_names_no_pull_request_does_not_pass(stack, repository):
    with stack.github.webhooks.capture_events():
        group = repository.open_pull_request(README_CHANGE, title="Queued").add_to_merge_queue()
    replace(group, head_ref="refs/heads/something-new").emit_merge_group_event("checks_requested")
    check = group.wait_for_check()
    assert check.conclusion == "action_required"
    assert "which pull request" in check.summary


def count_rows_per_table(stack, repository):
    tables = ("attempts", "runs", "replays", "pairs", "pushers", "repositories")
    return [len(execute_sql(stack, f"select 1 from {table} where repository = '{repository.id}'")) for table in tables]


def test_uninstalling_deletes_that_repositorys_data_and_a_late_event_deletes_nothing(stack, create_repository):
    uninstalled, deselected, reinstalled = repositories = [create_repository() for _ in range(3)]
    for repository in repositories:
        pull_request = repository.open_pull_request(README_CHANGE)
        pull_request.push_commit(reword_skill())
    wait_until_idle(stack)
    with stack.github.webhooks.capture_events() as late_events:
        stack.github.deselect_repository(reinstalled)
    reinstalled.installed = True
    stack.github.webhooks.deliver_event(late_events[0])
    stack.github.uninstall_app(uninstalled.installation)
    stack.github.deselect_repository(deselected)
    wait_until_idle(stack)
    assert not any(count_rows_per_table(stack, uninstalled) + count_rows_per_table(stack, deselected))
    assert all(count_rows_per_table(stack, reinstalled))
    assert [(stack.root_directory / f"worker-1/git/{repository.id}").exists() for repository in repositories] == [
        False,
        False,
        True,
    ]
