"""What a caller asks for, with its names resolved and its options checked, before any row is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field, FiniteFloat
from typing_extensions import TypeAliasType

from modelpick.data.sample import Sample
from modelpick.data.source import Source
from modelpick.data.table import ColumnUse, Table
from modelpick.errors import Path, Refusal, about, quote
from modelpick.families.counts import POISSON
from modelpick.families.family import Family, Part
from modelpick.families.location_scale import GAUSSIAN, LOGNORMAL
from modelpick.families.registry import FAMILIES, find_family
from modelpick.formula.syntax import MAX_FORMULA_LENGTH, Node
from modelpick.formula.terms import Formula, read_formula
from modelpick.formula.variables import uses_of
from modelpick.options import ONE_OR_MORE, Name, Schema

FORMULA_FIELDS: dict[Part, str] = {"mean": "formula", "dispersion": "dispersion_formula", "zero": "zero_formula"}
_COLUMN_FIELDS = ("offset", "trials", "event", "upper", "censored_below", "censored_above", "truncated_below")
CENSORING_FIELDS = ("event", "upper", "censored_below", "censored_above")

_FAMILY_NAMES = list(dict.fromkeys(family.name for family in FAMILIES))

if TYPE_CHECKING:
    FamilyName: TypeAlias = str
    LinkName: TypeAlias = str
else:
    FamilyName = TypeAliasType("Family", Literal[*_FAMILY_NAMES])
    LinkName = TypeAliasType("Link", Literal[*(family.link for family in FAMILIES)])
Limit = FiniteFloat | Name
FormulaText = Annotated[str, Field(max_length=MAX_FORMULA_LENGTH)]


def _known_family(name: object) -> object:
    if isinstance(name, str) and name not in _FAMILY_NAMES:
        close = get_close_matches(name[:60].lower(), _FAMILY_NAMES, 3)
        hint = f"Did you mean {' or '.join(close)}?" if close else "/docs lists the families."
        advice = "Fit any other yourself, and send it to /v1/vuong/log-likelihoods or /v1/rankings/log-likelihoods"
        raise ValueError(f"There is no family {quote(name)}. {hint} {advice}")
    return name


class ModelDefinition(Schema):
    """A model for the request's table."""

    formula: FormulaText | None = None
    """In R's notation, such as `y ~ a + b*c`. With a design matrix the default is `y ~ .`."""
    family: Annotated[FamilyName, BeforeValidator(_known_family)] = "gaussian"
    """The distribution of the response."""
    link: LinkName | None = None
    """For `binomial`: `logit` (the default), `probit` or `cloglog`. For `ordinal`: `logit` or `probit`.

    `gaussian` also takes `log`, and `gamma` `inverse`.
    """
    offset: Name | None = None
    """A column that is added to the linear predictor."""
    trials: Name | None = None
    """For `binomial` and `beta_binomial`: the column with each row's number of trials."""
    event: Name | None = None
    """For continuous families: a column that is 1 if observed, 0 if right-censored."""
    upper: Name | None = None
    """For continuous families: a column; the value lies in (y, upper]. Equal to y is exact, and null is infinity."""
    censored_below: Limit | None = None
    """A number or a column. A response at or below it is censored there; with `gaussian` this is the tobit."""
    censored_above: Limit | None = None
    """A number or a column. A response at or above it is censored there."""
    truncated_below: Limit | None = None
    """A number or a column: only values above it could be seen, as with delayed entry, positive counts or a tail."""
    dispersion_formula: FormulaText | None = None
    """Terms for the logarithm of the family's first ancillary parameter, such as `~ group`."""
    zero_formula: FormulaText | None = None
    """For zero-inflated and hurdle families: the zero part's terms, by default `~ 1`."""
    absorb: Annotated[list[Name], Field(max_length=3), ONE_OR_MORE] = Field(default_factory=list)
    """For normal linear and Poisson models: up to three columns of identifiers, each level with a fixed effect.

    The effects count in `n_parameters` and take the intercept's place, but are not reported.
    """
    name: Name | None = None
    """What the response calls the model, where there are several."""

    def spec(self, default_name: str = "", *path: str | int) -> "ModelSpec":
        given = {field: getattr(self, field) for field in self.model_fields_set & _MODEL_FIELDS}
        return ModelSpec.model_validate(given | {"name": self.name or default_name, "path": path})


_MODEL_FIELDS = set(ModelDefinition.model_fields)


class ModelSpec(ModelDefinition):
    """A model with its place in a request."""

    name: str = ""
    path: Path = ()
    """Where it stands in a request that has several."""

    @property
    def subject(self) -> str:
        return f"Model {quote(self.name)}" if self.path else ""


@dataclass(frozen=True)
class Plan:
    spec: ModelSpec
    family: Family
    response: str
    formulas: dict[Part, Formula]
    """The mean's holds every offset."""
    roles: dict[str, Node]
    """The values of `trials`, `event` and the like, from those fields or from the formula's left side."""
    absorbed: tuple[str, ...] = ()
    """The columns of `absorb`, sorted."""

    @property
    def formula(self) -> Formula:
        return self.formulas["mean"]

    def uses(self) -> list[ColumnUse]:
        uses = self.formula.response_uses()
        uses += [(name, "groups") for name in self.absorbed]
        for role, node in self.roles.items():
            uses += [(node.text, "open_ended")] if role == "upper" else uses_of(node)
        for formula in self.formulas.values():
            uses += formula.predictor_uses
        return uses


def fields_taken(family: Family) -> list[str]:
    """The optional fields of a model that apply to a family."""
    taken = {
        "offset": [parameter.part for parameter in family.parameters].count("mean") == 1,
        "trials": family.extra == "trials",
        "zero_formula": family.zero_part is not None,
        "dispersion_formula": family.dispersion is not None,
        **dict.fromkeys(CENSORING_FIELDS, family.tail is not None and not family.discrete),
        "truncated_below": family.tail is not None,
        "absorb": family.least_squares or family is POISSON,
        "precision_weights": family.takes_precisions,
    }
    return [field for field, applies in taken.items() if applies]


def _check_applies(field: str, family: Family, *path: str, written: str = "") -> None:
    if field not in fields_taken(family):
        names = dict.fromkeys(other.name for other in FAMILIES if field in fields_taken(other))
        detail = f"{written or field} does not apply to the {family.name} family, only to {', '.join(names)}."
        raise Refusal(detail, *path)


def _roles(spec: ModelSpec, formula: Formula, table: Table, family: Family) -> dict[str, Node]:
    roles = {}
    for field in _COLUMN_FIELDS:
        if (value := getattr(spec, field)) is not None:
            _check_applies(field, family, field)
            roles[field] = Node("name", table.resolve(value)) if isinstance(value, str) else Node("number", repr(value))
    sides = (("trials", formula.trials), ("event", formula.event), ("truncated_below", formula.entry))
    for field, node in sides:
        if node:
            _check_applies(field, family, "formula", written="cbind()" if field == "trials" else "Surv()")
            if roles.setdefault(field, node) != node:
                raise Refusal(f"The formula's left side already gives {field}. Leave out one of the two.", field)
    if "upper" in roles and "event" in roles:
        raise Refusal("Give upper or event, not both: a null in upper is right censoring.", "upper")
    if family.extra == "minimum" and "truncated_below" not in roles:
        raise Refusal(f"The {family.name} family needs truncated_below, the point where its tail starts.", "family")
    return roles


def _side_formula(field: str, text: str, table: Table, reserved: set[str], response: str) -> Formula:
    try:
        formula = read_formula(text, table, reserved | {response})
    except Refusal as refusal:
        raise Refusal(f"In {field}: {refusal.detail}", field) from None
    if formula.response not in (None, response):
        raise Refusal(f"{field} takes no response of its own. Write it as ~ a + b.", field)
    return formula


def _absorbed(spec: ModelSpec, table: Table, family: Family, fields: list[str], response: str) -> tuple[str, ...]:
    """`fields` are those of the model that take it beyond a plain regression."""
    names = tuple(sorted({table.resolve(name, "absorb") for name in spec.absorb}))
    if not (takes := "absorb" in fields_taken(family)) or fields:
        model = f"a model with {fields[0]}" if takes else f"the {family.name} family with the {family.link} link"
        raise Refusal(
            f"absorb is for normal linear and Poisson models. In {model}, effects that each rest on a few rows would "
            "bias the other estimates (the incidental parameter problem). If the groups are large, use C(column).",
            "absorb",
        )
    if response in names:
        raise Refusal(f"The response {quote(response)} is also in absorb.", "absorb")
    return names


def _plan(spec: ModelSpec, source: Source, reserved: set[str]) -> Plan:
    family, table = find_family(spec.family, spec.link), source.table
    if spec.formula is None and table.form != "x":
        raise Refusal("A formula is required, such as y ~ a + b; only a design matrix has a default.", "formula")
    formula = read_formula("y ~ ." if spec.formula is None else spec.formula, table, reserved)
    if formula.response is None:
        raise Refusal("The formula needs a response on its left side, as in y ~ a + b.", "formula")
    response, roles = formula.response, _roles(spec, formula, table, family)
    if formula.log_response and (family.discrete or family.support.zero_mass):
        raise Refusal(f"The {family.name} family describes the response itself, not its logarithm.", "formula")
    if formula.log_response and family is GAUSSIAN:
        family, formula = LOGNORMAL, replace(formula, log_response=False)
    if source.weights is not None and source.kind == "precision_weights":
        _check_applies(source.kind, family, "family")
    if (offset := roles.pop("offset", None)) is not None:
        if offset in formula.offsets:
            raise Refusal(f"{quote(spec.offset)} is an offset twice: in the formula and in offset.", "offset")
        formula = replace(formula, offsets=[*formula.offsets, offset])
    elif formula.offsets:
        _check_applies("offset", family, "formula")
    own_constants = spec.absorb or not family.has_intercept
    formulas: dict[Part, Formula] = {"mean": replace(formula, intercept=True) if own_constants else formula}
    for part, field in list(FORMULA_FIELDS.items())[1:]:
        if "".join((text := getattr(spec, field) or "~ 1").split()) != "~1":
            _check_applies(field, family, field)
        elif part != "zero" or not family.zero_part:
            continue
        taken = reserved | {name for name, _ in formula.response_uses()}
        formulas[part] = _side_formula(field, text, table, taken, response)
    if not spec.absorb:
        return Plan(spec, family, response, formulas, roles)
    beyond = [*roles, *(["dispersion_formula"] if "dispersion" in formulas else [])]
    return Plan(spec, family, response, formulas, roles, _absorbed(spec, table, family, beyond, response))


def plan_models(source: Source, specs: Sequence[ModelSpec]) -> tuple[list[Plan], Sample]:
    table = source.table
    weights = None if source.weights is None else table.resolve(source.weights, source.kind)
    groups: list[ColumnUse] = [(table.resolve(name, "clusters"), "groups") for name in source.clusters]
    reserved = {name for name, _ in groups} | ({weights} if weights is not None else set())
    for spec in specs:
        for name in spec.absorb:
            reserved.add(table.resolve(name, *spec.path, "absorb"))
        for field in _COLUMN_FIELDS:
            if isinstance(name := getattr(spec, field), str):
                reserved.add(table.resolve(name, *spec.path, field))
    plans = []
    for spec in specs:
        with about(spec.subject, *spec.path):
            plans.append(_plan(spec, source, reserved))
    return plans, Sample(table, [use for plan in plans for use in plan.uses()] + groups, weights, source.kind)
