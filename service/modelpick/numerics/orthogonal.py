"""Gram-Schmidt and Householder steps on short coordinate vectors, each stored as a row."""

import math

from modelpick.arrays import Matrix, Vector, inlined


@inlined
def dot(a: Vector, b: Vector) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@inlined
def subtract(target: Vector, factor: float, source: Vector) -> None:
    for i in range(target.size):
        target[i] -= factor * source[i]


@inlined
def scale_into(target: Vector, factor: float, source: Vector) -> None:
    for i in range(target.size):
        target[i] = factor * source[i]


@inlined
def extend_basis(basis: Matrix, rank: int, column: Vector, loadings: Vector, floor: float) -> bool:
    """Make `column` row `rank` of an orthonormal basis, unless no more than `floor` of its length is new.

    `loadings` receives the column's coordinates in the basis. Entries past the end of `column` count as zero.
    """
    new = basis[rank, : column.size]
    scale_into(new, 1.0, column)
    basis[rank, column.size :] = 0.0
    loadings[: rank + 1] = 0.0
    before = dot(new, new)
    for _ in range(2):
        for i in range(rank):
            loading = dot(new, basis[i])
            loadings[i] += loading
            if loading != 0.0:
                subtract(new, loading, basis[i])
        after = dot(new, new)
        if after > 0.01 * before:  # little cancelled, so one pass was enough
            break
    if after <= floor * floor:
        return False
    loadings[rank] = math.sqrt(after)
    scale_into(new, 1.0 / loadings[rank], new)
    return True


@inlined
def reflect(columns: Matrix, pivot: int, start: int, stop: int) -> None:
    """Rotate coordinates `start` to `stop` of every column so that column `pivot` uses only the first of them."""
    normal = columns[pivot, start:stop]
    length = math.copysign(math.sqrt(dot(normal, normal)), normal[0])
    normal[0] += length
    for j in range(columns.shape[0]):
        if j != pivot:
            part = columns[j, start:stop]
            loading = dot(part, normal)
            if loading != 0.0:
                subtract(part, loading / (length * normal[0]), normal)
    normal[:] = 0.0
    normal[0] = -length
