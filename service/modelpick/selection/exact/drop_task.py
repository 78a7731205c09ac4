"""Hands a part of the space to the drop-tree kernel, with margins for the rounding that the kernel may commit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from modelpick.arrays import IndexRows, Indices, Mask, Matrix, Vector, kernel
from modelpick.fitting.linear.least_squares import LeastSquares, columns_of
from modelpick.numerics.factorise import inverse_of_lower
from modelpick.numerics.orthogonal import dot, extend_basis, subtract
from modelpick.selection.exact.circuits import NEGLIGIBLE_SHARE, Ridge, add_ridge, find_members, with_twins
from modelpick.selection.exact.drop_tree import Bench, Goal, Tree, advance
from modelpick.selection.exact.leaderboard import Leaderboard
from modelpick.selection.exact.prices import current_prices, price_bands
from modelpick.selection.exact.relaxation import ceilings
from modelpick.selection.exact.task import Task
from modelpick.selection.space import Space

MAX_COLUMNS = 400  # the tree's memory grows with the cube of this
_MAX_INFLATION = 1e8  # of a variance; V carries this many times the rounding error
_FIRST_SLICE = 20_000  # slices start short, so that the first good models soon tighten the limits
_LONGEST_SLICE = 1_000_000  # a few milliseconds
_DISCOUNT = 0.9  # a price that is too high weakens the bounds far more than one that is too low
_WORK_PER_FIND = 1_000
_NO_LIMIT = 1e100  # finite, since the kernel marks impossible sets with infinity
_EPSILON = float(np.finfo(np.float64).eps)
_DOUBTFUL_FLOORS = 100  # out of the design's order, a column this near its floor may or may not be aliased


@kernel
def _project(
    coordinates: Matrix,
    floors: Vector,
    starts: Indices,
    fixed_columns: Indices,
    free_terms: Indices,
    widths: Indices,
    lasts: Mask,
) -> tuple[Matrix, Vector, float, int, float, int]:
    """Remove the fixed columns from the free terms, make each term orthonormal, and factorise them together.

    Returns the triangle, the effects, the RSS, the fixed rank, the least share of a column that was left, and the
    position of a free term that nearly depends on earlier ones, or -1. A one-column term that is an exact sum of
    earlier ones is marked in `lasts`, and gets a dimension of its own.
    """
    size, most = coordinates.shape[1], (starts[free_terms + 1] - starts[free_terms]).sum() + 1
    basis, own = np.zeros((most, size)), np.empty((size + 1, size))
    triangle, effects, loadings = np.zeros((most, most)), np.zeros(most), np.empty(size + 1)
    residual, fixed, least_share = coordinates[-1].copy(), 0, 1.0
    lengths = np.sqrt((coordinates * coordinates).sum(axis=1))
    doubtful = min(_DOUBTFUL_FLOORS * (floors / np.maximum(lengths, 1e-300)).max(), _MAX_INFLATION**-0.5)
    for j in fixed_columns:
        if extend_basis(own, fixed, coordinates[j], loadings, floors[j]):
            subtract(residual, dot(own[fixed], residual), own[fixed])
            least_share, fixed = min(least_share, loadings[fixed] / lengths[j]), fixed + 1
    rank = 0
    for position, term in enumerate(free_terms):
        for j in range(starts[term], starts[term + 1]):
            row = fixed + widths[position]
            if extend_basis(own, row, coordinates[j], loadings, floors[j]):
                share = loadings[row] / lengths[j]
                least_share, floor = min(least_share, share), max(_MAX_INFLATION**-0.5, doubtful / share)
                if extend_basis(basis, rank, own[row], triangle[rank], floor):
                    effects[rank] = dot(basis[rank], residual)
                    subtract(residual, effects[rank], basis[rank])
                elif starts[term + 1] - starts[term] == 1 and dot(basis[rank], basis[rank]) < NEGLIGIBLE_SHARE**2:
                    basis[rank], triangle[rank, rank], lasts[position] = 0.0, 1.0, True
                else:
                    return triangle[:0, :0].copy(), effects[:0], 0.0, fixed, least_share, position
                widths[position], rank = widths[position] + 1, rank + 1
    return triangle[:rank, :rank].copy(), effects[:rank], dot(residual, residual), fixed, least_share, -1


def _decorrelate_within_terms(inverse: Matrix, widths: Indices) -> None:
    """Rotate each term's columns so that its block of V is diagonal, which a diagonal ceiling then fits closely."""
    for stop, width in zip(np.cumsum(widths)[widths > 1], widths[widths > 1], strict=True):
        block = inverse[:, stop - width : stop]
        block[:] = block @ np.linalg.eigh(block.T @ block)[1]


@dataclass
class DropTask:
    tree: Tree
    space: Space
    parents: IndexRows
    circuits: list[Indices]
    """The members of each, as positions among the free terms."""
    ridge: Ridge
    padded: bool
    k: Vector
    """The parameters of a model with 0, 1, ... of the free columns."""
    unit: float
    relative_margin: float
    absolute_margin: float
    """On the square root of the RSS."""
    bands: list[range]
    """The counts of free terms that are still to be searched, the last one next. Each has its own price."""
    band: range = range(0)
    prices: tuple[float, float] = (0.0, 0.0)
    """What a term, and each further column of it, is worth in RSS."""
    work: int = _FIRST_SLICE
    """The next slice's."""
    bounds: tuple[Vector, Indices] | None = None
    """What was unvisited before the slice in progress, whose finds are lost if time runs out while they are scored."""

    @classmethod
    def plant(cls, least_squares: LeastSquares, space: Space, board: Leaderboard) -> "DropTask | int":
        """The subtree, or else a term to branch on first, because the free terms are nearly dependent."""
        free_terms, starts, factor = np.flatnonzero(space.free), least_squares.starts, least_squares.factor
        widths, lasts = np.zeros(free_terms.size, np.int64), np.zeros(free_terms.size, np.bool_)
        triangle, effects, rss, fixed_rank, least_share, dependent = _project(
            factor.coordinates, factor.floors, starts, columns_of(starts, space.fixed), free_terms, widths, lasts
        )
        if dependent >= 0:
            return int(free_terms[dependent])
        local = np.full(space.free.size + 1, -1)
        local[free_terms] = np.arange(free_terms.size)
        parents, owners = local[space.parents[free_terms]], np.repeat(np.arange(widths.size), widths)
        inverse, rounding = inverse_of_lower(triangle), 32 * _EPSILON * (effects.size + 10)
        circuits, ridge = [], Ridge()
        if lasts.any():
            plain = (np.diff(starts)[free_terms] == 1) & (parents < 0).all(axis=1)
            plain[parents[parents >= 0]] = False
            last_columns = np.flatnonzero(lasts[owners])
            if (members := find_members(inverse, last_columns, plain[owners])) is None:
                return int(free_terms[lasts.argmax()])
            circuits = [owners[columns] for columns in members]
            ridge = add_ridge(inverse, last_columns, members, effects, rss, rounding)
        _decorrelate_within_terms(inverse, widths)
        covariance = inverse.T @ inverse
        inflation = float(covariance.diagonal().max(initial=1.0))
        if inflation > _MAX_INFLATION:
            return int(free_terms[owners[covariance.diagonal().argmax()]])
        size = int(space.fixed.sum())
        counts = range(max(space.fewest - size, 0), min(space.most - size, widths.size) + 1)
        padded = bool(board.per_size or counts.start)
        return cls(
            bands=price_bands(board, size, counts, widths),
            tree=Tree.plant(
                widths, effects.size - padded * len(circuits), rss, effects @ inverse, covariance, ceilings(covariance)
            ),
            space=space,
            parents=np.ascontiguousarray(parents[:, (parents >= 0).any(axis=0)]),
            circuits=circuits,
            ridge=ridge,
            padded=padded,
            k=np.arange(effects.size + 1, dtype=np.float64) + (fixed_rank + least_squares.context.shared_parameters),
            unit=least_squares.unit,
            relative_margin=rounding * inflation,
            absolute_margin=64 * _EPSILON * math.sqrt(inflation * least_squares.context.total_ss) / least_share,
        )

    def _limits(self, board: Leaderboard) -> Matrix:
        size = int(self.space.fixed.sum())
        wanted = board.limits(board.standings.cutoffs[size + self.band.start : size + self.band.stop], self.k)
        ridged = np.maximum(wanted * self.ridge.factor + self.ridge.shift * self.unit, 0)
        roots = np.sqrt(ridged) * (1 + self.relative_margin) + self.absolute_margin
        limits = np.full((len(self.parents) + 1, self.k.size), -np.inf)
        limits[self.band.start : self.band.stop] = np.where(wanted >= 0, roots * roots / self.unit, -np.inf)
        return limits.clip(max=_NO_LIMIT)

    def _start_band(self, board: Leaderboard) -> None:
        self.band = self.bands.pop()
        size = int(self.space.fixed.sum())
        term, column = np.array(current_prices(board))[:, size:][:, self.band].mean(axis=1) / self.unit
        self.prices = _DISCOUNT * float(term), _DISCOUNT * float(column)
        self.tree.restart(*self.prices)

    def advance(self, board: Leaderboard, idle_threads: bool) -> list[Task]:
        if not self.tree.pending.any():
            self._start_band(board)
        lasts = np.full(len(self.parents), -1)
        for members in self.circuits:
            lasts[members] = members[-1]
        goal = Goal(self._limits(board), self.parents, lasts, self.padded, *self.prices)
        found = np.empty(
            (max(64, len(board.standings.masks), self.work // _WORK_PER_FIND), len(self.parents)), np.bool_
        )
        self.bounds = self.tree.unvisited()
        count = advance(self.tree, Bench.for_tree(self.tree), goal, found, self.work)
        self.work = min(2 * self.work, _LONGEST_SLICE)
        board.offer(self.space.completed(with_twins(found[:count], self.circuits, max(board.top, board.per_size))))
        self.bounds = None
        if not self.bands and not self.tree.pending.any():
            return []
        other = self._split() if idle_threads else None
        return [self] if other is None else [other, self]

    def _split(self) -> "DropTask | None":
        if self.work < _LONGEST_SLICE // 4:  # it may be about to finish
            return None
        if len(self.bands) > 1 or (self.bands and self.tree.pending.any()):
            given, self.bands = self.bands[::2], self.bands[1::2]
            return replace(self, tree=self.tree.copy_to(0), bands=given)
        other = self.tree.split()
        return None if other is None else replace(self, tree=other, bands=[])

    def unvisited(self) -> tuple[Vector, Vector]:
        """Lower bounds on the RSS and k of each group of models that is left."""
        rss, columns = self.bounds or self.tree.unvisited()
        if self.bands:
            rss, columns = np.append(rss, self.tree.costs[0, 0]), np.append(columns, 0)
        roots = np.maximum(np.sqrt(rss * self.unit) - self.absolute_margin, 0) / (1 + self.relative_margin)
        return (roots * roots - self.ridge.shift * self.unit) / self.ridge.factor, self.k[np.maximum(columns, 0)]
