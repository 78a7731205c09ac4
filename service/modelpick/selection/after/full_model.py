"""The model with every candidate term. No search chose it, so its robust intervals hold whatever was chosen."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Vector
from modelpick.budget import BUDGET
from modelpick.errors import OutOfTime, Refusal
from modelpick.fitting.fit import Estimates
from modelpick.inference.covariance import covariance_of, critical_values
from modelpick.reports.predictions import Predictions, Predictor
from modelpick.results import Notice
from modelpick.selection.scoring.scorer import Scorer

_OF_INTERVALS = "The predictions' intervals come from the model with every term, for which the following holds."
_FITTING_TIME = 0.8  # a share of what is left
_ENDS = [field.name for field in fields(Predictions) if field.name.endswith(("lower", "upper"))]
OUT_OF_TIME = "Time ran out. Raise time_limit_s."


class Intervals(NamedTuple):
    """For some coefficients; NaN where one is aliased or infinite, or the data cannot show its variance."""

    estimates: Vector
    std_errors: Vector
    df: Vector
    critical_values: Vector


class FullModel:
    """It is refused if it has no proper fit, or no robust errors."""

    def __init__(self, scorer: Scorer) -> None:
        if scorer.saturated:
            raise Refusal("It has at least as many coefficients as there are rows.")
        if problem := scorer.full_fit.problem(allow_separation=True):
            raise problem
        self._scorer, self.fit = scorer, scorer.full_fit.reported
        self.covariance = covariance_of(self.fit, scorer.rows)

    @property
    def estimates(self) -> Estimates:
        """As the search sees them: by maximum likelihood, with the model's own errors."""
        return self._scorer.estimate(self._scorer.everything)

    def intervals(self, places: Indices, level: float) -> Intervals:
        """`places` are among the model's `coefficient_names`."""
        fit, parameters = self.fit, self.fit.model.family.parameters
        blocks = [fit.coefficients(place) for place, parameter in enumerate(parameters) if parameter.part == "mean"]
        values = np.concatenate([block.values for block in blocks])[places]
        gradients = np.concatenate([block.gradient for block in blocks])[places]
        infinite = [index * block.values.size + j for index, block in enumerate(blocks) for j in block.infinite]
        if infinite:
            lost = np.isin(places, infinite)
            values[lost], gradients[lost] = np.nan, 0.0
        errors, df = self.covariance.errors_and_df(gradients)
        errors[~(errors > 0) | np.isnan(values)] = np.nan
        return Intervals(values, errors, df, critical_values(level, df))


def full_model(scorer: Scorer) -> FullModel | str:
    """Or, if it has no proper fit, the reason."""
    try:
        with BUDGET.get().share_of_time(_FITTING_TIME):
            return FullModel(scorer)
    except OutOfTime:
        return OUT_OF_TIME
    except Refusal as refusal:
        return f"The model with every term gives no intervals. {refusal.detail}"


def predictions_of_full_model(
    full: FullModel | str, predictor: Predictor | None
) -> tuple[Predictions | None, list[Notice]]:
    """With the warnings that only this model's predictions have."""
    if not predictor or isinstance(full, str):
        return None, []
    with suppress(OutOfTime), BUDGET.get().share_of_time(_FITTING_TIME):
        with _set_aside(full.fit.model.sample.warnings) as further:
            predictions = predictor.predict(full.fit, full.covariance)
        return predictions, [Notice(notice.code, f"{_OF_INTERVALS} {notice.detail}") for notice in further]
    return None, []


@contextmanager
def _set_aside(warnings: list[Notice]) -> Iterator[list[Notice]]:
    """New warnings that arise within this context end up in the list that it gives, and not in `warnings`."""
    count, further = len(warnings), list[Notice]()
    try:
        yield further
    finally:
        further += [notice for notice in warnings[count:] if notice not in warnings[:count]]
        del warnings[count:]


def with_intervals(chosen: Predictions, full: Predictions | None) -> Predictions:
    """Predictions of a chosen or averaged model, with the full model's intervals stretched to hold them."""
    ends = {}
    for name in _ENDS:
        values, end = getattr(chosen, name.rpartition("_")[0] or "mean"), getattr(full, name, None)
        if values is not None and end is not None:
            ends[name] = np.minimum(end, values) if name.endswith("lower") else np.maximum(end, values)
    return replace(chosen, **dict.fromkeys(_ENDS) | ends)
