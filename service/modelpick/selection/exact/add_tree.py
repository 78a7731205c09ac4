"""The exact search's kernel for a few terms out of many: it tries every set, at about a nanosecond each.

It needs no full model, so it also serves designs with more columns than rows. It only screens: a set is passed on
for exact scoring if its RSS is near the limit, or if its columns are so dependent that the RSS cannot be trusted.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from modelpick.arrays import Indices, Masks, Matrix, Vector, kernel
from modelpick.fitting.least_squares import LeastSquares
from modelpick.selection.exact.leaderboard import Leaderboard
from modelpick.selection.space import Space

_LEAST_DETERMINANT = 1e-6
_SETS_PER_SLICE = 20_000_000


@kernel
def _screen(gram: Matrix, products: Vector, rss: float, first: int, limits: Vector, found: Masks) -> int:
    """Mark the doubtful or good sets that start with column `first`. Returns their count, or -1 if they do not fit."""
    size, room, count = products.size, limits.size - 1, 0
    # Row d describes the columns given the first d chosen ones.
    grams, squares, effects = np.empty((max(room - 2, 0), size, size)), np.empty((room, size)), np.empty((room, size))
    chosen, sums, determinants = np.full(room, first), np.full(room + 1, rss), np.ones(room + 1)
    squares[0], effects[0], depth = np.diag(gram), products, 0
    while True:
        j, below = chosen[depth], depth + 1
        pivot, effect = max(squares[depth, j], 0.0), effects[depth, j]
        sums[below], determinants[below] = sums[depth] - effect * effect / pivot, determinants[depth] * pivot
        if limits[below] >= 0 and not (determinants[below] > _LEAST_DETERMINANT and sums[below] > limits[below]):
            if count == len(found):
                return -1
            found[count] = False
            found[count][chosen[:below]] = True
            count += 1
        promising = 0
        if below < room:
            own = grams[depth - 1] if depth else gram
            row, inverse = own[j, j + 1 :], 1.0 / pivot
            old_squares, old_effects = squares[depth, j + 1 :], effects[depth, j + 1 :]
            new_squares, new_effects = squares[below, j + 1 :], effects[below, j + 1 :]
            needed, least = sums[below] - limits[below + 1], _LEAST_DETERMINANT / determinants[below]
            for i in range(row.size):
                square = old_squares[i] - row[i] * row[i] * inverse
                new_squares[i], new_effects[i] = square, old_effects[i] - row[i] * effect * inverse
                promising += not ((square > least) & (new_effects[i] ** 2 < needed * square))
            if below + 1 < room:
                promising = row.size
                for i in range(row.size):
                    old, new, rest = own[j + 1 + i, j + 1 + i :], grams[depth, j + 1 + i, j + 1 + i :], row[i:]
                    for other in range(rest.size):
                        new[other] = old[other] - row[i] * inverse * rest[other]
        if promising:
            depth, chosen[below] = below, j + 1
            continue
        while depth > 0 and chosen[depth] == size - 1:
            depth -= 1
        if depth == 0:
            return count
        chosen[depth] += 1


@dataclass
class AddTask:
    space: Space
    gram: Matrix
    """Of the free columns, given the fixed ones, each of unit length."""
    products: Vector
    rss: float
    k: Vector
    """The parameters of a model with 0, 1, ... independent free columns."""
    margin: float
    unit: float
    misfit: float
    """A bound on every RSS here."""
    firsts: Indices
    """The columns whose sets are still to be screened."""

    @staticmethod
    def suits(space: Space, widths: Indices) -> bool:
        free, room = int(space.free.sum()), space.most - int(space.fixed.sum())
        plain = (widths[space.free] == 1).all() and not np.append(space.free, False)[space.parents[space.free]].any()
        return bool(plain) and 2 <= room < free / 2 and math.comb(free, room - 1) <= _SETS_PER_SLICE

    @classmethod
    def plant(cls, least_squares: LeastSquares, space: Space, misfit: float) -> "AddTask":
        coordinates, basis = least_squares.factor.coordinates, least_squares.basis(space.fixed)
        columns = coordinates[np.append(least_squares.starts[:-1][space.free], -1)]
        rest = columns - (columns @ basis.T) @ basis
        before, lengths = np.linalg.norm(columns, axis=1), np.linalg.norm(rest, axis=1)
        units = rest[:-1] / np.where(lengths > 1e-5 * before, lengths, np.inf)[:-1, None]
        k = np.arange(space.most - space.fixed.sum() + 1, dtype=np.float64) + (len(basis) + 1)
        rss, margin = float(lengths[-1]) ** 2, float(lengths[-1] * (1e-6 * lengths[-1] + 1e-11 * before[-1]))
        firsts = np.arange(len(units))
        return cls(space, units @ units.T, units @ rest[-1], rss, k, margin, least_squares.unit, misfit, firsts)

    def advance(self, board: Leaderboard) -> Space | None:
        """Screen the sets of one first column. If too many pass, return their space, to be divided further."""
        size, first, free_terms = int(self.space.fixed.sum()), int(self.firsts[0]), np.flatnonzero(self.space.free)
        cutoffs = board.standings.cutoffs[size : size + self.k.size]
        wanted = np.maximum(board.limits(cutoffs, self.k).diagonal(), 0) / self.unit + self.margin
        found = np.empty((max(256, len(board.standings.masks)), free_terms.size), np.bool_)
        count = _screen(self.gram, self.products, self.rss, first, np.where(np.isnan(cutoffs), -np.inf, wanted), found)
        board.offer(self.space.completed(found[: max(count, 0)]))
        self.firsts = self.firsts[1:]
        if count >= 0:
            return None
        later = self.space.free & (np.arange(self.space.free.size) >= free_terms[first])
        return replace(self.space, free=later).with_term(free_terms[first])

    @property
    def finished(self) -> bool:
        return not self.firsts.size

    def split(self) -> "AddTask | None":
        if self.firsts.size < 2:
            return None
        given, self.firsts = self.firsts[::2], self.firsts[1::2]
        return replace(self, firsts=given)

    def unvisited(self) -> tuple[Vector, Vector]:
        return np.array([self.misfit]), self.k[:1]
