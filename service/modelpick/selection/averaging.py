"""Coefficients averaged over models by their Akaike weights (Burnham and Anderson's revised standard errors)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelpick.arrays import Masks, Matrix, Vector
from modelpick.budget import checkpoint
from modelpick.fitting.least_squares import Estimates, columns_of
from modelpick.reports.coefficients import coefficient_table
from modelpick.results import Coefficient
from modelpick.selection.scorer import Scorer


@dataclass(frozen=True)
class Inclusion:
    """How much of the evidence is behind one term."""

    term: str
    """The term."""
    weight: float
    """The total weight of the models that hold it."""


@dataclass(frozen=True)
class Averaged:
    """Estimates averaged over models. The standard errors include the uncertainty about the model."""

    weights_over: Literal["all", "returned"]
    """Whether the weights cover all candidates or only `models`."""
    n_models: int
    """How many models they cover."""
    inclusion: list[Inclusion]
    """One entry per term."""
    full: list[Coefficient]
    """Over all those models, with 0 for a coefficient that a model lacks."""
    conditional: list[Coefficient]
    """Over only the models that have the coefficient."""


def _pool(values: Matrix, std_errors: Matrix, weights: Matrix) -> Estimates:
    shares = weights / weights.sum(axis=0)
    means = (shares * values).sum(axis=0)
    spreads = np.sqrt(shares) * np.hypot(np.where(shares > 0, std_errors, 0), values - means)
    return Estimates(means, np.hypot.reduce(spreads, axis=0, initial=0))


def average(scorer: Scorer, masks: Masks, weights: Vector, weights_over: Literal["all", "returned"]) -> Averaged:
    design = scorer.model.design
    values, std_errors = np.zeros((2, len(masks), len(design.names)))
    present = np.zeros(values.shape, np.bool_)
    for row, mask in enumerate(masks):
        checkpoint()
        estimates, columns = scorer.estimate(mask), columns_of(design.starts, mask)
        columns = columns[np.isfinite(estimates.values[columns])]
        present[row, columns] = True
        values[row, columns], std_errors[row, columns] = estimates.values[columns], estimates.std_errors[columns]
    inclusion = np.minimum(weights @ masks, 1.0).tolist()
    return Averaged(
        weights_over=weights_over,
        n_models=len(masks),
        inclusion=[Inclusion(term, weight) for term, weight in zip(design.labels, inclusion, strict=True)],
        full=coefficient_table(design, _pool(values, std_errors, weights[:, None])),
        conditional=coefficient_table(design, _pool(values, std_errors, weights[:, None] * present)),
    )
