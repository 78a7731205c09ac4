"""Newton's method with a line search. It says whether it reached a peak, or is running off to a limit at infinity.

`climb` holds the rules for stopping and backtracking. An `Ascent` solves for the steps: here from an objective's
dense Hessian, and in `absorbed.poisson` with the fixed effects eliminated.
"""

import math
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.linalg import lapack

from modelpick.arrays import Matrix, Vector, kernel
from modelpick.fitting.objective import Objective, Point
from modelpick.numerics.orthogonal import dot

_MAX_STEPS = 200
_MAX_HALVINGS = 40
_MAX_RETREATS = 200  # halvings in a whole climb; one that needs more is lost
FLAT = 1e-13  # a curvature below this share of the largest
_NEGLIGIBLE_GAIN = 1e-9  # in log-likelihood, per thousand rows
_NO_GAIN, _NO_GAIN_PER_ROW = 1e-10, 1e-15  # a last step within both changes no curvature that is reported
ROUNDING = 1e-13  # of the terms that a log-likelihood sums
_SUFFICIENT_SHARE = 1e-4  # of the gain that a step promised (Armijo's rule)
VISIBLE_MOVE = 0.02  # of a predictor, in its own units
SAME_POINT = 1e-7  # in those units too: a move that changes nothing that is reported
_CREEPING_STEPS = 4
_WIDE = 200  # parameters, from which LAPACK is the faster
_FIRST_REACH = 3.0  # the longest step from 0, in the predictors' units


Maximised = TypeVar("Maximised", bound=Objective, covariant=True)
Given = TypeVar("Given", bound=Objective)
Ending = Literal["peak", "limit", "flat", "lost"]
"""At a maximum; creeping up to one at infinity; at one that has no curvature in some direction; or at none."""


@dataclass(frozen=True)
class Peak(Generic[Maximised]):
    likelihood: Maximised
    point: Point
    converged: bool
    drift: Vector | None = None
    """A direction of recession, if there is one: along it the likelihood is flat, or creeps up to its supremum."""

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
        if not math.inf > pivot > FLAT * abs(hessian[a, a]):
            return step, False
        lower[a, a] = math.sqrt(pivot)
        step[a] = (step[a] - dot(lower[a, :a], step)) / lower[a, a]
    for a in range(size - 1, -1, -1):
        step[a] /= lower[a, a]
        for b in range(a):
            step[b] -= lower[a, b] * step[a]
    return step, True


def _wide_newton_step(gradient: Vector, hessian: Matrix) -> tuple[Vector, bool]:
    lower, failed = lapack.dpotrf(-hessian.T, lower=1, overwrite_a=1)
    if failed or not (np.diag(lower) ** 2 > FLAT * abs(hessian.diagonal())).all():
        return gradient, False
    return lapack.dpotrs(lower, gradient, lower=1)[0], True


@kernel
def _measure(gradient: Vector, theta: Vector, step: Vector, units: Vector) -> tuple[float, float, float]:
    """A step's promised gain, its squared length in the predictors' units, and the share of it to try first."""
    length = reach = position = 0.0
    for j in range(step.size):
        length += (step[j] / units[j]) ** 2
        reach, position = max(reach, abs(step[j] / units[j])), max(position, abs(theta[j] / units[j]))
    return dot(gradient, step), length, min(1.0, (_FIRST_REACH + position) / reach)


def _uphill_step(point: Point, units: Vector) -> tuple[Vector, Vector]:
    """Newton's step with every curvature made negative, and the direction of least curvature."""
    curvatures, directions = np.linalg.eigh(-point.hessian * units * units[:, None])
    floor = max(FLAT * abs(curvatures).max(), 1e-200)
    directions *= units[:, None]
    step = directions @ (point.gradient @ directions / np.maximum(abs(curvatures), floor))
    return step, directions[:, 0].copy()


def negligible_gain(n: float) -> float:
    return _NEGLIGIBLE_GAIN * max(1.0, n / 1000)


class Step(NamedTuple):
    gain: float
    """The gradient times the step, which is twice the rise that it promises. It is NaN where there is no step."""
    share: float = 1.0
    """The share of the step to try first."""
    definite: bool = True
    """Whether the Hessian is negative definite."""


class Ascent(Protocol):
    """A position in the parameters, and the last step that was solved for there."""

    def solve(self) -> Step: ...

    def moves_visibly(self) -> bool:
        """Whether the step moves some row's predictor by `VISIBLE_MOVE`."""

    def advance(self, share: float, least_rise: float) -> bool:
        """Take that share of the step, if the log-likelihood then rises by as much, within its rounding."""

    def finish(self) -> None:
        """Take the whole step unchecked, since it is too short to be worth a pass over the rows."""


def climb(ascent: Ascent, n: float, enough: float = 0.0, scale: float = 1.0) -> Ending:
    """For a rough peak, a step that would gain less than `enough` is the last.

    `scale` multiplies the tolerances, for a quasi-likelihood whose size depends on the response's units.
    """
    negligible, no_gain = scale * negligible_gain(n), scale * min(_NO_GAIN, _NO_GAIN_PER_ROW * n)
    previous_gain, creeping, retreats = math.inf, 0, _MAX_RETREATS
    for _ in range(_MAX_STEPS):
        gain, share, definite = ascent.solve()
        if not math.isfinite(gain):
            break
        if gain < negligible and not definite:
            return "flat"
        # At a true peak the steps vanish with the gain. Towards a limit they keep their length.
        if enough <= gain < negligible and ascent.moves_visibly():
            creeping += 1
            if creeping == _CREEPING_STEPS:
                return "limit"
        elif definite and gain < max(enough, no_gain):
            ascent.finish()
            return "peak"
        elif 0.5 * previous_gain < gain < negligible:
            return "peak"
        previous_gain = gain
        for _ in range(min(_MAX_HALVINGS, retreats)):
            if ascent.advance(share, _SUFFICIENT_SHARE * share * gain):
                break
            share, retreats = 0.4 * share, retreats - 1
        else:
            return "peak" if gain < 1e3 * negligible else "lost"
    return "lost"


class _DenseAscent:
    def __init__(self, objective: Objective, start: Vector) -> None:
        self._objective, self._units, self._rounding = objective, objective.step_units, 0.0
        self._cholesky_step = _newton_step if start.size < _WIDE else _wide_newton_step
        self.point = objective.at(start)

    def solve(self) -> Step:
        point, units = self.point, self._units
        self.step, definite = self._cholesky_step(point.gradient, point.hessian)
        if not math.isfinite(point.value if definite else point.value + units @ abs(point.hessian) @ units):
            return Step(math.nan)
        if not definite:
            self.step, self.flattest = _uphill_step(point, units)
        self._gain, self._squared_length, share = _measure(point.gradient, point.theta, self.step, units)
        return Step(self._gain, share, definite)

    def moves_visibly(self) -> bool:
        could_move = self._squared_length * self._objective.n > VISIBLE_MOVE**2 / 4
        return could_move and self._objective.largest_move(self.step) > VISIBLE_MOVE

    def advance(self, share: float, least_rise: float) -> bool:
        point = self.point
        trial = self._objective.at(point.theta + (self.step if share == 1 else share * self.step))
        if trial.value < point.value and not self._rounding:
            self._rounding = self._objective.rounding(point.value)
        if rose := math.inf > trial.value >= point.value + least_rise - self._rounding:
            self.point = trial
        return rose

    def finish(self) -> None:
        theta, value, _, hessian = self.point
        self.point = Point(theta + self.step, value + self._gain / 2, 0 * self.step, hessian)


def maximise(objective: Given, start: Vector, enough: float = 0.0, scale: float = 1.0) -> Peak[Given]:
    """`enough` and `scale` are those of `climb`."""
    ascent = _DenseAscent(objective, start)
    ending = climb(ascent, objective.n, enough, scale)
    drift = ascent.step if ending == "limit" else ascent.flattest if ending == "flat" else None
    return Peak(objective, ascent.point, ending != "lost", drift)
