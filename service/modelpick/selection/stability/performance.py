"""How well a model that was chosen on a resample does there, and on the original rows."""

import math
from dataclasses import replace

import numpy as np

from modelpick.arrays import Indices, Mask, Matrix, Vector
from modelpick.data.sample import Sample
from modelpick.data.table import Table
from modelpick.errors import OutOfTime, Refusal
from modelpick.fitting.fit import Fit
from modelpick.fitting.kinds import fitter_for
from modelpick.fitting.model import Model
from modelpick.fitting.new_rows import NewRows
from modelpick.formula.design import build_design
from modelpick.formula.terms import read_formula
from modelpick.resampling.metrics import METRICS, Metric, Outcomes
from modelpick.selection.scoring.scorer import Scorer

_CONSTANT = 1e-10  # a predictor's range, as a share of its size


def _calibration_slope(model: Model, predictor: Vector, least_squares: bool) -> float:
    """The coefficient of a linear predictor, less any offset, as the model's only regressor."""
    if not np.ptp(predictor) > _CONSTANT * abs(predictor).max():
        return math.nan
    if least_squares and not model.plan.absorbed:
        weights = model.sample.weighting.metric
        centred = predictor - weights @ predictor / weights.sum()
        return float((weights * centred) @ (model.linear_response - model.offset) / (weights @ centred**2))
    table = Table.of_columns({"x": predictor})
    design = build_design(
        read_formula("~ 0 + x" if model.plan.absorbed else "~ x", table), Sample(table, [("x", "as_given")])
    )
    fit = fitter_for(replace(model, designs=model.designs | {"mean": design})).attempt()
    return math.nan if fit.problem() else float(fit.estimates().values[-1])


class _InNewGroups(NewRows):
    """A mixed model is scored without its groups' effects, since those belong to the units that are resampled."""

    def groups(self, name: str) -> Indices:
        return np.full(self.sample.rows, -1)


class Judge:
    """Scores by every metric that the chosen model can be scored by."""

    def __init__(self, scorer: Scorer, chosen: Mask) -> None:
        self._model = model = scorer.model
        every_row = np.arange(model.sample.rows)
        self._outcomes, self._held_out = Outcomes(model, every_row), model.sample.take(every_row, held_out=True)
        self._new_rows = _InNewGroups if model.plan.formula.random_terms else NewRows
        self._new = self._new_rows(model, self._held_out)
        self._metrics: dict[str, Metric] = {}
        fit, self.apparent = scorer.fit(chosen), []
        forecast = fit.forecast(self._new, slice(None))
        timed = not model.observations.plain or fit.likelihood_kind == "partial"
        for name, metric in METRICS.items():
            if metric.suits(model) and (name != "concordance" or timed or model.levels):
                try:
                    predictions = metric.predict(fit, forecast, self._outcomes)
                except OutOfTime:
                    raise
                except Refusal:  # this kind of model does not predict what the metric reads
                    continue
                self._metrics[name] = metric
                self.apparent.append(metric.score(predictions, self._outcomes, model.sample.weights))
        self._has_slope = model.mean_blocks == 1
        self.names = [*self._metrics, *["calibration_slope"] * self._has_slope]
        self.apparent += [1.0] * self._has_slope  # as for any maximum likelihood fit on its own rows

    def optimism(self, scorer: Scorer, mask: Mask, counts: Vector) -> Vector:
        """By each of `names`: the score on the resample, whose rows weigh `counts`, less that on the original rows."""
        fit, model, outcomes = scorer.fit(mask), self._model, self._outcomes
        if problem := fit.problem(allow_separation=True):
            raise problem
        new = self._new if fit.model.design is model.design else self._new_rows(fit.model, self._held_out)
        forecast, predictions, optimisms = fit.forecast(new, slice(None)), dict[object, Matrix](), []
        for metric in self._metrics.values():
            if metric.predict not in predictions:
                predictions[metric.predict] = metric.predict(fit, forecast, outcomes)
            predicted = predictions[metric.predict]
            optimisms.append(
                metric.score(predicted, outcomes, counts) - metric.score(predicted, outcomes, model.sample.weights)
            )
        if self._has_slope:
            predictor = np.nan_to_num(fit.coefficients(_mean_place(fit)).values) @ new.columns["mean"]
            optimisms.append(1 - _calibration_slope(model, predictor, scorer.context.least_squares))
        return np.array(optimisms)


def _mean_place(fit: Fit) -> int:
    return next(place for place, parameter in enumerate(fit.model.family.parameters) if parameter.part == "mean")
