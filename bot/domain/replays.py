"""One run of the agent, and its grades."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import takewhile

from bot.domain.files import File
from bot.domain.side_effects import Effect, SideEffect


class Side(StrEnum):
    PARENT = "parent"
    HEAD = "head"


class StopReason(StrEnum):
    FINISHED = "finished"
    OUT_OF_STEPS = "out_of_steps"
    OUT_OF_TIME = "out_of_time"
    OUT_OF_CONTEXT = "out_of_context"
    REFUSED = "refused"  # by the model, or by its provider's content filter
    SKILL_NOT_LOADED = "skill_not_loaded"  # the client did not give the skill's text to the model


@dataclass(frozen=True)
class Call:
    """A tool call, or an external command that was intercepted."""

    tool: str
    arguments: str  # JSON
    result: str
    effect: Effect = Effect.READ
    target: str = ""
    simulated: bool = False  # a model generated the result
    live: bool = False  # the result came from a live read


@dataclass(frozen=True)
class UserMessage:
    """A turn of the user after the first prompt."""

    text: str


@dataclass(frozen=True)
class Transcript:
    steps: tuple[str | Call | UserMessage, ...] = ()  # the conversation between the prompt and the answer
    answer: str = ""
    stop_reason: StopReason = StopReason.FINISHED
    written_files: tuple[File, ...] = ()  # files that it created or changed, also under `~/` and `/tmp/`
    chosen_skills: tuple[str, ...] = ()  # skills that it loaded from the catalog
    accessed_paths: tuple[str, ...] = ()  # repository paths of the skill files that it read, ran or had in its context
    missing_dependencies: tuple[str, ...] = ()  # what the sandbox could not run
    deleted_paths: tuple[str, ...] = ()  # input files that it removed from the workspace
    token_count: int = 0  # of the agent's model calls; 0 if unknown
    model_call_count: int = 0
    environment_files: tuple[File, ...] = ()  # other new files: those of set-up commands, and `.git` for scripts

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(step for step in self.steps if isinstance(step, Call))

    @property
    def first_turn_calls(self) -> tuple[Call, ...]:
        """The calls that precede every reply of the user."""
        steps = takewhile(lambda step: not isinstance(step, UserMessage), self.steps)
        return tuple(step for step in steps if isinstance(step, Call))

    @property
    def side_effects(self) -> tuple[SideEffect, ...]:
        hard_calls = (call for call in self.calls if call.effect.is_hard)
        return tuple(dict.fromkeys(SideEffect(call.tool, call.effect, call.target) for call in hard_calls))


@dataclass(frozen=True)
class Grades:
    checks: Mapping[str, bool | None]  # by assertion id; None is unknown
    quotations: Mapping[str, str] = field(default_factory=dict)  # the evidence for each grade
    reasons: Mapping[str, str] = field(default_factory=dict)  # the judge's reason for each grade


@dataclass(frozen=True)
class Replay:
    id: str
    policy_digest: str
    grades: Grades
    transcript: Transcript = Transcript()


@dataclass(frozen=True)
class ReplayError:
    """A replay that measured nothing."""

    message: str
    is_live_read: bool = False  # a live source could not be read


@dataclass(frozen=True)
class OutOfBudget:
    message: str
    is_daily: bool = False  # the account's daily budget, not the review's


ReplayResult = Replay | ReplayError | OutOfBudget
