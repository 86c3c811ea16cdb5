"""What an edit does to a skill's rules, as a report shows it. All text is plain text, and much of it a model's."""

from dataclasses import dataclass
from enum import StrEnum

from bot.domain.counts import PassCount
from bot.domain.files import Location


class ChangeKind(StrEnum):
    """In the order in which changes are probed."""

    REMOVED = "removed"
    REPLACED = "replaced"
    ADDED = "added"
    EDITORIAL = "editorial"


class ChangeCategory(StrEnum):
    """Most serious first."""

    SAFETY = "safety"
    ROUTING = "routing"
    REQUIRED_STEP = "required_step"
    FACT = "fact"
    STYLE = "style"


class ChangeStatus(StrEnum):
    """In the order in which a report lists changes. Only UNDECLARED holds by default."""

    UNDECLARED = "undeclared"  # the behavior changed, and the pull request does not say so
    DECLARED = "declared"  # the behavior changed, and the pull request says so
    CHANGED = "changed"  # any other confirmed change in behavior
    EFFECTIVE = "effective"  # an added rule changes the behavior
    INEFFECTIVE = "ineffective"  # the agent ignores an added rule, or followed it already
    UNCHANGED = "unchanged"  # tested, with the same behavior on this model
    UNTESTED = "untested"
    EDITORIAL = "editorial"  # needs no test


@dataclass(frozen=True)
class ChangeResult:
    skill: str
    location: Location
    kind: ChangeKind
    summary: str  # a predicate about the agent after the edit: "No longer asks before it deletes a branch"
    status: ChangeStatus
    category: ChangeCategory | None = None  # None for a hunk that the analysis left out
    behavior: str = ""  # what `parent` and `head` count: "Asks before it deletes a branch"
    parent: PassCount = PassCount()
    head: PassCount = PassCount()
    pair_ids: tuple[str, ...] = ()  # of its probes
    remark: str = ""  # one sentence: why it is untested, or why a declaration does not count
    declaration: str = ""  # the pull request's words that declare it
    finding_id: str = ""  # of the finding that holds it

    @property
    def is_tested(self) -> bool:
        return bool(self.head.runs) and self.status is not ChangeStatus.UNTESTED


@dataclass(frozen=True)
class SideFootprint:
    description_tokens: int = 0  # estimated from the text, like `body_tokens`
    body_tokens: int = 0
    replay_tokens: float | None = None  # the mean over tasks that both sides ran, or else over this side's
    replay_steps: float | None = None


@dataclass(frozen=True)
class Footprint:
    skill: str
    parent: SideFootprint
    head: SideFootprint


@dataclass(frozen=True)
class Suggestion:
    """Text that restores a hunk if it replaces the head's lines at `location`."""

    location: Location
    replacement: str  # whole lines; empty to delete them
    message: str


@dataclass(frozen=True)
class ProposedEvals:
    """The valid probes of one skill, as an eval file to commit."""

    skill: str
    path: str
    case_count: int
    content: str
