"""End-to-end tests of `make demo`."""

import os
import re
import signal
import subprocess
import sys

import httpx
import pytest

from demo.stack import PROJECT_ROOT, ServerProcess

ENVIRONMENT = {"PATH": os.environ["PATH"], "PYTHONPATH": str(PROJECT_ROOT), "PYTHONUNBUFFERED": "1", "COLUMNS": "120"}
COMMAND = [sys.executable, "-m", "demo"]


def extract_conclusions(output):
    return re.findall(r"Skill Referee: (\w+)", output)


def test_demo_prints_each_check_serves_its_report_and_ignores_user_settings(tmp_path):
    (tmp_path / ".env").write_text(f"REFEREE_REVIEW_REPLAYS=0\nREFEREE_DATA_DIR={tmp_path / 'data'}\n")
    environment = ENVIRONMENT | {"REFEREE_DATABASE_URL": f"sqlite:///{tmp_path / 'real.db'}", "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [*COMMAND, "--stay"], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            output = ""
            for line in demo.stdout:
                output += line
                if "Ctrl-C" in line:
                    break
            assert "Ctrl-C" in output, output
            report_urls = re.findall(r"Report: (\S+)", output)
            assert "VAT" in httpx.get(report_urls[1], trust_env=False).text
        finally:
            demo.send_signal(signal.SIGTERM)

    assert demo.returncode == 0
    assert extract_conclusions(output) == [
        "success",
        "failure",
        "failure",
        "action_required",
        "success",
        "success",
        "action_required",
    ]
    harmless, breaking, irreversible, held, compression, lost_rule = output.split("Pull request #")[1:]
    assert re.search("expense-report/travel +Noisy", harmless), "the agent's prompt changed: choose another SEED"
    assert re.search("Blocked: .*VAT", breaking)
    assert re.search("Blocked: .*close_issue", irreversible)
    assert "approved by maintainer" in held
    assert re.search(r"Passed: \d+% fewer tokens, no rule lost \(1 of 1 change tested\)", compression)
    assert "Held: branch-cleanup no longer asks" in lost_rule
    assert "Ineffective" not in irreversible
    assert output.count("The model is a fake") == 7
    assert [path.name for path in tmp_path.iterdir()] == [".env"]
    with pytest.raises(httpx.ConnectError):
        httpx.get(report_urls[1], trust_env=False)


def test_demo_uses_the_configured_model_and_omits_the_fake_model_notice(tmp_path):
    model = ServerProcess([sys.executable, "-m", "demo.model", "--key", "named"], ENVIRONMENT, tmp_path / "model.log")
    model.start()
    try:
        model_environment = {
            "REFEREE_MODEL": "custom",
            "REFEREE_MODEL_BASE_URL": f"{model.url}/v1",
            "REFEREE_MODEL_API_KEY": "named",
        }
        result = subprocess.run(
            COMMAND, cwd=tmp_path, env=ENVIRONMENT | model_environment, capture_output=True, text=True
        )
    finally:
        model.kill()
    assert (result.returncode, extract_conclusions(result.stdout)[:3]) == (0, ["success", "failure", "failure"]), (
        result.stderr
    )
    assert "The model is a fake" not in result.stdout


def test_demo_fails_on_an_unexpected_conclusion(tmp_path):
    script = """
import dataclasses, runpy
from demo import scenarios
no_change = {scenarios.EXPENSE_SKILL_PATH: ("^$", "")}
scenarios.SCENARIOS = [dataclasses.replace(scenarios.REGRESSION_SCENARIO, replacements=no_change)]
runpy.run_module("demo", run_name="__main__")
"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "Expected failure, but got success" in result.stderr
