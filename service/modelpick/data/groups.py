"""Identifiers as dense codes."""

import numpy as np
import pyarrow as pa

from modelpick.arrays import Indices, Vector

_SPARSEST_RANGE = 4  # whole numbers are counted off, not hashed, if their range is at most this many times the rows


def dense_codes(identifiers: Vector) -> tuple[Indices, Vector]:
    """Each row's rank among the distinct values, and those values in order. None may be NaN."""
    if not identifiers.size:
        return np.empty(0, np.int64), identifiers
    low = identifiers.min()
    if identifiers.max() - low <= _SPARSEST_RANGE * identifiers.size and (np.rint(identifiers) == identifiers).all():
        steps = (identifiers - low).astype(np.int64)
        present = np.bincount(steps) > 0
        return steps if present.all() else (np.cumsum(present) - 1)[steps], low + np.flatnonzero(present)
    encoded = pa.array(identifiers + 0.0).dictionary_encode()  # the sum makes -0.0 hash as 0.0
    distinct, ranks = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    return ranks[encoded.indices.to_numpy()], distinct
