"""The model confidence set of Hansen, Lunde and Nason (2011), with their range statistic, on row log-likelihoods."""

import numpy as np

from modelpick.arrays import Matrix, Vector, kernel
from modelpick.budget import checkpoint
from modelpick.data.dependence import Rows, square_root

_DRAWS = 5_000


@kernel
def _widen(ranges: Vector, draws: Matrix, precisions: Vector) -> None:
    """Bring the last of `draws`' models into each draw's largest standardised difference."""
    newest = draws[-1]
    for other in range(len(draws) - 1):
        rival, precision = draws[other], precisions[other]
        for i in range(ranges.size):
            size = abs(newest[i] - rival[i]) * precision
            ranges[i] = size if size > ranges[i] else ranges[i]


def _pair_variances(products: Matrix) -> Matrix:
    own = np.diag(products)
    return np.maximum(own[:, None] + own - 2 * products, 0)


def confidence_p_values(log_likelihoods: Matrix, k: Vector, rows: Rows, seed: int) -> Vector:
    """A model is in the set at level 1 - alpha when its p-value is at least alpha.

    As in the centred test, each parameter costs half a unit of log-likelihood, which is what it gains by chance.
    That gain varies, which matters when two fits are close, so its variance is added to each pair's.
    """
    totals = log_likelihoods @ rows.weights
    # A fixed order, so that the order of the request does not change the draws.
    order = np.lexsort((k, k / 2 - totals))
    totals, k = totals[order], k[order]
    centred = log_likelihoods[order] - log_likelihoods[order[0]]
    centred -= (centred @ rows.weights / rows.n)[:, None]
    products = rows.products(centred)
    variances, effects = _pair_variances(products), np.ones((k.size, k.size))
    if rows.clusters:
        effects = np.maximum(variances / (_pair_variances(rows.products(centred, clustered=False)) + 1e-12), 1)
    leads, extra = totals[:, None] - totals, k[:, None] - k
    precisions = (variances + effects**2 * np.maximum(abs(extra), 1) / 2) ** -0.5
    statistics = np.maximum(leads - np.maximum(extra, extra * effects) / 2, 0) * precisions

    remaining, removals = np.ones(k.size, np.bool_), []
    for _ in range(k.size - 1):
        checkpoint()
        worst_defeats = np.where(remaining, statistics[remaining].max(axis=0), -1)
        loser = k.size - 1 - int(worst_defeats[::-1].argmax())
        removals.append((loser, worst_defeats[loser]))
        remaining[loser] = False
    entry = np.array([int(remaining.argmax()), *(loser for loser, _ in reversed(removals))])

    random = np.random.default_rng(seed)
    # The multiplier bootstrap is normal given the data, so it is drawn from its covariance, with Student's tails.
    draws = square_root(products)[entry] @ random.standard_normal((k.size, _DRAWS))
    draws *= np.sqrt(rows.units / random.chisquare(rows.units - 1, _DRAWS))
    ranges, p_values = np.zeros(_DRAWS), np.ones(k.size)
    for count, (loser, statistic) in enumerate(reversed(removals), 1):
        checkpoint()
        _widen(ranges, draws[: count + 1], precisions[loser, entry[:count]])
        p_values[count] = np.mean(ranges >= statistic - 1e-6)
    result = np.empty(k.size)
    result[order[entry]] = np.maximum.accumulate(p_values[::-1])[::-1]
    return result
