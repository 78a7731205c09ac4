"""Where to start Newton's method, so that it finds the highest peak, on the boundary if that is where it lies."""

import math

import numpy as np
from scipy.linalg import lapack

from modelpick.arrays import Matrix, Vector
from modelpick.families.family import Family, Parameter, Part, Restriction, Rough, Start
from modelpick.fitting.general.likelihood import Block, Likelihood
from modelpick.fitting.newton import Peak, maximise, negligible_gain
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.numerics.factorise import inverse_of_lower, row_blocks
from modelpick.numerics.jets import VALUE

_PILOT_ROWS = 4000
_REHEARSAL = 10  # a fit to one row in this many saves a pass over all
_STRETCH = 128  # rows that are read together
_ROUGH_GAIN = 3.0  # in log-likelihood: a step that gains no more ends well within the noise of a sample
_FRUITLESS_STARTS = 6
_CLEAR_MARGIN = 10.0  # in log-likelihood, far beyond what chance gives a boundary parameter
_SAME_PEAK = 1e-4  # in log-likelihood
_SINGULAR = 1e-12  # of the largest eigenvalue of a Gram matrix
_WELL_CONDITIONED = 1e-4  # its least pivot, as a share of its largest entry
_IN_SPAN = 1e-6
_WIDE = 200  # regressors
_DOMINANT = 0.8  # a leverage at which one row all but sets a coefficient


def _solver(regressors: Regressors, weights: Vector) -> Matrix:
    """For least squares on a basis that is nearly orthogonal, or was before some rows were left out."""
    if regressors.size > _WIDE:  # where the products are dear, one vector first shows whether they are the identity
        probe = np.sin(np.arange(1.0, regressors.size + 1))
        if np.allclose(
            regressors.sums(weights * fitted_values(regressors, probe, weights.size), 0) / weights.sum(), probe
        ):
            return np.asarray(np.eye(regressors.size) / weights.sum())
    gram = regressors.products(regressors, weights, 0)
    if regressors.size < 2:
        return np.divide(1, gram, out=np.zeros_like(gram), where=gram > 0)
    lower, failed = lapack.dpotrf(gram, lower=1)
    if failed or np.diag(lower).min() ** 2 < _WELL_CONDITIONED * gram.diagonal().max():
        return np.asarray(np.linalg.pinv(gram, _SINGULAR, hermitian=True))
    root = inverse_of_lower(lower)
    return root.T @ root


def fitted_values(regressors: Regressors, coefficients: Vector, rows: int) -> Vector:
    values = np.zeros(rows)
    regressors.add_to(values, coefficients, 0)
    return values


def project_exactly(regressors: Regressors, weights: Vector, target: Vector) -> Vector:
    """On an orthonormal basis; the second pass recovers what a large mean rounds away."""
    total = weights.sum()
    rough = regressors.sums(weights * target, 0) / total
    left = target - fitted_values(regressors, rough, target.size)
    return np.asarray(rough + regressors.sums(weights * left, 0) / total)


def reaches_constant(regressors: Regressors, weights: Vector) -> bool:
    """Whether a part has an intercept, so that it can fade out in every row."""
    coefficients = _solver(regressors, weights) @ regressors.sums(weights, 0)
    return bool(abs(fitted_values(regressors, coefficients, weights.size) - 1).max() < _IN_SPAN)


def counterpart(parameter: Parameter, family: Family) -> tuple[int, float] | None:
    """The same parameter in a related family, and what turns its predictor there into this one's."""
    for place, other in enumerate(family.parameters):
        if other.part == parameter.part and (other.name == parameter.name or other.part != "constant"):
            return place, parameter.power / other.power
    return None


def highest_peak(likelihood: Likelihood, hint: Vector | None = None) -> Peak[Likelihood]:
    """The peak's likelihood is that of a smaller family when the maximum lies on the boundary."""
    if hint is None and likelihood.weights.size >= 5 * max(_PILOT_ROWS, 40 * likelihood.size) and not likelihood.coded:
        hint = _pilot(likelihood)
    if hint is not None and (peak := maximise(likelihood, hint, scale=likelihood.scale)).regular:
        return peak
    return _Climber(likelihood).peak(likelihood.family)


def _share(likelihood: Likelihood, count: int, stretch: int) -> Likelihood:
    starts = np.sort(np.random.default_rng(0).integers(likelihood.weights.size - stretch + 1, size=count // stretch))
    rows = np.add.outer(starts, np.arange(stretch)).ravel()
    weights = likelihood.weights[rows]
    return likelihood.at_rows(rows, weights / weights.mean())


def _clear_peak(likelihood: Likelihood) -> Vector | None:
    climber = _Climber(likelihood)
    peak = climber.peak(likelihood.family)
    clear = peak.regular and peak.likelihood.family is likelihood.family and not climber.doubtful
    return peak.point.theta if clear else None


def _pilot(likelihood: Likelihood) -> Vector | None:
    """The peak of a small share of the rows, if it is clear enough to lead to the peak of all."""
    count, larger = max(_PILOT_ROWS, 40 * likelihood.size), likelihood.weights.size // _REHEARSAL
    theta = _clear_peak(_share(likelihood, count, 1))
    if larger < 5 * count:
        return theta
    if theta is None:  # as when events are rare
        return _clear_peak(_share(likelihood, larger, 1))
    nearer = maximise(_share(likelihood, larger, _STRETCH), theta, _ROUGH_GAIN * likelihood.scale)
    return nearer.point.theta if nearer.regular else theta


class _Climber:
    """Fits a family after the simpler ones within it, which give it starts and are its boundary. It is a `Climb`."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.y, self.weights = likelihood, likelihood.observations.y, likelihood.weights
        self.doubtful = False
        """Whether the last family's peak had a close rival."""
        self._peaks: dict[Family, Peak[Likelihood]] = {}
        self._solvers: dict[Part, Matrix] = {}

    def peak(self, family: Family) -> Peak[Likelihood]:
        if family not in self._peaks:
            likelihood, limits = (
                self.likelihood.under(family),
                [r for r in family.restrictions if self._is_edge(family, r)],
            )
            edges = [self.peak(limit.family) for limit in limits]
            simpler = next((limit.family for limit in limits if limit.kind == "boundary"), None)
            climbs = self._climb(likelihood, family.starts(self) if family.starts else [Start(simpler)])
            best = _highest(climbs)
            rivals = edges + [climb for climb in climbs if climb.value < best.value - _SAME_PEAK]
            doubtful = any(rival.value > best.value - _CLEAR_MARGIN for rival in rivals)
            if family.further_starts:
                starts = family.further_starts(
                    self, likelihood.predictors(best.point.theta), doubtful or not best.regular
                )
                best = _highest([best, *self._climb(likelihood, starts)])
            best = _highest([best, *(peak for peak in self._climb_around_outliers(likelihood, best) if peak.regular)])
            if not math.isfinite(best.value):  # the guesses' regression left the family's range
                level = float(np.average(self.guesses(family), weights=self.weights))
                best = self._climb(likelihood, [Start(None, {"mean": level})])[0]
            # An edge comes first, so it wins a tie.
            self._peaks[family], self.doubtful = _highest([*reversed(edges), best]), doubtful
        return self._peaks[family]

    def _is_edge(self, family: Family, restriction: Restriction) -> bool:
        smaller, seen, parts = restriction.family, self.likelihood.observations, self.likelihood.parts
        if restriction.kind == "tail":
            plain = parts["mean"].offset is None and parts["dispersion"].regressors.size == 1
            return plain and seen.entry is not None and bool((seen.entry > 0).all())
        fading: set[Part] = family.index.keys() - smaller.index.keys()
        return (
            restriction.kind == "boundary"
            and (smaller.support is family.support or bool(smaller.support.holds(seen.y).all()))
            and all(reaches_constant(parts[part].regressors, self.weights) for part in fading)
        )

    def _climb(self, likelihood: Likelihood, starts: list[Start]) -> list[Peak[Likelihood]]:
        """Where no start leads to a peak, a few are enough to show it."""
        peaks: list[Peak[Likelihood]] = []
        for start in starts:
            peaks.append(maximise(likelihood, self._theta(likelihood, start), scale=likelihood.scale))
            if len(peaks) == _FRUITLESS_STARTS and not any(peak.converged for peak in peaks):
                break
        return peaks

    def _climb_around_outliers(self, likelihood: Likelihood, best: Peak[Likelihood]) -> list[Peak[Likelihood]]:
        """A row far out in a dispersion's regressors makes peaks where the slope suits it alone, or the rest."""
        regressors = likelihood.parts["dispersion"].regressors if likelihood.family.dispersion else None
        if regressors is None or regressors.size < 2 or not best.converged:
            return []
        leverages = np.concatenate([regressors.squares(*run) for run in row_blocks(self.y.size, _PILOT_ROWS)])
        outlying = leverages * self.weights > _DOMINANT * likelihood.n
        if not likelihood.size < (others := np.flatnonzero(~outlying)).size < self.y.size:
            return []
        predictors = likelihood.predictors(best.point.theta)
        usual = np.median(predictors[likelihood.family.index["dispersion"]])
        starts = [Start(None, {"mean": predictors[0], "dispersion": usual + shift * outlying}) for shift in (-3, 3)]
        without = maximise(likelihood.at_rows(others, self.weights[others]), best.point.theta)
        return [*self._climb(likelihood, starts), maximise(likelihood, without.point.theta)]

    def _theta(self, likelihood: Likelihood, start: Start) -> Vector:
        family, pieces, rough = likelihood.family, [], None
        source = self.peak(start.like) if start.like else None
        for parameter, block in zip(family.parameters, likelihood.blocks, strict=True):
            target = start.predictors.get(parameter.part)
            if target is None and source and (found := counterpart(parameter, source.likelihood.family)):
                pieces.append(found[1] * source.point.theta[source.likelihood.slices[found[0]]])
                continue
            if target is None and parameter.part == "mean" and not parameter.start:
                target = self.guesses(family)
            elif target is None:
                rough = rough or self._rough(family)
                target = parameter.start(rough) if parameter.start else parameter.power * math.log(rough.spread)
            pieces.append(self._project(parameter.part, block, target))
        return np.concatenate(pieces)

    def _project(self, part: Part, block: Block, target: float | Vector) -> Vector:
        if part not in self._solvers:
            self._solvers[part] = _solver(block.regressors, self.weights)
        less_offset = target if block.offset is None else target - block.offset
        return self._solvers[part] @ block.regressors.sums(self.weights * less_offset, 0)

    def _rough(self, family: Family) -> Rough:
        guesses = self.guesses(family)
        spread = math.sqrt(self.weights @ (guesses - self.smoothed("mean", guesses)) ** 2 / self.likelihood.n)
        return Rough(self.y, self.weights, max(spread, 1e-150))

    def guesses(self, family: Family) -> Vector:
        return family.guess(self.y, self.likelihood.observations.extra)

    def width(self, part: Part) -> int:
        return self.likelihood.parts[part].regressors.size

    def smoothed(self, part: Part, values: Vector, weights: Vector | None = None, offset: bool = True) -> Vector:
        regressors, known = self.likelihood.parts[part]
        shift = known if offset and known is not None else 0.0
        if weights is None:
            coefficients = self._project(part, Block(regressors), values - shift)
        else:
            coefficients = _solver(regressors, weights) @ regressors.sums(weights * (values - shift), 0)
        return fitted_values(regressors, coefficients, values.size) + shift

    def reached(self, family: Family) -> tuple[Family, bool]:
        return self.peak(family).likelihood.family, self.peak(family).regular

    def fitted(self, family: Family) -> tuple[Matrix, Vector]:
        likelihood, theta = self.peak(family).likelihood, self.peak(family).point.theta
        return likelihood.predictors(theta), np.concatenate([jet[VALUE] for _, jet in likelihood.jets(theta)])


def _highest(peaks: list[Peak[Likelihood]]) -> Peak[Likelihood]:
    """The first of the highest, within rounding."""
    if peaks[0].likelihood.family.spikes:
        peaks = [peak for peak in peaks if peak.converged] or peaks
    values = [peak.value if math.isfinite(peak.value) else -math.inf for peak in peaks]
    enough = max(values) - 10 * peaks[0].likelihood.scale * negligible_gain(peaks[0].likelihood.n)
    return next(peak for peak, value in zip(peaks, values, strict=True) if value >= enough)
