"""Predictions averaged over models."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from modelpick.arrays import Mask, Vector
from modelpick.budget import BUDGET, scratch
from modelpick.errors import OutOfTime
from modelpick.fitting.fit import Fit
from modelpick.numerics.factorise import row_blocks
from modelpick.reports.fitted import Fitted
from modelpick.reports.new_rows import NewRows
from modelpick.reports.predictions import Predictions, Predictor
from modelpick.results import Notice
from modelpick.selection.averaging.weighing import Weighing, affordable_refits
from modelpick.selection.scorer import Scorer

_SECONDS_PER_MODEL, _SECONDS_PER_CELL = 4e-4, 2e-8  # a cell is one coefficient at one new row
_MOST_MEANS, _MEANS_AT_ONCE = 3e8, 200_000  # models times new rows


def _linear_mean(weighing: Weighing, new: NewRows) -> Vector | None:
    """Over all the models of a normal linear search, from their coefficients alone. None if that is too much work."""
    model, rows = new.model, new.sample.rows
    if model.family.link == "identity" and not model.logged:
        return new.linear_predictors(weighing.pool.full().values)
    if weighing.count * rows > _MOST_MEANS:
        return None
    total = np.zeros(rows)
    for _, batch, weights in weighing.groups():
        for start, stop in row_blocks(weights.size, _MEANS_AT_ONCE // (rows + 1) + 1):
            own = start + np.flatnonzero(weights[start:stop])
            locations = new.linear_predictors(batch.values[:, own].T)
            log_sigmas = np.subtract.outer(np.log(batch.fits.rss[own] / model.sample.n), np.log(new.precisions)) / 2
            predictors = np.array([locations.ravel(), log_sigmas.ravel()])
            means = Fitted(model.family, predictors, np.ones(locations.size), model.logged).mean()
            total += weights[own] @ means.reshape(locations.shape)
    return total / weighing.pool.weight


def average_predictions(scorer: Scorer, weighing: Weighing, predictor: Predictor, leader: Mask) -> Predictions | None:
    """None, with a warning, if time runs out."""
    with suppress(OutOfTime), BUDGET.get().share_of_time(1.0):
        return _average(scorer, weighing, predictor, leader)
    detail = "Time ran out before the predictions were averaged. Raise time_limit_s, or send fewer rows of new_data."
    scorer.model.sample.warnings.append(Notice("no_averaged_predictions", detail))
    return None


def _average(scorer: Scorer, weighing: Weighing, predictor: Predictor, leader: Mask) -> Predictions:
    def refit(mask: Mask) -> Fit:
        with scratch():
            return scorer.fit(mask)

    new = predictor.new
    cells = new.sample.rows * len(scorer.model.coefficient_names)
    most = affordable_refits(
        _SECONDS_PER_MODEL + _SECONDS_PER_CELL * cells + scorer.cost(leader[None], with_rows=False)
    )
    masks, weights = weighing.representatives(most)
    fits = zip(weights.tolist(), map(refit, masks), strict=True)
    proper = (pair for pair in fits if not pair[1].problem(allow_separation=True))
    predictions = predictor.average(proper, scorer.inflation)
    if not scorer.model.linear or weighing.count <= most or (mean := _linear_mean(weighing, new)) is None:
        return predictions
    assert predictions.mean is not None
    shift = new.sample.spread(mean) - predictions.mean
    moved = {name: getattr(predictions, name) + shift for name in ("mean", "mean_lower", "mean_upper")}
    return replace(predictions, **moved)
