"""How well a forecast matches what was observed, by six metrics."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from modelpick.arrays import Indices, Mask, Matrix, Vector
from modelpick.data.groups import crossed
from modelpick.errors import Refusal
from modelpick.families.observations import Observations
from modelpick.families.supports import LEVELS
from modelpick.fitting.cox.concordance import concordance
from modelpick.fitting.cox.risk_sets import RiskSets
from modelpick.fitting.fit import Fit
from modelpick.fitting.forecast import Forecast, Predicted
from modelpick.fitting.model import Model
from modelpick.lazy import lazy

MetricName = Literal["log_loss", "squared_error", "absolute_error", "brier", "auc", "concordance"]


@dataclass(frozen=True)
class Outcomes:
    """What was observed in some rows of a model's sample."""

    model: Model
    rows: Indices

    @lazy
    def seen(self) -> Observations:
        return self.model.observations.take(self.rows)

    @lazy
    def values(self) -> Matrix:
        """A line for each row: its response per trial, or a 1 under its level."""
        if levels := self.model.levels:
            return np.equal.outer(self.seen.y, np.arange(len(levels))).astype(np.float64)
        trials = self.seen.extra if self.model.family.extra == "trials" else 1.0
        return np.asarray(self.model.response[self.rows] / trials)[:, None]


def events(seen: Observations) -> Mask:
    """The rows that are not censored. Rounding is no censoring."""
    return seen.exact | seen.rounded


def _values(predicted: Predicted | None, fit: Fit, what: str) -> Matrix:
    if predicted is None:
        raise Refusal(f"This metric needs {what}, which {fit.model.plan.description} does not predict.", "metric")
    return predicted.values


def _log_densities(fit: Fit, forecast: Forecast, outcomes: Outcomes) -> Matrix:
    return forecast.log_densities(fit.model.observations_of(outcomes.model, outcomes.rows))[:, None]


def _means(fit: Fit, forecast: Forecast, outcomes: Outcomes) -> Matrix:
    """Or the chance of each level, which is 0 for one that the fit never saw."""
    if not (levels := outcomes.model.levels):
        return _values(forecast.mean(), fit, "a mean")
    chances = np.zeros((outcomes.rows.size, len(levels)))
    chances[:, list(map(levels.index, fit.model.levels))] = _values(forecast.probabilities(), fit, "probabilities")
    return chances


def _outlooks(fit: Fit, forecast: Forecast, outcomes: Outcomes) -> Matrix:
    """A number that is higher for a row that is expected to have a greater response, such as a longer life."""
    if fit.likelihood_kind == "partial":
        return -_values(forecast.linear_predictor(), fit, "a risk score")
    if (
        not _has_plain_numbers(outcomes.model) and not outcomes.model.levels
    ):  # the mean of a censored response may be infinite
        return _values(forecast.survival(np.median(outcomes.model.response, keepdims=True)), fit, "survival")
    means = _means(fit, forecast, outcomes)
    return means @ np.arange(means.shape[1])[:, None] if outcomes.model.levels else means


def _brier(means: Matrix, outcomes: Outcomes) -> Vector:
    """The last term makes a row with several trials the mean of its trials' scores."""
    return np.asarray(((means - outcomes.values) ** 2 + outcomes.values * (1 - outcomes.values)).sum(axis=1))


def _auc(means: Matrix, outcomes: Outcomes, weights: Vector) -> float:
    """The concordance of successes with failures. Each row is split into the two."""
    successes, trials = outcomes.seen.y, outcomes.seen.extra
    is_success = np.repeat([True, False], successes.size)
    counts = np.append(weights * successes, weights * (trials - successes))
    return concordance(np.tile(means[:, -1], 2), RiskSets.of(np.ones(is_success.size), is_success), counts)


def _concordance(outlooks: Matrix, outcomes: Outcomes, weights: Vector) -> float:
    model, seen, strata = outcomes.model, outcomes.seen, None
    if model.family.extra == "trials":
        return _auc(outlooks, outcomes, weights)
    for name in model.plan.formula.strata:
        codes = model.sample.groups(name)[0][outcomes.rows]
        strata = codes if strata is None else crossed(strata, codes)
    times = seen.y if seen.bounds is None else seen.bounds[0]
    if not (ended := events(seen)).any():
        return math.nan
    return concordance(-outlooks[:, 0], RiskSets.of(times, ended, seen.entry, strata), weights)


def _is_binary(model: Model) -> bool:
    return model.family.extra == "trials" or len(model.levels) == 2


def _has_plain_numbers(model: Model) -> bool:
    """A power law's truncation is part of the family, so its mean is that of the rows that are seen."""
    seen = model.observations
    whole = bool(events(seen).all()) and (seen.entry is None or model.family.extra == "minimum")
    return whole and not model.levels and model.plan.kind != "cox"


def _has_order(model: Model) -> bool:
    seen = model.observations
    right_censored = seen.bounds is None or bool((events(seen) | (seen.bounds[1] == math.inf)).all())
    return right_censored and model.family.support is not LEVELS


class Metric(NamedTuple):
    """It has either `row_losses`, whose mean is its score, or `ranking_score`, of which more is better."""

    predict: Callable[[Fit, Forecast, Outcomes], Matrix]
    """What it reads from a forecast, with a line for each row."""
    suits: Callable[[Model], bool]
    needs: str
    """What `suits` asks for, in words."""
    row_losses: Callable[[Matrix, Outcomes], Vector] | None = None
    ranking_score: Callable[[Matrix, Outcomes, Vector], float] | None = None
    loss_per_nat: Callable[[float], float] = lambda score: 0.0
    """At a score, the rise in loss that matches a fall of 1 in log-density, under normal or Laplace errors."""

    @property
    def higher_is_better(self) -> bool:
        return self.ranking_score is not None

    def score(self, predictions: Matrix, outcomes: Outcomes, weights: Vector) -> float:
        """NaN if the rows hold no pair to rank."""
        if self.ranking_score:
            return self.ranking_score(predictions, outcomes, weights)
        assert self.row_losses is not None
        return float(weights @ self.row_losses(predictions, outcomes) / weights.sum())


_PLAIN = "a numeric response that is neither censored nor truncated"
METRICS: dict[MetricName, Metric] = {
    "log_loss": Metric(
        _log_densities,
        lambda model: model.plan.kind != "cox" and not model.observations.fractional,
        "a density, which a Cox model or a quasi-likelihood lacks",
        row_losses=lambda log_densities, outcomes: -log_densities[:, 0],
        loss_per_nat=lambda score: 1.0,
    ),
    "squared_error": Metric(
        _means,
        _has_plain_numbers,
        _PLAIN,
        row_losses=lambda means, outcomes: (means - outcomes.values)[:, 0] ** 2,
        loss_per_nat=lambda score: 2 * score,
    ),
    "absolute_error": Metric(
        _means,
        _has_plain_numbers,
        _PLAIN,
        row_losses=lambda means, outcomes: abs(means - outcomes.values)[:, 0],
        loss_per_nat=lambda score: score,
    ),
    "brier": Metric(
        _means,
        lambda model: _is_binary(model) or bool(model.levels),
        "a binomial, ordinal or multinomial response",
        row_losses=_brier,
        loss_per_nat=lambda score: 2 * score,
    ),
    "auc": Metric(_means, _is_binary, "a binomial response", ranking_score=_auc),
    "concordance": Metric(
        _outlooks, _has_order, "an ordered response, censored on the right if at all", ranking_score=_concordance
    ),
}


def check_metric(name: MetricName, model: Model) -> None:
    if not METRICS[name].suits(model):
        others = [other for other, metric in METRICS.items() if metric.suits(model)]
        raise Refusal(f"{name} needs {METRICS[name].needs}. For this model, use {' or '.join(others)}.", "metric")
