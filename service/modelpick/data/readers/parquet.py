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


def sheet_of_parquet(content: Bytes, check: SizeCheck) -> Sheet:
    with reading("Parquet"):
        file = _open(content)
        schema, metadata, categories = file.schema_arrow, file.metadata, _declared_categories(file)
        leaves = {metadata.schema.column(j).path: j for j in range(metadata.num_columns)}
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        rows = sum(group.num_rows for group in groups)

    def read(wanted: list[str]) -> list[Cells]:
        check(values=rows * len(wanted))
        decoded = 0

        def column(name: str) -> Cells:
            nonlocal decoded
            kind = schema.field(name).type
            if name not in leaves:  # lists and structs, which the rules refuse by their type
                return pa.chunked_array([pa.array([], kind)])
            stored = [group.column(leaves[name]) for group in groups]
            size = sum(chunk.total_uncompressed_size for chunk in stored)
            layout = metadata.schema.column(leaves[name])
            check(size=decoded + max(size, rows * layout.length))
            BUDGET.get().reserve(2 * size + rows * max(8, layout.length), "the decoded file")
            by_differences = any(encoding.startswith("DELTA") for chunk in stored for encoding in chunk.encodings)
            is_text = layout.physical_type == "BYTE_ARRAY" and not pa.types.is_decimal(kind)
            # Text stays coded, since a long word that is repeated takes no room in the file either.
            coded = is_text and not by_differences and name not in categories
            source = _open(content, metadata=metadata, read_dictionary=[name]) if coded else file
            step, chunks = _DELTA_ROWS_AT_ONCE if is_text and by_differences else _ROWS_AT_ONCE, []
            for index in range(len(groups)):
                for batch in source.iter_batches(step, [index], [name], use_threads=False):
                    checkpoint()
                    batch.validate(full=True)
                    chunks.append(batch.column(name))
                    decoded += chunks[-1].nbytes
                    check(size=decoded)
            cells = pa.chunked_array(chunks or [pa.array([], kind)])
            if coded:
                with suppress(Unreadable):
                    return replace(parse(cells, as_labels=True), ordered=False)
            return _as_categories(cells) if name in categories and not pa.types.is_dictionary(cells.type) else cells

        with reading("Parquet"):
            return list(map(column, wanted))

    return Sheet("parquet", schema.names, read)
