"""What every answer can do: come from JSON, print, and become a frame."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints

import pyarrow as pa

from modelpick_client.text import describe

if TYPE_CHECKING:
    import pandas


class Svg(str):
    """A plot. A notebook draws it."""

    def _repr_svg_(self) -> str:
        return str(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self, "utf-8")


class Result:
    """The base of the dataclasses in `outputs`."""

    def to_dict(self) -> dict[str, Any]:
        return {name: _as_json(value) for name, value in vars(self).items()}

    def __repr__(self) -> str:
        return "\n".join(describe(self.to_dict()))

    def to_arrow(self, field: str | None = None) -> pa.Table:
        """The list `field` as a table, for example for `polars.from_arrow`.

        By default it is the first list of records, or else the longest lists side by side, or else one row.
        """
        values = self.to_dict()
        tables = (name for name, hint in _hints(type(self)).items() if name != "warnings" and _holds_records(hint))
        if field := field or next(tables, None):
            if isinstance(part := getattr(self, field), Result):
                return part.to_arrow()
            cells = part.items() if isinstance(part, dict) else ()
            rows = [{"name": key, field: cell} for key, cell in cells] or values[field] or []
            return _table([row if isinstance(row, dict) else {field: row} for row in rows])
        lists = {name: value for name, value in values.items() if isinstance(value, list) and value}
        length = max(map(len, lists.values()), default=0)
        return (
            pa.table({name: value for name, value in lists.items() if len(value) == length})
            if lists
            else _table([values])
        )

    def to_frame(self, field: str | None = None) -> "pandas.DataFrame":
        """The same as a pandas frame."""
        return self.to_arrow(field).to_pandas()


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Criteria get a column each under their own names, and other inner fields as `outer.inner`."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, prefix if name == "criteria" else f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _table(records: list[dict[str, Any]]) -> pa.Table:
    rows = [dict(_flattened(record)) for record in records]
    return pa.table({name: [row.get(name) for row in rows] for name in {name: 0 for row in rows for name in row}})


def _as_json(value: Any) -> Any:
    if isinstance(value, Result):
        return value.to_dict()
    return (
        [item.to_dict() for item in value]
        if isinstance(value, list) and value and isinstance(value[0], Result)
        else value
    )


_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


@cache
def _result_within(hint: Any) -> Any:
    """The class in `X`, `X | None` or `list[X]`, if it is a result."""
    if isinstance(hint, type) and issubclass(hint, Result):
        return hint
    return next(filter(None, map(_result_within, get_args(hint))), None)


def _holds_records(hint: Any) -> bool:
    return get_origin(hint) is list and _result_within(hint) is not None


def decode(hint: Any, value: Any) -> Any:
    """Fields that this client does not know are left out, so that it can call a newer service."""
    result = _result_within(hint)
    if result is None or value is None:
        return value
    if isinstance(value, list):
        return [decode(result, item) for item in value]
    return result(**{name: decode(part, value.get(name)) for name, part in _hints(result).items()})
