"""Keeps output from being read as a GitHub Actions workflow command, since it quotes skills and models.

The runner reads both stdout and stderr. It executes a line that starts with `::` after whitespace, or that contains
`##[`. The marker's last character is written as a JSON escape sequence, so JSON output keeps its value.
"""

import io
import sys
from typing import TextIO

import regex

# The runner's string comparison can skip default-ignorable (DI) characters.
_MARKER_END = regex.compile(r"(?<=(?:^|[\r\n])[\p{DI}\s]*:\p{DI}*):|(?<=#\p{DI}*#\p{DI}*)\[")


class _EscapingStream(io.TextIOBase):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._current_line = ""  # as written; a marker can span two writes

    def write(self, text: str) -> int:
        escaped_text = _MARKER_END.sub(lambda match: f"\\u{ord(match[0]):04x}", self._current_line + text)
        self._stream.write(escaped_text[len(self._current_line) :])
        self._current_line = escaped_text.rpartition("\n")[2]
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def fileno(self) -> int:
        return self._stream.fileno()

    def isatty(self) -> bool:
        return self._stream.isatty()


def escape_workflow_commands() -> None:
    """Wrap `sys.stdout` and `sys.stderr`. An intended workflow command must be written to `sys.__stdout__`."""
    sys.stdout, sys.stderr = _EscapingStream(sys.stdout), _EscapingStream(sys.stderr)
