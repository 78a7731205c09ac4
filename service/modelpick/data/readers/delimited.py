"""CSV and TSV. Arrow splits the file into text, and the rules decide what that text is."""

import codecs
import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from modelpick.budget import BUDGET, checkpoint
from modelpick.data.cells import Arrow, Cells, Untyped
from modelpick.data.columns import tidy
from modelpick.data.readers.sheet import Bytes, Sheet, SizeCheck, reading
from modelpick.data.text import DecimalMark, decimal_marks
from modelpick.errors import Refusal, quote, quote_all

_DELIMITERS = "\t;,|"  # in order of preference, since a comma is the likeliest to be part of a cell
_HEAD_BYTES = 1 << 20  # the header and the first rows lie within these
_HEAD_LINES = 100
_TAIL_BYTES = 2000
_HEAD_CELLS = 2000  # those that settle the decimal mark
_BLOCK_BYTES = 1 << 21
_BYTES_PER_COLUMN = 1024  # what Arrow allocates for each column of each block
_LAST_ROW_IS_TOTAL = re.compile(
    rb'[\r\n][\t;,|" ]*((?:grand )?totals?|sum|average):?[" ]*[\t;,|][^\r\n]*[\s;,|]*\Z', re.I
)


@dataclass(frozen=True)
class _Record:
    cells: list[str]
    end: int
    """The number of lines up to its end."""


def _check_text(content: Bytes) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    for start in range(0, content.size, _BLOCK_BYTES):
        checkpoint()
        block = content[start : start + _BLOCK_BYTES]
        try:
            decoder.decode(block.data, final=start + _BLOCK_BYTES >= content.size)
        except UnicodeDecodeError as error:
            line = 1 + np.count_nonzero(content[: start + error.start] == ord("\n"))
            raise Refusal(f"The file is not text in UTF-8: see line {line}. Save it as CSV UTF-8.") from None
    if not content[:_HEAD_BYTES].all():
        raise Refusal("The file is not text in UTF-8: it holds zero bytes, as UTF-16 does. Save it as CSV UTF-8.")


def _refuse_totals(content: Bytes) -> None:
    """A spreadsheet's last row would pass for an observation. A word that labels other rows too is a category."""
    found = _LAST_ROW_IS_TOTAL.search(bytes(content[-_TAIL_BYTES:]))
    if found and bytes(content[-_HEAD_BYTES:]).count(found[1]) == 1:
        raise Refusal(
            f"The file's last row is labelled {quote(found[1].decode())}, so it is no observation. Remove it."
        )


def _records(lines: list[str], delimiter: str) -> list[_Record]:
    reader, records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), []
    with suppress(csv.Error):  # a cell that is too long for it ends the sample
        for cells in reader:
            if any(cells := [tidy(cell) for cell in cells]):
                records.append(_Record(cells, reader.line_num))
    return records


def _usual_width(records: list[_Record]) -> tuple[int, int]:
    """The number of cells that most records have, if any has several, and how many have it."""
    widths = Counter(len(record.cells) for record in reversed(records) if len(record.cells) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def _header(records: list[_Record], width: int) -> int:
    """The first record that names the columns. Those above it are titles."""
    used = {j for record in records if len(record.cells) == width for j, cell in enumerate(record.cells) if cell}
    filled = [sum(map(bool, record.cells)) for record in records]
    full = next((j for j, record in enumerate(records) if filled[j] >= len(used) - (not record.cells[0])), None)
    if full is not None and not any(map(decimal_marks, records[full].cells)):
        return full
    for index, record in enumerate(records):  # some names are missing, or are numbers such as years
        if 2 * filled[index] > len(used) or (filled[index] and not record.cells[0]):
            return index
    return 0


def _names(header: list[str], rows: list[list[str]], width: int, quoted: bool) -> list[str]:
    if all(decimal_marks(name) for name in header if name):
        raise Refusal(f"The file needs a header that names its columns, but it starts with {quote_all(header)}.")
    if len(header) < width and not any(any(row[len(header) :]) for row in rows):  # rows that end with a delimiter
        return header + [""] * (width - len(header))
    if len(header) == width - 1 and quoted and len({row[0] for row in rows}) == len(rows):  # R's write.table
        return ["", *header]
    return header if any(header[width:]) else header[:width]


def _decimal_mark(rows: list[list[str]]) -> DecimalMark | None:
    """The mark, if some cells are numbers only with it and none only with the other."""
    cells = [cell for row in rows for cell in row if "," in cell or "." in cell][:_HEAD_CELLS]
    marks = {mark for cell in cells if len(found := decimal_marks(cell)) == 1 for mark in found}
    return marks.pop() if len(marks) == 1 else None


class _Rows:
    """The part of a file that is below its header."""

    def __init__(self, content: Bytes, names: list[str], delimiter: str, lines_above: int, check: SizeCheck) -> None:
        self._content, self._delimiter, self._lines_above, self._check = content, delimiter, lines_above, check
        self._keys = {name: str(j) for j, name in enumerate(names)}
        self._width = len(names)
        self._buffer = pa.py_buffer(content)  # kept here, or one of Arrow's threads would have to release it
        self._spaced_quotes = f'{delimiter} "'.encode() in bytes(content[:_HEAD_BYTES])

    def read(self, wanted: list[str]) -> list[Cells]:
        keys, last = [self._keys[name] for name in wanted], str(self._width - 1)
        table = self._split(list(dict.fromkeys([*keys, last])))
        if table.num_rows:
            self._check_closed(table.column(last)[-1].as_py(), table.num_rows)
        return [Untyped(self._unquoted(table.column(key))) for key in keys]

    def _split(self, keys: list[str]) -> Arrow:
        budget, faults = BUDGET.get(), []

        def skip_if_blank(row: Any) -> str:
            if not tidy(row.text.replace(self._delimiter, "").replace('""', "")):
                with suppress(Exception):  # the checkpoint below raises it again, outside Arrow
                    budget.checkpoint()
                    return "skip"
            found = f"{row.actual_columns} cell{'s' * (row.actual_columns > 1)}"
            faults.append(f"line {self._lines_above + row.number} has {found}: {quote(row.text)}")
            return "error"

        schema, batches, rows = pa.schema([(key, pa.string()) for key in keys]), [], 0
        if not self._content.size:
            return schema.empty_table()
        budget.reserve(self._content.size + _BYTES_PER_COLUMN * self._width, "the file's text")
        with reading("CSV"):
            try:
                for batch in pyarrow.csv.open_csv(
                    pa.BufferReader(self._buffer),
                    pyarrow.csv.ReadOptions(
                        use_threads=False, block_size=_BLOCK_BYTES, column_names=list(map(str, range(self._width)))
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self._delimiter, newlines_in_values=True, invalid_row_handler=skip_if_blank
                    ),
                    pyarrow.csv.ConvertOptions(check_utf8=False, column_types=schema, include_columns=keys),
                ):
                    checkpoint()
                    rows += batch.num_rows
                    self._check(values=rows * len(keys))
                    budget.reserve(4 * batch.num_rows * len(keys), "the file's text")
                    batches.append(batch)
            except pa.ArrowInvalid as error:
                checkpoint()
                if faults:
                    detail = f"The file is ragged or truncated: its header has {self._width} cells, but {faults[0]}."
                    raise Refusal(
                        f"{detail} Remove notes and totals, and quote cells that hold the delimiter."
                    ) from None
                if "straddl" in str(error):
                    raise Refusal(
                        f"The file has a quote that is never closed, or a row of over {_BLOCK_BYTES} bytes."
                    ) from None
                if "Empty CSV" not in str(error):
                    raise
        return pa.Table.from_batches(batches, schema)

    def _check_closed(self, last_cell: str, rows: int) -> None:
        """Arrow lets a quote that is never closed take in the rest of the file."""
        opened = ('"' + last_cell.replace('"', '""')).encode()
        if bytes(self._content[-len(opened) - 1 :]) in (self._delimiter.encode() + opened, b"\n" + opened):
            raise Refusal(f"The file is truncated, or a quote in row {rows - 1} is never closed.")

    def _unquoted(self, column: Arrow) -> Arrow:
        """To Arrow, a quote after a space is part of the cell."""
        return pc.replace_substring_regex(column, r'^ +"(.*)" *$', r"\1") if self._spaced_quotes else column


def _is_one_column(lines: list[str]) -> bool:
    """Whether the only commas are the decimal marks of lines below the header."""
    with_commas = [line.strip() for line in lines if "," in line]
    return bool(with_commas) and "," not in lines[0] and all("," in decimal_marks(line) for line in with_commas)


def sheet_of_delimited(content: Bytes, check: SizeCheck) -> Sheet:
    _check_text(content)
    head = bytes(content[:_HEAD_BYTES])
    raw_lines = head.splitlines(keepends=True)[: _HEAD_LINES + 1]
    if len(head) < content.size or len(raw_lines) > _HEAD_LINES:
        raw_lines.pop()  # it may have been cut
    lines = [line.decode("utf-8-sig") for line in raw_lines]
    splits = {delimiter: _records(lines, delimiter) for delimiter in _DELIMITERS if delimiter.encode() in head}
    delimiter = max(splits, key=lambda delimiter: _usual_width(splits[delimiter])[1], default=",")
    if delimiter == "," and _is_one_column(lines):
        delimiter = ";"
    records = splits.get(delimiter) or _records(lines, delimiter)
    if not records:
        raise Refusal(f"The file is empty, or has no header in its first {_HEAD_LINES} lines and {_HEAD_BYTES} bytes.")
    width, _ = _usual_width(records)
    start = _header(records, width)
    header, rows = records[start], [record.cells for record in records[start + 1 :] if len(record.cells) == width]
    quoted = delimiter == "\t" or all(line.startswith('"') for line in lines[header.end :] if line.strip())
    names = _names(header.cells, rows, width, quoted)
    below = content[sum(map(len, raw_lines[: header.end])) :]
    _refuse_totals(below)
    return Sheet("csv", names, _Rows(below, names, delimiter, header.end, check).read, _decimal_mark(rows))
