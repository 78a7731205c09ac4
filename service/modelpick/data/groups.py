"""Identifiers as dense codes, and how two sets of codes meet."""

import numpy as np
import pyarrow as pa

from modelpick.arrays import Indices, Mask, Vector, inlined, kernel

_SPARSEST_RANGE = 4  # whole numbers are counted off, not hashed, if their range is at most this many times the rows
_PROBED = 4096  # values; if hardly any of them recur, sorting is faster than hashing


@inlined
def _count_off(codes: Indices, span: int) -> Mask:
    """Replace codes below `span` by their ranks. Returns which of them occur."""
    present, ranks, count = np.zeros(span, np.bool_), np.empty(span, np.uint32), 0
    for i in range(codes.size):
        present[np.uint64(codes[i])] = True
    for step in range(span):
        ranks[step] = count
        count += present[step]
    for i in range(codes.size if count < span else 0):
        codes[i] = ranks[np.uint64(codes[i])]
    return present


@kernel
def _rank_whole(identifiers: Vector, low: float, span: int, codes: Indices) -> Vector:
    """The distinct values, or none unless all are whole numbers."""
    fractions = 0
    for i in range(codes.size):
        fractions += identifiers[i] != np.floor(identifiers[i])
        codes[i] = int(identifiers[i] - low)
    return np.empty(0) if fractions else np.flatnonzero(_count_off(codes, span)).astype(np.float64) + low


def dense_codes(identifiers: Vector) -> tuple[Indices, Vector]:
    """Each row's rank among the distinct values, and those values in order. None may be NaN."""
    codes, identifiers = np.empty(identifiers.size, np.int64), np.ascontiguousarray(identifiers, np.float64)
    if not identifiers.size:
        return codes, identifiers
    low = identifiers.min()
    span = identifiers.max() - low
    if span <= _SPARSEST_RANGE * codes.size and (distinct := _rank_whole(identifiers, low, int(span) + 1, codes)).size:
        return codes, distinct
    probe = identifiers[:: codes.size // _PROBED + 1]
    if np.unique(probe).size > 0.99 * probe.size:
        distinct, codes = np.unique(identifiers + 0.0, return_inverse=True)
        return codes, distinct
    encoded = pa.array(identifiers + 0.0).dictionary_encode()  # the sum makes -0.0 hash as 0.0
    distinct, ranks = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    return ranks[encoded.indices.to_numpy()], distinct


@kernel
def determines(fine: Indices, coarse: Indices) -> bool:
    """Whether the rows of each fine code share one coarse code."""
    seen = np.zeros(fine.max() + 1, np.int64)
    for i in range(fine.size):
        if seen[fine[i]] and seen[fine[i]] != coarse[i] + 1:
            return False
        seen[fine[i]] = coarse[i] + 1
    return True


@inlined
def _counting_sort(rows: Indices, codes: Indices, count: int) -> Indices:
    """The rows by their codes, and otherwise in the order given."""
    places, ordered = np.zeros(count + 1, np.int64), np.empty(rows.size, np.int64)
    for code in codes:
        places[code + 1] += 1
    for code in range(count):
        places[code + 1] += places[code]
    for row in rows:
        ordered[places[codes[row]]] = row
        places[codes[row]] += 1
    return ordered


@kernel
def _rank_pairs(first: Indices, second: Indices) -> Indices:
    height, width, pairs = first.max() + 1, second.max() + 1, np.empty(first.size, np.int64)
    for i in range(pairs.size):
        pairs[i] = first[i] * width + second[i]
    if height * width <= _SPARSEST_RANGE * pairs.size:
        _count_off(pairs, height * width)
        return pairs
    rank, last = -1, -1
    for row in _counting_sort(_counting_sort(np.arange(pairs.size), second, width), first, height):
        rank, last = rank + (pairs[row] != last), pairs[row]
        pairs[row] = rank
    return pairs


def crossed(first: Indices, second: Indices) -> Indices:
    """Codes for the pairs of codes that occur."""
    if determines(first, second):
        return first
    return second if determines(second, first) else _rank_pairs(first, second)
