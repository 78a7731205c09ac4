"""The hat blocks of a factor, which are known without its dummies: an eigenvector for each level in each cluster."""

from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.data.dependence import add_by_code, crossed
from modelpick.inference.working import FULL_LEVERAGE
from modelpick.lazy import lazy


@dataclass(frozen=True)
class Cells:
    """Where a factor's levels meet the clusters. A cell's mean is an eigenvector of the factor's hat block."""

    codes: Indices
    """Each row's cell."""
    levels: Indices
    weights: Vector
    shares: Vector
    """Of its level's weight, which is the eigenvalue; 1 for a level that lies within a cluster."""

    @lazy
    def leverages(self) -> Vector:
        """A level within a cluster leaves with it, so it does not count."""
        return np.where(self.shares < FULL_LEVERAGE, self.shares, 0.0)

    def inflate(self, values: Matrix, weights: Vector) -> None:
        """Multiply each variable by (I - H)^(-1/2), for the factor's hat blocks H."""
        steps = np.zeros((len(values), self.weights.size))
        add_by_code(steps, values, weights, self.codes)
        steps *= ((1 - self.leverages) ** -0.5 - 1) / self.weights
        for variable, step in zip(values, steps, strict=True):
            variable += step[self.codes]


def _cell_codes(levels: Indices, clusters: Indices) -> Indices:
    """In a panel each row is a cell of its own, and then the rows' order is the quickest to sum in."""
    cells = crossed(levels, clusters)
    return np.arange(cells.size) if cells is not levels and cells.max() + 1 == cells.size else cells


def cells_of(factors: list[Indices], clusters: Indices, weights: Vector) -> list[Cells]:
    """A row counts in other factors' shares only as far as the factors within clusters leave it a residual."""
    found, counted = [], weights
    all_cells = [_cell_codes(levels, clusters) for levels in factors]
    totals = [np.bincount(cells, weights).astype(float) for cells in all_cells]
    for levels, cells, total in zip(factors, all_cells, totals, strict=True):
        if cells is levels and len(factors) > 1:
            counted = counted * (1 - weights / total[cells]).clip(0)
    for levels, cells, total in zip(factors, all_cells, totals, strict=True):
        of_cells, shares = np.arange(total.size), np.ones(total.size)
        if cells is not levels:
            of_cells[cells], shares[:] = levels, np.bincount(cells, counted)
            shares /= np.maximum(np.bincount(of_cells, shares), 1e-300)[of_cells]
        found.append(Cells(cells, of_cells, total, shares))
    return found
