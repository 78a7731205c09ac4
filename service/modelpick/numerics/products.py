"""Products of large matrices. Those of a factor with many levels are mostly diagonal or triangular."""

import numpy as np

from modelpick.arrays import Mask, Matrix, Vector
from modelpick.budget import map_shared

_LARGE = 20_000_000  # multiplications
_STRIP = 128  # rows
_FEW_CELLS = 1000
_SAFE_TO_SQUARE = 1e-140, 1e140


def _strips(matrix: Matrix) -> list[tuple[slice, Mask]]:
    """Runs of rows, each with the columns in which it is not all 0."""
    strips = (slice(start, start + _STRIP) for start in range(0, len(matrix), _STRIP))
    return [(rows, np.asarray((matrix[rows] != 0).any(axis=0))) for rows in strips]


def times(left: Matrix, right: Matrix, symmetric: bool = False) -> Matrix:
    """`left @ right`, on spare cores, without the blocks of zeros in either, or those that symmetry gives."""
    if left.size * right.shape[-1] < _LARGE or min(left.ndim, right.ndim) < 2 or min(left.shape) < _STRIP:
        return left @ right
    product, of_right = np.zeros((len(left), right.shape[1])), _strips(right.T)

    def fill(strip: tuple[slice, Mask]) -> None:
        rows, filled = strip
        for columns, also_filled in of_right[: rows.stop // _STRIP if symmetric else None]:
            if (both := np.flatnonzero(filled & also_filled)).size:
                inner = both if 2 * both.size < both[-1] - both[0] else slice(both[0], both[-1] + 1)
                np.matmul(left[rows, inner], right[inner, columns], out=product[rows, columns])
                if symmetric and columns != rows:
                    product[columns, rows] = product[rows, columns].T

    map_shared(fill, _strips(left)[::-1])  # in a lower triangle the last take longest
    return product


def congruent(mixing: Matrix, symmetric: Matrix) -> Matrix:
    """M S M'."""
    return times(times(mixing, symmetric), mixing.T, symmetric=True)


def row_lengths(matrix: Matrix) -> Vector:
    """In any units. hypot cannot overflow, but is slow."""
    if matrix.size < _FEW_CELLS:
        return np.asarray(np.hypot.reduce(matrix, axis=1, initial=0))
    lengths: Vector = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    wild = (lengths < _SAFE_TO_SQUARE[0]) | (lengths > _SAFE_TO_SQUARE[1])
    lengths[wild] = np.hypot.reduce(matrix[wild], axis=1, initial=0)
    return lengths
