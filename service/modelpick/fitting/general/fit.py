"""A fit whose log-likelihood is a sum over rows, each a family's log-density at linear predictors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelpick.arrays import Cube, Indices, Mask, Matrix, Vector
from modelpick.data.dependence import Rows
from modelpick.errors import Refusal
from modelpick.families.family import Part
from modelpick.families.fitted import Fitted
from modelpick.families.observations import Observations
from modelpick.families.simulation import can_simulate, simulate
from modelpick.fitting.fit import Coefficients, Fit, Kinship, Zeros
from modelpick.fitting.general.diagnosis import Diagnosis
from modelpick.fitting.general.estimability import inestimable_rows
from modelpick.fitting.general.forecast import FamilyForecast, Recession
from modelpick.fitting.general.goodness import deviance, pearson_statistic, zeros_of
from modelpick.fitting.general.kinship import Spaces, relate
from modelpick.fitting.general.likelihood import Likelihood
from modelpick.fitting.general.peaks import counterpart, highest_peak
from modelpick.fitting.general.scores import Scores
from modelpick.fitting.model import Model
from modelpick.fitting.new_rows import NewRows
from modelpick.fitting.newton import Peak
from modelpick.fitting.objective import Point, Terms
from modelpick.fitting.spaces.basis import Basis
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.lazy import lazy
from modelpick.numerics.jets import VALUE
from modelpick.numerics.products import times
from modelpick.numerics.whitening import whitener
from modelpick.results import Notice

_NO_CURVATURE = 1e-6  # in log-likelihood, over a large change in the predictors


@dataclass(frozen=True)
class RowwiseFit(Fit):
    model: Model
    columns: Indices
    bases: dict[Part, Basis]
    likelihood: Likelihood
    """Of the family that was asked for. On a boundary, `objective` is that of a smaller one."""
    peak: Peak[Likelihood]

    @property
    def objective(self) -> Likelihood:
        return self.peak.likelihood

    @property
    def point(self) -> Point:
        return self.peak.point

    @property
    def basis(self) -> Basis:
        return self.bases["mean"]

    @property
    def aliased(self) -> Indices:
        return np.delete(self.columns, self.basis.kept)

    @property
    def n_parameters(self) -> int:
        return self.likelihood.size + self.model.absorbed_rank

    @property
    def mean_rank(self) -> int:
        """The p of n - p."""
        return self.basis.kept.size + self.model.absorbed_rank

    @property
    def log_likelihood(self) -> float:
        jacobian = self.model.sample.weights @ self.model.log_jacobians if self.model.logged else 0.0
        return self.peak.value + float(jacobian)

    @property
    def converged(self) -> bool:
        return self.peak.converged

    @property
    def boundary(self) -> bool:
        return self.objective.family is not self.model.family or self.peak.drift is not None

    @lazy
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis(self.model, self.columns, self.bases, self.peak)

    @property
    def separated(self) -> bool:
        return self._diagnosis.separated_part is not None

    def problem(self, allow_separation: bool = False) -> Refusal | None:
        return self._diagnosis.problem(allow_separation)

    def notices(self) -> list[Notice]:
        return self._diagnosis.notices()

    def details(self, rows: Rows) -> dict[str, Any]:
        return {"tail": self.model.tail} if self.model.tail else {}

    @lazy
    def _principal_curvatures(self) -> tuple[Vector, Matrix]:
        """Of the log-likelihood over large changes, 0 if negligible, and their directions in theta, one to a column."""
        units = self.objective.step_units
        curvatures, directions = np.linalg.eigh(-self.point.hessian * units * units[:, None])
        return curvatures * (curvatures >= _NO_CURVATURE * self.objective.scale), directions * units[:, None]

    @lazy
    def whitening(self) -> Matrix:
        """Directions that run off are left out, since their vanishing information would magnify any error."""
        if self.peak.drift is None:
            return whitener(self.point.hessian)
        curvatures, directions = self._principal_curvatures
        return np.ascontiguousarray((directions / np.sqrt(np.where(curvatures > 0, curvatures, np.inf))).T)

    # The rows

    @lazy
    def outputs(self) -> Matrix:
        """Each row's log-density, as a jet in the predictors of `objective`."""
        return self.objective.outputs(self.point.theta)

    @lazy
    def predictors(self) -> Matrix:
        """One row for each parameter of the family of `objective`."""
        return self.objective.predictors(self.point.theta)

    @property
    def row_log_likelihoods(self) -> Vector:
        rows: Vector = self.outputs[VALUE] + self.model.log_jacobians
        return rows

    def scores(self, rows: slice = slice(None)) -> Matrix:
        """One row for each entry of theta."""
        return self.objective.scores(self.outputs, rows)

    @property
    def whitened_scores(self) -> Scores:
        return Scores(self.objective, self.point.theta, self.outputs, self.whitening)

    @lazy
    def terms(self) -> Terms | None:
        return Terms(self.row_log_likelihoods, self.whitened_scores)

    def absorbed_leverages(self) -> Vector:
        """What parameters outside theta add to the variance of each row's predictor."""
        return np.zeros(self.model.sample.rows)

    def meat(self, weights: Vector) -> Matrix:
        """The weighted sum of the outer products of the rows' scores."""
        return self.objective.meat(self.point.theta, weights)

    def trace(self) -> float:
        squares = self.model.sample.weighting.squares
        return float(np.vdot(times(self.whitening, self.meat(squares)), self.whitening))

    def pearson_statistic(self) -> float:
        return self._pearson_statistic

    @lazy
    def _pearson_statistic(self) -> float:
        return pearson_statistic(self.model, self.peak, lambda: self.predictors)

    @property
    def deviance(self) -> float:
        return deviance(self.model, self.peak, lambda: self.predictors, self.reached_coefficients)

    @property
    def zeros(self) -> Zeros | None:
        return zeros_of(self.model, self.peak, lambda: self.predictors)

    # The coefficients

    def _gradient(self, place: int) -> Matrix:
        """Of a parameter's coefficients in theta, with the intercept that a centred basis implies."""
        part = self.objective.family.parameters[place].part
        basis, (width, columns) = self.bases[part], self._layout(part)
        gradient = np.zeros((width, self.point.theta.size))
        gradient[columns[basis.kept], self.objective.slices[place]] = basis.to_coefficients
        return gradient

    def reached_coefficients(self, place: int) -> Coefficients:
        """Of a parameter of the family of `objective`."""
        family, gradient = self.objective.family, self._gradient(place)
        part = family.parameters[place].part
        if not family.has_intercept:  # the constants take in the intercept that a centred basis implies
            sign = 0.0 if part == "mean" else -family.parameters[0].power  # eta lowers a threshold and raises a spline
            gradient[0, self.objective.slices[0]] = sign * self.basis.to_coefficients[0]
        values, columns = gradient @ self.point.theta, self._layout(part)[1]
        if self.bases[part].kept.size < columns.size:
            values[np.delete(columns, self.bases[part].kept)] = np.nan
        return Coefficients(values, gradient, columns[self._diagnosis.running_off(place)])

    def coefficients(self, place: int) -> Coefficients:
        family, reached = self.model.family, self.objective.family
        if reached is family:
            return self.reached_coefficients(place)
        if not self._diagnosis.in_tail and (found := counterpart(family.parameters[place], reached)):
            values, gradient, infinite = self.reached_coefficients(found[0])
            return Coefficients(found[1] * values, found[1] * gradient, infinite)
        width = self._layout(family.parameters[place].part)[0]
        return Coefficients(np.full(width, np.nan), np.zeros((width, self.point.theta.size)), np.arange(0))

    def _layout(self, part: Part) -> tuple[int, Indices]:
        width = len(self.model.designs[part].names) if part in self.model.designs else 1
        return width, self.columns if part == "mean" else np.arange(width)

    # Comparisons

    @lazy
    def spaces(self) -> Spaces | None:
        """None if the predictors are only linear near the estimates."""
        return Spaces(self.model, self.bases, self.spanning, self.n_parameters)

    @property
    def spanning(self) -> Regressors:
        """An orthonormal basis of the mean's columns under the sample's weights, net of any absorbed effects."""
        return self.basis.with_constant or self.basis.regressors

    def kinship(self, other: Fit) -> Kinship | None:
        return (
            relate(self.spaces, other.spaces)
            if isinstance(other, RowwiseFit) and self.spaces and other.spaces
            else None
        )

    def simulate(self, random: np.random.Generator) -> Observations:
        if not can_simulate(self.model.observations):
            return super().simulate(random)
        return simulate(self.objective.family, random, self.predictors, self.model.observations)

    def maximum_for(self, seen: Observations) -> float:
        return highest_peak(self.likelihood.with_observations(seen)).value

    # Predictions

    @lazy
    def _gradients(self) -> list[Matrix]:
        return [self._gradient(place) for place in range(len(self.objective.blocks))]

    def predictors_at(self, new: NewRows, rows: slice, theta: Vector) -> Matrix:
        """What theta adds to each predictor at some new rows."""
        predictors = np.empty((len(self._gradients), new.extra[rows].size))
        for place, parameter in enumerate(self.objective.family.parameters):
            coefficients, columns = self._gradients[place] @ theta, new.columns.get(parameter.part)
            predictors[place] = coefficients[0] if columns is None else coefficients @ columns[:, rows]
        return predictors

    def _distribution_at(self, new: NewRows, rows: slice) -> Fitted:
        family, predictors = self.objective.family, self.predictors_at(new, rows, self.point.theta)
        for place, parameter in enumerate(family.parameters):
            if parameter.part in new.known:
                predictors[place] += new.known[parameter.part][rows]
            if parameter.part == "dispersion":
                predictors[place] -= parameter.power / 2 * np.log(new.precisions[rows])
        return Fitted(family, predictors, new.extra[rows], self.model.logged, self.model.observations.rounded)

    def _gradients_at(self, new: NewRows, rows: slice) -> Cube | None:
        if new.held_out:
            return None
        gradients = np.empty((len(self._gradients), new.extra[rows].size, self.point.theta.size))
        for place, parameter in enumerate(self.objective.family.parameters):
            columns = new.columns.get(parameter.part)
            gradients[place] = (
                self._gradients[place] if columns is None else columns[:, rows].T @ self._gradients[place]
            )
        return gradients

    @lazy
    def _recession(self) -> Vector | None:
        """A mixture of all the directions without curvature, which moves some fitted row by a large change."""
        if self.peak.drift is None:
            return None
        objective, (curvatures, directions) = self.objective, self._principal_curvatures
        flat = directions[:, curvatures == 0]
        mixture = flat @ np.random.default_rng(0).uniform(1, 2, flat.shape[1]) if flat.size else self.peak.drift
        return np.asarray(mixture / objective.largest_move(mixture))

    def forecast(self, new: NewRows, rows: slice) -> FamilyForecast:
        recession = None
        if self._recession is not None and not new.held_out:
            typical = float(abs(self.model.response).mean())
            recession = Recession(self.predictors_at(new, rows, self._recession), self.separated, typical)
        intercept = 0.0 if self.model.family.has_intercept else float(self._gradients[0][0] @ self.point.theta)
        distribution, gradients = self._distribution_at(new, rows), self._gradients_at(new, rows)
        return FamilyForecast(distribution, gradients, self.whitening, self.objective.units, recession, intercept)

    def undetermined(self, new: NewRows) -> Iterator[tuple[Mask | slice, str]]:
        family = self.model.family
        if self.objective.family.extra != family.extra:
            yield slice(None), f"The {family.name} fit only tends to a power law, so it has no untruncated prediction."
        yield from inestimable_rows(new, self.bases, self.columns)
