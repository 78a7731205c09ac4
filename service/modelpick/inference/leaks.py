"""What effects that cross the clusters take from the clusters' shocks, beyond what leverages allow for.

A worker's effect takes half of the shock of each of two employers. Independent errors would come back in part from
the other row, as the jackknife and CR2 expect. But over many workers the other employers' shocks average out.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.inference.cells import cells_of
from modelpick.inference.working import WorkingRegression

_SLIGHT = 0.05  # a share of the shocks, or a cluster's share of a level, that is not worth a correction
_LEAST_KEPT = 0.25  # of the shocks; any less would be mostly noise


class Leak(NamedTuple):
    excess: float
    """The share by which the variance that is due to the shocks must be raised."""
    of_shocks: Matrix
    """Each cluster's whitened score, if its residuals were all at their mean."""
    scores: Matrix

    def factors(self, directions: Matrix) -> Vector:
        """What variances are multiplied by, in some whitened directions of the regression."""
        of_shocks, whole = (np.sum((directions @ scores) ** 2, axis=1) for scores in (self.of_shocks, self.scores))
        return np.asarray(1 + self.excess * np.minimum(of_shocks / np.maximum(whole, 1e-300), 1))


def _leak(regression: WorkingRegression, levels: Indices, clusters: Indices) -> Leak | None:
    (cells,), count = cells_of([levels], clusters, regression.row_weights), int(clusters.max()) + 1
    if cells.leverages.max() < _SLIGHT:
        return None
    slopes, owners = regression.rows.weights * regression.predictor.slopes, np.empty(cells.levels.size, np.int64)
    owners[cells.codes], spans = clusters, cells.leverages > 0
    totals, weights = np.bincount(cells.codes, slopes) * spans, cells.weights * spans
    sizes = np.maximum(np.bincount(owners, weights), 1e-300)
    shocks = np.bincount(owners, totals) / sizes
    squares, by_chance = float(sizes @ shocks**2), float(totals**2 @ (1 / sizes[owners]))
    of_levels = np.bincount(cells.levels, weights * shocks[owners])
    taken = float(of_levels**2 @ (1 / np.maximum(np.bincount(cells.levels, weights), 1e-300)))
    if not (squares > by_chance and taken > _SLIGHT * squares):
        return None
    excess = (1 / max(1 - taken / squares, _LEAST_KEPT) - 1) * (1 - by_chance / squares)
    of_shocks = regression.whitened.sums_by_code(regression.row_weights * spans[cells.codes], clusters, count) * shocks
    return Leak(excess, of_shocks, regression.score_sums(clusters))


def leaks(regression: WorkingRegression) -> list[Leak]:
    """For each factor and kind of cluster that has one. It takes more levels than clusters."""
    pairs = product([*regression.absorbed_codes, *regression.predictor.dummies], regression.rows.codes)
    found = (_leak(regression, levels, codes) for levels, codes in pairs if levels.max() > codes.max())
    return [leak for leak in found if leak]
