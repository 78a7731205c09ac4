"""Large products that skip zeros, against plain ones."""

import numpy as np
import pytest

from modelpick.numerics.products import congruent, times


def _shaped(shape, rows, columns):
    dense = np.random.default_rng(rows).normal(size=(rows, columns))
    row, column = np.indices(dense.shape)
    kept = {
        "dense": True,
        "zero": False,
        "lower": row >= column,
        "diagonal": row == column,
        "arrowhead": (row == column) | (row < 5) | (column < 5),
    }
    return dense * kept[shape]


@pytest.mark.parametrize("left", ["dense", "zero", "lower", "diagonal", "arrowhead"])
@pytest.mark.parametrize("right", ["dense", "lower", "diagonal", "arrowhead"])
def test_skipping_zeros_changes_no_product(left, right):
    a, b = _shaped(left, 400, 513), _shaped(right, 385, 513).T
    np.testing.assert_allclose(times(a, b), a @ b, atol=1e-11)


@pytest.mark.parametrize("outer", ["dense", "lower", "diagonal"])
@pytest.mark.parametrize("inner", ["dense", "arrowhead"])
def test_a_symmetric_product_is_whole(outer, inner):
    mixing, half = _shaped(outer, 400, 513), _shaped(inner, 513, 513)
    np.testing.assert_allclose(congruent(mixing, half + half.T), mixing @ (half + half.T) @ mixing.T, atol=1e-9)
