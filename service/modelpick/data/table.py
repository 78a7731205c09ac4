"""A caller's table. A column is read, and checked, only when a model uses it."""

import re
import struct
import sys
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce
from itertools import chain, compress, islice, repeat
from operator import iadd
from typing import Any, Literal

import numpy as np

from modelpick.arrays import Indices, Mask, Vector
from modelpick.budget import BUDGET
from modelpick.errors import Path, Refusal, quote, quote_all
from modelpick.results import Notice

Cells = Sequence[Any] | Vector
Reading = Literal["as_given", "categories", "groups", "open_ended"]

LOGICAL_LEVELS = ["FALSE", "TRUE"]
ABSORB_HINT = "For fixed effects, list the column in absorb."

_PACKED_AT_ONCE = 4096
# Numbers as locales and spreadsheets print them: 1,5  1 200.5  $12  7%  (3.1)  1e-3
_NUMBER = re.compile(r"[(<>]?[-+\u2212]?[$€£¥]?\s?[-\u2212]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s?[%$€£]?\)?")
_MISSING_WORDS = frozenset({"na", "n/a", "#n/a", "nan", "null", "<na>", "-", ".", "?", "inf", "-inf", "#div/0!"})


@dataclass(frozen=True)
class Categories:
    codes: Indices
    """Each row's level, or -1 where it is missing."""
    levels: list[str]
    ordered: bool = False
    """Whether the caller declared the order of the levels."""

    def at(self, rows: slice | Mask) -> "Categories":
        """Rows that are not missing, with the levels that occur in them."""
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=len(self.levels)) > 0
        used = Categories(codes, self.levels, self.ordered)
        return used if present.all() else used.recoded(list(compress(self.levels, present)))

    def recoded(self, levels: list[str]) -> "Categories":
        code_of = {level: code for code, level in enumerate(levels)}
        codes = np.array([*(code_of.get(level, -1) for level in self.levels), -1])
        return Categories(codes[self.codes], levels, self.ordered)


Column = Vector | Categories


def missing(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Categories) else np.isnan(column)


def tidy(text: str) -> str:
    """Text without the differences that a reader cannot see."""
    return unicodedata.normalize("NFC", text).strip().lstrip("\ufeff")


def as_numbers(cells: Cells) -> Vector | None:
    """The cells as floats, if they are all numbers or booleans. numpy itself would also read strings."""
    if isinstance(cells, np.ndarray):
        return np.ascontiguousarray(cells)
    numbers = np.empty(len(cells))
    try:
        for start in range(0, len(cells), _PACKED_AT_ONCE):
            part = cells[start : start + _PACKED_AT_ONCE]
            struct.pack_into(f"{len(part)}d", numbers.data, 8 * start, *part)
    except (struct.error, OverflowError):
        return None
    return numbers


def _label(value: object) -> str:
    return str(int(value)) if isinstance(value, float | int) and abs(value) < 1e18 and value % 1 == 0 else str(value)


def _levels(cells: Iterable[Any]) -> dict[Any, Any]:
    """Each distinct cell's level. Blank text is missing, as an empty spreadsheet cell is."""
    levels = {cell: tidy(cell) if isinstance(cell, str) else cell for cell in cells if cell == cell}
    return {cell: level for cell, level in levels.items() if level not in (None, "")}


def _categorise(cells: Sequence[Any], level_of: dict[Any, Any]) -> Categories:
    """Levels in sorted order, numbers before text."""
    ordered = sorted(set(level_of.values()), key=lambda level: (isinstance(level, str), level))
    code_of_label = {label: code for code, label in enumerate(dict.fromkeys(map(_label, ordered)))}
    code_of = {cell: code_of_label[_label(level)] for cell, level in level_of.items()}
    return Categories(np.fromiter(map(code_of.get, cells, repeat(-1)), np.int64, len(cells)), list(code_of_label))


def group_numbers(cells: Cells) -> Vector:
    """Identifiers of any kind as numbers that are equal where they are; NaN where they are missing."""
    numbers = as_numbers(cells)
    if numbers is not None and not (np.abs(numbers) >= 2**53).any():
        return numbers
    seen: dict[str, int] = {}
    levels = _levels(dict.fromkeys(cells))  # not a set, whose order differs between processes
    number_of = {cell: seen.setdefault(_label(level), len(seen)) for cell, level in levels.items()}
    return np.fromiter(map(number_of.get, cells, repeat(np.nan)), np.float64, len(cells))


class Table:
    def __init__(
        self, names: Iterable[str], read: Callable[[str], Cells], form: str, categorical: Iterable[str] = ()
    ) -> None:
        self.names = list(names)
        self.form = form
        self.warnings: list[Notice] = []
        self._read = read
        self.variables = self.names
        self.root: Path = ("data",)
        self._logical: set[str] = set()
        self._exact = set(self.names)
        self._columns: dict[tuple[str, str], Column] = {}
        self._categorical = {self.resolve(name, "data", "categorical") for name in categorical}

    @classmethod
    def of_columns(cls, columns: Mapping[str, Cells], categorical: Iterable[str] = ()) -> "Table":
        return cls(columns, columns.__getitem__, "columns", categorical)

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, Any]], categorical: Iterable[str] = ()) -> "Table":
        names = dict.fromkeys(chain.from_iterable(records))
        return cls(names, lambda name: [record.get(name) for record in records], "records", categorical)

    @classmethod
    def of_matrix(
        cls, x: Sequence[Sequence[Any]], y: Cells | None, names: Sequence[str] | None, categorical: Iterable[str] = ()
    ) -> "Table":
        width = len(x[0]) if x else len(names or ())
        if len(set(map(len, x))) > 1:
            row = next(row for row, cells in enumerate(x) if len(cells) != width)
            raise Refusal(f"Row {row} of x has {len(x[row])} values, but row 0 has {width}.", "data", "x", row)
        if y is not None and len(y) != len(x):
            raise Refusal(f"x has {len(x)} rows but y has {len(y)} values. x is a list of rows.", "data", "y")
        names = [f"x{j + 1}" for j in range(width)] if names is None else names
        if len(names) != width:
            raise Refusal(f"x has {width} columns but names has {len(names)} entries.", "data", "names")
        position = {name: j for j, name in enumerate(names)}
        if len(position) < width or "y" in position:
            repeated = next(name for j, name in enumerate(names) if position[name] != j or name == "y")
            raise Refusal(f"The name {quote(repeated)} is taken: names must differ, and from 'y'.", "data", "names")
        cells: list[Any] = reduce(iadd, x, [])
        numbers = as_numbers(cells)
        # Whole numbers past 2^53 would merge as floats, which matters for identifiers.
        flat: Cells = (
            cells
            if numbers is None or not -(2**53) < numbers.min(initial=0) <= numbers.max(initial=0) < 2**53
            else numbers
        )
        return cls(
            names if y is None else [*names, "y"],
            lambda name: y if y is not None and name == "y" else flat[position[name] :: width],
            "x",
            categorical,
        )

    @classmethod
    def of_fields(cls, fields: Mapping[str, Cells]) -> "Table":
        """Columns that are top-level fields of a request."""
        table = cls(fields, fields.__getitem__, "fields")
        table.root = ()
        return table

    def like(self, fitted: "Table", uses: Iterable[tuple[str, Reading]]) -> "Table":
        """This table, read as the fitted one was."""
        self.root = ("new_data",)
        for name, reading in uses:
            try:
                own = self.resolve(name)
            except Refusal as refusal:
                raise self.refusal(refusal.detail) from None
            factor = isinstance(fitted.column(name, reading), Categories) if name in fitted.names else False
            self._columns[name, reading] = self._convert(own, "categories" if factor else reading)
        return self

    def refusal(self, detail: str) -> Refusal:
        return Refusal(f"In new_data: {detail}" if self.root == ("new_data",) else detail, *self.root)

    def is_logical(self, name: str) -> bool:
        return name in self._logical

    def categories(self, name: str) -> Categories:
        column = self.column(name, "categories")
        assert isinstance(column, Categories)
        return column

    def resolve(self, name: str, *path: str | int) -> str:
        """The table's own spelling of a column name."""
        if name in self._exact:
            return name
        wanted = tidy(name)
        matches = [known for known in self.names if tidy(known) == wanted]
        if len(matches) == 1:
            return matches[0]
        close = get_close_matches(name[:60], [known[:60] for known in self.names[:2000]], 1)
        hint = f"Did you mean {quote(close[0])}?" if close else f"The columns are {quote_all(self.names) or 'none'}."
        raise Refusal(f"There is no column {quote(name)}. {hint}", *path)

    def path(self, name: str) -> Path:
        if self.form == "fields":
            return (name,)
        if self.form == "columns":
            return (*self.root, "columns", name)
        return (*self.root, "y" if self.form == "x" and name == "y" else self.form)

    def column(self, name: str, reading: Reading = "as_given") -> Column:
        key = (name, "categories" if reading == "as_given" and name in self._categorical else reading)
        if key not in self._columns:
            self._columns[key] = self._convert(name, key[1])
        return self._columns[key]

    def _refusal(self, name: str, problem: str) -> Refusal:
        return Refusal(f"Column {quote(name)} {problem}", *self.path(name))

    def _convert(self, name: str, reading: str) -> Column:
        cells = self._read(name)
        if reading == "open_ended":
            ends = as_numbers([np.inf if cell is None or cell != cell else cell for cell in cells])
            if ends is None:
                raise self._refusal(name, "must hold numbers.")
            return ends
        numbers = as_numbers(cells) if reading == "as_given" else None
        if numbers is None:
            values: Sequence[Any] = cells.tolist() if isinstance(cells, np.ndarray) else cells
            kinds = set(map(type, values))
            if kinds & {list, dict}:
                raise self._refusal(name, "holds arrays or objects. A cell is a number, string, boolean or null.")
            if reading == "groups":
                return group_numbers(values)
            if reading == "categories" or str in kinds:
                return self._convert_categories(name, values, declared=reading == "categories")
            numbers = as_numbers([np.nan if cell is None else cell for cell in values])
        if numbers is None or np.count_nonzero(np.isinf(numbers)):
            row = next(row for row, cell in enumerate(cells) if cell is not None and abs(cell) > sys.float_info.max)
            raise self._refusal(name, f"is infinite in row {row}. Send null for a missing value.")
        return numbers

    def _convert_categories(self, name: str, cells: Sequence[Any], declared: bool) -> Categories:
        distinct = dict.fromkeys(cells)
        limit = BUDGET.get().max_design_columns
        # NaN among strings is how pandas marks a missing category.
        level_of = _levels(islice((cell for cell in distinct if cell == cell), 2 * limit))
        if not declared:
            self._check_text(name, cells, level_of)
        if len(set(level_of.values())) > limit or sum(cell == cell for cell in distinct) > 2 * limit:
            problem = f"has {len(distinct)} categories, like an identifier; the limit is {limit} design columns."
            raise self._refusal(name, problem)
        return _categorise(cells, level_of)

    def _check_text(self, name: str, cells: Sequence[Any], level_of: dict[Any, Any]) -> None:
        advice = "Send numbers as numbers and missing values as null, or list the column in data.categorical."
        levels = list(dict.fromkeys(level_of.values()))
        if not all(isinstance(level, str) for level in levels):
            row = next(row for row, cell in enumerate(cells) if isinstance(cell, str))
            raise self._refusal(name, f"mixes numbers and text ({quote(cells[row])} in row {row}). {advice}")
        words = [level for level in levels if level.lower() not in _MISSING_WORDS]
        numeric = [word for word in words if len(word) < 64 and _NUMBER.fullmatch(word)]
        if numeric and (len(numeric) == len(words) or len(numeric) > max(8, 0.8 * len(words))):
            raise self._refusal(name, f"holds numbers written as text, such as {quote(numeric[0])}. {advice}")
        if suspects := [level for level in levels if level.lower() in _MISSING_WORDS]:
            detail = f"In column {quote(name)}, {quote_all(suspects)} counts as a category. Send null if it is missing."
            self.warnings.append(Notice("missing_word_as_category", detail))
        spellings: dict[str, str] = {}
        for word in words:
            key = " ".join(unicodedata.normalize("NFKC", word).casefold().split()).rstrip(".,;")
            # In short codes, such as the genotypes Aa and aa, case carries meaning.
            if len(key) > 2 and spellings.setdefault(key, word) != word:
                problem = f"has both {quote(spellings[key])} and {quote(word)}, which look like one category."
                raise self._refusal(name, f"{problem} Spell them alike, or list the column in data.categorical.")
