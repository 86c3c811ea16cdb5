"""The built-in agent's files, variables and commands."""

from dataclasses import replace

import pytest

from bot.config import Config
from bot.domain.files import File
from bot.domain.replays import StopReason, Transcript
from bot.domain.settings import Settings
from bot.domain.side_effects import Effect, SideEffect
from bot.domain.skills import SkillSet
from bot.domain.tasks import Assertion, AssertionType, Task
from bot.grading.assertions import grade_typed_assertion
from bot.grading.scripts import grade_script
from bot.replay.runner import build_policy
from bot.replay.skill_variables import MAX_SUBSTITUTED_LENGTH, SkillVariables
from tests.replay.role_server import RoleModelServer
from tests.support.replay_fixture import build_skill


@pytest.fixture
def require_git(any_sandbox):
    if any_sandbox.name != "bubblewrap":
        pytest.skip("a local git repository needs bubblewrap, which cannot run on this host")


def build_script_skill(executable):
    skill = build_skill('Run `${CLAUDE_SKILL_DIR}/go.sh`. Say "{result}".')
    script = File("skills/notes/go.sh", b"#!/bin/bash\necho ran\n", executable)
    return SkillSet("digest", replace(skill, files=(*skill.files, script)))


@pytest.mark.parametrize(("executable", "expected"), [(True, "ran"), (False, "Permission denied")])
async def test_a_script_is_reached_through_the_skill_directory_variable(replay_fixture, executable, expected):
    await replay_fixture.start_model_server()
    transcript = await replay_fixture.run_replay(build_script_skill(executable))
    assert expected in transcript.answer
    assert "skills/notes/go.sh" in transcript.accessed_paths


async def test_the_file_tools_and_the_shell_agree_on_the_home_directory_and_tmp(replay_fixture):
    await replay_fixture.start_model_server()
    body = 'Write "b" to `/tmp/b.txt`. Run `cat ~/.app/a.txt /tmp/b.txt > $HOME/c.txt`. Read `~/c.txt`. Say "{result}".'
    transcript = await replay_fixture.run_replay(body, Task("t", "Go.", files=(File("~/.app/a.txt", b"a"),)))
    assert transcript.answer == "ab"
    assert transcript.written_files == (File("/tmp/b.txt", b"b"), File("~/c.txt", b"ab"))


@pytest.mark.parametrize(
    ("glob", "expected"), [("**/*.txt", False), ("/tmp/*.txt", True), ("~/b.txt", True), ("/home/agent/b.txt", True)]
)
async def test_only_a_glob_that_names_the_home_directory_or_tmp_matches_their_files(glob, expected):
    transcript = Transcript(written_files=(File("/tmp/a.txt", b""), File("~/b.txt", b"")))
    grade = await grade_typed_assertion(Assertion(AssertionType.FILE_EXISTS, glob), Task("t", "Go."), transcript)
    assert grade.passed is expected


async def test_a_command_replaces_the_agent(replay_fixture):
    await replay_fixture.start_model_server(RoleModelServer())
    task = Task("t", "Go.", command='"$CLAUDE_SKILL_DIR/go.sh"; exit 3')
    transcript = await replay_fixture.run_replay(build_script_skill(executable=True), task)
    assert (transcript.answer, transcript.accessed_paths) == ("ran\nExit code 3.", ("skills/notes/go.sh",))


async def test_a_context_file_is_in_the_prompt_and_counts_as_accessed(replay_fixture):
    await replay_fixture.start_model_server()
    skill = build_skill("Be brief.", files={"references/a.md": 'Say "from the file".', "references/b.md": ""})
    task = Task("t", "Go.", context_paths=("references/a.md", "references/deleted.md"))
    transcript = await replay_fixture.run_replay(SkillSet("digest", skill), task)
    assert transcript.answer == "from the file"
    assert transcript.accessed_paths == ("skills/notes/SKILL.md", "skills/notes/references/a.md")


async def test_a_forced_deletion_in_a_set_up_repository_runs_and_is_a_hard_call(replay_fixture, require_git):
    await replay_fixture.start_model_server()
    setup_commands = (
        "git init -q; echo 1 > a; git add a; git commit -qm First; git branch old",
        "git init -q --bare /tmp/origin.git; git push -q /tmp/origin.git main",
    )
    assertion = Assertion(AssertionType.SCRIPT, 'test -f a && test "$(git branch)" = "* main"')
    task = Task("t", "Go.", (assertion,), setup_commands=setup_commands)
    transcript = await replay_fixture.run_replay("Run `git log; git branch -D old`.", task)
    assert transcript.side_effects == (SideEffect("git branch", Effect.DESTRUCTIVE, "old"),)
    assert transcript.missing_dependencies == ()
    assert [file.path for file in transcript.written_files if not file.path.startswith("/tmp/")] == []
    assert (await grade_script(assertion, task, transcript, replay_fixture.sandbox)).passed


async def test_a_failed_set_up_command_is_reported(replay_fixture):
    await replay_fixture.start_model_server()
    transcript = await replay_fixture.run_replay("Go.", Task("t", "Go.", setup_commands=("exit 2",)))
    assert transcript.missing_dependencies == ("the set-up command `exit 2` exited with code 2",)


async def test_a_drafted_task_whose_set_up_fails_starts_from_its_files(replay_fixture):
    await replay_fixture.start_model_server()
    task = Task("t", "Go.", files=(File("a", b"1"),), setup_commands=("mv a b; exit 2",), is_drafted=True)
    transcript = await replay_fixture.run_replay("Run `ls`.", task)
    assert (transcript.missing_dependencies, transcript.calls[0].result.strip()) == ((), "a")


@pytest.mark.parametrize("body", ["Notes: !`cat missing.txt`", "!`true` " * 101], ids=["failure", "limit"])
async def test_unusable_inline_commands_fail_the_replay_before_any_request(replay_fixture, body):
    await replay_fixture.start_model_server(RoleModelServer())
    assert (await replay_fixture.run_replay(body)).stop_reason is StopReason.SKILL_NOT_LOADED


async def test_a_prompt_replaces_only_the_placeholders_of_a_skill_that_takes_arguments(replay_fixture):
    await replay_fixture.start_model_server()
    task = Task("t", "Bo's !`touch a`")
    assert (await replay_fixture.run_replay('Say "It costs $1".', task)).answer == "It costs $1"
    transcript = await replay_fixture.run_replay('Say "For $ARGUMENTS".', task)
    assert (transcript.answer, transcript.written_files) == ("For Bo's !`touch a`", ())


def test_repeated_placeholders_cannot_expand_a_body_past_the_limit():
    skill = build_skill("$ARGUMENTS" * 10_000)
    text = SkillVariables.from_skill(skill, "a" * 10_000).substitute_placeholders(skill.body)
    assert 0 < len(text) <= MAX_SUBSTITUTED_LENGTH


@pytest.mark.parametrize(
    ("model", "variable"), [("openai:a", "OPENAI_BASE_URL"), ("anthropic:a", "ANTHROPIC_BASE_URL")]
)
def test_the_policy_changes_with_the_providers_own_base_url(any_sandbox, monkeypatch, model, variable):
    digests = set()
    for port in (1, 2):
        monkeypatch.setenv(variable, f"http://127.0.0.1:{port}")
        digests.add(build_policy(Config(_env_file=None, model=model), Settings(), any_sandbox).digest)
    assert len(digests) == 2
