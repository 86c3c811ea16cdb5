import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.replay_setup import any_sandbox, no_real_provider, replay_fixture  # noqa: F401

# Read at import time, before `no_real_provider` deletes the variable.
CLAUDE_COMMAND = os.environ.get("REFEREE_HARNESS_COMMAND") or shutil.which("claude")
CODEX_COMMAND = shutil.which("codex")
EXAMPLE_AGENT_PATH = Path(__file__).with_name("example_agent.py")


def build_command_config(script_path):
    return {"harness": "command", "harness_command": shlex.join([sys.executable, "-IS", str(script_path)])}


@pytest.fixture
def require_bubblewrap(any_sandbox):  # noqa: F811
    if any_sandbox.name != "bubblewrap":
        pytest.skip("harnesses need bubblewrap, which cannot run on this host")


@pytest.fixture
def claude_code_config(require_bubblewrap):
    if not CLAUDE_COMMAND:
        pytest.skip("Claude Code is not installed: put `claude` on PATH, or set REFEREE_HARNESS_COMMAND to it")
    return {"harness": "claude-code", "harness_command": CLAUDE_COMMAND}


@pytest.fixture
def codex_config(require_bubblewrap):
    if not CODEX_COMMAND:
        pytest.skip("Codex is not installed: put `codex` on PATH")
    return {"harness": "codex", "harness_command": CODEX_COMMAND}


@pytest.fixture
def example_agent_config(require_bubblewrap):
    return build_command_config(EXAMPLE_AGENT_PATH)


@pytest.fixture
def create_agent(require_bubblewrap, tmp_path):
    """Return a function that writes an agent, `code` after example_agent.py's definitions, and returns its config."""

    def write_agent(code):
        definitions = EXAMPLE_AGENT_PATH.read_text().partition("if __name__")[0]
        script_path = tmp_path / "agent.py"
        script_path.write_text(definitions + code)
        return build_command_config(script_path)

    return write_agent


@pytest.fixture(params=["claude_code_config", "codex_config", "example_agent_config"])
def harness_config(request):
    return request.getfixturevalue(request.param)
