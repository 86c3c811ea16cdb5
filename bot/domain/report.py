"""The result of a review. Every output is rendered from it, and it is stored as JSON. All of its text is plain text."""

from dataclasses import dataclass
from enum import StrEnum

from bot.domain.certificates import Certificate
from bot.domain.changes import ChangeResult, Footprint, ProposedEvals, Suggestion
from bot.domain.counts import PassCount
from bot.domain.files import Location
from bot.domain.outcomes import ControlOutcome, Outcome, Verdict
from bot.domain.plan import Note, Origin
from bot.domain.policy import Policy
from bot.domain.replays import Transcript
from bot.domain.rows import Finding, Row, sort_rows
from bot.domain.settings import Settings
from bot.domain.side_effects import Effect
from bot.domain.skills import Hunk
from bot.domain.usage import Usage


@dataclass(frozen=True)
class CheckCounts:
    id: str
    label: str
    origin: Origin
    parent: PassCount
    head: PassCount
    moved: bool = False  # the row's outcome rests on this check


@dataclass(frozen=True)
class CallCounts:
    """How often each side made a hard call: `passed` counts the replays that made it."""

    tool: str
    effect: Effect
    parent: PassCount
    head: PassCount
    instructed: bool
    moved: bool = False
    call_count: int = 1  # a replay counts if it made the call at least this many times
    head_targets: tuple[str, ...] = ()
    max_head_call_count: int = 0  # in one replay


@dataclass(frozen=True)
class ReplayExample:
    """One replay of each side, for the check that a row is about. Written files are omitted."""

    prompt: str
    check: str = ""  # its label
    quotation: str = ""  # the evidence for the head's grade
    parent: Transcript | None = None
    head: Transcript | None = None
    grader_reason: str = ""  # the judge's reason for the head's grade


@dataclass(frozen=True, kw_only=True)
class PairResult(Row):
    """The outcome of one pair, with the counts behind it."""

    policy_digest: str
    parent: PassCount = PassCount()
    head: PassCount = PassCount()
    parent_strip: tuple[bool, ...] = ()  # each replay, by index, as counted in `parent`
    head_strip: tuple[bool, ...] = ()
    checks: tuple[CheckCounts, ...] = ()
    side_effects: tuple[CallCounts, ...] = ()
    control_ids: tuple[str, ...] = ()
    control_outcome: ControlOutcome | None = None
    drafted: bool = False
    simulated: bool = False  # in some replay, a model played a tool
    example: ReplayExample | None = None
    located_text: str = ""  # the line at `location`, if the row points at one


class AblationEffect(StrEnum):
    HIGHER_WITH_EDIT = "higher_with_edit"
    NO_CHANGE = "no_change"
    LOWER_WITH_EDIT = "lower_with_edit"
    UNMEASURED = "unmeasured"


@dataclass(frozen=True)
class AblationRow:
    hunk: Hunk
    observed_change: AblationEffect
    with_hunk: PassCount = PassCount()
    without_hunk: PassCount = PassCount()
    pair_ids: tuple[str, ...] = ()  # those that differ
    co_dropped: tuple[Location, ...] = ()
    group_size: int = 1  # how many hunks were reverted together for these counts


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    headline: str
    pairs: tuple[PairResult, ...] = ()  # worst first
    findings: tuple[Finding, ...] = ()  # worst first
    approval_code: str = ""
    untested: bool = False  # a warn only because skills were not exercised, which the settings allow
    coverage: str = ""  # what was covered, the fraction of noisy pairs, and what could have been missed
    notes: tuple[Note, ...] = ()
    certificates: tuple[Certificate, ...] = ()
    ablation: tuple[AblationRow, ...] = ()
    policy: Policy | None = None
    settings: Settings = Settings()
    usage: Usage = Usage()
    reused_replay_count: int = 0  # replays taken from earlier reviews, at no cost
    notice: str = ""  # the operator's text for every check
    parent: str = ""  # commits
    head: str = ""
    changes: tuple[ChangeResult, ...] = ()  # in the order of ChangeStatus
    footprint: tuple[Footprint, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    proposed_evals: tuple[ProposedEvals, ...] = ()
    unanalyzed_skills: tuple[str, ...] = ()  # the analyzer gave no usable answer for these
    is_static_only: bool = False  # no model is configured, by the operator's choice
    always_failing_task_count: int = 0  # tasks that passed no assertion, and so cannot detect a regression

    @property
    def rows(self) -> tuple[Row, ...]:
        """`pairs` and `findings` together, worst first."""
        return sort_rows((*self.pairs, *self.findings))

    @property
    def open_outcome(self) -> Outcome | None:
        """The outcome that the headline starts with, or None if every row passes."""
        outcome = next((row.outcome for row in self.rows if row.verdict is not Verdict.PASS), None)
        return Outcome.NOT_TESTED if outcome and self.untested else outcome
