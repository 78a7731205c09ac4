"""What a term and a column are worth in RSS, judged from the best models so far. Prices only affect the speed."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from modelpick.arrays import Indices, Vector
from modelpick.criteria.definitions import Fits
from modelpick.selection.exact.leaderboard import Leaderboard

_EASY_SIZES = 12  # the largest models are easy at any price
_BAND_SHARE = 0.25  # by which the price may fall within a band


class Prices(NamedTuple):
    """For each size of model."""

    term: Vector
    """Of a term of one column. It is negative where a model of that size must take in terms that it does not want."""
    column: Vector
    """Of each further column."""


def _column_prices(board: Leaderboard, rss: Vector, k: Vector) -> Vector:
    """What the criterion charges for one more column, near each of some models."""
    context = board.scorer.context
    losses = board.criterion.loss(Fits(context.deviance(rss), k, rss, rss, k), context)
    own, fewer = board.criterion.worst_fit(losses, k - np.arange(2.0)[:, None], context)
    prices: Vector = np.nan_to_num(np.maximum(fewer - own, 0.0), posinf=0.0)
    return prices


def current_prices(board: Leaderboard) -> Prices:
    held, (rss, k) = board.standings, board.greedy.copy()
    sizes = held.masks.sum(axis=1)
    # A size limit that holds the best model back sets a term's price in the criterion's place.
    if board.per_size or (sizes.size and sizes[0] in board.size_limits):
        held_sizes, best = np.unique(sizes, return_index=True)
        rss[held_sizes], k[held_sizes] = held.fits.rss[best], held.fits.k[best]
        if (known := np.flatnonzero(rss == rss)).size > 1:
            column, steps = _column_prices(board, rss[known], k[known]), np.diff(known)
            gains = (-np.diff(rss[known]) - column[1:] * (np.diff(k[known]) - steps)) / steps
            wanted = np.arange(rss.size) if board.per_size else np.full(rss.size, sizes[0])
            term = np.interp(wanted, known[1:] - steps / 2, isotonic_regression(gains, increasing=False).x)
            return Prices(term, np.interp(wanted, known, column))
    everywhere = np.full(rss.size, _column_prices(board, held.fits.rss[:1], held.fits.k[:1]).sum())
    return Prices(everywhere, everywhere)


def price_bands(board: Leaderboard, fixed: int, counts: range, widths: Indices) -> list[range]:
    """Runs of counts of free terms over which the prices are similar, since a bound is tuned to one pair."""
    if not board.per_size or len(counts) < 2 * _EASY_SIZES:
        return [counts] if counts else []
    term, column = current_prices(board)
    edges, extra_columns = [counts.start], max(widths.mean() - 1, 0)
    for count in counts[:-_EASY_SIZES]:
        size = fixed + count
        if term[fixed + edges[-1]] - term[size] > _BAND_SHARE * (abs(term[size]) + extra_columns * column[size]):
            edges.append(count)
    return list(map(range, edges, [*edges[1:], counts.stop]))
