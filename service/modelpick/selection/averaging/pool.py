"""Coefficients pooled over models by their weights, with Burnham and Anderson's revised standard errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Masks, Matrix, Vector, kernel
from modelpick.fitting.least_squares import Estimates
from modelpick.selection.scorer import Batch

_NEGLIGIBLE_SHARE = 1e-6  # of the weight; models with less do not make an average infinite


@kernel
def _moments(masks: Masks, values: Matrix, std_errors: Matrix, weights: Vector) -> tuple[Vector, Matrix]:
    """The fields of a Pool. Squares are taken in units of the largest entry, so that none overflows."""
    inclusion, moments = np.zeros(masks.shape[1]), np.zeros((6, values.shape[1]))
    counts, totals, infinite, means, spreads, sizes = (
        moments[0], moments[1], moments[2], moments[3], moments[4], moments[5],
    )  # fmt: skip
    for model, weight in enumerate(weights):
        mask, row, errors = masks[model], values[model], std_errors[model]
        for term in range(mask.size):
            inclusion[term] += weight * mask[term]
        for j in range(row.size):
            size = abs(row[j])
            finite = size < np.inf
            counts[j] += 1.0 if finite else 0.0
            totals[j] += weight if finite else 0.0
            infinite[j] += weight if size == np.inf else 0.0
            means[j] += weight * row[j] if finite else 0.0
            size += errors[j]
            sizes[j] = size if size > sizes[j] else sizes[j]
    means /= totals
    scales = 1.0 / sizes
    for model, weight in enumerate(weights):
        row, errors = values[model], std_errors[model]
        for j in range(row.size):
            square = ((row[j] - means[j]) * scales[j]) ** 2 + (errors[j] * scales[j]) ** 2
            spreads[j] += weight * square if abs(row[j]) < np.inf and weight > 0.0 else 0.0
    spreads[:] = np.sqrt(spreads / totals) * sizes
    return inclusion, moments[:5]


def _mixed(weights: Matrix, means: Matrix, spreads: Matrix) -> Estimates:
    """Of groups of models, one in each row."""
    shares = weights / weights.sum(axis=0)
    mean = (shares * np.where(weights > 0, means, 0)).sum(axis=0)
    deviations = np.where(weights > 0, np.hypot(spreads, means - mean), 0)
    return Estimates(mean, np.hypot.reduce(np.sqrt(shares) * deviations, axis=0, initial=0))


class Pool(NamedTuple):
    """Sums over some models. All but the first two have an entry for each coefficient."""

    weight: float
    inclusion: Vector
    """The weight of the models that hold each term."""
    counts: Vector
    """The models in which it is finite."""
    weights: Vector
    """Their weight."""
    infinite: Vector
    """The weight of the models in which it is infinite."""
    means: Vector
    spreads: Vector

    @classmethod
    def of(cls, masks: Masks, batch: Batch, weights: Vector) -> "Pool":
        inclusion, moments = _moments(masks, batch.values, batch.std_errors, weights)
        return cls(float(weights.sum()), inclusion, *moments)

    @classmethod
    def merged(cls, pools: Sequence["Pool"]) -> "Pool":
        weight, inclusion, counts, weights, infinite, means, spreads = map(np.array, zip(*pools, strict=True))
        mixed = _mixed(weights, means, spreads)
        inclusion, counts, weights, infinite = (part.sum(axis=0) for part in (inclusion, counts, weights, infinite))
        return cls(float(weight.sum()), inclusion, counts, weights, infinite, mixed.values, mixed.std_errors)

    @property
    def unbounded(self) -> Masks:
        """The coefficients whose average is infinite."""
        return self.infinite > _NEGLIGIBLE_SHARE * self.weight

    def conditional(self) -> Estimates:
        known = self.infinite <= _NEGLIGIBLE_SHARE * self.weights
        return Estimates(*np.where(known, [self.means, self.spreads], np.nan))

    def full(self) -> Estimates:
        """With 0 for a coefficient that a model lacks."""
        zeros, lacking = np.zeros(self.means.size), np.maximum(self.weight - self.weights, 0)
        mixed = _mixed(
            np.array([self.weights, lacking]), np.array([self.means, zeros]), np.array([self.spreads, zeros])
        )
        return Estimates(*np.where((self.counts > 0) & ~self.unbounded, [mixed.values, mixed.std_errors], np.nan))
