"""Failures whose message is written for the user."""

from bot.domain.files import Location


class RefereeError(Exception):
    """The review could not run. The message says why and what to do, and contains no secret."""


class UnreadableError(RefereeError):
    """A file of the repository cannot be used."""

    def __init__(self, path: str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}")
        self.path, self.cause, self.line = path, cause, line

    @property
    def location(self) -> Location:
        return Location(self.path, self.line or 1, self.line or 1)


class ProviderError(RefereeError):
    """The model's provider gave no answer, retries included. This is no evidence about the skill."""


class ContextOverflowError(ProviderError):
    """The request does not fit the model's context."""


class TruncatedResponseError(ProviderError):
    """The answer of a role other than the agent reached its token limit."""


class LiveReadError(RefereeError):
    """A task's live source could not be read."""
