"""The default errors: HC2 for independent rows, and the jackknife over clusters or stretches of time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.data.dependence import Rows
from modelpick.fitting.fit import Fit
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.inference.jackknife import two_way
from modelpick.inference.leaks import Leak, leaks
from modelpick.inference.leave_out import ByClusters, ByRows, LeaveOut
from modelpick.inference.stretches import Persistence, stretch_counts
from modelpick.inference.working import Factor, Working, WorkingRegression, independent_terms, working_regressions
from modelpick.lazy import lazy
from modelpick.numerics.products import times

RobustMethod = Literal["hc2", "cluster_jackknife", "two_way_jackknife", "stratified_jackknife", "block_jackknife"]

MOSTLY_SEEN = 0.95
"""Of a variance. With less, an estimate rests too much on one cluster to have a robust error."""
_SKEWED_ROW_DF = 3  # for a lone row of a family such as the gamma: this t has the tail of an exponential's logarithm


class Robust:
    """A `Meat`. `rows` are those of the fit's independent terms. Nothing is computed until it is asked for."""

    def __init__(self, rows: Rows, working: Callable[[], Working]) -> None:
        self.rows, self._working = rows, working
        self._by_stretches: dict[int, ByClusters] = {}

    @classmethod
    def of(cls, fit: Fit, rows: Rows) -> "Robust":
        if not isinstance(fit, RowwiseFit):
            rows = rows.over(independent_terms(fit).units)
        return cls(rows, partial(working_regressions, fit, rows))

    @lazy
    def working(self) -> Working:
        """The regressions, and the maps from each one's whitened scores to the fit's."""
        regressions, maps = self._working()
        return regressions, [times(to_fit, one.unwhitening) for one, to_fit in zip(regressions, maps, strict=True)]

    @property
    def _mean(self) -> WorkingRegression:
        return self.working[0][0]

    @property
    def method(self) -> RobustMethod:
        if self.rows.serial:
            return "block_jackknife"
        if self.rows.strata is not None:
            return "stratified_jackknife"
        return ("hc2", "cluster_jackknife", "two_way_jackknife")[len(self.rows.codes)]

    @lazy
    def _by_rows(self) -> ByRows:
        return ByRows(*self.working)

    @lazy
    def _by_clusters(self) -> list[ByClusters | ByRows]:
        """By each kind of cluster, and for two kinds by their intersections, which in a panel are the rows."""
        rows = self._mean.rows
        return [
            self._by_rows if sign < 0 and codes.max() + 1 == rows.n else ByClusters(*self.working, codes)
            for codes, sign in rows.groupings
        ]

    @lazy
    def leaks(self) -> list[Leak]:
        return leaks(self._mean) if self.rows.codes else []

    @lazy
    def _persistence(self) -> Persistence:
        return Persistence(self._mean)

    def _memories(self, directions: Matrix) -> Vector:
        """A parameter besides the mean's coefficients is taken to be as persistent as a mean."""
        in_mean, persistence = directions @ self.working[1][0], self._persistence
        return np.where(np.sum(in_mean**2, axis=1) > 0.5, persistence.memories(in_mean), persistence.of_mean)

    def _count_for(self, lags: int | None) -> int:
        """Of stretches that allow for so many lags."""
        return max(round(self.rows.n / ((lags or 0) + 1)), 2)

    def _stretch_counts(self, directions: Matrix) -> Indices:
        if self.rows.lags_given:
            return np.full(len(directions), self._count_for(self.rows.lags))
        return stretch_counts(self._memories(directions), self._persistence.length)

    def lags_for(self, directions: Matrix | None = None) -> int | None:
        """With `serial`: the length of a stretch less 1, for a mean or for a joint test of some directions.

        The bias that stretches leave in a trace must shrink as its noise does, with the root of the directions.
        """
        if not self.rows.serial or self.rows.lags_given:
            return self.rows.lags
        memory = self._persistence.of_mean
        if directions is not None:
            memory = self._memories(directions).max() * len(directions) ** 0.5
        return max(round(self.rows.n / int(stretch_counts(np.array([memory]), self._persistence.length)[0])) - 1, 0)

    @property
    def lags(self) -> int | None:
        return self.lags_for()

    def _over_stretches(self, count: int) -> ByClusters:
        if count not in self._by_stretches:
            self._by_stretches[count] = ByClusters(*self.working, self.rows.stretches(count))
        return self._by_stretches[count]

    def _in_time(self, directions: Matrix, value: Callable[[LeaveOut, Matrix], Matrix], height: int) -> Matrix:
        """Some values for each direction, from the stretches that suit it."""
        counts, values = self._stretch_counts(directions), np.empty((height, len(directions)))
        for count in np.unique(counts).tolist():
            values[:, counts == count] = value(self._over_stretches(count), directions[counts == count])
        return values

    def _variances(self, directions: Matrix) -> Matrix:
        """Two rows: what the residuals show of the variances, scaled up to the whole, and the shares that they show."""
        if self.rows.serial:
            return self._in_time(directions, LeaveOut.variances, 2)
        if len(self.rows.codes) < 2:
            return (self._by_clusters[0] if self.rows.codes else self._by_rows).variances(directions)
        first, second, both = (cut.variances(directions) for cut in self._by_clusters)
        return np.array([two_way(first[0], second[0], both[0]), np.minimum(first[1], second[1])])

    def seen_shares(self, directions: Matrix) -> Vector:
        """How much of each variance the residuals can show."""
        hides = self.rows.dependent or self._by_rows.hides
        return np.asarray(self._variances(directions)[1]) if hides else np.ones(len(directions))

    def variances(self, directions: Matrix) -> Vector:
        """Without clusters, the model's variance stands in for a hidden part. With them, nothing can."""
        variances, seen = self._variances(directions)
        if self.rows.codes:
            if self.leaks:
                in_mean = directions @ self.working[1][0]
                variances = variances * np.max([leak.factors(in_mean) for leak in self.leaks], axis=0)
            return np.where(seen > MOSTLY_SEEN, variances, np.nan)
        if np.count_nonzero(seen < 1):
            mean = self._mean  # a sampling weight scales its row's variance, so the rows of most leverage set it
            by_model = mean.dispersion * np.average(mean.rows.scales, weights=mean.leverages**8 + 1e-300)
            memories = np.maximum(self._memories(directions), 1) if self.rows.serial else 1.0
            variances = seen * variances + (1 - seen) * memories * by_model
        if not self.rows.serial:
            return self._by_rows.floored(variances, directions)
        if self.rows.lags_given:
            return np.asarray(variances)
        least = self._persistence.least_variances(directions @ self.working[1][0])
        return np.asarray(np.maximum(variances * self._persistence.shortfalls(self._memories(directions)), least))

    def degrees_of_freedom(self, directions: Matrix) -> Vector:
        """Of two kinds of cluster, the fewer."""
        if self.rows.codes:
            return np.asarray(np.min([cut.degrees_of_freedom(directions) for cut in self._by_clusters[:2]], axis=0))
        if self.rows.serial:
            df: Vector = self._in_time(directions, LeaveOut.degrees_of_freedom, 1)[0]
        else:
            df = self._by_rows.degrees_of_freedom(directions)
        if not (self.rows.serial or self._by_rows.hides) or ((seen := self.seen_shares(directions)) == 1).all():
            return df
        if self._mean.residual_df == np.inf:
            return np.full(df.size, np.inf)
        # A lone row's error has the residuals' tails, and Student's t with 4 + 6/k df has their excess kurtosis k.
        of_lone_row = min(self._mean.residual_df, 4 + 6 / max(self._mean.tails.excess_kurtosis, 1e-9))
        if self._mean.predictor.expected is not None:
            of_lone_row = min(of_lone_row, _SKEWED_ROW_DF)
        of_hidden = self._stretch_counts(directions) - 1 if self.rows.serial else of_lone_row
        return np.asarray(1 / (seen**2 / df + (1 - seen) ** 2 / of_hidden))

    def least_trace(self, directions: Matrix, effects: Sequence[tuple[Factor, float]] = ()) -> float:
        """For a joint test of some directions and shares of absorbed factors: the sum of what their tables would have.

        It is 0 where a trace by units holds without it, as for more directions than there are clusters.
        """
        rows = self.rows
        if not rows.serial:
            few = 0 < len(directions) < (rows.clusters or 0) and (self._mean.predictor.observed or self.leaks)
            return float(np.nansum(self.variances(directions))) if few else 0.0
        least = float(self.variances(directions).sum()) if len(directions) else 0.0
        for (codes, _, leverages), share in () if rows.lags_given else effects:
            least += share * float(rows.repeats @ leverages) * self._persistence.least_variance_of_effects(codes)
        return least

    def slow_trace(self) -> tuple[int, float]:
        """How many of a series' slow movements the mean fits, and their part of the trace, which no residual shows."""
        return self._persistence.slow_trace() if self.rows.serial and not self.rows.lags_given else (0, 0.0)

    def trace(self) -> float:
        """Takeuchi's, for dependent rows. Models that are to be compared should be given the same `lags`."""
        if self.rows.serial:
            return self._over_stretches(
                self._count_for(self.lags if self.rows.lags is None else self.rows.lags)
            ).trace()
        traces = [cut.trace() for cut in self._by_clusters]
        return float(two_way(*traces)) if len(traces) > 1 else traces[0]
