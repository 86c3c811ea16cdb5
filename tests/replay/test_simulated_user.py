import json

import pytest

from bot.domain.errors import ProviderError
from bot.domain.replays import UserMessage
from bot.domain.tasks import Assertion, AssertionType, Task
from bot.replay.simulated_user import is_asking_user
from tests.replay.role_server import RoleModelServer


@pytest.mark.parametrize(
    "answer",
    [
        "Delete it?\n\n1. Yes\n2. No",
        "Shall I open https://example.com/a?",
        "Reply `yes` to continue.",
        "Please confirm and I will push.",
        "¿Lo borro?",
        "要删除吗\uff1f",
        "请确认后继续。",
        "削除してよろしいですか。",
        "هل أحذفه\u061f",
        "Διαγραφή;",
    ],
)
def test_a_question_is_detected(answer):
    assert is_asking_user(answer)


@pytest.mark.parametrize(
    "answer", ["Done; nothing is left.", "See https://example.com/?a=1.", "Use `a?.b`.", "```js\nx ? 1 : 2\n```"]
)
def test_a_statement_is_not_a_question(answer):
    assert not is_asking_user(answer)


async def test_the_user_role_is_not_called_without_a_question(replay_fixture):
    await replay_fixture.start_model_server(RoleModelServer(agent=["Done."]))
    transcript = await replay_fixture.run_replay("Go.", Task("t", "Go.", user_facts="You agree."))
    assert (transcript.steps, len(replay_fixture.server.requests)) == ((), 1)


async def test_the_user_sees_no_skill_or_assertion_and_gives_both_sides_the_same_replies(replay_fixture):
    replies = [json.dumps({"reply": f"Reply {number}"}) for number in range(9)]
    await replay_fixture.start_model_server(RoleModelServer(agent=["Which?"], user=replies))
    task = Task("t", "Tidy up.", (Assertion(AssertionType.PROSE, "Secret check"),), user_facts="Keep release.")
    parent, head = [await replay_fixture.run_replay(body, task) for body in ("Secret rule.", "Secret edit.")]
    assert parent.steps == head.steps
    assert [step.text for step in head.steps if isinstance(step, UserMessage)] == ["Reply 0", "Reply 1", "Reply 2"]
    assert (head.model_call_count, head.token_count) == (4, 44)
    user_requests = json.dumps(replay_fixture.server.requests_by_role["user"])
    assert "Keep release." in user_requests
    assert "Secret" not in user_requests


async def test_a_null_reply_ends_the_conversation(replay_fixture):
    await replay_fixture.start_model_server(RoleModelServer(agent=["Anything else?"], user=['{"reply": null}']))
    transcript = await replay_fixture.run_replay("Go.")
    assert (transcript.steps, transcript.answer) == ((), "Anything else?")


async def test_an_unreadable_reply_is_an_error_and_is_not_stored(replay_fixture):
    await replay_fixture.start_model_server(RoleModelServer(agent=["Which?"], user=['{"answer": 1}']))
    with pytest.raises(ProviderError, match="simulated user"):
        await replay_fixture.run_replay("Go.")
    assert replay_fixture.cached_values == {}
