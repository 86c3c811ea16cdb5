"""The real App with a fake GitHub and a fake model, all on loopback.

with AppStack(directory) as stack:
    repository = stack.github.create_repository("example/skills", read_example_skills())
    check = repository.open_pull_request({"README.md": "Hello"}).wait_for_check()
"""

import json
import os
import signal
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

from demo.github import FakeGitHubServer, read_directory, wait_until

PROJECT_ROOT = Path(__file__).parents[1]
REFEREE_EXECUTABLE = str(Path(sysconfig.get_path("scripts")) / "referee")
FAKE_MODEL_NOTICE = "The model is a fake that follows the skill's text with seeded noise. No real model was called."
START_TIMEOUT_SECONDS = 120
STOP_TIMEOUT_SECONDS = 30


def read_example_skills() -> dict[str, bytes]:
    return read_directory(PROJECT_ROOT / "demo/skills", prefix="skills")


class ServerProcess:
    """A subprocess that listens on loopback. Its port and log file persist across restarts."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], log_path: Path, port: int = 0) -> None:
        with socket.create_server(("127.0.0.1", port)) as listener:
            self.port: int = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = dict(environment)  # a change takes effect at the next start
        self._command = [*command, "--port", str(self.port)]
        self._log_path = log_path

    @property
    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def spawn_process(self) -> None:
        with self._log_path.open("ab") as log_file:
            self.process = subprocess.Popen(
                self._command,
                cwd=self._log_path.parent,  # a directory without a .env file
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )

    def wait_until_ready(self) -> None:
        wait_until(self._is_ready, f"{self._log_path.stem} to start", START_TIMEOUT_SECONDS)

    def start(self) -> None:
        self.spawn_process()
        self.wait_until_ready()

    def stop(self) -> int:
        """Send SIGTERM and return the exit status."""
        self.process.terminate()
        return self.process.wait(STOP_TIMEOUT_SECONDS)

    def kill(self) -> None:
        """Send SIGKILL to the process group."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=10)

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(
                f"{self._log_path.stem} exited with status {self.process.returncode}:\n{self.log[-4000:]}"
            )
        with suppress(OSError), closing(self.connect()) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status < 500
        return False


class AppStack:
    """App workers, isolated from the user's variables, `.env` file and data, and configured by `environment`.

    The fake model is started with the flags `model_options`, unless `environment` sets REFEREE_MODEL.
    """

    def __init__(
        self,
        root_directory: Path,
        environment: Mapping[str, str] | None = None,
        *,
        model_options: Sequence[str] = (),
        model_port: int = 0,
        workers: int = 1,
        seed: int = 0,
    ) -> None:
        self.root_directory = root_directory.absolute()
        self.root_directory.mkdir(parents=True, exist_ok=True)
        self.github = FakeGitHubServer(self.root_directory / "github", seed)
        self.workers: list[ServerProcess] = []
        self._environment = dict(environment or {})
        self._base_environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.root_directory),
            "PYTHONPATH": str(PROJECT_ROOT),
        }
        self._worker_count = workers
        self._exit_stack = ExitStack()
        self.model = None
        if "REFEREE_MODEL" not in self._environment:
            command = [sys.executable, "-m", "demo.model", "--seed", str(seed), *model_options]
            self.model = ServerProcess(command, self._base_environment, self.root_directory / "model.log", model_port)

    @property
    def app(self) -> ServerProcess:
        return self.workers[0]

    def __enter__(self) -> Self:
        with self._exit_stack:
            self._exit_stack.enter_context(self.github)
            servers = [self._create_worker() for _ in range(self._worker_count)]
            if self.model:
                servers.append(self.model)
            for server in servers:
                self._spawn_server(server)
            for server in servers:
                server.wait_until_ready()
            self.route_webhooks(*self.workers)
            self._exit_stack = self._exit_stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def add_worker(self) -> ServerProcess:
        worker = self._create_worker()
        self._spawn_server(worker)
        worker.wait_until_ready()
        self.github.webhooks.ports += (worker.port,)
        return worker

    def route_webhooks(self, *workers: ServerProcess) -> None:
        """Deliver webhooks to `workers` round-robin. A delivery to a stopped worker fails."""
        self.github.webhooks.ports = tuple(worker.port for worker in workers)

    def fetch_model_stats(self) -> dict[str, dict[str, int]]:
        """Return the fake model's counters, keyed by role, "total" and "faults"."""
        assert self.model
        with closing(self.model.connect()) as connection:
            connection.request("GET", "/stats")
            return dict(json.load(connection.getresponse()))

    def _spawn_server(self, server: ServerProcess) -> None:
        server.spawn_process()
        self._exit_stack.callback(server.kill)

    def _create_worker(self) -> ServerProcess:
        """Create a worker with a separate data directory, as if it ran on a separate machine."""
        name = f"worker-{len(self.workers) + 1}"
        worker = ServerProcess(
            [REFEREE_EXECUTABLE, "serve", "--host", "127.0.0.1"],
            self._base_environment,
            self.root_directory / f"{name}.log",
        )
        worker.environment |= {
            "REFEREE_DATA_DIR": str(self.root_directory / name),
            "REFEREE_APP_ID": str(self.github.app.id),
            "REFEREE_PRIVATE_KEY": self.github.app.pem,
            "REFEREE_WEBHOOK_SECRET": self.github.app.webhook_secret,
            "REFEREE_CLIENT_ID": self.github.app.client_id,
            "REFEREE_CLIENT_SECRET": self.github.app.client_secret,
            "REFEREE_GITHUB_API_URL": self.github.url,
            "REFEREE_PUBLIC_URL": worker.url,
        }
        if self.model:
            worker.environment |= {
                "REFEREE_MODEL": "fake",
                "REFEREE_MODEL_BASE_URL": f"{self.model.url}/v1",
                "REFEREE_NOTICE": FAKE_MODEL_NOTICE,
            }
        worker.environment |= self._environment
        self.github.app.callback_urls.append(f"{worker.url}/login/callback")
        self.workers.append(worker)
        return worker
