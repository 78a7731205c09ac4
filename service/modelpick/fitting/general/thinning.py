"""A fixed number of rows that stand for all those of a fit, for simulations whose cost must not grow with the table."""

import numpy as np

from modelpick.arrays import Indices
from modelpick.data.dependence import runs_of
from modelpick.families.simulation import censored_at_random
from modelpick.fitting.general.fit import RowwiseFit


def representative_rows(fit: RowwiseFit, count: int, tie_break: RowwiseFit | None = None) -> Indices:
    """`count` evenly spaced observations, by fitted mean, which row order, weighting and units leave alone."""
    seen, other = fit.model.observations, tie_break or fit
    key = fit.predictors[0] / (np.ptp(fit.predictors[0]) or 1) + 1e-3 * seen.extra
    if censored_at_random(seen):
        key += 1e-4 * (seen.y / abs(seen.y).max() + seen.exact)
    for regressors in (other.bases[part].regressors for part in other.model.designs):
        for run in runs_of(key.size, regressors.size):
            key[run] += 1e-3 * regressors.squares(run.start, run.stop) / max(regressors.size, 1)
    order = np.argsort(key)
    ends = np.cumsum(fit.model.sample.weights[order])
    rows: Indices = order[np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))]
    return rows
