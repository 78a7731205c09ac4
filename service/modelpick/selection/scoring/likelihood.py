"""Subsets of any kind of model but least squares, by maximum likelihood.

Every fit starts from one anchor, which moves only while a single thread is at work. So a fit depends on its terms
alone, whichever thread makes it and whenever. A search that takes a `Shortcut` keeps to one thread.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Mask, Masks, Vector
from modelpick.budget import checkpoint, map_shared, scratch
from modelpick.criteria.definitions import CRITERIA, Array, Context, Criterion, Fits
from modelpick.data.dependence import Rows
from modelpick.errors import Refusal, quote_all
from modelpick.fitting.fit import Estimates, Fit, Fitter
from modelpick.fitting.linear.least_squares import LeastSquares, columns_of
from modelpick.lazy import lazy
from modelpick.numerics.factorise import inverse_of_lower
from modelpick.reports.overdispersion import c_hat, overdispersion_notices
from modelpick.results import Notice
from modelpick.selection.scoring.scorer import Scorer
from modelpick.selection.scoring.shortcut import Shortcut, nearest_peak
from modelpick.selection.scoring.walker import FittingWalker, Walker
from modelpick.selection.space import Space

_SECONDS_PER_FIT, _SECONDS_PER_ROW, _SECONDS_PER_PRODUCT = 1.2e-4, 4e-8, 4e-10
_SHORTEST_RUN = 4  # fits that are made at once
_STARTS = 6  # about how many climbs a family with several peaks takes
_TRACE_SHARE = 0.25  # of a fit's cost
_DEAR_FIT = 1e-3  # seconds
_DEAR_CLIMB = 3e-3  # seconds; below this, threads lose more in fights over the interpreter than they gain
_SHORTCUT_TERMS = 6  # with fewer, nearly every candidate would be checked
_CHEAP_FULL_MODEL = 1.0  # seconds
_DEVIANCE_MARGIN = 1e-6  # for the fitter's tolerance
_ALWAYS_ENUMERATED, _BATCH_MODELS = 1024, 8
_ENUMERATED = (4096, 5.0), (math.inf, 1.0)  # so many candidates, if they take no more seconds


class _Report(NamedTuple):
    """What is told of a model that is chosen or averaged."""

    estimates: Estimates
    notices: list[Notice]


class _Entry(NamedTuple):
    deviance: float
    k: float
    trace: float
    aliased: list[int]
    separated: bool
    failed: bool
    report: _Report | None


class Outline(NamedTuple):
    """What a model's fit says of the models within it."""

    least_deviance: float
    k: float
    parameters: Indices
    """Of each term: the most that dropping it can save."""
    importance: Vector
    """Roughly how much the deviance would rise without each term: its Wald statistic, column by column."""


def _rough_loss(criterion: Criterion, context: Context, fit: Fit) -> float:
    """With the count of parameters in place of Takeuchi's."""
    k = fit.n_parameters
    return float(criterion.loss(Fits(*np.array([[-2 * fit.log_likelihood, k, np.nan, np.nan, k]]).T), context)[0])


class LikelihoodScorer(Scorer):
    def __init__(
        self, fitter: Fitter, rows: Rows, criterion: str | None, averaging: bool, given_c_hat: float | None
    ) -> None:
        model = fitter.model
        self.model, self.rows, self._fitter, self._starts = model, rows, fitter, model.design.starts
        self._anchor: Fit | None = None
        self._known: dict[bytes, _Entry] = {}
        self._failures: dict[bytes, Refusal] = {}
        self._shortcut: Shortcut | None = None
        self._unchecked: set[bytes] = set()
        self._tallied: set[bytes] = set()
        self._tallied_failures = 0
        self._overdispersion: list[Notice] | None = None
        everything, self.saturated = self.everything, len(model.design.names) >= model.sample.n
        full_cost, estimated = self._fit_costs(len(model.design.names)), math.nan
        typical = len(model.design.names) / 2
        self.threaded = bool(self._climb_costs(typical) > _DEAR_CLIMB)
        # A dear fit is not made twice, least of all once time has run out.
        self._keeps_reports = averaging or bool(self._fit_costs(typical) > _DEAR_FIT)
        wants_c_hat = given_c_hat is None and (
            CRITERIA[criterion].needs == "c_hat" if criterion else model.family.variance is not None
        )
        if not self.saturated and (wants_c_hat or full_cost < _CHEAP_FULL_MODEL):
            self._overdispersion = []
            self.start_from(everything)
            self.full_fit = self._anchor or self.full_fit
            if self._anchor and not self._entry(everything).failed:
                estimated, self._overdispersion = c_hat(self._anchor), overdispersion_notices(self._anchor)
        with scratch():
            any_fit = self._anchor or self.fit(~everything)
        context = replace(
            any_fit.context,
            c_hat=given_c_hat or estimated,
            overdispersed=bool(given_c_hat or self._overdispersion),
        )
        self._settle(context, criterion)
        if (needs := CRITERIA[self.criterion_name].needs) == "c_hat" or self.criterion_name == "tic":
            self._overdispersion = []  # the criterion allows for it
        if self.criterion_name == "tic" and model.plan.formula.random_terms and any_fit.terms is None:
            detail = "tic needs independent groups of rows, and crossed random effects leave none."
            raise Refusal(f"{detail} Choose by aic, and send no clusters, strata or serial.", "criterion")
        if needs == "c_hat":
            self.inflation = context.c_hat
        many_starts = model.family.several_peaks or (model.plan.formula.random_terms and not self.threaded)
        if many_starts and everything.size >= _SHORTCUT_TERMS and self._anchor:
            self._shortcut, self.threaded = Shortcut(fitter, partial(_rough_loss, self.criterion, self.context)), False

    @lazy
    def full_fit(self) -> Fit:
        fit = self.fit(self.everything)
        self._remember(self.everything, fit, with_report=True)
        return fit

    @lazy
    def quadratic(self) -> LeastSquares:
        """A model's RSS is 1 plus the full model's Wald statistic for the terms that it lacks."""
        fit, blocks, first = self.full_fit, self.model.mean_blocks, self._starts[0]
        places = [place for place, parameter in enumerate(self.model.family.parameters) if parameter.part == "mean"]
        by_column = np.arange(blocks * self._starts[-1]).reshape(blocks, -1)[:, first:].T.ravel()
        whitened = np.vstack([fit.coefficients(place).gradient for place in places])[by_column] @ fit.whitening.T
        estimates = fit.estimates()
        values, errors = estimates.values[by_column], estimates.std_errors[by_column]
        known = np.flatnonzero(errors > 0)
        # With R'R the correlations of the estimates, the rows of R^-1 have their inverse as inner products.
        columns = np.zeros((values.size, known.size + 1))
        triangle = np.asarray(np.linalg.qr((whitened[known] / errors[known, None]).T, "r"))
        columns[known, :-1] = inverse_of_lower(triangle.T).T
        response = np.append(values[known] / errors[known] @ columns[known, :-1], 1.0)
        return LeastSquares(columns, (self._starts - first) * blocks, response, np.ones(response.size))

    def knows(self, mask: Mask) -> bool:
        return mask.tobytes() in self._known

    def start_from(self, mask: Mask) -> None:
        if mask.tobytes() not in self._failures:
            with scratch():
                fit = self.fit(mask)
                self._remember(mask, fit)
            if self._anchor is None or (not fit.boundary and fit.converged):
                self._anchor = fit
        self._tally(mask)

    def fit(self, mask: Mask) -> Fit:
        checkpoint()
        key, columns = mask.tobytes(), columns_of(self._starts, mask)
        if self._shortcut is None or key in self._known:
            quick = nearest_peak(self._fitter, columns, self._anchor) if key in self._unchecked else None
            return quick or self._fitter.attempt(columns, self._anchor)
        fit, same_peak = self._shortcut.fit(columns, self._anchor)
        if same_peak is None:
            self._unchecked.add(key)
        elif not same_peak:
            self._known = {key: entry for key, entry in self._known.items() if key not in self._unchecked}
            self._shortcut, self._unchecked = None, set()
        return fit

    def _remember(self, mask: Mask, fit: Fit, with_rows: bool = False, with_report: bool = False) -> _Entry:
        """What is known already stands, so that a model has one value throughout."""
        entry, usable = self._known.get(mask.tobytes()), math.isfinite(fit.log_likelihood)
        if entry is None:
            aliased = fit.aliased.tolist()
            deviance, problem = -2 * fit.log_likelihood if usable else math.nan, fit.problem(allow_separation=True)
            entry = _Entry(deviance, fit.n_parameters, math.nan, aliased, fit.separated, problem is not None, None)
            if problem:
                detail = f"In the candidate with {quote_all(self.labels(mask)) or 'no terms'}: {problem.detail}"
                self._failures[mask.tobytes()] = Refusal(detail, *problem.path)
                unknown = Estimates(*np.full((2, len(self.model.coefficient_names)), np.nan))
                entry = entry._replace(report=_Report(unknown, []))
        if with_rows and not entry.failed:
            entry = entry._replace(trace=self._trace(fit))
        if (with_report or self._keeps_reports) and not entry.report:
            entry = entry._replace(report=self._report(fit))
        self._known[mask.tobytes()] = entry
        return entry

    def _tally(self, mask: Mask) -> None:
        """Failures are slow, so where they are the rule the search ends at once.

        Only the models that a single thread has asked for count, in its order, so that no race decides this.
        """
        if (key := mask.tobytes()) not in self._tallied:
            self._tallied.add(key)
            self._tallied_failures += key in self._failures
            if 2 * self._tallied_failures > len(self._tallied) + 1:
                self._refuse_if_failed(mask)

    def _refuse_if_failed(self, mask: Mask) -> None:
        if failure := self._failures.get(mask.tobytes()):
            raise Refusal(failure.detail, *failure.path)

    def _report(self, fit: Fit) -> _Report:
        estimates = fit.estimates()
        if fit.separated:
            by_column, kept = (
                estimates.values.reshape(self.model.mean_blocks, -1),
                np.setdiff1d(fit.columns, fit.aliased),
            )
            by_column[:, kept] = np.nan_to_num(by_column[:, kept], nan=np.inf)
        # Without the full model to go by, the chosen one must show it.
        overdispersion = overdispersion_notices(fit) if self._overdispersion is None else []
        return _Report(estimates, fit.notices() + overdispersion)

    def _entry(self, mask: Mask, with_rows: bool = False, with_report: bool = False) -> _Entry:
        entry = self._known.get(mask.tobytes())
        lacks_trace = entry and with_rows and math.isnan(entry.trace) and not entry.failed
        if entry is None or lacks_trace or (with_report and not entry.report):
            with scratch():
                entry = self._remember(mask, self.fit(mask), with_rows, with_report)
        return entry

    def _reported(self, mask: Mask) -> _Report:
        report = self._entry(mask, with_report=True).report
        assert report is not None
        return report

    def score(self, masks: Masks, with_rows: bool = False) -> Fits:
        """A fit that found no peak is scored by the likelihood that it reached."""
        deviance, k, trace = np.array([self._entry(mask, with_rows)[:3] for mask in masks]).reshape(-1, 3).T.copy()
        undefined = np.full(len(masks), np.nan)
        return Fits(deviance, k, undefined, undefined, trace if with_rows else undefined)

    def score_many(self, masks: Masks, with_rows: bool = False) -> Fits:
        new = list({key: mask for mask in masks if (key := mask.tobytes()) not in self._tallied}.values())
        if self._shortcut:  # so that the first fits, which it checks, are of all kinds
            new = [new[place] for place in np.random.default_rng(0).permutation(len(new))]
        while new:  # in runs that grow, so that a hopeless list is given up early
            length = max(len(self._tallied), _SHORTEST_RUN)
            run, new = new[:length], new[length:]
            if self.threaded:
                map_shared(lambda mask: self._entry(mask, with_rows), run)
            for mask in run:
                self._entry(mask, with_rows)
                self._tally(mask)
        return self.score(masks, with_rows)

    def _climb_costs(self, columns: Array | float) -> Vector:
        per_row = _SECONDS_PER_ROW + _SECONDS_PER_PRODUCT * (columns * self.model.mean_blocks) ** 2
        return np.asarray(_SECONDS_PER_FIT + self.model.sample.rows * per_row)

    def _fit_costs(self, columns: Array | float) -> Vector:
        family = self.model.family
        effort = (len(family.parameters) - self.model.mean_blocks + 1) * (_STARTS if family.several_peaks else 1)
        return effort * self._climb_costs(columns)

    def cost(self, masks: Masks, with_rows: bool) -> float:
        fits = float(self._fit_costs(masks @ np.diff(self._starts) + 1.0).sum()) * (1 + _TRACE_SHARE * with_rows)
        return fits + self._dependent_traces_cost(masks) if with_rows and self.rows.dependent else fits

    def enumeration(self, space: Space, criterion: Criterion) -> tuple[int, int]:
        typical = float(np.diff(self._starts) @ (space.fixed + space.free / 2))
        affordable = (min(count, seconds / float(self._fit_costs(typical))) for count, seconds in _ENUMERATED)
        return int(max(_ALWAYS_ENUMERATED, *affordable)), _BATCH_MODELS

    def least_misfit(self, mask: Mask) -> float:
        entry = self._entry(mask)
        return -math.inf if entry.failed else entry.deviance - _DEVIANCE_MARGIN

    def outline(self, mask: Mask) -> Outline:
        entry, blocks = self._entry(mask, with_report=True), self.model.mean_blocks
        estimates = self._reported(mask).estimates
        independent = np.setdiff1d(columns_of(self._starts, mask), entry.aliased)
        walds = np.nan_to_num((estimates.values / estimates.std_errors) ** 2, posinf=0)
        squares = walds.reshape(blocks, -1).sum(axis=0)
        parameters = blocks * np.diff(np.searchsorted(independent, self._starts))
        return Outline(self.least_misfit(mask), entry.k, parameters, np.add.reduceat(squares, self._starts[:-1]))

    def estimate(self, mask: Mask) -> Estimates:
        estimates = self._reported(mask).estimates
        return Estimates(estimates.values, estimates.std_errors * math.sqrt(self.inflation))

    def aliased(self, mask: Mask) -> list[int]:
        return self._entry(mask).aliased

    def separated(self, mask: Mask) -> bool:
        return self._entry(mask).separated

    def notices(self, mask: Mask) -> list[Notice]:
        notices = self._reported(mask).notices + (self._overdispersion or [])
        self._refuse_if_failed(mask)
        if self._failures:
            detail = "Some candidates have no proper fit, and are ranked by the likelihood that they reached."
            notices.append(Notice("failed_candidates", f"{detail} {self._failures[min(self._failures)].detail}"))
        return notices

    def walker(self, mask: Mask, with_rows: bool = False) -> Walker:
        def score_near(current: Mask, neighbours: Masks) -> Fits:
            self.start_from(current)
            return self.score_many(neighbours, with_rows)

        return FittingWalker(mask, score_near)

    def check_full_model(self, advice: str, field: str) -> None:
        """Its own fit says what is wrong with it."""
