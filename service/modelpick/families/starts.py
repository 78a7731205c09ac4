"""Starts for families that can all but ignore some rows, and so have a peak for each way of doing that."""

import numpy as np

from modelpick.families.family import Climb, Family, Start

_MOST_STARTS, _FEWEST_STARTS = 24, 4
_ROWS_IN_ALL = 2400
_NARROW = 8  # columns; a wider regression needs more rows than that to stay well conditioned


def scattered(family: Family, climb: Climb) -> list[Start]:
    """Regressions that a few rows dominate. The rows are picked by their responses' ranks, so not by their order."""
    random, rows = np.random.default_rng(0), climb.y.size
    ranks, guesses = np.argsort(np.argsort(climb.y)), climb.guesses(family)
    width, starts = climb.width("mean"), []
    few = min(width + 1 + 3 * max(width - _NARROW, 0), rows)
    for count in range(min(max(_ROWS_IN_ALL // rows, _FEWEST_STARTS), _MOST_STARTS)):
        # A family of positive values cannot ignore its smallest, so every other pick is among those.
        pool = min(few + 1 + count // 4, rows) if count % 2 and family.support.low == 0 else rows
        picked = np.isin(ranks, random.choice(pool, few, replace=False))
        mean = climb.smoothed("mean", guesses, picked + 0.01 * climb.weights / climb.weights.sum())
        starts.append(Start(None, {"mean": mean}))
    return starts
