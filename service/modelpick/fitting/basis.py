"""An orthonormal basis of a design's columns, so that no fit depends on their units or offsets."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector, kernel
from modelpick.budget import reserve_cells
from modelpick.lazy import lazy
from modelpick.numerics.factorise import Factor, factorise, inverse_of_lower, row_blocks, standardised_rows
from modelpick.numerics.orthogonal import dot, subtract

_BLAS_FROM = 1000  # products of columns; below it our own loop is the faster
_CACHED_CELLS = 60_000


class Regressors(Protocol):
    """What the fitter asks of a matrix X. A vector of values covers the data rows from `start` on."""

    @property
    def size(self) -> int: ...

    def add_to(self, predictor: Vector, coefficients: Vector, start: int) -> None:
        """predictor += X b."""

    def sums(self, values: Vector, start: int) -> Vector:
        """X'v."""

    def products(self, other: "Regressors", values: Vector, start: int) -> Matrix:
        """X' diag(v) Z."""

    def rows(self, rows: slice | Indices) -> Matrix:
        """One row per regressor."""


@kernel
def _add_to(vectors: Matrix, predictor: Vector, coefficients: Vector, start: int) -> None:
    for j in range(len(vectors)):
        subtract(predictor, -coefficients[j], vectors[j, start:])


@kernel
def _sums(vectors: Matrix, values: Vector, start: int) -> Vector:
    sums = np.empty(len(vectors))
    for j in range(len(vectors)):
        sums[j] = dot(values, vectors[j, start:])
    return sums


@kernel
def _products(left: Matrix, right: Matrix, symmetric: bool, values: Vector, start: int) -> Matrix:
    products, weighted = np.empty((len(left), len(right))), np.empty(values.size)
    for a in range(len(left)):
        own = left[a, start:]
        for i in range(values.size):
            weighted[i] = values[i] * own[i]
        for b in range(a + 1 if symmetric else len(right)):
            products[a, b] = dot(weighted, right[b, start:])
            if symmetric:
                products[b, a] = products[a, b]
    return products


class Dense:
    """Regressors that are built only if they are used, since a least-squares fit often needs no row of them."""

    def __init__(self, size: int, build: Callable[[], Matrix]) -> None:
        self.size, self._build = size, build

    @classmethod
    def of(cls, vectors: Matrix) -> "Dense":
        return cls(len(vectors), lambda: vectors)

    @lazy
    def vectors(self) -> Matrix:
        return self._build()

    def add_to(self, predictor: Vector, coefficients: Vector, start: int) -> None:
        _add_to(self.vectors, predictor, coefficients, start)

    def sums(self, values: Vector, start: int) -> Vector:
        return _sums(self.vectors, values, start)

    def products(self, other: Regressors, values: Vector, start: int) -> Matrix:
        if isinstance(other, Dense) and self.size * other.size < _BLAS_FROM:
            return _products(self.vectors, other.vectors, other is self, values, start)
        total = np.zeros((self.size, other.size))
        for first, last in row_blocks(values.size, max(256, _CACHED_CELLS // (self.size + 1))):
            rows = slice(start + first, start + last)
            total += (self.rows(rows) * values[first:last]) @ other.rows(rows).T
        return total

    def rows(self, rows: slice | Indices) -> Matrix:
        return self.vectors[:, rows] if isinstance(rows, slice) else self.vectors.take(rows, axis=1)


@dataclass(frozen=True)
class Basis:
    regressors: Regressors
    """Orthogonal under the weights, each with a mean square of 1. With an intercept, the first is constant."""
    kept: Indices
    """The places, among the columns that it was made from, of those that are not aliased."""
    to_coefficients: Matrix
    """From coefficients of the regressors to those of the kept columns."""

    @classmethod
    def constant(cls, rows: int) -> "Basis":
        return cls(Dense(1, lambda: np.ones((1, rows))), np.zeros(1, np.int64), np.ones((1, 1)))

    @property
    def vectors(self) -> Matrix:
        return self.regressors.rows(slice(None))

    def without_constant(self) -> "Basis":
        """The others are centred, so they still imply an intercept."""
        regressors = Dense(self.regressors.size - 1, lambda: self.vectors[1:])
        return replace(self, regressors=regressors, to_coefficients=self.to_coefficients[:, 1:])


class Span:
    """A design's columns, factorised once for the bases of all their subsets."""

    def __init__(self, columns: Matrix, weights: Vector, intercept: bool, factor: Factor | None = None) -> None:
        """`factor` may have further columns after these."""
        self._columns, self._total = columns, float(weights.sum())
        self.factor = factor or factorise([columns], weights, intercept=intercept)

    def basis(self, columns: Indices | None = None) -> Basis:
        """Of some columns, the intercept among them; by default of all."""
        columns = np.arange(len(self._columns)) if columns is None else columns
        kept, _, triangle = self.factor.subset(columns)
        return self.basis_from(columns, kept, triangle)

    def basis_from(self, columns: Indices, kept: Indices, triangle: Matrix) -> Basis:
        factor, mixing = self.factor, math.sqrt(self._total) * inverse_of_lower(triangle)

        def build() -> Matrix:
            count, rows = self._columns.shape
            reserve_cells(kept.size * rows, "a model's columns")
            vectors = np.empty((kept.size, rows))
            for start, stop in row_blocks(rows, max(200, _CACHED_CELLS // max(count, 15))):
                block = standardised_rows([self._columns], factor.centres[:count], factor.scales, start, stop)
                np.matmul(mixing, block if kept.size == count else block[kept], out=vectors[:, start:stop])
            return vectors

        return Basis(Dense(kept.size, build), np.searchsorted(columns, kept), factor.in_own_units(kept, mixing.T))
