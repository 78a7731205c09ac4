"""Forward, backward and ordered searches (sections 2 and 10 of the criteria paper)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelpick.arrays import Indices, Mask, Vector
from modelpick.criteria.definitions import Fits
from modelpick.criteria.ordering import Ranking, usable_criterion
from modelpick.criteria.significance import RULES
from modelpick.errors import Refusal
from modelpick.fitting.least_squares import columns_of
from modelpick.fitting.specification import Model
from modelpick.numerics.tails import log_chi_square_tail, log_f_tail
from modelpick.reports.coefficients import coefficient_table
from modelpick.results import Coefficient, Notice, Result, defined
from modelpick.selection.scorer import LinearScorer, Scorer, scorer_for
from modelpick.selection.space import Space, candidate_space
from modelpick.selection.subsets import RankedSubset, check_not_saturated, describe_subsets
from modelpick.selection.walker import switched, walker_for

Method = Literal["forward", "backward", "both", "ordered_forward", "ordered_backward"]
StopReason = Literal["no_improvement", "no_terms_left", "no_degrees_of_freedom", "would_cycle"]

_AFTER_SELECTION = Notice(
    "post_selection_inference",
    "The data chose these terms, so the p-values and standard errors here are not valid tests: they overstate the "
    "evidence. Test the selected model on new data.",
)


@dataclass(frozen=True)
class StepwiseOptions:
    """The search stops by `rule`, by F values or by levels if one of those is given, and otherwise by `criterion`."""

    keep: Sequence[str] = ()
    marginality: bool = True
    method: Method = "both"
    start: Literal["empty", "full"] = "empty"
    order: Literal["formula", "correlation"] = "formula"
    criterion: str = "aic"
    rule: str | None = None
    alpha: float = 0.05
    f_values: tuple[float, float] | None = None
    """To enter and to remove."""
    levels: tuple[float, float] | None = None


@dataclass(frozen=True)
class Step:
    """One term added or removed."""

    action: Literal["add", "remove"]
    """What was done."""
    term: str
    """To which term."""
    df: int
    """The coefficients gained or lost; 0 for an aliased term."""
    f_statistic: float | None
    """F for the term in the larger of the two models; for other families, the likelihood ratio statistic over df."""
    p_value: float | None
    """The nominal p-value. It is not a valid test, since the term was chosen by it."""
    log10_p_value: float | None
    """Its logarithm."""
    criterion_value: float | None
    """The criterion after the step."""


@dataclass(frozen=True, kw_only=True)
class SelectedModel(RankedSubset):
    """Where the search stopped. It was not compared with all subsets, so it has no rank or weight."""

    coefficients: list[Coefficient]
    """Their standard errors ignore the selection."""


@dataclass(frozen=True, kw_only=True)
class Stepwise(Result):
    """The path and the end of a stepwise search."""

    selected: SelectedModel
    """The model at which it stopped."""
    criterion: str
    """What `criterion_value` holds: the criterion that stopped the search, or else AIC."""
    start_criterion_value: float | None
    """The criterion before the first step."""
    path: list[Step]
    """Every step, in order."""
    stop_reason: StopReason
    """Why there was no further step."""


@dataclass(frozen=True)
class _Move:
    term: int
    adding: bool
    fits: Fits
    loss: float
    p: int
    """The smaller model's coefficients."""
    q: int
    f: float
    log_p: float


class _Stepper:
    def __init__(self, scorer: Scorer, space: Space, options: StepwiseOptions, start: Mask) -> None:
        self.scorer, self.space, self.options = scorer, space, options
        self.criterion = usable_criterion(options.criterion, scorer.context)
        self.by_test = bool(options.rule or options.f_values or options.levels)
        self.fits = scorer.score(start[None], self.criterion.needs_rows)
        self.loss = self.start_loss = float(self.criterion.loss(self.fits, scorer.context)[0])
        if math.isnan(self.fits.deviance[0] if self.by_test else self.loss):
            raise Refusal(f"{options.criterion} is undefined for the starting model; it has too few rows.", "criterion")
        self.walker = walker_for(scorer, start, self.criterion.needs_rows)
        self.out_of_df = False

    def _move(self, term: int, fits: Fits, loss: float) -> _Move:
        adding, context = not self.walker.mask[term], self.scorer.context
        small, large = (self.fits, fits) if adding else (fits, self.fits)
        p, q = int(small.k[0]) - 1, int(large.k[0] - small.k[0])
        if q == 0:
            f = log_p = math.nan
        elif context.linear:
            df = context.n - p - q
            f = max(float(small.rss[0] / large.rss[0]) - 1, 0.0) * df / q
            log_p = log_f_tail(f, q, df)
        else:
            f = max(float(small.deviance[0] - large.deviance[0]), 0.0) / q
            log_p = log_chi_square_tail(f * q, q)
        return _Move(term, adding, fits, loss, p, q, f, log_p)

    def _passes(self, move: _Move) -> bool:
        """Whether the term is worth having."""
        options = self.options
        if options.levels:
            return move.log_p < math.log(options.levels[not move.adding])
        if options.f_values:
            return move.f > options.f_values[not move.adding]
        if options.rule:
            return move.f > RULES[options.rule](int(self.scorer.context.n), move.p, move.q, options.alpha)
        larger, smaller = (move.loss, self.loss) if move.adding else (self.loss, move.loss)
        return bool(smaller - larger > self.criterion.tie_width(smaller, self.scorer.context))

    def best_move(self, terms: Indices) -> _Move | None:
        """The best step that the stopping rule allows with one of these terms."""
        fits, context = self.walker.neighbours(terms), self.scorer.context
        losses, changes = self.criterion.loss(fits, context), fits.k - self.fits.k[0]
        for index in np.flatnonzero(fits.rss == 0):
            if isinstance(self.scorer, LinearScorer) and fits.k[index] < context.n - 2:
                raise self.scorer.perfect_fit(switched(self.walker.mask, terms)[index])
        usable = np.isfinite(fits.deviance if self.by_test else losses)
        self.out_of_df = bool(terms.size) and not usable[~self.walker.mask[terms]].all()
        usable &= (changes != 0) | self.walker.mask[terms]
        # Among steps of the same df, every rule prefers the same one, so only that one needs its test.
        merit: Vector = fits.deviance if self.by_test else losses
        moves = []
        for change in set(changes[usable].tolist()):
            rivals = np.flatnonzero(usable & (changes == change))
            least = merit[rivals].min()
            index = rivals[(merit[rivals] <= least + self.criterion.tie_width(least, context)).argmax()]
            move = self._move(
                int(terms[index]), Fits(*(part[index : index + 1] for part in fits)), float(losses[index])
            )
            if move.q == 0 or self._passes(move) == move.adding:
                moves.append(move)
        return min(moves, key=self._priority, default=None)

    def _priority(self, move: _Move) -> tuple[bool, bool, float, int]:
        """An aliased term leaves first. By tests, a removal comes before an addition, as in Efroymson's method."""
        merit = (move.log_p if move.adding else -move.log_p) if self.by_test else move.loss
        return move.q > 0, self.by_test and move.adding, merit if move.q else 0.0, move.term

    def take(self, move: _Move) -> Step:
        self.walker.switch(move.term)
        self.fits, self.loss = move.fits, move.loss
        return Step(
            action="add" if move.adding else "remove",
            term=self.scorer.model.design.labels[move.term],
            df=move.q,
            f_statistic=defined(move.f),
            p_value=defined(math.exp(move.log_p)),
            log10_p_value=defined(move.log_p / math.log(10)),
            criterion_value=defined(self.criterion.value(move.loss)),
        )


def _queue(scorer: Scorer, space: Space, order: str) -> list[int]:
    """The free terms in order, each after those that it needs."""
    terms = np.flatnonzero(space.free)
    if order == "correlation" and terms.size:  # the fit alone, which for one column orders as |correlation| does
        terms = terms[np.argsort(scorer.score(switched(np.zeros_like(space.free), terms)).deviance, kind="stable")]
    chain = [needed for term in terms.tolist() for needed in (*space.parents[term].tolist(), term)]
    return [term for term in dict.fromkeys(chain) if term >= 0 and space.free[term]]


def _walk(stepper: _Stepper) -> tuple[list[Step], StopReason]:
    space, method, mask = stepper.space, stepper.options.method, stepper.walker.mask
    queue = _queue(stepper.scorer, space, stepper.options.order) if method.startswith("ordered") else []
    queue = queue[::-1] if method == "ordered_forward" else queue
    path: list[Step] = []
    visited = {mask.tobytes()}
    while True:
        if method.startswith("ordered"):
            terms = np.array([queue.pop()] if queue else [], np.int64)
        else:
            terms = np.flatnonzero(
                space.entrants(mask) & (method != "backward") | space.leavers(mask) & (method != "forward")
            )
        if not terms.size:
            return path, "no_terms_left"
        move = stepper.best_move(terms)
        if move is None:
            if method == "ordered_forward" and stepper.walker.neighbours(terms).k[0] == stepper.fits.k[0]:
                queue = [term for term in queue if terms[0] not in space.parents[term]]
                continue  # an aliased term adds nothing, and says nothing about the next
            return path, "no_degrees_of_freedom" if stepper.out_of_df else "no_improvement"
        if (destination := switched(mask, np.array([move.term])).tobytes()) in visited:
            return path, "would_cycle"
        visited.add(destination)
        path.append(stepper.take(move))


def search_stepwise(model: Model, options: StepwiseOptions) -> Stepwise:
    design = model.design
    space = candidate_space(design, model.sample.table, options.keep, options.marginality)
    if options.rule and not model.linear:
        raise Refusal("Significance-point rules are for normal linear models. Use a criterion or levels.", "rule")
    scorer = scorer_for(model)
    from_full = options.method.endswith("backward") or (options.method == "both" and options.start == "full")
    if from_full and isinstance(scorer, LinearScorer):
        check_not_saturated(scorer, "Search forward instead.", "method")
    stepper = _Stepper(scorer, space, options, space.fixed | space.free if from_full else space.fixed)
    path, stop_reason = _walk(stepper)

    masks, only = stepper.walker.mask[None], np.zeros(1, np.int64)
    ranking = Ranking(scorer.score(masks, with_rows=True), scorer.context, "aic", complete=False)
    fields = vars(describe_subsets(scorer, ranking, masks, only, only, known_places=0)[0])
    fields.update(delta=None, weight=None)
    coefficients = coefficient_table(design, scorer.estimate(masks[0]), columns_of(design.starts, masks[0]).tolist())
    warnings = [*scorer.notices(masks[0]), _AFTER_SELECTION]
    if stop_reason == "no_degrees_of_freedom":
        detail = "The search stopped only for lack of rows, so it is fitting noise. Stop by aicc or a strict level."
        warnings.append(Notice("nearly_saturated", detail))
    return Stepwise(
        **model.sample.summary(*warnings),
        selected=SelectedModel(**fields, coefficients=coefficients),
        criterion=options.criterion,
        start_criterion_value=defined(stepper.criterion.value(stepper.start_loss)),
        path=path,
        stop_reason=stop_reason,
    )
