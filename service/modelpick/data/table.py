"""A caller's table. A column is read, and checked, only when a model uses it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Annotated, Any, cast

import numpy as np
from pydantic import Field, WithJsonSchema, field_validator

from modelpick.arrays import Vector
from modelpick.budget import checkpoint, map_shared, reserve_cells, scratch
from modelpick.data.cells import Cells, Parsed, Unreadable
from modelpick.data.columns import Categories, Column, label
from modelpick.data.header import Header
from modelpick.data.readers.json_forms import sheet_of_columns
from modelpick.data.readers.sheet import FileOptions, Sheet
from modelpick.data.rules import ColumnReader, Read, Reading
from modelpick.data.text import DecimalMark
from modelpick.data.totals import check_for_totals
from modelpick.errors import OutOfTime, Path, Refusal, quote, quote_all
from modelpick.options import ONE_OR_MORE, Names
from modelpick.results import Notice

ColumnUse = tuple[str, Reading]

NEW_DATA: Path = ("new_data",)
_WORKING_COLUMNS = 8  # the temporaries of the columns that are being read at one time
_COLUMNS_CONSULTED = 20  # of those that no model uses, about a row that may be one of totals
_CELLS_CONSULTED = 1_000_000

Labels = Annotated[list[Any], Field(max_length=20_000), ONE_OR_MORE, WithJsonSchema({"type": "array", "items": {}})]


def _labels(values: list[Any]) -> list[str]:
    if not all(isinstance(value, str | int | float) for value in values):
        raise ValueError("Each entry is a string, number or boolean")
    return list(map(label, values))


class TableOptions(FileOptions):
    categorical: Names = Field(default_factory=list)
    """Columns to read as categories, whatever they hold."""
    numeric: Names = Field(default_factory=list)
    """Columns of text to read as numbers. A unit that all values share is dropped; ISO 8601 dates become days."""
    missing: Labels | None = None
    """The words, or codes such as -999, that mean missing in every column, in place of `NA` and the like."""
    levels: Annotated[dict[str, Labels], Field(fail_fast=True)] | None = None
    """Each named column's categories in order. The first is the baseline, and one that is not listed is refused."""
    decimal: DecimalMark | None = None
    """The decimal mark of numbers in text. It is needed only where the values leave it in doubt."""
    date_format: Annotated[str, Field(max_length=60)] | None = None
    """How the dates in the `numeric` columns are written, as a `strptime` pattern such as `%d/%m/%Y`."""

    @field_validator("date_format")
    @classmethod
    def _reads_what_it_writes(cls, pattern: str) -> str:
        with suppress(ValueError, re.error):
            if "%" in pattern and datetime.strptime(datetime(2024, 1, 31, tzinfo=UTC).strftime(pattern), pattern):
                return pattern
        raise ValueError(f"{quote(pattern)} is no strptime pattern. For 31/01/2024 write %d/%m/%Y")

    @field_validator("missing")
    @classmethod
    def _as_words(cls, words: list[Any]) -> list[str]:
        return _labels(words)

    @field_validator("levels")
    @classmethod
    def _as_distinct_words(cls, levels: dict[str, list[Any]]) -> dict[str, list[str]]:
        levels = {name: _labels(values) for name, values in levels.items()}
        for name, words in levels.items():
            if len(set(words)) < len(words):
                raise ValueError(f"{quote(Counter(words).most_common(1)[0][0])} is listed twice for {quote(name)}")
        return levels


_NO_OPTIONS = TableOptions()


@contextmanager
def within(root: Path) -> Iterator[None]:
    """Point a reader's refusals at the table's place in the request."""
    try:
        yield
    except OutOfTime:
        raise
    except Refusal as refusal:
        raise _refusal(root, refusal.detail, *refusal.path) from None


def _refusal(root: Path, detail: str, *path: str | int) -> Refusal:
    return Refusal(f"In new_data: {detail}" if root == NEW_DATA else detail, *root, *path)


def group_numbers(cells: Cells) -> Vector:
    """Identifiers of any kind as numbers that are equal where they are; NaN where they are missing."""
    return cast(Vector, ColumnReader("clusters", "groups").read(cells).column)


class Table:
    def __init__(
        self, sheet: Sheet, options: TableOptions = _NO_OPTIONS, root: Path = ("data",), fitted: "Table | None" = None
    ) -> None:
        self.names, self.form, self.root = sheet.names, sheet.form, root
        self._sheet, self._options, self._fitted = sheet, options, fitted
        self.header = Header(tuple(self.names), self.form == "csv", sheet.advice)
        self.resolve = self.header.resolve
        self._reads: dict[ColumnUse, Read] = {}
        self._categorical = {self.resolve(name, *root, "categorical") for name in options.categorical}
        self._numeric = {self.resolve(name, *root, "numeric") for name in options.numeric}
        self._levels = {
            self.resolve(name, *root, "levels", name): words for name, words in (options.levels or {}).items()
        }
        self._categorical.update(self._levels)
        if both := self._numeric & self._categorical:
            raise self.refusal(f"Column {quote(min(both))} is listed as numeric and also as categories.", "numeric")
        self._missing: list[str] | None = options.missing
        self._decimal: DecimalMark | None = options.decimal or sheet.decimal
        self._date_format: str | None = options.date_format
        self._notices: list[Notice] = []
        if fitted:
            self._date_format = self._date_format or fitted._date_format
            self._missing = fitted._missing if self._missing is None else self._missing
            self._decimal = self._decimal or fitted._decimal

    @classmethod
    def of_columns(cls, columns: Mapping[str, Cells], categorical: Iterable[str] = ()) -> "Table":
        return cls(sheet_of_columns(columns), TableOptions(categorical=list(categorical)))

    @classmethod
    def of_fields(cls, fields: Mapping[str, Cells]) -> "Table":
        """Columns that are top-level fields of a request."""
        return cls(sheet_of_columns(fields), root=())

    def like(self, fitted: "Table") -> "Table":
        """These rows as `new_data`: read as the fitted table's columns were, and under their names."""
        return Table(self._sheet, self._options, NEW_DATA, fitted)

    @property
    def warnings(self) -> list[Notice]:
        return [notice for read in self._reads.values() for notice in read.warnings] + self._notices

    def count_rows(self) -> int:
        with within(self.root):
            names = self.names[:1] or [""] * (self.form == "records")  # a record with no key is still a row
            return max(map(len, self._sheet.read(names)), default=0)

    def refusal(self, detail: str, *path: str | int) -> Refusal:
        return _refusal(self.root, detail, *path)

    def column_refusal(self, name: str, detail: str) -> Refusal:
        return self.refusal(detail, *self.path(name)[len(self.root) :])

    def path(self, name: str) -> Path:
        if self.form == "columns":
            return (*self.root, "columns", name) if self.root else (name,)
        if self.form in ("x", "records"):
            return (*self.root, "y" if self.form == "x" and name == "y" else self.form)
        return self.root

    def column(self, name: str, reading: Reading = "as_given") -> Column:
        return self.read(name, reading).column

    def read(self, name: str, reading: Reading = "as_given") -> Read:
        if (name, reading) not in self._reads:
            self.load([(name, reading)])
        return self._reads[name, reading]

    def load(self, uses: Sequence[ColumnUse]) -> None:
        """Read these columns, in one pass over a file."""
        if not (uses := [use for use in uses if use not in self._reads]):
            return
        with scratch():
            with within(self.root):
                own = {use: self._sole(use[0]) for use in uses}
                names = list(dict.fromkeys(own.values()))
                cells = dict(zip(names, self._sheet.read(names), strict=True))
            rows = max(map(len, cells.values()), default=0)
            reserve_cells(rows * (len(uses) + _WORKING_COLUMNS), "the table's columns")
            reads = map_shared(lambda use: self._convert(use, own[use], cells[own[use]]), uses, rows)
        in_place = {id(found.numbers if isinstance(found, Parsed) else found) for found in cells.values()}
        reserve_cells(rows * sum(id(read.column) not in in_place for read in reads), "the table's columns")
        if self.root == ("data",):
            judged = {use[0]: read for use, read in zip(uses, reads, strict=True) if use[1] != "groups"}
            used = {name: read.column for name, read in judged.items()}
            with_gaps = [read.column for read in judged.values() if not read.complete]
            with scratch(), within(self.root):
                self._notices += check_for_totals(used, with_gaps, lambda: self._other_columns(used, rows))
        self._reads.update(zip(uses, reads, strict=True))

    def _other_columns(self, used: Mapping[str, Column], rows: int) -> dict[str, Column]:
        """Some of the columns that are not in use, as far as they can be read."""
        names = [name for name, count in self.header.counts.items() if count == 1 and name not in used]
        columns = {}
        names = names[: min(_COLUMNS_CONSULTED, _CELLS_CONSULTED // rows)]
        reserve_cells(rows * (len(names) + _WORKING_COLUMNS), "the table's columns")
        for name, cells in zip(names, self._sheet.read(names) if names else (), strict=True):
            for reading in ("with_infinities", "categories"):
                with suppress(Refusal):
                    columns[name] = self._convert((name, reading), name, cells).column
                    break
        return columns

    def _sole(self, name: str) -> str:
        name = self.resolve(name)
        if (count := self.header.counts[name]) > 1:
            raise Refusal(f"The file has {count} columns named {quote(name)}. Rename all but one.")
        return name

    def _convert(self, use: ColumnUse, name: str, cells: Cells) -> Read:
        checkpoint()
        reading = "categories" if use[1] in ("as_given", "with_infinities") and name in self._categorical else use[1]
        levels = self._levels.get(name)
        reader = ColumnReader(
            name, reading, name in self._numeric, levels, self._missing, self._decimal, levels or (), bool(self.root)
        )
        reader.date_format, reader.separator = self._date_format, self._sheet.separator
        try:
            return reader.read(cells) if self._fitted is None else _read_like(self._fitted, use, reader, cells)
        except Unreadable as problem:
            raise self.column_refusal(name, f"Column {quote(name)} {problem}") from None


def _read_like(fitted: Table, use: ColumnUse, reader: ColumnReader, cells: Cells) -> Read:
    if use[0] not in fitted.header.counts:
        return reader.read(cells)
    before = fitted.read(*use)
    reader.numeric |= use[0] in fitted._numeric
    reader.reading = use[1]
    if isinstance(before.column, Categories):
        reader.reading, reader.known = "categories", before.column.levels
    reader.identifiers = before.identifiers
    read = reader.read(cells)
    if read.identifiers is not None and before.identifiers is None:
        raise Unreadable(f"must hold numbers, as it did in the fit, but has {quote_all(read.identifiers)}.")
    if isinstance(read.column, Categories) and isinstance(before.column, np.ndarray):
        raise Unreadable(f"must hold numbers, as it did in the fit, but has {quote_all(read.column.levels)}.")
    if read.unit not in ("", before.unit):
        raise Unreadable(f"is in {quote(read.unit)}, unlike in the fit.")
    return read
