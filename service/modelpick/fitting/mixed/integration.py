"""Climbs of a marginal likelihood outside the normal family, by a rule of integration that is accurate enough."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.budget import reserve_cells
from modelpick.families.family import Family
from modelpick.fitting.general.likelihood import Likelihood
from modelpick.fitting.mixed.group_integrals import Run
from modelpick.fitting.mixed.laplace import Laplace
from modelpick.fitting.mixed.quadrature import GroupedDesign, Quadrature
from modelpick.fitting.mixed.roots import Roots
from modelpick.fitting.mixed.structure import Structure
from modelpick.fitting.newton import Peak, maximise
from modelpick.numerics.jets import first

Integral: TypeAlias = Laplace | Quadrature

_POINTS = (5, 9, 13, 19, 29, 45, 69, 105, 161, 245, 375, 561, 841, 1261)
_WIDE_POINTS = 105  # the shortest rule that reaches far into the tails
_ACCURACY = 5e-5  # of the log-likelihood, as judged by a finer rule; half of what is promised
_SAME_ACCURACY = 1.03  # an effect that is up to this many times as wide needs no more points
_SAME_MODES = 1e-3  # with a zero part, any larger change of that width may raise a second mode
_LAPLACE_GAIN = 1.0  # at which a climb stops that only leads to a finer rule
_LAPLACE_MISLEADS = 5.0  # a standard deviation beyond which its peak is no start
_FIXED_POINT_STEPS = 2


class Effects(NamedTuple):
    """Where a climb starts: at the scale of `roots`, with those modes."""

    roots: Roots
    modes: Vector


def deviation(peak: Peak[Integral]) -> float:
    """About the widest standard deviation of an effect, in standard units."""
    roots = peak.likelihood.roots
    return float(abs(roots.root(peak.point.theta[-roots.size :])).max())


def _rescaled(structure: Structure, modes: Vector, root: Matrix, roots: Roots) -> Effects:
    """The same effects as `modes` give under `root`."""
    if structure.scalar:
        return Effects(roots, modes * (root[0, 0] / roots.scale[0, 0]))
    change, spans = np.linalg.solve(roots.scale, root), structure.layout.spans
    pieces = [change[own, own] @ modes[stretch].reshape(own.stop - own.start, -1) for own, stretch in spans]
    return Effects(roots, np.concatenate(pieces, axis=None))


def effects_beside(structure: Structure, peak: Peak[Integral]) -> Effects:
    """Those of a peak, but never so near 0 that a climb could stay there."""
    objective, theta = peak.likelihood, peak.point.theta
    root = objective.roots.root(theta[-objective.roots.size :])
    return _rescaled(structure, objective.modes(theta), root, objective.roots.around(root))


class Integrator:
    """For one set of columns and one response. Without `points` a scalar effect gets as many as it needs."""

    def __init__(self, likelihood: Likelihood, structure: Structure, runs: Sequence[Run], points: int | None) -> None:
        self.likelihood, self.structure, self._runs = likelihood, structure, runs
        self._adaptive, self._points, self._reserved = structure.scalar and points is None, points or 1, 0
        self._accurate_to: dict[tuple[Family, int], float] = {}
        """For a family and a number of points, the widest effect at which they were found to be enough."""
        self._designs: dict[Family, GroupedDesign] = {}
        self.no_modes = np.zeros(sum(grouping.levels * grouping.width for grouping in structure.groupings))

    def follow(self, other: "Integrator") -> None:
        """Start from what was learned about the points on other columns."""
        self._points, self._accurate_to = other._points, dict(other._accurate_to)

    def _reserve(self, points: int) -> None:
        if points > self._reserved:
            jet, sums = first(len(self.likelihood.blocks)), 4 * (self.likelihood.size + 3)
            cells = max(jet * run.z.size + sums * run.reach.size for run in self._runs)
            reserve_cells((points + 3 * (not self._reserved) - self._reserved) * cells, "the quadrature")
            self._reserved = points

    def _objective(self, family: Family, effects: Effects) -> Integral:
        structure, likelihood = self.structure, self.likelihood.under(family)
        if not structure.scalar:
            return Laplace(likelihood, structure.layout, structure.z, *effects)
        if family not in self._designs:
            self._designs[family] = GroupedDesign(likelihood, self._runs)
        self._reserve(self._points)
        return Quadrature(self._designs[family], structure.groupings[0].codes, self._points, *effects)

    def first_effects(self, family: Family, coefficients: Vector, roots: Roots) -> Effects:
        """By the fixed-point iteration, with the coefficients held."""
        effects = Effects(roots, self.no_modes)
        for _ in range(_FIXED_POINT_STEPS):
            objective, theta = self._objective(family, effects), np.append(coefficients, roots.start)
            if (moments := objective.moments(theta)) is None:
                break
            scale = effects.roots.scale
            effects = _rescaled(self.structure, objective.modes(theta), scale, effects.roots.improved(*moments))
        return effects

    def rough(self, family: Family, coefficients: Vector, effects: Effects, enough: float) -> Peak[Integral]:
        """By the rule in use, and with no check of the Hessian."""
        return maximise(self._objective(family, effects), np.append(coefficients, effects.roots.start), enough)

    def climb(self, family: Family, coefficients: Vector, effects: Effects, enough: float) -> Peak[Integral]:
        objective, start = self._objective(family, effects), np.append(coefficients, effects.roots.start)
        if not (self._adaptive and self._points == 1):
            return self._accurate(self._well_scaled(objective.climb(start, enough), enough), enough)
        peak = objective.climb(start, _LAPLACE_GAIN)
        misled = not peak.converged or deviation(peak) > _LAPLACE_MISLEADS
        return self._accurate(Peak(objective, objective.at(start), False) if misled else peak, enough)

    def finished(self, peak: Peak[Integral], enough: float) -> Peak[Integral]:
        return self._accurate(self._well_scaled(peak.likelihood.climb(peak.point.theta, enough), enough), enough)

    def _well_scaled(self, peak: Peak[Integral], enough: float) -> Peak[Integral]:
        """Only a differenced Hessian minds that the parameters have left their scale."""
        objective, theta = peak.likelihood, peak.point.theta
        if self.structure.scalar or not math.isfinite(peak.value) or not objective.roots.outgrown(theta):
            return peak
        effects, coefficients = effects_beside(self.structure, peak), theta[: objective.likelihood.size]
        return self._objective(objective.likelihood.family, effects).climb(
            np.append(coefficients, effects.roots.start), enough
        )

    def _accurate(self, peak: Peak[Integral], enough: float) -> Peak[Integral]:
        """Climb on with more points until a finer rule agrees with the one in use."""
        while self._adaptive and math.isfinite(peak.value):
            objective, theta, family = peak.likelihood, peak.point.theta, peak.likelihood.likelihood.family
            assert isinstance(objective, Quadrature)
            known = self._accurate_to.get((family, objective.points), 0.0)
            same = abs(deviation(peak) - known) < _SAME_MODES * known
            if same or (not family.zero_part and deviation(peak) < _SAME_ACCURACY * known):
                break
            finer, accurate = self._enough_points(objective, theta)
            if accurate:
                self._accurate_to[family, finer.points] = deviation(peak)
            if finer is objective:
                return peak if accurate else Peak(objective, peak.point, False)
            peak = finer.climb(theta, enough)
        return peak

    def _enough_points(self, objective: Quadrature, theta: Vector) -> tuple[Quadrature, bool]:
        """A zero part can give an effect a second mode, far from the first. Only a wide rule can judge that."""
        least_judge = _WIDE_POINTS if objective.likelihood.family.zero_part else 0
        judged: dict[int, Vector] = {}
        for points, finer in pairwise(_POINTS):
            if max(self._points, objective.points) <= points:
                self._points, judge = points, max(finer, least_judge)
                self._reserve(judge)
                objective = objective.with_points(points, theta)
                if math.isfinite(objective.at(theta).value):
                    if judge not in judged:
                        judged[judge] = objective.integrals(theta, judge)
                    if abs(judged[judge] - objective.by_group[0]).sum() < _ACCURACY:
                        return objective, True
        return objective, False
