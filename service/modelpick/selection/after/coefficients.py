"""Intervals for the chosen coefficients, given that each one's term was chosen.

The target is the full model's coefficient. Moving its estimate, with all that is independent of it held fixed, changes
every candidate's loss by a known quadratic. So the search drops the term only within one interval of values, the gap,
and the estimate has a t distribution with that gap cut out. docs/theory.md has the derivation.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Mask, Vector
from modelpick.budget import BUDGET
from modelpick.errors import OutOfTime, quote_all
from modelpick.fitting.fit import Estimates
from modelpick.fitting.linear.least_squares import columns_of
from modelpick.reports.coefficients import mean_rows
from modelpick.results import defined
from modelpick.selection.after.full_model import OUT_OF_TIME, FullModel
from modelpick.selection.after.rivals import Margins
from modelpick.selection.after.truncated_t import truncated_test
from modelpick.selection.scoring.scorer import Scorer
from modelpick.selection.scoring.walker import switched

_LEAST_RISE = 1e-3  # in -2 log L; a smaller one may be mostly the fitter's tolerance
_TIME = 0.9  # a share of what is left


@dataclass(frozen=True)
class SelectedCoefficient:
    """A coefficient of the chosen model, as the model with every term estimates it. Null where that one cannot."""

    name: str
    """The design column."""
    estimate: float | None
    """In the model with every term."""
    lower: float | None
    """The lower end of a confidence interval that allows for the search, and does not assume the model's variance."""
    upper: float | None
    """The upper end."""
    p_value: float | None
    """Two-sided, of a coefficient of 0, given that its term was chosen."""


class Chosen(NamedTuple):
    """What a search knows of the model that it ended on."""

    mask: Mask
    estimates: Estimates
    """With the model's own errors."""
    rss: float
    k: float


def _half_width(estimate: float, error: float, margin: float) -> float:
    """How far from 0 a model's estimate must be for it to beat a rival that it now beats by `margin` in t^2."""
    t = estimate / error
    return error * math.sqrt(max(t * t - margin, 0.0))


def _wald_per_deviance(scorer: Scorer, chosen: Chosen, wanted: Mask) -> Vector:
    """For each term of one coefficient: its t^2 over its likelihood ratio statistic. For other terms, 1.

    They part for a strong term, above all if dropping it would swell a dispersion or a random effect's variance.
    """
    ratios, terms = np.ones(wanted.size), np.flatnonzero(chosen.mask & wanted & (scorer.term_parameters == 1))
    deviances = scorer.score(np.vstack([chosen.mask, switched(chosen.mask, terms)])).deviance / scorer.inflation
    places, rises = scorer.model.design.starts[terms], deviances[1:] - deviances[0]
    walds = (chosen.estimates.values[places] / chosen.estimates.std_errors[places]) ** 2
    ratios[terms] = np.where((rises > _LEAST_RISE) & (walds > 0), walds / rises, 1)
    return ratios


class _Gaps:
    """A model that holds a term keeps it in the search wherever it beats the best model without the term.

    Only two are consulted, the chosen and the full. Others could only narrow the gap, so that is conservative.
    """

    def __init__(self, scorer: Scorer, chosen: Chosen, full: Estimates, margins: Margins) -> None:
        over_chosen, over_full = np.maximum(margins.over_chosen, 0), margins.over_full
        context, self._variance_ratio, self._by_tic = scorer.context, 1.0, scorer.criterion_name == "tic"
        if context.least_squares:  # from n log RSS to t^2, and from each model's residual variance to a common one
            df, full_df = context.n + 1 - chosen.k, context.full_rss / context.full_variance
            over_chosen, over_full = np.expm1(over_chosen / context.n) * df, np.expm1(over_full / context.n) * full_df
            self._variance_ratio = context.full_variance / (chosen.rss / df)
        else:
            over_chosen = over_chosen * _wald_per_deviance(scorer, chosen, np.isfinite(over_chosen))
        self._margins = list(zip(over_chosen.tolist(), over_full.tolist(), strict=True))
        self._estimates = np.array([chosen.estimates.values, chosen.estimates.std_errors, full.values, full.std_errors])

    def of(self, place: int, term: int, robust_error: float) -> tuple[float, float]:
        """The changes in the full model's estimate between which the term would be dropped. NaN if not known."""
        estimate, error, full_estimate, full_error = self._estimates[:, place].tolist()
        margin, full_margin = self._margins[term]
        if margin == math.inf:
            return 0.0, 0.0
        if not (error > 0 and full_error > 0):
            return math.nan, math.nan
        slope = min((error / full_error) ** 2 * self._variance_ratio, 1.0)  # of the chosen estimate on the full one
        width = _half_width(estimate, error, margin)
        low, high = (-estimate - width) / slope, (-estimate + width) / slope
        if not math.isnan(full_margin):
            width = _half_width(full_estimate, full_error, full_margin)
            low, high = max(low, -full_estimate - width), min(high, -full_estimate + width)
        if self._by_tic:
            # Its price is twice the robust variance. The rivals' traces show that too noisily, and most of all when a
            # term was chosen for their noise.
            width = min(math.sqrt(2) * robust_error, abs(full_estimate))
            ends = [-full_estimate - width, -full_estimate + width, *((low, high) if low < high else ())]
            low, high = min(ends), max(ends)
        return (0.0, 0.0) if low >= high else (low, high)


def _coefficient(name: str, gap: tuple[float, float], *interval: float) -> SelectedCoefficient:
    estimate, error, df, critical = interval
    if math.isnan(error + gap[0]):
        return SelectedCoefficient(name, defined(estimate), None, None, None)
    side = 1.0 if gap[0] + gap[1] <= 0 else -1.0  # the gap is below the estimate, or above it
    near, far = sorted((abs(gap[0]) / error, abs(gap[1]) / error))
    p_value, reach = truncated_test(side * estimate / error, near, far, df, critical)
    ends = estimate - side * reach * error, estimate + side * critical * error
    return SelectedCoefficient(name, estimate, min(ends), max(ends), p_value)


def after_selection(
    scorer: Scorer, full: FullModel | str, chosen: Chosen, margins: Callable[[], Margins], level: float
) -> list[SelectedCoefficient] | str:
    """Or the reason that there are none."""
    if isinstance(full, str):
        return full
    model, design = scorer.model, scorer.model.design
    columns = columns_of(design.starts, chosen.mask).tolist()
    if clashes := set(scorer.aliased(scorer.everything)).intersection(columns) - {*scorer.aliased(chosen.mask)}:
        names = quote_all([design.names[j] for j in sorted(clashes)])
        return f"The model with every term cannot tell {names} from other columns. Leave out the redundant terms."
    rows = mean_rows(model, chosen.estimates.values.tolist(), columns)
    if not rows:
        return []
    places = np.array(list(rows), np.int64)
    terms = (design.starts.searchsorted(places % len(design.names), "right") - 1).tolist()
    with suppress(OutOfTime), BUDGET.get().share_of_time(_TIME):
        gaps, intervals = (
            _Gaps(scorer, chosen, full.estimates, margins()),
            np.array(full.intervals(places, level)).T.tolist(),
        )
        return [
            _coefficient(name, gaps.of(place, term, interval[1]) if term >= 0 else (0.0, 0.0), *interval)
            for (place, name), term, interval in zip(rows.items(), terms, intervals, strict=True)
        ]
    return OUT_OF_TIME
