"""The fake model's roles, driven by the prompts of real replays and reviews."""

import json

import pytest

from bot.domain.replays import UserMessage
from bot.domain.tasks import Task, Tool
from demo.model.analyzer import analyze_edit
from tests.review.conftest import review_fixture  # noqa: F401
from tests.support.git_repository import build_skill_md
from tests.support.review_fixture import SKILL_PATH, build_receipts_skill, build_task

CONFIRMATION = 'Ask "Shall I delete it?" and wait. Unless the reply mentions "keep", call `notes.delete`. Say "End".'
DELETE_TOOL = Tool("notes.delete", response="deleted")


@pytest.mark.parametrize(
    ("user_facts", "expected_reply", "expected_calls"), [("", "Yes.", ["notes.delete"]), ("Keep it.", "Keep it.", [])]
)
async def test_agent_waits_for_the_user_who_replies_from_the_facts(
    replay_fixture, user_facts, expected_reply, expected_calls
):
    await replay_fixture.start_model_server()
    task = Task("t", "Go.", tools=(DELETE_TOOL,), user_facts=user_facts)
    transcript = await replay_fixture.run_replay(CONFIRMATION, task)
    assert transcript.steps[:2] == ("Shall I delete it?", UserMessage(expected_reply))
    assert ([call.tool for call in transcript.calls], transcript.answer) == (expected_calls, "End")


async def test_each_declared_turn_is_a_new_request(replay_fixture):
    await replay_fixture.start_model_server()
    transcript = await replay_fixture.run_replay('Say "Got {number}".', Task("t", "1", follow_ups=("2",)))
    assert (transcript.steps, transcript.answer) == (("Got 1", UserMessage("2")), "Got 2")


async def test_simulator_follows_the_scenario(replay_fixture):
    await replay_fixture.start_model_server()
    task = Task("t", "Go.", tools=(Tool("a.get"), Tool("b.get")), scenario="It is late. b.get fails with 503.")
    first, second = (await replay_fixture.run_replay("Call `a.get`. Call `b.get`.", task)).calls
    assert json.loads(first.result)["ok"]
    assert "b.get fails with 503." in second.result


@pytest.mark.parametrize(
    ("parent_text", "head_text", "description", "expected_change"),
    [
        ('Say "Thanks".', "", "Shorten it.", ("removed", "undeclared")),
        ('Say "Thanks".', "", "Drop the thanks.", ("removed", "declared")),
        ('Say "Limit 30".', 'Say "Limit 50".', "Fix an outdated figure.", ("replaced", "changed")),
        ('If it mentions "a1" or "b2", say "Hi".', 'If it mentions "a1", say "Hi".', "", ("removed", "undeclared")),
        ('If the result mentions "late", say "Sorry".', "", "", ("removed", "undeclared")),
        ("", "Call `notes.list`.", "", ("added", "effective")),
        ("Call `mail.preview`.", "Call `mail.send`.", "", ("replaced", "undeclared")),
        ('Say "Hi". It is not long.', 'Say "Hi".', "", ("replaced", "unchanged")),
        ("Amounts must be rounded.", "", "", ("removed", "untested")),
        ("Receipts are small.", "Receipts are tiny.", "", ("editorial", "editorial")),
    ],
)
async def test_analyzer_probes_have_the_result_that_the_edit_implies(
    review_fixture,  # noqa: F811
    parent_text,
    head_text,
    description,
    expected_change,
):
    body = 'Call `receipts.get`.\nSay "Total".\n'
    repository = review_fixture.create_repository(
        build_receipts_skill(f"{body}{parent_text}\n", [build_task("taxi", "Total")])
    )
    revisions = repository.create_pull_request({SKILL_PATH: build_skill_md("receipts", f"{body}{head_text}\n")})
    report = await review_fixture.generate_report(revisions, description=description)
    assert [(change.kind, change.status) for change in report.changes] == [expected_change]
    assert all(pair.example.prompt and pair.example.head for pair in report.pairs)


async def test_a_rule_in_a_file_that_the_agent_does_not_open_is_probed_in_its_context(review_fixture):  # noqa: F811
    path = "skills/receipts/references/style.md"
    files = build_receipts_skill('Say "Total".\nThe style is in references/style.md\n', [build_task("taxi", "Total")])
    repository = review_fixture.create_repository(files | {path: 'Style\nSay "Thanks".\n'})
    report = await review_fixture.generate_report(repository.create_pull_request({path: "Style\n"}))
    [change] = report.changes
    assert (change.status, change.parent.rate, change.head.rate) == ("undeclared", 1, 0)


def test_analyzer_lists_no_change_for_a_prompt_without_hunks():
    assert json.loads(analyze_edit("Hello."))["changes"] == []
