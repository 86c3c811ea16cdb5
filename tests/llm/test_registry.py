import asyncio
import json
import re
import socket
from time import monotonic

import pytest
from starlette.responses import HTMLResponse, JSONResponse, Response

from bot.config import Config
from bot.domain.errors import ProviderError, RefereeError
from bot.domain.replays import StopReason
from bot.domain.roles import Role
from bot.domain.settings import PolicySettings
from bot.domain.tasks import Task, Tool
from bot.llm.endpoints import resolve_endpoint
from bot.llm.registry import ModelRegistry
from demo.model import FakeModelOptions, FakeModelServer
from demo.model.chat import ChatReply, TokenCounts
from demo.model.protocols import encode_chat_completion
from tests.support.replay_fixture import MODELS_FOR_EACH_PROTOCOL, ScriptedModelServer, build_tool_call_choice

API_KEY = "sk-test-0123456789"
HELLO_SKILL = 'Say "hello".'


def build_error_response(status, message="No.", headers=None, **fields):
    return JSONResponse({"error": {"message": message} | fields}, status, headers)


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({}, "REFEREE_MODEL "),
        ({"model": "gpt-5"}, "REFEREE_MODEL_BASE_URL"),
        ({"model": "anthropic:claude"}, "REFEREE_MODEL_API_KEY or ANTHROPIC_API_KEY"),
        ({"model": "anthropic:claude", "model_api_key": API_KEY, "judge_model": "openai:gpt"}, "Set OPENAI_API_KEY"),
        ({"model": "llama3:8b", "model_base_url": "localhost:11434"}, "http://"),
        ({"model": "m", "model_base_url": "http://127.0.0.1:PORT/v1"}, "REFEREE_MODEL_BASE_URL"),
        ({"model": "openai:gpt", "model_api_key": "sk-12\u2026"}, "REFEREE_MODEL_API_KEY contains"),
    ],
)
def test_a_missing_or_invalid_setting_is_named_in_the_error(settings, expected_message):
    with pytest.raises(RefereeError, match=expected_message):
        ModelRegistry(Config(_env_file=None, **settings)).check_requirements()


def test_a_provider_key_is_never_sent_to_a_custom_base_url(tmp_path):
    (tmp_path / ".env").write_text(f"OPENAI_API_KEY={API_KEY}\nREFEREE_MODEL_BASE_URL=http://127.0.0.1:1/v1")
    for name in ("llama3:8b", "openai:gpt"):
        assert resolve_endpoint(Config(_env_file=tmp_path / ".env", model=name), name).api_key is None
    judge = resolve_endpoint(Config(_env_file=tmp_path / ".env", model="llama3:8b"), "openai:gpt")
    assert (judge.base_url, judge.api_key.get_secret_value()) == (None, API_KEY)


async def test_a_judge_on_another_provider_gets_that_providers_key(replay_fixture, monkeypatch):
    openai, anthropic = FakeModelServer(FakeModelOptions(key=API_KEY)), FakeModelServer(FakeModelOptions(key="other"))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{await replay_fixture.serve_app(openai)}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", await replay_fixture.serve_app(anthropic))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "other")
    replay_fixture.apply_config(model="openai:gpt-5.5", model_api_key=API_KEY, judge_model="anthropic:claude-haiku-4-5")
    task = Task("t", "Go.", tools=(Tool("crm.get"),), scenario="One customer.")
    assert '"ok": true' in (await replay_fixture.run_replay('Call `crm.get`. Say "{result}".', task)).answer
    assert (openai.stats["agent"]["requests"], anthropic.stats["tool"]["requests"]) == (2, 1)


async def test_openai_requests_disable_storage(replay_fixture, monkeypatch):
    fake_server, bodies = FakeModelServer(), []

    async def recording_app(scope, receive, send):
        async def record_body():
            message = await receive()
            bodies.append(message.get("body", b""))
            return message

        await fake_server(scope, record_body, send)

    monkeypatch.setenv("OPENAI_BASE_URL", f"{await replay_fixture.serve_app(recording_app)}/v1")
    replay_fixture.apply_config(model="openai:gpt-5.5", model_api_key=API_KEY)
    await replay_fixture.run_replay(
        "Call `crm.get`.", Task("t", "Go.", tools=(Tool("crm.get"),), scenario="One customer.")
    )
    assert re.findall(rb'"store": ?(\w+)', b"".join(bodies)) == [b"false"] * 3


@pytest.mark.parametrize(
    ("model", "is_priced"), [("unknown-model", False), (MODELS_FOR_EACH_PROTOCOL[1], True), ("openai:gpt-5.5", True)]
)
async def test_tokens_are_priced_where_the_model_is_known(replay_fixture, model, is_priced):
    await replay_fixture.start_model_server(model=model)
    await replay_fixture.run_replay(HELLO_SKILL)
    assert (replay_fixture.usage.usd > 0, replay_fixture.usage.unpriced_tokens) == (
        is_priced,
        0 if is_priced else replay_fixture.usage.tokens,
    )


@pytest.mark.parametrize("model", MODELS_FOR_EACH_PROTOCOL)
async def test_transient_errors_are_retried_and_do_not_affect_the_transcript(replay_fixture, model):
    await replay_fixture.start_model_server(
        FakeModelServer(FakeModelOptions(rate_limit=0.2, server_error=0.2)), model=model, model_patience=8
    )
    transcripts = await asyncio.gather(
        *(replay_fixture.run_replay(HELLO_SKILL, Task("t", f"Task {index}.")) for index in range(16))
    )
    assert {(transcript.answer, transcript.stop_reason) for transcript in transcripts} == {
        ("hello", StopReason.FINISHED)
    }
    assert replay_fixture.server.stats["faults"].total() > 0


@pytest.mark.parametrize("model", MODELS_FOR_EACH_PROTOCOL)
@pytest.mark.parametrize(
    ("options", "expected_message"), [({"quota": 1}, "quota or credit"), ({"key": "right"}, "refused the key")]
)
async def test_an_exhausted_quota_or_an_invalid_key_fails_without_retries(
    replay_fixture, model, options, expected_message
):
    await replay_fixture.start_model_server(
        FakeModelServer(FakeModelOptions(**options)), model=model, model_api_key=API_KEY
    )
    with pytest.raises(ProviderError, match=expected_message) as raised:
        await replay_fixture.models.ping_models()
    assert API_KEY not in str(raised.value)
    assert replay_fixture.server.stats["faults"].total() == 1


@pytest.mark.parametrize("status", [400, 404, 409, 413, 422])
async def test_a_rejected_request_raises_without_retries(replay_fixture, status):
    await replay_fixture.start_model_server(
        ScriptedModelServer(build_error_response(status, f"Bad request from {API_KEY}")), model_api_key=API_KEY
    )
    with pytest.raises(ProviderError, match=str(status)) as raised:
        await replay_fixture.run_replay(HELLO_SKILL)
    assert API_KEY not in str(raised.value)
    assert len(replay_fixture.server.requests) == 1


@pytest.mark.parametrize(
    "error_response",
    [
        build_error_response(
            400, "request (9000 tokens) exceeds the available context size", type="exceed_context_size_error"
        ),
        build_error_response(
            400, "This model's maximum context length is 4096 tokens. However, you requested 9000 tokens."
        ),
    ],
    ids=["llama.cpp", "vLLM"],
)
async def test_context_overflow_errors_of_compatible_servers_are_recognized(replay_fixture, error_response):
    await replay_fixture.start_model_server(ScriptedModelServer(error_response))
    assert (await replay_fixture.run_replay(HELLO_SKILL)).stop_reason is StopReason.OUT_OF_CONTEXT


@pytest.mark.parametrize(
    "invalid_response",
    [
        HTMLResponse("<h1>Welcome</h1>"),
        *map(JSONResponse, ({"choices": []}, [], {"choices": [{"text": "Hi"}]}, {"error": {"code": "unknown"}})),
    ],
)
async def test_an_invalid_completion_raises_a_provider_error(replay_fixture, invalid_response):
    await replay_fixture.start_model_server(ScriptedModelServer(invalid_response))
    with pytest.raises(ProviderError, match="could not be read"):
        await replay_fixture.run_replay(HELLO_SKILL)


async def test_retry_after_pauses_every_call_and_does_not_count_toward_the_agent_timeout(replay_fixture):
    request_times = []

    class TimestampingServer(ScriptedModelServer):
        async def complete(self, request):
            request_times.append(monotonic())
            return await super().complete(request)

    server = TimestampingServer(build_error_response(429, headers={"retry-after": "1"}), "hello")
    await replay_fixture.start_model_server(server, PolicySettings(timeout=0.9), model_patience=5)
    first_replay = asyncio.create_task(replay_fixture.run_replay(HELLO_SKILL))
    while not replay_fixture.models._retry_controllers["compatible"]._paused_until:
        await asyncio.sleep(0.01)
    transcripts = [await replay_fixture.run_replay(HELLO_SKILL), await first_replay]
    assert min(request_times[1:]) >= request_times[0] + 1
    assert {transcript.stop_reason for transcript in transcripts} == {StopReason.FINISHED}


async def test_a_retry_after_beyond_the_retry_timeout_is_reported_and_respected(replay_fixture):
    await replay_fixture.start_model_server(FakeModelServer(FakeModelOptions(rate_limit=1, retry_after=3600)))
    for _ in range(2):
        with pytest.raises(ProviderError, match="asks to wait 3600 s"):
            await replay_fixture.run_replay(HELLO_SKILL)
    assert replay_fixture.server.stats["faults"].total() == 1


async def test_calls_fail_fast_during_an_outage_and_succeed_after_it(replay_fixture):
    await replay_fixture.start_model_server(FakeModelServer(FakeModelOptions(server_error=1)), model_patience=1)
    with pytest.raises(ProviderError, match="returned 503"):
        await replay_fixture.run_replay(HELLO_SKILL)
    attempt_count = replay_fixture.server.stats["faults"].total()
    for _ in range(5):
        with pytest.raises(ProviderError, match="returned 503"):
            await replay_fixture.run_replay(HELLO_SKILL)
    assert attempt_count > 2
    assert replay_fixture.server.stats["faults"].total() <= attempt_count + 5
    replay_fixture.server.options.server_error = 0
    assert (await replay_fixture.run_replay(HELLO_SKILL)).answer == "hello"


async def test_a_hung_connection_times_out(replay_fixture):
    await replay_fixture.start_model_server(FakeModelServer(FakeModelOptions(hang=1)), model_timeout=0.1)
    with pytest.raises(ProviderError, match=r"did not answer within 0\.1 s"):
        await replay_fixture.run_replay(HELLO_SKILL)
    assert replay_fixture.usage.tokens > 0  # The provider may bill a request that timed out.


async def test_an_unreachable_server_is_reported(replay_fixture):
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        replay_fixture.apply_config(
            model="m", model_base_url=f"http://127.0.0.1:{non_listening_socket.getsockname()[1]}", model_patience=0.1
        )
        with pytest.raises(ProviderError, match="could not be reached"):
            await replay_fixture.run_replay(HELLO_SKILL)


@pytest.mark.parametrize("model", MODELS_FOR_EACH_PROTOCOL)
async def test_no_credential_of_the_environment_reaches_the_base_url(replay_fixture, monkeypatch, model):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, API_KEY)
    fake_server, headers = FakeModelServer(), []

    async def recording_app(scope, receive, send):
        headers.extend(scope["headers"])
        await fake_server(scope, receive, send)

    await replay_fixture.start_model_server(recording_app, model=model)
    await replay_fixture.models.ping_models()
    assert headers
    assert API_KEY not in repr(headers)


async def test_a_lone_surrogate_in_a_response_is_replaced(replay_fixture):
    body = json.dumps(encode_chat_completion("m", ChatReply("Hi \ud83d"), TokenCounts(1, 0, 1)))
    await replay_fixture.start_model_server(ScriptedModelServer(Response(body, media_type="application/json")))
    assert (await replay_fixture.run_replay(HELLO_SKILL)).answer == "Hi ?"


def build_minimal_completion(usage=None, **message):
    return JSONResponse({"choices": [{"message": message}], "usage": usage})


async def test_a_completion_needs_only_its_message_and_its_tokens_are_then_estimated(replay_fixture):
    call = {"function": {"name": "get", "arguments": {"number": 12}}}
    await replay_fixture.start_model_server(
        ScriptedModelServer(
            build_minimal_completion(tool_calls=[call]), build_minimal_completion(content="Let me think.</think>Done.")
        )
    )
    transcript = await replay_fixture.run_replay(
        "Background. " * 100, Task("t", "Go.", tools=(Tool("get", response="got"),))
    )
    assert (transcript.answer, transcript.calls[0].arguments) == ("Done.", '{"number": 12}')
    assert 800 < replay_fixture.usage.tokens < 1000  # The estimate includes the schemas of the built-in tools.


async def test_usage_with_no_total_is_counted(replay_fixture):
    await replay_fixture.start_model_server(
        ScriptedModelServer(build_minimal_completion({"prompt_tokens": 9, "completion_tokens": 3}, content="Done."))
    )
    await replay_fixture.run_replay(HELLO_SKILL)
    assert replay_fixture.usage.tokens == 12


@pytest.mark.parametrize(("model", "field"), [("llama3:8b", "max_tokens"), ("gpt-5", "max_completion_tokens")])
async def test_a_compatible_server_receives_the_token_limit_in_the_field_that_it_supports(replay_fixture, model, field):
    await replay_fixture.start_model_server(ScriptedModelServer("Yes."), model=model)
    await replay_fixture.models.complete_prompt(Role.JUDGE, "Grade.", "Text.", replay_fixture.record_usage)
    assert [name for name in replay_fixture.server.requests[0] if name.startswith("max_")] == [field]


async def test_an_empty_result_is_never_sent_as_empty_text(replay_fixture):
    await replay_fixture.start_model_server(ScriptedModelServer(build_tool_call_choice("get", "{}"), "Done."))
    transcript = await replay_fixture.run_replay("Go.", Task("t", "Go.", tools=(Tool("get", response=""),)))
    assert (transcript.calls[0].result, replay_fixture.server.requests[1]["messages"][-1]["content"]) == (
        "",
        "(no output)",
    )
