"""Tests of the proxy, each with a minimal agent script."""

import asyncio
import json

import pytest
lazy from openai.lib.streaming.chat import ChatCompletionStreamState
lazy from openai.types.chat import ChatCompletionChunk

from bot.domain.errors import ProviderError, RefereeError
from bot.domain.files import File
from bot.domain.replays import StopReason
from bot.domain.settings import PolicySettings
from bot.sandbox.bashkit import BashkitSandbox
from demo.model import FakeModelOptions, FakeModelServer
from tests.support.replay_fixture import ScriptedModelServer, build_tool_call_choice

MESSAGES = [{"role": "user", "content": "Hello."}]
STATUS_AGENT_TEMPLATE = """
def get_status(path, body):
    try:
        post_json(os.environ["ANTHROPIC_BASE_URL"] + path, body)
    except OSError as error:
        return error.code
    return 200
print(json.dumps({{"answer": json.dumps([get_status(*request) for request in {requests!r}])}}))
"""


async def test_only_the_model_endpoints_are_served_and_no_server_side_tool(replay_fixture, create_agent):
    requests = [
        ("/v1/files", {}),
        ("/v1/messages/batches", {}),
        ("/v1/messages", {"messages": MESSAGES, "tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("/v1/chat/completions", {"messages": MESSAGES, "tools": [{"type": "web_search"}]}),
        ("/v1/responses", {"input": "Hello.", "tools": [{"type": "web_search"}]}),
        ("/v1/responses", {"input": "Hello.", "previous_response_id": "resp_1"}),
        ("/v1/messages", {"messages": "nonsense"}),
        ("/mcp", []),
    ]
    await replay_fixture.start_model_server(
        ScriptedModelServer("Hi."), **create_agent(STATUS_AGENT_TEMPLATE.format(requests=requests))
    )
    assert json.loads((await replay_fixture.run_replay("Go.")).answer) == [404, 404, 400, 400, 400, 400, 400, 400]
    assert replay_fixture.server.requests == []


async def test_the_policy_sets_the_model_and_its_settings_and_no_url_is_forwarded(replay_fixture, create_agent):
    url = "https://example.invalid"
    body = {
        "model": "expensive-model",
        "temperature": 2,
        "max_tokens": 99_999,
        "mcp_servers": [{"url": url}],
        "web_search_options": {},
        "messages": [{"role": "user", "content": [{"type": "image", "source": {"type": "url", "url": url}}]}],
    }
    agent_config = create_agent(STATUS_AGENT_TEMPLATE.format(requests=[("/v1/messages", body)]))
    await replay_fixture.start_model_server(
        ScriptedModelServer("Hi."), PolicySettings(temperature=0.5, max_tokens=70), **agent_config
    )
    await replay_fixture.run_replay("Go.")
    (forwarded_request,) = replay_fixture.server.requests
    assert (forwarded_request["model"], forwarded_request["temperature"]) == ("fake", 0.5)
    assert forwarded_request.get("max_tokens", forwarded_request.get("max_completion_tokens")) == 70
    assert "example.invalid" not in json.dumps(forwarded_request)
    assert "web_search_options" not in forwarded_request


async def test_concurrent_requests_cannot_exceed_the_step_limit(replay_fixture, create_agent):
    code = f"""
from concurrent.futures import ThreadPoolExecutor
list(ThreadPoolExecutor(8).map(lambda _: post_json(COMPLETIONS_URL, {{"messages": {MESSAGES}}}), range(8)))
"""
    await replay_fixture.start_model_server(ScriptedModelServer("Hi."), PolicySettings(steps=2), **create_agent(code))
    assert (await replay_fixture.run_replay("Go.")).stop_reason is StopReason.OUT_OF_STEPS
    assert len(replay_fixture.server.requests) == 2


async def test_a_request_over_the_size_limit_ends_the_replay(replay_fixture, create_agent):
    code = 'post_json(COMPLETIONS_URL, {"messages": [{"role": "user", "content": "x" * 9_000_000}]})'
    await replay_fixture.start_model_server(ScriptedModelServer("Hi."), **create_agent(code))
    assert (await replay_fixture.run_replay("Go.")).stop_reason is StopReason.OUT_OF_STEPS
    assert replay_fixture.server.requests == []


async def test_a_conversation_that_overflows_the_context_does_not_finish(replay_fixture, example_agent_config):
    await replay_fixture.start_model_server(FakeModelServer(FakeModelOptions(context=10)), **example_agent_config)
    assert (await replay_fixture.run_replay("Go.")).stop_reason is StopReason.OUT_OF_CONTEXT


async def test_an_agent_that_hangs_is_stopped_and_its_files_are_recorded(replay_fixture, create_agent):
    code = f'os.mknod("started"); post_json(COMPLETIONS_URL, {{"messages": {MESSAGES}}}); os.system("sleep 600")'
    await replay_fixture.start_model_server(
        FakeModelServer(FakeModelOptions(latency=1)), PolicySettings(timeout=2), **create_agent(code)
    )
    transcript = await replay_fixture.run_replay("Go.")
    assert (transcript.stop_reason, transcript.written_files) == (StopReason.OUT_OF_TIME, (File("started", b""),))


async def test_a_replay_can_be_cancelled_while_its_agent_is_busy(replay_fixture, example_agent_config):
    await replay_fixture.start_model_server(
        ScriptedModelServer(build_tool_call_choice("bash", '{"command": "sleep 600"}')), **example_agent_config
    )
    replay = asyncio.create_task(replay_fixture.run_replay("Go."))
    while not replay_fixture.server.requests:
        await asyncio.sleep(0.01)
    replay.cancel()
    with pytest.raises(asyncio.CancelledError):
        await replay


async def test_a_streamed_completion_is_parsed_by_the_openai_client(replay_fixture, create_agent):
    code = f"""
body = json.dumps({{"messages": {MESSAGES}, "stream": True}}).encode()
print(json.dumps({{"answer": urlopen(COMPLETIONS_URL, body).read().decode()}}))
"""
    await replay_fixture.start_model_server(
        ScriptedModelServer(build_tool_call_choice("bash", '{"command": "ls"}')), **create_agent(code)
    )
    chunk, terminator = (await replay_fixture.run_replay("Go.")).answer.replace("data: ", "").split("\n\n")[:2]
    state = ChatCompletionStreamState()
    state.handle_chunk(ChatCompletionChunk.model_validate_json(chunk))
    (call,) = state.get_final_completion().choices[0].message.tool_calls
    assert (call.function.name, call.function.arguments, terminator) == ("bash", '{"command": "ls"}', "[DONE]")


async def test_the_agent_output_sets_the_answer_chosen_skills_and_stop_reason(replay_fixture, create_agent):
    agent_output = {"answer": "Stuck.", "chosen": ["notes"], "ending": "out_of_steps"}
    await replay_fixture.start_model_server(
        **create_agent(f"print('a log line', file=sys.stderr); print(json.dumps({agent_output}))")
    )
    transcript = await replay_fixture.run_replay("Go.")
    assert (transcript.answer, transcript.chosen_skills, transcript.stop_reason) == (
        "Stuck.",
        ("notes",),
        StopReason.OUT_OF_STEPS,
    )


@pytest.mark.parametrize(
    ("code", "message"),
    [("1 / 0", "code 1.*ZeroDivisionError"), ("print('Hello')", "Invalid JSON"), ("print('{}')", "answer Field")],
)
async def test_a_failing_agent_raises_an_error_that_names_the_cause(replay_fixture, create_agent, code, message):
    await replay_fixture.start_model_server(**create_agent(code))
    with pytest.raises(ProviderError, match=message):
        await replay_fixture.run_replay("Go.")


async def test_a_directory_argument_is_not_mounted(replay_fixture, create_agent, tmp_path):
    (tmp_path / "canary").touch()
    agent_config = create_agent('print(json.dumps({"answer": " ".join(os.listdir(sys.argv[1]))}))')
    await replay_fixture.start_model_server(
        **agent_config | {"harness_command": f"{agent_config['harness_command']} {tmp_path}"}
    )
    assert (await replay_fixture.run_replay("Go.")).answer == "agent.py"


async def test_editing_the_agent_changes_the_policy(replay_fixture, create_agent):
    before = (await replay_fixture.start_model_server(**create_agent("1"))).policy
    assert (await replay_fixture.start_model_server(**create_agent("22"))).policy.digest != before.digest


@pytest.mark.parametrize(
    ("command", "message"), [(None, "needs REFEREE_HARNESS_COMMAND"), ("./absent", "not found"), ("a 'b", "quotation")]
)
async def test_a_command_that_cannot_start_is_rejected_before_any_replay(
    replay_fixture, require_bubblewrap, command, message
):
    with pytest.raises(RefereeError, match=message):
        await replay_fixture.start_model_server(harness="command", harness_command=command)


@pytest.mark.parametrize("name", ["claude-code", "command"])
async def test_no_harness_runs_without_bubblewrap(replay_fixture, name):
    replay_fixture.sandbox = BashkitSandbox()
    with pytest.raises(RefereeError, match="needs bubblewrap"):
        await replay_fixture.start_model_server(harness=name, harness_command="true")
