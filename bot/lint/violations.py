"""The result of one static check on one tree."""

from dataclasses import dataclass
from enum import IntEnum, auto

from bot.domain.files import Location
from bot.domain.outcomes import Reason

ALL_CLIENTS = ("all clients",)
CLAUDE_CODE = ("Claude Code",)


class Severity(IntEnum):
    NOTE = auto()
    HOLD_IF_UNTRUSTED = auto()  # a note if the author has write access
    HOLD = auto()
    BLOCK = auto()


@dataclass(frozen=True)
class Violation:
    code: Reason
    severity: Severity
    subject: str  # identifies the violation within its component across commits, so it contains no line number
    location: Location
    message: str  # its first sentence can become the title of the check
    remedy: str = ""
    clients: tuple[str, ...] = ALL_CLIENTS

    @property
    def fingerprint(self) -> tuple[Reason, str]:
        return self.code, self.subject


def locate_line(path: str, line: int) -> Location:
    return Location(path, line, line)


def locate_offset(path: str, text: str, offset: int) -> Location:
    """Return the line of `text` that contains `offset`. The result of a failed `str.find` gives line 1."""
    return locate_line(path, text.count("\n", 0, max(offset, 0)) + 1)
