"""One pass over the rows reduces any set of columns to short vectors with the same inner products."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from modelpick.arrays import Indices, Matrix, Vector, inlined, kernel
from modelpick.budget import checkpoint
from modelpick.numerics.orthogonal import dot, extend_basis, reflect, subtract

RowValues = Callable[[slice], Matrix]
"""Variables that are computed for some rows at a time, so that they never fill the memory."""

ROUNDING = 16 * float(np.finfo(np.float64).eps)  # covers data that were printed with 15 digits
# A column is aliased when less than this share of its length lies outside the span of the others.
ALIAS_TOLERANCE = 1e-10
_RESPONSE_TOLERANCE = 1e-13
_WIDE = 100  # columns
_SURELY_NEW = 1e-6  # of its length; beyond this and a wide multiple of the rounding, a column needs no closer look


@dataclass(frozen=True)
class Factor:
    """Columns, centred and scaled, in an orthonormal basis that is built from them in order."""

    coordinates: Matrix
    """One row per column. The rows of the independent columns form a lower triangle."""
    heights: Indices
    """How many leading coordinates of each column may be non-zero: the rank up to and including it."""
    floors: Vector
    """In any subset, a column is aliased when no more than this of its length is new."""
    centres: Vector
    scales: Vector
    intercept: bool

    @property
    def columns(self) -> tuple[Matrix, Indices, Vector]:
        """What a kernel needs to orthogonalise a subset."""
        return self.coordinates, self.heights, self.floors

    @property
    def independent(self) -> Indices:
        return np.flatnonzero(np.diff(self.heights, prepend=0))

    def subset(self, columns: Indices) -> tuple[Indices, Matrix, Matrix]:
        """Of some columns in order: those that are not aliased, their orthonormal basis, and their lower triangle."""
        if columns.size > _WIDE and columns[-1] == columns.size - 1:  # leading columns are a triangle already
            kept = self.independent[: self.heights[columns[-1]]]
            return kept, np.eye(kept.size, self.coordinates.shape[1]), self.coordinates[kept, : kept.size]
        return _triangularise(*self.columns, columns)

    def in_own_units(self, columns: Indices, standardised: Matrix) -> Matrix:
        """Turn coefficients of standardised columns, one per row of the argument, into those of the columns."""
        coefficients: Matrix = standardised / self.scales[columns, None]
        if self.intercept:
            coefficients[0] -= self.centres[columns] @ coefficients
        return coefficients


@kernel
def _triangularise(
    coordinates: Matrix, heights: Indices, floors: Vector, columns: Indices
) -> tuple[Indices, Matrix, Matrix]:
    size = coordinates.shape[1]
    basis, triangle = np.empty((size + 1, size)), np.zeros((size + 1, size + 1))
    kept, rank = np.empty(size, np.int64), 0
    for j in columns:
        if extend_basis(basis, rank, coordinates[j, : heights[j]], triangle[rank], floors[j]):
            kept[rank], rank = j, rank + 1
    return kept[:rank], basis[:rank], triangle[:rank, :rank].copy()


def inverse_of_lower(triangle: Matrix) -> Matrix:
    return lapack.dtrtri(triangle.T, lower=0)[0].T if triangle.size else triangle


def row_blocks(rows: int, size: int) -> Iterator[tuple[int, int]]:
    for start in range(0, rows, size):
        checkpoint()
        yield start, min(start + size, rows)


def weighted_products(values_at: RowValues, weights: Vector) -> Matrix:
    count, weighted = len(values_at(slice(0))), bool((weights != 1).any())
    total = np.zeros((count, count))
    for start, stop in row_blocks(weights.size, max(256, 100_000 // max(count, 1))):
        block = values_at(slice(start, stop))
        total += (block * weights[start:stop] if weighted else block) @ block.T
    return total


@kernel
def _locate(columns: Matrix, weights: Vector, first: int, centred: bool, centres: Vector, scales: Vector) -> None:
    total = weights.sum()
    for j, column in enumerate(columns):
        centre = dot(column, weights) / total if centred and first + j > 0 else 0.0
        spread = 0.0  # not the mean square, which would overflow or underflow for wild units
        for i in range(column.size):
            spread += abs(column[i] - centre)
        centres[first + j], scales[first + j] = centre, spread / column.size if spread > 0.0 else 1.0


@kernel
def _standardise(columns: Matrix, first: int, centres: Vector, scales: Vector, start: int, block: Matrix) -> None:
    for j in range(len(columns)):
        source, target, centre, scale = columns[j, start:], block[first + j], centres[first + j], scales[first + j]
        for i in range(target.size):
            target[i] = (source[i] - centre) / scale


def standardised_rows(parts: Sequence[Matrix], centres: Vector, scales: Vector, start: int, stop: int) -> Matrix:
    block, first = np.empty((centres.size, stop - start)), 0
    for part in parts:
        _standardise(part, first, centres, scales, start, block)
        first += len(part)
    return block


@inlined
def _as_sum_of_earlier(coordinates: Matrix, heights: Indices, j: int, negligible: float) -> Vector:
    """Column j's multiple of each earlier one. Rounding is left out before a small pivot can blow it up."""
    rest, multiples = coordinates[j].copy(), np.zeros(j)
    for i in range(j - 1, -1, -1):
        if heights[i] > (heights[i - 1] if i else 0) and abs(rest[heights[i] - 1]) > negligible:
            multiples[i] = rest[heights[i] - 1] / coordinates[i, heights[i] - 1]
            subtract(rest[: heights[i]], multiples[i], coordinates[i])
    return multiples


@kernel
def _mark_aliases(
    coordinates: Matrix,
    heights: Indices,
    floors: Vector,
    levels: Vector,
    lengths: Vector,
    response: int,
    start: int,
    stop: int,
) -> None:
    """Bring columns `start` to `stop` to echelon form, and make each aliased one an exact sum of earlier ones.

    A column is aliased when its new part is within the rounding of the data. That rounding grows with the columns'
    distance from zero (`levels`): end - start equals duration only to the precision of the timestamps.
    """
    for j in range(start, stop):
        lengths[j] = math.sqrt(dot(coordinates[j], coordinates[j]))
    noise = ROUNDING * (lengths[:stop] + np.abs(levels[:stop]))
    for j in range(start, stop):
        column, rank = coordinates[j], heights[j - 1] if j else 0
        new = math.sqrt(dot(column[rank : j + 1], column[rank:]))
        heights[j], floors[j] = rank + 1, lengths[j] * (_RESPONSE_TOLERANCE if j == response else ALIAS_TOLERANCE)
        if new <= _SURELY_NEW * lengths[j] + 1e3 * noise[: j + 1].max():
            rounding = noise[j] + dot(np.abs(_as_sum_of_earlier(coordinates, heights, j, 0.0)), noise)
            if new <= rounding + floors[j]:
                multiples = _as_sum_of_earlier(coordinates, heights, j, min(rounding + new, 1e-3 * lengths[j]))
                heights[j], floors[j] = rank, rounding + floors[j]
                column[:] = 0.0
                for i in np.flatnonzero(multiples):
                    subtract(column[:rank], -multiples[i], coordinates[i])
        if rank < heights[j] <= j:
            reflect(coordinates[j:], 0, rank, j + 1)


def _in_echelon_form(
    triangle: Matrix,
    centres: Vector,
    scales: Vector,
    total: float,
    intercept: bool,
    response: bool,
    blur: Vector | None,
) -> Factor:
    count = len(triangle)
    coordinates, heights, floors, lengths = triangle.T, np.zeros(count, np.int64), np.empty(count), np.empty(count)
    levels = (centres if blur is None else abs(centres) + blur / ROUNDING) / scales * math.sqrt(total)
    for start, stop in row_blocks(count, 32):
        _mark_aliases(coordinates, heights, floors, levels, lengths, count - 1 if response else -1, start, stop)
    coordinates = np.ascontiguousarray(coordinates[:, : heights[-1] if count else 0])
    return Factor(coordinates, heights, floors, centres, scales, intercept)


def _add_rows(triangle: Matrix, block: Matrix) -> Matrix:
    """The triangle of a QR factorisation, with further data rows."""
    count = len(triangle)
    return np.asarray(lapack.dtpqrt(0, min(count, 4 + count // 16, 32), triangle, block.T, True, True)[0])


def factorise(
    parts: Sequence[Matrix], weights: Vector, *, intercept: bool, response: bool = False, blur: Vector | None = None
) -> Factor:
    """The columns of all parts. With `intercept` the first is all ones; with `response` the last is the response.

    `blur` bounds the error in each column's values, if they were computed.
    """
    count, rows, first = sum(map(len, parts)), weights.size, 0
    centres, scales = np.empty(count), np.empty(count)
    for part in parts:
        _locate(part, weights, first, intercept, centres, scales)
        first += len(part)
    total, weighted = float(weights.sum()), np.count_nonzero(weights != 1.0)
    triangle = np.zeros((count, count), order="F")
    for start, stop in row_blocks(rows if count else 0, max(128, 32_000 // max(count, 1))):
        block = standardised_rows(parts, centres, scales, start, stop)
        if weighted:
            block *= np.sqrt(weights[start:stop])
        triangle = _add_rows(triangle, block)
    return _in_echelon_form(triangle, centres, scales, total, intercept, response, blur)


def factor_of(
    coordinates: Matrix, centres: Vector, scales: Vector, total: float, intercept: bool, response: bool
) -> Factor:
    """From the standardised columns' coordinates in any orthonormal basis. `total` is the sum of the weights."""
    if len(coordinates) == coordinates.shape[1] and not np.triu(coordinates, 1).any():
        triangle = np.asfortranarray(coordinates.T)
    else:
        triangle = np.zeros((len(coordinates),) * 2, order="F")
        for start, stop in row_blocks(coordinates.shape[1], 256):
            triangle = _add_rows(triangle, coordinates[:, start:stop].copy())
    return _in_echelon_form(triangle, centres, scales, total, intercept, response, None)


def independent_part(gram: Matrix, flat: float) -> tuple[Indices, Matrix]:
    """Columns that span the rest to within `flat` of each one's sum of squares, and their Cholesky factor.

    The first column is the first of them, unless it is 0.
    """
    present = np.flatnonzero(np.diag(gram) > 0)
    if not present.size:
        return present, np.empty((0, 0))
    lengths = np.sqrt(np.diag(gram)[present])
    correlations = gram[np.ix_(present, present)] / lengths / lengths[:, None]
    np.fill_diagonal(correlations, 1.0)
    lower, order, rank, _ = lapack.dpstrf(correlations, flat, lower=1)
    kept = order[:rank] - 1
    return present[kept], np.tril(lower[:rank, :rank]) * lengths[kept, None]
