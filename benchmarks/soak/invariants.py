"""The result of checking one invariant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

MAX_PRINTED_VIOLATIONS = 5


@dataclass(frozen=True)
class Invariant:
    description: str
    holds: bool
    measurement: str

    @classmethod
    def from_violations(cls, description: str, violations: Sequence[str], checked_count: int) -> Self:
        """Return an invariant that holds if `violations` is empty, but never vacuously with a `checked_count` of 0."""
        lines = [f"{checked_count - len(violations)} of {checked_count}", *violations[:MAX_PRINTED_VIOLATIONS]]
        return cls(description, checked_count > 0 and not violations, "\n        ".join(lines))

    def __str__(self) -> str:
        status = "ok" if self.holds else "FAIL"
        return f"{status:<4}  {self.description}: {self.measurement}"
