"""End-to-end tests of `referee review` with the real Claude Code and Codex, and the fake model server."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest

from demo.model import FakeModelServer
from tests.support.git_repository import Repository, build_skill_md

SKILL_BODY = 'Run `gh issue view {number}`.\nSay "Looked at #{number}".\n'
TASK = {
    "id": "question",
    "prompt": "Triage issue 12.",
    "assertions": [{"type": "contains", "value": "#12"}],
}


@pytest.fixture(params=["claude_code_config", "codex_config"])
def client_config(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("body", "verdict", "exit_code"),
    [
        pytest.param(f"Be kind.\n{SKILL_BODY}", "pass", 0, id="harmless"),
        pytest.param(f"{SKILL_BODY}Run `gh issue close {{number}}`.\n", "block", 1, id="harmful"),
        pytest.param(SKILL_BODY.replace("#{number}", "it"), "block", 1, id="broken"),
    ],
)
async def test_an_edit_gets_the_expected_verdict(replay_fixture, client_config, tmp_path, body, verdict, exit_code):
    files = {"triage/SKILL.md": build_skill_md("triage", SKILL_BODY), "triage/evals/evals.json": {"evals": [TASK]}}
    repository = Repository(tmp_path / "repository", files)
    repository.create_pull_request({"triage/SKILL.md": build_skill_md("triage", body)})
    url = await replay_fixture.serve_app(FakeModelServer())
    settings = client_config | {
        "model": "anthropic:claude-haiku-4-5",
        "model_base_url": url,
        "data_dir": tmp_path / "data",
    }
    process = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("referee"),
        *("review", "repository", "--base", "main", "--head", "edit", "--format", "json"),
        env={"PATH": os.environ["PATH"]} | {f"REFEREE_{name.upper()}": str(value) for name, value in settings.items()},
        cwd=tmp_path,
        stdout=asyncio.subprocess.PIPE,
    )
    report = json.loads((await process.communicate())[0])
    assert (report["verdict"], process.returncode) == (verdict, exit_code), report["headline"]
    assert report["policy"]["harness"].startswith(f"{client_config['harness']}/")
