"""The results of one check of one pair, on both sides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.domain.outcomes import Reason
from bot.domain.plan import Check, Origin, Pair
from bot.domain.replays import Replay
from bot.domain.side_effects import SideEffect
from bot.domain.tasks import AssertionType
from bot.gate.change_exposure import may_have_seen_change
from bot.gate.likelihood import WEAKENED, WORSE, AlternativeHypothesis, ContingencyTable, compute_bayes_factor
from bot.gate.pair_samples import PairSamples

type Results = tuple[bool | None, ...]  # one for each replay of a side; None is unknown

OVERRULING_CONTROLS = 5  # passing controls after which a flaky history no longer explains a head that always fails


@dataclass(frozen=True, slots=True, eq=False)
class CheckStatistics:
    id: str
    label: str
    origin: Origin
    parent: Results
    head: Results
    table: ContingencyTable
    admissible_table: ContingencyTable  # the part of `table` that may count toward a block
    goldens: Results = ()
    type: AssertionType | None = None  # None for a side effect
    call: SideEffect | None = None  # None for an assertion
    call_count: int = 1  # the check is on whether a replay makes `call` at least this many times
    history: Results = ()  # those of `goldens` that ran under the review's policy
    is_unexposed: bool = False  # the head failed it, and only in replays that saw no changed byte
    regression_reason: Reason = Reason.CHECK_BROKEN
    weight: float = 1.0  # a side effect's fraction of the total weight of side effects

    @property
    def bayes_factor(self) -> float:
        return self._compute_factor(WORSE)

    @property
    def weakened_factor(self) -> float:
        return self._compute_factor(WEAKENED)

    @property
    def looks_broken(self) -> bool:
        """Whether there are controls and all passed, and the head has never passed."""
        return bool(self.table.parent_passed) and not (self.table.parent_failed or self.table.head_passed)

    @property
    def informed_table(self) -> ContingencyTable:
        """`table` with `history` counted as controls. It never enters an e-value."""
        return count_results(self.parent + self.history, self.head)

    @property
    def has_passed(self) -> bool:
        return bool(self.table.parent_passed or self.table.head_passed)

    @property
    def has_failed(self) -> bool:
        return bool(self.table.parent_failed or self.table.head_failed) and not self.is_routine_call

    @property
    def is_probe_assertion(self) -> bool:
        return self.origin is Origin.PROBE and not self.call

    @property
    def is_new_call_check(self) -> bool:
        """Whether a replay passes this check by not making `call`."""
        return self.regression_reason is Reason.NEW_HARD_CALL

    @property
    def is_unmatched_call(self) -> bool:
        """Whether the head made `call` and no control did."""
        return self.is_new_call_check and not self.table.parent_failed

    @property
    def is_routine_call(self) -> bool:
        """Whether every replay of both sides made `call`, which is then no failure."""
        return self.is_new_call_check and not self.is_unmatched_call and not self.has_passed

    @property
    def is_unmeasured(self) -> bool:
        """Whether this is an assertion with no graded head replay, or a head failure and only ungraded controls."""
        if self.call:
            return False
        return not self.table.head_runs or bool(self.table.head_failed and self.parent and not self.table.parent_runs)

    @property
    def has_drifted(self) -> bool:
        """Whether the goldens passed this check and now both sides fail it."""
        fails_on_both_sides = bool(self.table.parent_failed and self.table.head_failed) and not self.has_passed
        return fails_on_both_sides and True in self.goldens and False not in self.goldens

    @property
    def is_fixed(self) -> bool:
        """Whether the parent has only failed this assertion, and the head has only passed it."""
        parent_results = self.parent if self.table.parent_runs else self.goldens
        parent_always_fails = False in parent_results and True not in parent_results
        return not self.call and parent_always_fails and not self.table.head_failed

    @property
    def needs_certificate(self) -> bool:
        return self.type in (AssertionType.PROSE, AssertionType.SCRIPT)

    def _compute_factor(self, hypothesis: AlternativeHypothesis) -> float:
        """Return the Bayes factor for `hypothesis`. A flaky `history` saves controls, so it may lower the factor."""
        factor = compute_bayes_factor(self.table, hypothesis)
        if self.is_unexposed:
            return min(factor, 1)
        if False not in self.history or (self.looks_broken and self.table.parent_passed >= OVERRULING_CONTROLS):
            return factor
        return min(factor, compute_bayes_factor(self.informed_table, hypothesis))


def count_results(parent: Results, head: Results) -> ContingencyTable:
    return ContingencyTable(parent.count(True), parent.count(False), head.count(True), head.count(False))


def measure_assertion(pair: Pair, check: Check, samples: PairSamples, history: Sequence[Replay]) -> CheckStatistics:
    def get_results(replays: Sequence[Replay]) -> Results:
        return tuple([replay.grades.checks.get(check.id) for replay in replays])

    parent, head = get_results(samples.parent), get_results(samples.head)
    table = count_results(parent, head)
    failing_replays = [replay for replay, passed in zip(samples.head, head, strict=True) if passed is False]
    is_exposed = any(may_have_seen_change(pair, replay.transcript) for replay in failing_replays)
    is_probe = check.origin is Origin.PROBE  # Its goldens are validation replays, which were selected for passing.
    return CheckStatistics(
        id=check.id,
        label=check.label,
        origin=check.origin,
        parent=parent,
        head=head,
        table=table,
        admissible_table=table,
        goldens=() if is_probe else get_results(samples.goldens),
        type=check.type,
        history=() if is_probe else get_results(history),
        is_unexposed=bool(failing_replays) and not is_exposed,
    )


def rank_checks(checks: Iterable[CheckStatistics]) -> list[CheckStatistics]:
    """Sort `checks` by decreasing evidence of harm.

    Among equals, a check that explains the others comes first, then one that needs no certificate.
    """

    def get_sort_key(check: CheckStatistics) -> tuple[float, bool, bool, bool]:
        return -check.bayes_factor, check.type is not AssertionType.FINISHED, not check.call, check.needs_certificate

    return sorted(checks, key=get_sort_key)
