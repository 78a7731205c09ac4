"""The rows' relative risks at one value of the predictor, and the partial likelihood's derivatives there.

No row is sorted or copied: the rows' sums go into spells, and those into risk sets.
"""

from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector, lean_kernel
from modelpick.budget import checkpoint, map_shared, reserve_cells
from modelpick.fitting.cox.cohort import Cohort
from modelpick.fitting.cox.ties import denominators
from modelpick.fitting.objective import Deaths, Terms
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.lazy import lazy
from modelpick.numerics.columns import Columns, Runs, batches
from modelpick.numerics.factorise import RowValues

LARGEST_PREDICTOR = 600.0  # whose exponential can still be summed


@lean_kernel
def _to_means(sums: Matrix, shares: Matrix, averages: Matrix) -> None:
    """From `RiskSets.sum_by_set`, and what each set's two sums are multiplied by."""
    for j in range(len(sums)):
        for k in range(averages.shape[1]):
            averages[j, k] = sums[j, 2 * k] * shares[0, k] + sums[j, 2 * k + 1] * shares[1, k]


@lean_kernel
def _to_scores(block: Matrix, factors: Matrix, gains: Matrix, spells: Indices, means: Matrix, sets: Indices) -> None:
    """From some rows' regressors to their score residuals, in place. `factors`: their residuals, risks and deaths."""
    for j in range(len(block)):
        for i in range(spells.size):
            gain, mean = gains[j, np.uint64(spells[i])], means[j, np.uint64(sets[i])]
            block[j, i] = block[j, i] * factors[0, i] + gain * factors[1, i] - mean * factors[2, i]


def _weighted_squares(values: Matrix, weights: Vector) -> Matrix:
    regressors = Regressors.of(values)
    return regressors.products(regressors, weights, 0)


class _Means(NamedTuple):
    """Of the regressors' columns, weighted by risk, with a column for each risk set."""

    averages: Matrix
    """Under Efron's rule the mean moves as the dying leave. This is its average over the deaths."""
    gaps: Matrix
    """The mean of the dying less that of the survivors, which is the direction of that move. Of tied sets only."""


class Risks:
    def __init__(self, cohort: Cohort, regressors: Regressors, predictor: Vector) -> None:
        checkpoint()
        reserve_cells(6 * predictor.size + 18 * cohort.sets.times.size, "the risks")
        self.cohort, self.sets, self.regressors = cohort, cohort.sets, regressors
        self.shift = max(0.0, float(predictor.max()) - LARGEST_PREDICTOR)
        """What was taken off the predictor, so that no risk overflows."""
        self.predictor = predictor - self.shift if self.shift else predictor
        self.relative = np.exp(self.predictor)
        self._weighted = self.relative * cohort.weighting.counts
        self._surviving, self._dying = self.sets.totals(self._weighted)
        self.denominators = sums = denominators(self._surviving, self._dying, cohort.deaths, cohort.stages)
        self._dying_shares = (sums.crossed + sums.dying_squared) / cohort.deaths
        self._hazards_of_dying = self._dying_shares * cohort.deaths / self._dying

    @property
    def log_likelihood(self) -> float:
        return float(self.cohort.weighted_events @ self.predictor - self.denominators.logs.sum())

    @lazy
    def _means(self) -> _Means:
        columns, sets = self.regressors.columns, self.sets
        tied, shares = self.cohort.staged, self._dying_shares
        reserve_cells(columns.size * (sets.first.size + sets.times.size + 4 * tied.size), "the risk sets' means")
        averages, gaps = np.empty((columns.size, sets.times.size)), np.empty((columns.size, tied.size))
        per_death, per_survivor = 1 / self._dying, 1 / np.where(self._surviving > 0, self._surviving, np.inf)
        multiples = np.array([shares * per_death, (1 - shares) * per_survivor])

        def fill(places: slice, some: Columns) -> None:
            _to_means(sums := sets.sum_by_set(some, self._weighted), multiples, averages[places])
            if tied.size:
                gaps[places] = sums[:, 2 * tied] * per_death[tied] - sums[:, 2 * tied + 1] * per_survivor[tied]

        columns.in_batches(fill, sets.spells.size)
        return _Means(averages, gaps)

    def _score_and_squares(self, scale: Vector | None = None) -> tuple[Vector, Matrix]:
        sets, columns, events = self.sets, self.regressors.columns, self.cohort.weighted_events
        hazards = self._by_spell(self.denominators.hazards, self._hazards_of_dying, scale)

        def in_run(start: int, stop: int) -> tuple[Vector, Matrix]:
            observed = events[start:stop] * (1.0 if scale is None else scale.take(sets.fatal_sets[start:stop]))
            expected = self._weighted[start:stop] * hazards.take(sets.spells[start:stop])
            return columns.sums(observed - expected, start), columns.products(columns, expected, start)

        score, squares = Runs(events.size, columns.size, columns.dummies).sum(in_run)
        return self.regressors.from_columns(score), self._mixed(squares)

    def _mixed(self, products: Matrix) -> Matrix:
        return np.ascontiguousarray(self.regressors.from_columns(self.regressors.from_columns(products).T))

    @lazy
    def score_and_squares(self) -> tuple[Vector, Matrix]:
        """The information is these squares less `squares_of_means`."""
        return self._score_and_squares()

    def squares_of_means(self, scale: Vector | float = 1.0) -> Matrix:
        """At each death: the squares of the means' averages, and their variances about those."""
        sums, deaths = self.denominators, self.cohort.deaths
        squares = _weighted_squares(self._means.averages, scale * deaths)
        if (tied := self.cohort.staged).size:
            variances = scale * (sums.survivors_squared * sums.dying_squared - sums.crossed**2) / deaths
            squares += _weighted_squares(self._means.gaps, variances[tied])
        return self._mixed(squares)

    def score_and_information(self, scale: Vector | None = None) -> tuple[Vector, Matrix]:
        """With `scale`, each set's term of the log-likelihood is multiplied by its own."""
        score, squares = self.score_and_squares if scale is None else self._score_and_squares(scale)
        return score, squares - self.squares_of_means(1.0 if scale is None else scale)

    def _moments(self, means: _Means, of_survivors: bool) -> Matrix:
        """Each set's hazards, for its survivors or its dying, times its means at those deaths."""
        sums, tied = self.denominators, self.cohort.staged
        if of_survivors:
            hazards, surviving = sums.hazards, self._surviving[tied]
            on_dying = np.divide(sums.crossed[tied], surviving, out=hazards[tied], where=surviving > 0)
        else:
            hazards, on_dying = self._hazards_of_dying, sums.dying_squared[tied] / self._dying[tied]
        moments: Matrix = means.averages * hazards
        moments[:, tied] += means.gaps * (on_dying - self._dying_shares[tied] * hazards[tied])
        return moments

    @lazy
    def hazard_gradients(self) -> Matrix:
        """Of each step of the baseline's cumulative hazard, one to a line, in theta."""
        return np.ascontiguousarray(-self.regressors.from_columns(self._moments(self._means, True)).T)

    def influences_on_hazards(self, multiples: Vector) -> Vector:
        """Each row's, at a fixed theta, on the sum of these multiples of the baseline's steps."""
        sums, sets = self.denominators, self.sets
        of_dying = (sums.hazards - self._surviving * sums.hazard_variances) / self._dying
        lost = sets.sum_by_spell(multiples * sums.hazard_variances, multiples * of_dying)
        gained = self.cohort.died * (multiples * sums.hazards / self.cohort.deaths)[sets.fatal_sets]
        return np.asarray(gained - self.relative * lost[sets.spells])

    def terms(self, whitening: Matrix) -> Terms:
        """Each row's influence on the log-likelihood (Fine, 2002), whose gradient is its score residual.

        A row adds its own term if it dies, and takes its expected deaths from the terms of the sets that it is in.
        """
        sets, sums, died = self.sets, self.denominators, self.cohort.died
        columns, whitened, factors = self.regressors.columns, self.regressors.mixed(whitening), self._factors()
        values = died * (self.predictor - (sums.logs / self.cohort.deaths).take(sets.fatal_sets)) + factors[0]
        deaths = Deaths(whitened, died, factors[0])
        # The scores are kept, unless they would take far more room than both the design and the sets' means.
        if columns.dummies and 4 * sets.first.size <= died.size:
            return Terms(values, self.scores(whitening), deaths=deaths)
        reserve_cells(columns.size * (sets.first.size + 4 * sets.times.size + died.size), "the rows' scores")
        plain = self.regressors.plain.copied_rows(0, died.size)

        def finish(some: slice) -> None:
            means = _Means(*(part[some] for part in self._means))
            _to_scores(plain[some], factors, self._gains(means), sets.spells, means.averages, sets.fatal_sets)

        map_shared(finish, batches(*plain.shape), died.size)
        return Terms(values, lambda rows: whitened.from_columns(plain[:, rows]), deaths=deaths)

    def scores(self, mixing: Matrix, scale: Vector | None = None) -> RowValues:
        """Combinations of the rows' score residuals. With `scale`, each set's term is multiplied by its own."""
        sets, mixed, factors = self.sets, self.regressors.mixed(mixing), self._factors(scale)
        reserve_cells(len(mixing) * (sets.first.size + 4 * sets.times.size), "the rows' scores")
        gains = self._gains(means := _Means(*map(mixed.from_columns, self._means)), scale)

        def of_rows(rows: slice) -> Matrix:
            block = mixed.rows(rows)
            _to_scores(block, factors[:, rows].copy(), gains, sets.spells[rows], means.averages, sets.fatal_sets[rows])
            return block

        return of_rows

    def _by_spell(self, survived: Matrix, fatal: Matrix, scale: Vector | None) -> Matrix:
        return self.sets.sum_by_spell(*((survived, fatal) if scale is None else (scale * survived, scale * fatal)))

    def _factors(self, scale: Vector | None = None) -> Matrix:
        """For `_to_scores`: the rows' martingale residuals, risks and deaths."""
        reserve_cells(8 * self.relative.size, "the rows' residuals")
        died = self.cohort.died if scale is None else self.cohort.died * scale.take(self.sets.fatal_sets)
        hazards = self._by_spell(self.denominators.hazards, self._hazards_of_dying, scale)
        return np.array([died - self.relative * hazards.take(self.sets.spells), self.relative, died])

    def _gains(self, means: _Means, scale: Vector | None = None) -> Matrix:
        """Each spell's hazards times the means, over the sets that it is in."""
        return self._by_spell(self._moments(means, True), self._moments(means, False), scale)
