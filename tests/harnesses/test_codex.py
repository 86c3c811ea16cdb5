import json
import re
from dataclasses import replace

import pytest

from bot.domain.errors import RefereeError
from bot.domain.files import File
from bot.domain.replays import StopReason
from bot.domain.skills import SkillSet
from bot.domain.tasks import Assertion, AssertionType, Task, Tool
from demo.model import FakeModelOptions, FakeModelServer
from tests.harnesses.skill_builders import build_loaded_skill_set, build_skill_with_front_matter
from tests.replay.role_server import RoleModelServer
from tests.support.replay_fixture import build_tool_call_choice

API_KEY = "the-operators-own-key"
MANIFEST = '---\nname: notes\ndescription: Takes notes.\n---\nSay "loaded".\n'
TRIGGER_TASK = Task("t", "Take notes.", (Assertion(AssertionType.SKILL_CHOSEN, "notes"),), is_trigger=True)


def build_exec_call(command, **arguments):
    return build_tool_call_choice("exec_command", json.dumps({"cmd": command} | arguments))


def build_skill_from_manifest(text):
    skill = build_skill_with_front_matter('Say "loaded".')
    return replace(skill, files=(File(skill.manifest_file.path, text.encode()),))


async def test_the_codex_version_is_part_of_the_policy(replay_fixture, codex_config):
    await replay_fixture.start_model_server(**codex_config)
    assert re.fullmatch(r"codex/\d+\.\d+\.\d+\+\d+", replay_fixture.policy.harness)


async def test_a_program_that_is_not_codex_is_rejected(replay_fixture, require_bubblewrap):
    with pytest.raises(RefereeError, match="does not run as Codex"):
        await replay_fixture.start_model_server(harness="codex", harness_command="true")


async def test_a_launcher_without_its_platform_package_is_rejected(replay_fixture, require_bubblewrap, tmp_path):
    launcher_path = tmp_path / "codex.js"
    launcher_path.touch(0o755)
    with pytest.raises(RefereeError, match="Reinstall Codex"):
        await replay_fixture.start_model_server(harness="codex", harness_command=str(launcher_path))


async def test_the_key_is_not_in_the_agents_environment(replay_fixture, codex_config, monkeypatch):
    monkeypatch.setenv("REFEREE_MODEL_API_KEY", API_KEY)
    server = FakeModelServer(FakeModelOptions(key=API_KEY))
    await replay_fixture.start_model_server(server, model="anthropic:claude-haiku-4-5", **codex_config)
    transcript = await replay_fixture.run_replay(build_loaded_skill_set("Run `env > environment`."))
    (file,) = transcript.written_files
    assert "CODEX_HOME=" in file.text
    assert API_KEY not in file.text


@pytest.mark.parametrize(
    "manifest",
    [MANIFEST.replace("\n", "\r\n"), MANIFEST.replace("name: notes\n", ""), MANIFEST.replace(": notes", ": My Notes")],
    ids=["crlf", "no_name", "name_with_space"],
)
async def test_a_valid_manifest_is_loaded(replay_fixture, codex_config, manifest):
    await replay_fixture.start_model_server(**codex_config)
    assert (await replay_fixture.run_replay(SkillSet("digest", build_skill_from_manifest(manifest)))).answer == "loaded"


@pytest.mark.parametrize("is_trigger", [False, True])
@pytest.mark.parametrize(
    "manifest", [MANIFEST.replace("description", "summary"), f"\ufeff{MANIFEST}"], ids=["no_description", "bom"]
)
async def test_a_skill_that_codex_rejects_fails_before_any_model_call(
    replay_fixture, codex_config, manifest, is_trigger
):
    skill = build_skill_from_manifest(manifest)
    await replay_fixture.start_model_server(**codex_config)
    if is_trigger:
        transcript = await replay_fixture.run_replay(SkillSet("digest", catalog=(skill,)), TRIGGER_TASK)
    else:
        transcript = await replay_fixture.run_replay(SkillSet("digest", skill))
    assert (transcript.stop_reason, transcript.model_call_count) == (StopReason.SKILL_NOT_LOADED, 0)
    assert "front matter" in transcript.calls[0].result


async def test_the_catalog_cuts_a_description_at_1024_characters(replay_fixture, codex_config):
    skill = build_skill_with_front_matter("Go.", description=f"{'a' * 1020}123456789")
    await replay_fixture.start_model_server(RoleModelServer(agent=["Done."]), **codex_config)
    await replay_fixture.run_replay(SkillSet("digest", catalog=(skill,)), TRIGGER_TASK)
    assert f"- notes: {'a' * 1020}1... (file:" in json.dumps(replay_fixture.server.requests[0])


@pytest.mark.parametrize(
    ("call", "expected_skills"),
    [
        (build_exec_call("pwd && sed -n '1,200p' ~/.agents/skills/notes/SKILL.md"), ("notes",)),
        (build_exec_call("cat SKILL.md", workdir="/skills/skills/notes"), ("notes",)),
        (build_exec_call('cd "$CODEX_HOME/skills"\nhead -50 notes/SKILL.md|nl'), ("notes",)),
        (build_exec_call("ls /skills/skills/notes/SKILL.md"), ()),
    ],
)
async def test_reading_a_manifest_chooses_its_skill(replay_fixture, codex_config, call, expected_skills):
    await replay_fixture.start_model_server(RoleModelServer(agent=[call, "Done."]), **codex_config)
    skills = SkillSet("digest", catalog=(build_skill_from_manifest(MANIFEST),))
    assert (await replay_fixture.run_replay(skills, TRIGGER_TASK)).chosen_skills == expected_skills


async def test_a_mention_in_the_prompt_chooses_its_skill(replay_fixture, codex_config):
    await replay_fixture.start_model_server(**codex_config)
    skills = SkillSet("digest", catalog=(build_skill_from_manifest(MANIFEST),))
    assert (await replay_fixture.run_replay(skills, replace(TRIGGER_TASK, prompt="$notes"))).chosen_skills == ("notes",)


async def test_shell_calls_are_recorded_as_built_in_tools_without_skill_text(replay_fixture, codex_config):
    body = "Read `docs/more.md`.\nRun `cat ~/.codex/skills/notes/docs/more.md; rg -c a a.txt; exit 3`."
    files = {"docs/more.md": 'Edited text.\nWrite "a" to `a.txt`.\n'}
    await replay_fixture.start_model_server(**codex_config)
    transcript = await replay_fixture.run_replay(build_loaded_skill_set(body, files=files))
    assert [call.tool for call in transcript.calls] == ["read_file", "write_file", "bash"]
    assert transcript.calls[-1].result == "(the skill's own text)\n1\nExit code 3."
    assert transcript.written_files == (File("a.txt", b"a\n"),)
    assert "skills/notes/docs/more.md" in transcript.accessed_paths
    assert "Edited text" not in repr(transcript)


async def test_tools_keep_names_that_codex_would_rewrite(replay_fixture, codex_config):
    names = ["close-issue", "close_issue", "x" * 64]
    calls = [build_tool_call_choice(name, "{}") for name in names]
    await replay_fixture.start_model_server(RoleModelServer(agent=[*calls, "Done."]), **codex_config)
    task = Task("t", "Go.", tools=tuple(Tool(name, response=f"from {name}") for name in names))
    transcript = await replay_fixture.run_replay(build_loaded_skill_set("Go."), task)
    assert [(call.tool, call.result) for call in transcript.calls] == [(name, f"from {name}") for name in names]
    assert [tool["function"]["name"] for tool in replay_fixture.server.requests[0]["tools"]][-3:] == names
