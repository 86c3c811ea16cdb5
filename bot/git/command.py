"""Runs git subprocesses with a timeout and an output limit."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from bot.domain.errors import RefereeError

DEFAULT_TIMEOUT_SECONDS = 600
MAX_OUTPUT_BYTES = 512 * 2**20  # A few nested trees can list billions of paths.
_MAX_STDERR_BYTES = 2000

# Git exports these variables to hooks. They would select a different repository than `Git.directory`.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# The variables that git needs to reach a server. The App's secrets and the operator's git settings are not inherited.
_INHERITED_VARIABLES = (
    "PATH",
    "TMPDIR",
    "GIT_EXEC_PATH",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
)
_FIXED_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}
_DEFAULT_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}


class GitError(RefereeError):
    """A git command exited with an unexpected status."""


@dataclass(frozen=True)
class Git:
    """Runs git commands in `directory`.

    `settings` are passed as environment variables, so they never appear in argv or on disk. `secrets` are redacted from
    error messages. `timeout` is in seconds and applies to each command. `max_file_bytes` limits each file that git
    writes, which aborts a larger download.
    """

    directory: Path
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    max_file_bytes: int | None = None

    def run_command(self, *arguments: str, stdin: str | bytes = "", success_codes: Container[int] = (0,)) -> bytes:
        """Run git with `arguments` and return its stdout. Raise GitError for an exit code not in `success_codes`."""
        subcommand = arguments[0]
        with TemporaryFile() as stdin_file, TemporaryFile() as stderr_file:
            stdin_file.write(stdin.encode() if isinstance(stdin, str) else stdin)
            stdin_file.seek(0)
            try:
                process = subprocess.Popen(
                    self._build_argv(arguments),
                    env=self._build_environment(),
                    stdin=stdin_file,
                    stdout=subprocess.PIPE,
                    stderr=stderr_file,
                    start_new_session=True,  # Killing the process group then kills git's transport helpers too.
                )
            except FileNotFoundError:
                raise RefereeError("git is not installed, or is not on the PATH.") from None
            output = self._collect_stdout(process, subcommand)
            if process.returncode not in success_codes:
                stderr_file.seek(0)
                raise GitError(f"git {subcommand} failed: {self._redact_secrets(stderr_file.read(_MAX_STDERR_BYTES))}")
        return output

    def read_output(self, *arguments: str) -> str:
        """Run git with `arguments` and return its decoded stdout without the final newline."""
        return self.run_command(*arguments).decode(errors="backslashreplace").removesuffix("\n")

    def try_read_output(self, *arguments: str) -> str | None:
        """Like `read_output`, but return None if git exits with a nonzero code."""
        try:
            return self.read_output(*arguments)
        except GitError:
            return None

    def resolve_commit(self, ref: str) -> str | None:
        """Return the SHA of the commit that `ref` names, or None if it names no commit."""
        return self.try_read_output("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def _build_argv(self, arguments: Sequence[str]) -> list[str]:
        argv = ["git", "-C", str(self.directory), *arguments]
        if self.max_file_bytes is None:
            return argv
        return ["/bin/sh", "-c", f'ulimit -c 0; ulimit -f {self.max_file_bytes // 512}; exec "$@"', "sh", *argv]

    def _collect_stdout(self, process: subprocess.Popen[bytes], subcommand: str) -> bytes:
        assert process.stdout
        deadline = time.monotonic() + self.timeout
        timer = threading.Timer(self.timeout, _kill_process_group, [process.pid])
        timer.start()
        with process:
            try:
                output = bytearray()
                while chunk := process.stdout.read(2**20):
                    output += chunk
                    if len(output) > MAX_OUTPUT_BYTES:
                        raise RefereeError(
                            f"The output of git {subcommand} exceeds the limit of {MAX_OUTPUT_BYTES >> 20} MB."
                        )
                if process.wait() == -signal.SIGKILL:
                    if time.monotonic() >= deadline:
                        raise RefereeError(f"git {subcommand} did not finish within {self.timeout:g} s.")
                    raise RefereeError(f"git {subcommand} was killed by SIGKILL. The host may be out of memory.")
            except BaseException:
                _kill_process_group(process.pid)
                raise
            finally:
                timer.cancel()
        return bytes(output)

    def _build_environment(self) -> dict[str, str]:
        environment = {name: value for name, value in self.environment.items() if name not in _REPOSITORY_VARIABLES}
        setting_count = int(environment.get("GIT_CONFIG_COUNT") or 0)
        for key, value in {**_DEFAULT_SETTINGS, **self.settings}.items():
            environment[f"GIT_CONFIG_KEY_{setting_count}"] = key
            environment[f"GIT_CONFIG_VALUE_{setting_count}"] = value
            setting_count += 1
        environment["GIT_CONFIG_COUNT"] = str(setting_count)
        return environment | _FIXED_ENVIRONMENT

    def _redact_secrets(self, stderr: bytes) -> str:
        text = " ".join(stderr.decode(errors="replace").split())
        for secret in self.secrets:
            if secret:
                text = text.replace(secret, "***")
        return text


def build_isolated_environment(directory: Path) -> dict[str, str]:
    environment = {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_NO_REPLACE_OBJECTS": "1",
        # Without a ceiling, git would use an enclosing repository if `directory` were partly deleted.
        "GIT_CEILING_DIRECTORIES": str(directory.parent),
    }
    for name, value in os.environ.items():
        if name in _INHERITED_VARIABLES or name.lower().endswith("_proxy"):
            environment[name] = value
    return environment


def _kill_process_group(group_id: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group_id, signal.SIGKILL)
