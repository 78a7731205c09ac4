"""Where to start a mixed model outside the normal family, so that it ends on its highest peak."""

import math
from functools import reduce

import numpy as np

from modelpick.arrays import Vector
from modelpick.families.family import Family
from modelpick.fitting.general.likelihood import Likelihood
from modelpick.fitting.general.peaks import counterpart, highest_peak, reaches_constant
from modelpick.fitting.mixed.integration import Effects, Integral, Integrator, deviation, effects_beside
from modelpick.fitting.mixed.starts import SAME_PEAK, higher, worth_further_starts
from modelpick.fitting.newton import Peak, negligible_gain
from modelpick.numerics.jets import second

RUNAWAY = 15.0  # a standard deviation of the effects from which Laplace's approximation has false peaks
_ROUGH_GAIN, _SCOUTING_GAIN = 1e-5, 1e-2  # at which a climb stops: towards a boundary, and in search of another peak
_FADING_STARTS = {"dispersion": math.log(0.1), "zero": -2.5}  # of a parameter that is 0 in the family within
_CLEAR_CURVATURE = 1.0  # in the log of a dispersion that is not on its way to 0


def _family(peak: Peak[Integral]) -> Family:
    return peak.likelihood.likelihood.family


class Climber:
    """A family is fitted after those on its boundary, which give it starts."""

    def __init__(self, integrator: Integrator, thorough: bool) -> None:
        self._thorough = thorough
        self._integrator, self._likelihood, self._structure = integrator, integrator.likelihood, integrator.structure
        self._peaks: dict[Family, Peak[Integral]] = {}
        self._plain: dict[Family, Peak[Likelihood]] = {}

    def plain(self, family: Family) -> Peak[Likelihood]:
        """Without random effects."""
        if family not in self._plain:
            self._plain[family] = highest_peak(self._likelihood.under(family))
        return self._plain[family]

    def peak(self, family: Family) -> Peak[Integral]:
        """Its likelihood is that of a smaller family if the maximum is on the boundary."""
        if family not in self._peaks:
            within = [self.peak(own.family) for own in family.restrictions if own.kind == "boundary"]
            self._peaks[family] = self._beyond(family, within) if within else self._from_plain(family)
        return self._peaks[family]

    def peak_near(self, coefficients: Vector, effects: Effects) -> Peak[Integral]:
        """From a regular peak of other columns."""
        family = self._likelihood.family
        peak = self._highest(self._integrator.climb(family, coefficients, effects, self._enough(family)))
        dispersion = self._likelihood.slices[0].stop  # if there is one, it follows the mean
        fading = (
            family.discrete and family.dispersion and peak.point.hessian[dispersion, dispersion] > -_CLEAR_CURVATURE
        )
        return peak if peak.regular and not fading else self.peak(family)

    def _enough(self, family: Family) -> float:
        """With a zero part, only the last tiny steps show whether a coefficient runs off."""
        return 0.0 if family.zero_part else 10 * negligible_gain(self._likelihood.n)

    def _from_plain(self, family: Family) -> Peak[Integral]:
        likelihood, coefficients = self._likelihood.under(family), self.plain(family).point.theta
        information = -sum(
            float(jet[second(0, 0)] @ likelihood.weights[start : start + jet.shape[1]])
            for start, jet in likelihood.jets(coefficients)
        )
        roots = self._structure.roots(max(information, 1e-6), widest=1.0)
        effects = self._integrator.first_effects(family, coefficients, roots)
        return self._highest(self._integrator.climb(family, coefficients, effects, self._enough(family)))

    def _highest(self, peak: Peak[Integral]) -> Peak[Integral]:
        """Of that peak and those that other covariances lead to."""
        integrator, roots, family = self._integrator, peak.likelihood.roots, _family(peak)
        if not worth_further_starts(peak, roots, self._structure.work, self._thorough):
            return peak
        lost = not peak.converged and self.plain(family).likelihood.family is family
        coefficients = self.plain(family).point.theta if lost else peak.point.theta[: -roots.size]
        for start in roots.further_starts():
            scout = integrator.rough(family, coefficients, Effects(start, integrator.no_modes), _SCOUTING_GAIN)
            promising = not peak.converged or scout.value > peak.value + _SCOUTING_GAIN / 10
            if promising and math.isfinite(scout.value) and deviation(scout) < RUNAWAY:
                rival = integrator.finished(scout, self._enough(family))
                peak = higher(peak, rival) if deviation(rival) < RUNAWAY else peak
        return peak

    def _from_smaller(self, family: Family, smaller: Peak[Integral]) -> Vector:
        source, likelihood, pieces = smaller.likelihood.likelihood, self._likelihood.under(family), []
        for parameter, (regressors, offset) in zip(family.parameters, likelihood.blocks, strict=True):
            if found := counterpart(parameter, source.family):
                pieces.append(smaller.point.theta[source.slices[found[0]]])
            else:
                target = _FADING_STARTS[parameter.part] - (0.0 if offset is None else offset)
                pieces.append(regressors.sums(likelihood.weights * target, 0) / likelihood.n)
        return np.concatenate(pieces)

    def _beyond(self, family: Family, within: list[Peak[Integral]]) -> Peak[Integral]:
        """The peak of a family, given those on its boundary."""
        integrator, within = self._integrator, list({id(peak): peak for peak in within}.values())
        starts = [(self._from_smaller(family, peak), effects_beside(self._structure, peak)) for peak in within]
        if family.several_peaks and self.plain(family).likelihood.family is family:
            starts.append((self.plain(family).point.theta, starts[0][1]))
        best = reduce(higher, (integrator.rough(family, *start, _ROUGH_GAIN) for start in starts))
        best = self._highest(integrator.finished(best, _ROUGH_GAIN))
        if family.zero_part and not reaches_constant(
            self._likelihood.parts["zero"].regressors, self._likelihood.weights
        ):
            within = [peak for peak in within if _family(peak).zero_part]  # this zero part cannot fade out
        for peak in within:
            best = best if best.value > peak.value + SAME_PEAK else peak
        return integrator.finished(best, self._enough(family)) if _family(best) is family else best
