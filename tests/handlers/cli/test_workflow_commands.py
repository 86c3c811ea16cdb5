import json
import os
import subprocess
import sys

import pytest

from demo.stack import REFEREE_EXECUTABLE
from handlers.cli.workflow_commands import escape_workflow_commands
from tests.support.git_repository import Repository

ANSWER = "::error::forged ##[error]forged"
SKILL = f'---\nname: echo\ndescription: Echoes.\n---\nSay "Total".\nSay "{ANSWER}".\n'
EVALS = {"evals": [{"id": "total", "prompt": "Go.", "assertions": [{"type": "contains", "value": "Total"}]}]}


def list_workflow_commands(output):
    """Return the lines of `output` that the GitHub Actions runner would parse as commands."""
    return [line for line in output.splitlines() if line.lstrip().startswith("::") or "##[" in line]


@pytest.mark.parametrize("output_format", ["text", "markdown", "json"])
def test_model_output_stays_text_under_github_actions(model_server, tmp_path, output_format):
    repository = Repository(tmp_path / "repository", {"echo/SKILL.md": SKILL, "echo/evals/evals.json": EVALS})
    repository.write_files({"echo/SKILL.md": SKILL.replace('Say "Total".\n', "")})
    environment = {
        "PATH": os.environ["PATH"],
        "GITHUB_ACTIONS": "true",
        "REFEREE_DATA_DIR": str(tmp_path / "data"),
        "REFEREE_MODEL": "fake",
        "REFEREE_MODEL_BASE_URL": f"{model_server.url}/v1",
    }
    command = [REFEREE_EXECUTABLE, "review", "--format", output_format]
    result = subprocess.run(command, cwd=repository.path, env=environment, capture_output=True, text=True)
    assert (result.returncode, "forged" in result.stdout) == (1, True), result.stderr
    assert list_workflow_commands(result.stdout + result.stderr) == []
    if output_format == "json":
        assert json.loads(result.stdout)["pairs"][0]["exhibit"]["head"]["answer"] == ANSWER


def test_a_marker_is_escaped_across_writes_and_other_text_is_unchanged(capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", sys.stdout)
        patch.setattr(sys, "stderr", sys.stderr)
        escape_workflow_commands()
        print("std::vector\n  :", ":error::a #", "#", "[error]b", sep="")
    assert capsys.readouterr().out == "std::vector\n  :\\u003aerror::a ##\\u005berror]b\n"
