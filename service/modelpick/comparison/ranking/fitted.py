"""Rankings of models that are fitted here."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from modelpick.budget import BUDGET, Item, Outcome, map_shared, reserve_cells, scratch
from modelpick.comparison.pair import contender_of, judge_of
from modelpick.comparison.ranking.confidence_set import PairTest, closely_judged
from modelpick.comparison.ranking.rankings import (
    Contest,
    FailedModel,
    RankingOptions,
    Rankings,
    check_names,
    default_test,
    judge_vectors,
    report,
)
from modelpick.comparison.relation import check_comparable, check_same_likelihood
from modelpick.comparison.tests.evidence import Contender
from modelpick.comparison.tests.groups import by_shared_units, evidence_of, total_of
from modelpick.comparison.tests.verdict import description_of
from modelpick.criteria.definitions import Context, Fits, suitable_criterion
from modelpick.criteria.ordering import Ranking
from modelpick.data.dependence import Rows
from modelpick.data.sample import Sample
from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.errors import OutOfTime, Path, Refusal, about, quote_all
from modelpick.fitting.definition import ModelSpec
from modelpick.fitting.fit import Fit
from modelpick.fitting.kinds import fit_model
from modelpick.fitting.linear.union import FullModel
from modelpick.fitting.model import Model, realise
from modelpick.fitting.objective import LikelihoodKind
from modelpick.fitting.plan import Plan, plan_models
from modelpick.inference.covariance import covariance_of
from modelpick.inference.robust import Robust
from modelpick.inference.takeuchi import effective_parameters
from modelpick.reports.overdispersion import c_hat, overdispersion_notices
from modelpick.reports.predictions import PredictionOptions, Predictor
from modelpick.results import Notice

_ALWAYS_HELD = 3  # fits: the leader, a model and its challenger
_HELD_SHARE = 0.5  # of the memory that the rows' log-likelihoods leave
_SMALL_CELLS = 1_000_000
_CELLS_PER_PARAMETER = 14  # of a fit's derivatives and leverages, for each row and parameter of its family


class FittedRankingOptions(RankingOptions, PredictionOptions):
    pass


class _Failure(NamedTuple):
    detail: str
    path: Path


class _Scored(NamedTuple):
    """What is kept of a model once its fit is let go."""

    numbers: list[float]
    """Its entry in each field of `Fits`."""
    terms: Contender
    notices: list[Notice]
    overdispersion: list[Notice]
    family: str
    likelihood_kind: LikelihoodKind
    n: float
    """That of BIC."""
    c_hat: float
    fields: dict[str, Any]
    """Of its `NamedModel`."""

    @property
    def countable(self) -> bool:
        """Whether the count of its parameters tells its optimism: they are few, and the model's variance is right."""
        plain = self.terms.groups is None and self.likelihood_kind != "quasi" and not self.overdispersion
        return plain and (self.terms.n_parameters or 0) ** 2 <= self.n


def _attempt(work: Callable[[Item], Outcome], item: Item) -> Outcome | _Failure:
    try:
        with scratch():
            return work(item)
    except OutOfTime:
        raise
    except Refusal as refusal:
        return _Failure(refusal.detail, refusal.path)


def _cells_held(model: Model) -> int:
    """A factor stays one column of codes, however many levels it has."""
    per_row, size = _CELLS_PER_PARAMETER * len(model.family.parameters) + 5 * len(model.plan.absorbed), 0
    for design in model.designs.values():
        widths, size = np.diff(design.starts).tolist(), size + len(design.names)
        per_row += 2 * sum(
            1 if width > 1 and design.term_codes(j) is not None else width for j, width in enumerate(widths)
        )
    return per_row * model.sample.rows + 6 * size**2


def _survey(plans: Sequence[Plan], sample: Sample) -> tuple[FullModel | None, dict[int, int], dict[int, Model]]:
    """The cheap checks, which come first. It gives the cells that each fit will hold, and the first small models."""
    union, cells, kept = None, {}, {}
    for index, plan in enumerate(plans):
        if isinstance(found := _attempt(lambda own: realise(own, sample), plan), _Failure):
            continue
        model = found
        cells[index] = _cells_held(model)
        if sum(cells.values()) < _SMALL_CELLS:
            kept[index] = model
        with about("", *plan.spec.path):
            union = union or FullModel(model)
            check_comparable(union.first, model)
            union.add(model)
    return union, cells, kept


def _score(fit: Fit, contender: Contender, rows: Rows) -> _Scored:
    terms = Contender(contender.name, contender.log_likelihoods, fit.n_parameters, groups=contender.groups)
    fields = {"name": contender.name, "description": description_of(fit.model.spec), "separated": fit.separated}
    notices, family, kind = (fit.notices(), overdispersion_notices(fit)), fit.model.family.name, fit.likelihood_kind
    numbers = fit.criteria_inputs(effective_parameters(fit, rows) if rows.dependent else None)
    return _Scored(numbers, terms, *notices, family, kind, fit.context.n, c_hat(fit), fields)


def _context(union: FullModel, scored: Collection[_Scored], rows: Rows) -> Context:
    largest = max(scored, key=lambda one: (one.numbers[1], -one.numbers[0]))
    one_family = len({one.family for one in scored}) == 1 and all(one.terms.groups is None for one in scored)
    return replace(
        union.context(),
        n=largest.n,
        c_hat=largest.c_hat if one_family else math.nan,
        overdispersed=bool(largest.overdispersion),
        pseudo_likelihood=rows.weighting.kind == "sampling_weights",
        quasi_likelihood=largest.likelihood_kind == "quasi",
        dependent=rows.dependent,
    )


def _contest(
    scored: Sequence[_Scored], fitted: Callable[[int], tuple[Fit, Contender]], rows: Rows, options: RankingOptions
) -> Contest:
    terms = [one.terms for one in scored]
    warnings: list[Notice] = []
    for_pairs = options.for_pairs

    def judge_pair(one: int, other: int, closely: bool) -> PairTest:
        if not closely and scored[one].countable and scored[other].countable:
            return judge_vectors(terms[one], terms[other], rows, options)
        (first, a), (second, b) = fitted(one), fitted(other)
        found = _attempt(default_test, judge_of([first, second], evidence_of(a, b, rows), for_pairs)[0])
        if isinstance(found, _Failure):
            warnings.append(Notice("pair_untested", f"Models {quote_all([a.name, b.name])}: {found.detail}"))
        return found if isinstance(found, PairTest) else PairTest(1.0, 0.0)

    if shared := by_shared_units(terms, rows):
        return Contest(np.array([model.log_likelihoods for model in shared[0]]), shared[1], judge_pair, warnings)
    return Contest(np.array([[total_of(model, rows)] for model in terms]), None, judge_pair, warnings)


def rank_fitted(
    source: Source,
    specs: Sequence[ModelSpec],
    options: FittedRankingOptions,
    new_table: Table | None = None,
    on_fit: Callable[[Fit], None] = lambda fit: None,
) -> Rankings:
    """`on_fit` sees each model that could be fitted, on any thread."""
    check_names([spec.name for spec in specs])
    plans, sample = plan_models(source, specs)
    if len(plans) * sample.rows > (limit := BUDGET.get().max_design_cells):
        raise Refusal(f"{len(plans)} models of {sample.rows} rows pass the limit of {limit} cells.", "models")
    rows, (union, cells, realised) = source.rows(sample), _survey(plans, sample)
    spare = min(2 * limit, _HELD_SHARE * (BUDGET.get().spare_cells() - 4 * len(plans) * sample.rows))
    room = max(_ALWAYS_HELD, int(spare / max(cells.values(), default=1)))
    held = min(closely_judged(sample.rows), room)  # the others are fitted again when they are needed
    reserve_cells(sum(sorted(cells.values())[-held:]) + 2 * len(plans) * sample.rows, "the models' fits")

    @lru_cache(held)
    def fitted(index: int) -> tuple[Fit, Contender]:
        fit = fit_model(realised.get(index) or realise(plans[index], sample), allow_separation=True)
        return fit, contender_of(fit, rows)

    for_tic = rows
    widest = _attempt(fitted, max(cells, key=cells.__getitem__)) if rows.serial and cells else None
    if widest and not isinstance(widest, _Failure):
        with scratch():  # all penalties come from the same stretches of time
            for_tic = rows.with_lags(Robust.of(widest[0], rows.over(widest[1].groups)).lags)

    def score(index: int) -> _Scored | _Failure:
        if isinstance(found := _attempt(fitted, index), _Failure):
            return found
        fit, contender = found
        with scratch():
            scored = _score(fit, contender, for_tic)
        with about(specs[index].subject):
            if predictor := Predictor.of(fit.model, new_table, options):
                scored.fields["predictions"] = predictor.predict(fit.reported, covariance_of(fit.reported, rows))
        on_fit(fit)
        return scored

    outcomes = list(enumerate(map_shared(score, range(len(plans)), sample.rows)))
    failures = {index: outcome for index, outcome in outcomes if isinstance(outcome, _Failure)}
    scored = {index: outcome for index, outcome in outcomes if isinstance(outcome, _Scored)}
    if not (scored and union):
        with about(specs[0].subject, *specs[0].path):
            raise Refusal(failures[0].detail, *failures[0].path)
    places = list(scored)
    if any(one.likelihood_kind != "full" for one in scored.values()):
        for index in places[1:]:
            with about("", *specs[index].path), scratch():
                check_same_likelihood(fitted(places[0])[0], fitted(index)[0])
    fits = Fits(*np.array([one.numbers for one in scored.values()]).T.copy())
    context = _context(union, scored.values(), rows)
    if not context.least_squares:  # sums of squares on different scales must not be ranked against each other
        fits = fits._replace(press=np.full(len(scored), math.nan))
    criterion = options.criterion or suitable_criterion(context)
    allowed_for = criterion in ("qaic", "qaicc", "tic")
    notices = [one.notices + ([] if allowed_for else one.overdispersion) for one in scored.values()]
    return report(
        [one.fields for one in scored.values()],
        Ranking(fits, context, criterion),
        criterion,
        _contest(list(scored.values()), lambda place: fitted(places[place]), rows, options),
        options,
        sample.summary(*chain(*notices)),
        [FailedModel(specs[index].name, failure.detail) for index, failure in failures.items()],
    )
