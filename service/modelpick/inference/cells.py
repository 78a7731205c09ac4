"""The hat blocks of a factor, which are known without its dummies: an eigenvector for each level in each cluster."""

from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector, kernel
from modelpick.data.dependence import add_by_code
from modelpick.data.groups import crossed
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


@kernel
def _tabulate(cells: Indices, levels: Indices, weights: Vector, counted: Vector) -> tuple[Indices, Vector, Vector]:
    """Each cell's level, its weight, and its share of what is `counted` in its level."""
    count, of_levels = cells.max() + 1, np.zeros(levels.max() + 1)
    of_cells, totals, shares = np.empty(count, np.int64), np.zeros(count), np.zeros(count)
    for i in range(cells.size):
        cell, level = np.uint64(cells[i]), np.uint64(levels[i])
        of_cells[cell] = levels[i]
        totals[cell] += weights[i]
        shares[cell] += counted[i]
        of_levels[level] += counted[i]
    for j in range(count):
        shares[j] /= max(of_levels[np.uint64(of_cells[j])], 1e-300)
    return of_cells, totals, shares


@kernel
def _net_of_own_share(counted: Vector, levels: Indices, weights: Vector, totals: Vector) -> Vector:
    left = np.empty(counted.size)
    for i in range(left.size):
        left[i] = counted[i] * max(1 - weights[i] / totals[np.uint64(levels[i])], 0.0)
    return left


def cells_of(factors: list[Indices], clusters: Indices, weights: Vector) -> list[Cells]:
    """A row counts in other factors' shares only as far as the factors within clusters leave it a residual."""
    all_cells, within, counted = [_cell_codes(levels, clusters) for levels in factors], {}, weights
    for place, levels in enumerate(factors):
        if all_cells[place] is levels:
            totals = np.bincount(levels, weights).astype(float)
            within[place] = Cells(levels, np.arange(totals.size), totals, np.ones(totals.size))
            counted = _net_of_own_share(counted, levels, weights, totals) if len(factors) > 1 else counted
    return [
        within.get(place) or Cells(cells, *_tabulate(cells, factors[place], weights, counted))
        for place, cells in enumerate(all_cells)
    ]
