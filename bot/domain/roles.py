"""The roles in which a model is called."""

from enum import StrEnum


class Role(StrEnum):
    """The values of the `X-Referee-Role` request header."""

    AGENT = "agent"
    JUDGE = "judge"
    DRAFTER = "drafter"
    SIMULATOR = "simulator"
    ANALYZER = "analyzer"
    INTENT = "intent"
    USER = "user"
