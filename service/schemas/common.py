"""Field types and parts that many requests share."""

from collections.abc import Callable
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    InstanceOf,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from typing_extensions import TypeAliasType

from service.compute.arrays import Matrix, Vector
from service.compute.criteria import CRITERIA
from service.compute.design.matrix import Purpose
from service.compute.design.syntax import MAX_FORMULA_LENGTH
from service.compute.design.table import Table, as_numbers
from service.compute.models.registry import FAMILIES
from service.compute.models.specification import Model, ModelSpec, prepare
from service.compute.significance.points import RULES


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | float | int) else value


def _finite_numbers(cells: list[Any]) -> Vector | None:
    numbers = as_numbers(cells)
    if numbers is None or not np.isfinite(numbers).all():
        return None
    maybe_booleans = np.flatnonzero((numbers == 0) | (numbers == 1)).tolist()
    return None if bool in set(map(type, map(cells.__getitem__, maybe_booleans))) else numbers


def _vector(value: Any, validate: Callable[[Any], list[float]]) -> Vector:
    """Clean input goes straight to an array; pydantic's own pass is there to say what is wrong with the rest."""
    numbers = _finite_numbers(value) if isinstance(value, list) and len(value) > 64 else None
    return np.array(validate(value), np.float64) if numbers is None else numbers


def _matrix(value: Any, validate: Callable[[Any], list[list[float]]]) -> Matrix:
    rows = validate(value)
    if len(set(map(len, rows))) > 1:
        row = next(row for row, cells in enumerate(rows) if len(cells) != len(rows[0]))
        raise ValueError(f"Row {row} has {len(rows[row])} values, but row 0 has {len(rows[0])}")
    return np.fromiter(chain.from_iterable(rows), np.float64).reshape(len(rows), -1)


# JSON does not tell 10 from 10.0, and R writes a vector of one as a scalar.
WHOLE = BeforeValidator(_whole)
ONE_OR_MORE = BeforeValidator(_listed)

Name = Annotated[str, Field(max_length=1000)]
Names = Annotated[list[Name], Field(fail_fast=True), ONE_OR_MORE]
Count = Annotated[int, Field(ge=0, le=10**12), WHOLE]
PositiveCount = Annotated[int, Field(ge=1, le=10**12), WHOLE]
Probability = Annotated[float, Field(gt=0, lt=1)]
Level = Annotated[float, Field(ge=1e-12, le=0.5)]
FormulaText = Annotated[str, Field(max_length=MAX_FORMULA_LENGTH)]
_NUMBER_OR_NULL = {"anyOf": [{"type": "number"}, {"type": "null"}]}
# Cells are checked only in the columns that a model uses.
Cells = Annotated[InstanceOf[list[Any]], WithJsonSchema({"type": "array", "items": {}})]
NumberCells = Annotated[InstanceOf[list[Any]], WithJsonSchema({"type": "array", "items": _NUMBER_OR_NULL})]

if TYPE_CHECKING:
    Numbers: TypeAlias = Vector
    NumberRows: TypeAlias = Matrix
    CriterionName: TypeAlias = str
    RuleName: TypeAlias = str
    FamilyName: TypeAlias = str
    LinkName: TypeAlias = str
else:
    _NumberList = Annotated[list[FiniteFloat], Field(min_length=1, fail_fast=True)]
    Numbers = Annotated[_NumberList, WrapValidator(_vector)]
    NumberRows = Annotated[list[_NumberList], Field(min_length=1, fail_fast=True), WrapValidator(_matrix)]
    CriterionName = TypeAliasType("Criterion", Literal[*CRITERIA])
    RuleName = TypeAliasType("Rule", Literal[*RULES])
    FamilyName = TypeAliasType("Family", Literal[*(family.name for family in FAMILIES)])
    LinkName = TypeAliasType("Link", Literal[*(family.link for family in FAMILIES)])


class Schema(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        # No schema has 50 fields, so that many are enough to be refused by name.
        return {
            name: value
            for name, value in islice(fields.items(), 50)
            if value is not None or name not in cls.model_fields
        }


class Timed(Schema):
    time_limit_s: float | None = Field(None, gt=0)
    """Seconds from the request's arrival; `/v1/limits` has the default and the most."""


class Seeded(Timed):
    seed: Annotated[int, Field(ge=0, lt=2**63), WHOLE] = 0
    """For any simulation. The same request always gives the same answer."""


class Data(Schema):
    """A table, in exactly one of three forms: `x` with `y`, `columns`, or `records`.

    Strings are categories, booleans are 0 and 1, and null is missing.
    """

    x: Annotated[list[NumberCells], Field(fail_fast=True)] | None = None
    """A design matrix, as a list of rows. A constant column is taken as the intercept."""
    y: NumberCells | None = None
    """The response that goes with `x`."""
    names: Annotated[list[Name], Field(fail_fast=True), ONE_OR_MORE] | None = None
    """The names of the columns of `x`; by default x1, x2 and so on."""
    columns: Annotated[dict[str, Cells], Field(fail_fast=True)] | None = None
    """Each column's values, by name."""
    records: Annotated[list[dict[str, Any]], Field(fail_fast=True)] | None = None
    """One object per row. An absent key is a missing value."""
    categorical: Names = Field(default_factory=list)
    """Columns to read as categories although they hold numbers."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if sum(form is not None for form in (self.x, self.columns, self.records)) != 1:
            raise ValueError("Give exactly one of x (with y), columns and records")
        if self.x is None and (self.y is not None or self.names is not None):
            raise ValueError("y and names go with x only")
        return self

    def take_table(self) -> Table:
        """The cells are handed over, so that the table can free them once it has read them."""
        x, y, columns, records = self.x, self.y, self.columns, self.records
        self.x = self.y = self.columns = self.records = None
        if x is not None:
            return Table.of_matrix(x, y, self.names, self.categorical)
        if columns is not None:
            return Table.of_columns(columns, self.categorical)
        return Table.of_records(records or [], self.categorical)


class ModelDefinition(Schema):
    """A model for the request's table."""

    formula: FormulaText | None = None
    """In R's notation, such as `y ~ a + b*c`. With a design matrix the default is `y ~ .`."""
    family: FamilyName = "gaussian"
    """The distribution of the response."""
    link: LinkName | None = None
    """Only `binomial` has a choice: `logit` (the default), `probit` or `cloglog`."""
    offset: Name | None = None
    """A column that is added to the linear predictor."""
    trials: Name | None = None
    """For `binomial`: the column with each row's number of trials."""
    event: Name | None = None
    """For `lognormal`, `exponential`, `gamma` and `weibull`: a column that is 1 if observed, 0 if right-censored."""
    zero_formula: FormulaText | None = None
    """For zero-inflated and hurdle families: the zero part's terms, by default `~ 1`."""
    name: Name | None = None
    """What the response calls the model, where there are several."""

    def spec(self, default_name: str = "", *path: str | int) -> ModelSpec:
        parts = (self.formula, self.family, self.link, self.offset, self.trials, self.event, self.zero_formula)
        return ModelSpec(*parts, name=self.name or default_name, path=path)


class WithData(Timed):
    data: Data
    """The table."""
    weights: Name | None = None
    """A column of frequency weights: how many times each row was observed."""


class OneModel(ModelDefinition, WithData):
    def prepare(self, purpose: Purpose = "fit") -> Model:
        return prepare(self.data.take_table(), self.spec(), self.weights, purpose)


class Clustered(Seeded, WithData):
    clusters: Annotated[list[Name], Field(max_length=2), ONE_OR_MORE] = []
    """One or two columns that identify groups of dependent rows."""
