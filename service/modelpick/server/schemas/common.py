"""Field types and parts that many requests share."""

from collections.abc import Callable
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import (
    Field,
    FiniteFloat,
    InstanceOf,
    WithJsonSchema,
    WrapValidator,
)
from typing_extensions import TypeAliasType

from modelpick.arrays import Matrix, Vector
from modelpick.criteria.definitions import CRITERIA
from modelpick.criteria.significance import RULES
from modelpick.data.table import as_numbers
from modelpick.families.registry import FAMILIES
from modelpick.formula.syntax import MAX_FORMULA_LENGTH
from modelpick.options import Schema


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


class Timed(Schema):
    time_limit_s: float | None = Field(None, gt=0)
    """Seconds from the request's arrival; `/v1/limits` has the default and the most."""
