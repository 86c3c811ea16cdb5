"""The statistics of one check. p is the parent's pass rate and q the head's; docs/gate.md has the proof."""

from functools import lru_cache
from math import exp, inf, lgamma, log, log1p
from typing import NamedTuple


class ContingencyTable(NamedTuple):
    parent_passed: int
    parent_failed: int
    head_passed: int
    head_failed: int

    @property
    def parent_runs(self) -> int:
        return self.parent_passed + self.parent_failed

    @property
    def head_runs(self) -> int:
        return self.head_passed + self.head_failed

    def swap_sides(self) -> ContingencyTable:
        return ContingencyTable(self.head_passed, self.head_failed, self.parent_passed, self.parent_failed)


class Beta(NamedTuple):
    alpha: float
    beta: float


class AlternativeHypothesis(NamedTuple):
    """A model of harm to a check: p is drawn from `parent_prior`, and q = r * p."""

    parent_prior: Beta
    weighted_ratios: tuple[tuple[float, float], ...]  # (r, weight)


HEALTHY_PRIOR = Beta(2.5, 0.3)
NULL_PRIOR = Beta(1.0, 0.3)  # of p = q, if the edit does not affect the check
WORSE = AlternativeHypothesis(HEALTHY_PRIOR, ((0.0, 0.7), (0.15, 0.1), (0.5, 0.2)))
WEAKENED = AlternativeHypothesis(HEALTHY_PRIOR, ((0.3, 0.3), (0.5, 0.4), (0.7, 0.3)))

_MAX_EXPONENT = 600.0  # keeps exp() finite; lowering evidence is always safe


@lru_cache(maxsize=1 << 16)
def compute_e_value(table: ContingencyTable, hypothesis: AlternativeHypothesis) -> float:
    """Return the likelihood of `table` under `hypothesis`, over its maximum with q >= p.

    This is universal inference, so the result is valid under any sampling rule.
    """
    parent_passed, parent_failed, head_passed, head_failed = table
    if head_passed * table.parent_runs >= parent_passed * table.head_runs:
        log_null = _maximize_log_likelihood(parent_passed, parent_failed)
        log_null += _maximize_log_likelihood(head_passed, head_failed)
    else:
        log_null = _maximize_log_likelihood(parent_passed + head_passed, parent_failed + head_failed)
    return compute_capped_exp(_compute_log_likelihood(table, hypothesis) - log_null)


@lru_cache(maxsize=1 << 16)
def compute_bayes_factor(
    table: ContingencyTable, hypothesis: AlternativeHypothesis, null_prior: Beta = NULL_PRIOR
) -> float:
    """Return the likelihood of `table` under `hypothesis`, over that with p = q drawn from `null_prior`.

    Bayes factors steer sampling and holds. They never block.
    """
    log_null = _compute_log_moment(
        null_prior, table.parent_passed + table.head_passed, table.parent_failed + table.head_failed
    )
    return compute_capped_exp(_compute_log_likelihood(table, hypothesis) - log_null)


def compute_capped_exp(exponent: float) -> float:
    return exp(min(exponent, _MAX_EXPONENT))


def _compute_log_likelihood(table: ContingencyTable, hypothesis: AlternativeHypothesis) -> float:
    terms = []
    for ratio, weight in hypothesis.weighted_ratios:
        terms.append(log(weight) + _compute_log_likelihood_at_ratio(table, hypothesis.parent_prior, ratio))
    return _add_logarithms(terms)


def _compute_log_likelihood_at_ratio(table: ContingencyTable, prior: Beta, r: float) -> float:
    """Return log E[p^a (1-p)^b (rp)^c (1-rp)^d] for `table` = (a, b, c, d) and p drawn from `prior`.

    The result is exact: 1 - rp = (1-r) + r(1-p) expands binomially into positive terms.
    """
    a, b, c, d = table
    if r == 0:
        return -inf if c else _compute_log_moment(prior, a, b)
    terms = [
        _compute_log_binomial(d, k) + k * log(r) + (d - k) * log1p(-r) + _compute_log_moment(prior, a + c, b + k)
        for k in range(d + 1)
    ]
    return c * log(r) + _add_logarithms(terms)


def _compute_log_moment(prior: Beta, passed: int, failed: int) -> float:
    """Return log E[p^passed (1-p)^failed] for p drawn from `prior`."""
    return _compute_log_beta(prior.alpha + passed, prior.beta + failed) - _compute_log_beta(prior.alpha, prior.beta)


def _maximize_log_likelihood(passed: int, failed: int) -> float:
    return sum(count * log(count / (passed + failed)) for count in (passed, failed) if count)


def _compute_log_beta(x: float, y: float) -> float:
    return lgamma(x) + lgamma(y) - lgamma(x + y)


def _compute_log_binomial(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _add_logarithms(logarithms: list[float]) -> float:
    """Return log(sum(exp(x))) over `logarithms`, without overflow."""
    maximum = max(logarithms)
    if maximum == -inf:
        return maximum
    return maximum + log(sum(exp(logarithm - maximum) for logarithm in logarithms))
