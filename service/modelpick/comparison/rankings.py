"""Named models in order, with the set of those that cannot be ruled out as best."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.budget import BUDGET, map_shared
from modelpick.comparison.confidence_set import confidence_p_values
from modelpick.comparison.evidence import Rows
from modelpick.comparison.relation import check_comparable
from modelpick.comparison.supplied import SuppliedRows, refuse_constant_shift
from modelpick.criteria.definitions import CRITERIA, Context, Fits
from modelpick.criteria.ordering import RankedModel, Ranking
from modelpick.data.sample import Summary
from modelpick.data.source import Source
from modelpick.errors import Refusal, about, quote
from modelpick.fitting.fit import fit_model
from modelpick.fitting.least_squares import LeastSquares
from modelpick.fitting.specification import Model, ModelSpec, plan_models, realise, realise_all
from modelpick.fitting.summary import linear_context, summarise
from modelpick.results import Notice, Result


@dataclass(frozen=True)
class RankingOptions:
    criterion: str = "aic"
    confidence_level: float = 0.95
    seed: int = 0


@dataclass(frozen=True)
class Entrant:
    """A model that the caller fitted, with its row log-likelihoods, their total, or both."""

    name: str
    n_parameters: int
    log_likelihoods: Vector | None
    total: float | None


@dataclass(frozen=True, kw_only=True)
class NamedModel(RankedModel):
    """One of the models."""

    name: str
    """Its name."""
    confidence_p_value: float | None
    """It is in the confidence set when this is at least 1 - confidence_level; null with totals."""


@dataclass(frozen=True, kw_only=True)
class Rankings(Result):
    """Models in order."""

    criterion: str
    """What they are ranked by."""
    models: list[NamedModel]
    """Best first. Any for which the criterion is undefined come last."""
    confidence_level: float
    """The level of the confidence set."""
    confidence_set: list[str] | None
    """The models that cannot be ruled out as closest to the truth, whatever the criterion; null with totals."""


def _check_names(names: Sequence[str]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise Refusal(
            f"{count} models are named {quote(name)}. Names must differ.", "models", names.index(name), "name"
        )


def _report(
    names: Sequence[str], ranking: Ranking, vectors: tuple[Matrix, Rows] | None, options: RankingOptions, base: Summary
) -> Rankings:
    order = np.append(ranking.order, np.flatnonzero(np.isnan(ranking.deltas)))
    p_values: list[float | None] = [None] * len(names)
    if vectors:
        p_values = confidence_p_values(vectors[0], ranking.fits.k, vectors[1], options.seed).tolist()
        base = base | {"warnings": [*base["warnings"], *vectors[1].warnings]}
    described = zip(order.tolist(), ranking.describe(order, ranking.weights(ranking.order)), strict=True)
    models = [
        NamedModel(**fields, name=names[index], confidence_p_value=p_values[index]) for index, fields in described
    ]
    kept = [model.name for model in models if (model.confidence_p_value or 0) >= 1 - options.confidence_level - 1e-12]
    return Rankings(
        **base,
        criterion=options.criterion,
        models=models,
        confidence_level=options.confidence_level,
        confidence_set=kept if vectors else None,
    )


def _total(entrant: Entrant, index: int, rows: SuppliedRows | None) -> float | None:
    if entrant.log_likelihoods is None or rows is None:
        return entrant.total
    total = float(entrant.log_likelihoods[rows.used] @ rows.rows.weights)
    rounding = 0.05 + 1e-6 * abs(total) + 1e-4 * math.sqrt(rows.rows.n)
    if entrant.total is not None and abs(entrant.total - total) > rounding:
        detail = f"The log_likelihood of {quote(entrant.name)} is {entrant.total:.8g}, but its rows add up to"
        advice = "Check for a dropped constant, or for weights that are missing or already applied."
        raise Refusal(f"{detail} {total:.8g}. {advice}", "models", index, "log_likelihood")
    return total


def rank_supplied(
    entrants: Sequence[Entrant], n: int | None, rows: SuppliedRows | None, options: RankingOptions
) -> Rankings:
    """`rows` goes with the first vector."""
    names = [entrant.name for entrant in entrants]
    _check_names(names)
    if CRITERIA[options.criterion].needs_rows or CRITERIA[options.criterion].needs != "likelihood":
        detail = f"{options.criterion} cannot be computed from log-likelihoods alone. Use aic, aicc, bic or hqic."
        raise Refusal(detail, "criterion")
    vectors = {index: one.log_likelihoods for index, one in enumerate(entrants) if one.log_likelihoods is not None}
    if rows is None:
        if n is None:
            raise Refusal("n, the number of observations, is required with totals.", "n")
        base: Summary = {"n": n, "dropped_rows": [], "warnings": []}
    else:
        base, first = rows.summary, next(iter(vectors))
        if n not in (None, base["n"]):
            raise Refusal(f"n is {n}, but the vectors hold {base['n']} observations.", "n")
        shapes: dict[bytes, int] = {}
        for index, vector in vectors.items():
            path = ("models", index, "log_likelihoods")
            if vector.size != vectors[first].size:
                detail = f"{quote(names[index])} has {vector.size} log-likelihoods but {quote(names[first])} has"
                raise Refusal(f"{detail} {vectors[first].size}. Fit every model to the same rows.", *path)
            for other in {first, shapes.setdefault((np.round(vector[:8] - vector[0], 2) + 0.0).tobytes(), index)}:
                refuse_constant_shift(vector, vectors[other], f"{quote(names[index])} and {quote(names[other])}", *path)
    totals = np.array([_total(entrant, index, rows) for index, entrant in enumerate(entrants)])
    undefined = np.full(len(names), np.nan)
    fits = Fits(-2 * totals, np.array([one.n_parameters for one in entrants], np.float64), *[undefined] * 3)
    ranking = Ranking(fits, Context(base["n"]), options.criterion)
    if rows is None or len(vectors) < len(names):
        notice = Notice("no_confidence_set", "A confidence set needs every model's row log-likelihoods.")
        return _report(names, ranking, None, options, base | {"warnings": [notice]})
    return _report(names, ranking, (np.array([v[rows.used] for v in vectors.values()]), rows.rows), options, base)


class _Union:
    """The design of the model with every model's terms, for Cp and Sawa's criteria, while all are linear in one y."""

    def __init__(self, first: Model) -> None:
        self.first, self.applies, self.intercept, self.too_large = first, True, False, False
        self.columns: dict[tuple[str, float], Vector] = {}
        self.add(first)

    def add(self, model: Model) -> None:
        self.applies &= model.linear_on_the_scale_of(self.first) and np.array_equal(model.offset, self.first.offset)
        if self.applies:
            design, budget = model.design, BUDGET.get()
            self.intercept |= design.formula.intercept
            room = min(budget.max_design_columns, budget.max_design_cells // model.sample.rows)
            for name, column in list(zip(design.names, design.columns, strict=True))[design.starts[0] :]:
                if len(self.columns) <= room and (name, column[-1]) not in self.columns:
                    self.columns[name, column[-1]] = column.copy()
            self.too_large = len(self.columns) > room

    def context(self) -> Context:
        first, weights = self.first, self.first.sample.weights
        if not self.applies:
            return Context(first.sample.n)
        if self.too_large:
            return linear_context(first, self.intercept)
        columns = [np.ones(weights.size)] * self.intercept + [self.columns[key] for key in sorted(self.columns)]
        design, y = np.array(columns).reshape(-1, weights.size), first.linear_response - first.offset
        return LeastSquares(
            design, np.array([int(self.intercept)]), y, first.sample.weighting, first.linear_log_jacobian
        ).context


def rank_fitted(source: Source, specs: Sequence[ModelSpec], options: RankingOptions) -> Rankings:
    names = [spec.name for spec in specs]
    _check_names(names)
    plans, sample = plan_models(source, specs)
    if len(plans) * sample.rows > (limit := BUDGET.get().max_design_cells):
        raise Refusal(f"{len(plans)} models of {sample.rows} rows pass the limit of {limit} cells.", "models")
    rows, union = source.rows(sample), _Union(realise_all(plans[:1], sample)[0])
    for plan in plans[1:]:  # cheap checks first; each design is then built again, so that only a few are held at once
        model = realise_all([plan], sample)[0]
        with about("", *plan.spec.path):
            check_comparable(union.first, model)
        union.add(model)
    vectors = np.empty((len(plans), sample.rows))

    def fit_one(index: int) -> tuple[list[float], list[Notice]]:
        with about(specs[index].subject, *specs[index].path):
            fit = fit_model(realise(plans[index], sample))
        vectors[index] = fit.row_log_likelihoods
        return summarise(fit), fit.notices()

    fitted = map_shared(fit_one, range(len(plans)), sample.rows)
    fits, context = Fits(*np.array([numbers for numbers, _ in fitted]).T.copy()), union.context()
    if not context.linear:  # sums of squares on different scales must not be ranked against each other
        fits = fits._replace(press=np.full(len(plans), math.nan))
    base = sample.summary(*(notice for _, notices in fitted for notice in notices))
    return _report(names, Ranking(fits, context, options.criterion), (vectors, rows), options, base)
