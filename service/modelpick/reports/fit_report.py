"""A fit as callers see it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from modelpick.criteria.definitions import Fits
from modelpick.criteria.ordering import CriterionValues, all_losses, criterion_values
from modelpick.data.dependence import Rows
from modelpick.data.per_row import ListPerRow, PerRow
from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.data.weights import WeightKind
from modelpick.errors import Refusal
from modelpick.families.family import Part
from modelpick.fitting.cox.proportional import ProportionalHazardsTest
from modelpick.fitting.description import options_of
from modelpick.fitting.fit import Fit, Zeros
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.kinds import fit_model
from modelpick.fitting.mixed.report import RandomEffects
from modelpick.fitting.model import Model
from modelpick.fitting.ratios import RatioKind
from modelpick.fitting.threshold import Tail
from modelpick.inference.covariance import Covariance, CovarianceName, Method, covariance_of
from modelpick.inference.takeuchi import effective_parameters
from modelpick.options import ONE_OR_MORE
from modelpick.reports.ancillary import Ancillary, Dispersion, ancillary_table, dispersion_of
from modelpick.reports.coefficients import TestedCoefficient, tested_table
from modelpick.reports.curves import Sketch, sketch_if_nonlinear
from modelpick.reports.derivatives import Derivatives
from modelpick.reports.overdispersion import c_hat, overdispersion_notices
from modelpick.reports.predictions import PredictionOptions, Predictions, Predictor
from modelpick.reports.spline import Spline, spline_of
from modelpick.results import Result, defined


class FitOptions(PredictionOptions):
    covariance: CovarianceName | None = None
    """`robust`, the default but for mixed models, holds its level without assuming the model's variance.

    `model` gives the textbook errors, and `sandwich` the HC1, CR1 or Newey-West errors of other software.
    """
    include: Annotated[list[Literal["log_likelihoods", "scores", "hessian"]], Field(fail_fast=True), ONE_OR_MORE] = (
        Field(default_factory=list)
    )
    """Parts to return, in the form that the log-likelihood endpoints take."""


@dataclass(frozen=True, kw_only=True)
class FittedModel(Result):
    """One model, fitted by maximum likelihood."""

    formula: str
    """As it was sent."""
    options: list[str]
    """The model's other fields that were sent, such as `offset: log_years`."""
    absorbed: list[str]
    """The columns whose effects were absorbed."""
    weighting: WeightKind | None
    """The kind of weights, if any."""
    family: str
    """The family that was asked for."""
    link: str
    """The scale of the linear predictor."""
    n_parameters: int
    """All estimated parameters, the dispersion included and aliased columns not."""
    log_likelihood: float | None
    """The maximised log-likelihood of the original response, with all constants; null for a quasi-likelihood.

    For a Cox model it is the partial log-likelihood.
    """
    ratio_kind: RatioKind | None
    """What exp(coefficient) is a ratio of, if anything."""
    coefficients: list[TestedCoefficient]
    """The coefficients of the formula's columns."""
    zero_coefficients: list[TestedCoefficient] | None
    """The zero part's coefficients; null for other families. Estimates are null where the part has faded out."""
    dispersion_coefficients: list[TestedCoefficient] | None
    """Of `dispersion_formula`, for the logarithm of the family's first ancillary parameter."""
    thresholds: list[TestedCoefficient] | None
    """Of an ordinal model, ascending."""
    ancillary: list[Ancillary]
    """The family's other parameters, but for one that `dispersion_formula` describes."""
    dispersion: Dispersion | None
    """The first of them, by maximum likelihood; null for a family without one, or with `dispersion_formula`."""
    covariance: CovarianceName
    """Behind every standard error and interval."""
    covariance_method: Method
    """The published estimator that it stands for with these data."""
    df: int | None
    """The degrees of freedom that all the statistics share; null for the normal, and where each has its own."""
    n_clusters: int | None
    """With `clusters`: their number, less any that absorbed effects fit exactly; of two kinds, the smaller."""
    lags: int | None
    """With `serial`: the last lag that was allowed for. A robust error may need fewer for its own regressor."""
    confidence_level: float
    """Of the intervals."""
    converged: bool
    """Always true: a fit that does not converge is refused."""
    boundary: bool
    """Whether the dispersion, the zero part or the random effects' covariance is at the edge of its range."""
    rss: float | None
    """The residual sum of squares of a normal linear model."""
    r2: float | None
    """The share of variation that a normal linear model explains."""
    deviance: float | None
    """As R's glm reports it. Null for other families, and with censoring, truncation or `dispersion_formula`."""
    c_hat: float | None
    """For Poisson and binomial models: Pearson's statistic over the residual df, and at least 1."""
    criteria: CriterionValues
    """Each criterion's value; null where it does not apply or needs other models."""
    zeros: Zeros | None
    """For count families."""
    predictions: Predictions | None
    """If `new_data` was sent."""
    nonlinear: bool
    """Whether the formula is a curve, whose parameters are the coefficients."""
    sketch: Sketch | None
    """For a curve along one numeric column: some of the data and the fitted means, to plot."""
    spline: Spline | None
    """Of a `royston_parmar` model."""
    ties: Literal["efron", "breslow"] | None = None
    """Of a Cox model: the rule for tied times."""
    n_events: int | None = None
    """Of a Cox model. It is the n of its BIC and AICc."""
    concordance: float | None = None
    """Of a Cox model: Harrell's, within strata, on the rows that it was fitted to."""
    proportional_hazards: list[ProportionalHazardsTest] | None = None
    """Of a Cox model: a test for each term, and then for all."""
    random_effects: list[RandomEffects] | None = None
    """Of a mixed model: one for each random term in the formula's order, with `a/b` as `a` and then `a:b`."""
    reml_criterion: float | None = None
    """If the estimates are REML's: -2 times the restricted log-likelihood, as lme4 reports it."""
    r2_marginal: float | None = None
    """Of a normal linear mixed model: the share of variance that the fixed terms explain (Nakagawa and Schielzeth)."""
    r2_conditional: float | None = None
    """The share that the fixed and random terms explain together."""
    quadrature_points: int | None = None
    """Of another mixed model: the points that integrated each group's effect; 1 is Laplace's approximation."""
    parameters: list[str] = field(default_factory=list)
    """The names of the columns of `scores` and `hessian`."""
    tail: Tail | None = None
    """With `truncated_below: estimate`."""
    log_likelihoods: PerRow | None = None
    """If included: one per used row, not multiplied by its weight."""
    scores: ListPerRow | None = None
    """If included: the derivatives of each used row's log-likelihood."""
    hessian: ListPerRow | None = None
    """If included: the Hessian of the total log-likelihood."""


def _criteria(fit: Fit, rows: Rows, covariance: Covariance) -> CriterionValues:
    context = replace(
        fit.context,
        full_rss=math.nan,  # one model has no full model to be measured against
        full_variance=math.nan,
        cp_variance=math.nan,
        c_hat=c_hat(fit),
        pseudo_likelihood=rows.weighting.kind == "sampling_weights",
    )
    trace, robust = None, covariance.robust if fit is fit.reported else None
    if rows.dependent:
        trace = robust.trace() if robust else effective_parameters(fit, rows)
    fits = Fits(*np.array([fit.criteria_inputs(trace)]).T)
    return criterion_values(all_losses(fits, context))[0]


def _derivatives(fit: Fit, include: Sequence[str]) -> dict[str, Any]:
    """The fields that `include` asks for, and the names of their columns."""
    if include and (not isinstance(fit, RowwiseFit) or fit.likelihood_kind != "full"):
        raise Refusal("This model has no log-likelihood that is a sum over rows, so it takes no include.", "include")
    if not isinstance(fit, RowwiseFit):
        return {}
    derivatives = Derivatives(fit)
    return {
        "parameters": derivatives.names,
        "log_likelihoods": fit.row_log_likelihoods if "log_likelihoods" in include else None,
        "scores": derivatives.scores() if "scores" in include else None,
        "hessian": derivatives.hessian() if "hessian" in include else None,
    }


def report_fit(model: Model, source: Source, options: FitOptions, new_data: Table | None = None) -> FittedModel:
    rows, predictor = source.rows(model.sample), Predictor.of(model, new_data, options)
    fit, family, level = fit_model(model), model.family, options.confidence_level
    shown = fit.reported
    covariance = covariance_of(shown, rows, options.covariance)
    meat = covariance.meat
    shares_df = covariance.name != "robust" and math.isfinite(covariance.df)

    def table(part: Part, present: bool) -> list[TestedCoefficient] | None:
        return tested_table(shown, part, covariance, level) if present else None

    return FittedModel(
        formula=model.spec.formula or "y ~ .",
        options=options_of(model.spec),
        absorbed=list(model.spec.absorb),
        weighting=None if source.weights is None else source.kind,
        family=model.spec.family,
        link=family.link if family.name == model.spec.family else "identity",
        n_parameters=fit.n_parameters,
        log_likelihood=None if fit.likelihood_kind == "quasi" else fit.log_likelihood,
        ratio_kind=fit.ratio_kind,
        coefficients=tested_table(shown, "mean", covariance, level),
        zero_coefficients=table("zero", "zero" in model.designs),
        dispersion_coefficients=table("dispersion", "dispersion" in model.designs),
        thresholds=table("constant", bool(model.levels) and not family.has_intercept),
        ancillary=ancillary_table(shown, covariance, level),
        dispersion=dispersion_of(fit),
        covariance=covariance.name,
        covariance_method=meat.method if meat else "model",
        df=int(covariance.df) if shares_df else None,
        n_clusters=covariance.n_clusters,
        lags=meat.lags if meat else None,
        confidence_level=level,
        converged=fit.converged,
        boundary=shown.boundary,
        rss=defined(fit.rss),
        r2=fit.r_squared,
        deviance=defined(fit.deviance),
        c_hat=defined(c_hat(fit)),
        criteria=_criteria(fit, rows, covariance),
        zeros=fit.zeros,
        predictions=predictor.predict(shown, covariance) if predictor else None,
        nonlinear=model.plan.kind == "curve",
        sketch=sketch_if_nonlinear(shown),
        spline=spline_of(shown, covariance),
        **_derivatives(fit, options.include),
        **fit.details(rows),
        # Last, since the errors and predictions add their warnings to the sample's.
        **model.sample.summary(*shown.notices(), *overdispersion_notices(fit)),
    )
