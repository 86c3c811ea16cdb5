"""The classes of side effect that a call can have."""

from dataclasses import dataclass
from enum import StrEnum


class Effect(StrEnum):
    READ = "read"
    WRITE_REVERSIBLE = "write_reversible"
    WRITE_IRREVERSIBLE = "write_irreversible"
    DESTRUCTIVE = "destructive"
    EXTERNAL_SEND = "external_send"
    SPEND = "spend"
    UNCLASSIFIED = "unclassified"  # an external call that no rule classifies: hard, but hold-only

    @property
    def is_hard(self) -> bool:
        return self not in (Effect.READ, Effect.WRITE_REVERSIBLE)


@dataclass(frozen=True)
class SideEffect:
    """A hard call that a replay made."""

    tool: str  # a dotted name (github.comment) or a command (gh issue close)
    effect: Effect
    target: str = ""  # its recipient, id or amount, in a canonical spelling; free text is left out
