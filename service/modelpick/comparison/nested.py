"""Tests of a model against a larger one that contains it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelpick.comparison.evidence import Evidence
from modelpick.numerics.tails import log_chi_square_tail, log_f_tail
from modelpick.numerics.weighted_chi_square import log_tails
from modelpick.results import Test


@dataclass(frozen=True)
class Nesting:
    """What is known of a nested pair beyond its log-likelihoods."""

    boundary_parameters: int = 0
    """How many of the larger model's parameters sit on a boundary in the smaller."""
    bootstrap: Callable[[float, float], float] | None = None
    """From 2 lr and alpha to a log p-value, where no mixture of chi-squares applies."""
    confirmation: Callable[[float, float], float] | None = None
    """The same, where the mixture applies but is too ready to reject in small samples."""
    residual_df: float | None = None
    """Of the larger, if both are normal linear models."""


@dataclass(frozen=True, kw_only=True)
class LikelihoodRatioTest(Test):
    """Vuong's nested test. The statistic is twice the larger model's gain in log-likelihood.

    `p_value` is from the weighted chi-square; without derivatives from the plain one; and for a boundary pair from
    the mixture of chi-squares or the bootstrap.
    """

    df: int
    """The larger model's extra parameters."""
    classical_p_value: float
    """From the plain chi-square, which assumes the information equality and no boundary."""
    log10_classical_p_value: float
    """Its logarithm."""
    f_p_value: float | None
    """From the F test, for normal linear models."""


def _log_mixture(log_tail: Callable[[int], float], df: int) -> float:
    """Half and half of df - 1 and df degrees of freedom."""
    return float(np.logaddexp(log_tail(df - 1) if df > 1 else -math.inf, log_tail(df))) - math.log(2)


def likelihood_ratio_test(evidence: Evidence, extra: int, nesting: Nesting, alpha: float) -> LikelihoodRatioTest:
    sign, df = math.copysign(1, extra), abs(extra)
    statistic = max(2 * sign * evidence.lr, 0.0)
    log_plain = log_p = log_chi_square_tail(statistic, df)
    if evidence.coincide:
        log_p = 0.0
    elif nesting.bootstrap:
        log_p = nesting.bootstrap(statistic / evidence.design_effect, alpha)
    elif nesting.boundary_parameters:
        log_p = _log_mixture(lambda q: log_chi_square_tail(statistic / evidence.design_effect, q), df)
    elif evidence.eigenvalues is not None:
        log_p = log_tails(sign * evidence.eigenvalues, statistic)[0]
    f_p_value = None
    if nesting.residual_df:
        f = math.expm1(min(statistic / evidence.rows.n, 700)) * nesting.residual_df / df
        f_p_value = math.exp(log_f_tail(f, df, nesting.residual_df))
    return LikelihoodRatioTest.of(
        statistic,
        log_p if log_p > -math.inf else log_plain,
        df=df,
        classical_p_value=math.exp(log_plain),
        log10_classical_p_value=log_plain / math.log(10),
        f_p_value=f_p_value,
    )


def robust_nested_test(evidence: Evidence, extra: int) -> Test:
    """The likelihood ratio, scaled by the rows' own variation and referred to F.

    Under the null, 2 lr tends to sum(lambda Z^2) and n omega^2 to sum(lambda^2 Z^2) over the same df normals. So by
    the Cauchy-Schwarz inequality (2 lr)^2/(n omega^2) is at most a plain chi-square, whatever the lambdas are.
    """
    gain, df = max(2 * math.copysign(1, extra) * evidence.lr, 0.0), abs(extra)
    factor, residual_df = evidence.small_sample_correction
    f = factor * gain**2 / evidence.variance / df
    # Satterthwaite's df are 2 per effective unit. The calibration study needs fewer to test one or two parameters.
    effective_df = min(0.8 + 0.4 * df, 2.0) * evidence.rows.effective_units(evidence.differences)
    # The floor keeps one wild row from making the tail so heavy that no evidence would do.
    residual_df = min(residual_df, max(effective_df, 3.0, evidence.rows.units / 25))
    return Test.of(f, log_f_tail(f, df, residual_df))
