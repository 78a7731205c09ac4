"""One climb in place of many starts, for as long as a search sees no sign that its candidates have other peaks."""

import bisect
import math
from collections.abc import Callable
from typing import Any, cast

from modelpick.arrays import Indices
from modelpick.fitting.fit import Fit, Fitter
from modelpick.fitting.general.fit import RowwiseFit
from modelpick.fitting.general.fitter import GeneralFitter
from modelpick.fitting.mixed.fit import MixedFit
from modelpick.fitting.mixed.generalised_fit import GeneralisedFitter
from modelpick.fitting.mixed.normal_fit import NormalFitter
from modelpick.fitting.newton import maximise

_PROBATION, _LEADERS = 24, 10  # fits
_SAME_PEAK = 1e-4  # in log-likelihood


def nearest_peak(fitter: Fitter, columns: Indices, near: Fit | None) -> Fit | None:
    """None if that is no proper fit, or this kind of model has no such climb."""
    fit: Fit | None = None
    if isinstance(fitter, NormalFitter | GeneralisedFitter):
        fit = fitter.attempt(columns, cast(Any, near), thorough=False)
    elif type(fitter) is GeneralFitter and isinstance(near, RowwiseFit) and near.converged and not near.boundary:
        bases, likelihood = fitter.likelihood_of(columns)
        peak = maximise(likelihood, fitter.start_from_columns(near, bases["mean"]), scale=likelihood.scale)
        fit = RowwiseFit(fitter.model, columns, bases, likelihood, peak) if peak.regular else None
    return fit if fit and fit.converged else None


class Shortcut:
    """The first candidates get both kinds of fit, and so does each that joins the leaders or is the best of its size.

    What it does depends on the order of the fits, so one thread must make them all.
    """

    def __init__(self, fitter: Fitter, loss: Callable[[Fit], float]) -> None:
        self._fitter, self._loss, self._count = fitter, loss, 0
        self._leaders, self._best_by_size = [math.inf] * _LEADERS, dict[int, float]()

    def _needs_check(self, fit: Fit) -> bool:
        loss, best = self._loss(fit), self._best_by_size.get(fit.n_parameters, math.inf)
        self._best_by_size[fit.n_parameters], self._count = min(best, loss), self._count + 1
        bisect.insort(self._leaders, loss)
        return loss < self._leaders.pop() or loss < best or self._count <= _PROBATION

    def fit(self, columns: Indices, near: Fit | None) -> tuple[Fit, bool | None]:
        """With whether one climb reached the highest peak; None if that was not checked."""
        quick = nearest_peak(self._fitter, columns, near)
        if isinstance(quick, MixedFit) and not quick.doubtful:
            return quick, True
        if quick and not self._needs_check(quick):
            return quick, None
        fit = self._fitter.attempt(columns, near)
        return fit, bool(quick and abs(fit.log_likelihood - quick.log_likelihood) < _SAME_PEAK)
