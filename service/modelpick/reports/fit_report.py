"""A fit as callers see it."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.criteria.definitions import Context, Fits
from modelpick.criteria.ordering import CriterionValues, all_losses, criterion_values
from modelpick.families.family import DISPERSION, VALUE, ZERO
from modelpick.fitting.fit import Fit, fit_model
from modelpick.fitting.specification import Model
from modelpick.fitting.summary import linear_context, r_squared, residual_ss, summarise
from modelpick.reports.coefficients import coefficient_table
from modelpick.results import Coefficient, Result, defined


@dataclass(frozen=True)
class Dispersion:
    """The family's scale or shape parameter."""

    name: str
    """sigma, alpha, shape or phi."""
    value: float
    """Its maximum likelihood estimate; 0 on the boundary."""


@dataclass(frozen=True)
class Zeros:
    """How well a count model accounts for the zeros."""

    observed: int
    """The zeros in the data."""
    expected: float
    """The zeros that the fitted model expects."""


@dataclass(frozen=True, kw_only=True)
class FittedModel(Result):
    """One model, fitted by maximum likelihood."""

    family: str
    """The family that was asked for."""
    link: str
    """The scale of the linear predictor."""
    n_parameters: int
    """All estimated parameters, the dispersion included and aliased columns not."""
    log_likelihood: float
    """The maximised log-likelihood of the original response, with all constants."""
    coefficients: list[Coefficient]
    """The coefficients of the formula's columns."""
    zero_coefficients: list[Coefficient] | None
    """The zero part's coefficients; null for other families. Estimates are null where the part has faded out."""
    dispersion: Dispersion | None
    """Null for a family without one."""
    converged: bool
    """Always true: a fit that does not converge is refused."""
    boundary: bool
    """Whether the dispersion or the zero part is at the edge of its range."""
    rss: float | None
    """The residual sum of squares of a normal linear model."""
    r2: float | None
    """The share of variation that a normal linear model explains."""
    criteria: CriterionValues
    """Each criterion's value; null where it does not apply or needs other models."""
    zeros: Zeros | None
    """For count families."""
    parameters: list[str]
    """The names of the columns of `scores` and `hessian`."""
    log_likelihoods: list[float] | None
    """If included: one per used row, not multiplied by its weight."""
    scores: list[list[float]] | None
    """If included: the derivatives of each used row's log-likelihood."""
    hessian: list[list[float]] | None
    """If included: the Hessian of the total log-likelihood."""


def _zeros(fit: Fit) -> Zeros:
    likelihood, weights = fit.peak.likelihood, fit.model.sample.weights
    chances = np.exp(likelihood.with_response(np.zeros(weights.size)).outputs(fit.peak.point.theta)[VALUE])
    return Zeros(int(weights @ (fit.model.y == 0)), float(weights @ chances))


def _parameter_map(fit: Fit) -> tuple[Matrix, Vector]:
    """The Jacobian of the fitter's parameters in the reported ones, and which of those are on the boundary."""
    reached, means, zeros = fit.peak.likelihood.family, fit.basis.kept.size, fit.zero_basis.kept.size
    jacobian = np.zeros((fit.peak.point.theta.size, fit.n_parameters))
    jacobian[:means, :means] = np.linalg.inv(fit.basis.to_coefficients)
    if reached.dispersion:
        jacobian[means, means] = math.exp(-fit.peak.point.theta[means])
    if reached.zero_part and zeros:
        jacobian[-zeros:, -zeros:] = np.linalg.inv(fit.zero_basis.to_coefficients)
    return jacobian, np.where(jacobian.any(axis=0), 0.0, 1.0)


def report_fit(model: Model, include: Collection[str] = ()) -> FittedModel:
    fit = fit_model(model)
    family, design, zero_design = model.family, model.design, model.zero_design
    fits = Fits(*np.array([summarise(fit)]).T)
    context = linear_context(model, design.formula.intercept) if model.linear else Context(model.sample.n)
    parameters = [design.names[j] for j in fit.basis.kept]
    dispersion = None
    if family.dispersion:
        interior = fit.peak.likelihood.family.dispersion is not None
        dispersion = Dispersion(family.dispersion, math.exp(fit.predictors[DISPERSION, 0]) if interior else 0.0)
        parameters.append(family.dispersion)
    parameters += [f"zero:{zero_design.names[j]}" for j in fit.zero_basis.kept] if zero_design else []
    scores = hessian = None
    if "scores" in include or "hessian" in include:
        # A parameter on its boundary gets a zero score and a unit curvature, so it adds nothing to Vuong's tests.
        jacobian, on_boundary = _parameter_map(fit)
        scores = (fit.scores().T @ jacobian).tolist() if "scores" in include else None
        hessian = (jacobian.T @ fit.peak.point.hessian @ jacobian - np.diag(on_boundary)).tolist()
    return FittedModel(
        **model.sample.summary(*fit.notices()),
        family=model.spec.family,
        link=family.link if family.name == model.spec.family else "identity",
        n_parameters=fit.n_parameters,
        log_likelihood=fit.log_likelihood,
        coefficients=coefficient_table(design, fit.estimates()),
        zero_coefficients=coefficient_table(zero_design, fit.estimates(ZERO)) if zero_design else None,
        dispersion=dispersion,
        converged=fit.peak.converged,
        boundary=fit.boundary,
        rss=defined(residual_ss(fit)),
        r2=r_squared(fit),
        criteria=criterion_values(all_losses(fits, context))[0],
        zeros=_zeros(fit) if family.support == "count" else None,
        parameters=parameters,
        log_likelihoods=fit.row_log_likelihoods.tolist() if "log_likelihoods" in include else None,
        scores=scores,
        hessian=hessian if "hessian" in include else None,
    )
