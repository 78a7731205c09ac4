"""What every search starts from and ends on: the options, the candidates, and the description of a subset."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from modelpick.arrays import Indices, Mask, Masks, Vector
from modelpick.budget import BUDGET, reserve_cells
from modelpick.criteria.definitions import Fits
from modelpick.criteria.ordering import RankedModel, Ranking, saturation_notices
from modelpick.data.dependence import Rows
from modelpick.errors import OutOfTime, Refusal
from modelpick.fitting.kinds import fitter_for
from modelpick.fitting.linear.fit import LinearFitter
from modelpick.fitting.linear.least_squares import columns_of
from modelpick.fitting.model import Model
from modelpick.reports.coefficients import mean_coefficients
from modelpick.reports.predictions import Predictions, Predictor
from modelpick.results import Result, defined
from modelpick.selection.after.coefficients import Chosen, SelectedCoefficient, after_selection
from modelpick.selection.after.full_model import full_model, predictions_of_full_model, with_intervals
from modelpick.selection.after.rivals import Margins
from modelpick.selection.scoring.likelihood import LikelihoodScorer
from modelpick.selection.scoring.linear import LinearScorer
from modelpick.selection.scoring.scorer import Scorer
from modelpick.selection.stability.bootstrap import Stability

UNASKED_SECONDS = 0.1  # the most that PRESS and TIC may add to a search by another criterion
_CELLS_PER_SUBSET = 300  # of the Python objects that describe it
_UNASKED_TIME = 0.5  # a share of what is left


def scorer_for(
    model: Model, rows: Rows, criterion: str | None, c_hat: float | None = None, averaging: bool = False
) -> Scorer:
    if c_hat is not None and model.family.variance is None:
        raise Refusal("c_hat applies only to Poisson and binomial models.", "c_hat")
    fitter = fitter_for(model)
    if isinstance(fitter, LinearFitter):
        return LinearScorer(fitter, rows, criterion)
    return LikelihoodScorer(fitter, rows, criterion, averaging, c_hat)


@dataclass(frozen=True, kw_only=True)
class RankedSubset(RankedModel):
    """One subset of the terms."""

    terms: list[str]
    """Its terms, the core ones included, in the formula's order. The intercept is not a term."""
    aliased: list[str]
    """Its columns that are sums of earlier ones, and so are not counted."""
    separated: bool
    """Whether some coefficients are infinite. They count, and the log-likelihood is its supremum."""


@dataclass(frozen=True, kw_only=True)
class SearchResult(Result):
    formula: str
    """As it was sent."""
    family: str
    """Of every candidate."""
    n_clusters: int | None
    """With `clusters`; of two kinds, the fewer."""
    c_hat: float | None
    """For Poisson and binomial models: the full model's Pearson statistic over its residual df, and at least 1."""
    confidence_level: float
    """Of every interval."""
    after_selection: list[SelectedCoefficient] | None
    """The chosen model's coefficients, with intervals and p-values that hold although the data chose them."""
    after_selection_reason: str | None
    """Why `after_selection` is null."""
    predictions: Predictions | None
    """Of the chosen model, at `new_data`. The intervals are the full model's, stretched to hold the prediction."""
    stability: Stability | None
    """With `bootstrap`."""


def score_with_rows_if_cheap(scorer: Scorer, masks: Masks) -> Fits | None:
    """To give the returned models the PRESS and TIC that the search did not need."""
    if scorer.cost(masks, with_rows=True) <= UNASKED_SECONDS:
        with suppress(OutOfTime), BUDGET.get().share_of_time(_UNASKED_TIME):
            return scorer.score(masks, with_rows=True)
    return None


def describe_subsets(
    scorer: Scorer, ranking: Ranking, masks: Masks, shown: Indices, weights: Vector, known_places: float
) -> list[dict[str, Any]]:
    """The fields of RankedSubset for each of the models shown."""
    reserve_cells(shown.size * (_CELLS_PER_SUBSET + 2 * masks.shape[1]), "the models")
    design, described = scorer.model.design, ranking.describe(shown, weights, known_places)
    for fields, mask in zip(described, masks.take(shown, axis=0), strict=True):
        fields["terms"], fields["separated"] = scorer.labels(mask), scorer.separated(mask)
        fields["aliased"] = [design.names[j] for j in scorer.aliased(mask) if j not in design.spare]
    return described


class Ending:
    """What the answer to any search says of the model that it ended on."""

    def __init__(self, scorer: Scorer, mask: Mask, fits: Fits, index: int, predictor: Predictor | None) -> None:
        """The model is at `index` in `fits`. It is refused if it has no proper fit."""
        k, model = float(fits.k[index]), scorer.model
        self.warnings = [*scorer.notices(mask), *saturation_notices(k, scorer.context.n, scorer.criterion_name)]
        self._scorer, self._chosen = scorer, Chosen(mask, scorer.estimate(mask), float(fits.rss[index]), k)
        robust = scorer.with_robust_errors(mask, self._chosen.estimates)
        self.coefficients = mean_coefficients(model, robust, columns_of(model.design.starts, mask).tolist())
        self.predictions = predictor.predict(scorer.fit(mask), None) if predictor else None
        self.full = full_model(scorer)
        self.full_predictions, of_full = predictions_of_full_model(self.full, predictor)
        self.warnings += of_full

    def fields(self, margins: Callable[[], Margins], level: float) -> dict[str, Any]:
        """Of a SearchResult, but for those of any result."""
        scorer, model = self._scorer, self._scorer.model
        after = after_selection(scorer, self.full, self._chosen, margins, level)
        return {
            "formula": model.spec.formula or "y ~ .",
            "family": model.family.name,
            "n_clusters": scorer.rows.clusters,
            "c_hat": defined(scorer.context.c_hat),
            "confidence_level": level,
            "after_selection": None if isinstance(after, str) else after,
            "after_selection_reason": after if isinstance(after, str) else None,
            "predictions": self.predictions and with_intervals(self.predictions, self.full_predictions),
        }
