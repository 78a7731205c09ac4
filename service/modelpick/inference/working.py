"""A fit as one weighted regression for each of its predictors, as in iteratively reweighted least squares."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Cube, IndexRows, Indices, Mask, Matrix, Vector, kernel
from modelpick.budget import reserve_cells
from modelpick.data.dependence import Rows, runs_of
from modelpick.data.groups import crossed, dense_codes
from modelpick.errors import Refusal
from modelpick.families.supports import LEVELS
from modelpick.fitting.fit import Fit
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.linear.fit import LinearFit
from modelpick.fitting.objective import Deaths, Terms
from modelpick.fitting.spaces.effects import Effects
from modelpick.fitting.spaces.projection import Projection
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.lazy import lazy
from modelpick.numerics.jets import first, second
from modelpick.numerics.orthogonal import dot, scale_into
from modelpick.numerics.products import times
from modelpick.numerics.whitening import whitener

FULL_LEVERAGE = 1 - 1e-9
"""A leverage that is 1 but for rounding."""
UNTIED = 1 - 1e-7
"""A round threshold on leverages is multiplied by this, or in a balanced design rounding would pick the side."""
_LEAST_WEIGHT = 1e-12  # of the mean weight
_SILENT = 0.01  # a row's curvature and squared slope, as a share of the mean curvature
_LEAST_RESIDUAL = 0.25  # of a death, whose score also holds the drift of the means and so does not vanish with it
_LEAST_INFORMATION = 1e-6  # a group's share of it, in any direction


class Predictor(NamedTuple):
    """One linear predictor at the fit."""

    regressors: Regressors
    slopes: Vector
    """Of each row's log-density in this predictor."""
    curvatures: Vector
    """Minus its second derivatives."""
    expected: Vector | float | None = None
    """In proportion to the curvatures' expectations, where these vary with the response."""
    observed: bool = False
    """Whether the working weights still follow the curvatures, so that a wild response has the leverage to match."""
    binary: bool = False
    """A binary row's fitted variance shrinks with its squared residual, so their ratio has no leverage to allow for."""
    effects: Effects | None = None
    """Absorbed, and partialled out of the regressors."""
    information: float | None = None
    """Of each regressor, if the fit knows it and that they are orthogonal."""
    leverages: Callable[[], Vector] | None = None
    """The regressors', before any sampling weights, if the fit has them."""
    dummies: Sequence[Indices] = ()
    """The levels of each factor among the regressors that has as many columns as there are clusters, or more."""


class Factor(NamedTuple):
    """An absorbed factor's part of the hat matrix."""

    codes: Indices
    shares: Vector
    """Each row's share of its level's weight: its leverage, if there were no other factor."""
    leverages: Vector


class Tails(NamedTuple):
    """Of the standardised residuals but the largest, since one outlier says little of the other rows."""

    mean_square: float
    """Or the mean under the working weights if that is less, so that rows without weight cannot swell it."""
    skewness: float
    excess_kurtosis: float


@kernel
def _tails(slopes: Vector, variances: Vector, weights: Vector, repeats: Vector, n: float) -> tuple[float, float, float]:
    residuals, largest = np.empty(slopes.size), 0
    for i in range(slopes.size):
        residuals[i] = slopes[i] / math.sqrt(variances[i])
    size = abs(residuals[0])
    for i, residual in enumerate(residuals):
        if abs(residual) > size:
            largest, size = i, abs(residual)
    squares = of_slopes = cubes = fourths = 0.0
    for i in range(slopes.size):
        count = repeats[i] - (i == largest)
        squares, of_slopes = squares + count * residuals[i] ** 2, of_slopes + count * slopes[i] ** 2
    mean_square = max(squares / n, 1e-300)
    scale_into(residuals, mean_square**-0.5, residuals)
    for i, residual in enumerate(residuals):
        cube = (repeats[i] - (i == largest)) * residual**3
        cubes, fourths = cubes + cube, fourths + cube * residual
    return min(mean_square, of_slopes / dot(repeats, weights)), cubes / n, fourths / n - 3


class WorkingRegression:
    """Each value is per observation. A row stands for `rows.repeats` of them, and a sampling weight scales its one."""

    CELLS = 10
    """What it comes to hold for each row."""

    def __init__(self, predictor: Predictor, rows: Rows) -> None:
        self.predictor, self.regressors, self.rows = predictor, predictor.regressors, rows
        self.absorbed_codes = predictor.effects.codes if predictor.effects else []
        self.absorbed_rank = predictor.effects.rank if predictor.effects else 0
        regressors = predictor.regressors
        if predictor.information is None:
            information = regressors.products(regressors, self.row_weights, 0)
            whitening = whitener(-information)
            unwhitening = times(information, whitening.T)
        else:
            identity, root = np.eye(regressors.size), math.sqrt(predictor.information)
            whitening, unwhitening = identity / root, identity * root
        self.whitening, self.whitened, self.unwhitening = whitening, regressors.mixed(whitening), unwhitening
        """The last is the inverse of the first: from whitened scores back to the regressors' own."""
        self._score_sums: dict[int, tuple[Indices, Matrix]] = {}

    def score_sums(self, codes: Indices) -> Matrix:
        """Whitened, one group to a column. They are kept, since a sandwich, a jackknife and a leak all ask."""
        if id(codes) not in self._score_sums:
            reserve_cells(3 * self.regressors.columns.size * (count := int(codes.max()) + 1), "the clusters' sums")
            slopes = self.rows.weights * self.predictor.slopes if self.rows.weighted else self.predictor.slopes
            self._score_sums[id(codes)] = codes, self.whitened.sums_by_code(slopes, codes, count)
        return self._score_sums[id(codes)][1]

    @lazy
    def weights(self) -> Vector:
        """The working weights."""
        predictor = self.predictor
        return self._weights_like(_positive(predictor, self.rows) if predictor.observed else predictor.expected)

    @lazy
    def metric(self) -> Vector:
        """What an observation's squared error is multiplied by."""
        return self.rows.scales * self.weights if self.rows.sampled else self.weights

    @lazy
    def row_weights(self) -> Vector:
        """The same for all of a row's observations."""
        return self.rows.weights * self.weights if self.rows.weighted else self.weights

    def _weights_like(self, shape: Vector | float | None) -> Vector:
        """Positive, with the curvatures' total. Without a shape they are the curvatures."""
        weights, counts = np.maximum(self.predictor.curvatures, 0), self.rows.weights
        if shape is not None:
            total, weights[:] = counts @ weights, shape
            weights *= total / (counts @ weights)
        return np.maximum(weights, _LEAST_WEIGHT * (counts @ weights) / self.rows.n + 1e-300, out=weights)

    @lazy
    def constant(self) -> bool:
        """Whether the predictor is one number for all rows, as a dispersion usually is."""
        return self.regressors.columns.size == 1 and not self.regressors.columns.addresses.any()

    @lazy
    def roots(self) -> Vector:
        return np.sqrt(self.metric)

    def residuals(self, rows: slice | Indices = slice(None)) -> Vector:
        """Pearson's. An observation's score is this times its root, times its regressors."""
        return self.predictor.slopes[rows] * self.rows.scales[rows] / self.roots[rows]

    @lazy
    def column_leverages(self) -> Vector:
        """Without those of any absorbed effects."""
        if self.predictor.leverages:
            return self.predictor.leverages() * self.rows.scales if self.rows.sampled else self.predictor.leverages()
        if self.constant:
            return self.metric / float(self.row_weights.sum())
        return self.whitened.leverages(self.metric)

    @lazy
    def leverages(self) -> Vector:
        return np.minimum(sum((factor.leverages for factor in self.factors), self.column_leverages), 1)

    @lazy
    def residual_shares(self) -> Vector:
        """How much of each error's variance its residual shows."""
        return np.ones(self.weights.size) if self.predictor.binary else 1 - self.leverages

    @lazy
    def residual_df(self) -> float:
        """Infinite for a saturated model, such as one of a whole contingency table: only its own variance is left."""
        df = float(self.rows.repeats @ self.residual_shares)
        return max(df, 1.0) if df > 0.5 else math.inf

    @lazy
    def dispersion(self) -> float:
        """The variance of the slopes over what the information equality implies."""
        precisions, (_, slopes, curvatures, *_) = self.rows.weighting.precisions, self.predictor
        pooling = self.rows.weights if precisions is None else 1 / precisions
        implied = float(pooling @ (np.maximum(curvatures, 0) * self.residual_shares))
        return float(pooling @ slopes**2) / implied if implied > 0 and self.residual_df < math.inf else 1.0

    @lazy
    def tails(self) -> Tails:
        variances = self._weights_like(self.predictor.expected) if self.predictor.observed else self.weights
        return Tails(*_tails(self.predictor.slopes, variances, self.weights, self.rows.repeats, self.rows.n - 1))

    @lazy
    def factors(self) -> list[Factor]:
        """Exact for one factor, and for two that are balanced.

        The others share the rest of the rank, each row as far as the widest factor leaves its level free.
        """
        if (effects := self.predictor.effects) is None:
            return []
        repeats, (widest, *others) = self.rows.repeats, effects.codes

        def shares_in(codes: Indices, values: Vector = self.metric) -> Vector:
            return np.asarray(values / np.maximum(np.bincount(codes, repeats * values), 1e-300)[codes])

        of_widest = shares_in(widest)
        frees = [1 - of_widest / shares_in(crossed(widest, codes)) for codes in others]
        parts = [
            shares_in(codes, self.metric * free * (free > 1 - FULL_LEVERAGE))
            for codes, free in zip(others, frees, strict=True)
        ]
        scale = (effects.rank - widest.max() - 1) / max(sum(float(repeats @ part) for part in parts), 1)
        return [Factor(widest, of_widest, of_widest)] + [
            Factor(codes, shares_in(codes), scale * part) for codes, part in zip(others, parts, strict=True)
        ]

    def absorbed_leverages(self) -> Vector:
        """Exact wherever the effects are solved directly, and otherwise those of `factors`."""
        effects, metric, weights = self.predictor.effects, self.rows.weighting.metric, self.row_weights
        assert effects
        scale = float(weights[0] / metric[0])
        if np.allclose(weights, scale * metric, rtol=1e-12, atol=0):  # as for least squares, whose projection is kept
            projection = effects.under(metric)
        else:
            projection, scale = Projection(effects.levels, weights), 1.0
        return (
            projection.leverages * self.metric / scale if projection.direct else self.leverages - self.column_leverages
        )

    @property
    def rough(self) -> bool:
        """Whether so much of the rank is in approximate leverages that their error could show."""
        ranks = [float(self.rows.repeats @ factor.leverages) for factor in self.factors]
        return sum(ranks[1:]) ** 2 > sum(ranks)


Working = tuple[list[WorkingRegression], list[Matrix]]
"""A fit's regressions, and the maps from each one's scores to the fit's whitened scores."""


def _positive(predictor: Predictor, rows: Rows) -> Vector:
    """Where a log-density is not concave, as a mixture's is not, its squared slope also estimates the information."""
    slopes, curvatures = predictor.slopes, predictor.curvatures.clip(0)
    total = float(rows.weights @ curvatures)
    squares = slopes**2 * (total / max(float(rows.weights @ slopes**2), 1e-300))
    return np.asarray(np.maximum(curvatures, np.minimum(squares, total / rows.n)) + 1e-300)


def _wide_factors(fit: RowwiseFit, least: int) -> list[Indices]:
    design = fit.model.design
    terms = np.flatnonzero((np.diff(design.starts) >= least) & np.isin(design.starts[:-1], fit.columns))
    found = map(design.term_codes, terms.tolist())
    return [dense_codes(codes.astype(np.float64))[0] for codes in found if codes is not None]


def _predictor(fit: RowwiseFit, place: int, rows: Rows) -> Predictor:
    family, seen = fit.objective.family, fit.objective.observations
    slopes, curvatures = fit.outputs[first(place)], -fit.outputs[second(place, place)]
    regressors, effects = fit.objective.blocks[place].regressors, None if place else fit.model.effects
    dummies = _wide_factors(fit, min(int(codes.max()) for codes in rows.codes) + 1) if rows.codes and not place else ()
    predictor = Predictor(regressors, slopes, curvatures, effects=effects, dummies=dummies)
    if isinstance(fit, LinearFit):
        start, leverages = fit.objective.slices[place].start, None
        if not place and fit.least_squares.span.implied:  # a large design, whose passes are worth saving
            leverages = fit.column_leverages
        information = -float(fit.point.hessian[start, start])
        return predictor._replace(expected=1.0 if place else None, information=information, leverages=leverages)
    if place >= fit.model.mean_blocks:
        if regressors.size > 1 and (family.discrete or family.parameters[place].part == "zero"):
            # Where a part fades out so does its information, and equal weights would carry other rows' errors there.
            return predictor._replace(expected=_positive(predictor._replace(curvatures=abs(curvatures)), rows))
        return predictor._replace(expected=1.0, observed=regressors.size > 1)
    if not (family.discrete or (family.least_squares and seen.plain)):
        # Rows are alike, but for those that say next to nothing, such as one that is censored far below its mean.
        precisions = 1.0 if rows.weighting.precisions is None else rows.weighting.precisions
        least = _SILENT * float(rows.weights @ (abs(curvatures) / precisions)) / rows.n
        expected = np.minimum((abs(curvatures) + slopes**2) / least, precisions)
        return predictor._replace(expected=expected, observed=True)
    if curvatures.min() <= 0 and slopes[curvatures <= 0].any():
        predictor = predictor._replace(expected=_positive(predictor, rows))
    one_trial = family.extra == "trials" and seen.extra.max() == 1
    return predictor._replace(binary=family.support is LEVELS or (one_trial and not seen.fractional))


def _regressions_of_deaths(deaths: Deaths, scores: Matrix, rows: Rows) -> Working:
    """Cox's model is a Poisson regression of the deaths, and a constant stands for what the baseline takes from them.

    A second regression holds the rest of the scores, which comes from the drift of the risk sets' means.
    """
    (regressors, died, residuals), size, ones = deaths, len(scores), np.ones(scores.shape[1])
    if not rows.dependent:  # no row has much of the baseline, so one regression on scores over residuals will do
        sizes = np.maximum(abs(residuals), died * _LEAST_RESIDUAL + 1e-300)
        scores /= sizes
        return [WorkingRegression(Predictor(Regressors.of(scores), sizes, sizes**2, 1.0), rows)], [np.eye(size)]
    reserve_cells(2 * scores.size, "the scores")
    design, expected = np.vstack([regressors.rows(slice(None)), ones]), died - residuals
    design[:-1] -= np.average(design[:-1], axis=1, weights=rows.weights * expected, keepdims=True)
    scores -= design[:-1] * residuals
    counts = Predictor(Regressors.of(design), residuals, expected, 1.0, observed=True)
    regressions = [WorkingRegression(one, rows) for one in (counts, Predictor(Regressors.of(scores), ones, ones))]
    return regressions, [np.eye(size, size + 1), np.eye(size)]


def _regressions_of_terms(terms: Terms, rows: Rows) -> Working:
    """With these scores, in whitened theta. Each group's rows are the roots of its information, or else its score."""
    size, count = len(terms.whitened_scores(slice(0))), terms.values.size
    reserve_cells(2 * size * count * (1 if terms.units is None else 2 * size), "the scores")
    scores, ones = terms.whitened_scores(slice(None)), np.ones(count)
    if terms.deaths:
        return _regressions_of_deaths(terms.deaths, scores, rows)
    if terms.units is None or terms.whitened_information is None:
        return [WorkingRegression(Predictor(Regressors.of(scores), ones, ones), rows)], [np.eye(size)]
    shares, directions = np.linalg.eigh(terms.whitened_information(slice(None)))
    roots = np.sqrt(np.maximum(shares, _LEAST_INFORMATION / count))
    slopes, design = np.einsum("jg,gjk->gk", scores, directions) / roots, directions * roots[:, None]
    regressors = Regressors.of(design.transpose(1, 0, 2).reshape(size, count * size))
    predictor = Predictor(regressors, slopes.ravel(), np.ones(slopes.size))
    return [WorkingRegression(predictor, rows.each_repeated(size))], [np.eye(size)]


def independent_terms(fit: Fit) -> Terms:
    if fit.terms is None:
        detail = "No groups of rows are independent in this model, so only its own errors can be had."
        raise Refusal(f"{detail} Send no clusters, strata or serial, and no other covariance.", "covariance")
    return fit.terms


def working_regressions(fit: Fit, rows: Rows) -> Working:
    """`rows` are those of the fit's terms."""
    reserve_cells(8 * fit.whitening.size, "the variance of the scores")
    if not isinstance(fit, RowwiseFit):
        return _regressions_of_terms(independent_terms(fit), rows)
    slices, rows = fit.objective.slices, rows.without_fitted_strata(fit.outputs[first(0)])
    per_row = WorkingRegression.CELLS * len(slices) + 2 + 5 * len(fit.model.plan.absorbed)
    reserve_cells(per_row * rows.weights.size, "the rows' leverages")
    regressions = [WorkingRegression(_predictor(fit, place, rows), rows) for place in range(len(slices))]
    return regressions, [fit.whitening[:, block] for block in slices]


def likelihood_unit(fit: Fit) -> float:
    """The variance of a whitened score if the model holds: 1, or a quasi-likelihood's dispersion on n - p."""
    if fit.likelihood_kind != "quasi":
        return 1.0
    return fit.pearson_statistic() / max(fit.model.sample.n - fit.n_parameters, 1)


def cluster_batches(codes: Indices, chosen: Mask, width: int) -> Iterator[IndexRows]:
    """The rows of the chosen clusters, one cluster to a row, for several of one size at a time."""
    rows = np.flatnonzero(chosen[codes])
    rows = rows[np.argsort(codes[rows].astype(np.min_scalar_type(chosen.size)), kind="stable")]
    sizes = np.bincount(codes[rows])
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = starts[sizes == size]
        for run in runs_of(alike.size, size * width, least=1):
            yield rows[alike[run, None] + np.arange(size)]


def hat_blocks(columns: Cube) -> tuple[Matrix, Cube]:
    """For each cluster's whitened rows X: the eigenvalues h of XX', and the loadings U'X on its eigenvectors U.

    Those with h = 0 may be left out.
    """
    if columns.shape[1] <= columns.shape[2]:
        leverages, vectors = np.linalg.eigh(columns @ columns.mT)
        return leverages.clip(0), vectors.mT @ columns
    return spectra(columns.mT @ columns)


def spectra(products: Cube) -> tuple[Matrix, Cube]:
    """The same, from each cluster's X'X."""
    leverages, vectors = np.linalg.eigh(products)
    return leverages.clip(0), vectors.mT * np.sqrt(leverages.clip(0))[..., None]
