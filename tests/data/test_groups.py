"""Identifiers become ranks, whether they are counted off, sorted or hashed."""

import numpy as np
import pytest

from modelpick.data.groups import crossed, dense_codes

RANDOM = np.random.default_rng(0)
IDENTIFIERS = {
    "all of a range": RANDOM.permutation(9000) - 50.0,
    "a range with gaps": 3.0 * RANDOM.integers(-900, 900, 9000),
    "one fraction among whole numbers": np.append(RANDOM.integers(9, size=9000), 2.5),
    "far apart": 1e9 * RANDOM.integers(-50, 50, 9000),
    "hardly repeated": np.append(RANDOM.normal(size=9000), [0.0, -0.0, np.inf]),
}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_codes_are_ranks_among_the_distinct_values(kernels, name):
    codes, distinct = dense_codes(IDENTIFIERS[name])
    assert distinct.tolist() == sorted(set(IDENTIFIERS[name].tolist()))
    assert (distinct[codes] == IDENTIFIERS[name]).all()


@pytest.mark.parametrize("counts", [(7, 5), (300, 40), (900, 800)])
def test_crossed_codes_are_ranks_among_the_pairs_that_occur(kernels, counts):
    pairs = np.random.default_rng(0).integers(counts, size=(4000, 2))
    first, second = pairs.T.copy()
    assert (crossed(first, second) == np.unique(pairs, axis=0, return_inverse=True)[1].ravel()).all()
    assert crossed(first, first // 3) is first
    assert crossed(first // 3, first) is first
