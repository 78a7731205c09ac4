"""Tests of a model against a larger one that contains it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelpick.comparison.tests.evidence import Evidence
from modelpick.comparison.tests.gain import Gain, gain_of_column, gains_over
from modelpick.criteria.f_test import f_test
from modelpick.inference.linearised import normal_optimism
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
    same_family: bool = False
    """If not, a bias in the larger model's dispersion can pass for a gain."""
    restricts: bool = False
    """Whether the smaller model is the larger with some coefficients fixed within their range."""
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
        f_p_value = math.exp(f_test(math.exp(min(statistic / evidence.n, 600)), df, nesting.residual_df)[1])
    return LikelihoodRatioTest.of(
        statistic,
        log_p if log_p > -math.inf else log_plain,
        df=df,
        classical_p_value=math.exp(log_plain),
        log10_classical_p_value=log_plain / math.log(10),
        f_p_value=f_p_value,
    )


@dataclass(frozen=True, kw_only=True)
class RobustTest(Test):
    """The larger model's gain over what chance would give it, as an F statistic.

    For one more column it is the square of that coefficient's robust t statistic.
    """

    numerator_df: float
    """The extra parameters; fewer, if some of them vary more than others."""
    denominator_df: float
    """What the estimate of chance is worth; few, if a few rows or clusters carry it."""
    by_scores: bool = False
    """Whether the score statistic stands in for 2 lr, as it does for many effects that each rest on few rows."""

    @classmethod
    def of_gain(cls, gain: Gain) -> "RobustTest":
        f, df, residual_df = gain.statistic / gain.mean, gain.numerator_df, gain.denominator_df
        log_p = log_f_tail(f, df, residual_df)
        return cls.of(f, log_p, numerator_df=df, denominator_df=residual_df, by_scores=gain.by_scores)


def robust_nested_test(evidence: Evidence, extra: int, nesting: Nesting, alpha: float) -> RobustTest:
    large, small = (evidence.a, evidence.b) if extra > 0 else (evidence.b, evidence.a)
    rows, df, statistic = evidence.rows, abs(extra), max(2 * math.copysign(1, extra) * evidence.lr, 1e-300)
    if nesting.restricts and large.groups is None and (gain := gain_of_column(large.fit, small.fit, rows)):
        return RobustTest.of_gain(gain)
    most, fewest = (normal_optimism(model.n_parameters or 0, evidence.n) for model in (large, small))
    # Rao and Scott's correction. Among bare log-likelihoods it halved the power to find effects, for no gain in level.
    design_effect = evidence.design_effect if large.linearised or nesting.boundary_parameters else 1.0
    by_model = 2 * (most - fewest) * design_effect
    gains: list[Gain] = []
    if (outer := large.linearised) and (inner := small.linearised):
        gains = gains_over(outer, inner, statistic, rows) if nesting.restricts else []
        if gains and gains[0].of_means:
            return min(map(RobustTest.of_gain, gains), key=lambda test: test.log10_p_value)
        by_model += 0.0 if nesting.same_family else outer.dispersion_bias(rows)
    # Otherwise chance is read from the rows' differences. Under the null, 2 lr tends to sum(lambda Z^2) and their
    # variance to sum(lambda^2 Z^2), so by the Cauchy-Schwarz inequality (2 lr)^2/variance is at most a plain
    # chi-square. What the fit absorbed does not show there, so the model's own figure is the least.
    spread = evidence.spread(nested=not nesting.boundary_parameters)
    unit = large.linearised.unit if large.linearised else 1.0
    mean = max(unit * by_model, unit * df * design_effect, df * spread.variance / statistic)
    if gains:  # the scores of a shape or a dispersion have long tails, which their sample variance often misses
        return RobustTest.of_gain(gains[0]._replace(mean=max(gains[0].mean, mean)))
    f = statistic / mean
    # On a boundary only a gain counts, and a few wild rows that carry it also swell its variance.
    residual_df = spread.design_df if nesting.boundary_parameters else spread.df
    if nesting.bootstrap:  # Bartlett's chi-square for an F
        log_p = nesting.bootstrap((residual_df + df / 2 - 1) * math.log1p(df * f / residual_df), alpha)
    elif nesting.boundary_parameters:
        log_p = _log_mixture(lambda q: log_f_tail(f * df / q, q, residual_df), df)
    else:
        log_p = log_f_tail(f, df, residual_df)
    return RobustTest.of(f, log_p, numerator_df=float(df), denominator_df=residual_df)
