"""The Poisson, and its gamma and lognormal mixtures (Example 9 of Matsuo's paper)."""

import math

import numpy as np
from scipy import special

from modelpick.arrays import Matrix, Vector, inlined, kernel
from modelpick.families.family import CONSTANT, DISPERSION, MEAN, Family, Y, store
from modelpick.numerics.gamma import stirling_remainder

_TABULATED_COUNTS = 64


@kernel
def _poisson_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    for i in range(out.shape[1]):
        y, eta = observed[Y, i], predictors[MEAN, i]
        mean = math.exp(eta)
        store(out, i, y * eta - mean + observed[CONSTANT, i], y - mean, -mean)


@inlined
def _log_rising(y: float, alpha: float) -> tuple[float, float, float]:
    """The sum of log(1 + j alpha) over j < y, and its two derivatives in log alpha."""
    size, log_ratio, share = 1.0 / alpha, math.log1p(y * alpha), y * alpha / (1.0 + y * alpha)
    top, top_slope, top_curve = stirling_remainder(size + y)
    base, base_slope, base_curve = stirling_remainder(size)
    value = (size + y - 0.5) * log_ratio - y + top - base
    slope = y - size * log_ratio - 0.5 * share - top_slope * (1.0 - share) + base_slope
    top_bend = (1.0 - share) * (top_curve * (1.0 - share) + top_slope * share)
    return value, slope, size * (log_ratio - share) - 0.5 * share * (1.0 - share) + top_bend - base_curve


@kernel
def _negative_binomial_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    alpha = math.exp(predictors[DISPERSION, 0])
    size = 1.0 / alpha
    table = np.zeros((int(min(observed[Y].max() + 1, _TABULATED_COUNTS)), 3))
    for j in range(1, len(table) - 1):
        share = j * alpha / (1.0 + j * alpha)
        table[j + 1, 0] = table[j, 0] + math.log1p(j * alpha)
        table[j + 1, 1], table[j + 1, 2] = table[j, 1] + share, table[j, 2] + share * (1.0 - share)
    for i in range(out.shape[1]):
        y, eta = observed[Y, i], predictors[MEAN, i]
        if y < len(table):
            rising, rising_slope, rising_curve = table[int(y), 0], table[int(y), 1], table[int(y), 2]
        else:
            rising, rising_slope, rising_curve = _log_rising(y, alpha)
        mean = math.exp(eta)
        excess = alpha * mean
        log_inflation = math.log(1.0 + excess) if excess > 0.01 else math.log1p(excess)  # log is the faster
        damping = 1.0 / (1.0 + excess)
        share, slope = excess * damping, (y - mean) * damping
        value = rising + y * eta - (y + size) * log_inflation + observed[CONSTANT, i]
        first = rising_slope + size * log_inflation - (y + size) * share
        second = rising_curve - size * (log_inflation - share) - share * slope
        store(out, i, value, slope, -(y + size) * share * damping, first, -share * slope, second)


@inlined
def _posterior_mode(y: float, eta: float, variance: float) -> float:
    """The most likely shift of the log rate. Newton's method from the right cannot overshoot here."""
    shift = min(variance * y, max(math.log(y + 1e-300) - eta, 0.0))
    for _ in range(200):
        rate = math.exp(eta + shift)
        step = (y - rate - shift / variance) / (rate + 1.0 / variance)
        shift += step
        if not step * step * (rate + 1.0 / variance) > 1e-4:
            break
    return shift


@kernel
def _poisson_lognormal_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    """The trapezoid rule about each row's mode: unlike Gauss-Hermite, it is not upset by a skewed integrand."""
    log_sigma = predictors[DISPERSION, 0]
    sigma = math.exp(log_sigma)
    variance = sigma * sigma
    for i in range(out.shape[1]):
        y, eta = observed[Y, i], predictors[MEAN, i]
        mode = _posterior_mode(y, eta, variance)
        rate = math.exp(eta + mode)
        step = 1.0 / math.sqrt(1.7 * (rate + 1.0 / variance) + 9.0)
        drift = y - mode / variance
        mass, m1, m2, m3, m4 = 1.0, 0.0, 0.0, 0.0, 0.0
        for stride in (step, -step):
            growth, excess, t = math.expm1(stride), 0.0, 0.0
            for _ in range(2000):
                t, excess = t + stride, excess + growth * (1.0 + excess)
                height = math.exp(t * (drift - 0.5 * t / variance) - rate * excess)
                mass, m1, m2 = mass + height, m1 + height * t, m2 + height * t * t
                m3, m4 = m3 + height * t**3, m4 + height * t**4
                if not height > 1e-13:
                    break
        peak = y * (eta + mode) - rate - 0.5 * mode * mode / variance + observed[CONSTANT, i]
        value = peak + math.log(mass * step / (sigma * math.sqrt(2.0 * math.pi)))
        # The derivatives are posterior moments of the shift: its mean, and its central moments c2 to c4.
        m1, m2, m3, m4 = m1 / mass, m2 / mass, m3 / mass, m4 / mass
        c2, c3 = m2 - m1 * m1, m3 - 3.0 * m1 * m2 + 2.0 * m1**3
        c4 = m4 - 4.0 * m1 * m3 + 6.0 * m1 * m1 * m2 - 3.0 * m1**4
        mean = mode + m1
        square = (c2 + mean * mean) / variance
        cross = ((c3 + 2.0 * mean * c2) / variance - 2.0 * mean) / variance
        second = (c4 - c2 * c2 + 4.0 * mean * (c3 + mean * c2)) / variance**2 - 2.0 * square
        store(out, i, value, mean / variance, (c2 / variance - 1.0) / variance, square - 1.0, cross, second)


def _minus_log_factorial(y: Vector, extra: Vector) -> Vector:
    tabulated = y.max() < y.size
    values: Vector = -special.gammaln(np.arange(y.max() + 1) + 1 if tabulated else y + 1)
    return values[y.astype(np.int64)] if tabulated else values


def _log_count(y: Vector, extra: Vector) -> Vector:
    return np.log(y + 0.5)


def _draw_poisson(random: np.random.Generator, rates: Vector) -> Vector:
    return random.poisson(np.minimum(rates, 1e15)).astype(np.float64)


POISSON = Family(
    name="poisson",
    link="log",
    support="count",
    rows=_poisson_rows,
    constant=_minus_log_factorial,
    guess=_log_count,
    draw=lambda random, predictors, extra: _draw_poisson(random, np.exp(predictors[MEAN])),
)
NEGATIVE_BINOMIAL = Family(
    name="negative_binomial",
    link="log",
    support="count",
    rows=_negative_binomial_rows,
    constant=_minus_log_factorial,
    guess=_log_count,
    draw=lambda random, predictors, extra: _draw_poisson(
        random, random.gamma(np.exp(-predictors[DISPERSION]), np.exp(predictors[MEAN] + predictors[DISPERSION]))
    ),
    dispersion="alpha",
    first_dispersion=lambda spread, y: 2 * math.log(max(spread, 0.1)),
    at_zero_dispersion=POISSON,
)
POISSON_LOGNORMAL = Family(
    name="poisson_lognormal",
    link="log",
    support="count",
    rows=_poisson_lognormal_rows,
    constant=_minus_log_factorial,
    guess=_log_count,
    draw=lambda random, predictors, extra: _draw_poisson(
        random, random.lognormal(predictors[MEAN], np.exp(predictors[DISPERSION]))
    ),
    dispersion="sigma",
    first_dispersion=lambda spread, y: math.log(max(spread, 0.1)),
    at_zero_dispersion=POISSON,
    embeds_normal_linear_model=True,
)
