"""A model in a request, and the table that it is for."""

from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeAlias, get_args

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator
from typing_extensions import TypeAliasType

from modelpick.data.dependence import SerialOptions
from modelpick.data.source import Source
from modelpick.data.weights import WeightKind
from modelpick.errors import quote
from modelpick.families.registry import FAMILIES
from modelpick.fitting.specification import Model, ModelSpec, prepare
from modelpick.formula.design import Purpose
from modelpick.options import ONE_OR_MORE, Name, Schema
from modelpick.selection.space import CoreOptions
from modelpick.server.schemas.common import FormulaText, Timed
from modelpick.server.schemas.data import Data

_FAMILY_NAMES = list(dict.fromkeys(family.name for family in FAMILIES))
_WEIGHT_KINDS: tuple[WeightKind, ...] = get_args(WeightKind)

if TYPE_CHECKING:
    FamilyName: TypeAlias = str
    LinkName: TypeAlias = str
else:
    FamilyName = TypeAliasType("Family", Literal[*_FAMILY_NAMES])
    LinkName = TypeAliasType("Link", Literal[*(family.link for family in FAMILIES)])
Limit = FiniteFloat | Name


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
    absorb: Annotated[list[Name], Field(max_length=3), ONE_OR_MORE] = []
    """For normal linear and Poisson models: up to three columns of identifiers, each level with a fixed effect.

    The effects count in `n_parameters` and take the intercept's place, but are not reported.
    """
    name: Name | None = None
    """What the response calls the model, where there are several."""

    def spec(self, default_name: str = "", *path: str | int) -> ModelSpec:
        fields = {field: getattr(self, field) for field in ModelDefinition.model_fields}
        return ModelSpec(**fields | {"name": self.name or default_name}, path=path)


class WithData(Timed):
    data: Data
    """The table."""
    weights: Name | None = None
    """A column of frequency weights: how many times each row was observed."""
    precision_weights: Name | None = None
    """A column that each row's variance is divided by, as in R's `lm`."""
    sampling_weights: Name | None = None
    """A column of inverse chances of being sampled. Errors are then robust, and `tic` is the only criterion."""

    @model_validator(mode="after")
    def _has_one_kind_of_weights(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _WEIGHT_KINDS) > 1:
            raise ValueError("Give at most one of weights, precision_weights and sampling_weights")
        return self

    def source(self) -> Source:
        kind = next((kind for kind in _WEIGHT_KINDS if getattr(self, kind) is not None), _WEIGHT_KINDS[0])
        return Source(self.data.take_table(), getattr(self, kind), kind)


class OneModel(ModelDefinition, WithData):
    def prepare(self, purpose: Purpose = "fit") -> Model:
        return prepare(self.source(), self.spec(), purpose)


class Clustered(SerialOptions, WithData):
    clusters: Annotated[list[Name], Field(max_length=2), ONE_OR_MORE] = []
    """One or two columns that identify groups of dependent rows."""

    def source(self) -> Source:
        return replace(super().source(), clusters=self.clusters, serial=self.serial, lags=self.lags)


class WithCore(CoreOptions, OneModel):
    pass
