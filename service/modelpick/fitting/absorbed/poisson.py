"""Poisson regression with absorbed effects: Newton's method in coefficients and effects, with the effects eliminated.

The peak is handed on as that of an ordinary likelihood, whose regressors are net of the effects under the fitted
means and whose offset holds the rest. Its scores and Hessian are then those of the profile likelihood.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Matrix, Vector, kernel
from modelpick.budget import map_shared, reserve_cells, scratch
from modelpick.fitting import newton
from modelpick.fitting.general.likelihood import Block, Likelihood
from modelpick.fitting.spaces.projection import ROUGHLY, Levels, Projection
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.numerics.columns import Codes, Columns

_NEVER = -1000.0  # a predictor whose mean is 0 to the last digit
_ROUGH_GAINS = 1e6  # negligible gains; further from the peak than this, the effects need only be solved roughly
_FLAT = 1e-12  # a curvature, as a share of the largest that there could be
_NEAR_PEAK, _FALLING, _VANISHED = 1.0, 0.5, 1e-7  # a gain, a move and a mean
_RUNNING_OFF = 0.62  # of the promised gain, a step makes 1/2 near a peak and 1 - 1/e towards a limit
_LONGEST_STRETCH = 12.0
_LONGEST_MOVE = 10.0  # of a predictor in one step


def live_weights(levels: Levels, y: Vector, weights: Vector) -> Vector:
    """0 in the groups whose counts are all zero. Their effects are minus infinity, and they say nothing else."""
    empty = levels.sums(weights, y) == 0
    return weights * ~empty.take(levels.codes).any(axis=0) if empty.any() else weights


@kernel
def _rescale(codes: Codes, ratios: Vector, shifts: Vector, means: Vector, predictor: Vector) -> None:
    for i in range(means.size):
        means[i] *= ratios[codes[0, i]]
        predictor[i] += shifts[codes[0, i]]


class _Solution(NamedTuple):
    coefficients: Vector
    moves: Vector
    """How far the step moves each row's predictor."""
    gain: float
    flattest: Vector | None
    """A direction of the coefficients in which there is no curvature, if there is one."""
    of_columns: Matrix
    """The effects that fit each column."""


class _Trial(NamedTuple):
    share: float
    gained: float
    predictor: Vector
    means: Vector


class _ProfiledAscent:
    """A `newton.Ascent` in coefficients and effects. Means and counts are multiplied by the rows' weights."""

    def __init__(self, likelihood: Likelihood, levels: Levels, weights: Vector) -> None:
        (self.regressors, offset), self.levels, self.weights = likelihood.blocks[0], levels, weights.copy()
        self._unit, self._rough_above = likelihood.scale, _ROUGH_GAINS * newton.negligible_gain(likelihood.n)
        self._gain = math.inf
        self.counts, self.ones = weights * likelihood.observations.y, np.ones(weights.size)
        self.totals, self.theta = levels.sums(self.counts, self.ones), np.zeros(self.regressors.size)
        self.predictor = np.zeros(weights.size) if offset is None else offset - offset.max()
        self.predictor[weights == 0] = _NEVER
        self.means = self.means_at(self.predictor)
        self.vectors = [column for column in self.regressors.columns.numbers if column is not None]
        for factor in reversed(range(len(levels.codes))):
            self.rescale(factor)

    def means_at(self, predictor: Vector) -> Vector:
        means: Vector = np.exp(predictor)
        means *= self.weights
        return means

    def rescale(self, factor: int) -> None:
        """Given everything else, one factor's best effects make its levels' means add up to their counts."""
        codes, sums = self.levels.codes[factor : factor + 1], self.levels.sums(self.means, self.ones)
        ratios = np.where(self.totals > 0, self.totals / sums, 1.0)
        _rescale(codes, ratios, np.log(ratios), self.means, self.predictor)

    def _solution(self, roughly: bool) -> _Solution:
        regressors, levels, means = self.regressors, self.levels, self.means
        errors, total = self.counts - means, float(means.sum())
        if not math.isfinite(total):  # an offset spans more than a mean can
            return _Solution(0 * self.theta, errors, math.nan, None, np.zeros((regressors.size, levels.size)))
        sums = np.vstack([levels.column_sums(means, Columns(self.vectors)), levels.sums(errors, self.ones)])
        products = regressors.products(regressors, means, 0)
        sums[:-1] = regressors.from_columns(sums[:-1])
        with scratch():
            projection = Projection(levels, means)
            effects = projection.solve(sums, total, ROUGHLY) if roughly else projection.solve(sums, total)
        explained = effects[:-1] @ sums.T
        gradient = regressors.sums(errors, 0) - explained[:, -1]
        curvatures, directions = np.linalg.eigh(products - explained[:, :-1])
        flat = curvatures <= _FLAT * products.diagonal().max(initial=total)
        step = directions @ (gradient @ directions / np.where(flat, np.inf, curvatures))
        moves = np.zeros(means.size)
        regressors.add_to(moves, step, 0)
        levels.subtract(step @ effects[:-1] - effects[-1], moves, moves)
        moves *= self.weights > 0
        flattest = directions @ flat if flat.any() else None
        return _Solution(step, moves, float(gradient @ step + effects[-1] @ sums[-1]), flattest, effects[:-1])

    def solve(self) -> newton.Step:
        threshold = self._rough_above * self._unit
        self.last = self._solution(roughly := self._gain > threshold)
        if roughly and self.last.gain < threshold / _ROUGH_GAINS:  # the last solution gives the scores
            self.last = self._solution(roughly=False)
        self._gain, self._reach = self.last.gain, float(max(self.last.moves.max(), -self.last.moves.min()))
        return newton.Step(self._gain + 0 * self._reach, min(1.0, _LONGEST_MOVE / max(self._reach, 1.0)))

    def moves_visibly(self) -> bool:
        return self._reach > newton.VISIBLE_MOVE

    def advance(self, share: float, least_rise: float) -> bool:
        step, total = self.last, self.means.sum()
        linear, rounding, gain = self.counts @ step.moves, newton.ROUNDING * total, step.gain / self._unit

        def trial(length: float) -> _Trial:
            predictor = self.predictor + (step.moves if length == 1 else length * step.moves)
            means = self.means_at(predictor)
            return _Trial(length, length * linear - (means.sum() - total), predictor, means)

        tried = trial(share)
        if gain > _VANISHED and tried.gained > _RUNNING_OFF * step.gain + rounding:
            # Zeros that can be fitted exactly lose only a factor of e in a step, so take several at once.
            longer = trial(min(_LONGEST_STRETCH, 1 + math.log(gain / _VANISHED)))
            tried = longer if longer.gained > tried.gained else tried
        if not tried.gained >= least_rise - rounding:
            return False
        self.predictor, self.means = tried.predictor, tried.means
        self.theta = self.theta + tried.share * step.coefficients
        self.retire(step)
        for factor in reversed(range(len(self.levels.codes) if tried.share < 1 else 1)):
            self.rescale(factor)
        return True

    def finish(self) -> None:
        self.predictor, self.theta = self.predictor + self.last.moves, self.theta + self.last.coefficients

    def retire(self, step: _Solution) -> None:
        """Zeros whose means are still falling when they are all but 0 are fitted exactly, in the limit."""
        if step.gain < _NEAR_PEAK * self._unit and (falling := np.flatnonzero(step.moves < -_FALLING)).size:
            vanished = self.means[falling] < _VANISHED * self._unit * self.weights[falling]
            gone = falling[(self.counts[falling] == 0) & vanished]
            self.weights[gone], self.means[gone], self.predictor[gone] = 0.0, 0.0, _NEVER

    def block(self, step: _Solution) -> Block:
        """The regressors net of the effects, with the offset that gives the predictor back."""
        mixing, length = self.regressors.mixing, self.means.size
        effects = step.of_columns if mixing is None else np.linalg.solve(mixing, step.of_columns)
        vectors = np.empty((len(self.vectors), length))
        map_shared(lambda j: self.levels.subtract(effects[j], self.vectors[j], vectors[j]), range(len(vectors)), length)
        regressors = Regressors(len(vectors), length, lambda: Columns(vectors), mixing)
        self.predictor[self.weights == 0] = _NEVER
        regressors.add_to(self.predictor, -self.theta, 0)
        return Block(regressors, self.predictor)


def absorbed_peak(likelihood: Likelihood, levels: Levels, weights: Vector) -> newton.Peak[Likelihood]:
    """`weights` are the live ones, under which the likelihood's regressors are net of the effects and orthonormal."""
    reserve_cells((likelihood.size + 11) * weights.size + 6 * (likelihood.size + 1) * levels.size, "the fit")
    ascent = _ProfiledAscent(likelihood, levels, weights)
    ending = newton.climb(ascent, likelihood.n, scale=likelihood.scale)
    step, drift = ascent.last, None if ending == "lost" else ascent.last.flattest
    # Effects may run off, and take some zeros with them. Only a coefficient that does is separation.
    if ending == "limit" and likelihood.moves(step.coefficients)[0, ascent.weights > 0].max() > newton.VISIBLE_MOVE:
        drift = step.coefficients
    profile = replace(likelihood, parts={**likelihood.parts, "mean": ascent.block(step)})
    return newton.Peak(profile, profile.at(ascent.theta), ending != "lost", drift)
