"""The likelihood of a model with one scalar random effect, in any family, with its exact Hessian."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import checkpoint, reserve_cells
from modelpick.fitting.general.likelihood import Likelihood
from modelpick.fitting.mixed.group_integrals import Run, find_modes, integrate_run, log_integrals
from modelpick.fitting.mixed.quadrature_kernels import CURVATURE, MODE
from modelpick.fitting.mixed.roots import WIDEST, Roots
from modelpick.fitting.newton import Peak, maximise
from modelpick.fitting.objective import LikelihoodKind, Point, Terms
from modelpick.lazy import lazy
from modelpick.numerics.jets import first, second

_ROUGH_MODE = 0.3  # in posterior standard deviations


class GroupedDesign:
    """A likelihood's regressors in the order of the groups."""

    def __init__(self, likelihood: Likelihood, runs: Sequence[Run]) -> None:
        self.likelihood, self.runs, blocks = likelihood, runs, likelihood.blocks
        reserve_cells(3 * (likelihood.size + 2) * likelihood.weights.size, "the design in the order of the groups")
        columns = np.concatenate([block.regressors.rows(slice(None)) for block in blocks])
        self.columns = [columns.take(run.rows, axis=1) for run in runs]
        self.lines = [
            np.concatenate([columns, run.z[None], np.ones((1, run.z.size))]) * run.weights
            for columns, run in zip(self.columns, runs, strict=True)
        ]
        self.slopes = np.array(
            [first(a) for a, own in enumerate(blocks) for _ in range(own.regressors.size)] + [first(0), 0]
        )

    def predictors(self, theta: Vector) -> Iterator[Matrix]:
        for run, columns in zip(self.runs, self.columns, strict=True):
            checkpoint()
            predictors = np.empty((len(self.likelihood.blocks), run.z.size))
            for line, own, (_, offset) in zip(predictors, self.likelihood.slices, self.likelihood.blocks, strict=True):
                np.dot(theta[own], columns[own], out=line)
                if offset is not None:
                    line += offset.take(run.rows)
            yield predictors


class Quadrature:
    """theta is the coefficients, as in the design's likelihood, and then the one parameter of `roots`."""

    kind: LikelihoodKind = "full"

    def __init__(self, design: GroupedDesign, units: Indices, points: int, roots: Roots, modes: Vector) -> None:
        self.design, self.likelihood, self.roots, self.points = design, design.likelihood, roots, points
        self.n, self.step_units = self.likelihood.n, np.append(self.likelihood.step_units, 1.0)
        self._units, self._scale = units, float(roots.scale[0, 0])
        self._to_theta = np.append(np.ones(self.likelihood.size), self._scale)
        # The highest point so far, with its modes, their derivatives in theta, and the groups' values and scores.
        self._best: Point | None = None
        self._modes, self._mode_moves = modes, np.zeros((modes.size, self._to_theta.size))
        self.by_group = np.empty(0), self._mode_moves

    @lazy
    def _floor(self) -> float:
        return self.likelihood.rounding(0.0)

    def rounding(self, value: float) -> float:
        return 10 * self._floor + 1e-11 * abs(value)

    def largest_move(self, step: Vector) -> float:
        return max(self.likelihood.largest_move(step[:-1]), abs(float(step[-1])))

    def modes(self, theta: Vector) -> Vector:
        """To first order from the highest point so far, and so exactly near a peak."""
        return self._modes + self._mode_moves @ (theta - self._best.theta) if self._best else self._modes.copy()

    def moments(self, theta: Vector) -> tuple[Matrix, Matrix] | None:
        """The arguments of `Roots.improved`."""
        self._modes, freedom, family = self._modes.copy(), 0.0, self.likelihood.family
        for run, predictors in zip(self.design.runs, self.design.predictors(theta), strict=True):
            density, start = run.observations.log_likelihoods(family, 0, run.z.size), self._modes[run.groups]
            state, _ = find_modes(run, density, predictors, self._scale * theta[-1], start, _ROUGH_MODE)
            start[:], freedom = state[MODE], freedom + (1 - 1 / np.maximum(state[CURVATURE], 1)).sum()
        return (np.array([[self._modes @ self._modes]]), np.array([[freedom]])) if freedom > 0 else None

    def at(self, theta: Vector) -> Point:
        if self._best and np.array_equal(theta, self._best.theta):
            return self._best
        if not abs(scale := self._scale * float(theta[-1])) < WIDEST:
            return Point(theta, -math.inf, 0 * theta, np.zeros((theta.size, theta.size)))
        design, family, slices, modes = self.design, self.likelihood.family, self.likelihood.slices, self.modes(theta)
        half, values, scores, moves = np.zeros((theta.size, theta.size)), [], [], []
        for run, columns, lines, predictors in zip(
            design.runs, design.columns, design.lines, design.predictors(theta), strict=True
        ):
            own = integrate_run(run, family, predictors, lines, design.slopes, scale, self.points, modes[run.groups])
            factors = own.factors
            half += factors[:, :3].reshape(-1, theta.size).T @ factors[:, 3:6].reshape(-1, theta.size)
            if self.points > 1:
                spread = factors[:, 6:].reshape(-1, theta.size)
                half += spread.T @ spread / 2
            for a, left in enumerate(slices):
                for b, right in enumerate(slices[: a + 1]):
                    half[left, right] += (
                        (lines[left] * own.curvatures[second(a, b)]) @ columns[right].T / (1 + (a == b))
                    )
            values.append(own.values)
            scores.append(own.scores)
            moves.append(factors[:, 3].copy())
        by_group, to_theta = (np.concatenate(values), np.concatenate(scores) * self._to_theta), self._to_theta
        point = Point(
            theta, float(by_group[0].sum()), by_group[1].sum(axis=0), (half + half.T) * to_theta * to_theta[:, None]
        )
        if point.value > (self._best.value - self.rounding(point.value) if self._best else -math.inf):
            self._best, self._modes, self.by_group = point, modes, by_group
            self._mode_moves = np.concatenate(moves) * to_theta
        return point

    def with_points(self, points: int, theta: Vector) -> "Quadrature":
        same = points == self.points
        return self if same else Quadrature(self.design, self._units, points, self.roots, self.modes(theta))

    def climb(self, start: Vector, enough: float = 0.0) -> Peak["Quadrature"]:
        return maximise(self, start, enough)

    def integrals(self, theta: Vector, points: int) -> Vector:
        """Each group's log-likelihood by another rule."""
        likelihood, scale = self.likelihood, self._scale * float(theta[-1])
        predictors = likelihood.predictors(theta[:-1])
        return log_integrals(self.design.runs, likelihood.family, predictors, scale, points, self._modes)

    def terms(self, theta: Vector, whitening: Matrix) -> Terms:
        """From the last evaluation, which is within a negligible step of the peak."""
        assert self._best is not None
        values, scores = self.by_group
        step = theta - self._best.theta
        values = values + scores @ step - self._best.gradient @ step / (2 * values.size)
        whitened = whitening @ (scores - scores.mean(axis=0)).T
        return Terms(values, lambda run: whitened[:, run], self._units)
