"""Usage and budgets."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.domain.digest import declare_digest_keys

CHARACTERS_PER_TOKEN = 4  # for estimates


@dataclass(frozen=True)
class Usage:
    replays: int = 0
    tokens: int = 0
    usd: float = 0.0
    cached_tokens: int = 0  # of `tokens`, those read from the provider's prefix cache
    unpriced_tokens: int = 0  # of `tokens`, those of a model with no known price
    judge_calls: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(**{name: value + getattr(other, name) for name, value in vars(self).items()})


@dataclass(frozen=True)
class Price:
    """USD per million tokens."""

    input: float
    output: float
    cached_input: float


UsageCallback = Callable[[Usage], None]
"""Receives each model call's usage at once, even if the replay then fails. It may raise to stop the spending."""


@declare_digest_keys("replays", "tokens", "usd")
@dataclass(frozen=True)
class Budget:
    replays: int = 600
    tokens: int = 10_000_000
    usd: float = 10.0

    def limit_to(self, other: Budget) -> Budget:
        return Budget(min(self.replays, other.replays), min(self.tokens, other.tokens), min(self.usd, other.usd))

    def covers_usage(self, usage: Usage) -> bool:
        return usage.replays <= self.replays and usage.tokens <= self.tokens and usage.usd <= self.usd
