"""The standard error of any function of a fit's parameters: the model's own, or from a sandwich."""

import math
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import special

from modelpick.arrays import Matrix, Vector
from modelpick.budget import reserve_cells, scratch
from modelpick.data.dependence import Rows
from modelpick.fitting.fit import Fit
from modelpick.options import Schema
from modelpick.reports.leverage import Shortfall, shortfalls
from modelpick.results import Notice

_VANISHED = 1e-8  # a robust variance, as a share of the model's
_CANCELLED = 0.1  # a two-way variance, as a share of the smaller one-way variance
_LEAST_SEEN = 0.25  # of a variance, by the residuals; below it a standard error would be under half the truth
_TWO_WAY = Notice(
    "two_way_variance",
    "Some two-way variances were negative or nearly 0, so the larger one-way variance stands in for them.",
)
_UNSEEN = Notice(
    "no_robust_error",
    "Some standard errors and intervals are null. Each of those estimates rests on one cluster or row, as that of a "
    "cluster's own dummy does, and residuals that the fit has forced to 0 cannot show its variance.",
)


class ConfidenceOptions(Schema):
    confidence_level: Annotated[float, Field(ge=0.5, le=1 - 1e-12)] = 0.95
    """Of the intervals."""


@dataclass(frozen=True)
class Covariance:
    whitening: Matrix
    """W'W is the model's covariance of theta."""
    df: float = math.inf
    """Of the t distribution that statistics are referred to."""
    meats: list[Matrix] = field(default_factory=list)
    """The variance of the whitened scores. With two kinds of cluster, those by each kind follow."""
    shortfalls: list[Shortfall] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    """`errors` adds to them."""
    lags: int | None = None

    def errors(self, gradients: Matrix) -> Vector:
        """Of functions whose gradients in theta are the rows; NaN where the data cannot tell."""
        whitened = gradients @ self.whitening.T
        errors: Vector = np.hypot.reduce(whitened, axis=1, initial=0)
        if not self.meats:
            return errors
        varies = errors > 0
        whitened /= np.where(varies, errors, 1)[:, None]
        ratios, *one_way = (np.einsum("ij,ij->i", whitened @ meat, whitened) for meat in self.meats)
        cancelled = ratios < _CANCELLED * np.minimum(*one_way) if one_way else np.zeros_like(varies)
        if cancelled.any():
            ratios = np.where(cancelled, np.maximum(*one_way), ratios)
        unseen = varies & (ratios < _VANISHED)
        for shortfall in self.shortfalls:
            unseen |= varies & (shortfall.share_seen(gradients / errors[:, None]) < _LEAST_SEEN)
        for notice, where in ((_TWO_WAY, cancelled & ~unseen), (_UNSEEN, unseen)):
            if where.any() and notice not in self.warnings:
                self.warnings.append(notice)
        return np.where(unseen, np.nan, errors * np.sqrt(abs(ratios)))

    def critical_value(self, level: float) -> float:
        return critical_value(level, self.df)


def critical_value(level: float, df: float) -> float:
    """Of a two-sided interval."""
    return -float(special.ndtri((1 - level) / 2) if math.isinf(df) else special.stdtrit(df, (1 - level) / 2))


def residual_df(fit: Fit) -> float:
    """Of a normal linear model; for any other it is infinite."""
    return fit.model.sample.n - (fit.n_parameters - 1) if fit.model.linear else math.inf


def default_covariance(fit: Fit, c_hat: float = 1.0) -> Covariance:
    """For independent rows: the model's own, times a quasi-likelihood's `c_hat`, or robust under sampling weights."""
    sample, df = fit.model.sample, residual_df(fit)
    if sample.weighting.kind == "sampling_weights":
        return sandwich(fit, Rows(sample.weighting))
    whitening = fit.whitening * math.sqrt(c_hat)
    if fit.model.linear:
        whitening[:, fit.peak.likelihood.slices[0]] *= math.sqrt(sample.n / df)
    return Covariance(whitening, df)


def sandwich(fit: Fit, rows: Rows) -> Covariance:
    n, df, clusters = rows.n, residual_df(fit), rows.clusters
    factor = clusters / (clusters - 1) if clusters else 1.0
    if fit.model.linear:
        factor *= (n - 1 if clusters else n) / df
    _ = fit.outputs  # they outlive the scratch memory
    with scratch():
        if rows.serial and rows.lags is None:
            reserve_cells(3 * fit.peak.likelihood.size * rows.weights.size, "the scores")
            rows = rows.with_lags_for(fit.scores())
        if len(rows.codes) == 2:
            sums = (fit.whitening @ rows.sums(fit.scores, codes) for codes, _ in rows.groupings)
            first, second, both = (own @ own.T for own in sums)
            meats = [first + second - both, first, second]
        else:
            meats = [fit.whitening @ rows.products_by_block(fit.scores) @ fit.whitening.T]
        lost = shortfalls(fit, rows, meats[1:] or meats)
    meats, warnings = [factor * meat for meat in meats], fit.model.sample.warnings
    return Covariance(fit.whitening, clusters - 1 if clusters else df, meats, lost, warnings, rows.lags)
