"""A model fitted by maximum likelihood, or the reason that it has no fit."""

import math
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.errors import Refusal, quote, quote_all
from modelpick.families.family import DISPERSION, MEAN, VALUE, ZERO
from modelpick.fitting.least_squares import Estimates
from modelpick.fitting.likelihood import Basis, Likelihood, observe
from modelpick.fitting.newton import Peak
from modelpick.fitting.peaks import highest_peak, project_exactly
from modelpick.fitting.specification import Model
from modelpick.formula.design import INTERCEPT, aliasing_notices
from modelpick.lazy import lazy
from modelpick.numerics.factorise import weighted_products
from modelpick.results import Notice


def whitener(hessian: Matrix) -> Matrix:
    """W with W'W the inverse of -hessian, leaving out the directions that are flat at a boundary."""
    scales = np.sqrt(np.maximum(-np.diag(hessian), 1e-300))
    curvatures, directions = np.linalg.eigh(-hessian / np.outer(scales, scales))
    curved = curvatures > 1e-15 * len(hessian)
    whitening: Matrix = (directions * np.where(curved, abs(curvatures) + 1e-300, np.inf) ** -0.5).T / scales
    return whitening


@dataclass(frozen=True)
class Fit:
    model: Model
    columns: Indices
    """The design columns in this model; a search fits subsets."""
    basis: Basis
    zero_basis: Basis
    likelihood: Likelihood
    """Of the family that was asked for; that of `peak` is smaller on a boundary."""
    peak: Peak

    @property
    def n_parameters(self) -> int:
        """A parameter on its boundary was still estimated, so it counts."""
        return self.basis.kept.size + (self.model.family.dispersion is not None) + self.zero_basis.kept.size

    @property
    def log_likelihood(self) -> float:
        jacobian = self.model.sample.weights @ self.model.log_jacobians if self.model.logged else 0.0
        return self.peak.value + float(jacobian)

    @property
    def boundary(self) -> bool:
        return self.peak.likelihood.family is not self.model.family or self.peak.drift is not None

    @lazy
    def outputs(self) -> Matrix:
        return self.peak.likelihood.outputs(self.peak.point.theta)

    @lazy
    def predictors(self) -> Matrix:
        return self.peak.likelihood.predictors(self.peak.point.theta)

    @property
    def row_log_likelihoods(self) -> Vector:
        rows: Vector = self.outputs[VALUE] + self.model.log_jacobians
        return rows

    @lazy
    def whitening(self) -> Matrix:
        return whitener(self.peak.point.hessian)

    def scores(self) -> Matrix:
        """In the parameters of `peak`."""
        return self.peak.likelihood.scores(self.outputs)

    def whitened_scores(self, rows: slice) -> Matrix:
        return self.whitening @ self.peak.likelihood.scores(self.outputs, rows)

    def trace(self) -> float:
        """tr(S'S I^-1)."""
        return float(np.trace(weighted_products(self.whitened_scores, self.model.sample.weights)))

    def estimates(self, part: int = MEAN) -> Estimates:
        model, theta = self.model, self.peak.point.theta
        if part == MEAN:
            basis, columns, width, own = self.basis, self.columns, len(model.design.names), slice(self.basis.kept.size)
        else:
            width = len(model.zero_design.names) if model.zero_design else 0
            basis, columns, own = self.zero_basis, np.arange(width), slice(theta.size - self.zero_basis.kept.size, None)
        values, std_errors = np.zeros((2, width))
        values[columns] = std_errors[columns] = np.nan
        if part == MEAN or self.peak.likelihood.family.zero_part:
            kept = columns[basis.kept]
            values[kept] = basis.to_coefficients @ theta[own]
            std_errors[kept] = np.hypot.reduce(basis.to_coefficients @ self.whitening[:, own].T, axis=1, initial=0)
            if self.peak.drift is not None and self._drifts(part):
                std_errors[columns[_involved(basis, self.peak.drift[own])]] = np.nan
        if model.linear:
            std_errors *= math.sqrt(model.sample.n / (model.sample.n - basis.kept.size))
        return Estimates(values, std_errors)

    def _drifts(self, part: int) -> bool:
        if self.peak.drift is None:
            return False
        likelihood, drift = self.peak.likelihood, self.peak.drift
        moves = abs(likelihood.predictors(drift) - likelihood.predictors(0 * drift)).max(axis=1)
        return bool(moves[part] > 0.01 * moves.max())

    def problem(self) -> Refusal | None:
        """Why this fit must not be reported, if so."""
        family = self.model.family
        if family.dispersion and not family.discrete and self._fits_exactly():
            return Refusal(self._exact_fit_cause(), "formula")
        if not self.peak.converged:
            advice = "Check for extreme values, or for more parameters than the data can support."
            if family.discrete and abs(self.peak.point.theta).max() > 1e3:
                advice = "Its coefficients keep growing, as they do under separation."
            return Refusal(f"The {family.name} fit did not converge. {advice}", "formula")
        if self.peak.drift is None:
            return None
        if family.zero_part == "hurdle" and self._drifts(ZERO):
            return self._separation(ZERO)
        if self._drifts(DISPERSION):
            # Under truncation a negative binomial has a proper limit as alpha grows: the logarithmic series.
            unbounded = not family.discrete
            return Refusal(f"The {family.name} model fits the response exactly.", "formula") if unbounded else None
        return self._separation(MEAN) if self._drifts(MEAN) else None

    def _fits_exactly(self) -> bool:
        """Whether the predictor can pass through every observed response, so that the density has no bound."""
        model, likelihood = self.model, self.likelihood
        y, size = likelihood.guesses(), abs(model.linear_response).max()
        if model.linear:
            spread = math.exp(self.peak.point.theta[-1])
        else:
            basis = likelihood.mean_basis
            spread = abs(y - project_exactly(basis, likelihood.weights, y) @ basis).max()
        return bool(spread <= 4e-15 * size + 1e-13 * np.ptp(y)) or self.basis.kept.size >= model.sample.n

    def _exact_fit_cause(self) -> str:
        design, n = self.model.design, self.model.sample.n
        if self.basis.kept.size < n:
            return "The model is a perfect fit, so its error variance is 0 and its likelihood has no maximum."
        widest = design.labels[int(np.diff(design.starts).argmax())] if design.labels else INTERCEPT
        return f"The model has as many coefficients as the {n} rows, so it is a perfect fit; {quote(widest)} has most."

    def _separation(self, part: int) -> Refusal:
        drift, model = self.peak.drift, self.model
        assert drift is not None
        if part == ZERO and model.zero_design:
            involved = _involved(self.zero_basis, drift[drift.size - self.zero_basis.kept.size :])
            names = [model.zero_design.names[j] for j in involved]
        else:
            names = [model.design.names[j] for j in self.columns[_involved(self.basis, drift[: self.basis.kept.size])]]
        outcome = "the outcome" if model.family.support == "successes" or part == ZERO else "the lowest counts"
        outcome = outcome if model.family.discrete else "censoring"
        culprits = quote_all([name for name in names if name != INTERCEPT] or names)
        return Refusal(
            f"There is separation: in some rows {outcome} can be predicted perfectly from {culprits}, so a coefficient "
            "is infinite. Remove the term or merge its sparse categories.",
            "zero_formula" if part == ZERO else "formula",
        )

    def notices(self) -> list[Notice]:
        model, reached = self.model, self.peak.likelihood.family
        notices = aliasing_notices(model.design, np.delete(self.columns, self.basis.kept))
        if zero := model.zero_design:
            notices += aliasing_notices(zero, np.delete(np.arange(len(zero.names)), self.zero_basis.kept))
        if reached is not model.family:
            notices.append(Notice("boundary", f"The maximum is on the boundary, where the model is {reached.name}."))
        if self.peak.drift is not None:
            what = (
                "alpha is infinite" if self._drifts(DISPERSION) else "some rows' chance of a structural zero is 0 or 1"
            )
            detail = f"The maximum is on the boundary: {what}. The estimates involved mean little."
            notices.append(Notice("boundary", detail))
        prefix = f"{model.spec.subject}: " if model.spec.path else ""
        return [Notice(notice.code, prefix + notice.detail) for notice in notices]


def _involved(basis: Basis, direction: Vector) -> Indices:
    """The columns whose coefficients move along a direction, each measured by its own precision."""
    moves = abs(basis.to_coefficients @ direction) / np.hypot.reduce(basis.to_coefficients, axis=1, initial=0)
    involved: Indices = basis.kept[moves > 1e-3 * moves.max(initial=0)]
    return involved


class Fitter:
    """Fits one model, or any subset of its columns."""

    def __init__(self, model: Model) -> None:
        self.model, weights = model, model.sample.weights
        zero = model.zero_design
        zero_columns = zero.columns if zero else np.empty((0, weights.size))
        self._zero_basis = Basis.of(zero_columns, weights, zero is not None and zero.formula.intercept)
        self._observed = observe(model.family, model.y, model.extra)
        self._offsets = np.array([model.offset, model.zero_offset])

    def attempt(self, columns: Indices | None = None, near: Fit | None = None) -> Fit:
        """A fit that may have a `problem`. `near` is a fit of similar columns to start from."""
        model, weights = self.model, self.model.sample.weights
        chosen = model.design.columns if columns is None else model.design.columns[columns]
        basis = Basis.of(chosen, weights, model.design.formula.intercept)
        likelihood = Likelihood(
            model.family, self._observed, weights, basis.vectors, self._zero_basis.vectors, self._offsets
        )
        hint = None
        if near and near.peak.regular and not near.boundary and not model.family.several_peaks:
            mean = project_exactly(basis.vectors, weights, near.predictors[MEAN] - model.offset)
            hint = np.append(mean, near.peak.point.theta[near.basis.kept.size :])
        columns = np.arange(len(chosen)) if columns is None else columns
        return Fit(model, columns, basis, self._zero_basis, likelihood, highest_peak(likelihood, hint))


def fit_model(model: Model) -> Fit:
    fit = Fitter(model).attempt()
    if problem := fit.problem():
        raise problem
    return fit
