"""Parquet."""

from base64 import b64decode
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from modelpick.budget import BUDGET, checkpoint
from modelpick.data.cells import Arrow, Cells, Unreadable, parse
from modelpick.data.readers.sheet import Bytes, Sheet, SizeCheck, reading

_ROWS_AT_ONCE = 1 << 20
_DELTA_ROWS_AT_ONCE = 1 << 10  # text that is stored by its differences has no size that is known beforehand


def _open(content: Bytes, **options: Any) -> Any:
    return pq.ParquetFile(pa.BufferReader(pa.py_buffer(content)), page_checksum_verification=True, **options)


def _declared_categories(file: Any) -> set[str]:
    """Parquet has no such type, and pyarrow restores it only for text."""
    written = (file.metadata.metadata or {}).get(b"ARROW:schema")
    fields = pa.ipc.read_schema(pa.py_buffer(b64decode(written))) if written else ()
    return {field.name for field in fields if pa.types.is_dictionary(field.type)}


def _as_categories(column: Arrow) -> Arrow:
    levels = column.unique().drop_null().sort()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(pc.index_in(column, levels).combine_chunks(), levels)])


class _Columns:
    """It never asks for a column chunk's own metadata: pyarrow aborts the process if those are damaged."""

    def __init__(self, content: Bytes, check: SizeCheck) -> None:
        self._content, self._check, self._file = content, check, _open(content)
        self.schema, self._categories = self._file.schema_arrow, _declared_categories(self._file)
        metadata = self._file.metadata
        self._layouts = {layout.path: layout for layout in map(metadata.schema.column, range(metadata.num_columns))}
        groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
        self._rows = sum(max(group.num_rows, 0) for group in groups)
        self._page_bytes = sum(max(group.total_byte_size, 0) for group in groups)
        self._decoded = 0
        check(size=self._page_bytes)

    def read(self, wanted: list[str]) -> list[Cells]:
        self._check(values=self._rows * len(wanted))
        BUDGET.get().reserve(self._page_bytes, "the decoded file")
        self._decoded = 0
        with reading("Parquet"):
            return list(map(self._cells, wanted))

    def _cells(self, name: str) -> Cells:
        kind, layout = self.schema.field(name).type, self._layouts.get(name)
        if layout is None:  # lists and structs, which the rules refuse by their type
            return pa.chunked_array([pa.array([], kind)])
        self._check(size=self._decoded + self._rows * layout.length)
        BUDGET.get().reserve(self._rows * max(8, layout.length), "the decoded file")
        if layout.physical_type == "BYTE_ARRAY" and not (pa.types.is_decimal(kind) or name in self._categories):
            return self._text(name)
        column = self._decode(self._file, name, _ROWS_AT_ONCE)
        return _as_categories(column) if name in self._categories and not pa.types.is_dictionary(kind) else column

    def _text(self, name: str) -> Cells:
        """Text stays coded, since a long word that is repeated takes no room in the file either."""
        coded = _open(self._content, metadata=self._file.metadata, read_dictionary=[name])
        try:
            column = self._decode(coded, name, _ROWS_AT_ONCE)
        except OSError:  # as pyarrow says of text that is stored by its differences
            return self._decode(self._file, name, _DELTA_ROWS_AT_ONCE)
        with suppress(Unreadable):  # the rules will say so, with the column's name
            return replace(parse(column, as_labels=True), ordered=False)
        return column

    def _decode(self, file: Any, name: str, step: int) -> Arrow:
        chunks, rows = [], 0
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(step, [group], [name], use_threads=False):
                checkpoint()
                batch.validate(full=True)
                rows, self._decoded = rows + batch.num_rows, self._decoded + batch.nbytes
                self._check(size=self._decoded, values=rows)
                BUDGET.get().reserve(max(batch.nbytes - 8 * batch.num_rows, 0), "the decoded file")
                chunks.append(batch.column(name))
        return pa.chunked_array(chunks or [pa.array([], self.schema.field(name).type)])


def sheet_of_parquet(content: Bytes, check: SizeCheck) -> Sheet:
    with reading("Parquet"):
        columns = _Columns(content, check)
        return Sheet("parquet", columns.schema.names, columns.read)
