"""The rows' scores of a fit, and the variance of their sums without dense rows of any factor."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from modelpick.arrays import Matrix, Vector
from modelpick.data.dependence import Rows
from modelpick.fitting.general.likelihood import Likelihood
from modelpick.numerics.factorise import RowValues
from modelpick.numerics.jets import first


@dataclass(frozen=True)
class Scores:
    """Whitened. It is a `RowValues`."""

    likelihood: Likelihood
    theta: Vector
    outputs: Matrix
    whitening: Matrix

    def __call__(self, rows: slice) -> Matrix:
        return self.whitening @ self.likelihood.scores(self.outputs, rows)


def score_products(rows: Rows, *scores: RowValues) -> Matrix:
    """`rows.products_by_block` of several models' scores, one below the other."""
    fitted = [side for side in scores if isinstance(side, Scores)]
    if rows.serial or len(fitted) < len(scores) or not any(side.likelihood.coded for side in fitted):
        return rows.products_by_block(lambda run: np.vstack([side(run) for side in scores]))
    if rows.codes:
        total = np.zeros(())
        for codes, sign in rows.groupings:
            count = int(codes.max()) + 1
            sums = np.vstack(
                [side.whitening @ side.likelihood.score_sums(side.outputs, codes, count) for side in fitted]
            )
            total = total + sign * sums @ sums.T
        return total
    parts = [
        (block.regressors, side.outputs[first(a)]) for side in fitted for a, block in enumerate(side.likelihood.blocks)
    ]
    blocks = [[left.products(right, rows.weighting.squares * u * v, 0) for right, v in parts] for left, u in parts]
    whitening = block_diag(*(side.whitening for side in fitted))
    return np.asarray(whitening @ np.block(blocks) @ whitening.T)
