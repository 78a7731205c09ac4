"""Tables in JSON: columns, records, or a matrix with its response."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from modelpick.arrays import Matrix
from modelpick.budget import checkpoint, reserve_cells
from modelpick.data.cells import CELLS_PER_OBJECT, Cells, Pieces, compact, concatenated
from modelpick.data.readers.sheet import Sheet, check_column_count
from modelpick.errors import Refusal, quote

_SPARSEST = 4  # records stay as they are if a column for each of their keys would take this many times their cells
_FEWEST_ROWS = 128  # that are worth an array for each column
_KEYS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class _Block:
    """A stretch of rows, kept by column."""

    rows: int
    columns: Any
    """Cells by name or by position."""

    def __len__(self) -> int:
        return self.rows


def _in_blocks(pieces: Iterable[list[Any] | Matrix], by_column: Callable[[list[Any]], Any]) -> Pieces:
    """`by_column` gives None for rows that must stay as they are."""
    parts: list[_Block | list[Any]] = []
    rows: list[Any] = []
    for piece in chain(pieces, [None]):
        rows += [] if piece is None else piece if isinstance(piece, list) else piece.tolist()
        if len(rows) >= _FEWEST_ROWS and (columns := by_column(rows)) is not None:
            parts.append(_Block(len(rows), columns))
            rows = []
        elif len(rows) >= _FEWEST_ROWS or (rows and piece is None):
            cells = sum(2 + len(row) if isinstance(row, list | dict) else 1 for row in rows)
            reserve_cells(CELLS_PER_OBJECT * cells, "the table")
            parts.append(rows)
            rows = []
    return Pieces(parts)


def compact_records(pieces: Iterable[list[Any] | Matrix]) -> Pieces:
    def by_column(records: list[Any]) -> dict[str, Cells] | None:
        if set(map(type, records)) != {dict}:
            return None
        names = dict.fromkeys(chain.from_iterable(records))
        cells = len(names) * len(records)
        if cells > _SPARSEST * sum(map(len, records)):
            return None
        reserve_cells(cells - sum(map(len, records)), "the table")  # the absent keys
        return {name: compact([record.get(name) for record in records]) for name in names}

    return _in_blocks(pieces, by_column)


def compact_rows(pieces: Iterable[list[Any] | Matrix]) -> Pieces:
    def by_column(rows: list[Any]) -> list[Cells] | None:
        regular = set(map(type, rows)) == {list} and len(set(map(len, rows))) == 1
        return list(map(compact, zip(*rows, strict=True))) if regular else None

    matrices: list[Matrix] = []
    for piece in (pieces := iter(pieces)):
        if isinstance(piece, list) or piece.ndim != 2 or (matrices and piece.shape[1] != len(matrices[0])):
            return _in_blocks(chain((matrix.T for matrix in matrices), [piece], pieces), by_column)
        matrices.append(piece.T)
    columns = concatenated(matrices, axis=1)
    return Pieces([_Block(columns.shape[1], columns)])


def _parts(rows: list[Any] | Pieces, kind: type, field: str, rule: str) -> list[Any]:
    parts, before = rows.parts if isinstance(rows, Pieces) else [rows], 0
    for part in parts:
        if isinstance(part, list) and set(map(type, part)) - {kind}:
            row = before + next(row for row, cells in enumerate(part) if type(cells) is not kind)
            raise Refusal(f"Row {row} of {field} must be {rule}.", field, row)
        before += len(part)
    return parts


def _gather(parts: list[Any], cells_of: Callable[[Any], Cells]) -> Cells:
    checkpoint()
    return cells_of(parts[0]) if len(parts) == 1 else Pieces(list(map(cells_of, parts)))


def sheet_of_records(records: list[Any] | Pieces) -> Sheet:
    parts = _parts(records, dict, "records", "an object")
    names: dict[str, None] = {}
    for part in parts:
        names |= dict.fromkeys(part.columns if isinstance(part, _Block) else chain.from_iterable(part))
        check_column_count(len(names), "records")

    def column(name: str) -> Cells:
        def cells_of(part: Any) -> Cells:
            if isinstance(part, _Block):
                return part.columns[name] if name in part.columns else np.full(part.rows, np.nan)
            cells = [record.get(name) for record in part]
            return compact(cells) if len(parts) > 1 else cells

        return _gather(parts, cells_of)

    return Sheet("records", list(names), lambda wanted: list(map(column, wanted)))


def _width(parts: list[Any]) -> int | None:
    width, before = None, 0
    for part in parts:
        for row, found in enumerate([len(part.columns)] if isinstance(part, _Block) else map(len, part), before):
            width = found if width is None else width
            if found != width:
                raise Refusal(f"Row {row} of x has {found} values, but row 0 has {width}.", "x", row)
        before += len(part)
    return width


def sheet_of_matrix(x: list[Any] | Pieces, y: Cells | None, names: Sequence[str] | None) -> Sheet:
    parts = _parts(x, list, "x", "a list")
    width = _width(parts)
    width = len(names or ()) if width is None else width
    check_column_count(width, "x")
    if y is not None and len(y) != len(x):
        raise Refusal(f"x has {len(x)} rows but y has {len(y)} values. x is a list of rows.", "y")
    names = [f"x{j + 1}" for j in range(width)] if names is None else names
    if len(names) != width:
        raise Refusal(f"x has {width} columns but names has {len(names)} entries.", "names")
    position = {name: j for j, name in enumerate(names)}
    if len(position) < width or "y" in position:
        repeated = next(name for j, name in enumerate(names) if position[name] != j or name == "y")
        raise Refusal(f"The name {quote(repeated)} is taken: names must differ, and from 'y'.", "names")

    def column(name: str) -> Cells:
        if name == "y":
            return y
        j = position[name]
        return _gather(parts, lambda part: part.columns[j] if isinstance(part, _Block) else [row[j] for row in part])

    return Sheet("x", [*names] if y is None else [*names, "y"], lambda wanted: list(map(column, wanted)))


def _by_label(column: dict[str, Any], labels: list[str]) -> Pieces:
    stretches = (labels[start : start + _KEYS_AT_ONCE] for start in range(0, len(labels), _KEYS_AT_ONCE))
    return Pieces([compact(list(map(column.get, stretch))) for stretch in stretches])


def sheet_of_columns(columns: Mapping[str, Cells]) -> Sheet:
    def read(wanted: list[str]) -> list[Cells]:
        """A column may be an object keyed by row label, as pandas writes it. An absent label is a missing value."""
        found = [columns[name] for name in wanted]
        labels: dict[str, None] = {}
        for column in found:
            if isinstance(column, dict):
                checkpoint()
                labels.update((key, None) for key in column if key not in labels)
        return [_by_label(column, list(labels)) if isinstance(column, dict) else column for column in found]

    return Sheet("columns", list(columns), read)
