"""A repository's history, as its page shows it. Times are in seconds since the epoch."""

from dataclasses import dataclass

from bot.domain.outcomes import Outcome, Reason, Verdict


@dataclass(frozen=True)
class ReviewSummary:
    pull_number: int
    title: str  # empty after the report has expired, like `headline`
    headline: str
    verdict: Verdict  # without approvals
    outcome: Outcome | None  # of the worst row, without approvals; None for a pass
    head_sha: str
    report_token: str
    is_merge_group: bool
    is_superseded: bool
    has_approvals: bool  # its pull request has
    created_at: float


@dataclass(frozen=True)
class SkillPoint:
    """The means over a skill's reviews in one time interval. A value that none of them measured is None."""

    time: float
    review_count: int
    pass_rate: float | None
    token_count: float | None


@dataclass(frozen=True)
class TaskRecord:
    task_id: str
    pair_count: int
    flaky_count: int  # pairs in which one version of the skill both passed and failed
    failing_count: int  # pairs since `last_passed_at` in which no replay of either side passed
    last_run_at: float
    last_passed_at: float | None


@dataclass(frozen=True)
class UntestedChange:
    pull_number: int
    report_token: str
    location: str
    summary: str
    remark: str


@dataclass(frozen=True)
class MonthlySpend:
    month: str  # YYYY-MM, in UTC
    review_count: int
    replay_count: int
    token_count: int
    unpriced_token_count: int
    usd: float


@dataclass(frozen=True)
class HoldRecord:
    """The holds of one reason. A row that is held in several reviews of a pull request counts once."""

    reason_code: Reason
    hold_count: int
    approved_count: int
    open_count: int  # not approved, and in a current review

    @property
    def closed_count(self) -> int:
        return self.hold_count - self.open_count


@dataclass(frozen=True)
class RepositoryHistory:
    review_count: int
    reviews: tuple[ReviewSummary, ...]  # one page, newest first
    points_by_skill: frozendict[str, tuple[SkillPoint, ...]]  # oldest point first
    flaky_tasks: tuple[TaskRecord, ...]
    failing_tasks: tuple[TaskRecord, ...]
    untested_changes: tuple[UntestedChange, ...]
    monthly_spend: tuple[MonthlySpend, ...]
    holds: tuple[HoldRecord, ...]
