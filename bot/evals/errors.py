"""The error that skips one part of an eval case."""

from bot.domain.errors import UnreadableError

UNKNOWN_CHECK_TYPE = "Referee has no check of this type"


class UnsupportedError(Exception):
    """A part of a case cannot be run. The message is the reason that reports show."""


def describe_error(error: UnreadableError) -> str:
    """Return the line and the cause of `error`, without its path."""
    return f"line {error.line}: {error.cause}" if error.line else error.cause
