"""Densities: the normal, and the positive families, most of which allow right censoring."""

import math

import numpy as np

from modelpick.arrays import Matrix, Vector, inlined, kernel
from modelpick.families.binomial import LOG_ROOT_TWO_PI, log_normal_cdf
from modelpick.families.family import CONSTANT, DISPERSION, EXTRA, MEAN, Family, Y, store
from modelpick.numerics.gamma import stirling_remainder
from modelpick.numerics.tails import log_gamma_tail


@inlined
def _store_location_scale(
    out: Matrix, i: int, z: float, precision: float, value: float, slope: float, curve: float, event: float
) -> None:
    """For log f = value(z) - event log sigma with z = (x - eta)/sigma, where the dispersion is sigma."""
    bend = slope + z * curve
    store(out, i, value, -slope * precision, curve * precision**2, -slope * z - event, bend * precision, z * bend)


@inlined
def _normal_rows(x: Vector, observed: Matrix, predictors: Matrix, out: Matrix, logged: bool) -> None:
    log_sigma = predictors[DISPERSION, 0]
    precision = math.exp(-log_sigma)
    for i in range(out.shape[1]):
        z = (x[i] - predictors[MEAN, i]) * precision
        if observed[EXTRA, i]:
            value = -0.5 * z * z - log_sigma - LOG_ROOT_TWO_PI - (x[i] if logged else 0.0)
            _store_location_scale(out, i, z, precision, value, -z, -1.0, 1.0)
        else:
            value, slope, curve = log_normal_cdf(-z)
            _store_location_scale(out, i, z, precision, value, -slope, curve, 0.0)


@kernel
def _gaussian_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    _normal_rows(observed[Y], observed, predictors, out, False)


@kernel
def _lognormal_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    _normal_rows(observed[CONSTANT], observed, predictors, out, True)


@kernel
def _weibull_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    """With the dispersion's predictor at 0, as it is for a family without one, this is the exponential."""
    log_shape = predictors[DISPERSION, 0]
    shape = math.exp(log_shape)
    for i in range(out.shape[1]):
        event, log_y = observed[EXTRA, i], observed[CONSTANT, i]
        z = shape * (log_y - predictors[MEAN, i])
        hazard = math.exp(z)
        slope = event - hazard
        bend = slope - z * hazard
        value = event * (log_shape + z - log_y) - hazard
        store(out, i, value, -shape * slope, -shape * shape * hazard, event + z * slope, -shape * bend, z * bend)


@inlined
def _gamma_survival(shape: float, log_ratio: float) -> tuple[float, float]:
    """log S(y) and its derivative in eta, where log_ratio = log y - eta."""
    x = shape * math.exp(log_ratio)
    log_tail = log_gamma_tail(shape, x)
    return log_tail, math.exp(shape * (math.log(shape) + log_ratio) - x - math.lgamma(shape) - log_tail)


@kernel
def _gamma_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    log_shape = predictors[DISPERSION, 0]
    shape = math.exp(log_shape)
    remainder, remainder_slope, remainder_curve = stirling_remainder(shape)
    step = 4e-3
    for i in range(out.shape[1]):
        log_y = observed[CONSTANT, i]
        log_ratio = log_y - predictors[MEAN, i]
        excess = shape * math.expm1(log_ratio)
        if observed[EXTRA, i]:
            core = shape * log_ratio - excess
            value = core + 0.5 * log_shape - LOG_ROOT_TWO_PI - remainder - log_y
            store(out, i, value, excess, -excess - shape, core + 0.5 - remainder_slope, excess, core - remainder_curve)
            continue
        # The incomplete gamma function has no closed derivative in its shape: five-point differences.
        value, slope = _gamma_survival(shape, log_ratio)
        first, cross, second = 0.0, 0.0, -30.0 * value
        for steps, odd, even in ((-2.0, 1.0, -1.0), (-1.0, -8.0, 16.0), (1.0, 8.0, 16.0), (2.0, -1.0, -1.0)):
            near_value, near_slope = _gamma_survival(shape * math.exp(steps * step), log_ratio)
            first, cross, second = first + odd * near_value, cross + odd * near_slope, second + even * near_value
        span = 12.0 * step
        store(out, i, value, slope, slope * (excess - slope), first / span, cross / span, second / (span * step))


@kernel
def _inverse_gaussian_rows(observed: Matrix, predictors: Matrix, out: Matrix) -> None:
    log_phi = predictors[DISPERSION, 0]
    phi = math.exp(log_phi)
    for i in range(out.shape[1]):
        log_y, precision = observed[CONSTANT, i], 1.0 / (phi * observed[Y, i])
        excess = math.expm1(log_y - predictors[MEAN, i])
        half_square, slope = 0.5 * precision * excess * excess, precision * excess * (1.0 + excess)
        value = -half_square - 0.5 * log_phi - 1.5 * log_y - LOG_ROOT_TWO_PI
        curve = -precision * (1.0 + excess) * (1.0 + 2.0 * excess)
        store(out, i, value, slope, curve, half_square - 0.5, -slope, -half_square)


def _log(y: Vector, event: Vector) -> Vector:
    return np.log(y)


def _draw_weibull(random: np.random.Generator, predictors: Matrix, event: Vector) -> Vector:
    draws: Vector = np.exp(predictors[MEAN]) * random.weibull(np.exp(predictors[DISPERSION]))
    return draws


GAUSSIAN = Family(
    name="gaussian",
    link="identity",
    support="real",
    rows=_gaussian_rows,
    constant=lambda y, event: y,
    guess=lambda y, event: y,
    draw=lambda random, predictors, event: random.normal(predictors[MEAN], np.exp(predictors[DISPERSION])),
    dispersion="sigma",
    first_dispersion=lambda spread, y: math.log(spread),
    least_squares=True,
    embeds_normal_linear_model=True,
)
LOGNORMAL = Family(
    name="lognormal",
    link="log",
    support="positive",
    rows=_lognormal_rows,
    constant=_log,
    guess=_log,
    draw=lambda random, predictors, event: np.exp(GAUSSIAN.draw(random, predictors, event)),
    dispersion="sigma",
    first_dispersion=lambda spread, y: math.log(spread),
    extra="event",
    least_squares=True,
    embeds_normal_linear_model=True,
)
EXPONENTIAL = Family(
    name="exponential",
    link="log",
    support="positive",
    rows=_weibull_rows,
    constant=_log,
    guess=_log,
    draw=_draw_weibull,
    extra="event",
)
WEIBULL = Family(
    name="weibull",
    link="log",
    support="positive",
    rows=_weibull_rows,
    constant=_log,
    guess=_log,
    draw=_draw_weibull,
    dispersion="shape",
    first_dispersion=lambda spread, y: -math.log(spread),
    extra="event",
    at_unit_dispersion=EXPONENTIAL,
)
GAMMA = Family(
    name="gamma",
    link="log",
    support="positive",
    rows=_gamma_rows,
    constant=_log,
    guess=_log,
    draw=lambda random, predictors, event: random.gamma(
        np.exp(predictors[DISPERSION]), np.exp(predictors[MEAN] - predictors[DISPERSION])
    ),
    dispersion="shape",
    first_dispersion=lambda spread, y: -2 * math.log(spread),
    extra="event",
    at_unit_dispersion=EXPONENTIAL,
)
INVERSE_GAUSSIAN = Family(
    name="inverse_gaussian",
    link="log",
    support="positive",
    rows=_inverse_gaussian_rows,
    constant=_log,
    guess=_log,
    draw=lambda random, predictors, event: random.wald(np.exp(predictors[MEAN]), np.exp(-predictors[DISPERSION])),
    dispersion="phi",
    several_peaks=True,
    first_dispersion=lambda spread, y: 2 * math.log(spread) + math.log(np.mean(1 / y)),
)
