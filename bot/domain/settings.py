"""A repository's settings, from `.github/referee.yml` on the base branch."""

from dataclasses import dataclass
from enum import StrEnum

from bot.domain.digest import declare_digest_keys
from bot.domain.usage import Budget


class ReviewTrigger(StrEnum):
    """What lets a review call a model. Static checks always run."""

    PUSH = "push"
    LABEL = "label"
    COMMENT = "comment"


@declare_digest_keys("id", "steps", "timeout", "temperature", "max_tokens")
@dataclass(frozen=True)
class PolicySettings:
    id: str = "default"
    steps: int = 20
    timeout: float = 300
    temperature: float | None = None
    max_tokens: int | None = None


@declare_digest_keys(
    "advisory",
    "allow_untested",
    "strict_hard_calls",
    "controls",
    "self_approval",
    "ablation",
    "budget",
    "policy",
    "hold_untested",
    "excluded_paths",
    "muted_tasks",
    "review_on",
    "review_label",
    "summary_comment",
    "probes_per_skill",
)
@dataclass(frozen=True)
class Settings:
    advisory: bool = False  # mode: advisory
    allow_untested: bool = False  # untested: allow
    strict_hard_calls: bool = False  # hard_calls: strict
    controls: bool = True
    self_approval: bool = False
    ablation: bool = True
    budget: Budget | None = None  # can only lower the operator's
    policy: PolicySettings = PolicySettings()
    hold_untested: bool = False  # untested: hold
    excluded_paths: tuple[str, ...] = ()  # globs
    muted_tasks: tuple[tuple[str, str], ...] = ()  # (task ID, reason)
    review_on: ReviewTrigger = ReviewTrigger.PUSH
    review_label: str = "skill-referee"  # for ReviewTrigger.LABEL
    summary_comment: bool = True
    probes_per_skill: int = 6
