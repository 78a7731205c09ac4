"""How much of a variance a sandwich can see.

A fit bends towards each cluster, so its residuals there are too small. If H_g is cluster g's share of the information,
and the model holds, the expected sandwich is I - sum(H_g^2) times the truth. For a cluster's own dummy that is 0.
"""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, lapack

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import reserve_cells, scratch
from modelpick.data.dependence import Rows
from modelpick.fitting.basis import Regressors
from modelpick.fitting.fit import Fit, whitener
from modelpick.numerics.factorise import row_blocks
from modelpick.numerics.jets import second

_SUSPECT = 0.25  # a robust variance in any direction, as a share of the model's
_BLOCK_CELLS = 200_000


class Shortfall(NamedTuple):
    whitening: Matrix
    """Of each block of theta by itself."""
    lost: Matrix
    """sum(H_g^2), in those coordinates."""

    def share_seen(self, gradients: Matrix) -> Vector:
        whitened = gradients @ self.whitening.T
        return np.asarray(1 - (whitened @ self.lost * whitened).sum(axis=1) / (whitened**2).sum(axis=1))


def shortfalls(fit: Fit, rows: Rows, meats: Sequence[Matrix]) -> list[Shortfall]:
    """For each kind of cluster, or the rows themselves, whose meat is small enough to be worth the passes."""
    return [
        _shortfall(fit, rows, codes)
        for codes, meat in zip_longest(rows.codes, meats)
        if lapack.dpotrf(meat - _SUSPECT * np.eye(len(meat)))[1]
    ]


def _shortfall(fit: Fit, rows: Rows, codes: Indices | None) -> Shortfall:
    likelihood, whitenings, losses = fit.peak.likelihood, [], []
    for place, (regressors, _) in enumerate(likelihood.blocks):
        curvatures = np.maximum(-fit.outputs[second(place, place)], 0) * likelihood.weights
        whitening = whitener(-regressors.products(regressors, curvatures, 0))
        lost = np.zeros_like(whitening)
        if likelihood.family.parameters[place].part in fit.model.designs:
            # The copies of a row are clusters of their own, unless it is in a cluster.
            roots = np.sqrt(curvatures if codes is not None else curvatures / np.sqrt(rows.repeats))
            for members in _members(np.arange(roots.size) if codes is None else codes, regressors.size):
                lost += _squared_shares(regressors, whitening, roots, members)
        whitenings.append(whitening)
        losses.append(lost)
    return Shortfall(block_diag(*whitenings), block_diag(*losses))


def _members(codes: Indices, width: int) -> Iterator[Indices]:
    """The rows of some clusters of one size at a time, a cluster to a line."""
    sizes, order = np.bincount(codes), np.argsort(codes, kind="stable")
    starts = sizes.cumsum() - sizes
    for size in np.unique(sizes).tolist():
        alike = starts[sizes == size]
        for start, stop in row_blocks(alike.size, 1 + _BLOCK_CELLS // (size * width + 1)):
            yield order[alike[start:stop, None] + np.arange(size)]


def _squared_shares(regressors: Regressors, whitening: Matrix, roots: Vector, members: Indices) -> Matrix:
    with scratch():
        reserve_cells(3 * members.size * regressors.size, "a cluster's rows")
        flat = (regressors.rows(members.ravel()) * roots[members.ravel()]).T @ whitening.T
        own = flat.reshape(*members.shape, regressors.size)
        turned = own.swapaxes(1, 2)
        moved = (own @ turned) @ own if members.shape[1] < regressors.size else own @ (turned @ own)
        return np.asarray(flat.T @ moved.reshape(flat.shape))
