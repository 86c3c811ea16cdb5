"""Comment commands and check run buttons, and their authorization."""

import pytest

from tests.support.greeting_skill import (
    BASE_FILES,
    README_CHANGE,
    REGRESSION_CHANGE,
    REGRESSION_DECLARATION,
    change_skill_and_check,
    remove_tasks,
    reword_skill,
)
from tests.support.stack_inspection import extract_approval_code, wait_until_idle


@pytest.fixture
def held_pull_request(repository):
    pull_request = repository.open_pull_request(remove_tasks("again"))
    assert pull_request.wait_for_check().conclusion == "action_required"
    return pull_request


def assert_still_held(stack, pull_request):
    wait_until_idle(stack)
    assert [run.conclusion for run in pull_request.checks] == ["action_required"]


def test_a_comment_starts_the_review_after_a_lost_webhook(stack, repository):
    with stack.github.webhooks.capture_events():
        pull_request = repository.open_pull_request(reword_skill())
    comment = pull_request.add_issue_comment("Thanks!\r\n\r\n/referee review\r\n")
    assert pull_request.wait_for_check().conclusion == "success"
    wait_until_idle(stack)
    assert (comment.reactions, pull_request.replies) == (["eyes"], [])


@pytest.mark.parametrize("fork", [False, True])
def test_each_rerun_trigger_creates_a_new_check_run(repository, fork):
    pull_request = repository.open_pull_request(remove_tasks("again"), fork=fork)
    check = pull_request.wait_for_check()
    for request_review in (
        lambda _: pull_request.add_issue_comment("/referee review"),
        repository.rerequest_check_run,
        lambda run: repository.rerequest_check_suite(run.head_sha),
        lambda run: repository.click_button(run, "review"),
    ):
        request_review(check)
        check = pull_request.wait_for_check(after=check)
    assert [run.conclusion for run in pull_request.checks] == ["action_required"] * 5


def test_an_approval_passes_a_held_pair_with_no_replay_and_survives_a_rebase(stack, repository):
    pull_request = repository.open_pull_request(change_skill_and_check())
    check = pull_request.wait_for_check()
    initial_agent_stats = stack.fetch_model_stats()["agent"]
    pull_request.add_issue_comment(f"/referee approve {extract_approval_code(check)}", actor="writer")
    approved_check = pull_request.wait_for_check(after=check)
    assert approved_check.conclusion == "success"
    assert "writer" in approved_check.summary
    assert "greeting/close" in pull_request.wait_for_reply()

    repository.commit_to_branch(README_CHANGE)
    pull_request.force_push()
    assert pull_request.wait_for_check().conclusion == "success"
    assert stack.fetch_model_stats()["agent"] == initial_agent_stats

    pull_request.push_commit(change_skill_and_check("Cheerio"))
    assert pull_request.wait_for_check().conclusion == "action_required"


def test_holds_can_be_approved_one_by_one(stack, repository):
    pull_request = repository.open_pull_request(remove_tasks("open", "again"))
    check = pull_request.wait_for_check()
    pull_request.add_issue_comment("/referee approve greeting/open:removed greeting/typo")
    assert "Nothing was approved" in pull_request.wait_for_reply(1)
    pull_request.add_issue_comment("/referee approve `greeting/open:removed`")
    assert "1 hold" in pull_request.wait_for_reply(2)
    assert_still_held(stack, pull_request)
    assert "Approvals" in check.summary
    pull_request.add_issue_comment(f"/referee approve {extract_approval_code(check)} greeting/again:removed")
    assert pull_request.wait_for_check(after=check).conclusion == "success"


@pytest.mark.parametrize(("login", "expected_reply"), [("reader", "needs write access"), ("author", "cannot approve")])
def test_a_reader_and_the_author_cannot_approve(stack, repository, held_pull_request, login, expected_reply):
    held_pull_request.add_issue_comment("/referee approve", actor=login)
    assert expected_reply in held_pull_request.wait_for_reply()
    repository.click_button(held_pull_request.checks[0], "approve", actor=login)
    assert_still_held(stack, held_pull_request)


def test_a_pusher_cannot_approve(stack, held_pull_request):
    held_pull_request.push_commit(README_CHANGE, actor="writer")
    held_pull_request.add_issue_comment(
        f"/referee approve {extract_approval_code(held_pull_request.wait_for_check())}", actor="writer"
    )
    assert "cannot approve" in held_pull_request.wait_for_reply()
    assert_still_held(stack, held_pull_request)


def test_a_writer_cannot_approve_their_own_commits_in_another_persons_pull_request(stack, repository):
    with stack.github.webhooks.capture_events():
        writer_pull_request = repository.open_pull_request(remove_tasks("again"), actor="writer")
        writer_pull_request.close()
    pull_request = repository.open_pull_request(writer_pull_request)
    pull_request.add_issue_comment(
        f"/referee approve {extract_approval_code(pull_request.wait_for_check())}", actor="writer"
    )
    assert "cannot approve" in pull_request.wait_for_reply()
    assert_still_held(stack, pull_request)


def test_bots_edits_quotes_and_code_are_ignored(stack, repository, held_pull_request):
    repository.roles["helper[bot]"] = "admin"
    held_pull_request.add_issue_comment("/referee approve", actor="helper[bot]")
    repository.click_button(held_pull_request.checks[0], "approve", actor="helper[bot]")
    held_pull_request.add_issue_comment("> /referee approve\n\n```\n/referee approve\n```")
    held_pull_request.edit_comment(held_pull_request.add_issue_comment("Looks fine."), "/referee approve")
    assert_still_held(stack, held_pull_request)
    assert held_pull_request.replies == []


def test_a_user_without_write_access_gets_one_reply_to_repeated_commands(stack, held_pull_request):
    for _ in range(3):
        held_pull_request.add_issue_comment("/referee approve", actor="reader")
    wait_until_idle(stack)
    assert len(held_pull_request.replies) == 1


def test_one_comment_without_write_access_costs_one_permission_lookup(stack, repository, held_pull_request):
    held_pull_request.add_issue_comment("/referee approve\n/referee review\n/referee trust", actor="reader")
    wait_until_idle(stack)
    lookup_path = f"/repos/{repository.name}/collaborators/reader/permission"
    assert [request.path for request in stack.github.requests].count(lookup_path) == 1


@pytest.mark.parametrize(("author", "settings"), [("maintainer", ""), ("author", "self_approval: true\n")])
def test_a_maintainer_or_a_setting_allows_self_approval(create_repository, author, settings):
    pull_request = create_repository(BASE_FILES | {".github/referee.yml": settings}).open_pull_request(
        remove_tasks("again"), actor=author
    )
    check = pull_request.wait_for_check()
    pull_request.add_issue_comment("/referee approve", actor=author)
    assert pull_request.wait_for_check(after=check).conclusion == "success"


def test_after_the_skills_change_a_stale_or_missing_code_gets_the_exact_command(stack, held_pull_request):
    stale_code = extract_approval_code(held_pull_request.checks[0])
    held_pull_request.push_commit(remove_tasks("open"))
    current_code = extract_approval_code(held_pull_request.wait_for_check())
    held_pull_request.add_issue_comment(f"/referee approve {stale_code}")
    held_pull_request.add_issue_comment("/referee approve")
    assert all(
        f"/referee approve {current_code}" in held_pull_request.wait_for_reply(reply_count) for reply_count in (1, 2)
    )
    assert_still_held(stack, held_pull_request)


def test_an_approval_does_not_apply_to_a_push_whose_webhook_is_delayed(stack, held_pull_request):
    with stack.github.webhooks.capture_events():
        held_pull_request.push_commit(remove_tasks("again", "open"))
    held_pull_request.add_issue_comment("/referee approve")
    assert "approved" not in held_pull_request.wait_for_reply()
    assert_still_held(stack, held_pull_request)


def test_the_approve_button_accepts_only_what_its_run_showed(stack, repository, held_pull_request):
    first_check = held_pull_request.checks[0]
    held_pull_request.push_commit(remove_tasks("again", "open"))
    second_check = held_pull_request.wait_for_check()
    repository.click_button(first_check, "approve")
    reply = held_pull_request.wait_for_reply()
    assert "greeting/again" in reply
    assert "greeting/open" not in reply
    assert_still_held(stack, held_pull_request)
    repository.click_button(second_check, "approve")
    assert held_pull_request.wait_for_check(after=second_check).conclusion == "success"


def test_an_approval_does_not_apply_to_another_pull_request(repository, held_pull_request):
    held_pull_request.add_issue_comment("/referee approve")
    held_pull_request.wait_for_reply()
    assert (
        repository.open_pull_request(remove_tasks("again") | README_CHANGE).wait_for_check().conclusion
        == "action_required"
    )


def test_only_a_maintainer_with_the_code_and_a_reason_overrides_a_block(repository):
    pull_request = repository.open_pull_request(REGRESSION_CHANGE, title=REGRESSION_DECLARATION)
    check = pull_request.wait_for_check()
    rejected_commands = [
        ("writer", f"override {extract_approval_code(check)} We want this", "Only an admin or a maintainer"),
        ("maintainer", f"approve {extract_approval_code(check)}", "/referee override"),
        ("maintainer", "override We want this", extract_approval_code(check)),
        ("maintainer", f"override {extract_approval_code(check)}", "your reason"),
    ]
    for reply_count, (login, command, reply) in enumerate(rejected_commands, 1):
        pull_request.add_issue_comment(f"/referee {command}", actor=login)
        assert reply in pull_request.wait_for_reply(reply_count)
    assert pull_request.checks == [check]

    pull_request.add_issue_comment(
        f"/referee override {extract_approval_code(check)} Nobody reads the last line, says @everyone"
    )
    overridden_check = pull_request.wait_for_check(after=check)
    assert overridden_check.conclusion == "success"
    assert "Nobody reads the last line" in overridden_check.summary
    assert "`@everyone`" in pull_request.wait_for_reply(len(rejected_commands) + 1)


@pytest.mark.parametrize("comment", ["/referee help", "/referee", "/referee aprove"])
def test_help_lists_the_commands_and_does_not_trigger_itself(stack, held_pull_request, comment):
    held_pull_request.add_issue_comment(comment)
    assert "/referee override CODE REASON" in held_pull_request.wait_for_reply()
    wait_until_idle(stack)
    assert len(held_pull_request.replies) == 1
