"""JSON of any length, parsed a stretch at a time.

A parser holds the interpreter until it is done, and makes an object of each number. So one pass finds where the long
arrays and objects can be cut, and the parsers see only stretches. They alone judge whether the text is JSON.
"""

import codecs
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

import jiter
import numpy as np
import simdjson
from pydantic import BaseModel

from modelpick.arrays import IndexRows, Vector, inlined, kernel
from modelpick.budget import BUDGET, checkpoint, reserve_cells, scratch
from modelpick.data.cells import CELLS_PER_OBJECT, all_exact
from modelpick.data.readers.sheet import Bytes, check_column_count

LONG_BYTES = 1 << 16
_STRETCH_BYTES = 1 << 18
_CONTAINER_COST = 5  # an array or object takes the memory of about this many numbers
_MAX_DEPTH = 64
_MAX_STRETCH_BYTES = 1 << 24
_BYTES_PER_CHARACTER = 6  # the text, its unescaped copy, and a Python string of the widest kind
_BLOCK = 32
_COMMA, _COLON, _QUOTE, _BACKSLASH, _OPEN, _CLOSE = b',:"\\{}'
_SQUARE_OR_CURLY = 0x20  # the bit in which [ and ] differ from { and }
_IRREGULAR = -1
_SHORTEST_PACKED = 200  # numbers in a column
_NOT_NUMBERS = ValueError, TypeError, RuntimeError  # text, null, NaN, or a fault that the other parser will name


@dataclass(frozen=True)
class InPieces:
    """Marks a field whose array, if it is long, is handed to `collect` in stretches and never becomes one list.

    A stretch is a list, or a vector or matrix if it holds nothing but numbers that floats keep apart.
    """

    collect: Callable[[Iterable[Any]], Any]


class _Stretch(NamedTuple):
    container: int
    """Where its array or object opens."""
    end: int
    """Where the comma or bracket after it is."""
    items: int
    width: int
    """The length of each item if all are flat arrays of one length, 0 if none is a container, else `_IRREGULAR`."""
    long_start: int
    long_end: int
    """Where its last item opens and closes, if that is itself long; else 0."""


@inlined
def _commas_if_plain(text: Bytes, start: int) -> int:
    """A block's commas, or -1 if it may hold a bracket or a quote. The loop has no branch, so it vectorises."""
    commas = special = np.uint8(0)
    for offset in range(_BLOCK):
        byte = text[np.uint64(start + offset)]
        commas = np.uint8(commas + (byte == _COMMA))
        special = np.uint8(special | (byte == _QUOTE) | (byte & 0x59 == 0x59))
    return -1 if special else int(commas)


@inlined
def _string_end(text: Bytes, at: int) -> int:
    at += 1
    while at < text.size and text[at] != _QUOTE:
        at += 2 if text[at] == _BACKSLASH else 1
    return at


@kernel
def _cut(text: Bytes, stretches: IndexRows) -> tuple[int, int]:
    """Fill in the long containers' stretches. Returns their count (-1 if nesting is faulty) and that of the values."""
    opened, due, commas, children, width, long_start, long_end = np.zeros((7, _MAX_DEPTH + 1), np.int64)
    due[0] = text.size
    depth, count, values, at, block_end = 0, 0, 0, 0, 0
    while at < text.size:
        if at >= block_end:
            block_end = at + _BLOCK
            found = _commas_if_plain(text, at) if block_end <= min(text.size, due[depth]) else -1
            if found >= 0:
                commas[depth] += found
                values += found
                at = block_end
                continue
        byte = text[np.uint64(at)]
        closes = byte | _SQUARE_OR_CURLY == _CLOSE
        if byte == _QUOTE:
            at = _string_end(text, at)
        elif byte | _SQUARE_OR_CURLY == _OPEN:
            if depth == _MAX_DEPTH:
                return -1, values
            depth += 1
            values += _CONTAINER_COST - 1
            opened[depth], due[depth] = at, at + _STRETCH_BYTES
            commas[depth] = children[depth] = width[depth] = long_start[depth] = long_end[depth] = 0
        elif byte == _COMMA or closes:
            if depth == 0:
                return -1, values
            values += not closes
            commas[depth] += 1
            is_long = closes and at - opened[depth] >= LONG_BYTES
            if is_long or at >= due[depth]:
                regular = children[depth] == 0 or children[depth] == commas[depth]
                row = stretches[count]
                row[0], row[1], row[2] = opened[depth], at, commas[depth]
                row[3], row[4], row[5] = width[depth] if regular else _IRREGULAR, long_start[depth], long_end[depth]
                count += 1
                due[depth] = at + _STRETCH_BYTES
                commas[depth] = children[depth] = width[depth] = long_start[depth] = long_end[depth] = 0
            if closes:
                length = _IRREGULAR if children[depth] else commas[depth]
                depth -= 1
                width[depth] = length if children[depth] == 0 or width[depth] == length else _IRREGULAR
                children[depth] += 1
                if is_long:  # it ends its parent's stretch, so that it is easy to find there
                    long_start[depth], long_end[depth], due[depth] = opened[depth + 1], at, at
        at += 1
    return -1 if depth else count, values


@kernel
def _count_objects(text: Bytes) -> int:
    """At most how many keys, values and containers a parser makes of it."""
    count = 0
    for at in range(text.size):
        byte = text[at]
        count += (byte == _COMMA) | (byte == _COLON) | (np.uint8(byte | _SQUARE_OR_CURLY) == _OPEN)
    return count


def _alternatives(hint: Any) -> Iterator[Any]:
    if get_origin(hint) in (Annotated, Union, UnionType):
        for part in get_args(hint):
            yield from _alternatives(part)
    else:
        yield hint


def _hints_inside(hints: list[Any], key: str | int) -> list[Any]:
    inside = []
    for hint in hints:
        if get_origin(hint) in (list, dict):
            inside.append(get_args(hint)[-1])
        elif isinstance(hint, type) and issubclass(hint, BaseModel) and key in hint.model_fields:
            inside.append(hint.model_fields[str(key)].rebuild_annotation())
    return [alternative for hint in inside for alternative in _alternatives(hint)]


def _marker(hints: list[Any]) -> InPieces | None:
    return next((hint for hint in hints if isinstance(hint, InPieces)), None)


def _check_length(size: int) -> None:
    """Only a single string, or a run of spaces, can keep a text from being cut."""
    if size > _MAX_STRETCH_BYTES:
        raise ValueError(f"it has a string or other stretch without a comma of over {_MAX_STRETCH_BYTES} bytes")


def _objects(text: bytes) -> Any:
    return jiter.from_json(text, catch_duplicate_keys=True)


def _exact_numbers(array: Any) -> Vector:
    numbers = np.frombuffer(array.as_buffer(of_type="d"))
    if not all_exact(numbers):
        raise ValueError("floats would merge some of them")
    return numbers


class _Parser:
    def __init__(self, text: Bytes, stretches: IndexRows) -> None:
        self._bytes, self._text, self._numbers = text, text.data, simdjson.Parser()
        self._stretches: dict[int, list[_Stretch]] = defaultdict(list)
        for row in stretches.tolist():
            self._stretches[row[0]].append(_Stretch(*row))

    def document(self, schema: type[BaseModel]) -> Any:
        start = min(self._stretches)
        end = self._stretches[start][-1].end
        _check_length(start + len(self._text) - end)
        self._located(b"".join([self._text[:start], b"[]", self._text[end + 1 :]]), 0)  # only spaces may be around it
        return self._container(start, [schema])

    def _container(self, start: int, hints: list[Any]) -> Any:
        brackets = b"[]" if self._text[start] == ord("[") else b"{}"
        if self._text[self._stretches[start][-1].end] != brackets[1]:
            raise ValueError(f"the bracket at byte {start} is closed by one of the other kind")
        marker = _marker(hints) if brackets == b"[]" else None
        pieces = self._pieces(start, brackets, hints, as_arrays=marker is not None)
        if marker:
            return marker.collect(pieces)
        if brackets == b"[]":
            return [item for piece in pieces for item in piece]
        members: dict[str, Any] = {}
        for piece in pieces:
            if not members.keys().isdisjoint(piece):
                raise ValueError(f'Detected duplicate key "{next(key for key in piece if key in members)}"')
            members |= piece
            if any(get_origin(hint) is dict for hint in hints):
                check_column_count(len(members))
        return members

    def _pieces(self, start: int, brackets: bytes, hints: list[Any], as_arrays: bool) -> Iterator[Any]:
        several = len(self._stretches[start]) > 1
        of_members = _marker(_hints_inside(hints, "")) if brackets == b"{}" else None
        for stretch in self._stretches[start]:
            checkpoint()
            own: list[bytes | memoryview] = [self._text[start + 1 : stretch.long_start or stretch.end]]
            if stretch.long_start:
                own += [b"[]", self._text[stretch.long_end + 1 : stretch.end]]
            size = sum(map(len, own))
            _check_length(size)
            with scratch():
                BUDGET.get().reserve(_BYTES_PER_CHARACTER * size, "the body's text")
                text = b"".join([brackets[:1], *own, brackets[1:]])
                piece = None
                if not (stretch.long_start or stretch.width == _IRREGULAR or len(text) > 2 * _STRETCH_BYTES):
                    with suppress(*_NOT_NUMBERS):
                        piece = self._array(text, stretch) if as_arrays else self._columns(text, stretch, of_members)
                if piece is None:
                    piece = self._located(text, start)
            if several and not len(piece):
                raise ValueError(f"a value is missing after byte {start}")
            if not as_arrays:
                count = _count_objects(self._bytes[start : stretch.long_start or stretch.end])
                reserve_cells(size / 8 + CELLS_PER_OBJECT * count, "the body's values")
            if stretch.long_start:
                key = next(reversed(piece)) if isinstance(piece, dict) else -1
                piece[key] = self._container(stretch.long_start, [] if as_arrays else _hints_inside(hints, key))
            yield piece
            start = stretch.end

    def _array(self, text: bytes, stretch: _Stretch) -> Any:
        shape = (stretch.items, stretch.width) if stretch.width else (stretch.items,)
        return None if b'"' in text else _exact_numbers(self._numbers.parse(text)).reshape(shape)

    def _columns(self, text: bytes, stretch: _Stretch, marker: InPieces | None) -> Any:
        """An object of arrays that are too short to be cut, but too long to make an object of each number."""
        if marker is None or stretch.width < _SHORTEST_PACKED:
            return None
        parsed: Any = self._numbers.parse(text)
        columns = {}
        for name in parsed:
            try:
                columns[name] = marker.collect([_exact_numbers(parsed[name])])
            except _NOT_NUMBERS:
                columns[name] = parsed[name].as_list()
        return columns if len(columns) == stretch.items else None

    @staticmethod
    def _located(text: bytes, start: int) -> Any:
        try:
            return _objects(text)
        except ValueError as error:
            cause, _, place = str(error).rpartition(" at line ")
            line, column = map(int, place.split(" column "))
            before = sum(len(row) + 1 for row in text.split(b"\n")[: line - 1])
            raise ValueError(f"{cause[:150]} near byte {start + before + column}") from None


def parse_json(text: Bytes, schema: type[BaseModel], check_values: Callable[[int], None]) -> Any:
    """Raises ValueError if the text is not JSON with distinct keys."""
    if bytes(text[:3]) == codecs.BOM_UTF8:
        text = text[3:]
    # A stretch ends a long container, follows one or is full, and each byte lies in at most one at each depth.
    stretches = np.empty((3 * _MAX_DEPTH * (text.size // LONG_BYTES), len(_Stretch._fields)), np.int64)
    count, values = _cut(text, stretches)
    check_values(values)
    if count > 0:
        reserve_cells(values, "the body's values")
        return _Parser(text, stretches[:count]).document(schema)
    if count < 0 and text.size > _STRETCH_BYTES:
        raise ValueError(f"it is cut short, or its brackets do not match or are nested over {_MAX_DEPTH} deep")
    if text.size > LONG_BYTES:
        _check_length(text.size)
        BUDGET.get().reserve(_BYTES_PER_CHARACTER * text.size, "the body's text")
    return _objects(bytes(text))
