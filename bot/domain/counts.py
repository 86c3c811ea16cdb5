"""Counts of replays."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class PassCount:
    passed: int = 0
    runs: int = 0

    @staticmethod
    def from_results(results: Sequence[bool | None]) -> PassCount:
        """Count `results`, omitting those that are None."""
        return PassCount(results.count(True), len(results) - results.count(None))

    @property
    def rate(self) -> float:
        return self.passed / self.runs if self.runs else 0.0

    def __add__(self, other: PassCount) -> PassCount:
        return PassCount(self.passed + other.passed, self.runs + other.runs)
