"""Fits of subsets of one model's terms: by least squares, or by maximum likelihood from a neighbour's fit."""

import math
from dataclasses import replace
from itertools import compress
from typing import Protocol

import numpy as np

from modelpick.arrays import Indices, Mask, Masks, Vector
from modelpick.criteria.definitions import Context, Fits
from modelpick.errors import Refusal, quote_all
from modelpick.fitting.fit import Fit, Fitter
from modelpick.fitting.least_squares import Estimates, LeastSquares, columns_of
from modelpick.fitting.specification import Model
from modelpick.formula.design import aliasing_notices
from modelpick.results import Notice


class Scorer(Protocol):
    model: Model
    context: Context

    def score(self, masks: Masks, with_rows: bool = False) -> Fits:
        """Refuses a model that has no fit. A saturated linear model has NaN instead."""

    def estimate(self, mask: Mask) -> Estimates: ...

    def aliased(self, mask: Mask) -> list[int]: ...

    def notices(self, mask: Mask) -> list[Notice]: ...


def labels_of(model: Model, mask: Mask) -> list[str]:
    return list(compress(model.design.labels, mask.tolist()))


def aliased_names(scorer: Scorer, mask: Mask) -> list[str]:
    design = scorer.model.design
    return [design.names[j] for j in scorer.aliased(mask) if j not in design.spare]


class LinearScorer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.least_squares = LeastSquares.of(model)
        self.context = self.least_squares.context
        self.saturated = self.least_squares.rank >= model.sample.n

    def use_cp_variance(self, variance: float) -> None:
        self.context = replace(self.context, cp_variance=variance)

    def score(self, masks: Masks, with_rows: bool = False) -> Fits:
        fits = self.least_squares.score(masks, with_rows)
        if self.least_squares.exact_fit:
            saturated = fits.k > self.context.n
            if (perfect := np.flatnonzero((fits.rss == 0) & ~saturated)).size:
                raise self.perfect_fit(masks[perfect[0]])
            fits.deviance[saturated] = fits.rss[saturated] = fits.press[saturated] = np.nan
        return fits

    def perfect_fit(self, mask: Mask) -> Refusal:
        needed = mask.copy()
        for term in np.flatnonzero(mask)[::-1][:100]:
            needed[term] = False
            needed[term] = self.least_squares.score(needed[None]).rss[0] > 0
        return Refusal(
            f"The response is an exact linear function of {quote_all(labels_of(self.model, needed))}: a perfect fit. "
            "Its error variance is 0, so no criterion can rank it. Was the response computed from these terms?",
            "formula",
        )

    def estimate(self, mask: Mask) -> Estimates:
        return self.least_squares.estimate(mask)

    def aliased(self, mask: Mask) -> list[int]:
        return self.least_squares.aliased(mask)

    def notices(self, mask: Mask) -> list[Notice]:
        if self.saturated or self.least_squares.rank == len(self.model.design.names):
            return []
        return aliasing_notices(self.model.design, self.aliased(np.ones_like(mask)))


class LikelihoodScorer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.context = Context(model.sample.n)
        self._fitter = Fitter(model)
        self._latest: Fit | None = None
        self._known: dict[bytes, tuple[float, float, float, list[int]]] = {}

    def attempt(self, mask: Mask, near: Fit | None = None) -> Fit:
        """A fit that may have a problem."""
        fit = self._fitter.attempt(columns_of(self.model.design.starts, mask), near or self._latest)
        self._latest = fit if fit.peak.regular else self._latest
        if fit.peak.regular:
            self._remember(mask, fit, with_rows=False)
        return fit

    def _fit(self, mask: Mask) -> Fit:
        fit = self.attempt(mask)
        if problem := fit.problem():
            terms = quote_all(labels_of(self.model, mask)) or "no terms"
            raise Refusal(f"In the candidate with {terms}: {problem.detail}", *problem.path)
        return fit

    def _remember(self, mask: Mask, fit: Fit, with_rows: bool) -> None:
        aliased = np.delete(fit.columns, fit.basis.kept).tolist() if fit.basis.kept.size < fit.columns.size else []
        entry = (-2 * fit.log_likelihood, fit.n_parameters, fit.trace() if with_rows else math.nan, aliased)
        if with_rows or mask.tobytes() not in self._known:
            self._known[mask.tobytes()] = entry

    def _entry(self, mask: Mask, with_rows: bool) -> tuple[float, float, float, list[int]]:
        entry = self._known.get(mask.tobytes())
        if entry is None or (with_rows and math.isnan(entry[2])):
            self._remember(mask, self._fit(mask), with_rows)
        return self._known[mask.tobytes()]

    def score(self, masks: Masks, with_rows: bool = False) -> Fits:
        deviance, k, trace = np.array([self._entry(mask, with_rows)[:3] for mask in masks]).reshape(-1, 3).T.copy()
        undefined = np.full(len(masks), np.nan)
        return Fits(deviance, k, undefined, undefined, trace if with_rows else undefined)

    def estimate(self, mask: Mask) -> Estimates:
        return self._fit(mask).estimates()

    def aliased(self, mask: Mask) -> list[int]:
        return self._entry(mask, with_rows=False)[3]

    def notices(self, mask: Mask) -> list[Notice]:
        return self._fit(mask).notices()

    def independent_columns(self, fit: Fit) -> Indices:
        """How many parameters each term has in a fit, which is the most that dropping it can save."""
        starts = self.model.design.starts
        return np.diff(np.searchsorted(fit.columns[fit.basis.kept], starts))

    def importance(self, fit: Fit) -> Vector:
        """Roughly how much the deviance would rise without each term: its Wald statistic, column by column."""
        estimates, starts = fit.estimates(), self.model.design.starts
        squares = np.nan_to_num((estimates.values / estimates.std_errors) ** 2, posinf=0)
        return np.add.reduceat(squares, starts[:-1])


def scorer_for(model: Model) -> LinearScorer | LikelihoodScorer:
    return LinearScorer(model) if model.linear else LikelihoodScorer(model)
