"""A column as a reader found it, and as numbers and words, after which nothing knows its format."""

import math
import struct
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelpick.arrays import Indices, Vector
from modelpick.budget import checkpoint, reserve_cells, scratch
from modelpick.data.precision import from_half_precision, from_single_precision
from modelpick.errors import quote

Arrow = Any
"""An Arrow array. Its type is known only when it is read."""

Order = Literal["ordinal", "baseline", "none", "lost"]
"""What the order of declared categories means: low to high; only that the first is the baseline; nothing; or nothing,
although the writer had an order from low to high."""

LARGEST_EXACT = 2**53  # beyond it whole numbers merge as floats, which matters for identifiers
CELLS_PER_OBJECT = 12  # the memory of a Python value with its share of a list or dict
_PACKED_AT_ONCE = 4096
_OBJECTS_AT_ONCE = 1 << 18
_TICKS_PER_DAY = {"s": 86400, "ms": 86400e3, "us": 86400e6, "ns": 86400e9}


class Unreadable(Exception):
    """What is wrong with a column, as the rest of a sentence that starts with its name."""


@dataclass(slots=True)
class Parsed:
    numbers: Vector | None = None
    """NaN where a cell is not a number."""
    codes: Indices | None = None
    """Each cell's place in `words`, or -1."""
    words: Arrow = None
    logical: bool = False
    """Whether the numbers were booleans."""
    untyped: bool = False
    """Whether the format writes numbers as words too."""
    order: Order | None = None
    """None unless the words are declared categories. They are then listed in the order of their levels."""

    def __len__(self) -> int:
        return len(self.codes if self.codes is not None else self.numbers if self.numbers is not None else ())

    @property
    def has_numbers(self) -> bool:
        return self.numbers is not None and not np.isnan(self.numbers).all()

    def located(self, word: str) -> str:
        """A word and its first row, for a message."""
        code = pc.index(self.words, pa.scalar(word, self.words.type)).as_py()
        return quote(word) if code < 0 else f"{quote(word)} in row {np.argmax(self.codes == code)}"

    def with_values(self, values: Vector) -> "Parsed":
        """With a number in place of each word."""
        assert self.codes is not None
        numbers = np.append(values, np.nan)[self.codes]
        if self.numbers is not None:
            numbers = np.where(self.codes < 0, self.numbers, numbers)
        return Parsed(numbers, logical=self.logical)

    def reworded(self, words: Arrow) -> "Parsed":
        """With each word replaced. Those that are then equal become one, and a null makes its cells missing."""
        assert self.codes is not None
        encoded = words.dictionary_encode()
        if len(encoded.dictionary) == len(words):
            return replace(self, words=words)
        return replace(self, codes=np.append(_codes(encoded), -1)[self.codes], words=encoded.dictionary)

    def without(self, unwanted: Arrow) -> "Parsed":
        return self.reworded(pc.if_else(unwanted, pa.scalar(None, self.words.type), self.words))


@dataclass(frozen=True)
class Untyped:
    """A column of a text file."""

    words: Arrow

    def __len__(self) -> int:
        return len(self.words)


@dataclass(frozen=True)
class Declared:
    """A column that its file declares to hold categories."""

    values: Arrow
    order: Order

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Labelled:
    """Values that have names of their own as categories, as a quarter has."""

    values: Arrow
    labels: Arrow

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Pieces:
    """A long JSON array, which was read a stretch at a time."""

    parts: list[Any]

    def __len__(self) -> int:
        return sum(map(len, self.parts))


@dataclass(frozen=True)
class Unusable:
    """Cells that were not kept, since all that a model can get of them is a refusal."""

    count: int
    problem: str

    def __len__(self) -> int:
        return self.count


Cells = Sequence[Any] | Vector | Parsed | Untyped | Declared | Labelled | Pieces | Unusable | Arrow


def as_numbers(cells: Sequence[Any]) -> Vector | None:
    """The cells as floats, if they are all numbers or booleans. numpy itself would also read strings."""
    numbers = np.empty(len(cells))
    try:
        for start in range(0, len(cells), _PACKED_AT_ONCE):
            part = cells[start : start + _PACKED_AT_ONCE]
            struct.pack_into(f"{len(part)}d", numbers.data, 8 * start, *part)
    except (struct.error, OverflowError):
        return None
    return numbers


def all_exact(numbers: Vector) -> bool:
    return not ((numbers >= LARGEST_EXACT) | (numbers <= -LARGEST_EXACT)).any()


def parse(cells: Cells, as_labels: bool) -> Parsed:
    """`as_labels` keeps as words what a float would misspell or merge: dates, decimals and long identifiers."""
    if isinstance(cells, list | tuple):
        if len(cells) <= _OBJECTS_AT_ONCE:
            return _parse_objects(cells, as_labels)
        cells = Pieces([cells[start : start + _OBJECTS_AT_ONCE] for start in range(0, len(cells), _OBJECTS_AT_ONCE)])
    if isinstance(cells, np.ndarray):
        if cells.dtype == np.float64:
            return Parsed(np.require(cells, requirements=["C", "A", "W"]))
        return _parse_objects(cells.tolist(), as_labels)
    if isinstance(cells, Parsed):
        return cells
    if isinstance(cells, Untyped):
        return replace(_parse_arrow(cells.words, as_labels), untyped=True)
    if isinstance(cells, Declared):
        return _parse_arrow(cells.values, as_labels, cells.order)
    if isinstance(cells, Labelled):
        return _parse_arrow(cells.labels if as_labels else cells.values, as_labels)
    if isinstance(cells, Pieces):
        return _join([parse(part, as_labels) for part in cells.parts])
    if isinstance(cells, Unusable):
        raise Unreadable(cells.problem)
    return _parse_arrow(cells, as_labels)


def compact(cells: Sequence[Any] | Vector) -> Cells:
    """The same cells without a Python object for each, wherever that loses nothing."""
    try:
        parsed = parse(cells, as_labels=False)
    except Unreadable as problem:
        return Unusable(len(cells), str(problem))
    if parsed.words is not None:
        reserve_cells(parsed.words.nbytes / 8 + (parsed.numbers is not None) * len(cells), "the table's text")
    if parsed.numbers is None or isinstance(cells, np.ndarray) or all_exact(parsed.numbers):
        return parsed
    reserve_cells(CELLS_PER_OBJECT * len(cells), "the table")
    return cells


def concatenated(arrays: list[Vector], axis: int) -> Vector:
    """In C order, whatever theirs is. The parts are about to be freed, so the second copy is held only for a moment."""
    shape = [*arrays[0].shape]
    shape[axis] = sum(array.shape[axis] for array in arrays)
    with scratch():
        reserve_cells(math.prod(shape), "the body's values")
        return np.concatenate(arrays, axis, out=np.empty(shape))


def compact_column(pieces: Iterable[list[Any] | Vector]) -> Cells:
    parts = [compact(piece if isinstance(piece, list) or piece.ndim == 1 else piece.tolist()) for piece in pieces]
    parsed = [part for part in parts if isinstance(part, Parsed)]
    if len(parsed) < len(parts):
        return Pieces(parts)
    with scratch():
        reserve_cells(
            sum(len(part) + (0 if part.words is None else part.words.nbytes / 2) for part in parsed), "the table"
        )
        return _join(parsed)


def _parse_objects(cells: Sequence[Any], as_labels: bool) -> Parsed:
    numbers = as_numbers(cells)
    if numbers is not None and (not as_labels or all_exact(numbers)):
        return Parsed(numbers, logical=_are_booleans(cells))
    kinds = set(map(type, cells)) - {type(None)}
    if kinds & {list, dict}:
        raise Unreadable("holds arrays or objects. A cell is a number, string, boolean or null.")
    if kinds == {str}:
        return _parse_words(pa.array(cells, pa.large_string()))
    if not as_labels and str not in kinds:
        numbers = as_numbers([math.nan if cell is None else cell for cell in cells])
        if numbers is not None:
            return Parsed(numbers, logical=bool in kinds and _are_booleans(cells))
    return _parse_mixture(cells, as_labels)


def _are_booleans(cells: Sequence[Any]) -> bool:
    """Whether those that are numbers are, and some are."""
    found = False
    for cell in cells:
        if type(cell) is bool:
            found = True
        elif not (cell is None or type(cell) is str or cell != cell):
            return False
    return found


def _parse_mixture(cells: Sequence[Any], as_labels: bool) -> Parsed:
    logical = _are_booleans(cells)
    worded = [
        isinstance(cell, str) or (as_labels and type(cell) is int and abs(cell) >= LARGEST_EXACT) for cell in cells
    ]
    rest = [math.nan if word or cell is None else cell for cell, word in zip(cells, worded, strict=True)]
    if (numbers := as_numbers(rest)) is None:
        numbers = np.array([math.inf if abs(cell) > sys.float_info.max else float(cell) for cell in rest])
    if not any(worded):
        return Parsed(numbers, logical=logical)
    words = pa.array([str(cell) if word else None for cell, word in zip(cells, worded, strict=True)], pa.large_string())
    return replace(_parse_words(words), numbers=numbers, logical=logical)


def _codes(encoded: Arrow) -> Indices:
    indices = encoded.indices
    return np.array((indices.cast(pa.int64()).fill_null(-1) if indices.null_count else indices).to_numpy(), np.int64)


def _parse_words(values: Arrow) -> Parsed:
    encoded = values.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return Parsed(codes=_codes(encoded), words=_spelt(encoded.dictionary))


def _spelt(values: Arrow) -> Arrow:
    """Values of any plain type as text, with times in UTC and no more digits than they need."""
    if pa.types.is_large_string(values.type):
        return values
    if pa.types.is_boolean(values.type):
        return pc.utf8_upper(values.cast(pa.large_string()))
    if pa.types.is_timestamp(values.type):
        text = values.cast(pa.timestamp(values.type.unit)).cast(pa.large_string())
        return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    if isinstance(values.type, pa.FixedSizeBinaryType) and not pa.types.is_decimal(values.type):  # such as a UUID
        return pa.array([cell and cell.hex() for cell in values.to_pylist()], pa.large_string())
    return values.cast(pa.large_string())


@contextmanager
def _refusing_other_types(column: Arrow) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowNotImplementedError, pa.ArrowTypeError):
        raise Unreadable(f"has the type {str(column.type)[:60]}. A cell is a number, text, boolean or date.") from None
    except pa.ArrowInvalid:
        raise Unreadable("holds bytes that are not text in UTF-8.") from None


def _parse_arrow(column: Arrow, as_labels: bool, order: Order | None = None) -> Parsed:
    with _refusing_other_types(column):
        if isinstance(kind := column.type, pa.BaseExtensionType):
            column = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
            column = column.cast(pa.bool_()) if kind.extension_name == "arrow.bool8" else column
        if pa.types.is_dictionary(column.type):
            return _parse_dictionary(column, order or ("ordinal" if column.type.ordered else "none"))
        if order is not None:
            return _parse_dictionary(column.dictionary_encode(), order)
        return _parse_plain(column, as_labels)


def parse_coded_text(column: Arrow) -> Parsed:
    """Plain text that is held as a dictionary only to save room."""
    with _refusing_other_types(column):
        return _join([Parsed(codes=codes, words=_spelt(values)) for codes, values in _dictionary_runs(column)])


def _dictionary_runs(column: Arrow) -> list[tuple[Indices, Arrow]]:
    """The codes of each run of chunks that have one dictionary, with that dictionary. Most often there is one run."""
    runs: list[list[Arrow]] = []
    for chunk in column.chunks:
        if not runs or not chunk.dictionary.equals(runs[-1][0].dictionary):
            runs.append([])
        runs[-1].append(chunk)
    return [(np.concatenate([*map(_codes, run)]), run[0].dictionary) for run in runs]


def _parse_dictionary(column: Arrow, order: Order) -> Parsed:
    if not (runs := _dictionary_runs(column)):
        return Parsed(np.empty(0))
    dictionaries = [_spelt(values) if "view" in str(values.type) else values for _, values in runs]
    levels = max(dictionaries, key=len).unique().drop_null()
    places = [pc.index_in(values.drop_null(), levels) for values in dictionaries]
    if any(found.null_count or (np.diff(found) < 0).any() for found in places):  # no one order holds them all
        levels = pa.concat_arrays(dictionaries).unique().drop_null()
        order = "lost" if order in ("ordinal", "lost") else "none"
    if order in ("none", "lost"):
        levels = levels.sort()
    codes = [
        np.append(np.array(pc.index_in(values, levels).fill_null(-1), np.int64), -1)[run_codes]
        for (run_codes, _), values in zip(runs, dictionaries, strict=True)
    ]
    return Parsed(codes=np.concatenate(codes), words=_spelt(levels), order=order)


def _parse_plain(column: Arrow, as_labels: bool) -> Parsed:
    kind, types = column.type, pa.types
    if types.is_temporal(kind) and not as_labels:
        ticks = column.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
        per_day = 1 if types.is_date32(kind) else _TICKS_PER_DAY[getattr(kind, "unit", "ms")]
        return Parsed(_floats(ticks) / per_day)
    if types.is_decimal(kind):
        column = column.cast(pa.large_string())  # Arrow's own cast of a decimal is not correctly rounded
        return replace(_parse_words(column), untyped=True) if as_labels else Parsed(_floats(column))
    if types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind) or types.is_null(kind):
        numbers = _floats(column)
        if not (as_labels and types.is_integer(kind)) or all_exact(numbers):
            return Parsed(numbers, logical=types.is_boolean(kind))
    return _parse_words(column)


def _floats(column: Arrow) -> Vector:
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        column = column.cast(pa.float64())
    numbers, start = np.empty(len(column)), 0
    for chunk in column.chunks:
        numbers[start : start + len(chunk)] = chunk.to_numpy(zero_copy_only=False)
        start += len(chunk)
    if pa.types.is_float32(column.type):
        return from_single_precision(numbers)
    return from_half_precision(numbers) if pa.types.is_float16(column.type) else numbers


def parse_plain_numbers(column: Untyped, absent: Iterable[str], decimal_comma: bool) -> Parsed | None:
    """A column of nothing but plain numbers and these words. Most are, and need no list of their distinct cells."""
    unwanted = pa.array(["", *absent], column.words.type)
    try:
        for words in (column.words[:100], column.words):  # a cast that fails does not stop early
            words = pc.ascii_trim_whitespace(words)
            words = pc.if_else(pc.is_in(words, unwanted), pa.scalar(None, words.type), words)
            if decimal_comma and pc.any(pc.match_substring(words, ".")).as_py():
                return None
            numbers = _floats(pc.replace_substring(words, ",", ".") if decimal_comma else words)
    except pa.ArrowInvalid:
        return None
    return Parsed(numbers)


def _join(parts: Sequence[Parsed]) -> Parsed:
    if len(parts) == 1:
        return parts[0]
    checkpoint()
    numbered = [(part.numbers, part.logical) for part in parts if part.numbers is not None]
    logical = any(flag for _, flag in numbered) and all(flag or np.isnan(numbers).all() for numbers, flag in numbered)
    numbers = codes = words = None
    if numbered or not parts:
        filled = [np.full(len(part), np.nan) if part.numbers is None else part.numbers for part in parts]
        numbers = np.concatenate([np.empty(0), *filled])
    if worded := [part.words for part in parts if part.words is not None]:
        words, shifted, before = pa.concat_arrays(worded), [], 0
        for part in parts:
            own = np.full(len(part), -1) if part.codes is None else part.codes
            shifted.append(np.where(own < 0, -1, own + before))
            before += 0 if part.words is None else len(part.words)
        codes = np.concatenate(shifted)
    return Parsed(numbers, codes, words, logical)
