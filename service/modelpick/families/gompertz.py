"""A hazard that grows or falls exponentially. If it falls, some never fail, and the density is not renormalised."""

import numpy as np
from scipy import special

from modelpick.arrays import Matrix, Vector
from modelpick.families.family import Evaluate, Family, Parameter, Restriction, Start, differentiated, mean_with
from modelpick.families.links import IDENTITY, LOG
from modelpick.families.location_scale import EXPONENTIAL
from modelpick.families.supports import POSITIVE
from modelpick.numerics.jets import Jet, exp, log_complement
from modelpick.numerics.special import exprel

_ASYMPTOTIC_FROM = 500.0  # e^x overflows not far beyond


def _log_survival(y: Vector, log_rate: Jet, shape: Jet) -> Jet:
    return exp(log_rate) * exprel(shape * y) * -y


def _density(y: Vector, extra: Vector) -> Evaluate:
    return differentiated(lambda log_rate, shape: log_rate + shape * y + _log_survival(y, log_rate, shape))


def _tail(y: Vector, extra: Vector, upper: bool) -> Evaluate:
    if upper:
        return differentiated(lambda log_rate, shape: _log_survival(y, log_rate, shape))
    return differentiated(lambda log_rate, shape: log_complement(_log_survival(y, log_rate, shape)))


def _quantile(p: Vector, predictors: Matrix, extra: Vector) -> Vector:
    at_constant_hazard, shape = -np.log1p(-p) * np.exp(-predictors[0]), predictors[1]
    stretched = np.log1p(np.maximum(shape * at_constant_hazard, -1)) / shape
    return np.asarray(np.where(shape == 0, at_constant_hazard, stretched))


def _mean(predictors: Matrix, extra: Vector) -> Vector:
    rate, shape = np.exp(predictors[0]), predictors[1]
    ratio = rate / abs(shape)
    series = np.polyval([24, -6, 2, -1, 1], 1 / ratio) / rate
    return np.where(
        shape < 0, np.inf, np.where(ratio < _ASYMPTOTIC_FROM, np.exp(ratio) * special.exp1(ratio) / shape, series)
    )


GOMPERTZ = Family(
    name="gompertz",
    parameters=(
        mean_with(LOG, "rate", power=-1),
        Parameter("shape", "constant", IDENTITY, lambda rough: 0.0, unit=lambda y: 1 / y.mean(), at_infinity="no_fit"),
    ),
    support=POSITIVE,
    density=_density,
    tail=_tail,
    quantile=_quantile,
    mean=_mean,
    guess=lambda y, extra: -np.log(y),
    restrictions=(Restriction(EXPONENTIAL),),
    starts=lambda climb: [Start(EXPONENTIAL)],
)
