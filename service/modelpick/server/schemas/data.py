"""A table in a request."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    model_validator,
)

from modelpick.data.table import Table
from modelpick.errors import Refusal
from modelpick.options import ONE_OR_MORE, Name, Names, Schema
from modelpick.server.schemas.common import Cells, NumberCells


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


class WithNewData(Schema):
    """A mixin for a request that has `data`."""

    new_data: Data | None = None
    """Rows to predict at, read with the options of `data`. They need no response. In an upload, the part `new_data`."""

    def new_table(self) -> Table | None:
        if self.new_data is None:
            return None
        if self.new_data.x is not None and self.new_data.names is None:
            self.new_data.names = self.data.names  # type: ignore[attr-defined]
        try:
            return self.new_data.take_table()
        except Refusal as refusal:
            raise Refusal(f"In new_data: {refusal.detail}", "new_data", *refusal.path[1:]) from None
