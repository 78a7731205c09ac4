"""A normal linear mixed model's likelihood, or its restricted likelihood, as a function of the covariance alone."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.fitting.mixed.marginal import Marginal, lower_factor
from modelpick.fitting.mixed.roots import Roots
from modelpick.fitting.mixed.secant import SecantObjective
from modelpick.fitting.mixed.starts import higher, worth_further_starts
from modelpick.fitting.newton import ROUNDING, Peak, negligible_gain
from modelpick.fitting.objective import Point
from modelpick.numerics.factorise import inverse_of_lower

_FIXED_POINT_STEPS = 40
NO_RESIDUAL = 1e9  # an effect's standard deviation, in residual ones, from which they count as 0
_SETTLED = 0.2  # the change in the log of a scale at which Newton's method takes over
_SAME_BASIN = 0.7  # the same distance, between starts that lead to one peak
_RIVAL = 0.05  # in log-likelihood: a start that is this near the peak's height may be beside another
_LARGE_WORK = 20_000  # of one evaluation, in rows, from which each is worth sparing
_ENOUGH_IF_LARGE = 1e-6  # in log-likelihood


class Regression(NamedTuple):
    """Generalised least squares at one covariance."""

    lower: Matrix
    """The Cholesky factor of the regressors' and the response's products."""
    whitened: Matrix
    """Combinations of the lines of `gram_slopes` that are orthonormal under V^-1: the regressors', and the residual."""


@dataclass(frozen=True)
class NormalProblem:
    marginal: Marginal
    combinations: Matrix
    """Of the marginal's columns: this model's regressors, and then its response."""
    n: float
    restricted: bool = False

    @property
    def freedom(self) -> float:
        """What the residual sum of squares is divided by."""
        return self.n - self.restricted * (len(self.combinations) - 1)

    def regression(self, root: Matrix) -> Regression:
        products = self.marginal.at(root)
        coordinates = self.combinations @ products.lower
        lower = lower_factor(coordinates.copy())
        return Regression(lower, inverse_of_lower(lower) @ coordinates @ products.whitening)

    def parts(self, root: Matrix) -> tuple[float, Matrix, Matrix]:
        """-2 times the value, and the derivatives in R of its log-determinants and of its sum of squares' term."""
        products, (lower, whitened), freedom = self.marginal.at(root), self.regression(root), self.freedom
        log_pivots = np.log(lower.diagonal())
        deviance = products.log_determinant + freedom * (2 * log_pivots[-1] + math.log(2 * math.pi * math.e / freedom))
        of_determinants = products.log_determinant_slopes
        if self.restricted:
            deviance += 2 * log_pivots[:-1].sum()
            of_determinants = of_determinants + (products.gram_slopes * (whitened[:-1].T @ whitened[:-1])).sum(
                axis=(2, 3)
            )
        return deviance, of_determinants, freedom * (products.gram_slopes @ whitened[-1] @ whitened[-1])

    def start(self, roots: Roots) -> Roots:
        """A few steps of the fixed-point iteration bring a scale that is far off to within a few per cent."""
        for _ in range(_FIXED_POINT_STEPS):
            deviance, of_determinants, of_squares = self.parts(roots.scale)
            if not math.isfinite(deviance):
                break
            improved = roots.improved(-roots.scale.T @ of_squares, roots.scale.T @ of_determinants)
            if roots.distance(improved) < _SETTLED or not abs(improved.scale).max() < NO_RESIDUAL:
                break
            roots = improved
        return roots

    def _climb(self, profile: "Profile", start: Vector, enough: float) -> Peak["Profile"]:
        peak = profile.climb(start, enough)
        if not (math.isfinite(peak.value) and profile.roots.outgrown(peak.point.theta)):
            return peak
        roots = profile.roots.around(profile.roots.root(peak.point.theta))
        return Profile(self, roots).climb(roots.start, enough)

    def peak(self, roots: Roots, start: Vector, thorough: bool = True) -> Peak["Profile"]:
        large = self.marginal.layout.work > _LARGE_WORK
        enough = max(negligible_gain(self.n), _ENOUGH_IF_LARGE * large)
        peak = self._climb(Profile(self, roots, large and not self.restricted), start, enough)
        roots = peak.likelihood.roots
        if not worth_further_starts(peak, roots, self.marginal.layout.work, thorough):
            return peak
        # The fixed-point iteration is cheap, and brings most starts back to where one has been.
        tried = [roots]
        for far in roots.further_starts():
            near = self.start(far)
            if peak.converged and min(near.distance(other) for other in tried) < _SAME_BASIN:
                if not self.parts(far.scale)[0] / -2 > peak.value - _RIVAL:
                    continue
                near = far
            tried.append(near)
            peak = higher(peak, self._climb(Profile(self, near), near.start, enough))
        return peak


class Profile(SecantObjective):
    """The coefficients and the residual variance are at their best for each covariance, which is relative to it."""

    def __init__(self, problem: NormalProblem, roots: Roots, scoring: bool = False) -> None:
        """With `scoring`, the climb starts at the scale of `roots` with a Hessian that costs no evaluation."""
        super().__init__(roots, problem.n, np.ones(roots.size))
        self.problem, self._scoring = problem, scoring

    def fresh(self, theta: Vector, value: float, gradient: Vector) -> Point:
        """The information that balanced, separate groups would have, if their effects shrank as these do."""
        if not self._scoring:
            return super().fresh(theta, value, gradient)
        self._scoring, roots, marginal = False, self.roots, self.problem.marginal
        freedoms = roots.scale.T @ marginal.at(roots.scale).log_determinant_slopes / 2
        images = roots.within_blocks(freedoms / np.sqrt(np.diff(marginal.layout.edges))) @ roots.entries
        coupling = 2 * roots.entries.reshape(roots.size, -1) @ freedoms.ravel()  # with the residual variance
        information = 2 * np.einsum("aij,bji->ab", images, images) - np.outer(coupling, coupling) / (2 * self.n)
        return Point(theta, value, gradient, -information)

    def slope(self, theta: Vector) -> tuple[float, Vector]:
        deviance, of_determinants, of_squares = self.problem.parts(self.roots.root(theta))
        return -deviance / 2, self.roots.gradient(of_determinants + of_squares) / -2

    def rounding(self, value: float) -> float:
        return 10 * ROUNDING * (abs(value) + self.n)
