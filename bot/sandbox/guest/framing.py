"""The protocol between the App and a guest: length-prefixed frames.

The App sends marshalled values. A guest is untrusted, so its messages are plain bytes that are never unmarshalled: a
header frame with the NUL-separated message type and fields, and then a body frame.
"""

from __future__ import annotations

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import IO, Any

CALL_MESSAGE = b"call"  # fields: argv; body: stdin
LOCAL_CALL_MESSAGE = b"local"  # fields: the argv of an intercepted program that then runs in the sandbox
FILE_MESSAGE = b"file"  # fields: absolute path, mode; body: content
ACCESSED_MESSAGE = b"accessed"  # fields: the path of a skill file
OVERFLOW_MESSAGE = b"overflow"
EXIT_MESSAGE = b"exit"  # fields: exit code, exceeded limit; body: output

REGULAR_MODE = b"-"
EXECUTABLE_MODE = b"x"
SYMLINK_MODE = b"l"

TIMEOUT_EXIT_CODE = 124  # as in timeout(1)
MAX_STDIN_BYTES = 2**20  # for an external command
LENGTH_PREFIX_BYTES = 4


def encode_frame(payload: bytes) -> bytes:
    return len(payload).to_bytes(LENGTH_PREFIX_BYTES, "big") + payload


def encode_value(value: Any) -> bytes:
    return encode_frame(marshal.dumps(value, 4))


def receive_value(stream: IO[bytes]) -> Any:
    size = int.from_bytes(stream.read(LENGTH_PREFIX_BYTES), "big")
    return marshal.loads(stream.read(size))


def encode_message(message_type: bytes, fields: Iterable[bytes] = (), body: bytes = b"") -> bytes:
    return encode_frame(b"\0".join((message_type, *fields))) + encode_frame(body)


def send_message(stream: IO[bytes], message_type: bytes, fields: Iterable[bytes] = (), body: bytes = b"") -> None:
    stream.write(encode_message(message_type, fields, body))
    stream.flush()


def get_permissions(mode: bytes) -> int:
    return 0o755 if mode == EXECUTABLE_MODE else 0o644


def get_file_mode(permissions: int) -> bytes:
    return EXECUTABLE_MODE if permissions & 0o100 else REGULAR_MODE
