"""How well a fit accounts for its data: the deviance, and the zeros of a count."""

import math
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.families.family import Family
from modelpick.families.supports import COUNTS
from modelpick.fitting.fit import Fit
from modelpick.numerics.factorise import row_blocks
from modelpick.numerics.jets import VALUE

_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Zeros:
    """How well a count model accounts for the zeros."""

    observed: int
    """The zeros in the data."""
    expected: float
    """The zeros that the fitted model expects."""


def _log_densities(family: Family, y: Vector, predictors: Matrix, extra: Vector) -> Vector:
    values = np.empty(y.size)
    for start, stop in row_blocks(y.size, _BLOCK_ROWS):
        own = slice(start, stop)
        values[own] = family.density(y[own], extra[own])(np.ascontiguousarray(predictors[:, own]))[VALUE]
    return values


def zeros_of(fit: Fit) -> Zeros | None:
    seen, weights = fit.model.observations, fit.model.sample.weights
    if fit.model.family.support is not COUNTS or not seen.plain:
        return None
    chances = np.exp(_log_densities(fit.peak.likelihood.family, np.zeros(seen.y.size), fit.predictors, seen.extra))
    return Zeros(round(weights @ (seen.y == 0)), float(weights @ chances))


def deviance(fit: Fit) -> float:
    """Unscaled, as R's glm has it: a dispersion that the variance is in proportion to is taken out. NaN if none."""
    model, family, seen = fit.model, fit.peak.likelihood.family, fit.model.observations
    if model.linear:
        return fit.rss
    if model.family.saturated is None or family.saturated is None or not seen.plain or "dispersion" in model.designs:
        return math.nan
    y, extra, weights = seen.y, seen.extra, model.sample.weights
    others = fit.predictors[1:] if len(family.parameters) > 1 else np.empty((0, y.size))
    if family.discrete and y.max() < y.size and extra.min() == extra.max():  # each count is evaluated once
        weights = np.bincount(y.astype(np.int64), weights).astype(np.float64)
        y, extra, others = np.arange(float(weights.size)), extra[: weights.size], others[:, : weights.size]
    best = weights @ _log_densities(family, y, np.vstack([family.saturated(y, extra), others]), extra)
    scaled = max(2 * float(best - fit.peak.value), 0.0)
    if not (family.takes_precisions and family.dispersion):
        return scaled
    predictor = fit.reached_coefficients(family.index["dispersion"]).values[0]
    return float(scaled * np.exp(2 * predictor / family.dispersion.power))
