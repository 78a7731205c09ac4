"""Each cluster's share of a regression's information, in one pass over the rows."""

import numpy as np

from modelpick.arrays import Cube, Indices, Matrix, Vector, kernel
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.numerics.columns import Runs


@kernel
def _add_products(sums: Cube, block: Matrix, weights: Vector, codes: Indices) -> None:
    row = np.zeros(sums.shape[2])
    for i in range(codes.size):
        for a in range(len(block)):
            row[a] = block[a, i]
        for a in range(len(block)):
            weighted, target = weights[i] * row[a], sums[codes[i], a]
            for b in range(a + 1):
                target[b] += weighted * row[b]


def cluster_products(regressors: Regressors, weights: Vector, codes: Indices, count: int) -> Cube:
    """X'WX in each cluster, for regressors without coded factors."""
    columns = regressors.columns

    def in_run(start: int, stop: int) -> tuple[Cube]:
        sums = np.zeros((count, columns.size, columns.size))
        _add_products(sums, columns.block(start, stop), weights[start:stop], codes[start:stop])
        return (sums,)

    size = int(count**0.5 * columns.size)
    (lower,) = Runs(codes.size, size, 4 * size, columns.size).sum(in_run)
    mixing = regressors.unmixed(np.eye(regressors.size))
    return np.asarray(mixing @ (lower + np.tril(lower, -1).mT) @ mixing.T)
