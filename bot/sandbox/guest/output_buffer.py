"""A bounded buffer for the output of a command."""


class OutputBuffer:
    """Retains at most `max_bytes` of a stream: its start and its end, which usually have the result and the error."""

    def __init__(self, max_bytes: int) -> None:
        self._half_size = max_bytes // 2
        self._data = bytearray()
        self._omitted_bytes = 0

    def append_chunk(self, chunk: bytes) -> None:
        self._data += chunk
        excess_bytes = len(self._data) - 2 * self._half_size
        if excess_bytes > 0:
            self._omitted_bytes += excess_bytes
            del self._data[self._half_size : -self._half_size]

    def __bytes__(self) -> bytes:
        marker = b"\n[%d bytes left out]\n" % self._omitted_bytes if self._omitted_bytes else b""
        return bytes(self._data[: self._half_size] + marker + self._data[self._half_size :])
