"""Successes out of trials, with logit, probit and complementary log-log links."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from modelpick.arrays import Matrix, Vector, inlined, kernel
from modelpick.families.family import CONSTANT, EXTRA, MEAN, Family, Rows, Y, store

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@inlined
def log_logistic(x: float) -> tuple[float, float, float]:
    """log p, p and 1 - p for p = 1/(1 + exp(-x))."""
    small = math.exp(-abs(x))
    large = 1.0 / (1.0 + small)
    log_p = min(x, 0.0) + (math.log(large) if small > 1e-5 else small * (0.5 * small - 1.0))
    return log_p, large if x >= 0.0 else small * large, small * large if x >= 0.0 else large


@inlined
def log_normal_cdf(x: float) -> tuple[float, float, float]:
    """log Phi(x) and its two derivatives."""
    if x > -30.0:
        cdf = 0.5 * math.erfc(-x * math.sqrt(0.5))
        ratio = math.exp(-0.5 * x * x - LOG_ROOT_TWO_PI) / cdf
        return math.log(cdf), ratio, -ratio * (x + ratio)
    excess = 0.0
    for depth in range(8, 0, -1):  # Laplace's continued fraction for Mills' ratio
        excess = depth / (excess - x)
    ratio = excess - x
    return -0.5 * x * x - LOG_ROOT_TWO_PI - math.log(ratio), ratio, -ratio * excess


@kernel
def _logit_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    for i in range(out.shape[1]):
        y, trials, eta = observed[Y, i], observed[EXTRA, i], predictors[MEAN, i]
        log_p, p, q = log_logistic(eta)
        value = observed[CONSTANT, i] + trials * log_p - (trials - y) * eta
        store(out, i, value, y * q - (trials - y) * p, -trials * p * q)


@kernel
def _probit_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    for i in range(out.shape[1]):
        y, trials, eta = observed[Y, i], observed[EXTRA, i], predictors[MEAN, i]
        # Successes first if there are any, so that a binary row takes one evaluation and no unpredictable branch.
        sign = 1.0 if y > 0.0 else -1.0
        count = y if y > 0.0 else trials
        log_p, slope, curve = log_normal_cdf(sign * eta)
        value, first, second = count * log_p, count * sign * slope, count * curve
        if count < trials:
            log_p, slope, curve = log_normal_cdf(-eta)
            count = trials - y
            value, first, second = value + count * log_p, first - count * slope, second + count * curve
        store(out, i, observed[CONSTANT, i] + value, first, second)


@kernel
def _cloglog_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    for i in range(out.shape[1]):
        y, eta = observed[Y, i], predictors[MEAN, i]
        hazard = math.exp(min(eta, 600.0))
        value = first = second = (y - observed[EXTRA, i]) * hazard
        if y > 0.0:
            p = -math.expm1(-hazard)
            log_p, ratio = (math.log(p), hazard / p) if eta > -40.0 else (eta, 1.0)
            slope = ratio * math.exp(-hazard)
            value, first, second = value + y * log_p, first + y * slope, second + y * slope * (1.0 - ratio)
        store(out, i, observed[CONSTANT, i] + value, first, second)


def _log_choose(y: Vector, trials: Vector) -> Vector:
    if trials.max() <= 1:
        return np.zeros(y.size)
    log_choose: Vector = -np.log1p(trials) - special.betaln(trials - y + 1, y + 1)
    return log_choose


def _binomial(link: str, rows: Rows, cdf: Callable[[Vector], Vector], centre: float, scale: float) -> Family:
    """`centre` and `scale` map a logit roughly onto the link's own scale."""
    return Family(
        name="binomial",
        link=link,
        support="successes",
        rows=rows,
        constant=_log_choose,
        guess=lambda y, trials: centre + scale * np.log((y + 0.2) / (trials - y + 0.2)),
        draw=lambda random, predictors, trials: random.binomial(trials.astype(np.int64), cdf(predictors[MEAN])).astype(
            float
        ),
        extra="trials",
        embeds_normal_linear_model=link == "probit",
    )


LOGIT = _binomial("logit", _logit_rows, special.expit, 0.0, 1.0)
PROBIT = _binomial("probit", _probit_rows, special.ndtr, 0.0, 0.6)
CLOGLOG = _binomial("cloglog", _cloglog_rows, lambda eta: -np.expm1(-np.exp(eta)), -0.4, 0.6)
