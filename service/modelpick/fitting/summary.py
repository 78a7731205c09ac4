"""What the criteria need to know of a fit."""

import math

import numpy as np

from modelpick.criteria.definitions import Context
from modelpick.fitting.fit import Fit
from modelpick.fitting.specification import Model


def linear_context(model: Model, intercept: bool) -> Context:
    """What R^2 needs: as in R, the variation is about the mean only if the model has an intercept."""
    y, weights = model.linear_response - model.offset, model.sample.weights
    deviations = y - weights @ y / model.sample.n if intercept else y
    total_ss = float(weights @ deviations**2)
    return Context(model.sample.n, total_ss, model.sample.n - intercept, log_jacobian=model.linear_log_jacobian)


def residual_ss(fit: Fit) -> float:
    return fit.model.sample.n * math.exp(2 * fit.peak.point.theta[-1]) if fit.model.linear else math.nan


def r_squared(fit: Fit) -> float | None:
    model = fit.model
    return (
        1 - residual_ss(fit) / linear_context(model, model.design.formula.intercept).total_ss if model.linear else None
    )


def summarise(fit: Fit) -> list[float]:
    """The fit's entry in each field of Fits."""
    press = math.nan
    if fit.model.linear:
        free = 1 - np.einsum("ji,ji->i", fit.basis.vectors, fit.basis.vectors) / fit.model.sample.n
        residuals = fit.model.linear_response - fit.predictors[0]
        press = float(fit.model.sample.weights @ (residuals / free) ** 2) if free.min() > 1e-9 else math.nan
    return [-2 * fit.log_likelihood, fit.n_parameters, residual_ss(fit), press, fit.trace()]
