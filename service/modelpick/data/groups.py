"""Identifiers as dense codes."""

import numpy as np
import pyarrow as pa

from modelpick.arrays import Indices, Vector, kernel

_SPARSEST_RANGE = 4  # whole numbers are counted off, not hashed, if their range is at most this many times the rows
_PROBED = 4096  # values; if hardly any of them recur, sorting is faster than hashing


@kernel
def _count_off(identifiers: Vector, low: float, span: int, codes: Indices) -> Vector:
    """The distinct values, or none unless all are whole numbers."""
    present, ranks, distinct = np.zeros(span, np.bool_), np.empty(span, np.uint32), np.empty(span)
    count = 0
    for i in range(codes.size):
        if identifiers[i] != np.floor(identifiers[i]):
            return distinct[:0]
        codes[i] = int(identifiers[i] - low)
        present[np.uint64(codes[i])] = True
    for step in range(span):
        ranks[step], distinct[count] = count, low + step
        count += present[step]
    for i in range(codes.size if count < span else 0):
        codes[i] = ranks[np.uint64(codes[i])]
    return distinct[:count]


def dense_codes(identifiers: Vector) -> tuple[Indices, Vector]:
    """Each row's rank among the distinct values, and those values in order. None may be NaN."""
    codes, identifiers = np.empty(identifiers.size, np.int64), np.ascontiguousarray(identifiers, np.float64)
    if not identifiers.size:
        return codes, identifiers
    low = identifiers.min()
    span = identifiers.max() - low
    if span <= _SPARSEST_RANGE * codes.size and (distinct := _count_off(identifiers, low, int(span) + 1, codes)).size:
        return codes, distinct
    probe = identifiers[:: codes.size // _PROBED + 1]
    if np.unique(probe).size > 0.99 * probe.size:
        distinct, codes = np.unique(identifiers + 0.0, return_inverse=True)
        return codes, distinct
    encoded = pa.array(identifiers + 0.0).dictionary_encode()  # the sum makes -0.0 hash as 0.0
    distinct, ranks = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    return ranks[encoded.indices.to_numpy()], distinct
