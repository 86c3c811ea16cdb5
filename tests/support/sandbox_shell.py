"""Runs commands in a real sandbox, and records their external calls."""

from dataclasses import dataclass, field, replace

import pytest

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.domain.files import File
from bot.sandbox import select_sandbox
from bot.sandbox.protocol import ResourceLimits


@dataclass
class SandboxShell:
    """Preserves the workspace between commands, as a replay does."""

    sandbox: object
    workspace: tuple = ()
    external_calls: list = field(default_factory=list)
    external_response: tuple = ("response\n", 0)

    async def handle_external_call(self, argv, stdin):
        command = " ".join(argv)
        self.external_calls.append((command, stdin) if stdin else command)
        return self.external_response

    async def run_command(self, command, skills=None, timeout=30, **options):
        """Run `command`. `skills` maps paths to text, and a file that starts with `#!` is executable."""
        files = [File(path, text.encode(), executable=text.startswith("#!")) for path, text in (skills or {}).items()]
        options.setdefault("external_handler", self.handle_external_call)
        result = await self.sandbox.run_command(
            command, workspace=self.workspace, skills=files, timeout=timeout, **options
        )
        self.workspace = result.workspace
        return result

    def set_limits(self, **limits):
        self.sandbox = replace(self.sandbox, limits=ResourceLimits(**limits))


async def skip_without_bubblewrap():
    try:
        await select_sandbox(Config(_env_file=None, sandbox="bubblewrap", sandbox_python=None))
    except RefereeError as error:
        pytest.skip(str(error))


async def open_shell(sandbox_name, **settings):
    """Return a shell in the sandbox `sandbox_name`. Skip the test if that sandbox is unavailable."""
    if sandbox_name == "bubblewrap":
        await skip_without_bubblewrap()
    return SandboxShell(await select_sandbox(Config(_env_file=None, sandbox=sandbox_name, **settings)))
