"""The command line of an external agent, and a sandbox configured to run it."""

import asyncio
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from bot.domain.errors import RefereeError
from bot.sandbox.bubblewrap import BubblewrapSandbox
from bot.sandbox.protocol import MIB

COMMAND_VARIABLE = "REFEREE_HARNESS_COMMAND"


@dataclass(frozen=True)
class Executable:
    argv: tuple[str, ...]
    paths: tuple[Path, ...]  # The executable, then each file among its arguments.
    sandbox: BubblewrapSandbox  # Mounts `paths`.

    @classmethod
    def from_command(cls, command: str, sandbox: BubblewrapSandbox) -> Self:
        """Resolve the program and the file arguments of `command`, and add them to the mounts of `sandbox`.

        Raises RefereeError if `command` cannot be parsed or its program is not found.
        """
        try:
            name, *arguments = shlex.split(command)
        except ValueError:
            raise RefereeError(f"{COMMAND_VARIABLE} is blank, or has a quotation mark that is not closed.") from None
        program_path = shutil.which(Path(name).expanduser())
        if not program_path:
            raise RefereeError(
                f"The agent's program {name} was not found. Install it, or set {COMMAND_VARIABLE} to its path."
            )
        resolved_argv = [Path(program_path).absolute(), *map(_resolve_file_argument, arguments)]
        paths = tuple(argument for argument in resolved_argv if isinstance(argument, Path))
        mounts = sandbox.mounts
        for path in paths:
            mounts = mounts.with_path(path)
        # The defaults are for one shell command; these limits cover a whole replay.
        limits = replace(sandbox.limits, output_bytes=4 * MIB, external_call_count=1_000)
        return cls(tuple(map(str, resolved_argv)), paths, replace(sandbox, mounts=mounts, limits=limits))

    def with_program(self, program_path: Path, support_paths: Sequence[Path]) -> Self:
        """Return a copy that runs `program_path`, and also mounts those of `support_paths` that exist."""
        mounts = self.sandbox.mounts
        for path in (program_path, *support_paths):
            mounts = mounts.with_path(path)
        argv, paths = (str(program_path), *self.argv[1:]), (program_path, *self.paths[1:])
        return replace(self, argv=argv, paths=paths, sandbox=replace(self.sandbox, mounts=mounts))

    def query_version(self, client_name: str, pattern: str) -> str:
        """Return the first group of `pattern` in the output of `--version`. Raises RefereeError if it has no match."""
        output = _run_version_command(self, self.paths[0].stat().st_mtime_ns)
        if match := re.search(pattern, output, re.MULTILINE):
            return match[1]
        raise RefereeError(f"{self.argv[0]} does not run as {client_name} in the sandbox: {output.strip()[-300:]}")


@cache
def _run_version_command(executable: Executable, modified_time_ns: int) -> str:
    """Run `executable --version` in the sandbox. `modified_time_ns` invalidates the cache after an in-place update."""
    command = shlex.join([*executable.argv, "--version"])
    # Policies are built synchronously, often on a running event loop, so this needs a separate thread and loop.
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(asyncio.run, executable.sandbox.run_standalone_command(command)).result().output


def _resolve_file_argument(argument: str) -> Path | str:
    """Return the absolute path of `argument` if it is a file, or else `argument`.

    Directories are not resolved: `--scratch /tmp` must not mount the host's /tmp.
    """
    if os.path.isfile(argument):  # noqa: PTH113 (Path.is_file raises on a long argument)
        return Path(argument).absolute()
    return argument
