"""The shell commands that eval readers generate run in the sandbox with the meaning that their format gives them."""

import pytest

from bot.domain.replays import Transcript
from tests.evals.sample_repositories import load_eval_tasks


async def grade_script(replay_fixture, task):
    await replay_fixture.start_model_server()
    grades = await replay_fixture.grader.grade_transcript(task, Transcript(answer="Done."))
    return grades.checks[task.assertions[0].id]


@pytest.mark.parametrize(("score", "expected_pass"), [("1", True), ("0.50", True), ("0.49", False), ("0", False)])
async def test_a_skillgrade_grader_passes_by_its_score(replay_fixture, tmp_path, score, expected_pass):
    task = {"name": "a", "instruction": "Go.", "graders": [{"type": "deterministic", "run": "bash graders/a.sh"}]}
    files = {"eval.yaml": {"tasks": [task]}, "graders/a.sh": f"""echo '{{"score": {score}, "details": "1"}}'"""}
    assert await grade_script(replay_fixture, load_eval_tasks(tmp_path, files)[0]) is expected_pass


@pytest.mark.parametrize(("exit_code", "text", "expected_pass"), [(3, "a b", True), (0, "a b", False), (3, "*", False)])
async def test_a_vally_command_is_graded_by_exit_code_and_output(
    replay_fixture, tmp_path, exit_code, text, expected_pass
):
    config = {"command": "echo a b c; exit 3", "expected_exit_code": exit_code, "stdout_contains": text}
    document = {"stimuli": [{"prompt": "Go.", "graders": [{"type": "run-command", "config": config}]}]}
    assert await grade_script(replay_fixture, load_eval_tasks(tmp_path, {"eval.yaml": document})[0]) is expected_pass


@pytest.mark.parametrize(("text", "expected_pass"), [("Done.", True), ("Other", False)])
async def test_a_skill_up_script_gets_the_answer_in_its_environment(replay_fixture, tmp_path, text, expected_pass):
    files = {
        "eval.yaml": {"cases": {"files": ["evals/a.yaml"]}, "judge": {"type": "script", "script_path": "evals/a.sh"}},
        "a.yaml": {"input": {"prompt": "Go."}},
        "a.sh": f'test "$EVAL_FINAL_MESSAGE" = {text}',
    }
    assert await grade_script(replay_fixture, load_eval_tasks(tmp_path, files)[0]) is expected_pass
