"""Fields of a result that have a value, or a list, for each row. They stay arrays until they are encoded."""

from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import numpy as np
from pydantic import PlainSerializer

from modelpick.arrays import Matrix, Vector


def _with_nulls(values: Vector) -> Any:
    undefined = ~np.isfinite(values)
    return (np.where(undefined, np.array(None), values) if undefined.any() else values).tolist()


def _with_null_rows(values: Matrix) -> Any:
    undefined = np.asarray(np.isnan(values).all(axis=1)).tolist()
    return [None if null else row for row, null in zip(_with_nulls(values), undefined, strict=True)]


def _written_as(shape: Any, write: Any) -> Any:
    return Annotated[shape, PlainSerializer(write, shape)]


if TYPE_CHECKING:
    PerRow: TypeAlias = Vector
    ListPerRow: TypeAlias = Matrix
    PerRowOrNull: TypeAlias = Vector
    ListPerRowOrNull: TypeAlias = Matrix
else:
    PerRow = _written_as(list[float], np.ndarray.tolist)
    ListPerRow = _written_as(list[list[float]], np.ndarray.tolist)
    # What is not finite is written as null, and so is a list of nothing but NaN.
    PerRowOrNull = _written_as(list[float | None], _with_nulls)
    ListPerRowOrNull = _written_as(list[list[float | None] | None], _with_null_rows)
