"""A fit's optimism, from its working regressions, with the terms of higher order that many parameters call for."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.budget import reserve_cells
from modelpick.data.dependence import Rows
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.inference.robust import Robust
from modelpick.inference.traces import TraceByUnits, adjusted_trace, leverages_of_means
from modelpick.inference.variances import RowVariances, shrinkage
from modelpick.inference.working import Factor, WorkingRegression, likelihood_unit
from modelpick.lazy import lazy
from modelpick.numerics.jets import second

_EVEN = 1e-9  # a variance of relative curvatures that is only rounding
_CROWDED = 0.25  # from this leverage on, an expansion may be no better than a count of the parameters
_LEAST_FREE = 1e-6  # of 1 - h


class Optimism(NamedTuple):
    """How far a fit's log-likelihood is expected to exceed that of its model's best member."""

    total: float
    errors: Vector
    """It may be off by any of these, where the log-likelihood is no parabola."""
    influences: Vector
    """Of each observation on the estimate of it."""
    overlaps: Vector
    """How much of each observation's squared residual comes back in those of other units."""


def normal_optimism(k: float, n: float) -> float:
    """That of k coefficients of a normal model: half a unit each, and more as they use up the rows."""
    return -n / 2 * math.log(max(n - k, 1) / n)


class Linearised:
    """Nothing is computed until it is asked for."""

    def __init__(self, fit: RowwiseFit, rows: Rows) -> None:
        self.fit, self._rows, self.robust = fit, rows, Robust.of(fit, rows)
        self.least_squares = math.isfinite(fit.residual_df)
        self._optimisms: dict[int | None, Optimism] = {}
        self._whole_traces: dict[int | None, TraceByUnits] = {}

    @lazy
    def regressions(self) -> list[WorkingRegression]:
        """Over many parameters, the noise in the mean's own curvatures would add up to a bias."""
        mean, *others = self.robust.working[0]
        if mean.predictor.observed:
            reserve_cells(WorkingRegression.CELLS * mean.weights.size, "the rows' leverages")
            mean = WorkingRegression(mean.predictor._replace(observed=False), mean.rows)
        return [mean, *others]

    @lazy
    def _variances(self) -> list[RowVariances]:
        return list(map(RowVariances, self.regressions))

    def trace(self, directions: Matrix | None, rows: Rows, effects: Sequence[tuple[Factor, float]]) -> TraceByUnits:
        """For a test of some whitened directions; or its value alone, in all of them."""
        maps = self.maps(self.fit.whitening if directions is None else directions @ self.fit.whitening)
        used = [place for place, to_chosen in enumerate(maps) if not place or to_chosen.any()]
        variances, maps = [self._variances[place] for place in used], [maps[place] for place in used]
        return adjusted_trace(variances, maps, rows, effects, for_test=directions is not None)

    def _whole_trace(self, rows: Rows) -> TraceByUnits:
        """Here and below, `rows` are the fit's, with any `lags` settled."""
        if rows.lags not in self._whole_traces:
            effects = [(factor, 1.0) for factor in self.regressions[0].factors]
            self._whole_traces[rows.lags] = self.trace(None, rows, effects)
        return self._whole_traces[rows.lags]

    def _inflation(self, rows: Rows) -> float:
        """Of the trace, by the dependence between rows."""
        if not rows.dependent:
            return 1.0
        return self._whole_trace(rows).trace.value / max(sum(one.trace for one in self._variances), 1e-300)

    def _multiplicities(self, leverages: Vector, rows: Rows) -> Vector:
        """How many copies of each row in its unit would cause that inflation. Together they have one leverage."""
        inflation = max(self._inflation(rows), 1.0)
        return inflation / (1 + (inflation - 1) * leverages)

    def mean_trace(self, rows: Rows) -> float:
        """The part of the trace that the mean's coefficients have."""
        return self._inflation(rows) * self._variances[0].trace

    @lazy
    def unit(self) -> float:
        """What a parameter adds to 2 lr by chance if the model holds: 1, or a quasi-likelihood's dispersion."""
        return likelihood_unit(self.fit)

    def maps(self, whitening: Matrix) -> list[Matrix]:
        """Its columns for each predictor's coefficients."""
        return [whitening[:, block] for block in self.fit.objective.slices]

    @lazy
    def dispersion_slope(self) -> Vector:
        """Of half the logarithm of the mean's trace, in whitened theta: how overfitting pulls on the dispersion."""
        mean, place = self.regressions[0], self.fit.objective.family.index.get("dispersion")
        if place is None:
            return np.zeros(len(self.fit.whitening))
        terms = (
            self._rows.weights * mean.leverages * shrinkage(mean.leverages)[1] / mean.weights * mean.predictor.slopes
        )
        slopes = self.regressions[place].regressors.sums(terms * self.fit.outputs[second(0, place)], 0)
        return np.asarray(self.maps(self.fit.whitening)[place] @ slopes / (2 * terms @ mean.predictor.slopes + 1e-300))

    @property
    def concavity(self) -> float:
        """With the dispersion refitted, a fall t in scaled RSS is worth log(1 + c t)/c. For normal errors c = 1/n."""
        return max(2 * float(self.dispersion_slope @ self.dispersion_slope), 1e-30)

    def _worth(self, fall: float) -> float:
        return math.log1p(self.concavity * fall) / self.concavity

    def hidden_optimism(self, rival: "Linearised", rows: Rows) -> float:
        """What `optimism` may lack for the slow movements of a series that this model fits and its rival does not."""
        (count, trace), (shared, _) = self.robust.slow_trace(), rival.robust.slow_trace()
        if count <= shared:
            return 0.0
        return (1 - shared / count) * max(self._worth(trace) - self._worth(self.mean_trace(rows)), 0) / 2

    def dispersion_bias(self, rows: Rows) -> float:
        """Its square, in standard errors. It becomes large where the mean has a parameter for every few rows."""
        return self.concavity / 2 * self.mean_trace(rows) ** 2

    def bartlett_term(self, rows: Rows) -> float:
        """A bound on what the log-likelihood's departure from a parabola adds to the mean of 2 lr.

        It is the next term of the expansion, which matters where an effect rests on a few events or rows.
        """
        total, repeats = 0.0, self._rows.repeats
        for mean in self.regressions[: 0 if self.least_squares else self.fit.model.mean_blocks]:
            joint = mean.leverages * self._multiplicities(mean.leverages, rows)
            if self.fit.objective.family.discrete:  # as for counts with the negative binomial's third cumulant
                dispersion = 1.0 if mean.predictor.binary else max(mean.dispersion / self.unit, 1.0)
                variances = self.unit * dispersion * joint / mean.weights
                shares = self.unit * np.minimum(variances * (5 * dispersion - 4 + variances) / 6, dispersion)
            else:  # from the second and third moments of the curvatures
                deviations, free = mean.predictor.curvatures.clip(0) / mean.weights - 1, 1 - mean.leverages
                variance = float(repeats @ deviations**2) / mean.residual_df
                third = float(repeats @ deviations**3) / max(float(repeats @ free**3), 1)
                unevenness = max(variance, 2 / 3 * third / variance if variance > _EVEN else 0.0)
                shares = np.minimum(unevenness * joint, 1) * self._rows.scales * max(mean.dispersion, 1.0)
            total += float(repeats @ (joint * shares))
        return total

    def optimism(self, rows: Rows) -> Optimism:
        if rows.lags not in self._optimisms:
            self._optimisms[rows.lags] = self._optimism(rows)
        return self._optimisms[rows.lags]

    def _optimism(self, rows: Rows) -> Optimism:
        of_mean, concavity = self.mean_trace(rows), self.concavity
        (trace, off_block, terms), whitening = self._whole_trace(rows), self.fit.whitening
        means = self._variances[: self.fit.model.mean_blocks]
        own = terms if rows.dependent else sum(one.terms for one in means)
        influences = (own + sum(one.influences for one in means)) / (2 * rows.scales)
        for regression, step in zip(
            self.regressions, self.maps(of_mean * self.dispersion_slope[None] @ whitening), strict=True
        ):
            if step.any():
                moves = np.zeros(off_block.size)
                regression.regressors.add_to(moves, step[0].copy(), 0)
                influences += moves * regression.predictor.slopes
        total = (trace.value - of_mean + self._worth(of_mean)) / 2
        errors = np.add.outer([0, self.bartlett_term(rows) / 2], [0, self._towards_count(total, rows)]).ravel()
        return Optimism(total, errors, influences / (1 + concavity * of_mean), self._overlaps(off_block, rows))

    def _overlaps(self, off_block: Vector, rows: Rows) -> Vector:
        """Regressors may vary only between clusters, so a cluster's mean counts as a row."""
        leverages = self.regressions[0].leverages
        if rows.codes:
            of_means = np.max([leverages_of_means(self.regressions[0], codes)[codes] for codes in rows.codes], axis=0)
            of_means *= of_means < 1  # a mean that is fitted exactly leaves nothing to come back
            leverages, off_block = np.maximum(leverages, of_means), np.maximum(off_block, of_means * (1 - of_means))
        free = np.maximum(1 - leverages, _LEAST_FREE)
        overlaps = np.minimum(off_block / free * self._variances[0].mean_of_others(1 / free), 1)  # most, as in pairs
        excess = max((leak.excess for leak in self.robust.leaks), default=0.0)
        return np.asarray(overlaps + (1 + overlaps) * excess)

    def _towards_count(self, total: float, rows: Rows) -> float:
        """A count of the parameters may be nearer, if the leverages are rough or the curvatures vary with y."""
        mean, family, repeats = self.regressions[0], self.fit.objective.family, self._rows.repeats
        copies = self._multiplicities(mean.leverages, rows)
        k = self.fit.n_parameters * float(repeats @ copies / repeats.sum())
        if mean.rough:
            return self._worth(mean.dispersion * k) / 2 - total
        if mean.predictor.expected is None and not (family.discrete and family.dispersion):
            return 0.0
        crowding = float(repeats @ (copies * mean.leverages) ** 2) / max(k, 1) / _CROWDED
        return min(crowding, 1) * ((normal_optimism(k, self._rows.n) if family.dispersion else k / 2) - total)
