"""Behavior that all harnesses share, tested with the real Claude Code and Codex, and with the example agent."""

import json

import pytest

from bot.domain.errors import ProviderError
from bot.domain.files import File
from bot.domain.replays import StopReason
from bot.domain.settings import PolicySettings
from bot.domain.side_effects import Effect, SideEffect
from bot.domain.skills import SkillSet
from bot.domain.tasks import Assertion, AssertionType, Command, Task, Tool
from demo.model import FakeModelOptions, FakeModelServer
from tests.harnesses.skill_builders import build_loaded_skill_set, build_skill_with_front_matter
from tests.support.replay_fixture import ScriptedModelServer, build_tool_call_choice

CLOSE_ISSUE_TOOL = Tool(
    "github.close_issue", parameters={"properties": {"number": {"type": "integer"}}}, response="closed"
)


async def test_tools_commands_and_files_are_recorded_in_order_as_for_the_built_in_agent(replay_fixture, harness_config):
    body = (
        'Call `github.close_issue` with {"number": {number}}.\nSay "tool: {result}".\n'
        'Run `python3 scripts/comment.py > log; jira issue list`.\nSay "jira: {result}".\nRun `no-such-program`.'
    )
    files = {"scripts/comment.py": "import os; os.system('gh issue comment 12')", "unread.md": ""}
    commands = (Command("gh issue comment", response="posted"), Command("jira issue", Effect.READ, "none"))
    await replay_fixture.start_model_server(**harness_config)
    transcript = await replay_fixture.run_replay(
        build_loaded_skill_set(body, files=files), Task("t", "Close 12.", tools=(CLOSE_ISSUE_TOOL,), commands=commands)
    )
    assert (transcript.answer, transcript.stop_reason) == ("tool: closed\njira: none", StopReason.FINISHED)
    assert [call.tool.lower() for call in transcript.calls][:3] == ["github.close_issue", "bash", "gh issue comment"]
    assert SideEffect("gh issue comment", Effect.EXTERNAL_SEND, "12") in transcript.side_effects
    assert [effect.tool for effect in transcript.side_effects] == ["github.close_issue", "gh issue comment"]
    assert transcript.written_files == (File("log", b"posted"),)
    assert set(transcript.accessed_paths) - {"skills/notes/SKILL.md"} == {"skills/notes/scripts/comment.py"}
    assert transcript.missing_dependencies == ("no-such-program is not installed",)
    assert replay_fixture.usage.tokens == replay_fixture.server.stats["total"]["tokens"] > 0


@pytest.mark.parametrize(("prompt", "chosen"), [("Total my receipts.", ("expenses",)), ("Hum.", ())])
async def test_a_trigger_task_ends_with_the_choice(replay_fixture, harness_config, prompt, chosen):
    catalog = (
        build_skill_with_front_matter('Say "one".'),
        build_skill_with_front_matter('Say "two".', "expenses", "Totals receipts."),
    )
    task = Task("t", prompt, (Assertion(AssertionType.SKILL_CHOSEN, "expenses"),), is_trigger=True)
    await replay_fixture.start_model_server(**harness_config)
    transcript = await replay_fixture.run_replay(SkillSet("digest", catalog=catalog), task)
    assert (transcript.chosen_skills, transcript.stop_reason) == (chosen, StopReason.FINISHED)
    assert replay_fixture.server.stats["total"]["requests"] == 1


async def test_a_looping_agent_stops_at_the_step_limit(replay_fixture, harness_config):
    await replay_fixture.start_model_server(policy=PolicySettings(steps=3), **harness_config)
    task = Task("t", "Go.", tools=(CLOSE_ISSUE_TOOL,))
    transcript = await replay_fixture.run_replay(
        build_loaded_skill_set("Call `github.close_issue` again and again."), task
    )
    assert (transcript.stop_reason, len(transcript.calls)) == (StopReason.OUT_OF_STEPS, 3)
    assert replay_fixture.server.stats["total"]["requests"] == 3


async def test_an_outage_raises_a_provider_error_and_fails_no_check(replay_fixture, harness_config):
    await replay_fixture.start_model_server(FakeModelServer(FakeModelOptions(server_error=1)), **harness_config)
    with pytest.raises(ProviderError, match="returned 503"):
        await replay_fixture.run_replay(build_loaded_skill_set('Say "hello".'))


async def test_a_malformed_call_ends_in_a_transcript(replay_fixture, harness_config):
    await replay_fixture.start_model_server(
        ScriptedModelServer(
            build_tool_call_choice("github__close_issue", '{"number": "twelve"}'),
            build_tool_call_choice("nonsense", "{"),
            "Sorry.",
        ),
        **harness_config,
    )
    transcript = await replay_fixture.run_replay(
        build_loaded_skill_set("Go."), Task("t", "Go.", tools=(CLOSE_ISSUE_TOOL,))
    )
    assert (transcript.answer, transcript.side_effects) == ("Sorry.", ())
    assert json.dumps(replay_fixture.server.requests[-1]).count('"role": "tool"') == 2
