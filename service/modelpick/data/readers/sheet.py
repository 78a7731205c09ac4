"""What a reader hands to a table."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol, TypeAlias

import numba
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from modelpick.data.cells import Cells
from modelpick.data.text import DecimalMark
from modelpick.errors import Refusal

Bytes: TypeAlias = Annotated[NDArray[np.uint8], numba.uint8[::1]]

MAX_COLUMNS = 250_000


def check_column_count(count: int, *path: str) -> None:
    if count > MAX_COLUMNS:
        raise Refusal(f"The table has more than the limit of {MAX_COLUMNS} columns. Send those that models use.", *path)


@dataclass(frozen=True)
class Sheet:
    form: Literal["columns", "records", "x", "csv", "arrow", "parquet"]
    names: list[str]
    read: Callable[[list[str]], Sequence[Cells]]
    """Its refusals have paths within the table."""
    decimal: DecimalMark | None = None
    """The mark that the file's own numbers show."""


class SizeCheck(Protocol):
    def __call__(self, *, size: int = 0, values: int = 0) -> None:
        """Raise if a file that decodes to this many bytes or values is too large."""


@contextmanager
def reading(format_name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, EOFError, ValueError, IndexError, struct.error) as error:
        cause = str(error).partition("\n")[0][:200].rstrip(". ")
        raise Refusal(f"The file is truncated, damaged or not {format_name}: {cause}.") from None
