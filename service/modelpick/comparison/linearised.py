"""A fit as one weighted regression for each of its predictors, and from those what it gains by chance."""

import math
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import reserve_cells
from modelpick.comparison.chance import Chance, restore
from modelpick.comparison.working import Predictor, WorkingModel, split
from modelpick.data.dependence import Rows, crossed
from modelpick.families.supports import LEVELS
from modelpick.fitting.fit import Fit, whitener
from modelpick.fitting.regressors import Regressors
from modelpick.lazy import lazy
from modelpick.numerics.jets import first, second

_SLIGHT = 0.002  # a remainder, per extra parameter, for which the smaller model's own is not worth finding
_DISTRUST = 5  # the remainder's worst shortfall, which is for Weibull and gamma effects on two rows each
_EVEN = 1e-9  # a variance of relative curvatures that is only rounding
_CROWDED = 0.25  # from this leverage on, an expansion may be no better than a count of the parameters
_TWO_YEARS = 0.25  # (1 - h)^2 where residuals repeat one another most: in pairs


class Optimism(NamedTuple):
    """How far a fit's log-likelihood is expected to exceed that of its model's best member."""

    total: float
    doubts: Vector
    """It may be off by any of these, where the log-likelihood is no parabola."""
    by_row: Vector
    """Each observation's influence on the estimate of it."""
    echoes: Vector
    """How much of each observation's squared residual comes back in those of other units."""


class Gain(NamedTuple):
    """A larger model's gain over a smaller, on the scale on which `chance` describes it."""

    statistic: float
    mean: float
    """If it is all chance."""
    chance: Chance
    by_scores: bool = False
    of_means: bool = True
    """Whether all the extra parameters are the mean's."""


def normal_optimism(k: float, n: float) -> float:
    """What k coefficients of a normal model gain by chance: half a unit each, and more as they use up the rows."""
    return -n / 2 * math.log(max(n - k, 1) / n)


def linear_gain(full: Regressors, smaller: Regressors, slopes: Vector, weights: Vector, rows: Rows) -> Gain:
    """Of the regression on `full` of the working residuals of a fit on `smaller`: the score test."""
    reserve_cells(WorkingModel.CELLS * slopes.size + 8 * full.size**2, "the rows' leverages")
    whitening, moves = whitener(-full.products(full, rows.weights * weights, 0)), np.zeros(slopes.size)
    effects = whitening @ full.sums(rows.weights * slopes, 0)
    full.add_to(moves, effects @ whitening, 0)
    model = WorkingModel(Predictor(full, slopes - weights * moves, weights), rows)
    rows = rows.with_lags_for((moves * model.predictor.slopes)[None])
    chance = restore([model], [model.beyond(smaller) @ model.whitening], rows).chance
    return Gain(float(effects @ effects), chance.trace, chance, by_scores=True)


def _same_partition(a: Indices, b: Indices) -> bool:
    return bool(a.max() == b.max() == crossed(a, b).max())


class Linearised:
    """Nothing is computed until it is asked for."""

    def __init__(self, fit: Fit, rows: Rows) -> None:
        self.fit, self._rows, self._likelihood = fit, rows, fit.peak.likelihood
        self._optimisms: dict[int | None, Optimism] = {}

    def _predictor(self, place: int) -> Predictor:
        fit, family, seen = self.fit, self._likelihood.family, self._likelihood.observations
        slopes, curvatures = fit.outputs[first(place)], -fit.outputs[second(place, place)]
        regressors, effects = self._likelihood.blocks[place].regressors, None if place else fit.model.effects
        predictor = Predictor(regressors, slopes, curvatures, effects=effects)
        if place >= fit.model.mean_blocks:
            return predictor._replace(expected=1.0)
        if not (family.discrete or (family.least_squares and seen.plain)):
            precisions = self._rows.weighting.precisions
            return predictor._replace(expected=(curvatures != 0) * (1.0 if precisions is None else precisions))
        one_trial = family.extra == "trials" and bool((seen.extra == 1).all())
        return predictor._replace(binary=family.support is LEVELS or one_trial)

    @lazy
    def models(self) -> list[WorkingModel]:
        places, effects = range(len(self._likelihood.blocks)), self.fit.model.effects
        reserve_cells(
            (WorkingModel.CELLS * len(places) + 2 + (5 * len(effects.codes) if effects else 0))
            * self._rows.weights.size,
            "the rows' leverages",
        )
        reserve_cells(8 * self.fit.peak.point.theta.size**2, "the variance of the scores")
        return [WorkingModel(self._predictor(place), self._rows) for place in places]

    def _maps(self, whitening: Matrix) -> list[Matrix]:
        return [whitening[:, own] for own in self._likelihood.slices]

    @lazy
    def _mean_gain(self) -> float:
        return float(self._rows.repeats @ self.models[0].gains)

    @lazy
    def _pull(self) -> Vector:
        """What the mean's overfitting does to the dispersion: the whitened slope in it of log(gain)/2."""
        mean, place = self.models[0], self._likelihood.family.index.get("dispersion")
        if place is None:
            return np.zeros(len(self.fit.whitening))
        regressors, cross = self._likelihood.blocks[place].regressors, self.fit.outputs[second(0, place)]
        slopes, total = np.zeros(regressors.size), 1e-300
        for run in mean.runs():
            parts = self._rows.weights[run] * mean.leverages[run] * split(mean.leverages[run])[1] / mean.weights[run]
            parts *= mean.predictor.slopes[run]
            slopes += regressors.sums(parts * cross[run], run.start)
            total += float(parts @ mean.predictor.slopes[run])
        pull: Vector = self._maps(self.fit.whitening)[place] @ slopes / (2 * total)
        return pull

    @property
    def _bend(self) -> float:
        """With the dispersion refitted, a gain t is worth log(1 + bend t)/bend. In a normal model it is 1/n."""
        return max(2 * float(self._pull @ self._pull), 1e-30)

    @property
    def dispersion_bias(self) -> float:
        """Its square, in standard errors. It becomes large where the mean has a parameter for every few rows."""
        return self._bend / 2 * self._mean_gain**2

    @lazy
    def _remainder(self) -> float:
        """A bound on what the log-likelihood's departure from a parabola adds to twice the gain.

        It is the next term of the expansion, which matters where an effect rests on a few events or rows.
        """
        total = 0.0
        for model in self.models[: 0 if self.fit.model.linear else self.fit.model.mean_blocks]:
            if self._likelihood.family.discrete:  # as for counts with the negative binomial's third cumulant
                dispersion = 1.0 if model.predictor.binary else max(model.dispersion, 1.0)
                variances = dispersion * model.leverages / model.weights
                shares = np.minimum(variances * (5 * dispersion - 4 + variances) / 6, dispersion)
            else:  # from the second and third moments of the curvatures
                deviations, free = model.curvatures() / model.weights - 1, 1 - model.leverages
                variance = float(model.repeats @ deviations**2) / model.residual_df
                third = float(model.repeats @ deviations**3) / max(float(model.repeats @ free**3), 1)
                unevenness = max(variance, 2 / 3 * third / variance if variance > _EVEN else 0.0)
                shares = np.minimum(unevenness * model.leverages, 1) * model.scales * max(model.dispersion, 1.0)
            total += float(model.repeats @ (model.leverages * shares))
        return total

    def optimism(self, rows: Rows) -> Optimism:
        if rows.lags not in self._optimisms:
            self._optimisms[rows.lags] = self._optimism(rows)
        return self._optimisms[rows.lags]

    def _optimism(self, rows: Rows) -> Optimism:
        mean, gain, bend = self.models[0], self._mean_gain, self._bend
        effects = [(factor, 1.0) for factor in mean.factors]
        chance, leaks = restore(self.models, self._maps(self.fit.whitening), rows, effects, in_full=False)
        influence = sum(model.gains for model in self.models[: self.fit.model.mean_blocks]) / (2 * mean.scales)
        for model, step in zip(self.models, self._maps(gain * self._pull[None] @ self.fit.whitening), strict=True):
            if step.any():
                moves = np.zeros(leaks.size)
                model.predictor.regressors.add_to(moves, step[0].copy(), 0)
                influence += moves * model.predictor.slopes
        total = (chance.trace - gain + math.log1p(bend * gain) / bend) / 2
        echoes = leaks / np.maximum((1 - mean.leverages) ** 2, _TWO_YEARS)
        doubts = np.add.outer([0, self._remainder / 2], [0, self._towards_count(total)]).ravel()
        return Optimism(total, doubts, influence / (1 + bend * gain), echoes)

    def _towards_count(self, total: float) -> float:
        """A count of the parameters may be nearer, if the leverages are rough or the curvatures vary with y."""
        mean, family, k = self.models[0], self._likelihood.family, self.fit.n_parameters
        if mean.rough:
            return math.log1p(self._bend * mean.dispersion * k) / self._bend / 2 - total
        if mean.predictor.expected is None and not (family.discrete and family.dispersion):
            return 0.0
        crowding = float(mean.repeats @ mean.leverages**2) / k / _CROWDED
        return min(crowding, 1) * ((normal_optimism(k, self._rows.n) if family.dispersion else k / 2) - total)

    def _contrasts(self, smaller: Fit) -> list[Matrix]:
        """For each predictor, the combinations of its coefficients that are 0 in the smaller model."""
        blocks = list(zip(smaller.model.family.parameters, smaller.likelihood.blocks, strict=True))
        contrasts = []
        for parameter, model in zip(self._likelihood.family.parameters, self.models, strict=True):
            match = next((place for place, (own, _) in enumerate(blocks) if own.part == parameter.part), None)
            directions = (
                np.eye(len(model.whitening)) if match is None else model.beyond(blocks.pop(match)[1].regressors)
            )
            contrasts.append(directions @ model.whitening @ model.information)
        return contrasts

    def _gain_in_scores(self, smaller: "Linearised", rows: Rows) -> Gain | None:
        """None unless the smaller model differs only in having fewer regressors for one mean."""
        outer, inner = self._likelihood, smaller._likelihood
        sizes = [[block.regressors.size for block in own.blocks[1:]] for own in (outer, inner)]
        if (
            outer.family is not inner.family
            or sizes[0] != sizes[1]
            or self.fit.model.effects
            or smaller.fit.model.effects
        ):
            return None
        null = smaller.models[0]
        slopes, regressors = null.predictor.slopes, null.predictor.regressors
        gain = linear_gain(outer.blocks[0].regressors, regressors, slopes, null.weights, rows)
        # Where the response does not vary in a group, as under separation, nor do these residuals.
        return gain._replace(mean=max(gain.mean, gain.chance.expected * min(null.dispersion, 1)))

    def gains_over(self, smaller: "Linearised", statistic: float, rows: Rows) -> list[Gain]:
        """From 2 lr: the measures by which the gain may be shown."""
        remainder, extra = self._remainder, self.fit.n_parameters - smaller.fit.n_parameters
        if remainder > _SLIGHT * extra:
            remainder = max(remainder - smaller._remainder, 0.0)
        # Once the expansion may be off by a whole parameter, the scores are safer, since they need none. But they
        # make little of very large effects, so 2 lr still counts where no error in the expansion could explain it.
        by_scores = self._gain_in_scores(smaller, rows) if remainder > max(self.models[0].dispersion, 1) else None
        by_ratio = self._gain_in_ratio(smaller, statistic, remainder * (_DISTRUST if by_scores else 1), rows)
        return [gain for gain in (by_scores, by_ratio) if gain and gain.mean > 0]

    def _gain_in_ratio(self, smaller: "Linearised", statistic: float, remainder: float, rows: Rows) -> Gain | None:
        """None if what the smaller model lacks is not among this fit's finite coefficients or effects."""
        if self.fit.peak.drift is not None:
            return None
        extra = self.fit.n_parameters - smaller.fit.n_parameters
        contrasts = self._contrasts(smaller.fit)
        whitening = self.fit.whitening
        loadings = [own @ contrast.T for own, contrast in zip(self._maps(whitening), contrasts, strict=True)]
        directions = np.linalg.qr(np.hstack(loadings))[0].T
        shared = smaller.fit.model.effects.codes if smaller.fit.model.effects else []
        factors = [own for own in self.models[0].factors if not any(_same_partition(own.codes, c) for c in shared)]
        rank, absorbed = sum(float(rows.repeats @ factor.leverages) for factor in factors), extra - len(directions)
        if absorbed < 0 or (absorbed and not rank):
            return None
        effects = [(factor, absorbed / rank) for factor in factors if absorbed]
        chance = restore(self.models, self._maps(directions @ whitening), rows, effects).chance
        if of_means := not any(
            map(len, contrasts[self.fit.model.mean_blocks :])
        ):  # for normal models, this is the fall in RSS over the variance
            statistic = math.expm1(min(self._bend * statistic, 300)) / self._bend
        bias = self._mean_gain * directions @ self._pull
        trace = max(chance.trace, self.models[0].dispersion * absorbed * self.models[0].rough)
        return Gain(statistic, trace + remainder + float(bias @ bias), chance, of_means=of_means)
