"""Memory that a body is received into, and that its readers then use in place."""

import zlib
from collections.abc import Callable

import numpy as np
from starlette.exceptions import HTTPException

from modelpick.budget import BUDGET, checkpoint
from modelpick.data.readers.sheet import Bytes
from modelpick.server.settings import Limits

GZIP = 16 + zlib.MAX_WBITS
_INFLATED_AT_ONCE = 1 << 20
_DEFLATED_AT_ONCE = 1 << 16


def check_size(limits: Limits, subject: str, *, size: int = 0, values: int = 0) -> None:
    if size > limits.max_body_bytes:
        raise HTTPException(413, f"{subject} is larger than the limit of {limits.max_body_bytes} bytes.")
    if values > limits.max_body_values:
        raise HTTPException(413, f"{subject} holds more than the limit of {limits.max_body_values} values.")


class Buffer:
    def __init__(self, capacity: int) -> None:
        """Capacity costs nothing until it is written to."""
        self._array, self.size = np.empty(capacity, np.uint8), 0

    def write(self, chunk: bytes | memoryview) -> None:
        end = self.size + len(chunk)
        if end > self._array.size:
            written, self._array = self.content(), np.empty(2 * end, np.uint8)
            self._array[: self.size] = written
        self._array.data[self.size : end] = chunk
        self.size = end

    def content(self, start: int = 0, end: int | None = None) -> Bytes:
        return self._array[start : self.size if end is None else end]


def inflate(content: Bytes, limits: Limits, subject: str, write: Callable[[bytes], object]) -> None:
    """Stop as soon as the output passes the limit. A file may have several gzip members, one after another."""
    size, member = 0, zlib.decompressobj(GZIP)
    try:
        for start in range(0, content.size, _DEFLATED_AT_ONCE):
            pending = bytes(content[start : start + _DEFLATED_AT_ONCE])
            while pending:
                checkpoint()
                member = zlib.decompressobj(GZIP) if member.eof else member
                chunk = member.decompress(pending, _INFLATED_AT_ONCE)
                pending, size = member.unconsumed_tail or member.unused_data, size + len(chunk)
                check_size(limits, f"{subject}, once decompressed,", size=size)
                BUDGET.get().reserve(len(chunk), "the decompressed data")
                write(chunk)
    except zlib.error as error:
        raise HTTPException(400, f"{subject} is not valid gzip: {str(error).rpartition(': ')[2]}.") from None
    if not member.eof:
        raise HTTPException(400, f"{subject} is truncated: its gzip stream does not end.")


def inflated_size(content: Bytes, limits: Limits) -> int:
    """What gzip's last four bytes claim, which is good enough for a first capacity."""
    return min(int.from_bytes(bytes(content[-4:]), "little"), limits.max_body_bytes)
