"""Whatever table the caller has, as a file to upload."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import pyarrow as pa


class ArrowStream(Protocol):
    """An Arrow table, a pandas or polars frame, a DuckDB relation, and so on."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


TableLike: TypeAlias = (
    ArrowStream
    | Mapping[Any, Any]
    | Sequence[Mapping[Any, Any]]
    | tuple[Any, Any]
    | np.ndarray[Any, Any]
    | str
    | os.PathLike[str]
)
"""A frame; columns by name; records; `(x, y)`; a matrix, whose columns are x1, x2, ...; or a file's path."""


def is_x_and_y(table: object) -> bool:
    return isinstance(table, tuple) and len(table) == 2 and not isinstance(table[0], Mapping)


def _column(values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "to_arrow"):  # polars
        return values.to_arrow()
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Mixed cells, such as numbers and "NA", go as text. The service judges them if the column is used.
        return pa.array([value if value is None else str(value) for value in _without_nan(values)], pa.string())


def _without_nan(values: Any) -> list[Any]:
    return [None if str(value) in ("nan", "<NA>", "NaT") and not isinstance(value, str) else value for value in values]


def _columns(table: Any) -> list[tuple[Any, Any]]:
    if is_x_and_y(table):
        x, y = table
        return [*_columns(x), ("y", y[:, 0] if isinstance(y, np.ndarray) and y.shape[1:] == (1,) else y)]
    if isinstance(table, Mapping) and all(isinstance(column, Mapping) for column in table.values()):
        labels = dict.fromkeys(label for column in table.values() for label in column)  # as from pandas' `to_dict()`
        return [(name, [column.get(label) for label in labels]) for name, column in table.items()]
    if isinstance(table, Mapping) or (hasattr(table, "items") and hasattr(table, "columns")):  # pandas, less its index
        return list(table.items())
    if hasattr(table, "__arrow_c_stream__") and len(getattr(table, "shape", (0, 0))) == 2:
        table = pa.table(table)
        return list(zip(table.column_names, table.columns, strict=True))
    if isinstance(table, Sequence) and table and isinstance(table[0], Mapping):
        names = dict.fromkeys(name for record in table for name in record)
        return [(name, [record.get(name) for record in table]) for name in names]
    matrix = np.asanyarray(table, object if isinstance(table, Sequence) else None)
    if matrix.dtype.names:
        return [(name, matrix[name]) for name in matrix.dtype.names]
    if matrix.ndim not in (1, 2):
        raise TypeError(f"A {type(table).__name__} with {matrix.ndim} dimensions is not a table.")
    return [(f"x{j}", column) for j, column in enumerate(np.atleast_2d(matrix.T), 1)]


def as_file(table: TableLike) -> tuple[str, bytes]:
    """A name and its content. A file goes as it is, and anything else as Arrow."""
    if isinstance(table, str | os.PathLike):
        path = Path(table).expanduser()
        return path.name, path.read_bytes()
    columns = _columns(table)
    arrow = pa.table([_column(values) for _, values in columns], [str(name) for name, _ in columns])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, arrow.schema) as writer:
        writer.write_table(arrow.combine_chunks())  # the service uses a single batch in place
    return "table.arrows", sink.getvalue().to_pybytes()
