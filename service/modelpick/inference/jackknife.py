"""Hansen's cluster jackknife for one working regression.

Where one cluster alone determines a direction, its leverage there is 1 and no residual shows that direction's
variance: it is `hidden`.
"""

import numpy as np

from modelpick.arrays import Indices, Mask, Matrix, Vector, kernel
from modelpick.budget import checkpoint, map_shared, reserve_cells, scratch
from modelpick.data.dependence import add_by_code
from modelpick.data.groups import dense_codes
from modelpick.fitting.spaces.projection import Levels, Projection
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.inference.cells import Cells, cells_of
from modelpick.inference.cluster_products import cluster_products
from modelpick.inference.satterthwaite import SAMPLED_UNITS, Design, Units, draw_units
from modelpick.inference.working import (
    FULL_LEVERAGE,
    UNTIED,
    WorkingRegression,
    cluster_batches,
    hat_blocks,
    spectra,
)
from modelpick.lazy import lazy
from modelpick.numerics.columns import Runs
from modelpick.numerics.products import times

LIGHT = 0.01 * UNTIED
"""A cluster with less leverage is left as it is, since adjusting it would change its term by less than this."""
_NARROW, _EXACT_WORK = 32, 5e7  # columns, and products, up to which coded dummies are treated like any column
_BATCH_CELLS = 100_000
_SLIGHT_SHARE = 1e-3 * UNTIED  # of a level, in one cluster
_NOTHING_LEFT = 0.05  # information outside a cluster, beside the error that its effects' shares could make in that

_Spectra = tuple[Indices, Vector, Matrix]
"""The eigenvalues of some clusters' J_g, each after its cluster and before a column: eigenvector times root."""


def two_way(first: Vector | float, second: Vector | float, both: Vector | float) -> Vector:
    """V1 + V2 - V12 is noisy, so it is never taken as less than either (MacKinnon, Nielsen and Webb, 2024)."""
    return np.asarray(first + second - np.minimum(np.minimum(first, second), both))


def _joined(parts: list[_Spectra]) -> _Spectra:
    owners, leverages, loadings = map(np.hstack, zip(*parts, strict=True))
    return owners, leverages, loadings


def _inverses(leverages: Vector) -> Vector:
    """1/(1 - h), and 0 in a hidden direction."""
    return np.where(leverages > FULL_LEVERAGE, 0.0, 1 / (1 - np.minimum(leverages, FULL_LEVERAGE)))


@kernel
def _trace_within(
    cells: Indices, totals: Vector, within: Mask, metric: Vector, squares: Vector, scales: Vector
) -> tuple[float, float]:
    """Of the levels within one cluster: what their rows' squared slopes show, and the count of rows that are alone."""
    shown = alone = 0.0
    for i in range(cells.size):
        others = totals[np.uint64(cells[i])] - metric[i]
        if others < (1 - FULL_LEVERAGE) * metric[i]:
            alone += scales[i]
        elif within[np.uint64(cells[i])]:
            shown += squares[i] / others
    return shown, alone


def _split_off_dummies(
    whitened: Regressors, clusters: int
) -> tuple[Matrix | None, Regressors, list[tuple[Indices, Matrix]]]:
    """Of a wide design with coded factors: the directions of the numbers' coefficients, the rest, and each factor.

    A factor is its rows' levels, and the map from a direction to what that adds to the predictor at each level.
    """
    columns, mixing, size = whitened.columns, whitened.mixing, whitened.size
    work = whitened.length * size * min(whitened.length / clusters, size)
    if mixing is None or not columns.dummies or size <= _NARROW or work <= _EXACT_WORK:
        return None, whitened, []
    of_numbers = mixing[:, np.flatnonzero(columns.addresses)]
    of_numbers /= np.maximum(np.linalg.norm(of_numbers, axis=0), 1e-300)
    directions, sizes, _ = np.linalg.svd(of_numbers, full_matrices=False)
    numeric = directions[:, sizes > 1 - FULL_LEVERAGE].T
    rest = mixing - numeric.T @ (numeric @ mixing)
    factors = [dense_codes(codes.astype(np.float64)) for codes in columns.codes]
    filled = np.asarray(mixing.any(axis=0))
    dummies = [(levels, rest.take(used, 1)) for levels, at in factors if filled[used := at.astype(np.int64)].any()]
    return numeric, Regressors(size, whitened.length, lambda: columns, rest), dummies


class ClusterJackknife:
    """To first order, leaving out cluster g moves the whitened estimates by (I - J_g)^-1 s_g.

    There s_g is its score and J_g its share of the information. Absorbed effects, and the dummies of a large design,
    which stay coded, are allowed for one factor at a time, since J_g would be too wide.
    """

    def __init__(self, regression: WorkingRegression, codes: Indices, count: int) -> None:
        self._regression, self._codes, self._count = regression, codes, count
        whitened = regression.whitened
        numeric, others, dummies = _split_off_dummies(whitened, count)
        self._factors = regression.absorbed_codes + [levels for levels, _ in dummies]
        reserve_cells(5 * whitened.columns.size * count + 6 * len(self._factors) * codes.size, "the clusters' sums")
        self._cells = cells_of(self._factors, codes, regression.row_weights)
        self._numbers = whitened if numeric is None else whitened.mixed(numeric)
        self._inflated_numbers, slopes, self._free = self._inflated()
        plain = self._inflated_numbers is whitened
        self.scores = (
            regression.score_sums(codes) if plain else self._inflated_numbers.sums_by_code(slopes, codes, count)
        )
        """Whitened, one cluster to a column."""
        self.moves, self.design = self._leave_out()
        """What leaving each cluster out takes from the whitened estimates."""
        if numeric is not None:
            rest = others.sums_by_code(slopes, codes, count)
            self.scores, self.moves = rest + numeric.T @ self.scores, rest + numeric.T @ self.moves
            self.design = self._with_dummies(numeric, others, [by_level for _, by_level in dummies])

    def _inflated(self) -> tuple[Regressors, Vector, Vector]:
        """The regressors and the weighted slopes, scaled up by what factors that span clusters take from them.

        With them, the share of each cluster's error variance that those factors leave.
        """
        regression, weights, free = self._regression, self._regression.row_weights, np.ones(self._count)
        spanning = [cells for cells in self._cells if cells.leverages.max() > _SLIGHT_SHARE]
        if not spanning:
            return self._numbers, regression.rows.weights * regression.predictor.slopes, free
        reserve_cells(3 * (self._numbers.size + 1) * weights.size, "the clusters' leverages")
        values = np.vstack([self._numbers.rows(slice(None)), regression.predictor.slopes / regression.weights])
        totals = np.bincount(self._codes, weights)
        for cells in spanning:
            cells.inflate(values, weights)
            free *= 1 - np.bincount(self._codes, weights * cells.leverages[cells.codes]) / totals
        return Regressors.of(values[:-1]), values[-1] * weights, free

    @lazy
    def _chances(self) -> Vector:
        """Of being among the clusters whose eigenvalues are found. Only those that are sure to be are adjusted."""
        regression, numbers = self._regression, self._inflated_numbers
        if self._count <= SAMPLED_UNITS or not numbers.size:
            return np.ones(self._count)
        plain, weights = numbers is regression.whitened, regression.row_weights
        by_row = regression.column_leverages if plain else numbers.leverages(weights)
        totals = np.zeros((1, self._count))
        add_by_code(totals, by_row[None], regression.rows.repeats if plain else np.ones(by_row.size), self._codes)
        return np.asarray(np.minimum(totals[0] / min(LIGHT, numbers.size / SAMPLED_UNITS), 1))

    def _spectra(self, chosen: Mask) -> _Spectra:
        codes, weights, numbers = self._codes, self._regression.row_weights, self._inflated_numbers
        size = numbers.size
        if not (size and chosen.any()):
            count = int(chosen.any())  # without columns, one eigenvalue of 0 stands for all
            return np.zeros(count, np.int64), np.zeros(count), np.zeros((size, count))
        sizes = np.bincount(codes)[chosen]
        reserve_cells(4 * size * (sizes.max() + np.minimum(sizes, size).sum()), "the hat matrix")
        narrow = numbers.columns.size <= _NARROW and not numbers.columns.dummies
        at_once = narrow and (size == 1 or 4 * sizes.sum() > codes.size > size * self._count)
        products = cluster_products(numbers, weights, codes, self._count) if at_once else None

        def of_batch(batch: Indices) -> _Spectra:
            """Of some clusters, or without their products of their rows, one cluster to a line."""
            if products is not None:
                owners, (leverages, loadings) = batch, spectra(products[batch])
            else:
                columns = numbers.rows(batch.ravel()) * np.sqrt(weights[batch.ravel()])
                owners, (leverages, loadings) = codes[batch[:, 0]], hat_blocks(columns.T.reshape(*batch.shape, size))
            return owners.repeat(leverages.shape[1]), leverages.ravel(), loadings.reshape(-1, size).T.copy()

        if at_once:
            batches = np.array_split(np.flatnonzero(chosen), sizes.size * size * size // _BATCH_CELLS + 1)
        else:
            batches = list(cluster_batches(codes, chosen, size))
        return _joined(map_shared(of_batch, batches, size * sizes.sum() / 10 * (len(batches) > 1)))

    def _exact_leverage(self, cluster: int, direction: Vector) -> float:
        """From what the other clusters still know of a direction, once the factors are fitted to them alone."""
        checkpoint()
        with scratch():
            weights, values = self._regression.row_weights * (self._codes != cluster), np.zeros(self._codes.size)
            self._numbers.add_to(values, direction, 0)
            factors = sorted(self._factors, key=lambda levels: -int(levels.max()))
            projection = Projection(Levels(factors, [int(levels.max()) + 1 for levels in factors]), weights)
            left = float(weights @ projection.partial_out([values])[0][0] ** 2)
        return 1 - left if left > _NOTHING_LEFT * (1 - self._free[cluster]) else 1.0

    @lazy
    def _adjusted(self) -> _Spectra:
        owners, leverages, loadings = self._spectra(self._chances == 1)
        free = self._free[owners]
        too_near_one = (leverages > np.maximum(free, 0.5)) & (free < 1) & bool(self._factors)  # for an approximation
        for j in np.flatnonzero(too_near_one):
            leverages[j] = self._exact_leverage(owners[j], loadings[:, j] / leverages[j] ** 0.5)
        return owners, leverages, loadings

    def _leave_out(self) -> tuple[Matrix, Design]:
        numbers, (owners, leverages, loadings) = self._inflated_numbers, self._adjusted
        squares = np.maximum(np.einsum("ji,ji->i", loadings, loadings), 1e-300)
        hidden, vectors, increases = leverages > FULL_LEVERAGE, Regressors.of(loadings), _inverses(leverages) - 1
        moves, along = self.scores.copy(), np.einsum("ji,ji->i", loadings, self.scores.take(owners, axis=1))
        add_by_code(moves, loadings, np.where(squares > 1 - FULL_LEVERAGE, increases * along / squares, 0.0), owners)
        excess = vectors.products(vectors, increases * ~hidden, 0)
        if numbers is not self._numbers:
            excess += numbers.products(numbers, self._regression.row_weights, 0) - np.eye(numbers.size)
        return moves, Design(loadings[:, hidden] @ loadings[:, hidden].T if hidden.any() else None, excess)

    @lazy
    def units(self) -> Units:
        """The adjusted clusters and a sample of the others, which only the degrees of freedom need."""
        chances, chosen, rows = self._chances, np.zeros(self._count, np.bool_), self._regression.rows
        chosen[draw_units(chances)] = True
        owners, leverages, loadings = _joined([self._adjusted, self._spectra(chosen & (chances < 1))])
        free, inverses = self._free[owners], _inverses(leverages)
        if rows.strata is not None:
            free = free / rows.centring_factors[owners]
        edges = np.append(np.flatnonzero(np.diff(owners, prepend=-1)), owners.size)
        factors, counts = np.array([np.ones(free.size), inverses, inverses**2 / free]), 1 / chances[owners[edges[:-1]]]
        return Units(Regressors.of(loadings), factors, edges, counts, not chosen.all(), free.min() == 1)

    def _with_dummies(self, numeric: Matrix, others: Regressors, by_levels: list[Matrix]) -> Design:
        """Each level's mean has CR2 errors, and the degrees of freedom of its own clusters."""
        hidden, excess, *_ = self.design
        hidden, noises = None if hidden is None else numeric.T @ hidden @ numeric, []
        for levels, cells, by_level in zip(self._factors[::-1], self._cells[::-1], by_levels[::-1], strict=False):
            weights, leverages = np.bincount(cells.levels, cells.weights), cells.leverages
            centred = (by_level - (by_level @ weights / weights.sum())[:, None]) * np.sqrt(weights)
            if (within := np.bincount(cells.levels, cells.shares - leverages)).any():
                totals = others.sums_by_code(self._regression.row_weights, levels, weights.size)
                hidden = times(totals * (within / weights), totals.T) + (0.0 if hidden is None else hidden)
            noises.append(centred * np.bincount(cells.levels, leverages**2 / (1 - leverages)) ** 0.25)
        return Design(hidden, excess, numeric, np.hstack(noises))

    def unseen_trace(self) -> float:
        """What Takeuchi's trace has beyond the sum of scores times moves: absorbed effects and hidden directions.

        A level within one cluster is read from its rows, and a hidden direction counts as the dispersion.
        """
        regression = self._regression
        hidden = 0.0 if self.design.hidden is None else float(np.trace(self.design.hidden))
        absorbed = self._cells[: len(regression.absorbed_codes)]
        seen, alone = np.sum([(0.0, hidden), *map_shared(self._trace_of_factor, absorbed, self._codes.size)], axis=0)
        return float(seen + (alone * regression.dispersion if alone else 0.0))

    def _trace_of_factor(self, cells: Cells) -> tuple[float, float]:
        """What its levels' residuals show, and the count of rows that are alone in theirs."""
        rows, metric, slopes = self._regression.rows, self._regression.metric, self._regression.predictor.slopes
        total, within = 0.0, cells.shares > FULL_LEVERAGE
        if (leverages := cells.leverages).any():
            add_by_code(sums := np.zeros((1, leverages.size)), slopes[None], rows.weights, cells.codes)
            total = float(leverages / (1 - leverages) / cells.weights @ sums[0] ** 2)
        if not within.any():
            return total, 0.0

        def in_run(start: int, stop: int) -> tuple[float, float]:
            scales = rows.scales[start:stop].copy()
            squares = rows.weights[start:stop] * scales * slopes[start:stop] ** 2
            return _trace_within(cells.codes[start:stop], cells.weights, within, metric[start:stop], squares, scales)

        of_rows, count = Runs(slopes.size).sum(in_run)
        return total + of_rows, count
