"""The gamma and its relatives: the generalised gamma and the inverse Gaussian."""

import math
from functools import partial

import numpy as np
from scipy import special

from modelpick.arrays import Matrix, Vector, kernel
from modelpick.families.family import Evaluate, Family, Restriction, differentiated, mean_with, scale, store
from modelpick.families.links import LOG
from modelpick.families.location_scale import EXPONENTIAL, log_of
from modelpick.families.supports import POSITIVE
from modelpick.numerics.incomplete import log_gamma_tail
from modelpick.numerics.jets import Jet, exp, log_complement, log_sum
from modelpick.numerics.special import LOG_ROOT_TWO_PI, log_phi, stirling_remainder


@kernel
def _gamma_rows(log_y: Vector, predictors: Matrix) -> Matrix:
    out = np.empty((6, log_y.size))
    log_shape = shape = remainder = remainder_slope = remainder_curve = math.nan
    for i in range(log_y.size):
        if predictors[1, i] != log_shape:
            log_shape, shape = predictors[1, i], math.exp(predictors[1, i])
            remainder, remainder_slope, remainder_curve = stirling_remainder(shape)
        log_ratio = log_y[i] - predictors[0, i]
        excess = shape * math.expm1(log_ratio)
        core = shape * log_ratio - excess
        value = core + 0.5 * log_shape - LOG_ROOT_TWO_PI - remainder - log_y[i]
        store(out, i, value, excess, -excess - shape, core + 0.5 - remainder_slope, excess, core - remainder_curve)
    return out


def _gamma_tail(y: Vector, extra: Vector, upper: bool) -> Evaluate:
    log_y = np.log(y)
    return differentiated(
        lambda eta, log_shape: log_gamma_tail(exp(-0.5 * log_shape), (log_y - eta) * exp(0.5 * log_shape), upper)
    )


@kernel
def _inverse_gaussian_rows(y: Vector, log_y: Vector, predictors: Matrix) -> Matrix:
    out = np.empty((6, y.size))
    log_phi = phi = math.nan
    for i in range(y.size):
        if predictors[1, i] != log_phi:
            log_phi, phi = predictors[1, i], math.exp(predictors[1, i])
        precision, excess = 1.0 / (phi * y[i]), math.expm1(log_y[i] - predictors[0, i])
        half_square, slope = 0.5 * precision * excess * excess, precision * excess * (1.0 + excess)
        value = -half_square - 0.5 * log_phi - 1.5 * log_y[i] - LOG_ROOT_TWO_PI
        curve = -precision * (1.0 + excess) * (1.0 + 2.0 * excess)
        store(out, i, value, slope, curve, half_square - 0.5, -slope, -half_square)
    return out


def _inverse_gaussian_tail(y: Vector, extra: Vector, upper: bool) -> Evaluate:
    def formula(eta: Jet, log_dispersion: Jet) -> Jet:
        root, ratio = exp(-0.5 * (log_dispersion + np.log(y))), exp(np.log(y) - eta)
        direct = log_phi(root * (1.0 - ratio if upper else ratio - 1.0))
        reflected = 2.0 * exp(-log_dispersion - eta) + log_phi(-root * (ratio + 1.0))
        return direct + log_complement(reflected - direct) if upper else log_sum(direct, reflected)

    return differentiated(formula)


def exp_of_first(predictors: Matrix, extra: Vector) -> Vector:
    return np.asarray(np.exp(predictors[0]))


GAMMA = Family(
    name="gamma",
    parameters=(mean_with(LOG), scale("shape", -2)),
    support=POSITIVE,
    density=lambda y, extra: partial(_gamma_rows, np.log(y)),
    tail=_gamma_tail,
    survival=lambda y, eta, extra: special.gammaincc(np.exp(eta[1]), y * np.exp(eta[1] - eta[0])),
    quantile=lambda p, eta, extra: special.gammaincinv(np.exp(eta[1]), p) * np.exp(eta[0] - eta[1]),
    mean=exp_of_first,
    draw=lambda random, eta, extra: random.gamma(np.exp(eta[1]), np.exp(eta[0] - eta[1])),
    guess=log_of,
    saturated=log_of,
    restrictions=(Restriction(EXPONENTIAL),),
    takes_precisions=True,
)
INVERSE_GAUSSIAN = Family(
    name="inverse_gaussian",
    parameters=(mean_with(LOG), scale("phi", 2, lambda rough: math.log(rough.spread**2 * np.mean(1 / rough.y)))),
    support=POSITIVE,
    density=lambda y, extra: partial(_inverse_gaussian_rows, y, np.log(y)),
    tail=_inverse_gaussian_tail,
    mean=exp_of_first,
    draw=lambda random, predictors, extra: random.wald(np.exp(predictors[0]), np.exp(-predictors[1])),
    guess=log_of,
    saturated=log_of,
    several_peaks=True,
    takes_precisions=True,
)
