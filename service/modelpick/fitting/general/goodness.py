"""How well a fit accounts for its data: Pearson's statistic, the deviance, and the zeros of a count.

Each takes the fit's predictors as a function, since for most families it returns before it needs them.
"""

import math
from collections.abc import Callable

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.families.counts import POISSON
from modelpick.families.family import Family
from modelpick.families.supports import COUNTS
from modelpick.fitting.fit import Coefficients, Zeros
from modelpick.fitting.general.likelihood import Likelihood
from modelpick.fitting.model import Model
from modelpick.fitting.newton import Peak
from modelpick.numerics.columns import Runs
from modelpick.numerics.factorise import row_blocks
from modelpick.numerics.jets import VALUE

_BLOCK_ROWS = 8192


def _log_densities(family: Family, y: Vector, predictors: Matrix, extra: Vector) -> Vector:
    values = np.empty(y.size)
    for start, stop in row_blocks(y.size, _BLOCK_ROWS):
        run = slice(start, stop)
        values[run] = family.density(y[run], extra[run])(np.ascontiguousarray(predictors[:, run]))[VALUE]
    return values


def pearson_statistic(model: Model, peak: Peak[Likelihood], predictors: Callable[[], Matrix]) -> float:
    mean, variance, seen, weights = model.family.mean, model.family.variance, model.observations, model.sample.weights
    if variance is None or mean is None or not seen.plain:
        return math.nan
    if model.family.link in ("logit", "log"):  # the link is canonical, so a row's slope is its residual
        return peak.likelihood.total(peak.point.theta, lambda jet: jet[1] * jet[1] / np.maximum(-jet[2], 1e-300))
    fitted = predictors()

    def in_run(start: int, stop: int) -> tuple[float]:
        y, trials, at = seen.y[start:stop], seen.extra[start:stop], fitted[:, start:stop]
        errors, variances = y - trials * mean(at, trials), variance(at, trials)
        return (float(weights[start:stop] @ np.where(variances > 0, errors**2 / variances, 0)),)

    return Runs(weights.size).sum(in_run)[0]


def zeros_of(model: Model, peak: Peak[Likelihood], predictors: Callable[[], Matrix]) -> Zeros | None:
    seen, weights = model.observations, model.sample.weights
    if model.family.support is not COUNTS or not seen.plain or seen.fractional:
        return None
    if (reached := peak.likelihood.family) is POISSON:  # a row's curvature is minus its mean
        expected = peak.likelihood.total(peak.point.theta, lambda jet: np.exp(jet[2]))
    else:
        expected = float(weights @ np.exp(_log_densities(reached, np.zeros(seen.y.size), predictors(), seen.extra)))
    return Zeros(round(weights @ (seen.y == 0)), expected)


def deviance(
    model: Model, peak: Peak[Likelihood], predictors: Callable[[], Matrix], coefficients: Callable[[int], Coefficients]
) -> float:
    """Unscaled, as R's glm has it: a dispersion that the variance is in proportion to is taken out. NaN if none."""
    family, seen = peak.likelihood.family, model.observations
    if model.family.saturated is None or family.saturated is None or not seen.plain or "dispersion" in model.designs:
        return math.nan
    y, extra, weights = seen.y, seen.extra, model.sample.weights
    others = predictors()[1:] if len(family.parameters) > 1 else np.empty((0, y.size))
    if family.discrete and not seen.fractional and y.max() < y.size and extra.min() == extra.max():
        weights = np.bincount(y.astype(np.int64), weights).astype(np.float64)  # each count is evaluated once
        y, extra, others = np.arange(float(weights.size)), extra[: weights.size], others[:, : weights.size]
    best = weights @ _log_densities(family, y, np.vstack([family.saturated(y, extra), others]), extra)
    scaled = max(2 * float(best - peak.value), 0.0)
    if not (family.takes_precisions and family.dispersion):
        return scaled
    return float(scaled * np.exp(2 * coefficients(family.index["dispersion"]).values[0] / family.dispersion.power))
