"""Runs `referee action` as a workflow would: each event in a new process, with an empty data directory."""

import json
import os
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import httpx
import yaml

from demo.stack import PROJECT_ROOT, REFEREE_EXECUTABLE
from tests.support.greeting_skill import BASE_FILES

WORKFLOW_PERMISSIONS = yaml.safe_load((PROJECT_ROOT / "handlers/templates/workflow.yml").read_text())["permissions"]


@dataclass(frozen=True)
class WorkflowRun:
    process: subprocess.CompletedProcess
    directory: Path
    request_counts: Counter  # to the model, by role and in total

    @property
    def model_request_count(self):
        return self.request_counts["total"]

    @property
    def outputs(self):
        path = self.directory / "outputs"
        return dict(line.split("=", 1) for line in path.read_text().splitlines()) if path.exists() else {}


class WorkflowRunner:
    """With `has_artifacts`, a run has the options and uploads of action.yml. Otherwise it has only four variables."""

    def __init__(self, github, events, model_url, root_directory):
        self.github = github
        self.repository = github.create_repository("example/skills", BASE_FILES)
        self.events = events
        self.has_artifacts = False
        self.permissions = dict(WORKFLOW_PERMISSIONS)
        self.environment = {"REFEREE_MODEL": "fake", "REFEREE_MODEL_BASE_URL": f"{model_url}/v1"}
        self._model_url = model_url
        self._root_directory = root_directory

    def set_model_options(self, **options):
        httpx.patch(f"{self._model_url}/options", json=options, trust_env=False).raise_for_status()

    def take_last_event(self):
        """Return the newest event that starts a workflow. Earlier ones are dropped, as GitHub drops pending runs."""
        event = [each for each in self.events if each.name in ("pull_request", "issue_comment", "merge_group")][-1]
        self.events.clear()
        return event

    def run_workflow(self, event=None, expected_status=0):
        event = event or self.take_last_event()
        directory = Path(tempfile.mkdtemp(dir=self._root_directory))
        payload = {name: value for name, value in event.payload.items() if name != "installation"}
        (directory / "event.json").write_text(json.dumps(payload))
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(directory),
            "GITHUB_EVENT_NAME": "pull_request_target" if event.name == "pull_request" else event.name,
            "GITHUB_EVENT_PATH": str(directory / "event.json"),
            "GITHUB_TOKEN": self.github.create_job_token(self.repository, self.permissions),
            "GITHUB_API_URL": self.github.url,
        }
        command = [REFEREE_EXECUTABLE, "action"]
        if self.has_artifacts:
            command += ["--output-directory", str(directory / "output"), "--app-slug", self.github.app.slug]
            environment |= {
                "GITHUB_ACTIONS": "true",
                "GITHUB_RUN_ID": "77",
                "GITHUB_OUTPUT": str(directory / "outputs"),
                "GITHUB_STEP_SUMMARY": str(directory / "summary.md"),
            }
        initial_counts = self._count_model_requests()
        process = subprocess.run(
            command, cwd=directory, env=environment | self.environment, capture_output=True, text=True, timeout=120
        )
        assert process.returncode == expected_status, process.stderr
        assert "Traceback" not in process.stderr
        run = WorkflowRun(process, directory, self._count_model_requests() - initial_counts)
        if artifact_name := run.outputs.get("evidence"):
            files = {"evidence.json.xz": (directory / "output/evidence.json.xz").read_bytes()}
            self.github.upload_artifact(self.repository, artifact_name, files)
        return run

    def run_comment(self, pull_request, body, actor="maintainer"):
        pull_request.add_issue_comment(body, actor=actor)
        return self.run_workflow()

    def _count_model_requests(self):
        stats = httpx.get(f"{self._model_url}/stats", trust_env=False).json()
        return Counter({role: counts.get("requests", 0) for role, counts in stats.items()})
