"""The standard error and the degrees of freedom of any function of a fit's parameters."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Literal, Protocol

import numpy as np
from numpy.polynomial import Chebyshev
from pydantic import Field
from scipy import special

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import reserve_cells
from modelpick.data.dependence import Rows, few_clusters_notices
from modelpick.errors import Refusal
from modelpick.fitting.fit import Fit
from modelpick.inference.robust import Robust, RobustMethod
from modelpick.inference.sandwich import Sandwich, SandwichMethod, count_clusters, informative_clusters
from modelpick.inference.working import likelihood_unit
from modelpick.numerics.products import row_lengths, times
from modelpick.options import Schema
from modelpick.results import Notice

CovarianceName = Literal["robust", "model", "sandwich"]
Method = Literal["model", RobustMethod, SandwichMethod]

_MANY, _DEGREE = 2000, 48  # so many t quantiles are interpolated, by a polynomial of this degree
_VANISHED = 1e-12  # a robust variance, as a share of the model's
_UNSEEN = Notice(
    "no_robust_error",
    "Some standard errors and intervals are null. Each of those estimates rests on one cluster, as that of a "
    "cluster's own dummy does, or on rows that the fit matches exactly, so no residual can show its variance.",
)


class ConfidenceOptions(Schema):
    confidence_level: Annotated[float, Field(ge=0.5, le=1 - 1e-12)] = 0.95
    """Of the intervals."""


class Meat(Protocol):
    """An estimate of the variance of a fit's whitened scores. Its directions are rows of length 1."""

    @property
    def method(self) -> Method: ...

    @property
    def lags(self) -> int | None: ...

    def variances(self, directions: Matrix) -> Vector:
        """NaN where the data cannot tell."""


def _finite_and_positive(values: Vector) -> Indices:
    return ((values > 0) & (values < math.inf)).nonzero()[0]


@dataclass(frozen=True)
class Covariance:
    """Its methods take the gradients in theta of some functions, one to a row."""

    whitening: Matrix
    """W'W is the model's covariance of theta."""
    df: float = math.inf
    """The sample's degrees of freedom, such as n - p or G - 1. An estimate's own may be fewer."""
    name: CovarianceName = "model"
    meat: Meat | None = None
    """None for the model's own covariance."""
    robust: Robust | None = None
    """The fit's jackknife, whether or not it is the meat."""
    n_clusters: int | None = None
    """Less any that absorbed effects fit exactly; of two kinds, the fewer."""
    model_df: Callable[[Matrix], Vector] | None = None
    unit: float = 1.0
    """The meat's variances if the model holds."""
    warnings: list[Notice] = field(default_factory=list)
    """`errors` adds to them."""
    rows: Rows | None = None
    """How the fit's terms depend on each other, for an error that does not come from theta alone."""

    def _directions(self, gradients: Matrix) -> tuple[Vector, Matrix]:
        """The whitened gradients' lengths, which are the model's errors, and their directions."""
        whitened = times(gradients, self.whitening.T)
        lengths = row_lengths(whitened)
        return lengths, whitened / (lengths + (lengths == 0))[:, None]

    def _errors(self, lengths: Vector, directions: Matrix) -> Vector:
        errors = lengths.copy()
        if self.meat and (varies := _finite_and_positive(lengths)).size:
            ratios = self.meat.variances(directions.take(varies, axis=0))
            if not ratios.min() > _VANISHED * self.unit:
                ratios = np.where(ratios > _VANISHED * self.unit, ratios, np.nan)
                if _UNSEEN not in self.warnings:
                    self.warnings.append(_UNSEEN)
            errors[varies] *= np.sqrt(ratios)
        return errors

    def errors(self, gradients: Matrix) -> Vector:
        """Standard errors; NaN where the data cannot tell."""
        return self._errors(*self._directions(gradients))

    def errors_and_df(self, gradients: Matrix) -> tuple[Vector, Vector]:
        """The df are those of the t distribution for each estimate over its error; infinite for the normal."""
        lengths, directions = self._directions(gradients)
        errors = self._errors(lengths, directions)
        df = self.model_df(gradients) if self.model_df else np.full(len(gradients), float(self.df))
        if self.robust and self.name == "robust" and (known := _finite_and_positive(errors)).size:
            df[known] = self.robust.degrees_of_freedom(directions.take(known, axis=0))
        return errors, df

    def margins(self, gradients: Matrix, level: float) -> Vector:
        """Half the widths of confidence intervals."""
        errors, df = self.errors_and_df(gradients)
        return critical_values(level, df) * errors


def critical_values(level: float, df: Vector) -> Vector:
    """Of two-sided intervals."""
    tail = (1 - level) / 2
    if df.size > 1 and df.min() == df.max():
        return np.full(df.size, critical_value(level, df[0]))
    if df.size < _MANY or not df.min() >= 1:
        return np.asarray(-special.stdtrit(df, tail))
    # The logarithm is so smooth in 1/df that this is right to eleven digits.
    logs = Chebyshev.interpolate(lambda x: np.log(-special.stdtrit(1 / x, tail)), _DEGREE, [0, 1 / df.min()])
    return np.asarray(np.exp(logs(1 / df)))


def critical_value(level: float, df: float) -> float:
    return -float(special.ndtri((1 - level) / 2) if math.isinf(df) else special.stdtrit(df, (1 - level) / 2))


def model_covariance(fit: Fit, c_hat: float = 1.0) -> Covariance:
    """The inverse information times `c_hat`. Least squares and quasi-likelihoods estimate their scale on n - p."""
    n, df = fit.model.sample.n, fit.residual_df
    if fit.likelihood_kind == "quasi":
        df = max(n - fit.n_parameters, 1)
        return Covariance(fit.whitening * math.sqrt(likelihood_unit(fit)), df)
    scale = n / df if math.isfinite(df) else c_hat
    return Covariance(fit.whitening * math.sqrt(scale), df, model_df=fit.model_df)


def covariance_of(fit: Fit, rows: Rows | None = None, name: CovarianceName | None = None) -> Covariance:
    """By default the rows are independent, and the estimator is the one that suits them and the kind of model."""
    rows = rows or Rows(fit.model.sample.weighting)
    random_sample = not rows.dependent and rows.weighting.kind != "sampling_weights"
    if (name := name or (fit.default_covariance if random_sample else "robust")) == "model":
        if not random_sample:
            detail = "The model's own errors do not hold with clusters, strata, serial or sampling_weights."
            raise Refusal(f"{detail} Use robust, which reports them beside its own as model_std_error.", "covariance")
        return model_covariance(fit)
    reserve_cells(8 * fit.whitening.size, "the robust covariance")
    robust, warnings = Robust.of(fit, rows), fit.model.sample.warnings
    rows, informative = robust.rows, informative_clusters(fit, robust.rows)
    df: float = fit.residual_df
    if (clusters := count_clusters(informative)) is not None:
        df = max(clusters - (1 if rows.strata is None else np.unique(rows.strata[informative[0]]).size), 1)
    warnings += few_clusters_notices(clusters)
    meat = robust if name == "robust" else Sandwich(fit, rows, informative, robust)
    return Covariance(fit.whitening, df, name, meat, robust, clusters, None, likelihood_unit(fit), warnings, rows)
