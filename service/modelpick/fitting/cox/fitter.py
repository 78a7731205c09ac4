"""Fits a Cox model, or any subset of its columns, from one factorisation."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from modelpick.arrays import Indices, Vector
from modelpick.budget import reserve_cells, scratch
from modelpick.fitting.cox.cohort import Cohort
from modelpick.fitting.cox.fit import CoxFit
from modelpick.fitting.cox.likelihood import PartialLikelihood
from modelpick.fitting.model import Model
from modelpick.fitting.newton import maximise
from modelpick.fitting.spaces.basis import Basis
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.fitting.spaces.spans import span_of
from modelpick.numerics.columns import Columns

_SQUARES_PER_FIT = 10  # matrices of the size of the Hessian that a fit holds at once
_PILOT_SHARE = 20  # a fit to one row in so many saves a pass or two over all
_PILOT_EVENTS = 100  # that it needs for each coefficient and each stratum
_STRETCH = 16  # rows that it reads together
_ROUGH_GAIN = 3.0  # in log-likelihood: a step that gains no more ends well within its noise


def _without_ones(regressors: Regressors) -> Regressors:
    """A large design's regressors are centred by a column of ones, which the partial likelihood has no need of."""
    columns, mixing = regressors.columns, regressors.mixing
    if mixing is None or not len(columns.numbers) or columns.numbers[0] is not None:
        return regressors
    rest = Columns(columns.numbers[1:], columns.centres[1:], columns.codes - np.uint32(1), columns.dummies)
    return Regressors(regressors.size, regressors.length, lambda: rest, mixing[:, 1:].copy())


def _pilot(likelihood: PartialLikelihood) -> Vector:
    """Near the peak, from a small share of the rows if there are enough, and otherwise 0."""
    cohort, regressors, offset = likelihood.cohort, likelihood.regressors, likelihood.offset
    start = np.zeros(regressors.size)
    needed = _PILOT_SHARE * _PILOT_EVENTS * (start.size + cohort.n_groups)
    if not start.size or np.count_nonzero(cohort.died) < needed:
        return start
    stretches = regressors.length // _STRETCH
    chosen = np.sort(np.random.default_rng(0).choice(stretches, stretches // _PILOT_SHARE, replace=False))
    rows = np.add.outer(_STRETCH * chosen, np.arange(_STRETCH)).ravel()
    if not cohort.died[rows].any():
        return start
    with scratch():
        share = PartialLikelihood(cohort.take(rows), regressors.take(rows), None if offset is None else offset[rows])
        peak = maximise(share, start, _ROUGH_GAIN)
        if not peak.regular:
            return start
        # The risk sets' means are most of the work of Newton's step, and for the first the share's are good enough.
        theta, scale = peak.point.theta, cohort.deaths.sum() / share.cohort.deaths.sum()
        score, squares = likelihood.risks(theta).score_and_squares
        _, step, failed = lapack.dposv(squares - scale * share.risks(theta).squares_of_means(), score)
    return theta + step if not failed and step @ step < 1 else theta


class CoxFitter:
    def __init__(self, model: Model) -> None:
        self.model, self._cohort = model, Cohort.of(model)
        metric, self._grouped = self._cohort.metric, self._cohort.n_groups > 1
        effects = self._cohort.constants if self._grouped else None
        self._span = span_of(model.design, metric, intercept=not self._grouped, effects=effects)
        self._offset = model.known.get("mean")
        if self._offset is not None:  # it is centred as the columns are, so that no risk overflows
            self._offset = self._cohort.constants.under(metric).partial_out([self._offset])[0][0] * (metric > 0)

    def _basis(self, columns: Indices) -> Basis:
        """Of the columns after the intercept."""
        if self._grouped:  # the span has no intercept
            return self._span.basis(columns[1:] - 1)
        basis = self._span.basis(columns).without_constant()
        return replace(basis, kept=basis.kept[1:] - 1, to_coefficients=basis.to_coefficients[1:])

    def _nearest(self, basis: Basis, near: CoxFit) -> Vector:
        """The nearest predictor to that of `near` that this basis can give."""
        factor, coefficients = self._span.factor, np.nan_to_num(near.coefficients(0).values[int(self._grouped) :])
        predictor = coefficients * factor.scales @ factor.coordinates
        return np.asarray(basis.coordinates @ predictor / math.sqrt(self._span.total))

    def attempt(self, columns: Indices | None = None, near: CoxFit | None = None) -> CoxFit:
        names = self.model.design.names
        basis = self._basis(columns := np.arange(len(names)) if columns is None else columns)
        reserve_cells(_SQUARES_PER_FIT * basis.regressors.columns.size**2, "the Hessian")
        per_set = 12 + 2 * basis.regressors.columns.size
        reserve_cells(3 * basis.regressors.length + per_set * self._cohort.deaths.size, "the risks at the peak")
        likelihood = PartialLikelihood(self._cohort, _without_ones(basis.regressors), self._offset)
        usable = near and near.peak.regular and near.model.design.names == names
        peak = maximise(likelihood, start := self._nearest(basis, near) if near and usable else _pilot(likelihood))
        if not peak.converged and start.any():
            peak = maximise(likelihood, 0 * start)
        return CoxFit(self.model, columns, basis.regressors, columns[1:][basis.kept], basis.to_coefficients, peak)
