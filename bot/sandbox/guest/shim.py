"""Replaces every intercepted program under bubblewrap, and forwards external calls to the supervisor."""

from __future__ import annotations

import _socket  # Importing `socket` takes longer than the rest of a call.
import os
import sys

from . import framing, routing
from .paths import BIN_MOUNT_POINTS, SUPERVISOR_ADDRESS


def main(prefixes: list[str]) -> None:
    argv = [os.path.basename(sys.argv[0]), *sys.argv[1:]]
    if not routing.is_external_call(argv, prefixes, os.getcwd(), os.path.exists):
        _call_supervisor(framing.LOCAL_CALL_MESSAGE, argv, b"")
        _exec_real_program(argv)
    stdin = b""
    if sys.stdin and routing.should_read_stdin(argv):
        stdin = sys.stdin.buffer.read(framing.MAX_STDIN_BYTES)
    output, exit_code = _call_supervisor(framing.CALL_MESSAGE, argv, stdin)
    output_stream = sys.stderr if exit_code else sys.stdout
    output_stream.buffer.write(output)
    sys.exit(exit_code)


def _call_supervisor(message_type: bytes, argv: list[str], stdin: bytes) -> tuple[bytes, int]:
    """Send the App a message about `argv`, and return the output and exit code in its response."""
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(SUPERVISOR_ADDRESS)
    connection.sendall(framing.encode_value((message_type, [os.fsencode(argument) for argument in argv], stdin)))
    with open(connection.detach(), "rb") as response_stream:
        output, exit_code = framing.receive_value(response_stream)
    return output, exit_code


def _exec_real_program(argv: list[str]) -> None:
    """Replace this process with the program that the shim shadows, or exit with code 127 if there is none."""
    for directory in os.environ.get("PATH", "").split(":") + list(BIN_MOUNT_POINTS):
        program = os.path.join(BIN_MOUNT_POINTS.get(directory, directory), argv[0])
        if os.access(program, os.X_OK) and not os.path.samefile(program, sys.argv[0]):
            os.execv(program, argv)
    print(f"bash: {argv[0]}: command not found", file=sys.stderr)
    sys.exit(127)
