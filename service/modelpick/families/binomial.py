"""Successes out of trials, with logit, probit and complementary log-log links."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from modelpick.arrays import Matrix, Vector, kernel
from modelpick.families import links
from modelpick.families.family import Evaluate, Family, mean_with, store
from modelpick.families.location_scale import EXTREME, log_cdf
from modelpick.families.summed import summed_tail
from modelpick.families.supports import SUCCESSES
from modelpick.numerics.special import log_normal_cdf


@kernel
def _logit_jet(y: Vector, trials: Vector, constants: Vector, eta: Vector, out: Matrix) -> None:
    """The first two rows of `out` come with log(1 + odds) and the odds of the less likely outcome."""
    values, slopes, curvatures = out[0], out[1], out[2]
    for i in range(y.size):
        failures, large = trials[i] - y[i], 1.0 / (1.0 + slopes[i])
        small = slopes[i] * large
        p, q = (large, small) if eta[i] >= 0.0 else (small, large)
        values[i] = constants[i] + (y[i] * min(eta[i], 0.0) - failures * max(eta[i], 0.0)) - trials[i] * values[i]
        slopes[i], curvatures[i] = y[i] * q - failures * p, -trials[i] * p * q


def _logit_rows(y: Vector, trials: Vector, constants: Vector, predictors: Matrix) -> Matrix:
    """numpy's exp and log1p are vectorised, and so several times as fast as a kernel's."""
    out = np.empty((3, y.size))
    odds = np.copysign(predictors[0], -1.0, out=out[1])
    np.log1p(np.exp(odds, out=odds), out=out[0])
    _logit_jet(y, trials, constants, predictors[0], out)
    return out


@kernel
def _probit_rows(y: Vector, trials: Vector, constants: Vector, predictors: Matrix) -> Matrix:
    out = np.empty((3, y.size))
    for i in range(y.size):
        # Successes first if there are any, so that a binary row takes one evaluation and no unpredictable branch.
        sign = 1.0 if y[i] > 0.0 else -1.0
        count = y[i] if y[i] > 0.0 else trials[i]
        log_p, slope, curve = log_normal_cdf(sign * predictors[0, i])
        value, first, second = count * log_p, count * sign * slope, count * curve
        if count < trials[i]:
            log_p, slope, curve = log_normal_cdf(-predictors[0, i])
            count = trials[i] - y[i]
            value, first, second = value + count * log_p, first - count * slope, second + count * curve
        store(out, i, constants[i] + value, first, second)
    return out


@kernel
def _cloglog_rows(y: Vector, trials: Vector, constants: Vector, predictors: Matrix) -> Matrix:
    out = np.empty((3, y.size))
    for i in range(y.size):
        value = first = second = (y[i] - trials[i]) * math.exp(min(predictors[0, i], 600.0))
        if y[i] > 0.0:
            log_p, slope, curve = log_cdf(EXTREME, predictors[0, i])
            value, first, second = value + y[i] * log_p, first + y[i] * slope, second + y[i] * curve
        store(out, i, constants[i] + value, first, second)
    return out


def log_choose(y: Vector, trials: Vector) -> Vector:
    if trials.max() <= 1:
        return np.zeros(y.size)
    return np.asarray(-np.log1p(trials) - special.betaln(trials - y + 1, y + 1))


def _binomial(link: links.Link, rows: Callable[..., Matrix], centre: float, scale: float) -> Family:
    """`centre` and `scale` map a logit roughly onto the link's own scale."""

    def density(y: Vector, trials: Vector) -> Evaluate:
        return partial(rows, y, trials, log_choose(y, trials))

    def variance(predictors: Matrix, trials: Vector) -> Vector:
        chances = link.value(predictors[0])
        return trials * chances * (1 - chances)

    return Family(
        name="binomial",
        parameters=(mean_with(link),),
        support=SUCCESSES,
        density=density,
        tail=summed_tail(density, has_trials=True),
        survival=lambda y, eta, trials: np.asarray(special.betainc(y + 1, trials - y, link.value(eta[0]))),
        mean=lambda predictors, trials: link.value(predictors[0]),
        draw=lambda random, eta, trials: random.binomial(trials.astype(np.int64), link.value(eta[0])).astype(float),
        guess=lambda y, trials: centre + scale * np.log((y + 0.2) / (trials - y + 0.2)),
        saturated=lambda y, trials: link.predictor(y / np.maximum(trials, 1)).clip(-60, 60),
        variance=variance,
        extra="trials",
        embeds_normal_linear_model=link is links.PROBIT,
    )


LOGIT = _binomial(links.LOGIT, _logit_rows, 0.0, 1.0)
PROBIT = _binomial(links.PROBIT, _probit_rows, 0.0, 0.6)
CLOGLOG = _binomial(links.CLOGLOG, _cloglog_rows, -0.4, 0.6)
