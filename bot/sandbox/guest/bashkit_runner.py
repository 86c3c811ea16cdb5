"""Runs one command in bashkit, a bash implementation in Rust with an in-memory file system, and reports the result."""

from __future__ import annotations

import _thread
import os
import resource
import sys
import time

import bashkit

from . import framing, routing
from .output_buffer import OutputBuffer
from .paths import BIN_MOUNT_POINTS, PREFIX_BY_PERSISTENT_DIRECTORY, SKILLS_DIRECTORY, WORKSPACE_DIRECTORY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

PROGRAM_PATH_PREFIXES = ("", "/bin/", *(f"{directory}/" for directory in BIN_MOUNT_POINTS))
MAX_STEPS = 1_000_000  # commands or loop iterations; high, so that the timeout is the effective limit
PARENT_POLL_INTERVAL_SECONDS = 0.2


def main() -> None:
    _thread.start_new_thread(_exit_with_parent, (os.getppid(),))
    request = framing.receive_value(sys.stdin.buffer)
    limits = request["limits"]
    if sys.platform == "linux":  # macOS rejects this limit.
        resource.setrlimit(resource.RLIMIT_DATA, (limits["memory_bytes"], limits["memory_bytes"]))
    accessed_paths: set[str] = set()
    shell = _create_shell(request, accessed_paths)
    _create_files(shell.fs(), request)
    output = OutputBuffer(limits["output_bytes"])

    def collect_output(stdout: str, stderr: str) -> None:
        output.append_chunk((stdout + stderr).encode())

    result = shell.execute_sync('eval "$(cat /run/command)" < /run/input', collect_output)
    output.append_chunk((result.error or "").encode())
    for path in accessed_paths:
        framing.send_message(sys.stdout.buffer, framing.ACCESSED_MESSAGE, [os.fsencode(path)])
    for directory in PREFIX_BY_PERSISTENT_DIRECTORY:
        for path, mode, content in _walk_files(shell.fs(), directory):
            framing.send_message(sys.stdout.buffer, framing.FILE_MESSAGE, [path.encode(), mode], content)
    framing.send_message(sys.stdout.buffer, framing.EXIT_MESSAGE, [b"%d" % result.exit_code, b""], bytes(output))


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(PARENT_POLL_INTERVAL_SECONDS)
    os._exit(1)


def _create_shell(request: dict[str, Any], accessed_paths: set[str]) -> bashkit.Bash:
    """Create a shell that intercepts external commands, and adds each skill file that it reads to `accessed_paths`."""

    def create_file_loader(path: str, content: bytes) -> Callable[[], str]:
        def load_file() -> str:
            accessed_paths.add(path)
            return content.decode(errors="replace")

        return load_file

    def intercept_call(call: bashkit.BuiltinContext) -> bashkit.BuiltinResult:
        return _handle_intercepted_call(call, request["prefixes"])

    intercepted_paths: list[str] = []
    for command_prefix in request["prefixes"]:
        program = command_prefix.split()[0]
        intercepted_paths += [path_prefix + program for path_prefix in PROGRAM_PATH_PREFIXES]
    return bashkit.Bash(
        username="agent",
        cwd=WORKSPACE_DIRECTORY,
        max_commands=MAX_STEPS,
        max_loop_iterations=MAX_STEPS,
        timeout_seconds=86_400,  # The App enforces the timeout: bashkit would count the time of external calls.
        files={
            f"{SKILLS_DIRECTORY}/{path}": create_file_loader(path, content) for path, _, content in request["skills"]
        },
        custom_builtins=dict.fromkeys(intercepted_paths, intercept_call),
    )


def _create_files(file_system: bashkit.FileSystem, request: dict[str, Any]) -> None:
    for directory in PREFIX_BY_PERSISTENT_DIRECTORY:
        file_system.mkdir(directory, recursive=True)
    for path, mode, _ in request["skills"]:
        file_system.chmod(f"{SKILLS_DIRECTORY}/{path}", framing.get_permissions(mode))
    for path, mode, content in request["workspace"]:
        _write_file(file_system, path, mode, content)
    _write_file(file_system, "/run/command", framing.REGULAR_MODE, request["command"])
    _write_file(file_system, "/run/input", framing.REGULAR_MODE, request["stdin"])


def _write_file(file_system: bashkit.FileSystem, path: str, mode: bytes, content: bytes) -> None:
    """Create a file or a symlink at `path`, or a directory if `path` ends in "/"."""
    file_system.mkdir(os.path.dirname(path), recursive=True)
    if mode == framing.SYMLINK_MODE:
        file_system.symlink(content.decode(), path)
    elif not path.endswith("/"):
        file_system.write_file(path, content)
        file_system.chmod(path, framing.get_permissions(mode))


def _handle_intercepted_call(call: bashkit.BuiltinContext, prefixes: list[str]) -> bashkit.BuiltinResult:
    argv = [os.path.basename(call.name), *call.argv]
    if not routing.is_external_call(argv, prefixes, call.cwd, call.fs.exists):
        return bashkit.BuiltinResult(stderr=f"bash: {argv[0]}: command not found\n", exit_code=127)
    stdin = b""
    if routing.should_read_stdin(argv):
        stdin = (call.stdin or "").encode()[: framing.MAX_STDIN_BYTES]
    framing.send_message(sys.stdout.buffer, framing.CALL_MESSAGE, [argument.encode() for argument in argv], stdin)
    output, exit_code = framing.receive_value(sys.stdin.buffer)
    if exit_code:
        return bashkit.BuiltinResult(stderr=output.decode(), exit_code=exit_code)
    return bashkit.BuiltinResult(stdout=output.decode())


def _walk_files(file_system: bashkit.FileSystem, directory: str) -> Iterator[tuple[str, bytes, bytes]]:
    """Yield the path, mode and content of each file, symlink and empty directory below `directory`."""
    entries = file_system.read_dir(directory) if file_system.exists(directory) else []
    if not entries and directory not in PREFIX_BY_PERSISTENT_DIRECTORY:
        yield f"{directory}/", framing.REGULAR_MODE, b""
    for entry in entries:
        path = f"{directory}/{entry['name']}"
        metadata = entry["metadata"]
        if metadata["file_type"] == "directory":
            yield from _walk_files(file_system, path)
        elif metadata["file_type"] == "symlink":
            yield path, framing.SYMLINK_MODE, file_system.read_link(path).encode()
        elif metadata["file_type"] == "file":
            yield path, framing.get_file_mode(metadata["mode"]), file_system.read_file(path)
