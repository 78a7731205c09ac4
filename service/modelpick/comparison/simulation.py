"""Responses drawn from a fitted model, and the parametric bootstrap for pairs on a boundary."""

import math

import numpy as np

from modelpick.arrays import Indices
from modelpick.families.distribution import redraw
from modelpick.fitting.fit import Fit
from modelpick.fitting.peaks import highest_peak

_BOOTSTRAP_ROWS = 1000  # the null distribution has settled by then, so a larger table is thinned
_ENOUGH_EXCEEDANCES = 15
_LEAST_DRAWS, _USUAL_DRAWS, _MOST_DRAWS = 19, 199, 1999


def representative_rows(fit: Fit, count: int, tie_break: Fit | None = None) -> Indices:
    """`count` evenly spaced observations, by fitted mean, so that neither row order nor weighting changes them."""
    key = fit.predictors[0] + 1e-3 * fit.model.observations.extra
    for basis in ((tie_break or fit).bases[part].vectors for part in (tie_break or fit).model.designs):
        key = key + 1e-3 * np.einsum("ij,ij->j", basis, basis) / max(len(basis), 1)
    order = np.argsort(key)
    ends = np.cumsum(fit.model.sample.weights[order])
    rows: Indices = order[np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))]
    return rows


def bootstrap_log_p(large: Fit, small: Fit, seed: int, statistic: float, alpha: float) -> float:
    """Refit both models to draws from the smaller, until the p-value is clear (Besag and Clifford's stopping rule)."""
    count = min(small.model.sample.n, max(_BOOTSTRAP_ROWS, 30 * large.n_parameters))
    rows, ones = representative_rows(small, count, large), np.ones(count)
    null, predictors = small.peak.likelihood, small.predictors.take(rows, axis=1)
    models = [fit.likelihood.at_rows(rows, ones) for fit in (large, small)]
    random = np.random.default_rng(seed)
    draws: list[float] = []
    exceedances, log_p = 0, 0.0
    for _ in range(int(min(max(_USUAL_DRAWS, 10 / alpha), _MOST_DRAWS))):
        seen = redraw(null.family, random, predictors, models[1].observations)
        larger, smaller = (highest_peak(model.with_observations(seen)).value for model in models)
        draws.append(2 * (larger - smaller) if larger > smaller else 0.0)
        exceedances += draws[-1] >= statistic - 1e-6
        if exceedances == _ENOUGH_EXCEEDANCES:
            return math.log(exceedances / len(draws))
        log_p = math.log((exceedances + 1) / (len(draws) + 1))
        if not exceedances and len(draws) >= _LEAST_DRAWS:
            # Beyond every draw, follow an exponential tail that is heavier than a chi-square's.
            log_p -= (statistic - max(draws)) / max(3.0, float(np.std(draws)))
            if log_p < math.log(alpha / 100):
                break
    return log_p
