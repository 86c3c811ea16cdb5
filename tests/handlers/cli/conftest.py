import os
import subprocess
import sys

import pytest

from demo.stack import PROJECT_ROOT, REFEREE_EXECUTABLE, ServerProcess


@pytest.fixture(scope="session")
def model_server(tmp_path_factory):
    log_path = tmp_path_factory.mktemp("model") / "log"
    server = ServerProcess([sys.executable, "-m", "demo.model"], {"PYTHONPATH": str(PROJECT_ROOT)}, log_path)
    server.start()
    yield server
    server.kill()


@pytest.fixture
def run_referee(model_server, tmp_path):
    """Return a function that runs the installed `referee` command."""

    def run_command(working_directory, *arguments, **overrides):
        """Pass each of `overrides` as a REFEREE_ variable. A value of None unsets the variable."""
        defaults = {"data_dir": tmp_path / "data", "model": "fake", "model_base_url": f"{model_server.url}/v1"}
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        for name, value in (defaults | overrides).items():
            if value is not None:
                environment[f"REFEREE_{name.upper()}"] = str(value)
        command = [REFEREE_EXECUTABLE, *arguments]
        return subprocess.run(command, cwd=working_directory, env=environment, capture_output=True, text=True)

    return run_command
