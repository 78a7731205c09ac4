"""The model confidence set of Hansen, Lunde and Nason (2011), built on the tests that decide between two models."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from modelpick.arrays import Matrix, Vector, kernel
from modelpick.budget import checkpoint, reserve_cells, scratch
from modelpick.data.dependence import Rows, square_root


class PairTest(NamedTuple):
    p_value: float
    side: float
    """Positive if a small p-value favours the first model."""


JudgePair = Callable[[int, int, bool], PairTest]
"""It takes two models' places, and whether they are among the `closely_judged`."""

_FEWEST_CLOSELY_JUDGED, _CLOSELY_JUDGED_ROWS, _ROWS_PER_CALL = 12, 1_500_000, 5_000
_DRAWS = 5_000
_CHALLENGERS = 2  # besides the leader. Testing fewer pairs can only keep more models in the set.
_DECISIVE = 1e-8
_SAME_FIT = 1e-12  # of a pair's variance, beside those of its two differences from the leader


@kernel
def _widen(ranges: Vector, draws: Matrix, precisions: Vector) -> None:
    """Bring the last of `draws`' models into each draw's largest standardised difference."""
    newest = draws[-1]
    for other in range(len(draws) - 1):
        rival, precision = draws[other], precisions[other]
        for i in range(ranges.size):
            size = abs(newest[i] - rival[i]) * precision
            ranges[i] = size if size > ranges[i] else ranges[i]


@lru_cache(maxsize=2)
def _first_normals(seed: int) -> Matrix:
    return np.random.default_rng(seed).standard_normal((_FEWEST_CLOSELY_JUDGED, _DRAWS))


def _normals(seed: int, count: int) -> Matrix:
    """Drawing them would be a large part of a short ranking's time."""
    if count <= _FEWEST_CLOSELY_JUDGED:
        return _first_normals(seed)[:count]
    return np.random.default_rng(seed).standard_normal((count, _DRAWS))


def closely_judged(rows: int) -> int:
    """How many of the best models get the fullest tests: as many as take a second or two, by the rows alone."""
    return max(_FEWEST_CLOSELY_JUDGED, _CLOSELY_JUDGED_ROWS // (rows + _ROWS_PER_CALL))


def _worst_defeats(promise: Matrix, if_nested: Matrix, close: int, judge_pair: JudgePair) -> Vector:
    """For each model, the least p-value by which another is better. The first is the leader.

    `if_nested` is roughly the least p-value that a pair could get. A challenger is tried only if that would tell.
    """
    defeats = np.ones(len(promise))
    for model in range(1, len(promise)):
        challengers = 1 + np.argsort(-promise[1:model, model], kind="stable")[: _CHALLENGERS if model < close else 1]
        for rival in [0, *challengers.tolist()]:
            checkpoint()
            if defeats[model] < _DECISIVE or (rival and defeats[model] < if_nested[rival, model]):
                continue
            with scratch():
                p_value, side = judge_pair(rival, model, model < close)
            loser = model if side > 0 else rival
            defeats[loser] = min(defeats[loser], p_value)
    return defeats


def confidence_p_values(
    log_likelihoods: Matrix, k: Vector, rows: Rows | None, judge_pair: JudgePair, seed: int
) -> Vector:
    """A model is in the set at level 1 - alpha when its p-value is at least alpha.

    Models leave in the order of their worst defeats. Each defeat's p-value is raised to the chance that any pair of
    the remaining models would show as much, so of two models it is that of their own test. Without `rows`, each model
    has one total, and the totals count as independent, which makes that chance about as large as it can be.
    """
    reserve_cells(2 * log_likelihoods.size + 2 * k.size * _DRAWS + 8 * k.size**2, "the confidence set")
    net = log_likelihoods @ (rows.weights if rows else np.ones(1)) - k / 2
    order = np.lexsort((k, -net))  # so that the order of the request changes nothing
    root = np.eye(k.size)
    if rows:
        centred = log_likelihoods[order] - log_likelihoods[order[0]]
        centred -= (centred @ rows.weights / rows.n)[:, None]
        root = square_root(rows.products(centred))
    products = root @ root
    sizes = np.diag(products)[:, None] + np.diag(products)
    variances = sizes - 2 * products
    precisions = np.where(variances > _SAME_FIT * sizes, variances, np.inf) ** -0.5
    promise = (net[order, None] - net[order]) / np.sqrt(abs(variances) + 1)
    places, close = order.tolist(), closely_judged(log_likelihoods.shape[1])
    extra = k[order, None] - k[order]
    # By the Cauchy-Schwarz inequality, as in the nested test from log-likelihoods.
    statistics = ((2 * (net[order, None] - net[order]) + extra) * precisions) ** 2
    if_nested = special.chdtrc(np.maximum(extra, 1), statistics) * bool(rows) * (extra > 0)
    defeats = _worst_defeats(promise, if_nested, close, lambda a, b, closely: judge_pair(places[a], places[b], closely))

    entry, p_values = np.argsort(-defeats, kind="stable"), np.ones(k.size)
    # The multiplier bootstrap is normal given the data, so it is drawn from its covariance.
    draws, ranges = root[entry] @ _normals(seed, k.size), np.zeros(_DRAWS)
    for count, model in enumerate(entry[1:], 1):
        checkpoint()
        _widen(ranges, draws[: count + 1], precisions[model, entry[:count]])
        own = defeats[model]
        p_values[count] = own if count == 1 else max(own, float(np.mean(ranges >= -special.ndtri(own / 2))))
    result = np.empty(k.size)
    result[order[entry]] = np.maximum.accumulate(p_values[::-1])[::-1]
    return result
