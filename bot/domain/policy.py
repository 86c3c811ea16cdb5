"""The hashed declaration of how replays run."""

from dataclasses import dataclass, replace
from functools import cached_property

from bot.domain.digest import compute_digest, declare_digest_keys
from bot.domain.errors import RefereeError


@declare_digest_keys(
    "id",
    "harness",
    "model",
    "steps",
    "timeout",
    "sandbox",
    "temperature",
    "max_tokens",
    "judge",
    "strong_judge",
    "server",
    "inert",
)
@dataclass(frozen=True)
class Policy:
    id: str
    harness: str  # with its version
    model: str | None
    steps: int
    timeout: float  # seconds for one replay, excluding waits for the provider's rate limit
    sandbox: str = ""
    temperature: float | None = None
    max_tokens: int | None = None  # for one answer of the model
    judge: str | None = None
    strong_judge: str | None = None
    server: str = ""  # a digest of the base URL, as the URL itself can contain credentials
    inert: bool = False  # regrades stored transcripts, and never runs the agent

    def __post_init__(self) -> None:
        if self.inert and self.steps:
            raise RefereeError(f"Policy {self.id} is inert, so its step budget must be 0, not {self.steps}.")
        if self.inert and self.model:
            raise RefereeError(f"Policy {self.id} is inert and calls no model, yet names {self.model}.")
        if not self.inert and self.steps <= 0:
            raise RefereeError(
                f"Policy {self.id} has a step budget of 0. A control that cannot differ proves nothing: raise `steps`."
            )

    @cached_property
    def digest(self) -> str:
        temperature = None if self.temperature is None else float(self.temperature)
        return compute_digest(replace(self, timeout=float(self.timeout), temperature=temperature))  # 300 is 300.0
