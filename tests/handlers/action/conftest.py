import sys

import pytest

from demo.github.actions import FakeActionsServer
from demo.github.app import FakeApp
from demo.stack import PROJECT_ROOT, ServerProcess
from tests.support.workflow_runner import WorkflowRunner


@pytest.fixture(scope="session")
def action_model_server(tmp_path_factory):
    log_path = tmp_path_factory.mktemp("model") / "log"
    server = ServerProcess([sys.executable, "-m", "demo.model"], {"PYTHONPATH": str(PROJECT_ROOT)}, log_path)
    server.start()
    yield server
    server.kill()


@pytest.fixture
def runner(action_model_server, tmp_path, monkeypatch):
    monkeypatch.setattr(FakeApp, "slug", "github-actions")
    with FakeActionsServer(tmp_path / "github") as github, github.webhooks.capture_events() as events:
        workflow_runner = WorkflowRunner(github, events, action_model_server.url, tmp_path)
        yield workflow_runner
        workflow_runner.set_model_options(noise=0, key="")
