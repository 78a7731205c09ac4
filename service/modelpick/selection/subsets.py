"""Rank the subsets of a model's terms."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from modelpick.arrays import Indices, Masks
from modelpick.budget import BUDGET
from modelpick.criteria.definitions import CRITERIA, Fits
from modelpick.criteria.ordering import CriterionValues, RankedModel, Ranking, usable_criterion
from modelpick.errors import OutOfTime, Refusal, quote
from modelpick.fitting.least_squares import columns_of
from modelpick.fitting.specification import Model
from modelpick.reports.coefficients import coefficient_table
from modelpick.results import Coefficient, Notice, Result, defined
from modelpick.selection.averaging import Averaged, average
from modelpick.selection.exact.leaderboard import Leaderboard, leaders
from modelpick.selection.exact.leverage import leverage_floor
from modelpick.selection.exact.search import Outcome, Search
from modelpick.selection.scorer import (
    LikelihoodScorer,
    LinearScorer,
    Scorer,
    aliased_names,
    labels_of,
    scorer_for,
)
from modelpick.selection.space import Space, candidate_space

MAX_FULLY_RANKED = 4_096
# PRESS and TIC take a pass over the rows per model. Past this many rows times models, they wait to be asked for.
_ROW_PASS_BUDGET = 1 << 27


@dataclass(frozen=True)
class SubsetOptions:
    keep: Sequence[str] = ()
    criterion: str = "aic"
    top: int = 10
    per_size: int = 0
    min_terms: int = 0
    max_terms: int | None = None
    marginality: bool = True
    average: bool = False
    cp_variance: Literal["full", "smallest"] = "full"
    error_variance: float | None = None


@dataclass(frozen=True, kw_only=True)
class RankedSubset(RankedModel):
    """One subset of the terms."""

    terms: list[str]
    """Its terms, the core ones included, in the formula's order. The intercept is not a term."""
    aliased: list[str]
    """Its columns that are sums of earlier ones, and so are not counted."""


@dataclass(frozen=True, kw_only=True)
class Subsets(Result):
    """The best subsets."""

    criterion: str
    """What `models` is ranked by."""
    terms: list[str]
    """Every term of the formula."""
    models: list[RankedSubset]
    """The best `top` models, best first."""
    by_size: list[RankedSubset]
    """The best `per_size` models of each term count, by ascending count."""
    coefficients: list[Coefficient]
    """Of the best model. Their standard errors ignore the selection."""
    exact: bool
    """Whether the search finished, which proves that no better model was missed."""
    gap: float | None
    """The most by which an unseen model could beat the first, in the criterion's units; null if there is no bound."""
    n_candidates: int | None
    """How many subsets are candidates; null if interactions make them too many to count, or past 1e308."""
    winners: dict[str, list[str] | None] | None
    """The best terms under each criterion; null when not all candidates were scored."""
    rank_correlations: dict[str, CriterionValues] | None
    """Spearman's correlation between each two criteria over all candidates; null when not all were scored."""
    weights_over: Literal["all", "returned"]
    """Whether each `weight` is a share of all candidates or only of `models`."""
    averaged: Averaged | None
    """If asked for."""


def describe_subsets(
    scorer: Scorer, ranking: Ranking, masks: Masks, shown: Indices, weighed: Indices, known_places: float
) -> list[RankedSubset]:
    return [
        RankedSubset(**fields, terms=labels_of(scorer.model, mask), aliased=aliased_names(scorer, mask))
        for fields, mask in zip(
            ranking.describe(shown, ranking.weights(weighed), known_places), masks[shown], strict=True
        )
    ]


def check_not_saturated(scorer: LinearScorer, advice: str, field: str) -> None:
    if scorer.saturated:
        design = scorer.model.design
        widths = np.diff(design.starts)
        widest = f" ({quote(design.labels[widths.argmax()])} has {widths.max()})" if widths.max(initial=0) > 1 else ""
        raise Refusal(
            f"The full model has {len(design.names)} coefficients{widest} for {scorer.model.sample.n} rows, so it is "
            f"a perfect fit to any response. {advice}",
            field,
        )


def _prepare_linear(scorer: LinearScorer, space: Space, options: SubsetOptions) -> None:
    if options.max_terms is None:
        check_not_saturated(scorer, "Set max_terms, well below the number of rows.", "max_terms")
    if scorer.least_squares.exact_fit and not scorer.saturated and space.most == space.free.size:
        raise scorer.perfect_fit(space.fixed | space.free)
    if options.error_variance is not None:
        scorer.use_cp_variance(options.error_variance)
    elif options.cp_variance == "smallest":  # section 10; the least s^2 is the greatest adjusted R^2
        board = Leaderboard(scorer, CRITERIA["adjusted_r2"], space, top=1, per_size=0)
        if not Search(scorer, board).run(space).exact:
            raise OutOfTime
        if board.standings.losses.size:
            scorer.use_cp_variance(board.standings.losses[0] * scorer.context.total_ss / scorer.context.total_df)


def _affordable(scorer: Scorer, masks: Masks, options: SubsetOptions) -> bool:
    return CRITERIA[options.criterion].needs_rows or len(masks) * scorer.model.sample.rows <= _ROW_PASS_BUDGET


def _explore(
    scorer: LinearScorer | LikelihoodScorer, space: Space, options: SubsetOptions
) -> tuple[Masks, Fits, Outcome, bool]:
    """The models to rank, their fits, how the search went, and whether they are all the candidates."""
    criterion = usable_criterion(options.criterion, scorer.context)
    everything = space.listed(min(MAX_FULLY_RANKED, 1 << space.free.size))
    if everything is not None and isinstance(scorer, LinearScorer) and not criterion.needs_rows:
        return everything, scorer.score(everything, _affordable(scorer, everything, options)), Outcome(True, 0.0), True
    if everything is not None:
        # Each of these takes a pass over the rows, so they get part of the time, and the search has the rest.
        with suppress(OutOfTime), BUDGET.get().share_of_time(0.7):
            return everything, scorer.score(everything, with_rows=True), Outcome(True, 0.0), True
    if criterion.needs_rows and isinstance(scorer, LinearScorer):
        with suppress(OutOfTime), BUDGET.get().share_of_time(0.3):  # it only speeds up the search
            scorer.context = replace(scorer.context, leverage_floor=leverage_floor(scorer.least_squares))
    board = Leaderboard(scorer, criterion, space, options.top, options.per_size)
    outcome = Search(scorer, board).run(space)
    return board.standings.masks, board.standings.fits, outcome, False


def _add_row_criteria(scorer: Scorer, ranking: Ranking, masks: Masks, shown: Indices, options: SubsetOptions) -> None:
    """Give the returned models the PRESS and TIC that the search did not need, time permitting."""
    if _affordable(scorer, masks[shown], options):
        with suppress(OutOfTime), BUDGET.get().share_of_time(0.5):
            ranking.refine(shown, scorer.score(masks[shown], with_rows=True))


def rank_subsets(model: Model, options: SubsetOptions) -> Subsets:
    design = model.design
    space = candidate_space(
        design, model.sample.table, options.keep, options.marginality, options.min_terms, options.max_terms
    )
    if options.average and not CRITERIA[options.criterion].deviance_scale:
        raise Refusal(f"{options.criterion} gives no weights to average by. Use aic, aicc or bic.", "criterion")
    count = space.count()
    limit = BUDGET.get().max_top
    for field, size in (("top", options.top), ("per_size", options.per_size)):
        if size > limit:
            raise Refusal(f"{field} is {size}; the limit is {limit}.", field)
    if min(options.per_size * (space.most - space.fewest + 1), count or math.inf) > 2 * limit:
        raise Refusal(f"per_size asks for more than the limit of {2 * limit} models in all.", "per_size")
    scorer = scorer_for(model)
    if isinstance(scorer, LinearScorer):
        _prepare_linear(scorer, space, options)
    masks, fits, outcome, complete = _explore(scorer, space, options)

    sizes = masks.sum(axis=1)
    ranking = Ranking(fits, scorer.context, options.criterion, complete, sizes)
    shown, places = leaders(ranking.order, sizes, options.top, options.per_size, len(design.labels))
    if np.isnan(fits.trace[shown[0]]):
        _add_row_criteria(scorer, ranking, masks, shown, options)
    weights_over: Literal["all", "returned"] = "all" if complete else "returned"
    weighed = ranking.order if complete else shown[: options.top]
    described = describe_subsets(scorer, ranking, masks, shown, weighed, math.inf if complete else options.top)
    by_size = [subset for subset, place in zip(described, places.tolist(), strict=True) if place < options.per_size]

    best = masks[shown[0]]
    warnings = scorer.notices(best)
    if not outcome.exact:
        warnings.append(Notice("time_limit", "The search ran out of time. These are the best models that it found."))
    winners = {name: None if at is None else labels_of(model, masks[at]) for name, at in ranking.winners().items()}
    return Subsets(
        **model.sample.summary(*warnings),
        criterion=options.criterion,
        terms=design.labels,
        models=described[: options.top],
        by_size=sorted(by_size, key=lambda subset: len(subset.terms)),
        coefficients=coefficient_table(design, scorer.estimate(best), columns_of(design.starts, best).tolist()),
        exact=outcome.exact,
        gap=defined(outcome.gap),
        n_candidates=count if count is not None and count < 1e308 else None,
        winners=winners if complete else None,
        rank_correlations=ranking.correlations() if complete else None,
        weights_over=weights_over,
        averaged=average(scorer, masks[weighed], ranking.weights(weighed)[weighed], weights_over)
        if options.average
        else None,
    )
