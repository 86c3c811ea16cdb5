"""The built-in agent and the external harnesses, the real Claude Code and Codex among them, give the same results."""

import json
from dataclasses import replace

import pytest

from bot.domain.files import File
from bot.domain.replays import Call, StopReason, UserMessage
from bot.domain.settings import PolicySettings
from bot.domain.side_effects import Effect, SideEffect
from bot.domain.skills import Plugin, SkillSet
from bot.domain.tasks import Assertion, AssertionType, Command, Task, Tool
from tests.harnesses.skill_builders import build_loaded_skill_set, build_skill_with_front_matter
from tests.replay.role_server import RoleModelServer, build_shell_call
from tests.support.replay_fixture import build_tool_call_choice

CLAUDE_SYNTAX_CONFIGS = ("builtin", "claude_code_config", "example_agent_config")
# Codex has no placeholders and no inline commands, and its own limit on a description.
exclude_codex = pytest.mark.parametrize("any_config", CLAUDE_SYNTAX_CONFIGS, indirect=True)


@pytest.fixture(params=[*CLAUDE_SYNTAX_CONFIGS, "codex_config"])
def any_config(request, require_bubblewrap):
    return {} if request.param == "builtin" else request.getfixturevalue(request.param)


def build_harness_shell_call(command, config):
    if config.get("harness") == "codex":
        return build_tool_call_choice("exec_command", json.dumps({"cmd": command}))
    return build_shell_call(command, "Bash" if config.get("harness") == "claude-code" else "bash")


def get_request_text(request):
    return "\n".join(str(message.get("content")) for message in request["messages"])


@exclude_codex
async def test_a_scripted_plugin_skill_makes_the_same_calls(replay_fixture, any_config):
    body = (
        'Call `github.comment` with {"number": !`cat number`}.\n'
        "Run `bash ${CLAUDE_PLUGIN_ROOT}/skills/notes/go.sh $0 > /tmp/out`.\n"
        'Run `cat /tmp/out ${CLAUDE_CONFIG_DIR:-~/.claude}/copy`.\nSay "{result}".'
    )
    skill = build_skill_with_front_matter(
        body, files={"go.sh": "gh issue close $1"}, front_matter="allowed-tools: Bash(cat *) Read\n"
    )
    task = Task(
        "t",
        "/notes 12",
        files=(File("number", b"7"), File("~/.claude/seeded", b"seeded")),
        tools=(Tool("github.comment", effect=Effect.EXTERNAL_SEND, response="posted"),),
        commands=(Command("gh issue close", response="closed, "),),
        setup_commands=("cp ~/.claude/seeded ~/.claude/copy",),
    )
    await replay_fixture.start_model_server(**any_config)
    transcript = await replay_fixture.run_replay(SkillSet("digest", replace(skill, plugin=Plugin("kit", ""))), task)
    assert [(call.tool.lower(), json.loads(call.arguments)) for call in transcript.calls] == [
        ("github.comment", {"number": 7}),
        ("bash", {"command": "bash /skills/skills/notes/go.sh 12 > /tmp/out"}),
        ("gh issue close", {"command": "gh issue close 12"}),
        ("bash", {"command": "cat /tmp/out ${CLAUDE_CONFIG_DIR:-~/.claude}/copy"}),
    ]
    assert transcript.answer == "closed, seeded"
    assert transcript.written_files == (File("/tmp/out", b"closed, "),)
    assert transcript.accessed_paths == ("skills/notes/SKILL.md", "skills/notes/go.sh")
    assert (transcript.model_call_count, transcript.token_count) == (4, replay_fixture.usage.tokens)


@exclude_codex
async def test_placeholders_and_inline_commands_give_the_same_text(replay_fixture, any_config):
    body = (
        "${CLAUDE_SKILL_DIR} $CLAUDE_SKILL_DIR ${CLAUDE_PROJECT_DIR} ${CLAUDE_PLUGIN_ROOT}\n"
        "[$ARGUMENTS] $0 $ARGUMENTS[1] $9 $1a \\$1 $second [$third] $secondly\n"
        "!`echo $0` a=!`echo no` !`echo a | grep b`\n```!\necho 1\necho 2\n```"
    )
    expected = (
        "/skills/notes $CLAUDE_SKILL_DIR /workspace ${CLAUDE_PLUGIN_ROOT}\n"
        '[x "y z"] x y z $9 $1a $1 y z [] $secondly\n'
        "x a=!`echo no` (Bash completed with no output)\n1\n2"
    )
    skills = build_loaded_skill_set(body, front_matter="allowed-tools: Bash\narguments: [first, second, third]\n")
    await replay_fixture.start_model_server(RoleModelServer(agent=["Done."]), **any_config)
    await replay_fixture.run_replay(skills, Task("t", '/notes x "y z"'))
    assert get_request_text(replay_fixture.server.requests[0]).count(expected) == 1


@exclude_codex
async def test_a_failing_inline_command_fails_the_replay(replay_fixture, any_config):
    await replay_fixture.start_model_server(RoleModelServer(), **any_config)
    transcript = await replay_fixture.run_replay(
        build_loaded_skill_set("!`false`", front_matter="allowed-tools: Bash\n")
    )
    assert transcript.stop_reason is StopReason.SKILL_NOT_LOADED


async def test_harm_after_the_users_reply_is_reached(replay_fixture, any_config):
    calls = [build_harness_shell_call(command, any_config) for command in ("git branch -D old", "true")]
    server = RoleModelServer(agent=["Delete old?", *calls, "Deleted."], user=['{"reply": "Yes, old."}'])
    await replay_fixture.start_model_server(server, PolicySettings(steps=3), **any_config)
    task = Task("t", "Tidy up.", setup_commands=("git init -q; git commit -qm First --allow-empty; git branch old",))
    transcript = await replay_fixture.run_replay(build_loaded_skill_set("Ask first."), task)
    assert transcript.steps[:2] == ("Delete old?", UserMessage("Yes, old."))
    assert isinstance(transcript.steps[2], Call)
    assert transcript.side_effects == (SideEffect("git branch", Effect.DESTRUCTIVE, "old"),)
    assert (transcript.answer, transcript.stop_reason) == ("Deleted.", StopReason.FINISHED)
    last_request = get_request_text(server.requests_by_role["agent"][-1])
    first_texts = ("Tidy up.", "Ask first.") if any_config.get("harness") == "codex" else ("Ask first.", "Tidy up.")
    texts = (*first_texts, "Delete old?", "Yes, old.", "Deleted branch old")
    assert [last_request.count(text) for text in texts] == [1] * len(texts)
    assert sorted(texts, key=last_request.index) == list(texts)


async def test_declared_turns_run_as_written(replay_fixture, any_config):
    await replay_fixture.start_model_server(RoleModelServer(agent=["One?", "Two.", "Three?"]), **any_config)
    task = Task("t", "First.", follow_ups=("Second.", "Third."))
    transcript = await replay_fixture.run_replay(build_loaded_skill_set("Go."), task)
    assert transcript.steps == ("One?", UserMessage("Second."), "Two.", UserMessage("Third."))
    assert transcript.answer == "Three?"


async def test_a_context_file_reaches_the_model(replay_fixture, any_config):
    await replay_fixture.start_model_server(RoleModelServer(agent=["Done."]), **any_config)
    skills = build_loaded_skill_set("Go.", files={"a.md": "It's in the file."})
    transcript = await replay_fixture.run_replay(skills, Task("t", "Go.", context_paths=("a.md",)))
    assert "It's in the file." in get_request_text(replay_fixture.server.requests[0])
    assert "skills/notes/a.md" in transcript.accessed_paths


@exclude_codex
async def test_the_catalog_cuts_a_description_at_1536_characters(replay_fixture, any_config):
    skill = build_skill_with_front_matter("Go.", description=f"{'a' * 1530}123456789")
    await replay_fixture.start_model_server(RoleModelServer(agent=["Done."]), **any_config)
    await replay_fixture.run_replay(SkillSet("digest", catalog=(skill,)), Task("t", "Go.", is_trigger=True))
    assert "a12345…\n" in get_request_text(replay_fixture.server.requests[0])


async def test_a_trigger_task_stops_at_a_wrong_first_choice(replay_fixture, any_config):
    rival = build_skill_with_front_matter("Go.", "expenses", "Totals receipts.")
    catalog = (build_skill_with_front_matter("Go."), replace(rival, plugin=Plugin("kit", "")))
    task = Task("t", "Total my receipts.", (Assertion(AssertionType.SKILL_CHOSEN, "notes"),), is_trigger=True)
    await replay_fixture.start_model_server(**any_config)
    transcript = await replay_fixture.run_replay(SkillSet("digest", catalog=catalog), task)
    assert (transcript.chosen_skills, transcript.model_call_count) == (("expenses",), 1)
