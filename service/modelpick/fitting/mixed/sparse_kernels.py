"""The loops over rows and levels behind `cholesky.py` and `cells.py`.

`z` has a line for each column of the random effects' design, and `places` says which effect each entry multiplies.
"""

import math

import numpy as np

from modelpick.arrays import Cube, IndexRows, Indices, Matrix, Vector, kernel


@kernel
def sum_by_effect(z: Matrix, places: IndexRows, values: Matrix, size: int) -> Matrix:
    """Z'v for each line v of `values`."""
    sums = np.zeros((len(values), size))
    for c in range(len(values)):
        for a in range(len(z)):
            for i in range(z.shape[1]):
                sums[c, np.uint64(places[a, i])] += z[a, i] * values[c, i]
    return sums


@kernel
def spread_to_rows(z: Matrix, places: IndexRows, effects: Matrix) -> Matrix:
    """Zu for each line u of `effects`."""
    values = np.zeros((len(effects), z.shape[1]))
    for c in range(len(effects)):
        for a in range(len(z)):
            for i in range(z.shape[1]):
                values[c, i] += z[a, i] * effects[c, np.uint64(places[a, i])]
    return values


@kernel
def assemble(
    z: Matrix,
    weights: Vector,
    places: IndexRows,
    links: IndexRows,
    cells: IndexRows,
    blocks: Cube,
    border: Matrix,
    dense: Vector,
) -> None:
    """Add Z'WZ to its three parts: the largest grouping's blocks, their border, and the other groupings' matrix."""
    width = len(blocks)
    for a in range(len(z)):
        for b in range(a + 1):
            for i in range(weights.size):
                product = weights[i] * z[a, i] * z[b, i]
                if a < width:
                    blocks[a, b, np.uint64(places[0, i])] += product
                elif b < width:
                    border[b, links[a - width, i]] += product
                else:
                    dense[cells[0, places[a, i]] + cells[1, places[b, i]]] += product


@kernel
def invert_blocks(blocks: Cube, log_determinants: Vector) -> None:
    """Invert I plus each lower triangle by symmetric sweeps, all levels at once. Indefinite blocks give NaN."""
    width, count = len(blocks), log_determinants.size
    for a in range(width):
        for g in range(count):
            blocks[a, a, g] += 1.0
    for k in range(width):
        pivots = blocks[k, k]
        for g in range(count):
            log_determinants[g] += math.log(pivots[g])
            pivots[g] = -1.0 / pivots[g]
        for a in range(width):
            for b in range(a + 1):
                if a != k and b != k:
                    target, left, right = blocks[a, b], blocks[max(a, k), min(a, k)], blocks[max(b, k), min(b, k)]
                    for g in range(count):
                        target[g] += left[g] * right[g] * pivots[g]
        for a in range(width):
            if a != k:
                target = blocks[max(a, k), min(a, k)]
                for g in range(count):
                    target[g] *= -pivots[g]
    for a in range(width):
        for b in range(a + 1):
            for g in range(count):
                blocks[b, a, g] = blocks[a, b, g] = -blocks[a, b, g]


@kernel
def eliminate(border: Matrix, multipliers: Matrix, starts: Indices, cells: IndexRows, dense: Vector) -> None:
    """Turn `dense` into its Schur complement's lower triangle. Links starts[g] to starts[g + 1] are level g's."""
    for g in range(starts.size - 1):
        for a in range(len(border)):
            for link in range(starts[g], starts[g + 1]):
                row, multiplier = cells[0, link], multipliers[a, link]
                for other in range(starts[g], link + 1):
                    dense[np.uint64(row + cells[1, np.uint64(other)])] -= multiplier * border[a, np.uint64(other)]


@kernel
def border_of_inverse(multipliers: Matrix, starts: Indices, cells: IndexRows, inverse: Vector) -> Matrix:
    """The inverse's entries at the links, from the lower triangle of the Schur complement's inverse."""
    border = np.zeros(multipliers.shape)
    for g in range(starts.size - 1):
        for a in range(len(border)):
            for link in range(starts[g], starts[g + 1]):
                row, multiplier = cells[0, link], multipliers[a, link]
                total = inverse[row + cells[1, link]] * multiplier
                for other in range(starts[g], link):
                    entry = inverse[np.uint64(row + cells[1, np.uint64(other)])]
                    total += entry * multipliers[a, np.uint64(other)]
                    border[a, np.uint64(other)] -= entry * multiplier
                border[a, link] -= total
    return border


@kernel
def inverse_times_rows(
    z: Matrix, places: IndexRows, links: IndexRows, cells: IndexRows, blocks: Cube, border: Matrix, dense: Vector
) -> Matrix:
    """Each row of Z times the inverse, at that row's own effects. The inverse comes in the parts of `assemble`."""
    width, products = len(blocks), np.zeros(z.shape)
    for a in range(len(z)):
        for b in range(len(z)):
            high, low = max(a, b), min(a, b)
            for i in range(z.shape[1]):
                if high < width:
                    entry = blocks[a, b, np.uint64(places[0, i])]
                elif low < width:
                    entry = border[low, links[high - width, i]]
                else:
                    entry = dense[cells[0, places[high, i]] + cells[1, places[low, i]]]
                products[a, i] += entry * z[b, i]
    return products
