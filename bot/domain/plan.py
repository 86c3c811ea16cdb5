"""What a review will replay, fixed before any result is seen."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from bot.domain.digest import compute_digest
from bot.domain.files import Location
from bot.domain.policy import Policy
from bot.domain.replays import Replay, ReplayResult, Side
from bot.domain.rows import Finding
from bot.domain.settings import Settings
from bot.domain.skills import SkillSet
from bot.domain.tasks import AssertionType, Task

MAX_GOLDEN_REPLAYS = 12  # the newest, for each pair


class Origin(StrEnum):
    """Where a check comes from, which fixes its role: only the base branch's own checks can block."""

    BASE = "base"
    ADDED = "added"  # by this pull request, the new version of an altered check included
    SUPERSEDED = "superseded"  # the old version of an altered check
    DRAFTED = "drafted"
    PROBE = "probe"  # written by the analyzer to exercise one change
    DERIVED = "derived"  # a trigger task built from the prompt of a task that tests something else

    @property
    def is_blocking(self) -> bool:
        return self is Origin.BASE


@dataclass(frozen=True)
class Check:
    id: str  # the ID of its assertion
    label: str
    type: AssertionType
    origin: Origin = Origin.BASE


@dataclass(frozen=True)
class Pair:
    """One task, parent against head."""

    key: str  # digest of the task, both skill sets and the policy; storage adds the repository
    skill: str  # the changed skill that this pair tests
    task: Task  # its assertions are those of `checks`
    checks: tuple[Check, ...]  # `finished` included
    parent: SkillSet
    head: SkillSet
    origin: Origin = Origin.BASE  # of the task and of its side effects
    screen_parent: bool = False  # the first round replays the parent too
    is_new_skill: bool = False  # the parent is the agent without the skill, so side effects are only listed
    is_prioritized: bool = False  # the change analysis expects the edit to affect this task
    expects_improvement: bool = False  # a probe of an added rule, which the parent need not pass
    # If both sides start from identical requests, the files that differ: a replay that sees none of them cannot differ.
    changed_paths: frozenset[str] | None = None

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def is_generated(self) -> bool:
        """Whether a model wrote the task: it is a probe or a draft."""
        return self.origin is Origin.PROBE or self.task.is_drafted


@dataclass(frozen=True)
class Note:
    """Information that does not affect the verdict. A note with a location becomes an annotation."""

    text: str
    location: Location | None = None


@dataclass(frozen=True)
class Plan:
    policy: Policy | None = None  # None if there is no pair
    settings: Settings = Settings()
    pairs: tuple[Pair, ...] = ()
    findings: tuple[Finding, ...] = ()
    notes: tuple[Note, ...] = ()
    instructions: tuple[str, ...] = ()  # the parent's SKILL.md of each affected skill

    @cached_property
    def task_pair_count(self) -> int:
        """The number of pairs that are not probes."""
        return sum(pair.origin is not Origin.PROBE for pair in self.pairs)

    @cached_property
    def committed_pair_count(self) -> int:
        return sum(not pair.is_generated for pair in self.pairs)

    @cached_property
    def content_digest(self) -> str:
        """Identifies this version of the pull request's skills."""
        return compute_digest(sorted(pair.key for pair in self.pairs), sorted(finding.key for finding in self.findings))


@dataclass(frozen=True)
class PairHistory:
    """What earlier reviews recorded about a pair. Its goldens are fixed when its key is first seen."""

    is_suspect: bool = False  # its task was held or blocked under another version of this pull request's skills
    extension_count: int = 0  # how many reruns were requested while it was held
    goldens: tuple[Replay, ...] = ()  # other pairs' replays of its task with its parent's skills, on either side


SampleReplay = Callable[[Pair, Side, int], Awaitable[ReplayResult]]
"""Returns the replay with the given index. An index that once returned a Replay always returns the same one."""

SampleVariantReplay = Callable[[Pair, SkillSet, int], Awaitable[ReplayResult]]
"""As SampleReplay, for ablation: replays the pair's task with the given skills, apart from the verdict's replays."""

ProgressCallback = Callable[[str], None]
"""Receives each stage of a review, such as "Replaying controls, 4 of 6"."""
