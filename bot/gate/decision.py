"""From samples and certificates to the decision of a whole review. Equal inputs give equal decisions."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.certificates import Certificate, CertificationStatus
from bot.domain.outcomes import Verdict
from bot.domain.plan import Pair, Plan
from bot.domain.tasks import Assertion
from bot.gate.blocking_checks import CheckKey, select_blocking_checks
from bot.gate.coverage import CoverageHold, find_coverage_holds
from bot.gate.outcome_rules import RejectedGraders, decide_pair_outcomes
from bot.gate.pair_analysis import PairAnalysis, analyze_pair
from bot.gate.pair_decision import PairDecision
from bot.gate.pair_samples import PairSamples, SamplesByPair, validate_policy

type _CertificatesByCheck = dict[CheckKey, Certificate | None]


@dataclass(frozen=True)
class Decision:
    pairs: tuple[PairDecision, ...]
    coverage_holds: tuple[CoverageHold, ...]

    @property
    def has_passed(self) -> bool:
        return not self.coverage_holds and all(pair.outcome.verdict is Verdict.PASS for pair in self.pairs)


def decide_review(plan: Plan, samples_by_pair: SamplesByPair, certificates: Sequence[Certificate] = ()) -> Decision:
    """Decide each pair of `plan`. A grader that is missing from `certificates` cannot carry a block."""
    analyses = _analyze_pairs(plan, samples_by_pair)
    certificates_by_check = _index_certificates(plan, certificates)
    while missing_keys := _find_uncertified_keys(plan, analyses, certificates_by_check):
        certificates_by_check |= dict.fromkeys(missing_keys)
    decisions = decide_pair_outcomes(plan, analyses, _filter_rejected(certificates_by_check))
    return Decision(tuple(decisions), tuple(find_coverage_holds(decisions)))


def find_uncertified_graders(
    plan: Plan, samples_by_pair: SamplesByPair, certificates: Sequence[Certificate] = ()
) -> Sequence[tuple[Pair, Assertion]]:
    """Return the assertions that a block would rest on and that `certificates` lacks.

    A rejected grader shifts the block to other assertions, so call this until the result is empty.
    """
    analyses = _analyze_pairs(plan, samples_by_pair)
    missing_keys = set(_find_uncertified_keys(plan, analyses, _index_certificates(plan, certificates)))
    graders = []
    for pair in plan.pairs:
        graders += [(pair, assertion) for assertion in pair.task.assertions if (pair.id, assertion.id) in missing_keys]
    return graders


def has_blocking_evidence(plan: Plan, samples_by_pair: SamplesByPair) -> bool:
    """Return whether `samples_by_pair` would block if every grader were certified."""
    return bool(select_blocking_checks(plan, _analyze_pairs(plan, samples_by_pair), ()))


def _analyze_pairs(plan: Plan, samples_by_pair: SamplesByPair) -> list[PairAnalysis]:
    for samples in samples_by_pair.values():
        validate_policy(plan, samples.replays)
    return [analyze_pair(plan, pair, samples_by_pair.get(pair.id, PairSamples())) for pair in plan.pairs]


def _index_certificates(plan: Plan, certificates: Sequence[Certificate]) -> _CertificatesByCheck:
    certificates_by_check: _CertificatesByCheck = {}
    for certificate in certificates:
        for pair in plan.pairs:
            if pair.task.digest == certificate.task_digest:
                certificates_by_check[pair.id, certificate.assertion_id] = certificate
    return certificates_by_check


def _filter_rejected(certificates_by_check: _CertificatesByCheck) -> RejectedGraders:
    return {
        key: certificate
        for key, certificate in certificates_by_check.items()
        if certificate is None or certificate.status is not CertificationStatus.CERTIFIED
    }


def _find_uncertified_keys(
    plan: Plan, analyses: Sequence[PairAnalysis], certificates_by_check: _CertificatesByCheck
) -> list[CheckKey]:
    keys = []
    for pair_id, checks in select_blocking_checks(plan, analyses, _filter_rejected(certificates_by_check)).items():
        for check in checks:
            if check.needs_certificate and (pair_id, check.id) not in certificates_by_check:
                keys.append((pair_id, check.id))
    return keys
