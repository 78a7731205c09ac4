"""Weighted least squares on the dummies of a few factors, from their codes.

The widest factor is eliminated exactly. The system that it leaves on the others' levels is solved directly if it is
small, and otherwise by preconditioned conjugate gradients.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, combinations, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from modelpick.arrays import Indices, Matrix, Vector, kernel
from modelpick.budget import checkpoint, map_shared, reserve_cells
from modelpick.errors import Refusal
from modelpick.lazy import lazy
from modelpick.numerics.columns import SAFE_SQUARES, Codes, Columns, Runs, cross_tabulate, rough_centre
from modelpick.numerics.factorise import ROUNDING, independent_part, inverse_of_lower
from modelpick.numerics.laplacian import Elimination

_FIRST_LOOK = 1000  # rows, which nearly always show that a residual is more than noise
_DIRECT_LEVELS = 1000
_DIRECT_WORK = 2e8  # pairs of cells that share a level of the widest factor
_DENSE_CELLS = 4  # for each row, in a cross-tabulation that is kept whole
_FLAT = 1e-11  # a pivot's share of its level's weight
_SEED = 7_340_981_265  # an unusual one, or simulated levels would follow the same numbers as the signs
_WEIGHTLESS = 1e-300
_TOLERANCE = 1e-12  # of a vector's length: what an iteration may leave of its projection
ROUGHLY = 1e-6  # the same, where the result is only a step or a sample
_QUICK_STEPS, _MOST_STEPS = 50, 3000
_DIRECT_ERROR, _ITERATED_ERROR = 1e-12, 1e-9  # bounds on a residual's error, as shares of the vector's spread


@kernel
def _squares(weights: Vector, values: Vector, centre: float, unit: float) -> float:
    total, inverse = 0.0, 1.0 / unit
    for i in range(weights.size):
        total += weights[i] * ((values[i] - centre) * inverse) ** 2
    return total


@kernel
def _subtract_levels(codes: Codes, effects: Vector, values: Vector, centre: float, out: Vector) -> None:
    """Two factors to a pass over the rows."""
    for factor in range(0, len(codes), 2):
        first, second, paired = codes[factor], codes[min(factor + 1, len(codes) - 1)], factor + 1 < len(codes)
        for i in range(values.size):
            out[i] = values[i] - centre - effects[first[i]] - (effects[second[i]] if paired else 0.0)
        values, centre = out, 0.0


class Levels:
    """The levels of some factors, numbered through. The first factor is the widest."""

    def __init__(self, codes: Sequence[Indices], counts: Sequence[int], probes: int = 0) -> None:
        """`probes` estimate the leverages where they cannot be computed."""
        self.edges, self.probes = list(accumulate(counts, initial=0)), probes
        self.widest, self.size = self.edges[1], self.edges[-1]
        self.codes = np.empty((len(codes), codes[0].size), np.uint32)
        for factor, first, row in zip(codes, self.edges, self.codes, strict=False):
            np.add(factor, first, out=row, casting="unsafe")

    def sums(self, weights: Vector, values: Vector) -> Vector:
        return self.column_sums(weights, Columns([values])).ravel()

    def column_sums(self, weights: Vector, columns: Columns) -> Matrix:
        return columns.shared_sums_by_code(weights, self.codes, self.size)

    def subtract(self, effects: Vector, values: Vector, out: Vector, centre: float = 0.0) -> None:
        _subtract_levels(self.codes, effects, values, centre, out)


class Projection:
    """A level whose rows all have a weight of 0 gets an effect of 0."""

    def __init__(self, levels: Levels, weights: Vector) -> None:
        self.levels, self.weights, codes = levels, weights, levels.codes
        widest, others = levels.widest, levels.size - levels.widest
        self._blocks = [slice(start - widest, stop - widest) for start, stop in pairwise(levels.edges[1:])]
        self._table: Any
        if widest * others <= _DENSE_CELLS * weights.size:
            reserve_cells(2 * widest * others + 4 * levels.size, "the absorbed effects")
            self._table = np.zeros((widest, others))
            cross_tabulate(self._table, codes[:1], codes[1:], weights, 0, widest)
            pairs = 0.0
        else:
            reserve_cells(10 * codes[1:].size + 12 * levels.size, "the absorbed effects")
            cells = np.tile(codes[0], len(codes) - 1), codes[1:].ravel() - widest
            self._table = sparse.csr_array((np.tile(weights, len(codes) - 1), cells), (widest, others))
            self._table.eliminate_zeros()
            pairs = float((np.diff(self._table.indptr) ** 2.0).sum())
        totals = self._table @ np.ones(others) / (len(codes) - 1) if others else np.bincount(codes[0], weights, widest)
        self._inverse = np.divide(1.0, totals, out=np.zeros(widest), where=totals > _WEIGHTLESS)
        self.direct = others <= _DIRECT_LEVELS and pairs <= _DIRECT_WORK

    def _among(self, weights: Vector) -> Any:
        """The cross-tabulations of the other factors with one another."""
        size = self._table.shape[1]
        among: Any = np.zeros((size, size)) if self.direct else sparse.csr_array((size, size))
        for a, b in combinations(self.levels.codes[1:], 2):
            cells = sparse.coo_array((weights, (a - self.levels.widest, b - self.levels.widest)), (size, size))
            among += cells.toarray() if self.direct else cells.tocsr()
        return among + among.T

    @lazy
    def _cholesky(self) -> tuple[Indices, Matrix]:
        """Of the system that the widest factor leaves, on some levels that span it."""
        reserve_cells(4 * self._table.shape[1] ** 2, "the absorbed effects")
        system = self._among(self.weights) - self._table.T @ (self._table * self._inverse[:, None])
        np.fill_diagonal(system, 0.0)
        # Each factor's block is a Laplacian, and this way its diagonal is free of cancellation.
        np.fill_diagonal(system, -np.concatenate([system[block, block].sum(axis=1) for block in self._blocks]))
        return independent_part(system, _FLAT)

    @lazy
    def _movers(self) -> tuple[Any, Any, Vector, Any, Vector]:
        """A level of the widest factor whose rows share all their other levels adds nothing to that system."""
        table = sparse.csr_array(self._table)
        moves = np.diff(table.indptr) > len(self._blocks)
        table, inverse = table[moves], self._inverse[moves]
        among = self._among(self.weights * moves[self.levels.codes[0]]) + sparse.diags_array(table.sum(axis=0))
        return table, table.T.tocsr(), inverse, among.tocsr(), among.diagonal() - table.power(2).T @ inverse

    def _times_system(self, effects: Vector) -> Vector:
        table, transposed, inverse, among, _ = self._movers
        return np.asarray(among @ effects - transposed @ (inverse * (table @ effects)))

    @lazy
    def _by_diagonal(self) -> Callable[[Vector], Vector]:
        *_, among, diagonal = self._movers
        inverse = np.where(diagonal > _FLAT * among.diagonal() + _WEIGHTLESS, 1 / diagonal, 0.0)
        return lambda values: inverse * values

    @lazy
    def _by_elimination(self) -> Callable[[Vector], Vector]:
        graphs = [(block, self._movers[0][:, block].tocoo()) for block in self._blocks]
        factors = [(block, Elimination(g.row + g.shape[1], g.col, g.data, g.shape[1])) for block, g in graphs]
        return lambda values: np.concatenate([factor.solve(values[block]) for block, factor in factors])

    def _iterate(self, sums: Vector, enough: float, quick: bool) -> Vector | None:
        precondition = self._by_diagonal if quick else self._by_elimination
        effects, direction, left, previous = np.zeros(sums.size), np.zeros(sums.size), sums.copy(), 1.0
        for _ in range(_QUICK_STEPS if quick else _MOST_STEPS):
            checkpoint()
            guess = precondition(left)
            if (size := float(guess @ left)) <= enough:
                return effects
            direction = guess + size / previous * direction
            image = self._times_system(direction)
            if not (curvature := direction @ image) > 0:
                break
            effects += size / curvature * direction
            left -= size / curvature * image
            previous = size
        return None

    def _iterated(self, sums: Matrix, enough: float) -> Matrix:
        """The diagonal is the cheaper preconditioner on a well-connected design. The first vector finds that out."""
        first = self._iterate(sums[0], enough, True)

        def solve(row: int) -> Vector:
            effects = self._iterate(sums[row], enough, True) if row and first is not None else None if row else first
            if effects is None and (effects := self._iterate(sums[row], enough, False)) is None:
                detail = "The absorbed effects did not converge: few rows link the factors' levels, or the weights"
                raise Refusal(f"{detail} are extreme. Absorb fewer factors.", "absorb")
            return effects

        return np.array([solve(0), *map_shared(solve, range(1, len(sums)), self.weights.size)])

    def solve(self, sums: Matrix, squares: float, tolerance: float = _TOLERANCE) -> Matrix:
        """The effects, from the sums by level of some vectors, whose weighted sums of squares are about `squares`."""
        widest, effects = self.levels.widest, np.zeros(sums.shape)
        effects[:, :widest] = sums[:, :widest] * self._inverse
        if self._blocks and len(sums):
            left = np.ascontiguousarray(sums[:, widest:] - effects[:, :widest] @ self._table)
            if not self.direct:
                effects[:, widest:] = self._iterated(left, tolerance**2 * squares)
            elif (kept := self._cholesky[0]).size:
                effects[:, widest + kept] = lapack.dpotrs(self._cholesky[1], left[:, kept].T, lower=1)[0].T
            effects[:, :widest] -= effects[:, widest:] @ self._table.T * self._inverse
        return effects

    def partial_out(self, vectors: Sequence[Vector]) -> tuple[Matrix, Vector]:
        """What the effects leave of each vector, and a bound on the error in that. Error alone is set to 0."""
        rows, count, total = self.weights.size, len(vectors), float(self.weights.sum())
        reserve_cells(count * (rows + 4 * self.levels.size), "the columns net of the absorbed effects")
        residuals, centres = np.empty((count, rows)), np.array(list(map(rough_centre, vectors)))

        def spread(j: int) -> float:
            square = _squares(self.weights, vectors[j], centres[j], 1.0) / total
            safe = SAFE_SQUARES[0] < square < SAFE_SQUARES[1]
            return float(square**0.5 if safe else abs(vectors[j] - centres[j]).max() or 1.0)

        def subtract(j: int) -> None:
            self.levels.subtract(effects[j] * spreads[j], vectors[j], residuals[j], centres[j])
            noise, lengths = total * (blur[j] / spreads[j]) ** 2, (_FIRST_LOOK, rows)
            if all(_squares(self.weights[:length], residuals[j], 0.0, spreads[j]) <= noise for length in lengths):
                residuals[j] = 0.0

        spreads = np.array(map_shared(spread, range(count), rows))
        effects = self.solve(self.levels.column_sums(self.weights, Columns(vectors, centres)) / spreads[:, None], total)
        blur = (_DIRECT_ERROR if self.direct else _ITERATED_ERROR) * spreads + ROUNDING * abs(centres)
        map_shared(subtract, range(count), rows)
        return residuals, blur

    def _probed_leverages(self) -> Vector:
        """The widest factor's, plus the mean square of what the others add to the fit of random signs."""
        levels, random, roots = self.levels, np.random.default_rng(_SEED), np.sqrt(self.weights)
        if not levels.probes:
            return np.full(roots.size, np.nan)
        reserve_cells(4 * levels.probes * levels.size + 3 * roots.size, "the rows' leverages")
        sums = np.array([levels.sums(roots, random.choice([-1.0, 1.0], roots.size)) for _ in range(levels.probes)])
        effects, leverages = self.solve(sums, roots.size, ROUGHLY), self._inverse.take(levels.codes[0])
        effects[:, : levels.widest] -= sums[:, : levels.widest] * self._inverse
        for probed in effects:
            checkpoint()
            leverages += probed.take(levels.codes).sum(axis=0) ** 2 / levels.probes
        return np.asarray(leverages)

    @lazy
    def leverages(self) -> Vector:
        """Of each row, if its own weight were 1. Unless the solution is direct, they are estimated or NaN."""
        codes, widest = self.levels.codes, self.levels.widest
        reserve_cells(2 * self.weights.size, "the rows' leverages")
        if not self.direct or not self._blocks:
            return self._inverse.take(codes[0]) if self.direct else self._probed_leverages()
        (kept, lower), size = self._cholesky, self._table.shape[1]
        inverse, root = np.zeros((size, size)), inverse_of_lower(lower)
        inverse[np.ix_(kept, kept)] = root.T @ root
        if isinstance(self._table, np.ndarray):
            add_entries = partial(_add_entries, self._table @ inverse, codes)
        else:
            cells = self._table.indptr.astype(np.int64), self._table.indices.astype(np.int64), self._table.data
            add_entries = partial(_add_sparse_entries, *cells, inverse, codes, widest)
        values, runs = np.zeros(self.weights.size), Runs(self.weights.size)
        runs.each(lambda start, stop: add_entries(start, values[start:stop]))
        of_means = Columns([values]).sums_by_code(self.weights, codes[:1], widest)[0] * self._inverse
        runs.each(lambda start, stop: _to_leverages(codes, self._inverse, of_means, inverse, start, values[start:stop]))
        return values


@kernel
def _add_entries(images: Matrix, codes: Codes, start: int, entries: Vector) -> None:
    """Each row's entries, added up, in the cross-tabulation times a matrix."""
    for factor in range(1, len(codes)):
        first, levels = codes[0, start:], codes[factor, start:]
        for i in range(entries.size):
            entries[i] += images[first[i], np.uint64(levels[i] - len(images))]


@kernel
def _add_sparse_entries(
    starts: Indices, levels: Indices, sizes: Vector, matrix: Matrix, codes: Codes, shift: int, start: int, out: Vector
) -> None:
    for factor in range(1, len(codes)):
        first, own = codes[0, start:], codes[factor, start:]
        for i in range(out.size):
            for cell in range(starts[first[i]], starts[first[i] + 1]):
                out[i] += sizes[cell] * matrix[own[i] - shift, levels[cell]]


@kernel
def _to_leverages(codes: Codes, shares: Vector, of_means: Vector, inverse: Matrix, start: int, entries: Vector) -> None:
    """The widest factor's, plus the square, under `inverse`, of a row's other dummies less their level's means."""
    first = codes[0, start:]
    for i in range(entries.size):
        entries[i] = shares[first[i]] * (1.0 + of_means[first[i]] - 2.0 * entries[i])
    for a in range(1, len(codes)):
        for b in range(1, len(codes)):
            left, right = codes[a, start:], codes[b, start:]
            for i in range(entries.size):
                entries[i] += inverse[np.uint64(left[i] - shares.size), np.uint64(right[i] - shares.size)]
