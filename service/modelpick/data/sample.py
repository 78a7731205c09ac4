"""The rows that every model of a request is fitted to."""

from collections.abc import Iterable
from typing import TypedDict

import numpy as np

from modelpick.arrays import Mask, Vector
from modelpick.budget import BUDGET, checkpoint
from modelpick.data.table import Categories, Column, Reading, Table, missing
from modelpick.data.weights import WeightKind, Weights, check_weights
from modelpick.errors import Refusal, quote, quote_all
from modelpick.results import Notice

ColumnUse = tuple[str, Reading]


class Summary(TypedDict):
    n: int
    dropped_rows: list[int]
    warnings: list[Notice]


def check_design_size(columns: int, rows: int, cause: str = "") -> None:
    budget = BUDGET.get()
    if columns > budget.max_design_columns:
        excess = f"{columns} columns; the limit is {budget.max_design_columns}"
    elif columns * rows > budget.max_design_cells:
        excess = f"{columns * rows} cells; the limit is {budget.max_design_cells}"
    else:
        return
    raise Refusal(f"The design would have {excess}.{cause}", "formula")


class Sample:
    """The rows of a table that are complete in the given columns and have a positive weight."""

    def __init__(
        self, table: Table, uses: Iterable[ColumnUse], weights: str | None = None, kind: WeightKind = "weights"
    ) -> None:
        self.table = table
        uses = list(dict.fromkeys([*uses, (weights, "as_given")] if weights is not None else uses))
        rows = missing(table.column(*uses[0])).size
        check_design_size(len(uses) - 1, rows)
        dropped = np.zeros(rows, np.bool_)
        incomplete = []
        for use in uses:
            checkpoint()
            gaps = missing(table.column(*use))
            if gaps.size != rows:
                detail = f"Column {quote(use[0])} has {gaps.size} values, but {quote(uses[0][0])} has {rows}."
                raise Refusal(detail, *table.path(use[0]))
            if np.count_nonzero(gaps):
                dropped |= gaps
                incomplete.append(use[0])
        self._rows: slice | Mask = slice(None)
        values = np.ones(rows) if weights is None else self.numbers(weights, "The weights")
        if weights is not None:
            check_weights(values, kind)
            dropped |= values == 0
        self.dropped_rows: list[int] = dropped.nonzero()[0].tolist()
        if len(self.dropped_rows) == rows:
            cause = f" Values are missing in {quote_all(incomplete)}." if incomplete else ""
            raise Refusal(f"The data have no complete row with a positive weight.{cause}", "data")
        self.warnings: list[Notice] = []
        if self.dropped_rows:
            self._rows = ~dropped
        if incomplete:
            detail = f"{len(self.dropped_rows)} of {rows} rows are left out; see {quote_all(incomplete)}."
            self.warnings.append(Notice("rows_dropped", detail))
        table.forget_cells()
        self.weighting = Weights(kind, values[self._rows])
        self.weights, self.n = self.weighting.counts, self.weighting.n
        self.rows = self.weights.size

    def column(self, name: str, reading: Reading = "as_given") -> Column:
        column = self.table.column(name, reading)
        if not isinstance(column, Categories):
            return column[self._rows]
        if not self.dropped_rows:
            return column
        present, codes = np.unique(column.codes[self._rows], return_inverse=True)
        return Categories(codes, [column.levels[code] for code in present])

    def numbers(self, name: str, role: str, reading: Reading = "as_given") -> Vector:
        column = self.column(name, reading)
        if isinstance(column, Categories):
            detail = f"{role} must be numbers, but column {quote(name)} holds categories: {quote_all(column.levels)}."
            raise Refusal(detail, *self.table.path(name))
        return column

    def require(self, valid: Mask, values: Vector, rule: str, *path: str | int) -> None:
        """Refuse the first row that breaks a rule, by its number in the caller's table."""
        if not valid.all():
            index = int(valid.argmin())
            row = np.arange(self.rows + len(self.dropped_rows))[self._rows][index]
            raise Refusal(f"{rule}, but row {row} has {values[index]:.12g}.", *path)

    def summary(self, *warnings: Notice) -> Summary:
        notices = [*self.table.warnings, *self.warnings, *warnings]
        return {"n": self.n, "dropped_rows": self.dropped_rows, "warnings": list(dict.fromkeys(notices))}
