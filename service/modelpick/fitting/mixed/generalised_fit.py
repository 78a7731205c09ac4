"""Mixed models in the families other than the normal."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import reserve_cells, scratch
from modelpick.data.dependence import Rows
from modelpick.errors import Refusal
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.general.fitter import SQUARES_PER_FIT, GeneralFitter
from modelpick.fitting.mixed.fit import MixedFit, without_residuals
from modelpick.fitting.mixed.freedom import Freedom
from modelpick.fitting.mixed.group_integrals import runs_of
from modelpick.fitting.mixed.integration import Effects, Integral, Integrator, deviation, effects_beside
from modelpick.fitting.mixed.marginal import Marginal
from modelpick.fitting.mixed.overdispersion import overdispersion
from modelpick.fitting.mixed.peaks import RUNAWAY, Climber
from modelpick.fitting.mixed.posterior import Posterior
from modelpick.fitting.mixed.quadrature import Quadrature
from modelpick.fitting.mixed.starts import worth_further_starts
from modelpick.fitting.mixed.structure import Structure, is_binary
from modelpick.fitting.model import Model
from modelpick.fitting.newton import Peak
from modelpick.fitting.objective import Point, Terms
from modelpick.lazy import lazy
from modelpick.numerics.jets import second

_NO_RESIDUAL = 30.0  # the log of a shape or a precision
_IN_COEFFICIENTS = 0.1  # the share of a flat direction from which it is theirs, and not only the random effects'


class GeneralisedFitter:
    def __init__(self, model: Model, structure: Structure) -> None:
        self.model, self.structure, self._plain = model, structure, GeneralFitter(model)
        self._runs = []
        if structure.scalar:
            reserve_cells(8 * model.sample.rows, "the rows in the order of their groups")
            self._runs = runs_of(structure.groupings[0], structure.z[0], model.observations, model.sample.weights)

    def attempt(
        self, columns: Indices | None = None, near: "GeneralisedFit | None" = None, thorough: bool = True
    ) -> "GeneralisedFit":
        model, columns = self.model, self._plain.all_or(columns)
        bases, likelihood = self._plain.likelihood_of(columns)
        reserve_cells(SQUARES_PER_FIT * likelihood.size**2 + 40 * model.sample.rows, "the integration")
        integrator = Integrator(likelihood, self.structure, self._runs, model.spec.quadrature_points)
        climber, drift = Climber(integrator, thorough), None
        # A subset of columns that are not separated is not separated either.
        usable = near and near.model is model and near.starts_others and not (thorough and model.family.several_peaks)
        if near and usable and set(near.columns) >= set(columns):
            integrator.follow(near.integrator)
            peak = climber.peak_near(self._plain.start_from_columns(near.fixed, bases["mean"]), near.effects)
        else:
            plain = RowwiseFit(model, columns, bases, likelihood, climber.plain(model.family))
            peak = climber.peak(model.family)
            if plain.separated and plain.objective.family is peak.likelihood.likelihood.family:
                drift = plain.peak.drift
        reached, (theta, value, gradient, hessian) = peak.likelihood.likelihood, peak.point
        size = reached.size
        if drift is None and peak.drift is not None:
            share = abs(peak.drift[:size]).max(initial=0) / abs(peak.drift).max()
            drift = peak.drift[:size] if share > _IN_COEFFICIENTS else None
        point = Point(theta[:size], value, gradient[:size], hessian[:size, :size])
        fixed = RowwiseFit(model, columns, bases, likelihood, Peak(reached, point, peak.converged, drift))
        return GeneralisedFit(fixed, integrator, peak)


class GeneralisedFit(MixedFit):
    fitter_class = GeneralisedFitter

    def __init__(self, fixed: RowwiseFit, integrator: Integrator, peak: Peak[Integral]) -> None:
        roots = peak.likelihood.roots
        super().__init__(fixed, integrator.structure, roots, peak.point.theta[-roots.size :])
        self.peak, self.integrator, self._modes = peak, integrator, peak.likelihood.modes(peak.point.theta)

    @property
    def objective(self) -> Integral:
        return self.peak.likelihood

    @property
    def point(self) -> Point:
        return self.peak.point

    @property
    def doubtful(self) -> bool:
        return self.model.family.several_peaks or worth_further_starts(self.peak, self.roots, self.structure.work, True)

    @property
    def starts_others(self) -> bool:
        return self.peak.regular and not self.fixed.boundary

    @lazy
    def effects(self) -> Effects:
        return effects_beside(self.structure, self.peak)

    @property
    def _points(self) -> int:
        return self.objective.points if isinstance(self.objective, Quadrature) else 1

    def problem(self, allow_separation: bool = False) -> Refusal | None:
        regular = self.peak.converged and self.fixed.peak.drift is None
        if not self.separated and deviation(self.peak) > RUNAWAY and not (regular and self._points > 1):
            return Refusal(
                "The variance of the random effects runs off: the groups tell the outcome almost perfectly. If it "
                "hardly ever varies within a group, fit one row for each group.",
                "formula",
            )
        if not self.model.family.discrete and self.fixed.point.theta[-1] > _NO_RESIDUAL:
            return without_residuals()
        return None if regular else self.fixed.problem(allow_separation)

    def details(self, rows: Rows) -> dict[str, object]:
        return super().details(rows) | {"quadrature_points": self._points}

    def unit_terms(self) -> Terms | None:
        return self.objective.terms(self.point.theta, self.whitening)

    def _findings(self) -> Iterator[tuple[str, str]]:
        yield from super()._findings()
        counts = self.model.family.variance and not is_binary(self.model)
        if counts and (detail := overdispersion(self.fixed, self.structure, self.posterior, self._predictors)):
            yield "overdispersion", detail

    @lazy
    def _predictors(self) -> Matrix:
        """Given the modes."""
        predictors = self.fixed.predictors.copy()
        predictors[0] += self.structure.layout.spread(self.root.T @ self.structure.z, self._modes[None])[0]
        return predictors

    @lazy
    def posterior(self) -> Posterior:
        likelihood, predictors = self.fixed.objective, self._predictors
        jet = likelihood.observations.log_likelihoods(likelihood.family, 0, predictors.shape[1])(predictors)
        return Posterior(self.root, self._modes, -likelihood.weights * jet[second(0, 0)])

    @lazy
    def _freedom(self) -> Freedom:
        """Of the normal model that approximates this one, with the rows' curvatures as their weights."""
        structure, weights, family = self.structure, self.posterior.weights.clip(0), self.fixed.objective.family
        with scratch():
            regressors = np.ascontiguousarray(self.fixed.basis.regressors.rows(slice(None)))
            marginal, n = Marginal(structure.groupings, structure.z, regressors, weights), self.model.sample.n
            roots = replace(self.roots, sampling_variances=structure.roots(weights.sum() + 1e-6).sampling_variances)
            return Freedom(marginal, np.eye(len(regressors)), roots, self.root, n if family.dispersion else None)

    def model_df(self, gradients: Matrix) -> Vector:
        """At most n - p, as in a normal model."""
        size = self.fixed.basis.regressors.size
        of_mean, most = gradients[:, :size], max(self.model.sample.n - size, 1.0)
        if not of_mean.any():
            return np.full(len(gradients), np.inf)
        return np.minimum(self._freedom.for_maximum_likelihood(of_mean), most)
