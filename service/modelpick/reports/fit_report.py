"""A fit as callers see it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from modelpick.arrays import Matrix
from modelpick.criteria.definitions import Context, Fits
from modelpick.criteria.ordering import CriterionValues, all_losses, criterion_values
from modelpick.families.distribution import survival
from modelpick.families.family import Part
from modelpick.families.supports import COUNTS
from modelpick.fitting.fit import Fit, fit_model
from modelpick.fitting.specification import Model
from modelpick.fitting.summary import r_squared, summarise
from modelpick.reports.coefficients import coefficient_table, mean_coefficients
from modelpick.results import Coefficient, Result, defined


@dataclass(frozen=True)
class Dispersion:
    """The family's scale or shape parameter."""

    name: str
    """sigma, alpha, shape or phi."""
    value: float
    """Its maximum likelihood estimate; 0 on the boundary."""


@dataclass(frozen=True)
class Ancillary:
    """A parameter besides the coefficients, on its natural scale."""

    name: str
    """Such as sigma, alpha, shape or df."""
    value: float | None
    """Its maximum likelihood estimate; null where that is infinite."""
    std_error: float | None
    """By the delta method; null on the boundary."""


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
    dispersion_coefficients: list[Coefficient] | None
    """Of `dispersion_formula`, for the logarithm of the family's first ancillary parameter."""
    thresholds: list[Coefficient] | None
    """Of an ordinal model, ascending."""
    ancillary: list[Ancillary]
    """The family's other parameters, but for one that `dispersion_formula` describes."""
    dispersion: Dispersion | None
    """The first of them; null for a family without one, or with `dispersion_formula`."""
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
    seen, weights = fit.model.observations, fit.model.sample.weights
    chances = 1 - survival(fit.peak.likelihood.family, 0 * seen.y, fit.predictors, seen.extra)
    return Zeros(round(weights @ (seen.y == 0)), float(weights @ chances))


def _by_value(model: Model) -> list[int]:
    """The parameters that are reported on their natural scale."""
    return [place for place in model.family.ancillary if model.family.parameters[place].part not in model.designs]


def _ancillary(fit: Fit, place: int) -> Ancillary:
    family, reached = fit.model.family, fit.peak.likelihood.family
    parameter, (predictor, gradient, infinite) = family.parameters[place], fit.coefficients(place)
    if np.isnan(predictor[0]):
        edges = (edge.value for edge in family.restrictions if edge.kind == "boundary")
        return Ancillary(
            parameter.name, defined(next(edges, math.nan) if reached.extra != "minimum" else math.nan), None
        )
    error = abs(parameter.link.slope(predictor)[0]) * np.linalg.norm(fit.whitening @ gradient[0])
    return Ancillary(
        parameter.name, float(parameter.link.value(predictor)[0]), None if infinite.size else defined(error)
    )


def _reported_parameters(fit: Fit) -> tuple[list[str], Matrix]:
    """Their names, and their derivatives in the fitter's own; all 0 for one that is on its boundary."""
    model, names, gradients = fit.model, [], []
    for place, parameter in enumerate(model.family.parameters):
        predictor, gradient, _ = fit.coefficients(place)
        if design := model.designs.get(parameter.part):
            kept = fit.bases[parameter.part].kept[not model.family.has_intercept :]
            labels = model.coefficient_names[place * len(design.names) :] if parameter.part == "mean" else design.names
            names += [labels[j] if parameter.part == "mean" else f"{parameter.part}:{labels[j]}" for j in kept]
            gradients.append(gradient[kept])
        else:
            names.append(parameter.name)
            gradients.append(gradient * parameter.link.slope(np.nan_to_num(predictor)))
    return names, np.vstack(gradients)


def _table(fit: Fit, part: Part) -> list[Coefficient] | None:
    return coefficient_table(fit.model.designs[part], fit.estimates(part)) if part in fit.model.designs else None


def _thresholds(fit: Fit) -> list[Coefficient] | None:
    if fit.model.family.has_intercept:
        return None
    levels, estimates = fit.model.levels, fit.estimates("constant")
    rows = zip(levels, levels[1:], estimates.values, estimates.std_errors, strict=False)
    return [Coefficient(f"{low}|{high}", defined(value), defined(error)) for low, high, value, error in rows]


def report_fit(model: Model, include: Collection[str] = ()) -> FittedModel:
    fit, family = fit_model(model), model.family
    fits = Fits(*np.array([summarise(fit)]).T)
    context = Context(model.sample.n)
    if fit.least_squares:  # one model has no full model to be measured against
        context = replace(fit.least_squares.context, full_rss=math.nan, full_variance=math.nan, cp_variance=math.nan)
    ancillary = [_ancillary(fit, place) for place in _by_value(model)]
    first = ancillary[0] if ancillary and "dispersion" not in model.designs else None
    parameters, gradients = _reported_parameters(fit)
    scores = hessian = None
    if "scores" in include or "hessian" in include:
        # A parameter on its boundary gets a zero score and a unit curvature, so it adds nothing to Vuong's tests.
        free, jacobian = gradients.any(axis=1), np.zeros(gradients.shape[::-1])
        if free.any():
            jacobian[:, free] = np.linalg.inv(gradients[free])
        scores = (fit.scores().T @ jacobian).tolist() if "scores" in include else None
        hessian = (jacobian.T @ fit.peak.point.hessian @ jacobian - np.diag(1.0 * ~free)).tolist()
    return FittedModel(
        **model.sample.summary(*fit.notices()),
        family=model.spec.family,
        link=family.link if family.name == model.spec.family else "identity",
        n_parameters=fit.n_parameters,
        log_likelihood=fit.log_likelihood,
        coefficients=mean_coefficients(model, fit.estimates()),
        zero_coefficients=_table(fit, "zero"),
        dispersion_coefficients=_table(fit, "dispersion"),
        thresholds=_thresholds(fit),
        ancillary=ancillary,
        dispersion=Dispersion(first.name, first.value) if first and first.value is not None else None,
        converged=fit.peak.converged,
        boundary=fit.boundary,
        rss=defined(fit.rss),
        r2=r_squared(fit),
        criteria=criterion_values(all_losses(fits, context))[0],
        zeros=_zeros(fit) if family.support is COUNTS and model.observations.plain else None,
        parameters=parameters,
        log_likelihoods=fit.row_log_likelihoods.tolist() if "log_likelihoods" in include else None,
        scores=scores,
        hessian=hessian if "hessian" in include else None,
    )
