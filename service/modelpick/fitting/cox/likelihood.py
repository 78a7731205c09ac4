"""Cox's partial likelihood."""

from dataclasses import dataclass, field

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.budget import scratch
from modelpick.fitting.cox.cohort import Cohort
from modelpick.fitting.cox.risks import Risks
from modelpick.fitting.newton import ROUNDING, SAME_POINT
from modelpick.fitting.objective import LikelihoodKind, Point, Terms
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.numerics.columns import Runs


@dataclass(frozen=True)
class PartialLikelihood:
    """An `Objective`."""

    cohort: Cohort
    regressors: Regressors
    offset: Vector | None = None
    _last_pass: list[tuple[Vector, Risks]] = field(default_factory=list, init=False)

    @property
    def kind(self) -> LikelihoodKind:
        return "partial"

    @property
    def n(self) -> float:
        return self.cohort.weighting.n

    @property
    def step_units(self) -> Vector:
        return np.ones(self.regressors.size)

    def rounding(self, value: float) -> float:
        return ROUNDING * (abs(value) + self.n)

    def combination(self, theta: Vector) -> Vector:
        """Of the regressors. It is 0 in a row that is never at risk, where it has no bearing on the likelihood."""
        values = np.zeros(self.regressors.length)
        Runs(values.size).each(lambda start, stop: self.regressors.add_to(values[start:stop], theta, start))
        values[self.cohort.never_at_risk] = 0.0
        return values

    def largest_move(self, step: Vector) -> float:
        return float(abs(self.combination(step)).max())

    def risks(self, theta: Vector) -> Risks:
        """At a peak, those that Newton's method found there last, since its final step is too short to change them."""
        if self._last_pass and (abs(theta - self._last_pass[0][0]) < SAME_POINT).all():
            return self._last_pass[0][1]
        predictor = self.combination(theta)
        if self.offset is not None:
            predictor += self.offset
        return Risks(self.cohort, self.regressors, predictor)

    def at(self, theta: Vector) -> Point:
        self._last_pass.clear()
        with scratch():
            risks = self.risks(theta)
            gradient, information = risks.score_and_information()
        self._last_pass.append((theta, risks))
        return Point(theta, risks.log_likelihood, gradient, -information)

    def terms(self, theta: Vector, whitening: Matrix) -> Terms:
        return self.risks(theta).terms(whitening)
