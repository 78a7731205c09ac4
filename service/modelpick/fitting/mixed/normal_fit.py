"""Normal linear and log-normal mixed models, by maximum likelihood and by REML."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.data.dependence import Rows
from modelpick.errors import Refusal
from modelpick.families.family import Part
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.general.fitter import GeneralFitter
from modelpick.fitting.general.likelihood import Likelihood
from modelpick.fitting.mixed.fit import MixedFit, without_residuals
from modelpick.fitting.mixed.freedom import Freedom
from modelpick.fitting.mixed.normal import NO_RESIDUAL, NormalProblem, Profile
from modelpick.fitting.mixed.normal_summary import NormalSummary
from modelpick.fitting.mixed.posterior import Posterior
from modelpick.fitting.mixed.report import explained_shares
from modelpick.fitting.mixed.starts import SAME_PEAK, worth_further_starts
from modelpick.fitting.mixed.structure import Structure
from modelpick.fitting.model import Model
from modelpick.fitting.newton import Peak
from modelpick.fitting.objective import Point, Terms
from modelpick.fitting.spaces.basis import Basis
from modelpick.lazy import lazy
from modelpick.numerics.factorise import inverse_of_lower
from modelpick.numerics.whitening import whitener

_CANCELS = 1e5  # two groupings with effects of so many standard errors leave too little of their Schur complement


class NormalFitter:
    def __init__(self, model: Model, structure: Structure) -> None:
        self.model, self.structure, self._plain = model, structure, GeneralFitter(model)
        self.summary = NormalSummary(model, structure, self._plain.span.basis())

    def attempt(
        self, columns: Indices | None = None, near: "NormalFit | None" = None, thorough: bool = True
    ) -> "NormalFit":
        columns, n = self._plain.all_or(columns), self.model.sample.n
        bases, likelihood = self._plain.likelihood_of(columns)
        least_squares, combinations = self.summary.subset(bases["mean"])
        problem, beside = NormalProblem(self.summary.marginal, combinations, n), near and near.fitter is self
        roots = near.roots.around(near.roots.root(near.parameters)) if near and beside else self.structure.roots(n)
        roots = problem.start(roots)
        peak = problem.peak(roots, roots.start, thorough)
        return NormalFit(self, columns, bases, likelihood, least_squares, peak)


class NormalFit(MixedFit):
    """The random effects' parameters are relative to sigma. As in lme4, the information has no terms between the
    coefficients and the variances, where its expectation is 0."""

    fitter_class = NormalFitter

    def __init__(
        self,
        fitter: NormalFitter,
        columns: Indices,
        bases: dict[Part, Basis],
        likelihood: Likelihood,
        least_squares: Vector,
        peak: Peak[Profile],
    ) -> None:
        self.fitter, self._peak, self._problem = fitter, peak, peak.likelihood.problem
        self._least_squares, self._summary, roots = least_squares, fitter.summary, peak.likelihood.roots
        self._relative_root = roots.root(peak.point.theta)
        self._regression = self._problem.regression(self._relative_root)
        lower, size, unit = self._regression.lower, least_squares.size, self._summary.unit
        # The residual standard deviation of a row whose precision is the mean.
        self.effect_unit = unit * float(lower[-1, -1]) / math.sqrt(self._problem.freedom)
        self._solver = inverse_of_lower(np.asfortranarray(lower[:-1, :-1]))
        log_sigma = np.log(self.effect_unit) + math.log(self._summary.mean_weight) / 2
        theta = np.append(least_squares + unit * (lower[-1, :-1] @ self._solver), log_sigma)
        hessian = np.zeros((size + 1, size + 1))
        hessian[:-1, :-1] = lower[:-1, :-1] @ lower[:-1, :-1].T / -np.square(self.effect_unit)
        hessian[-1, -1] = -2 * self._problem.freedom
        value = peak.value + self._summary.log_jacobian + fitter.model.linear_log_jacobian
        at_zero = Peak(likelihood, Point(theta, value, np.zeros(theta.size), hessian), peak.converged)
        fixed = RowwiseFit(fitter.model, columns, bases, likelihood, at_zero)
        super().__init__(fixed, fitter.structure, roots, peak.point.theta)

    @property
    def objective(self) -> Profile:
        """In the random effects' parameters alone."""
        return self._peak.likelihood

    @property
    def doubtful(self) -> bool:
        return worth_further_starts(self._peak, self.roots, self._summary.marginal.layout.work, True)

    @lazy
    def point(self) -> Point:
        """The Hessian in log sigma and the random effects' parameters follows from the profile's."""
        fixed, size = self.fixed.point, self._least_squares.size
        coupling = self.roots.gradient(self._problem.parts(self._relative_root)[2])
        hessian = np.zeros((size + 1 + coupling.size,) * 2)
        hessian[: size + 1, : size + 1] = fixed.hessian
        hessian[size, size + 1 :] = hessian[size + 1 :, size] = coupling
        hessian[size + 1 :, size + 1 :] = self._peak.point.hessian + coupling[:, None] * coupling / hessian[size, size]
        return Point(np.append(fixed.theta, self.parameters), fixed.value, np.zeros(len(hessian)), hessian)

    @lazy
    def whitening(self) -> Matrix:
        """The coefficients' part comes from their factor, since under very wide effects its square loses too much."""
        size, whitening = self._least_squares.size, np.zeros(self.point.hessian.shape)
        whitening[:size, :size] = self.effect_unit * self._solver
        whitening[size:, size:] = whitener(self.point.hessian[size:, size:].copy())
        return whitening

    @property
    def log_likelihood(self) -> float:
        return self.fixed.point.value

    def problem(self, allow_separation: bool = False) -> Refusal | None:
        if (self._summary.nearly_exact or not self._peak.converged) and (exact := self._exact_fit()):
            return exact
        widths = abs(self._relative_root).max(axis=1)
        in_errors, spans = widths / np.sqrt(self.roots.sampling_variances), self._summary.marginal.layout.spans
        if sum(in_errors[own].max() > _CANCELS for own, _ in spans) > 1:
            return without_residuals()
        if self._peak.converged and widths.max() < NO_RESIDUAL:
            return None
        return without_residuals() if widths.max() > math.sqrt(NO_RESIDUAL) else self.fixed.problem()

    def _exact_fit(self) -> Refusal | None:
        """The refusal, if the fixed terms alone leave no residuals."""
        return replace(self.fixed, peak=replace(self.fixed.peak, converged=True)).problem()

    @property
    def reported(self) -> "NormalFit":
        return self if self.model.spec.reml is False or self._problem.restricted else self._by_reml

    @lazy
    def _by_reml(self) -> "NormalFit":
        problem, clear = replace(self._problem, restricted=True), not self._rounded[1]
        roots = self.roots if clear else self.roots.around(self._relative_root)
        peak = problem.peak(roots, self.parameters if clear else roots.start)
        if not clear and problem.parts(self._relative_root)[0] / -2 > peak.value - SAME_PEAK:
            # Where it is flat, as when a grouping is also a fixed factor, any other estimate would be arbitrary.
            profile = Profile(problem, self.roots)
            peak = Peak(profile, profile.checked(self.parameters, *profile.slope(self.parameters)), True)
        fit = NormalFit(self.fitter, self.columns, self.fixed.bases, self.fixed.likelihood, self._least_squares, peak)
        if failure := fit.problem():
            raise failure
        return fit

    @lazy
    def _freedom(self) -> Freedom:
        regressors, n = self._problem.combinations[:-1], self.model.sample.n
        return Freedom(self._summary.marginal, regressors, self.roots, self._relative_root, n)

    def model_df(self, gradients: Matrix) -> Vector:
        """Satterthwaite's. On the boundary the observed information would take a variance of 0 as known."""
        size = self._least_squares.size
        of_mean = gradients[:, :size]
        df = self._freedom.satterthwaite(of_mean) if self.boundary and size else self._observed_df(of_mean)
        return np.asarray(np.where(of_mean.any(axis=1), df, np.inf).clip(1, max(self.model.sample.n - size, 1)))

    def _observed_df(self, gradients: Matrix) -> Vector:
        """Twice the square of an estimate's variance, over that variance's own."""
        size, whitened = self._least_squares.size, self._regression.whitened[:-1]
        directions = gradients @ self._solver.T
        directions = directions / np.hypot.reduce(directions, axis=1, keepdims=True, initial=1e-300)
        slopes = whitened @ self.roots.gradient(self._summary.marginal.at(self._relative_root).gram_slopes) @ whitened.T
        relative = np.column_stack([np.full(len(gradients), 2.0), -(directions @ slopes * directions).sum(axis=2).T])
        return np.asarray(2 / np.square(relative @ self.whitening[:, size:].T).sum(axis=1))

    @property
    def _residual(self) -> Vector:
        """As a combination of the summary's columns, over sigma."""
        whitening = inverse_of_lower(self._regression.lower)[-1] * math.sqrt(self._problem.freedom)
        return np.asarray(whitening @ self._problem.combinations)

    def unit_terms(self) -> Terms | None:
        model, marginal = self.model, self._summary.marginal
        if (count := marginal.layout.unit_count) == 1:
            return None
        combinations = np.vstack([self._problem.combinations[:-1], self._residual])
        log_determinants, of_determinants, gram, of_squares = marginal.by_unit(self._relative_root, combinations)
        units, weights = marginal.row_units, model.sample.weights
        counts, squares = np.bincount(units, weights, count), gram[-1]
        values = -(log_determinants + squares) / 2 - counts * math.log(self.effect_unit * math.sqrt(2 * math.pi))
        if self._summary.log_precisions is not None:
            values += np.bincount(units, self._summary.log_precisions / 2, count)
        if model.family.link == "log":
            values -= np.bincount(units, weights * model.linear_response, count)
        in_coefficients = gram[:-1] / self.effect_unit
        in_effects = self.roots.gradient(of_determinants + of_squares) / -2
        scores = self.whitening @ np.vstack([in_coefficients, squares - counts, in_effects])
        return Terms(values, lambda run: scores[:, run], units)

    @lazy
    def posterior(self) -> Posterior:
        marginal = self._summary.marginal
        root = marginal.turned(self._relative_root)[0]
        modes = marginal.solve(root, (self._residual @ marginal.columns)[None]).modes[0]
        return Posterior(self.effect_unit * root, modes, self._summary.weights / self.effect_unit**2)

    def _variance_gradients(self, z: Matrix) -> Matrix:
        gradients = super()._variance_gradients(z)
        gradients[:, self._least_squares.size] = 2 * np.square(self.root.T @ z).sum(axis=0)
        return gradients

    def details(self, rows: Rows) -> dict[str, Any]:
        shown = self.reported
        shares = explained_shares(shown.fixed, shown.effect_unit, shown._relative_root)
        return MixedFit.details(shown, rows) | shares | {"reml_criterion": shown._reml_criterion()}

    def _reml_criterion(self) -> float | None:
        """It depends on the regressors' units, so it is taken from the basis back to the design's own columns."""
        if not self._problem.restricted:
            return None
        of_basis = np.linalg.slogdet(self.fixed.basis.to_coefficients)[1]
        of_response = self._summary.log_jacobian + self._least_squares.size * math.log(self._summary.unit)
        return float(-2 * (self._peak.value + of_response + of_basis))
