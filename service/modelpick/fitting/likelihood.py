"""A family's log-likelihood on given data, with its gradient and Hessian.

Coefficients refer to an orthonormal basis of the design, so nothing here depends on the columns' units or offsets.
The parameters come in this order: the mean's, the log dispersion if any, the zero part's.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector, inlined, kernel
from modelpick.budget import checkpoint
from modelpick.families.family import DISPERSION, EXTRA, FIRST, MEAN, OUTPUTS, SECOND, VALUE, ZERO, Family, Y
from modelpick.fitting.least_squares import inverse_of_lower
from modelpick.lazy import lazy
from modelpick.numerics.factorise import factorise, row_blocks, standardised_rows
from modelpick.numerics.orthogonal import dot, subtract


@dataclass(frozen=True)
class Basis:
    vectors: Matrix
    """Orthogonal under the weights, each with a mean square of 1."""
    kept: Indices
    """The design columns that are not aliased."""
    to_coefficients: Matrix
    """From coefficients of the vectors to those of the kept columns."""

    @classmethod
    def of(cls, columns: Matrix, weights: Vector, intercept: bool) -> "Basis":
        factor = factorise([columns], weights, intercept=intercept)
        kept = factor.independent
        mixing = math.sqrt(weights.sum()) * inverse_of_lower(factor.coordinates[kept])
        vectors = np.empty((kept.size, weights.size))
        for start, stop in row_blocks(weights.size, _block_rows(kept.size)):
            block = standardised_rows([columns], factor.centres, factor.scales, start, stop)
            np.matmul(mixing, block if kept.size == len(block) else block[kept], out=vectors[:, start:stop])
        return cls(vectors, kept, factor.in_own_units(kept, mixing.T))


def _block_rows(columns: int) -> int:
    """Few enough rows to stay in cache."""
    return max(200, 60_000 // max(columns, 15))


@kernel
def _predict(mean: Matrix, zero: Matrix, offsets: Matrix, theta: Vector, start: int, stop: int) -> Matrix:
    predictors = np.empty((3, stop - start))
    predictors[MEAN], predictors[ZERO] = offsets[0, start:stop], offsets[1, start:stop]
    predictors[DISPERSION] = theta[len(mean)] if theta.size > len(mean) + len(zero) else 0.0
    for j in range(len(mean)):
        subtract(predictors[MEAN], -theta[j], mean[j, start:])
    for j in range(len(zero)):
        subtract(predictors[ZERO], -theta[theta.size - len(zero) + j], zero[j, start:])
    return predictors


@inlined
def _regressor(mean: Matrix, zero: Matrix, ones: Vector, count: int, j: int, start: int) -> tuple[Vector, int]:
    if j < len(mean):
        return mean[j, start:], MEAN
    if j < count - len(zero):
        return ones, DISPERSION
    return zero[j - count + len(zero), start:], ZERO


@kernel
def _accumulate(
    out: Matrix, mean: Matrix, zero: Matrix, weights: Vector, start: int, gradient: Vector, hessian: Matrix
) -> float:
    rows, count = out.shape[1], gradient.size
    ones, weighted, curved, weights = np.ones(rows), np.empty(rows), np.empty(rows), weights[start:]
    for a in range(count):
        left, left_part = _regressor(mean, zero, ones, count, a, start)
        for i in range(rows):
            weighted[i] = weights[i] * left[i]
        gradient[a] += dot(weighted, out[FIRST + left_part])
        current_part = -1
        for b in range(a + 1):
            right, right_part = _regressor(mean, zero, ones, count, b, start)
            if right_part != current_part:
                current_part, second = right_part, out[SECOND[left_part, right_part]]
                for i in range(rows):
                    curved[i] = weighted[i] * second[i]
            hessian[a, b] += dot(curved, right)
            hessian[b, a] = hessian[a, b]
    return dot(out[VALUE], weights)


class Point(NamedTuple):
    theta: Vector
    value: float
    gradient: Vector
    hessian: Matrix


@dataclass(frozen=True)
class Likelihood:
    family: Family
    observed: Matrix
    weights: Vector
    mean_basis: Matrix
    zero_basis: Matrix
    """No rows unless the family has a zero part."""
    offsets: Matrix
    """The mean's and the zero part's."""

    @property
    def size(self) -> int:
        return len(self.mean_basis) + (self.family.dispersion is not None) + len(self.zero_basis)

    @lazy
    def n(self) -> float:
        return float(self.weights.sum())

    @lazy
    def _blocks(self) -> list[tuple[int, int, Matrix]]:
        blocks = row_blocks(self.weights.size, _block_rows(self.size))
        return [(start, stop, np.ascontiguousarray(self.observed[:, start:stop])) for start, stop in blocks]

    def under(self, family: Family) -> "Likelihood":
        return replace(self, family=family, zero_basis=self.zero_basis[: None if family.zero_part else 0])

    def with_response(self, y: Vector) -> "Likelihood":
        return replace(self, observed=observe(self.family, y, self.observed[EXTRA]))

    def at_rows(self, rows: Indices, weights: Vector) -> "Likelihood":
        parts = (self.observed, self.mean_basis, self.zero_basis, self.offsets)
        observed, mean, zero, offsets = (part.take(rows, axis=1) for part in parts)
        return Likelihood(self.family, observed, weights, mean, zero, offsets)

    def guesses(self) -> Vector:
        guesses: Vector = self.family.guess(self.observed[Y], self.observed[EXTRA]) - self.offsets[0]
        return guesses

    def predictors(self, theta: Vector) -> Matrix:
        return _predict(self.mean_basis, self.zero_basis, self.offsets, theta, 0, self.weights.size)

    def _outputs(self, theta: Vector) -> Iterator[tuple[int, Matrix]]:
        for start, stop, observed in self._blocks:
            checkpoint()
            out = np.empty((OUTPUTS, stop - start))
            self.family.rows(
                observed, _predict(self.mean_basis, self.zero_basis, self.offsets, theta, start, stop), out
            )
            yield start, out

    def at(self, theta: Vector) -> Point:
        value, gradient, hessian = 0.0, np.zeros(theta.size), np.zeros((theta.size, theta.size))
        for start, out in self._outputs(theta):
            value += _accumulate(out, self.mean_basis, self.zero_basis, self.weights, start, gradient, hessian)
        return Point(theta, value, gradient, hessian)

    def outputs(self, theta: Vector) -> Matrix:
        """The family's `out` for every row."""
        used = OUTPUTS if self.family.zero_part else SECOND[DISPERSION, DISPERSION] + 1
        outputs = np.empty((used, self.weights.size))
        for start, out in self._outputs(theta):
            outputs[:, start : start + out.shape[1]] = out[:used]
        return outputs

    def scores(self, outputs: Matrix, rows: slice = slice(None)) -> Matrix:
        slopes, means = outputs[FIRST : FIRST + 3, rows], len(self.mean_basis)
        scores = np.empty((self.size, slopes.shape[1]))
        np.multiply(self.mean_basis[:, rows], slopes[MEAN], out=scores[:means])
        np.multiply(self.zero_basis[:, rows], slopes[ZERO], out=scores[self.size - len(self.zero_basis) :])
        if self.family.dispersion:
            scores[means] = slopes[DISPERSION]
        return scores


def observe(family: Family, y: Vector, extra: Vector) -> Matrix:
    return np.array([y, extra, family.constant(y, extra)])
