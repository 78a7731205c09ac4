"""HC2 for independent rows: each residual is divided by sqrt(1 - h), which makes its square unbiased."""

import math

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector, lean_kernel
from modelpick.inference.satterthwaite import SAMPLED_UNITS, Design, Units, draw_units
from modelpick.inference.working import FULL_LEVERAGE, WorkingRegression
from modelpick.numerics.orthogonal import dot

_SAMPLED_ROWS_PER_COLUMN = 8  # so that every level of a factor has some
_HIGH_LEVERAGE, _NO_RESIDUAL = 0.4, 1e-5  # the latter in standard deviations


@lean_kernel
def _adjust(slopes: Vector, weights: Vector, repeats: Vector, leverages: Vector, parts: Matrix) -> int:
    """Returns the number of rows without a residual.

    `parts` starts with the leverages, any absorbed ones included. It becomes 1 - h, which is infinite for a row without
    a residual; the slopes over its root; and their squares over the weights.
    """
    frees, adjusted, squares = parts[0], parts[1], parts[2]
    nothing, alone = 0.0, 0
    for i in range(slopes.size):
        nothing += repeats[i] * slopes[i] * slopes[i]
    nothing *= _NO_RESIDUAL**2 / dot(repeats, weights)
    for i in range(slopes.size):
        # A leverage of 1 that is only approximate still leaves no residual.
        silent = (leverages[i] > _HIGH_LEVERAGE) & (slopes[i] * slopes[i] < nothing * weights[i])
        frees[i] = math.inf if silent | (frees[i] > FULL_LEVERAGE) else 1 - frees[i]
        alone += frees[i] == math.inf
    for i in range(slopes.size):
        adjusted[i] = slopes[i] / math.sqrt(frees[i])
        squares[i] = adjusted[i] * adjusted[i] / weights[i]
    return alone


@lean_kernel
def _to_factors(metric: Vector, parts: Matrix, factors: Matrix) -> None:
    largest = 1e-300
    for square in parts[2]:
        largest = max(largest, square)
    for i, free in enumerate(parts[0]):
        factors[0, i], factors[1, i], factors[2, i] = metric[i], metric[i] * (free < math.inf), metric[i] / free
        factors[3, i] = metric[i] * (parts[2, i] / largest)


def hc2(regression: WorkingRegression) -> tuple[Vector, Design, Units]:
    """The rows' slopes over sqrt(1 - h), and 0 where h is 1."""
    whitened, rows, leverages = regression.whitened, regression.rows, regression.column_leverages
    parts, hidden = np.empty((3, leverages.size)), None
    parts[0] = leverages + regression.absorbed_leverages() if regression.absorbed_rank else leverages
    some_alone = _adjust(regression.predictor.slopes, regression.weights, rows.repeats, leverages, parts)
    if some_alone and (alone := np.flatnonzero((parts[0] == np.inf) & (leverages > 1 - FULL_LEVERAGE))).size:
        taken = whitened.take(alone)
        hidden = taken.products(taken, regression.row_weights[alone], 0)
    adjusted, metric, counts, constant = parts[1], regression.metric, rows.repeats, regression.constant
    drawn: slice | Indices = slice(None)
    most = max(SAMPLED_UNITS, _SAMPLED_ROWS_PER_COLUMN * whitened.size)
    if sampled := leverages.size > most:  # rows of high leverage or with large residuals matter most
        chances = leverages * counts * (most / max(whitened.size, 1))
        chances *= 1 if constant else 1 + parts[2] / (4 * parts[2].mean() + 1e-300)
        drawn = draw_units(chances)
        whitened, metric, parts = whitened.take(drawn), metric[drawn], parts.take(drawn, axis=1)
        counts = counts[drawn] / np.minimum(chances[drawn], 1)
    _to_factors(metric, parts, factors := np.empty((4, counts.size)))
    if rows.sampled:
        factors[3] *= rows.scales[drawn]
    edges, complete = np.arange(counts.size + 1), not regression.absorbed_rank
    return adjusted, Design(hidden), Units(whitened, factors[: 3 if constant else 4], edges, counts, sampled, complete)
