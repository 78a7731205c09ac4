"""A fit's gain over a smaller one within it, beside what chance would give it."""

import math
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import reserve_cells
from modelpick.data.dependence import Rows
from modelpick.data.groups import crossed
from modelpick.fitting.fit import Fit
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.inference.linearised import Linearised
from modelpick.inference.robust import MOSTLY_SEEN, Robust
from modelpick.inference.traces import Trace, adjusted_trace
from modelpick.inference.variances import RowVariances
from modelpick.inference.working import Predictor, WorkingRegression
from modelpick.numerics.whitening import whitener

_SLIGHT = 0.002  # a Bartlett term, per extra parameter, for which the smaller model's own is not worth finding
_DISTRUST = 5  # that term's worst shortfall, which is for Weibull and gamma effects on two rows each
_LARGEST_EXPONENT = 300
_ABSORBED = 1e-12  # of a regressor's sum of squares


class Gain(NamedTuple):
    """If it is all chance, statistic/mean has an F distribution."""

    statistic: float
    mean: float
    numerator_df: float
    denominator_df: float
    by_scores: bool = False
    of_means: bool = True
    """Whether all the extra parameters are the mean's."""


def _of_trace(statistic: float, mean: float, trace: Trace, extra: int) -> Gain:
    square = max(trace.of_square - trace.observed_noise, trace.value**2 / extra)  # noise in M swells tr M^2
    return Gain(statistic, mean, max(trace.value**2 / square, 1.0) if square else 1.0, trace.df)


def _of_coefficient(robust: Robust, estimate: float, whitened: Vector, normal: bool) -> Gain | None:
    """The coefficient table's own test, from an estimate and its whitened gradient; None if that has no robust error.

    Where the model's variance stands in for a lone row's, only a normal error is symmetric enough for it.
    """
    length = float(np.linalg.norm(whitened))
    direction = whitened[None] / length
    variance = float(robust.variances(direction)[0])
    if not (variance > 0 and (normal or robust.seen_shares(direction)[0] > MOSTLY_SEEN)):
        return None
    return Gain((estimate / length) ** 2, variance, 1.0, float(robust.degrees_of_freedom(direction)[0]))


def _beyond(regression: WorkingRegression, smaller: Regressors) -> Matrix:
    """The whitened directions, one to a row, that a smaller set of regressors lacks."""
    inside = regression.whitened.products(smaller, regression.row_weights, 0)
    if not regression.absorbed_rank:
        return np.linalg.qr(inside, "complete")[0][:, smaller.size :].T
    directions, sizes, _ = np.linalg.svd(inside)  # the effects may have absorbed some of the smaller set
    return directions[:, np.count_nonzero(sizes**2 > _ABSORBED * regression.row_weights.sum()) :].T


def linear_gain(
    full: Regressors, smaller: Regressors, slopes: Vector, weights: Vector, rows: Rows, least_variance: float = 0.0
) -> Gain:
    """The score test: of the regression on `full` of the working residuals of a fit on `smaller`."""
    reserve_cells(WorkingRegression.CELLS * slopes.size + 8 * full.size**2, "the rows' leverages")
    whitening, moves = whitener(-full.products(full, rows.weights * weights, 0)), np.zeros(slopes.size)
    effects = whitening @ full.sums(rows.weights * slopes, 0)
    full.add_to(moves, effects @ whitening, 0)
    regression = WorkingRegression(Predictor(full, slopes - weights * moves, weights), rows)
    robust, directions = Robust(rows, lambda: ([regression], [regression.whitening])), _beyond(regression, smaller)
    statistic = float(effects @ effects)
    if (
        len(directions) == 1
        and not least_variance
        and (gain := _of_coefficient(robust, statistic**0.5, directions[0], True))
    ):
        return gain
    maps, rows = [directions @ regression.whitening], rows.with_lags(robust.lags_for(directions))
    trace = adjusted_trace([RowVariances(regression)], maps, rows).trace
    chance = max(trace.value, robust.least_trace(directions), least_variance * trace.mean)
    return _of_trace(statistic, chance, trace, len(directions))


def _same_partition(a: Indices, b: Indices) -> bool:
    return bool(a.max() == b.max() == crossed(a, b).max())


def _extra_directions(large: Linearised, small: RowwiseFit) -> list[Matrix]:
    """For each predictor, the whitened directions of its regression that the smaller model lacks."""
    blocks, directions = list(zip(small.model.family.parameters, small.likelihood.blocks, strict=True)), []
    for parameter, regression in zip(large.fit.objective.family.parameters, large.regressions, strict=True):
        match = next((place for place, (theirs, _) in enumerate(blocks) if theirs.part == parameter.part), None)
        if match is None:
            directions.append(np.eye(regression.regressors.size))
        elif (smaller := blocks.pop(match)[1].regressors).size == regression.regressors.size and directions:
            directions.append(np.empty((0, smaller.size)))
        else:
            directions.append(_beyond(regression, smaller))
    return directions


def _by_scores(large: RowwiseFit, small: Linearised, rows: Rows) -> Gain | None:
    """None unless the smaller model differs only in having fewer regressors for one mean."""
    outer, inner, absorbs = (
        large.objective,
        small.fit.objective,
        large.model.plan.absorbed or small.fit.model.plan.absorbed,
    )
    sizes = [[block.regressors.size for block in objective.blocks[1:]] for objective in (outer, inner)]
    if outer.family is not inner.family or sizes[0] != sizes[1] or absorbs:
        return None
    null = small.regressions[0]
    # Where the response does not vary in a group, as under separation, nor do these residuals: hence a least variance.
    regressors = outer.blocks[0].regressors, null.regressors
    gain = linear_gain(*regressors, null.predictor.slopes, null.weights, rows, min(null.dispersion, small.unit))
    return gain._replace(by_scores=True)


class _Restriction:
    """What a smaller model lacks of a larger one whose coefficients are all finite."""

    def __init__(self, large: Linearised, small: RowwiseFit) -> None:
        self._large, self._small, fit = large, small, large.fit
        self._directions = _extra_directions(large, small)
        maps = zip(large.maps(fit.whitening), self._directions, large.regressions, strict=True)
        self._whitened = np.hstack([to_fit @ (one.unwhitening @ extra.T) for to_fit, extra, one in maps])
        self._absorbed = fit.n_parameters - small.n_parameters - self._whitened.shape[1]
        self._of_means = not any(map(len, self._directions[fit.model.mean_blocks :]))

    def by_coefficient(self) -> Gain | None:
        """None unless it is one column of one predictor."""
        fit, small = self._large.fit, self._small
        if self._absorbed or self._whitened.shape[1] != 1 or fit.objective.family is not small.objective.family:
            return None
        place = next(place for place, extra in enumerate(self._directions) if len(extra))
        regression, change = self._large.regressions[place], fit.predictors[place] - small.predictors[place]
        # The restriction need not be at 0, as where the smaller model has the column as an offset.
        estimate = self._directions[place] @ regression.whitened.sums(regression.row_weights * change, 0)
        return _of_coefficient(self._large.robust, estimate[0], self._whitened[:, 0], self._large.least_squares)

    def by_ratio(self, statistic: float, bartlett_term: float, rows: Rows) -> Gain | None:
        """From 2 lr. None if what the smaller model lacks is not among the larger's coefficients or effects."""
        large, mean, absorbed = self._large, self._large.regressions[0], self._absorbed
        directions, model = np.linalg.qr(self._whitened)[0].T, self._small.model
        codes = [model.sample.groups(name)[0] for name in model.plan.absorbed]
        factors = [factor for factor in mean.factors if not any(_same_partition(factor.codes, one) for one in codes)]
        rank = sum(float(rows.repeats @ factor.leverages) for factor in factors)
        if absorbed < 0 or (absorbed and not rank):
            return None
        effects = [(factor, absorbed / rank) for factor in factors if absorbed]
        rows = rows.with_lags(large.robust.lags_for(None if absorbed else directions))
        trace = large.trace(directions, rows, effects).trace
        if self._of_means:  # for normal models, this is the fall in RSS over the variance
            statistic = math.expm1(min(large.concavity * statistic, _LARGEST_EXPONENT)) / large.concavity
        chance = max(trace.value, large.robust.least_trace(directions, effects))
        chance = max(chance, mean.dispersion * absorbed if mean.rough else 0.0) + bartlett_term
        if not self._of_means:
            chance += float(np.sum((large.mean_trace(rows) * directions @ large.dispersion_slope) ** 2))
        return _of_trace(statistic, chance, trace, len(directions) + absorbed)._replace(of_means=self._of_means)


def gains_over(large: Linearised, small: Linearised, statistic: float, rows: Rows) -> list[Gain]:
    """From 2 lr: the measures by which the gain may be shown."""
    restriction = _Restriction(large, small.fit) if large.fit.peak.drift is None else None
    if restriction and (gain := restriction.by_coefficient()):
        return [gain]
    term = large.bartlett_term(rows)
    if term > _SLIGHT * large.unit * (large.fit.n_parameters - small.fit.n_parameters):
        term = max(term - small.bartlett_term(rows), 0.0)
    # Once the expansion may be off by a whole parameter, the scores are safer, since they need none. But they make
    # little of very large effects, so 2 lr still counts where no error in the expansion could explain it.
    by_scores = (
        _by_scores(large.fit, small, rows) if term > large.unit and term > large.regressions[0].dispersion else None
    )
    by_ratio = restriction.by_ratio(statistic, term * (_DISTRUST if by_scores else 1), rows) if restriction else None
    return [gain for gain in (by_scores, by_ratio) if gain and gain.mean > 0]


def _extra_column(large: Fit, small: Fit) -> int | None:
    if isinstance(large, RowwiseFit):
        kinship = None if large.spaces else large.kinship(small)
        return kinship.extra_coefficient if kinship else None
    extra = [j for j, name in enumerate(large.model.design.names) if name not in small.model.design.names]
    same_otherwise = large.n_parameters == small.n_parameters + 1 and np.all(large.model.offset == small.model.offset)
    return extra[0] if len(extra) == 1 and same_otherwise else None


def gain_of_column(large: Fit | None, small: Fit | None, rows: Rows) -> Gain | None:
    """For curves and Cox models, whose spans do not show what they differ by. None unless it is one column."""
    if not (large and small) or (column := _extra_column(large, small)) is None:
        return None
    values, gradients, infinite = large.coefficients(0)
    if infinite.size or np.isnan(values[column]):
        return None
    return _of_coefficient(Robust.of(large, rows), values[column], large.whitening @ gradients[column], False)
