"""The columns of several linear predictors side by side, so that a step of Newton's method takes two kernel calls."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector, kernel
from modelpick.numerics.columns import NO_CODES, Codes, Columns, add_combination, column_products, column_sums
from modelpick.numerics.jets import VALUE, first, first_row, second

_WIDE = 400  # columns; the products of more would take too long between two checkpoints


@kernel
def _predict(
    addresses: Indices, centres: Vector, codes: Codes, ends: Indices, theta: Vector, start: int, stop: int
) -> Matrix:
    predictors = np.zeros((ends.size // 2, stop - start))
    for a in range(len(predictors)):
        entries = slice(ends[2 * a], ends[2 * a + 1])
        add_combination(addresses[entries], centres[entries], codes, theta[entries], start, predictors[a])
    return predictors


@kernel
def _accumulate(
    addresses: Indices,
    centres: Vector,
    codes: Codes,
    ends: Indices,
    jet: Matrix,
    weights: Vector,
    outer: bool,
    start: int,
) -> tuple[float, Vector, Matrix]:
    gradient, products, total = np.zeros(addresses.size), np.empty((addresses.size, addresses.size)), 0.0
    values, slopes, sizes = np.empty(jet.shape[1]), np.empty(jet.shape[1]), weights[start:]
    for i in range(values.size):
        total += sizes[i] * jet[VALUE, i]
    for a in range(ends.size // 2):
        entries, row = slice(ends[2 * a], ends[2 * a + 1]), first_row(a)
        for i in range(values.size):
            slopes[i] = sizes[i] * jet[row, i]
        for b in range(a + 1):
            other = slice(ends[2 * b], ends[2 * b + 1])
            u, v = (slopes, jet[first_row(b)]) if outer else (sizes, jet[row + 1 + b])
            for i in range(values.size):
                values[i] = u[i] * v[i]
            right, shifts = addresses[other], centres[other]
            if entries.stop - entries.start == 1 and addresses[entries.start] == 0:  # a constant needs only sums
                block = column_sums(right, shifts, codes, right.size, values, start).reshape(1, right.size)
                sums = np.full(1, slopes.sum() if a == b else 0.0)
            else:
                left = addresses[entries], centres[entries]
                block, sums = column_products(*left, right, shifts, a == b, values, slopes, start)
            for j in range(entries.start, entries.stop):
                gradient[j] = sums[j - entries.start]
                for k in range(other.start, other.stop):
                    products[j, k] = products[k, j] = block[j - entries.start, k - other.start]
    return total, gradient, products


class Stack:
    """A predictor with dummies or very many columns is left out of the kernels, and worked on by itself."""

    def __init__(self, parts: Sequence[Columns]) -> None:
        edges = list(accumulate((part.size for part in parts), initial=0))
        self.parts, self.slices, self.size = parts, list(map(slice, edges, edges[1:])), edges[-1]
        self.dummies = sum(part.dummies for part in parts)
        self._apart = [place for place, part in enumerate(parts) if part.dummies or part.size > _WIDE]
        addresses, centres, ends = np.zeros(self.size, np.int64), np.zeros(self.size), []
        for place, (part, start) in enumerate(zip(parts, edges, strict=False)):
            ends += [start, start if place in self._apart else start + part.size]
            if place not in self._apart:
                addresses[start : ends[-1]], centres[start : ends[-1]] = part.addresses, part.centres
        self._operands = addresses, centres, NO_CODES, np.array(ends)

    def predictors(self, coefficients: Vector, start: int, stop: int) -> Matrix:
        predictors = _predict(*self._operands, coefficients, start, stop)
        for place in self._apart:
            self.parts[place].add_to(predictors[place], coefficients[self.slices[place]], start)
        return predictors

    def derivatives(
        self, jet: Matrix, weights: Vector, start: int, outer: bool = False
    ) -> tuple[float, Vector, Matrix]:
        """A weighted sum over a run of rows, with its gradient and Hessian, from the rows' jet in the predictors.

        With `outer`, the products of the first derivatives take the place of the second.
        """
        total, gradient, products = _accumulate(*self._operands, jet, weights, outer, start)
        for a in self._apart:
            left, entries, sizes = self.parts[a], self.slices[a], weights[start : start + jet.shape[1]]
            slopes = sizes * jet[first(a)]
            gradient[entries] = left.sums(slopes, start)
            for b, (right, other) in enumerate(zip(self.parts, self.slices, strict=True)):
                if b <= a or b not in self._apart:
                    block = left.products(right, slopes * jet[first(b)] if outer else sizes * jet[second(a, b)], start)
                    products[entries, other] = block
                    if b != a:
                        products[other, entries] = block.T
        return total, gradient, products
