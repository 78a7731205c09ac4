"""The one Newton fitter: it climbs from a start, and says whether it reached a peak or is running off to infinity."""

import math
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix, Vector, kernel
from modelpick.families.family import CONSTANT
from modelpick.fitting.likelihood import Likelihood, Point
from modelpick.numerics.orthogonal import dot

_MAX_STEPS = 200
_FLAT = 1e-13


@dataclass(frozen=True)
class Peak:
    likelihood: Likelihood
    point: Point
    converged: bool
    drift: Vector | None = None
    """The direction in which the likelihood still creeps up to its limit, if its maximum is at infinity."""

    @property
    def value(self) -> float:
        return self.point.value

    @property
    def regular(self) -> bool:
        return self.converged and self.drift is None


@kernel
def _newton_step(gradient: Vector, hessian: Matrix) -> tuple[Vector, bool]:
    """The step by Cholesky's method, and whether the Hessian was negative definite enough for it."""
    size = gradient.size
    lower, step = np.zeros((size, size)), gradient.copy()
    for a in range(size):
        for b in range(a):
            lower[a, b] = (-hessian[a, b] - dot(lower[a, :b], lower[b])) / lower[b, b]
        pivot = -hessian[a, a] - dot(lower[a, :a], lower[a])
        if not pivot > _FLAT * abs(hessian[a, a]):
            return step, False
        lower[a, a] = math.sqrt(pivot)
        step[a] = (step[a] - dot(lower[a, :a], step)) / lower[a, a]
    for a in range(size - 1, -1, -1):
        step[a] /= lower[a, a]
        for b in range(a):
            step[b] -= lower[a, b] * step[a]
    return step, True


def _uphill_step(point: Point) -> tuple[Vector, Vector]:
    """Newton's step with every curvature made negative, and the direction of least curvature."""
    curvatures, directions = np.linalg.eigh(-point.hessian)
    floor = max(_FLAT * abs(curvatures).max(), 1e-200)
    step = directions @ (point.gradient @ directions / np.maximum(abs(curvatures), floor))
    return step, directions[:, 0].copy()


def maximise(likelihood: Likelihood, start: Vector) -> Peak:
    point = likelihood.at(start)
    negligible = 1e-9 * max(1.0, likelihood.n / 1000)
    rounding = 0.0
    previous_gain, creeping = math.inf, 0
    for _ in range(_MAX_STEPS):
        if not math.isfinite(point.value + point.hessian.sum()):
            break
        step, definite = _newton_step(point.gradient, point.hessian)
        if not definite:
            step, flattest = _uphill_step(point)
        gain = float(point.gradient @ step)
        if gain < negligible:
            if not definite:
                return Peak(likelihood, point, True, flattest)
            # At a true peak the steps vanish with the gain. Towards a limit they keep their length.
            if _largest_move(likelihood, step) > 0.02:
                creeping += 1
                if creeping == 4:
                    return Peak(likelihood, point, True, step)
            elif gain < 1e-14 or gain > 0.5 * previous_gain:
                return Peak(likelihood, point, True)
        previous_gain = gain
        share = min(1.0, (3.0 + abs(point.theta).max()) / abs(step).max())
        for _ in range(40):
            trial = likelihood.at(point.theta + share * step)
            if trial.value < point.value and not rounding:
                rounding = 1e-13 * (abs(point.value) + likelihood.weights @ abs(likelihood.observed[CONSTANT]))
            if math.inf > trial.value >= point.value + 1e-4 * share * gain - rounding:
                break
            share *= 0.4
        else:
            return Peak(likelihood, point, gain < 1e3 * negligible)
        point = trial
    return Peak(likelihood, point, False)


def _largest_move(likelihood: Likelihood, step: Vector) -> float:
    """How far a step moves any row's predictors; 0 if that is surely negligible."""
    if step @ step * likelihood.n < 1e-4:
        return 0.0
    return float(abs(likelihood.predictors(step) - likelihood.predictors(0 * step)).max())
