"""A lower bound on what dropping any set of terms adds to the RSS: the dual of the perspective relaxation.

Take a diagonal matrix D that is at least V, and P = D - V. For any vector w, and r = b + P w, dropping a set of
columns adds at least the sum of their r_j^2/D_j, less w'Pw. Since every w gives a true bound, the choice of w only
affects speed: a node starts from its parent's and improves it by coordinate ascent. Dropping terms only shrinks V,
so a node's D serves all below it.
"""

import math

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector, inlined
from modelpick.numerics.orthogonal import dot, subtract

# The vectors of a node, one entry per column: b, D, the |r| above which the column is worth keeping, w, and the
# power method's latest guess.
COEFFICIENT, CEILING, THRESHOLD, DUAL, PROBE = range(5)
_CLEARANCE = 1e-6  # of D above V, for rounding
_POWER_STEPS, _SHIFT, _NUDGE = 4, 0.4, 0.05  # the nudge keeps the probe from vanishing
_MARGINS = 1.06, 1.2  # to try above the power method's estimate, which is too low
_LEAST_GAIN = 0.03  # for each column, that makes a lower ceiling worth proving


def ceilings(covariance: Matrix) -> Vector:
    """A diagonal D that is at least V."""
    variances = covariance.diagonal()
    if not variances.size:
        return variances
    scales = np.sqrt(variances)
    largest = np.linalg.eigvalsh(covariance / np.outer(scales, scales))[-1]
    diagonal: Vector = variances * (largest * (1 + _CLEARANCE))
    return diagonal


@inlined
def tighten(
    v: Vector, own: Matrix, edges: Indices, price: float, column_price: float, goal: float, floors: Vector, rest: Vector
) -> float:
    """Improve w and write each term's sum of r^2/D to `floors`.

    Returns -w'Pw, or infinity once every set's bound, less the price of its terms, is proven to exceed `goal`.
    """
    span = edges[-1]
    b, ceiling, threshold, dual, rest = own[COEFFICIENT], own[CEILING], own[THRESHOLD], own[DUAL], rest[:span]
    for j in range(span):
        rest[j] = b[j]  # b - V w
    for j in range(span):
        if dual[j] != 0.0:
            subtract(rest, dual[j], v[j * span :])
    for term in range(edges.size - 1):  # one sweep; more cost as much as they save
        first, stop, strength = edges[term], edges[term + 1], 0.0
        for j in range(first, stop if stop - first > 1 else first):
            strength += ((rest[j] + v[j * (span + 1)] * dual[j]) / threshold[j]) ** 2 / (stop - first)
        for j in range(first, stop):
            variance = v[j * (span + 1)]
            to_dropped, to_threshold = 1.0 / variance, 1.0 / (ceiling[j] - variance)
            alone = rest[j] + variance * dual[j]
            # A factor's columns stay or go together, so they share its threshold in proportion to their size.
            reach = abs(alone) / math.sqrt(strength) if strength > 0.0 else threshold[j]
            size = max(0.0, min(abs(alone) * to_dropped, (reach - abs(alone)) * to_threshold))
            change = math.copysign(size, alone) - dual[j]
            if change != 0.0:
                dual[j] += change
                subtract(rest, change, v[j * span :])
    offset = bound = 0.0
    for term in range(edges.size - 1):
        floor, worth = 0.0, price + column_price * (edges[term + 1] - edges[term] - 1)
        for j in range(edges[term], edges[term + 1]):
            r = rest[j] + ceiling[j] * dual[j]
            floor, offset = floor + r * r / ceiling[j], offset - dual[j] * (r - b[j])
        floors[term], bound = floor, bound + min(floor - worth, 0.0)
    return math.inf if bound + offset > goal else offset


@inlined
def _dominates(diagonal: Vector, factor: float, v: Vector, lower: Vector) -> bool:
    """Whether factor times the diagonal, less V, has a Cholesky factor."""
    span = diagonal.size
    for i in range(span):
        row = lower[i * span : (i + 1) * span]
        for j in range(i):
            earlier = lower[j * span :]
            row[j] = (-v[i * span + j] - dot(row[:j], earlier)) * earlier[j]
        pivot = factor * diagonal[i] - v[i * (span + 1)] - dot(row[:i], row)
        if not pivot > _CLEARANCE * diagonal[i]:
            return False
        row[i] = 1.0 / math.sqrt(pivot)
    return True


@inlined
def lower_ceilings(v: Vector, own: Matrix, span: int, shape: Vector, image: Vector, lower: Vector) -> None:
    """Fit D to this node's V: guess its size by the power method, and accept only what Cholesky's method proves."""
    shape, image, probe = shape[:span], image[:span], own[PROBE, :span]
    for j in range(span):
        image[j] = 1.0 / v[j * (span + 1)]
    for j in range(span):
        row, coupling = v[j * span :], 0.0
        for i in range(span):
            coupling += row[i] * row[i] * image[i]
        shape[j] = coupling  # a column that is tied to others needs a higher ceiling
        probe[j] += _NUDGE * math.sqrt(image[j] / span) * (1 - 2 * (j & 1))
    largest = 1.0
    for _ in range(_POWER_STEPS):
        for j in range(span):
            image[j] = dot(probe, v[j * span :])
        before = after = 0.0
        for j in range(span):
            before, after = before + probe[j] * image[j], after + image[j] * image[j] / shape[j]
        largest = after / before
        for j in range(span):
            probe[j] = (image[j] / shape[j] - _SHIFT * largest * probe[j]) / math.sqrt(after)
    for margin in _MARGINS:
        gain = 0.0
        for j in range(span):
            gain += own[CEILING, j] / (margin * largest * shape[j]) - 1.0
        if gain < _LEAST_GAIN * span:
            return
        if _dominates(shape, margin * largest, v, lower):
            for j in range(span):
                ceiling = margin * largest * shape[j]
                own[THRESHOLD, j] *= math.sqrt(ceiling / own[CEILING, j])
                own[CEILING, j] = ceiling
            return
