"""Where to start Newton's method, so that it finds the highest peak, on the boundary if that is where it lies."""

import math

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.families.family import EXTRA, MEAN, VALUE, Family, Y
from modelpick.fitting.likelihood import Likelihood
from modelpick.fitting.newton import Peak, maximise

_PILOT_ROWS = 4000
_CLEAR_MARGIN = 10.0  # in log-likelihood, far beyond what chance gives a boundary parameter


def project(basis: Matrix, weights: Vector, target: Vector) -> Vector:
    """Least squares on a basis that is nearly orthogonal, or was before some rows were left out."""
    weighted = basis * weights
    gram = weighted @ basis.T
    return np.asarray(np.linalg.lstsq(gram, weighted @ target, rcond=1e-12)[0], np.float64)


def project_exactly(basis: Matrix, weights: Vector, target: Vector) -> Vector:
    """The same on an orthonormal basis; the second pass recovers what a large mean rounds away."""
    total = weights.sum()
    rough = basis @ (weights * target) / total
    coefficients: Vector = rough + basis @ (weights * (target - rough @ basis)) / total
    return coefficients


def highest_peak(likelihood: Likelihood, hint: Vector | None = None) -> Peak:
    """The peak's likelihood is that of a smaller family when the maximum lies on the boundary."""
    family, rows = likelihood.family, likelihood.weights.size
    if family.least_squares and likelihood.observed[EXTRA].all():
        return Peak(likelihood, likelihood.at(_Climber(likelihood, whole=True).first_guess(family)), True)
    if hint is None and rows >= 5 * max(_PILOT_ROWS, 40 * likelihood.size):
        hint = _pilot(likelihood)
    if hint is not None and (peak := maximise(likelihood, hint)).regular:
        return peak
    return _Climber(likelihood).peak(family)


def _pilot(likelihood: Likelihood) -> Vector | None:
    """The peak of a small share of the rows, if it is clear enough to lead to the peak of all."""
    count = max(_PILOT_ROWS, 40 * likelihood.size)
    rows = np.sort(np.random.default_rng(0).integers(likelihood.weights.size, size=count))
    weights = likelihood.weights[rows]
    climber = _Climber(likelihood.at_rows(rows, weights / weights.mean()))
    peak = climber.peak(likelihood.family)
    clear = peak.regular and peak.likelihood.family is likelihood.family and not climber.doubtful
    return peak.point.theta if clear else None


def reaches_constant(basis: Matrix, weights: Vector) -> bool:
    """Whether a zero part has an intercept, so that it can fade out in every row."""
    return bool(abs(project(basis, weights, np.ones(weights.size)) @ basis - 1).max() < 1e-6)


class _Climber:
    """Fits a family after the simpler ones within it, which give it starts and are its boundary."""

    def __init__(self, likelihood: Likelihood, whole: bool = False) -> None:
        self.likelihood = likelihood
        self.project = project_exactly if whole else project
        self.means = len(likelihood.mean_basis)
        self.peaks: dict[Family, Peak] = {}
        self.doubtful = False
        """Whether the last family's peak had a close rival."""

    def peak(self, family: Family) -> Peak:
        if family not in self.peaks:
            likelihood = self.likelihood.under(family)
            edges = [self.peak(family.at_zero_dispersion)] if family.at_zero_dispersion else []
            if (
                family.zero_part == "inflation"
                and family.count_part
                and reaches_constant(likelihood.zero_basis, likelihood.weights)
            ):
                edges.append(self.peak(family.count_part))
            climbs = [maximise(likelihood, start) for start in self._starts(family)]
            best = _highest(climbs)
            rivals = edges + [climb for climb in climbs if climb.value < best.value - 1e-4]
            self.doubtful = any(rival.value > best.value - _CLEAR_MARGIN for rival in rivals)
            if family.zero_part == "inflation" and (self.doubtful or not best.regular):
                best = _highest([best, *(maximise(likelihood, start) for start in self._edge_starts(family))])
            # An edge comes first, so it wins a tie.
            self.peaks[family] = _highest([*reversed(edges), best])
        return self.peaks[family]

    def first_guess(self, family: Family) -> Vector:
        likelihood = self.likelihood
        guesses = likelihood.guesses()
        mean = self.project(likelihood.mean_basis, likelihood.weights, guesses)
        if not family.dispersion:
            return mean
        spread = math.sqrt(likelihood.weights @ (guesses - mean @ likelihood.mean_basis) ** 2 / likelihood.n)
        return np.append(mean, family.first_dispersion(max(spread, 1e-150), likelihood.observed[Y]))

    def _count_part(self, family: Family, source: Peak) -> Vector:
        """The source's mean, with its dispersion if it has one, in the layout of `family`."""
        theta = source.point.theta
        if not family.dispersion:
            return theta[: self.means]
        if source.likelihood.family.dispersion:
            return theta[: self.means + 1]
        return np.append(theta[: self.means], self.first_guess(family)[-1])

    def _zero_part(self, logits: Vector | float) -> Vector:
        likelihood = self.likelihood
        return project(likelihood.zero_basis, likelihood.weights, logits - likelihood.offsets[1])

    def _starts(self, family: Family) -> list[Vector]:
        likelihood = self.likelihood
        if family.count_part is None:
            simpler = family.at_zero_dispersion
            return [self._count_part(family, self.peak(simpler)) if simpler else self.first_guess(family)]
        starts = []
        if family.at_zero_dispersion:
            simpler_peak = self.peak(family.at_zero_dispersion)
            if simpler_peak.likelihood.family.zero_part and (simpler_peak.regular or family.zero_part == "hurdle"):
                zero = simpler_peak.point.theta[self.means :]
                starts.append(np.append(self._count_part(family, simpler_peak), zero))
        is_zero = likelihood.observed[Y] == 0
        if family.zero_part == "hurdle":
            return starts or [np.append(self.first_guess(family), self._zero_part(np.where(is_zero, -1.5, 1.5)))]
        plain = self.peak(family.count_part)
        counts = self._count_part(family, plain)
        # Few structural zeros, evenly spread; and as many as the zeros allow, with the mean taken from the rest.
        starts.append(np.append(counts, self._zero_part(-2.0)))
        positive_mean = project(likelihood.mean_basis, likelihood.weights * ~is_zero, likelihood.guesses())
        starts.append(
            np.concatenate([positive_mean, counts[self.means :], self._zero_part(np.where(is_zero, 1.5, -2.5))])
        )
        return starts

    def _edge_starts(self, family: Family) -> list[Vector]:
        """Starts with structural zeros at one end of the zero part's regressors only, where other peaks hide."""
        likelihood = self.likelihood
        if family.count_part is None or len(likelihood.zero_basis) < 2:
            return []
        plain = self.peak(family.count_part)
        basis, weights = likelihood.zero_basis, likelihood.weights
        # Each row's slope of the log-likelihood as inflation starts from nothing.
        chances = np.exp(plain.likelihood.outputs(plain.point.theta)[VALUE])
        pull = np.where(likelihood.observed[Y] == 0, 1 / np.maximum(chances, 1e-3), 0.0) - 1
        directions = [project(basis, weights, pull) @ basis, plain.likelihood.predictors(plain.point.theta)[MEAN]]
        starts = []
        for direction in directions:
            centred = direction - weights @ direction / likelihood.n
            if (spread := math.sqrt(weights @ centred**2 / likelihood.n)) > 1e-8:
                for slope in (3.0, -3.0):
                    zero = self._zero_part(slope * centred / spread - 6.0)
                    starts.append(np.append(self._count_part(family, plain), zero))
        return starts


def _highest(peaks: list[Peak]) -> Peak:
    """The first of the highest, within rounding."""
    values = [peak.value if math.isfinite(peak.value) else -math.inf for peak in peaks]
    enough = max(values) - 1e-8 * max(1.0, peaks[0].likelihood.n / 1000)
    return next(peak for peak, value in zip(peaks, values, strict=True) if value >= enough)
