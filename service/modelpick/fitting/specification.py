"""From what a caller asks for to models that are ready to fit, all on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelpick.arrays import Vector
from modelpick.data.sample import ColumnUse, Sample
from modelpick.data.source import Source
from modelpick.data.table import Categories, Table
from modelpick.errors import Path, Refusal, about, quote, quote_all
from modelpick.families.continuous import GAUSSIAN, LOGNORMAL
from modelpick.families.family import Family
from modelpick.families.registry import find_family
from modelpick.formula.design import Design, Purpose, build_design
from modelpick.formula.syntax import Node
from modelpick.formula.terms import Formula, read_formula
from modelpick.formula.variables import evaluate_numbers
from modelpick.results import Notice

_LARGEST_COUNT = 1e12


@dataclass(frozen=True)
class ModelSpec:
    formula: str | None = None
    family: str = "gaussian"
    link: str | None = None
    offset: str | None = None
    trials: str | None = None
    event: str | None = None
    zero_formula: str | None = None
    name: str = ""
    path: Path = ()
    """Where this model stands in a request that has several."""

    @property
    def subject(self) -> str:
        return f"Model {quote(self.name)}" if self.path else ""


@dataclass(frozen=True)
class Model:
    """A model with its data."""

    spec: ModelSpec
    family: Family
    sample: Sample
    design: Design
    zero_design: Design | None
    response: Vector
    """As the caller gave it."""
    logged: bool
    """Whether the family describes the response's logarithm."""
    y: Vector
    """What the family describes."""
    extra: Vector
    """The trials or the event flags; all ones by default."""
    offsets: list[Node]
    offset: Vector
    """The sum of `offsets`."""
    zero_offset: Vector

    @property
    def log_jacobians(self) -> Vector:
        """What turns each row's log-density of log y into one of y. A censored row has a probability instead."""
        return -self.y * self.extra if self.logged else np.zeros(self.y.size)

    @property
    def linear(self) -> bool:
        """Whether this is a normal linear model, of the response or of its logarithm."""
        return self.family.least_squares and (self.family.extra is None or bool(self.extra.all()))

    def linear_on_the_scale_of(self, other: "Model") -> bool:
        return self.linear and other.linear and self.family is other.family and self.logged == other.logged

    @property
    def linear_response(self) -> Vector:
        return self.family.guess(self.y, self.extra)

    @property
    def linear_log_jacobian(self) -> float:
        """What turns the log-likelihood of the linear response into that of the caller's."""
        own = -self.sample.weights @ self.linear_response if self.family.link == "log" else 0.0
        return float(own + self.sample.weights @ self.log_jacobians if self.logged else own)


@dataclass(frozen=True)
class Plan:
    """A model whose names are resolved, before any row is read."""

    spec: ModelSpec
    family: Family
    response: str
    formula: Formula
    zero_formula: Formula | None
    offsets: list[Node]
    extra: str | None

    def uses(self) -> list[ColumnUse]:
        plain = [self.response, self.extra, *(node.text for node in self.offsets if node.kind == "name")]
        uses: list[ColumnUse] = [(name, "as_given") for name in plain if name is not None]
        return uses + self.formula.predictor_uses() + (self.zero_formula.predictor_uses() if self.zero_formula else [])


def _plan(spec: ModelSpec, table: Table, reserved: set[str]) -> Plan:
    family = find_family(spec.family, spec.link)
    for role, value, applies in (
        ("trials", spec.trials, family.extra == "trials"),
        ("event", spec.event, family.extra == "event"),
        ("zero_formula", spec.zero_formula, family.zero_part is not None or spec.zero_formula == "~ 1"),
    ):
        if value is not None and not applies:
            raise Refusal(f"{role} does not apply to the {family.name} family.", role)
    if spec.formula is None and table.form != "x":
        raise Refusal("A formula is required, such as y ~ a + b; only a design matrix has a default.", "formula")
    formula = read_formula("y ~ ." if spec.formula is None else spec.formula, table, reserved)
    if formula.response is None:
        raise Refusal("The formula needs a response on its left side, as in y ~ a + b.", "formula")
    response = formula.response
    if formula.log_response and family.discrete:
        raise Refusal(f"The {family.name} family describes counts, not their logarithm.", "formula")
    if formula.log_response and family is GAUSSIAN:
        family, formula = LOGNORMAL, replace(formula, log_response=False)
    zero_formula = None
    if family.zero_part:
        try:
            zero_formula = read_formula(spec.zero_formula or "~ 1", table, reserved | {response})
        except Refusal as refusal:
            raise Refusal(f"In zero_formula: {refusal.detail}", "zero_formula") from None
        if zero_formula.response not in (None, response):
            raise Refusal("zero_formula takes no response of its own. Write it as ~ a + b.", "zero_formula")
    offsets = formula.offsets + ([] if spec.offset is None else [Node("name", table.resolve(spec.offset))])
    if len(set(offsets)) < len(offsets):
        raise Refusal(f"{quote(spec.offset)} is an offset twice: in the formula and in offset.", "offset")
    extra = spec.trials if spec.event is None else spec.event
    return Plan(spec, family, response, formula, zero_formula, offsets, None if extra is None else table.resolve(extra))


def plan_models(source: Source, specs: Sequence[ModelSpec]) -> tuple[list[Plan], Sample]:
    table = source.table
    weights = None if source.weights is None else table.resolve(source.weights, source.kind)
    groups: list[ColumnUse] = [(table.resolve(name, "clusters"), "groups") for name in source.clusters]
    reserved = {name for name, _ in groups} | ({weights} if weights is not None else set())
    for spec in specs:
        for role, name in (("offset", spec.offset), ("trials", spec.trials), ("event", spec.event)):
            if name is not None:
                reserved.add(table.resolve(name, *spec.path, role))
    plans = []
    for spec in specs:
        with about(spec.subject, *spec.path):
            plans.append(_plan(spec, table, reserved))
    return plans, Sample(table, [use for plan in plans for use in plan.uses()] + groups, weights, source.kind)


def prepare(source: Source, spec: ModelSpec, purpose: Purpose = "fit") -> Model:
    plans, sample = plan_models(source, [spec])
    return realise(plans[0], sample, purpose)


def realise_all(plans: Sequence[Plan], sample: Sample) -> list[Model]:
    """Models with the same formula share one design."""
    models: list[Model] = []
    for plan in plans:
        shared = next(
            (model.design for model, built in zip(models, plans, strict=False) if built.formula == plan.formula), None
        )
        with about(plan.spec.subject, *plan.spec.path):
            models.append(realise(plan, sample, design=shared))
    return models


def sum_of_offsets(offsets: Sequence[Node], sample: Sample) -> Vector:
    return sum((evaluate_numbers(node, sample) for node in offsets), np.zeros(sample.rows))


def realise(plan: Plan, sample: Sample, purpose: Purpose = "fit", design: Design | None = None) -> Model:
    family, logged = plan.family, plan.formula.log_response
    response = y = _response(plan, sample)
    path = sample.table.path(plan.response)
    if logged:
        sample.require(response > 0, response, f"log({quote(plan.response)}) needs positive values", *path)
        y = np.log(response)
    extra = np.ones(sample.rows) if plan.extra is None else _extra(plan, plan.extra, sample)
    _check_support(plan, sample, y, extra)
    return Model(
        spec=plan.spec,
        family=family,
        sample=sample,
        design=design or build_design(plan.formula, sample, purpose),
        zero_design=build_design(plan.zero_formula, sample) if plan.zero_formula else None,
        response=response,
        logged=logged,
        y=y,
        extra=extra,
        offsets=plan.offsets,
        offset=sum_of_offsets(plan.offsets, sample),
        zero_offset=sum_of_offsets(plan.zero_formula.offsets if plan.zero_formula else [], sample),
    )


def _response(plan: Plan, sample: Sample) -> Vector:
    column = sample.column(plan.response)
    if isinstance(column, Categories) and plan.family.support == "successes" and plan.extra is None:
        if len(column.levels) != 2:
            detail = f"A binary response needs two categories, but {quote(plan.response)} has {len(column.levels)}"
            raise Refusal(f"{detail}: {quote_all(column.levels)}.", *sample.table.path(plan.response))
        detail = f"{quote(column.levels[1])} counts as a success and {quote(column.levels[0])} as a failure."
        sample.warnings.append(Notice("response_coding", detail))
        return column.codes.astype(np.float64)
    return sample.numbers(plan.response, "The response")


def _extra(plan: Plan, name: str, sample: Sample) -> Vector:
    extra = sample.numbers(name, f"The values of {plan.family.extra}")
    if plan.family.extra == "trials":
        valid = (extra >= 0) & (extra % 1 == 0) & (extra <= _LARGEST_COUNT)
        sample.require(valid, extra, f"The trials in {quote(name)} must be whole numbers from 0 to 1e12", "trials")
    else:
        rule = f"The event column {quote(name)} must be 1 (observed) or 0 (right-censored)"
        sample.require((extra == 0) | (extra == 1), extra, rule, "event")
        if not extra.any():
            raise Refusal(f"Every row is censored in {quote(name)}, so the model has no estimate.", "event")
    return extra


def _check_support(plan: Plan, sample: Sample, y: Vector, extra: Vector) -> None:
    family, path = plan.family, sample.table.path(plan.response)
    name = f"log({quote(plan.response)})" if plan.formula.log_response else quote(plan.response)
    rule = f"For the {family.name} family the response {name} must be"
    if family.support == "positive":
        sample.require(y > 0, y, f"{rule} positive", *path)
    elif family.support == "count":
        sample.require((y >= 0) & (y == np.floor(y)) & (y <= _LARGEST_COUNT), y, f"{rule} a count up to 1e12", *path)
    elif family.support == "successes":
        bounds = "0 or 1 (for counts of successes, give trials)" if plan.extra is None else "a count up to the trials"
        sample.require((y >= 0) & (y == np.floor(y)) & (y <= extra), y, f"{rule} {bounds}", *path)
    if (y == y[0]).all() and (family.extra != "trials" or y[0] == 0 or (extra == extra[0]).all()):
        raise Refusal(f"The response {name} is constant, so there is nothing to explain.", *path)
    if family.zero_part == "hurdle" and y.all():
        raise Refusal(f"A hurdle model needs zeros, but the response {name} has none.", *path)
