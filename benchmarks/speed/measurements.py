"""The rows of the results table."""

from dataclasses import dataclass
from typing import Self

TABLE_HEADER = "| Measurement | Value | Target | | Details |\n|---|--:|--:|---|---|"


@dataclass(frozen=True)
class Measurement:
    label: str
    value: str
    details: str = ""
    target: str = ""
    misses_target: bool = False

    @classmethod
    def with_maximum(cls, label: str, value: float, maximum: float, unit: str, details: str = "") -> Self:
        return cls(label, f"{value:.2f}{unit}", details, f"≤ {maximum:g}{unit}", value > maximum)

    @classmethod
    def with_minimum(cls, label: str, value: float, minimum: float, unit: str, details: str = "") -> Self:
        return cls(label, f"{value:.2f}{unit}", details, f"≥ {minimum:g}{unit}", value < minimum)

    def __str__(self) -> str:
        status = ""
        if self.target:
            status = "MISS" if self.misses_target else "ok"
        return f"| {self.label} | {self.value} | {self.target} | {status} | {self.details} |"


def require_condition(condition: object, message: str) -> None:
    """Raise RuntimeError with `message` unless `condition` is true. An incorrect run must not be measured."""
    if not condition:
        raise RuntimeError(message)
