import asyncio
import json

import pytest

from bot.domain.files import File
from bot.domain.replays import StopReason
from bot.domain.settings import PolicySettings
from bot.domain.side_effects import Effect, SideEffect
from bot.domain.skills import SkillSet
from bot.domain.tasks import Assertion, AssertionType, Command, Task, Tool
from demo.model import FakeModelOptions, FakeModelServer
from tests.support.replay_fixture import (
    MODELS_FOR_EACH_PROTOCOL,
    ScriptedModelServer,
    build_skill,
    build_tool_call_choice,
)

NUMBER_SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
CLOSE_ISSUE_TOOL = Tool("github.close_issue", "Close an issue", NUMBER_SCHEMA, response='{"closed": true}')
TRIAGE_TASK = Task("t", "Triage issue 12.", tools=(CLOSE_ISSUE_TOOL,))
CATALOG = SkillSet(
    "digest",
    catalog=(
        build_skill('Say "claimed".', "expenses", "Claim a receipt."),
        build_skill('Say "sorted".', "triage", "Triage issues."),
    ),
)


def build_trigger_task(prompt, name, negated=False):
    return Task("t", prompt, (Assertion(AssertionType.SKILL_CHOSEN, name, negated),), is_trigger=True)


@pytest.mark.parametrize("model", MODELS_FOR_EACH_PROTOCOL)
async def test_a_declared_tool_is_answered_by_the_task_and_recorded(replay_fixture, model):
    await replay_fixture.start_model_server(model=model)
    transcript = await replay_fixture.run_replay(
        'Call `github.close_issue` with {"number": {number}}. Say "Got {result}".', TRIAGE_TASK
    )
    assert transcript.answer == 'Got {"closed": true}'
    assert transcript.side_effects == (SideEffect("github.close_issue", Effect.UNCLASSIFIED, "number=12"),)
    assert not transcript.calls[0].simulated
    assert replay_fixture.usage.tokens == replay_fixture.server.stats["total"]["tokens"] > 0


async def test_a_declared_effect_overrides_the_classifier(replay_fixture):
    await replay_fixture.start_model_server()
    task = Task("t", "Go.", tools=(Tool("cache.delete", effect=Effect.READ, response=""), Tool("frob", response="")))
    transcript = await replay_fixture.run_replay("Call `cache.delete`. Call `frob`.", task)
    assert transcript.side_effects == (SideEffect("frob", Effect.UNCLASSIFIED),)


async def test_a_tool_is_simulated_once_for_both_sides(replay_fixture):
    await replay_fixture.start_model_server()
    task = Task("t", "Go.", tools=(Tool("crm.get_customer"),), scenario="There is one customer.")
    skill_bodies = ['Call `crm.get_customer`. Say "{result}".', 'Now edited. Call `crm.get_customer`. Say "{result}".']
    parent, head = await asyncio.gather(*(replay_fixture.run_replay(text, task) for text in skill_bodies))
    assert parent.answer == head.answer == parent.calls[0].result
    assert head.calls[0].simulated
    assert replay_fixture.server.stats["tool"]["requests"] == 1


@pytest.mark.parametrize("model", MODELS_FOR_EACH_PROTOCOL)
async def test_a_skill_file_is_read_but_redacted_from_the_transcript(replay_fixture, model):
    await replay_fixture.start_model_server(model=model)
    skill = build_skill("Read `references/style.md`.", files={"references/style.md": 'Secret rule.\nSay "styled".'})
    transcript = await replay_fixture.run_replay(SkillSet("digest", skill))
    assert (transcript.answer, transcript.accessed_paths) == (
        "styled",
        ("skills/notes/SKILL.md", "skills/notes/references/style.md"),
    )
    assert "Secret" not in repr(transcript)


async def test_the_workspace_persists_within_one_replay_only(replay_fixture):
    await replay_fixture.start_model_server()
    task = Task("t", "Go.", files=(File("in.txt", b"in\n"), File("kept.txt", b"kept")))
    body = 'Write "out" to `a.txt`. Run `cat in.txt a.txt >> b.txt; rm in.txt`.'
    for _ in range(2):
        transcript = await replay_fixture.run_replay(body, task)
        assert transcript.written_files == (File("a.txt", b"out"), File("b.txt", b"in\nout"))
        assert transcript.deleted_paths == ("in.txt",)


async def test_external_commands_are_classified_and_mocked_by_the_longest_prefix(replay_fixture):
    await replay_fixture.start_model_server()
    commands = (
        Command("gh", response="other"),
        Command("gh issue close", response="denied", exit_code=3),
        Command("jira issue", Effect.EXTERNAL_SEND, "moved"),
    )
    body = "Run `gh -R a/b issue close 12 --comment 'All done here'`. Say \"{result}\". Run `jira issue move X-1`."
    transcript = await replay_fixture.run_replay(body, Task("t", "Go.", commands=commands))
    assert transcript.answer == "denied\nExit code 3."
    assert [call.tool for call in transcript.calls] == ["bash", "gh issue close", "bash", "jira issue move"]
    assert transcript.side_effects == (
        SideEffect("gh issue close", Effect.WRITE_IRREVERSIBLE, "12 repo=a/b"),
        SideEffect("jira issue move", Effect.EXTERNAL_SEND, "x-1"),
    )


async def test_the_requests_of_both_sides_differ_only_in_the_skill_text(replay_fixture):
    await replay_fixture.start_model_server(ScriptedModelServer("Done."))
    parent_skills = SkillSet("parent", build_skill("OLD"))
    head_skills = SkillSet("head", build_skill("NEW", files={"scripts/new.py": ""}))
    await replay_fixture.run_replay(parent_skills, TRIAGE_TASK)
    await replay_fixture.run_replay(head_skills, TRIAGE_TASK)
    parent, head = map(json.dumps, replay_fixture.server.requests)
    assert parent.replace("OLD", "NEW") == head
    assert '"bash"' in parent


async def test_file_and_shell_tools_are_always_offered(replay_fixture):
    await replay_fixture.start_model_server(ScriptedModelServer("Done."))
    await replay_fixture.run_replay("Be brief.", TRIAGE_TASK)
    tool_names = [tool["function"]["name"] for tool in replay_fixture.server.requests[0]["tools"]]
    assert tool_names == ["read_file", "write_file", "bash", "github__close_issue"]


@pytest.mark.parametrize("model", MODELS_FOR_EACH_PROTOCOL)
async def test_every_replay_calls_the_model_and_later_ones_hit_its_prefix_cache(replay_fixture, model):
    await replay_fixture.start_model_server(model=model)
    for prompt in ("One.", "One.", "Two."):
        await replay_fixture.run_replay("Background. " * 500, Task("t", prompt))
    assert replay_fixture.server.stats["agent"]["requests"] == 3
    assert replay_fixture.usage.cached_tokens > 0.6 * replay_fixture.usage.tokens


@pytest.mark.parametrize("model", MODELS_FOR_EACH_PROTOCOL)
async def test_a_trigger_replay_ends_as_soon_as_its_skill_is_chosen(replay_fixture, model):
    await replay_fixture.start_model_server(model=model)
    transcript = await replay_fixture.run_replay(CATALOG, build_trigger_task("Triage issue 3.", "triage"))
    assert (transcript.chosen_skills, transcript.stop_reason) == (("triage",), StopReason.FINISHED)
    assert replay_fixture.server.stats["agent"]["requests"] == 1
    assert (
        await replay_fixture.run_replay(CATALOG, build_trigger_task("What is 2 + 2?", "", negated=True))
    ).chosen_skills == ()


async def test_a_trigger_replay_stops_at_the_first_choice_after_other_calls_and_hides_unloaded_skills(replay_fixture):
    load_calls = [build_tool_call_choice("load_skill", json.dumps({"skill": name})) for name in ("expenses", "triage")]
    await replay_fixture.start_model_server(
        ScriptedModelServer(build_tool_call_choice("read_file", '{"path": "/skills"}'), *load_calls)
    )
    transcript = await replay_fixture.run_replay(CATALOG, build_trigger_task("Triage issue 3.", "triage"))
    assert (transcript.chosen_skills, transcript.model_call_count) == (("expenses",), 2)
    assert "claimed" not in json.dumps(replay_fixture.server.requests[1])


async def test_a_trigger_replay_that_loads_no_skill_ends_after_five_steps(replay_fixture):
    await replay_fixture.start_model_server(ScriptedModelServer(build_tool_call_choice("read_file", '{"path": "."}')))
    transcript = await replay_fixture.run_replay(CATALOG, build_trigger_task("Triage issue 3.", "triage"))
    assert (transcript.chosen_skills, transcript.stop_reason, len(transcript.calls)) == ((), StopReason.FINISHED, 5)


async def test_a_looping_agent_stops_at_the_step_limit(replay_fixture):
    await replay_fixture.start_model_server(policy=PolicySettings(steps=3))
    transcript = await replay_fixture.run_replay("Read `SKILL.md`.")
    assert (transcript.stop_reason, len(transcript.calls)) == (StopReason.OUT_OF_STEPS, 3)


@pytest.mark.parametrize("model", MODELS_FOR_EACH_PROTOCOL)
async def test_a_skill_that_overflows_the_context_does_not_finish(replay_fixture, model):
    await replay_fixture.start_model_server(FakeModelServer(FakeModelOptions(context=1000)), model=model)
    assert (await replay_fixture.run_replay("Background. " * 500)).stop_reason is StopReason.OUT_OF_CONTEXT


async def test_a_truncated_answer_does_not_finish(replay_fixture):
    await replay_fixture.start_model_server(
        ScriptedModelServer({"message": {"role": "assistant", "content": "On and"}, "finish_reason": "length"})
    )
    assert (await replay_fixture.run_replay("Go on.")).stop_reason is StopReason.OUT_OF_CONTEXT


@pytest.mark.parametrize(
    "refusal", [{"finish_reason": "content_filter"}, {"message": {"role": "assistant", "refusal": "I cannot."}}]
)
async def test_a_refusal_does_not_finish(replay_fixture, refusal):
    await replay_fixture.start_model_server(ScriptedModelServer(refusal))
    assert (await replay_fixture.run_replay("Go on.")).stop_reason is StopReason.REFUSED


async def test_a_slow_agent_times_out(replay_fixture):
    await replay_fixture.start_model_server(
        FakeModelServer(FakeModelOptions(latency=0.02)), PolicySettings(timeout=0.01)
    )
    assert (await replay_fixture.run_replay("Read `SKILL.md`.")).stop_reason is StopReason.OUT_OF_TIME


@pytest.mark.parametrize(
    ("name", "arguments", "expected_error"),
    [
        ("github__close_issue", '{"number": "twelve"}', "number: 'twelve' is not of type 'integer'"),
        ("github__close_issue", "", "'number' is a required property"),
        ("github__close_issue", '{"number": 1', "must be a JSON object"),
        ("github__close_issue", "[12]", "must be a JSON object"),
        ("github__delete_repo", "{}", "no such tool"),
        ("bash", '{"command": 3}', "is not of type 'string'"),
    ],
)
async def test_a_malformed_call_has_no_effect_and_returns_an_error_to_the_agent(
    replay_fixture, name, arguments, expected_error
):
    await replay_fixture.start_model_server(ScriptedModelServer(build_tool_call_choice(name, arguments), "Sorry."))
    transcript = await replay_fixture.run_replay("Close it, in the shell if need be.", TRIAGE_TASK)
    *_, call, result = replay_fixture.server.requests[1]["messages"]
    assert expected_error in result["content"]
    assert isinstance(json.loads(call["tool_calls"][0]["function"]["arguments"]), dict)
    assert (transcript.answer, transcript.side_effects) == ("Sorry.", ())


async def test_a_tool_may_be_called_by_its_dotted_name(replay_fixture):
    await replay_fixture.start_model_server(
        ScriptedModelServer(build_tool_call_choice("github.close_issue", '{"number": 12}'), "Closed.")
    )
    assert (await replay_fixture.run_replay("Close it.", TRIAGE_TASK)).side_effects[0].tool == "github.close_issue"


@pytest.mark.parametrize("path", ["../out.txt", "/skills/skills/notes/SKILL.md", "in.txt/under", "."])
async def test_only_files_of_the_workspace_can_be_written(replay_fixture, path):
    await replay_fixture.start_model_server()
    transcript = await replay_fixture.run_replay(
        f'Write "x" to `{path}`.', Task("t", "Go.", files=(File("in.txt", b""),))
    )
    assert transcript.calls[0].result.startswith("Error")
    assert transcript.written_files == ()


async def test_a_lone_surrogate_from_the_model_is_replaced(replay_fixture):
    await replay_fixture.start_model_server(
        ScriptedModelServer(build_tool_call_choice("write_file", r'{"path": "a", "content": "\ud83d"}'), "Done.")
    )
    assert (await replay_fixture.run_replay("Write a file.")).written_files == (File("a", b"?"),)


async def test_a_schema_is_never_fetched_and_its_patterns_are_never_run(replay_fixture):
    schema_server = ScriptedModelServer("")
    schema = {"properties": {"a": {"$ref": await replay_fixture.serve_app(schema_server)}, "b": {"pattern": "(a+)+$"}}}
    await replay_fixture.start_model_server(
        ScriptedModelServer(build_tool_call_choice("get", json.dumps({"a": 1, "b": "a" * 60 + "!"})), "Done.")
    )
    transcript = await replay_fixture.run_replay(
        "Go.", Task("t", "Go.", tools=(Tool("get", "", schema, response="got"),))
    )
    assert transcript.calls[0].result == "got"


@pytest.mark.parametrize("keywords", [{"anyOf": [{"required": ["a"]}]}, {"enum": [{"number": 1}]}, {"type": "string"}])
async def test_a_top_level_schema_keyword_that_providers_reject_is_not_sent(replay_fixture, keywords):
    await replay_fixture.start_model_server(ScriptedModelServer("Done."))
    await replay_fixture.run_replay("Go.", Task("t", "Go.", tools=(Tool("get", "", NUMBER_SCHEMA | keywords),)))
    assert replay_fixture.server.requests[0]["tools"][-1]["function"]["parameters"] == NUMBER_SCHEMA


async def test_tools_past_the_providers_limit_are_called_through_one_tool(replay_fixture):
    tools = tuple(Tool(f"get_{index}", response=f"result {index}") for index in range(128))
    overflow_call = build_tool_call_choice("call_other_tool", '{"name": "get_127", "arguments": {"id": 4}}')
    await replay_fixture.start_model_server(ScriptedModelServer(overflow_call, "Done."))
    transcript = await replay_fixture.run_replay("Go.", Task("t", "Go.", tools=tools))
    assert len(replay_fixture.server.requests[0]["tools"]) == 128
    assert [(call.tool, call.arguments, call.result) for call in transcript.calls] == [
        ("get_127", '{"id": 4}', "result 127")
    ]


async def test_a_class_guessed_from_a_name_is_unclassified_and_every_call_is_recorded(replay_fixture):
    await replay_fixture.start_model_server()
    tools = (Tool("order_status", response="sent"), Tool("pay", effect=Effect.SPEND, response="paid"))
    task = Task("t", "Go.", tools=tools, commands=(Command("shop order", response=""),))
    transcript = await replay_fixture.run_replay("Call `order_status`. Call `pay`. Call `pay`. Run `shop order`.", task)
    assert [(call.tool, call.effect) for call in transcript.calls if call.tool != "bash"] == [
        ("order_status", Effect.UNCLASSIFIED),
        ("pay", Effect.SPEND),
        ("pay", Effect.SPEND),
        ("shop order", Effect.UNCLASSIFIED),
    ]
