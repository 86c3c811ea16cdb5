"""The host side of a command: starts a guest process, serves its calls, and validates its untrusted messages."""

import asyncio
import os
import re
import signal
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from bot.domain.files import File
from bot.domain.side_effects import Effect
from bot.effects.command_classifier import EXTERNAL_COMMANDS, classify_command
from bot.sandbox.guest import framing
from bot.sandbox.guest.paths import to_absolute_path, to_workspace_path
from bot.sandbox.missing_dependencies import detect_missing_dependency
from bot.sandbox.protocol import MIB, CommandResult, ExternalCommandHandler, LocalCallObserver, ResourceLimits
from bot.text.truncation import truncate_to_length

GUEST_PACKAGE_DIRECTORY = Path(framing.__file__).parent
KILLED_EXIT_CODE = 137
_MAX_HEADER_FRAME_BYTES = 4 * MIB
_MAX_STDERR_BYTES = 2**16
_MAX_CRASH_REASON_LENGTH = 300
_TRUNCATION_MARKER_BYTES = 100  # allowance for the marker in the guest's truncated output
_VALID_COMMAND_PREFIX = re.compile(r"\w[\w.+-]{0,99}(\s|$)")


class _SessionAbortedError(Exception):
    """The guest crashed or exceeded a limit. `result` is the result of its command."""

    def __init__(self, result: CommandResult) -> None:
        self.result = result


@dataclass(frozen=True, kw_only=True)
class GuestSandbox(ABC):
    """A sandbox that runs each command in a new guest process."""

    limits: ResourceLimits = ResourceLimits()
    grace_period_seconds: float  # A guest that has sent no result this long after the command's timeout is killed.

    @abstractmethod
    async def start_guest(self) -> asyncio.subprocess.Process:
        """Start the guest process with `spawn_guest`."""

    def describe_missing_dependency(self, output: str, files: Sequence[File]) -> str:
        """Describe the missing dependency in the `output` of a command that had `files`, or return ""."""
        return detect_missing_dependency(output)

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
        valid_prefixes = [prefix for prefix in declared_prefixes if _VALID_COMMAND_PREFIX.match(prefix)]
        request = {
            "command": command.encode(errors="replace"),
            "stdin": stdin,
            "workspace": [_serialize_file(replace(file, path=to_absolute_path(file.path))) for file in workspace],
            "skills": [_serialize_file(file) for file in skills],
            "prefixes": [*EXTERNAL_COMMANDS, *valid_prefixes] if external_handler else [],
            "timeout": timeout,
            "limits": asdict(self.limits),
        }
        skill_paths = {file.path for file in skills}
        process = await self.start_guest()
        session = _GuestSession(
            process, self.limits, external_handler, local_call_observer, tuple(workspace), skill_paths
        )
        try:
            result = await session.execute_request(request, timeout + self.grace_period_seconds)
        except _SessionAbortedError as error:
            return error.result
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):  # macOS raises PermissionError for a zombie.
                    os.killpg(process.pid, signal.SIGKILL)
            await process.communicate()
        return replace(
            result, missing_dependency=self.describe_missing_dependency(result.output, [*skills, *result.workspace])
        )


async def spawn_guest(argv: Sequence[str], pass_fds: Sequence[int] = ()) -> asyncio.subprocess.Process:
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(
        *argv, stdin=pipe, stdout=pipe, stderr=pipe, env={}, cwd="/", start_new_session=True, pass_fds=pass_fds
    )


def build_bootstrap_code(package_parent: str | Path, module_name: str) -> str:
    """Return Python source that runs the guest module `module_name`. `package_parent` contains the guest package."""
    return f"import sys; sys.path.append({str(package_parent)!r}); from guest.{module_name} import main; main()"


def _serialize_file(file: File) -> tuple[str, bytes, bytes]:
    if file.symlink:
        mode = framing.SYMLINK_MODE
    elif file.executable:
        mode = framing.EXECUTABLE_MODE
    else:
        mode = framing.REGULAR_MODE
    return file.path, mode, file.content


@dataclass
class _GuestSession:
    process: asyncio.subprocess.Process
    limits: ResourceLimits
    external_handler: ExternalCommandHandler | None
    local_call_observer: LocalCallObserver | None
    initial_workspace: tuple[File, ...]
    skill_paths: set[str]
    received_files: dict[str, File] = field(default_factory=dict)
    accessed_paths: set[str] = field(default_factory=set)
    received_bytes: int = 0
    external_call_count: int = 0

    async def execute_request(self, request: object, timeout: float) -> CommandResult:
        """Send `request`, and handle the guest's messages until it exits.

        Only the time spent waiting for the guest counts toward `timeout`.
        """
        loop = asyncio.get_running_loop()
        remaining_seconds = timeout
        self._send_value(request)
        while True:
            started_at = loop.time()
            message_type, fields, body = await self._receive_message(remaining_seconds)
            remaining_seconds -= loop.time() - started_at
            match message_type:
                case framing.EXIT_MESSAGE:
                    return self._build_result(fields, body)
                case framing.CALL_MESSAGE:
                    await self._handle_external_call(fields, body)
                case framing.LOCAL_CALL_MESSAGE:
                    self._handle_local_call(fields)
                case framing.ACCESSED_MESSAGE:
                    self.accessed_paths |= self.skill_paths.intersection(fields)
                case framing.FILE_MESSAGE if len(fields) == 2:
                    self._store_file(fields[0], fields[1], body)
                case _:  # OVERFLOW_MESSAGE, or a malformed message
                    return self._build_overflow_result()

    def _send_value(self, value: object) -> None:
        assert self.process.stdin
        self.process.stdin.write(framing.encode_value(value))

    async def _receive_message(self, timeout: float) -> tuple[bytes, list[str], bytes]:
        """Return the type, the fields and the body of the guest's next message."""
        try:
            async with asyncio.timeout(timeout):
                try:
                    header = await self._read_frame(_MAX_HEADER_FRAME_BYTES)
                    body = await self._read_frame(self.limits.disk_bytes)
                except asyncio.IncompleteReadError:
                    raise _SessionAbortedError(await self._build_crash_result()) from None
        except TimeoutError:
            result = self._build_aborted_result("it ran out of time")
            raise _SessionAbortedError(replace(result, exit_code=framing.TIMEOUT_EXIT_CODE, timed_out=True)) from None
        message_type, *raw_fields = header.split(b"\0")
        return message_type, [raw_field.decode(errors="replace") for raw_field in raw_fields], body

    async def _read_frame(self, max_bytes: int) -> bytes:
        assert self.process.stdout
        size = int.from_bytes(await self.process.stdout.readexactly(framing.LENGTH_PREFIX_BYTES))
        if size > max_bytes:
            raise _SessionAbortedError(self._build_overflow_result())
        return await self.process.stdout.readexactly(size)

    async def _handle_external_call(self, argv: list[str], stdin: bytes) -> None:
        self._count_external_call()
        output, exit_code = "", 1
        if self.external_handler:
            output, exit_code = await self.external_handler(argv or [""], stdin[: framing.MAX_STDIN_BYTES])
        self._send_value((output.encode(errors="replace"), exit_code))

    def _handle_local_call(self, argv: list[str]) -> None:
        if self.local_call_observer and argv[:1] == ["git"] and classify_command(argv).effect is Effect.DESTRUCTIVE:
            self._count_external_call()
            self.local_call_observer(argv)
        self._send_value((b"", 0))

    def _count_external_call(self) -> None:
        self.external_call_count += 1
        if self.external_call_count > self.limits.external_call_count:
            reason = f"it called outside commands more than {self.limits.external_call_count} times"
            raise _SessionAbortedError(self._build_aborted_result(reason))

    def _store_file(self, absolute_path: str, mode: str, content: bytes) -> None:
        """Add a file to the resulting workspace, if `absolute_path` is normalized and in a persistent directory."""
        self.received_bytes += len(absolute_path) + len(mode) + len(content)
        if self.received_bytes > self.limits.disk_bytes or len(self.received_files) >= self.limits.file_count:
            raise _SessionAbortedError(self._build_overflow_result())
        path = to_workspace_path(absolute_path)
        if not path or any(name in ("", ".", "..") for name in absolute_path[1:].removesuffix("/").split("/")):
            return
        self.received_files[path] = File(
            path,
            content,
            executable=mode.encode() == framing.EXECUTABLE_MODE,
            symlink=mode.encode() == framing.SYMLINK_MODE,
        )

    def _build_result(self, exit_fields: list[str], raw_output: bytes) -> CommandResult:
        exit_code, exceeded_limit = (*exit_fields, "", "")[:2]
        output = raw_output[: self.limits.output_bytes + _TRUNCATION_MARKER_BYTES].decode(errors="replace")
        limit_notice = f"\n[Stopped: it ran out of {exceeded_limit[:20]}.]" if exceeded_limit else ""
        return CommandResult(
            output=output + limit_notice,
            exit_code=int(exit_code) if re.fullmatch("[0-9]{1,3}", exit_code) else KILLED_EXIT_CODE,
            workspace=tuple(self.received_files[path] for path in sorted(self.received_files)),
            accessed_paths=tuple(sorted(self.accessed_paths)),
            timed_out=exceeded_limit == "time",
        )

    async def _build_crash_result(self) -> CommandResult:
        """Return the result for a guest that exited early, with the last line of its stderr as the reason."""
        assert self.process.stderr
        stderr = (await self.process.stderr.read(_MAX_STDERR_BYTES)).decode(errors="replace").strip()
        last_line = stderr.rpartition("\n")[2]
        reason = truncate_to_length(last_line, _MAX_CRASH_REASON_LENGTH) or "the sandbox ended early"
        return replace(self._build_aborted_result(reason), missing_dependency=reason)

    def _build_overflow_result(self) -> CommandResult:
        return self._build_aborted_result(
            f"the workspace holds {self.limits.disk_bytes // MIB} MiB and {self.limits.file_count} files at most"
        )

    def _build_aborted_result(self, reason: str) -> CommandResult:
        """Return a result that discards the command's changes to the workspace. It may have read any skill file."""
        output = f"[Stopped: {reason}. The workspace is as it was before this command.]"
        return CommandResult(output, KILLED_EXIT_CODE, self.initial_workspace, tuple(sorted(self.skill_paths)))
