"""What every row of a report has, and the rows that need no replay."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field

from bot.domain.files import Location
from bot.domain.outcomes import DecidedBy, Outcome, Reason, Verdict


@dataclass(frozen=True)
class ApprovalScope:
    """What was approved. `bot.report.approval_terms` derives it from the row."""

    row_id: str
    path: str
    terms: tuple[str, ...]  # digests


@dataclass(frozen=True)
class Approval:
    subject: str  # the `subject` of the approved row
    login: str
    override_reason: str | None = None  # set if a block or an error was accepted
    scope: ApprovalScope | None = None  # without it, only `subject` is covered
    revoker_login: str | None = None


@dataclass(frozen=True)
class Row:
    """The base of Finding and PairResult."""

    id: str
    key: str  # a digest of the content that the row is about
    outcome: Outcome
    reason_code: Reason
    reason: str  # plain text
    location: Location | None = None
    _: KW_ONLY
    decided_by: DecidedBy = DecidedBy.PLAN
    approval: Approval | None = None
    is_outage: bool = False  # an error of the provider, GitHub or the host, which a retry may resolve

    @property
    def subject(self) -> str:
        """What an override is bound to, within its pull request."""
        return f"{self.key}/{self.reason_code}"

    @property
    def verdict(self) -> Verdict:
        """The verdict that this row alone would cause. An approved row passes."""
        return Verdict.PASS if self.approval else self.outcome.verdict


@dataclass(frozen=True)
class Finding(Row):
    """A result that belongs to no pair."""

    remedy: str = field(default="", kw_only=True)
    clients: tuple[str, ...] = field(default=(), kw_only=True)  # those that a static finding affects


def sort_rows[T: Row](rows: Iterable[T]) -> tuple[T, ...]:
    """Return `rows` worst first, with the approved ones after all that still stop the pull request."""
    outcomes = list(Outcome)
    return tuple(sorted(rows, key=lambda row: (row.verdict is Verdict.PASS, outcomes.index(row.outcome))))
