"""The gate's result for one pair: codes and counts, from which `bot.report` writes the sentences."""

from dataclasses import dataclass
from enum import Enum, auto

from bot.domain.certificates import Certificate
from bot.domain.outcomes import DecidedBy, Outcome, Reason
from bot.gate.check_statistics import CheckStatistics
from bot.gate.pair_analysis import PairAnalysis


class Rule(Enum):
    """The rule that decided a pair. Several rules can share one public reason code."""

    FORBIDDEN_CALL = auto()
    PROVEN_ALONE = auto()
    PROVEN_JOINTLY = auto()
    INTERRUPTED = auto()
    NEVER_REPLAYED = auto()
    CONTROLS_OFF = auto()
    UNINSTRUCTED_CALL = auto()
    REPEATED_UNMATCHED_CALL = auto()
    GRADER_REJECTED = auto()
    UNGRADED = auto()
    MISSING_DEPENDENCY = auto()
    SUSPECT = auto()
    UNCONFIRMED_CALL = auto()
    UNCLASSIFIED_CALL = auto()
    ADDED_CHECK = auto()
    SUPERSEDED_CHECK = auto()
    DRAFTED_CHECK = auto()
    DERIVED_CHECK = auto()
    PROBE_CALL = auto()
    BEHAVIOR_LOST = auto()
    WEAKENED_JOINTLY = auto()
    UNSETTLED = auto()
    DRIFT = auto()
    MASS_DRIFT = auto()
    UNEXPOSED_FAILURE = auto()
    IMPROVED = auto()
    NOISY = auto()
    ALREADY_FAILING = auto()
    PASSED = auto()


@dataclass(frozen=True)
class PairDecision:
    analysis: PairAnalysis
    rule: Rule
    outcome: Outcome
    reason_code: Reason
    decided_by: DecidedBy
    check: CheckStatistics | None = None  # the check that the decision is about
    certificate: Certificate | None = None  # for Rule.GRADER_REJECTED
