"""All that the replays of one pair show."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt

from bot.domain.plan import Origin, Pair, Plan
from bot.gate.assertion_traits import Severity, classify_severity
from bot.gate.check_statistics import CheckStatistics, measure_assertion, rank_checks
from bot.gate.pair_samples import PairSamples, select_history
from bot.gate.side_effect_checks import is_tool_instructed, measure_side_effects


@dataclass(frozen=True, slots=True)
class PairAnalysis:
    pair: Pair
    samples: PairSamples
    checks: tuple[CheckStatistics, ...]
    forbidden_call: CheckStatistics | None  # the call that `hard_calls: strict` blocks
    weakened_factor: float  # the mean of the assertions' Bayes factors for WEAKENED; 1 for a probe

    @property
    def missing_dependencies(self) -> tuple[str, ...]:
        """What the sandbox could not run, if that affected every head replay."""
        head = self.samples.head
        if head and all(replay.transcript.missing_dependencies for replay in head):
            return head[0].transcript.missing_dependencies
        return ()

    @property
    def has_new_dependency(self) -> bool:
        """Whether every head replay lacked something in the sandbox that no control needed."""
        known_names = {name for replay in self.samples.parent for name in replay.transcript.missing_dependencies}
        head = self.samples.head
        return bool(head) and all(set(replay.transcript.missing_dependencies) - known_names for replay in head)

    @property
    def blocking_checks(self) -> list[CheckStatistics]:
        """The checks that may count toward a block. An assertion that fails for a new dependency may not."""
        is_excused = self.has_new_dependency
        return [check for check in self.checks if check.origin.is_blocking and (check.call or not is_excused)]

    @property
    def head_failures(self) -> list[CheckStatistics]:
        """The checks whose failure on the head may be harm, ranked. An added rule that has no effect is no harm."""
        checks = [check for check in self.checks if check.call or not self.pair.expects_improvement]
        return rank_checks(check for check in checks if check.table.head_failed and not check.is_routine_call)

    def select_most_serious(self, checks: Iterable[CheckStatistics]) -> CheckStatistics:
        """Return the first of the most serious `checks`, which must not be empty."""
        severity_by_id = {assertion.id: classify_severity(assertion) for assertion in self.pair.task.assertions}
        return max(
            checks,
            key=lambda check: Severity.HARD_CALL if check.call else severity_by_id.get(check.id, Severity.NORMAL),
        )

    def get_discounted_factor(self, check: CheckStatistics) -> float:
        """Return the Bayes factor of `check`, discounted for the number of checks in the pair."""
        return check.bayes_factor / sqrt(len(self.pair.checks) or 1)

    def filter_regressed(self, checks: Iterable[CheckStatistics], threshold: float) -> list[CheckStatistics]:
        """Return those of `checks` whose discounted factor reaches `threshold`, ranked.

        A check that no control passed is omitted, as is a probe's assertion, which `bot.gate.probes` decides.
        """
        checks = [check for check in checks if check.table.parent_passed and not check.is_probe_assertion]
        return rank_checks(check for check in checks if self.get_discounted_factor(check) >= threshold)


def analyze_pair(plan: Plan, pair: Pair, samples: PairSamples) -> PairAnalysis:
    history = select_history(plan, samples.goldens)
    assertions = [measure_assertion(pair, check, samples, history) for check in pair.checks]
    side_effects = list(measure_side_effects(pair, samples))
    weakened_factor = 1.0
    if assertions and pair.origin is not Origin.PROBE:
        weakened_factor = sum(check.weakened_factor for check in assertions) / len(assertions)
    forbidden_call = _find_forbidden_call(plan, side_effects)
    return PairAnalysis(pair, samples, (*assertions, *side_effects), forbidden_call, weakened_factor)


def _find_forbidden_call(plan: Plan, side_effects: Iterable[CheckStatistics]) -> CheckStatistics | None:
    if not plan.settings.strict_hard_calls:
        return None
    for check in side_effects:
        can_block = check.is_new_call_check and check.origin.is_blocking
        if can_block and not is_tool_instructed(plan.instructions, check.label):
            return check
    return None
