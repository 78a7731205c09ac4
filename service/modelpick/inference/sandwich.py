"""The textbook sandwiches, with the factors of other software: HC0, HC1, CR1, Newey and West's, and a survey's."""

import math
from typing import Literal

import numpy as np

from modelpick.arrays import Indices, Mask, Matrix, Vector
from modelpick.budget import reserve_cells, scratch
from modelpick.data.dependence import Rows, gram_of
from modelpick.fitting.fit import Fit
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.inference.leave_out import quadratic_forms
from modelpick.inference.robust import Robust
from modelpick.inference.working import likelihood_unit
from modelpick.numerics.jets import first
from modelpick.numerics.products import congruent, times
from modelpick.results import Notice

SandwichMethod = Literal["hc0", "hc1", "cr1", "two_way_cr1", "newey_west", "survey_linearisation"]

_SUSPECT = 0.25  # a variance, as a share of the model's, that may be small because the residuals cannot show it
_NOTHING_SEEN = 0.08  # a sandwich that can show less of a variance shows the noise of other estimates
_CANCELLED = 0.1  # a two-way variance, as a share of the smaller one-way variance
_FITTED_EXACTLY = 1e-6  # a residual, as a share of the mean size of the residuals
_TWO_WAY = Notice(
    "two_way_variance",
    "Some two-way variances were negative or nearly 0, so the larger one-way variance stands in for them.",
)


def informative_clusters(fit: Fit, rows: Rows) -> list[Mask]:
    """For each kind of cluster, those that have a residual. Absorbed effects leave none in a firm of one row."""
    if not (isinstance(fit, RowwiseFit) and fit.model.effects and rows.codes):
        return [np.ones(codes.max() + 1, np.bool_) for codes in rows.codes]
    sizes = abs(fit.outputs[first(0)])
    return [np.bincount(codes, sizes) > _FITTED_EXACTLY * sizes.mean() for codes in rows.codes]


def count_clusters(informative: list[Mask]) -> int | None:
    """Of two kinds, the fewer."""
    return min((int(counted.sum()) for counted in informative), default=None)


class Sandwich:
    """A `Meat`. `rows` are those of the fit's independent terms."""

    def __init__(self, fit: Fit, rows: Rows, informative: list[Mask], robust: Robust) -> None:
        self._fit, self._rows, self._informative, self._robust = fit, rows, informative, robust
        self.lags: int | None = None
        if rows.codes:  # the working regressions and their sums are kept, so their memory stays claimed
            self._meats = [self._clustered(codes) for codes, _ in rows.groupings]
        else:
            with scratch():
                self._meats = [self._unclustered()]
        self.method, self._factor = self._convention()

    def _clustered(self, codes: Indices) -> Matrix:
        fit, rows = self._fit, self._rows
        if not isinstance(fit, RowwiseFit):
            assert fit.terms
            with scratch():
                return gram_of(rows.sums(fit.terms.whitened_scores, codes))
        if codes.max() + 1 == codes.size and rows.strata is None:
            return congruent(fit.whitening, fit.meat(rows.weights**2))
        regressions, maps = self._robust.working
        sums = times(np.hstack(maps), np.vstack([one.score_sums(codes) for one in regressions]))
        rows.centre_in_strata(sums)
        return gram_of(sums)

    def _unclustered(self) -> Matrix:
        fit, rows = self._fit, self._rows
        if isinstance(fit, RowwiseFit) and not rows.serial:
            return congruent(fit.whitening, fit.meat(rows.weighting.squares))
        assert fit.terms
        if not rows.serial:
            return rows.products_by_block(fit.terms.whitened_scores)
        reserve_cells(3 * len(fit.whitening) * rows.weights.size, "the scores")
        scores = fit.terms.whitened_scores(slice(None))
        # Residuals, unlike scores, are the same however the regressors are coded or absorbed.
        rows = rows.with_lags_for(fit.outputs[None, first(0)] if isinstance(fit, RowwiseFit) else scores)
        self.lags = rows.lags
        return rows.products(scores)

    def _convention(self) -> tuple[SandwichMethod, float]:
        """The estimator's name and its small-sample factor."""
        fit, rows, clusters = self._fit, self._rows, count_clusters(self._informative)
        least_squares = math.isfinite(fit.residual_df)
        if clusters is None:
            name: SandwichMethod = "newey_west" if rows.serial else "hc1" if least_squares else "hc0"
            return name, rows.n / fit.residual_df if least_squares else 1.0
        if rows.strata is not None:
            return "survey_linearisation", 1.0
        factor = clusters / (clusters - 1) if clusters > 1 else math.nan
        if least_squares:
            n, p = rows.n, rows.n - fit.residual_df
            if effects := fit.model.effects:  # those nested in the clusters count as one, and empty clusters as none
                counted = zip(self._informative, rows.codes, strict=True)
                idle = max(0.0 if kept.all() else float(rows.repeats @ ~kept[codes]) for kept, codes in counted)
                nested = effects.rank - effects.rank_beside(rows.codes)
                n, p = n - idle, p - (nested or idle)
            factor *= (n - 1) / (n - p)
        return "cr1" if len(rows.codes) == 1 else "two_way_cr1", factor

    def variances(self, directions: Matrix) -> Vector:
        variances, *others = (self._factor * quadratic_forms(meat, directions) for meat in self._meats)
        unseen = np.zeros(variances.size, np.bool_)
        if self._rows.codes or (variances < _SUSPECT * likelihood_unit(self._fit)).any():
            unseen = self._robust.seen_shares(directions) < _NOTHING_SEEN
        if others:
            summed, larger = variances + others[0] - others[1], np.maximum(variances, others[0])
            cancelled = summed < _CANCELLED * np.minimum(variances, others[0])
            variances = np.where(cancelled, larger, summed)
            self._fit.model.sample.warnings.extend([_TWO_WAY] * bool((cancelled & ~unseen).any()))
        variances[unseen] = np.nan
        return variances
