import numpy as np
import pytest

from modelpick.numerics import eigenvalues


@pytest.mark.parametrize("size", [30, 49, 50, 137])
def test_reducing_to_a_band_keeps_the_eigenvalues(monkeypatch, size):
    monkeypatch.setattr(eigenvalues, "QUICK_SIZE", 0)
    matrix = np.random.default_rng(size).normal(size=(size, size))
    matrix += matrix.T
    assert eigenvalues.symmetric_eigenvalues(matrix.copy()) == pytest.approx(np.linalg.eigvalsh(matrix), abs=1e-11)


def test_a_singular_matrix_has_a_narrow_root():
    columns = np.random.default_rng(0).normal(size=(20, 7))
    root = eigenvalues.semidefinite_root(columns @ columns.T)
    assert root.shape == (20, 7)
    assert root @ root.T == pytest.approx(columns @ columns.T)
