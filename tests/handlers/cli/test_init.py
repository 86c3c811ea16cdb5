"""`referee init`, action.yml, and the workflow that calls `referee review` directly."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from demo.stack import PROJECT_ROOT, REFEREE_EXECUTABLE
from tests.support.git_repository import Repository
from tests.support.greeting_skill import BASE_FILES, REGRESSION_CHANGE

WORKFLOW_PATH = ".github/workflows/skill-referee.yml"
ACTION = yaml.safe_load((PROJECT_ROOT / "action.yml").read_text())
requires_actionlint = pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "checkout"
    subprocess.run(["git", "init", "--quiet", directory], check=True)
    return directory


def run_actionlint(directory):
    return subprocess.run(["actionlint", "-oneline"], cwd=directory, capture_output=True, text=True)


def read_action_step(checkout):
    return yaml.safe_load((checkout / WORKFLOW_PATH).read_text())["jobs"]["handle-event"]["steps"][0]


@pytest.mark.parametrize(
    ("model", "expected_inputs"),
    [
        ("none", {"model"}),
        ("anthropic:claude-haiku-4-5", {"model", "api-key"}),
        ("google:gemini-3-flash", {"model", "api-key", "extras"}),
        ("local-model", {"model", "api-key", "base-url"}),
    ],
)
def test_the_workflow_has_the_inputs_that_its_model_needs(run_referee, checkout, model, expected_inputs):
    result = run_referee(checkout, "init", "--model", model, "--uses", "example/skill-referee@v1")
    assert result.returncode == 0, result.stderr
    step = read_action_step(checkout)
    assert (step["uses"], step["with"]["model"]) == ("example/skill-referee@v1", model)
    assert step["with"].keys() == expected_inputs <= ACTION["inputs"].keys()
    assert ("gh secret set" in result.stdout) == (model != "none")


def test_an_edited_workflow_is_replaced_only_with_force(run_referee, checkout):
    assert [run_referee(checkout, "init").returncode for _ in range(2)] == [0, 0]
    result = run_referee(checkout, "init", "--model", "none")
    assert (result.returncode, read_action_step(checkout)["with"]["model"]) == (2, "fake")
    assert "--force" in result.stderr
    assert run_referee(checkout, "init", "--model", "none", "--force").returncode == 0
    assert read_action_step(checkout)["with"] == {"model": "none"}


@pytest.mark.parametrize("arguments", [("--model", "${{ secrets.KEY }}"), ("--uses", "skill-referee")])
def test_an_invalid_argument_writes_nothing(run_referee, checkout, arguments):
    result = run_referee(checkout, "init", *arguments)
    assert result.returncode == 2
    assert arguments[0] in result.stderr
    assert not (checkout / ".github").exists()


@requires_actionlint
def test_actionlint_accepts_the_workflow_and_the_metadata_of_the_action(run_referee, checkout):
    shutil.copy(PROJECT_ROOT / "action.yml", checkout)
    for arguments in ((), ("--model", "google:gemini-3-flash", "--uses", "./", "--force")):
        assert run_referee(checkout, "init", *arguments).returncode == 0
        result = run_actionlint(checkout)
        assert result.returncode == 0, result.stdout


@requires_actionlint
def test_actionlint_accepts_the_steps_of_the_action(checkout):
    """actionlint does not read a composite action's steps, so they are checked as those of a reusable workflow."""
    workflow = {
        "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}},
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}},
    }
    (checkout / WORKFLOW_PATH).parent.mkdir(parents=True)
    (checkout / WORKFLOW_PATH).write_text(yaml.safe_dump(workflow))
    result = run_actionlint(checkout)
    assert result.returncode == 0, result.stdout


def test_a_workflow_that_calls_review_fails_on_a_block_and_writes_the_summary(model_server, tmp_path):
    repository = Repository(tmp_path / "skills", BASE_FILES)
    repository.run_git("update-ref", "refs/remotes/origin/main", "HEAD")
    repository.commit_files(REGRESSION_CHANGE)
    environment = {
        "PATH": f"{Path(REFEREE_EXECUTABLE).parent}:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "GITHUB_ACTIONS": "true",
        "GITHUB_BASE_REF": "main",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "HEAD": repository.run_git("rev-parse", "HEAD"),
        "REFEREE_MODEL": "fake",
        "REFEREE_MODEL_BASE_URL": f"{model_server.url}/v1",
    }
    script = 'referee review --base "origin/$GITHUB_BASE_REF" --head "$HEAD" --format markdown'
    script += ' >> "$GITHUB_STEP_SUMMARY"'
    result = subprocess.run(["bash", "-ec", script], cwd=repository.path, env=environment, capture_output=True)
    assert result.returncode == 1, result.stderr
    assert (tmp_path / "summary.md").read_text().startswith("## Blocked")
    assert (tmp_path / ".local/share/skill-referee/referee.db").exists()  # the directory that the workflow caches
