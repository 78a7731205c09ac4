"""What the fitter asks of a matrix X."""

from collections.abc import Callable

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.lazy import lazy
from modelpick.numerics.columns import Columns, Runs
from modelpick.numerics.products import congruent, times


class Regressors:
    """Combinations of columns, one to a row of `mixing`. A vector of values covers the data rows from `start` on.

    The columns are built only if they are used, since a least-squares fit often needs no row of them.
    """

    def __init__(self, size: int, length: int, build: Callable[[], Columns], mixing: Matrix | None = None) -> None:
        self.size, self.length, self._build, self.mixing = size, length, build, mixing

    @classmethod
    def of(cls, vectors: Matrix) -> "Regressors":
        return cls(len(vectors), vectors.shape[1], lambda: Columns(vectors))

    @lazy
    def columns(self) -> Columns:
        return self._build()

    def mixed(self, mixing: Matrix) -> "Regressors":
        """Combinations of these."""
        return Regressors(len(mixing), self.length, lambda: self.columns, self.unmixed(mixing))

    @property
    def plain(self) -> "Regressors":
        """The columns themselves."""
        return Regressors(self.columns.size, self.length, lambda: self.columns)

    def unmixed(self, coefficients: Vector) -> Vector:
        """The coefficients of the columns that give the same predictor."""
        return coefficients if self.mixing is None else times(coefficients, self.mixing)

    def from_columns(self, sums: Vector) -> Vector:
        """From sums for each of the columns, along the first axis, to those for each regressor."""
        return sums if self.mixing is None else times(self.mixing, sums)

    def add_to(self, predictor: Vector, coefficients: Vector, start: int) -> None:
        """predictor += X b."""
        self.columns.add_to(predictor, self.unmixed(coefficients), start)

    def sums(self, values: Vector, start: int) -> Vector:
        """X'v."""
        return self.from_columns(self.columns.sums(values, start))

    def sums_by_code(self, values: Vector, codes: Indices, count: int) -> Matrix:
        """X'v in each of `count` groups, one group to a column."""
        return self.from_columns(self.columns.shared_sums_by_code(values, codes.astype(np.uint32)[None], count))

    def products(self, other: "Regressors", values: Vector, start: int) -> Matrix:
        """X' diag(v) Z."""
        left, right = self.columns, other.columns
        if right.size == 1 and not right.addresses.any():  # a constant, such as a dispersion's
            return np.outer(self.sums(values, start), other.from_columns(np.ones(1)))

        def in_run(first: int, last: int) -> tuple[Matrix]:
            return (left.products(right, values[first:last], start + first),)

        (products,) = Runs(values.size, max(left.size, right.size), max(left.dummies, right.dummies)).sum(in_run)
        if other is self and self.mixing is not None:
            return congruent(self.mixing, products)
        return self.from_columns(products if other.mixing is None else times(products, other.mixing.T))

    def take(self, rows: Indices) -> "Regressors":
        taken = self.columns.take(rows)
        return Regressors(self.size, rows.size, lambda: taken, self.mixing)

    def rows(self, rows: slice | Indices) -> Matrix:
        """One row per regressor. The memory may be the regressors' own."""
        if not isinstance(rows, slice):
            return self.take(rows).rows(slice(None))
        if self.mixing is None and isinstance(self.columns.numbers, np.ndarray) and not self.columns.dummies:
            return self.columns.numbers[:, rows]
        return self.copied_rows(*rows.indices(self.length)[:2])

    def copied_rows(self, start: int, stop: int) -> Matrix:
        columns, values = self.columns, np.empty((self.size, stop - start))
        mixing = np.eye(self.size) if self.mixing is None and columns.dummies else self.mixing

        def fill(first: int, last: int) -> None:
            block = columns.block(start + first, start + last)
            if mixing is None:
                values[:, first:last] = block
                return
            np.matmul(mixing[:, : len(block)], block, out=values[:, first:last])
            for codes in columns.codes:
                values[:, first:last] += mixing.take(codes[start + first : start + last], axis=1)

        Runs(stop - start, height=2 * len(columns.numbers) + 1).each(fill)
        return values

    @lazy
    def square(self) -> Matrix:
        """A data row's sum of squares is this quadratic form in its columns."""
        assert self.mixing is not None
        return times(self.mixing.T, self.mixing, symmetric=True)

    def leverages(self, weights: Vector) -> Vector:
        """The diagonal of the hat matrix, if the regressors are orthonormal under these weights."""
        leverages = np.empty(self.length)

        def fill(start: int, stop: int) -> None:
            np.multiply(self.squares(start, stop), weights[start:stop], out=leverages[start:stop])

        Runs(self.length, height=max(len(self.columns.numbers), 1)).each(fill)
        return leverages

    def squares(self, start: int, stop: int) -> Vector:
        """Each data row's sum of squares."""
        if not len(self.columns.codes):
            if self.mixing is not None:
                return self.columns.squared_lengths(self.mixing, start, stop)
            values = self.rows(slice(start, stop))
            return np.asarray(np.einsum("ij,ij->j", values, values))
        block, codes, square = self.columns.block(start, stop), self.columns.codes[:, start:stop], self.square
        of_numbers = square[: len(block)]
        images = of_numbers[:, : len(block)] @ block + 2 * sum(of_numbers.take(factor, axis=1) for factor in codes)
        return np.asarray(np.einsum("ij,ij->j", images, block) + sum(square[a, b] for a in codes for b in codes))
