"""A fit as one weighted regression for each of its predictors, and from those what it gains by chance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import reserve_cells
from modelpick.comparison.chance import Chance, restore
from modelpick.comparison.working import Predictor, WorkingModel
from modelpick.data.dependence import Rows, crossed
from modelpick.families.supports import LEVELS
from modelpick.fitting.fit import Fit
from modelpick.lazy import lazy
from modelpick.numerics.jets import first, second

_SLIGHT = 0.002  # a remainder, per extra parameter, for which the smaller model's own is not worth finding
_TWO_YEARS = 0.25  # (1 - h)^2 where residuals repeat one another most: in pairs


class Optimism(NamedTuple):
    """How far a fit's log-likelihood is expected to exceed that of its model's best member."""

    total: float
    doubt: float
    """It may be larger by up to this."""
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
        predictor = Predictor(self._likelihood.blocks[place].regressors, slopes, curvatures)
        if place >= fit.model.mean_blocks:
            return predictor._replace(expected=np.ones(slopes.size))
        if not (family.discrete or (family.least_squares and seen.plain)):
            precisions = self._rows.weighting.precisions
            return predictor._replace(expected=(curvatures != 0) * (1.0 if precisions is None else precisions))
        one_trial = family.extra == "trials" and bool((seen.extra == 1).all())
        return predictor._replace(binary=family.support is LEVELS or one_trial)

    @lazy
    def models(self) -> list[WorkingModel]:
        places = range(len(self._likelihood.blocks))
        reserve_cells((WorkingModel.CELLS * len(places) + 2) * self._rows.weights.size, "the rows' leverages")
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
        parts = mean.repeats * mean.leverages * mean.restoring * mean.scales / mean.weights * mean.predictor.slopes
        if place is None or not (total := parts @ mean.predictor.slopes):
            return np.zeros(len(self.fit.whitening))
        slopes = self._likelihood.blocks[place].regressors.sums(parts * self.fit.outputs[second(0, place)], 0)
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
        for model in self.models[: self.fit.model.mean_blocks]:
            if self._likelihood.family.discrete:  # as for counts with the negative binomial's third cumulant
                dispersion = 1.0 if model.predictor.binary else max(model.dispersion, 1.0)
                variances = dispersion * model.leverages / model.weights
                shares = np.minimum(variances * (5 * dispersion - 4 + variances) / 6, dispersion)
            else:
                unevenness = model.repeats @ (model.curvatures / model.weights - 1) ** 2 / model.residual_df
                shares = np.minimum(unevenness * model.leverages, 1) * model.scales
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
        return Optimism(total, self._remainder / 2, influence / (1 + bend * gain), echoes)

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

    def gain_over(self, smaller: "Linearised", statistic: float, rows: Rows) -> Gain | None:
        """From 2 lr. None if what the smaller model lacks is not among this fit's finite coefficients or effects."""
        if self.fit.peak.drift is not None:
            return None
        contrasts = self._contrasts(smaller.fit)
        whitening, extra = self.fit.whitening, self.fit.n_parameters - smaller.fit.n_parameters
        loadings = [own @ contrast.T for own, contrast in zip(self._maps(whitening), contrasts, strict=True)]
        directions = np.linalg.qr(np.hstack(loadings))[0].T
        shared: Sequence[Indices] = smaller._predictor(0).factors
        factors = [own for own in self.models[0].factors if not any(_same_partition(own.codes, c) for c in shared)]
        rank, absorbed = sum(float(rows.repeats @ factor.leverages) for factor in factors), extra - len(directions)
        if absorbed < 0 or (absorbed and not rank):
            return None
        effects = [(factor, absorbed / rank) for factor in factors if absorbed]
        chance = restore(self.models, self._maps(directions @ whitening), rows, effects).chance
        remainder = self._remainder
        if remainder > _SLIGHT * extra:
            remainder = max(remainder - smaller._remainder, 0.0)
        if not any(map(len, contrasts[1:])):  # for normal models, this is the fall in RSS over the variance
            statistic = math.expm1(min(self._bend * statistic, 300)) / self._bend
        bias = self._mean_gain * directions @ self._pull
        return Gain(statistic, chance.trace + remainder + float(bias @ bias), chance)
