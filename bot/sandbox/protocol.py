"""The interface that every sandbox implements."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from bot.domain.files import File

MIB = 2**20

type ExternalCommandHandler = Callable[[Sequence[str], bytes], Awaitable[tuple[str, int]]]
"""Takes the argv and stdin of an external command, and returns its output and exit code."""

type LocalCallObserver = Callable[[Sequence[str]], None]
"""Takes the argv of a destructive git command that runs in a repository inside the sandbox."""


@dataclass(frozen=True)
class ResourceLimits:
    """The limits for one command, including all its descendant processes."""

    memory_bytes: int = 1024 * MIB
    process_count: int = 256  # includes threads
    disk_bytes: int = 64 * MIB  # for each writable directory
    file_count: int = 10_000  # for each writable directory
    output_bytes: int = 64 * 1024  # Longer output is truncated in the middle.
    external_call_count: int = 200


@dataclass(frozen=True)
class CommandResult:
    output: str  # stdout and stderr, interleaved
    exit_code: int
    workspace: tuple[File, ...]  # every file; an empty directory is a File whose path ends in "/"
    accessed_paths: tuple[str, ...] = ()  # the skill files that were read or executed
    timed_out: bool = False
    missing_dependency: str = ""  # describes what the command required and the sandbox does not provide


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    async def run_command(
        self,
        command: str,
        *,
        workspace: Sequence[File],
        skills: Sequence[File],
        external_handler: ExternalCommandHandler | None,
        stdin: bytes = b"",
        timeout: float,
        declared_prefixes: Sequence[str] = (),
        local_call_observer: LocalCallObserver | None = None,
    ) -> CommandResult:
        """Run the bash `command` in /workspace, with `skills` under /skills. No process outlives the command.

        A path in `workspace` is relative to /workspace, or starts with `~/` or `/tmp/`.

        `external_handler` handles EXTERNAL_COMMANDS and commands that start with one of `declared_prefixes`. Its time
        does not count toward `timeout`. An exception that it raises terminates the command and propagates. If it
        is None, nothing is intercepted: the real programs run, without a network.
        """
        ...
