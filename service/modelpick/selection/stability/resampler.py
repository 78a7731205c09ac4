"""Bootstrap resamples of a model's independent units."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from modelpick.arrays import Indices, Vector
from modelpick.data.dependence import Rows
from modelpick.fitting.model import Model, realise
from modelpick.formula.coding import Purpose
from modelpick.resampling.refits import learns_nothing
from modelpick.selection.groups import outermost_groups
from modelpick.selection.scoring.scorer import Scorer

Unit = Literal["rows", "clusters", "stretches"]


class Resample(NamedTuple):
    counts: Vector
    """What each row of the sample weighs in it, on the scale of `Sample.weights`."""
    model: Model
    rows: Rows
    """A cluster that was drawn twice is two clusters."""


class Resampler:
    """Of two kinds of cluster it draws the fewer; with strata, within each; with `serial`, stretches of `lags` + 1.

    Without clusters, a mixed model's outermost groups serve as them.
    """

    def __init__(self, scorer: Scorer, purpose: Purpose, seed: int) -> None:
        model, rows = scorer.model, scorer.rows_with_lags
        self._model, self._rows, self._purpose, self._random = model, rows, purpose, np.random.default_rng(seed)
        groups = outermost_groups(model)
        self.unit: Unit = "stretches" if rows.serial else "clusters" if rows.over(groups).codes else "rows"
        if rows.serial:
            codes = rows.stretches(max(round(rows.n / ((rows.lags or 0) + 1)), 2))
        else:
            codes = min(rows.codes, key=np.max, default=np.arange(model.sample.rows) if groups is None else groups)
        self._by_unit, self._sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
        self._frequencies = self.unit == "rows" and rows.weighting.kind == "weights"
        # Least squares on dense columns can give rows no weight, and so keep its design, unless leverages are needed.
        plain = scorer.context.least_squares and not (model.plan.absorbed or scorer.quadratic.span.coded)
        self._keeps_design = self._frequencies and plain and not scorer.criterion.needs_rows and learns_nothing(model)

    def draw(self) -> Resample:
        return self._of_observations() if self._frequencies else self._of_units()

    def _of_observations(self) -> Resample:
        model, sample = self._model, self._model.sample
        if sample.n == sample.rows:
            drawn = np.bincount(self._random.integers(sample.rows, size=sample.rows), minlength=sample.rows)
        else:
            drawn = self._random.multinomial(sample.n, sample.weights / sample.n)
        counts = drawn.astype(np.float64)
        if self._keeps_design:
            resampled = replace(model, sample=sample.take(self._by_unit, counts))
        else:
            resampled = realise(model.plan, sample.take(np.flatnonzero(drawn), counts[drawn > 0]), self._purpose)
        return Resample(counts, resampled, Rows(resampled.sample.weighting))

    def _draw_units(self) -> Indices:
        if (strata := self._rows.strata) is None:
            return self._random.integers(self._sizes.size, size=self._sizes.size)
        sizes = np.bincount(strata)
        places = (sizes.cumsum() - sizes)[strata] + self._random.integers(sizes[strata])
        return np.asarray(np.argsort(strata, kind="stable")[places])

    def _of_units(self) -> Resample:
        model, rows, units = self._model, self._rows, self._draw_units()
        sizes = self._sizes[units]
        shifts = self._sizes.cumsum()[units] - sizes.cumsum()
        taken = self._by_unit[np.arange(sizes.sum()) + shifts.repeat(sizes)]
        sample, copies = model.sample.take(taken), np.arange(units.size, dtype=np.float64).repeat(sizes)
        fewer = min(rows.codes, key=np.max, default=None)
        clusters = [copies if codes is fewer else 1.0 * codes[taken] for codes in rows.codes]
        strata = None if rows.strata is None else rows.strata[units].repeat(sizes).astype(np.float64)
        lags = rows.lags if rows.lags_given else None
        counts = np.bincount(taken, minlength=model.sample.rows) * model.sample.weights
        resampled = realise(model.plan, sample, self._purpose)
        return Resample(counts, resampled, Rows(sample.weighting, clusters, rows.serial, lags, strata))
