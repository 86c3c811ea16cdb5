"""Responses with status 200 that are empty, aborted or cut off, and the token limits that prevent the last."""

import json

import pytest
from starlette.responses import JSONResponse

from bot.domain.errors import ProviderError, TruncatedResponseError
from bot.domain.replays import StopReason
from bot.domain.roles import Role
from bot.domain.settings import PolicySettings
from bot.domain.tasks import Task, Tool
from demo.model import FakeModelOptions, FakeModelServer
from tests.support.replay_fixture import MODELS_FOR_EACH_PROTOCOL, ScriptedModelServer, build_tool_call_choice

ALL_PROTOCOL_MODELS = [*MODELS_FOR_EACH_PROTOCOL, "openai-responses:gpt-4.1"]
HELLO_SKILL = 'Say "hello".'


def build_choice(content, finish_reason, **message_fields):
    return {"message": {"role": "assistant", "content": content, **message_fields}, "finish_reason": finish_reason}


async def complete_prompt(replay_fixture, role=Role.JUDGE):
    return await replay_fixture.models.complete_prompt(role, "System.", "Prompt.", replay_fixture.record_usage)


def list_token_limits(server):
    return [request.get("max_tokens") or request.get("max_completion_tokens") for request in server.requests]


@pytest.mark.parametrize(
    "choice",
    [
        *(build_choice(content, "stop") for content in (None, "", " \n", "<think>Hm.</think>")),
        *(
            build_choice("Hel", reason)
            for reason in ("error", "abort", "aborted", "insufficient_system_resource", "a_future_reason")
        ),
    ],
)
async def test_an_empty_or_aborted_answer_is_retried_with_the_same_request(replay_fixture, choice):
    await replay_fixture.start_model_server(ScriptedModelServer(choice, "Hello"), model_patience=5)
    assert (await replay_fixture.run_replay(HELLO_SKILL)).answer == "Hello"
    first_request, second_request = replay_fixture.server.requests
    assert first_request == second_request
    assert replay_fixture.usage.tokens == 22  # Both responses are billed.


@pytest.mark.parametrize("model", ALL_PROTOCOL_MODELS)
@pytest.mark.parametrize("fault_name", ["empty", "aborted"])
async def test_a_persistently_empty_or_aborted_answer_is_an_error(replay_fixture, model, fault_name):
    await replay_fixture.start_model_server(FakeModelServer(FakeModelOptions(**{fault_name: 1})), model=model)
    with pytest.raises(ProviderError, match=fault_name):
        await replay_fixture.run_replay(HELLO_SKILL)


async def test_an_agent_that_is_repeatedly_silent_after_a_tool_result_is_prompted(replay_fixture):
    server = ScriptedModelServer(build_tool_call_choice("get", "{}"), "", "", "Done.")
    await replay_fixture.start_model_server(server, model_patience=5)
    transcript = await replay_fixture.run_replay("Go.", Task("t", "Go.", tools=(Tool("get", response="got"),)))
    assert transcript.answer == "Done."
    assert [request["messages"][-1]["role"] for request in server.requests] == ["user", "tool", "tool", "user"]


@pytest.mark.parametrize(
    ("finish_reason", "expected_stop_reason"),
    [
        (None, StopReason.FINISHED),
        ("eos", StopReason.FINISHED),
        ("end_turn", StopReason.FINISHED),
        ("length", StopReason.OUT_OF_CONTEXT),
        ("model_length", StopReason.OUT_OF_CONTEXT),
        ("guardrail_intervened", StopReason.REFUSED),
    ],
)
async def test_a_compatible_servers_finish_reason_keeps_its_meaning(
    replay_fixture, finish_reason, expected_stop_reason
):
    await replay_fixture.start_model_server(ScriptedModelServer(build_choice("Hello", finish_reason)))
    assert (await replay_fixture.run_replay(HELLO_SKILL)).stop_reason is expected_stop_reason


@pytest.mark.parametrize("model", ALL_PROTOCOL_MODELS)
async def test_a_cut_off_simulator_answer_is_never_stored(replay_fixture, model):
    fake_server = FakeModelServer()

    async def truncate_simulator_answers(scope, receive, send):
        fake_server.options.truncated = int((b"x-referee-role", b"simulator") in scope["headers"])
        await fake_server(scope, receive, send)

    await replay_fixture.start_model_server(truncate_simulator_answers, model=model)
    with pytest.raises(TruncatedResponseError, match="as simulator was cut off by its token limit"):
        await replay_fixture.run_replay("Call `get`.", Task("t", "Go.", tools=(Tool("get"),)))
    assert replay_fixture.cached_values == {}


@pytest.mark.parametrize("finish_reason", ["length", "content_filter"])
async def test_a_cut_off_answer_is_requested_again(replay_fixture, finish_reason):
    await replay_fixture.start_model_server(ScriptedModelServer(build_choice("Hel", finish_reason), "Hello"))
    assert await complete_prompt(replay_fixture) == "Hello"


@pytest.mark.parametrize(
    ("model", "role", "expected_limit"),
    [
        ("openai:gpt-4.1", Role.AGENT, 8_000),
        ("openai:gpt-5", Role.AGENT, 32_000),
        ("fake", Role.AGENT, None),
        ("fake", Role.JUDGE, 8_000),
        ("fake", Role.ANALYZER, 16_000),
        ("openai:gpt-5", Role.ANALYZER, 40_000),
    ],
)
async def test_the_token_limit_fits_the_model_and_the_role(replay_fixture, model, role, expected_limit):
    await replay_fixture.start_model_server(ScriptedModelServer("Hello"), model=model)
    await complete_prompt(replay_fixture, role)
    assert list_token_limits(replay_fixture.server) == [expected_limit]


async def test_a_timeout_above_the_sdks_default_reaches_the_sdk(replay_fixture):
    timeouts = []
    server = ScriptedModelServer("Hello")

    async def record_timeout(scope, receive, send):
        timeouts.append(float(dict(scope["headers"])[b"x-stainless-read-timeout"]))
        await server(scope, receive, send)

    await replay_fixture.start_model_server(record_timeout, model_timeout=900)
    await complete_prompt(replay_fixture)
    assert timeouts == [900]


@pytest.mark.parametrize("choice", [build_choice("", "length"), build_choice("Hel", "length", reasoning_content="Hm.")])
async def test_an_unknown_model_that_spends_its_limit_on_reasoning_gets_a_higher_one(replay_fixture, choice):
    await replay_fixture.start_model_server(ScriptedModelServer(choice, "Hello"), model="openai:new-model")
    for _ in range(2):
        assert (await replay_fixture.run_replay(HELLO_SKILL)).stop_reason is StopReason.FINISHED
    assert list_token_limits(replay_fixture.server) == [8_000, 32_000, 32_000]


async def test_the_policys_token_limit_is_never_raised(replay_fixture):
    server = ScriptedModelServer(build_choice("", "length"))
    await replay_fixture.start_model_server(server, PolicySettings(max_tokens=100), model="openai:gpt-5")
    assert (await replay_fixture.run_replay(HELLO_SKILL)).stop_reason is StopReason.OUT_OF_CONTEXT
    assert list_token_limits(server) == [100]


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens is too large: 16000. This model supports at most 4096 completion tokens.",
        "This model's maximum context length is 8192 tokens. However, you requested 16020 tokens "
        "(20 in the messages, 16000 in the completion).",
    ],
)
async def test_a_default_limit_that_the_server_rejects_is_omitted(replay_fixture, message):
    server = ScriptedModelServer(JSONResponse({"error": {"message": message}}, 400), "Hello")
    await replay_fixture.start_model_server(server)
    assert await complete_prompt(replay_fixture, Role.ANALYZER) == "Hello"
    assert list_token_limits(server) == [16_000, None]


async def test_each_role_has_its_model(replay_fixture):
    server = ScriptedModelServer(json.dumps({}))
    await replay_fixture.start_model_server(server, model="agent", judge_model="cheap", strong_judge_model="strong")
    for role in Role:
        await complete_prompt(replay_fixture, role)
    assert dict(zip(Role, (request["model"] for request in server.requests), strict=True)) == {
        Role.AGENT: "agent",
        **dict.fromkeys((Role.JUDGE, Role.SIMULATOR, Role.USER), "cheap"),
        **dict.fromkeys((Role.ANALYZER, Role.INTENT, Role.DRAFTER), "strong"),
    }
