"""Eigenvalues of matrices so large that one call to LAPACK would outlast a time limit."""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from modelpick.arrays import Matrix, Vector
from modelpick.budget import checkpoint

QUICK_SIZE = 1200
"""Up to this size a symmetric eigenproblem takes well under a second."""
_BAND = 24


def symmetric_eigenvalues(matrix: Matrix) -> Vector:
    """Ascending. A large matrix is overwritten: reflections reduce it to a band, a panel at a time."""
    size = len(matrix)
    if size <= QUICK_SIZE:
        return np.asarray(np.linalg.eigvalsh(matrix))
    for start in range(0, size - _BAND - 1, _BAND):
        checkpoint()
        panel, rest = matrix[start + _BAND :, start : start + _BAND], matrix[start + _BAND :, start + _BAND :]
        count = min(panel.shape)
        packed, mixing, _ = lapack.dgeqrt(count, panel)
        panel[:] = np.triu(packed)
        reflectors = np.tril(packed[:, :count], -1) + np.eye(len(packed), count)
        moved = rest @ (reflectors @ mixing)
        moved -= reflectors @ (mixing.T @ (reflectors.T @ moved)) / 2
        left, right = np.hstack([reflectors, moved]), np.vstack([moved.T, reflectors.T])
        for first in range(0, len(rest), 2 * _BAND):  # few enough rows to stay in cache
            rest[first : first + 2 * _BAND] -= left[first : first + 2 * _BAND] @ right
    band = np.array([np.pad(np.diagonal(matrix, -j), (0, j)) for j in range(_BAND + 1)])
    return np.asarray(linalg.eigvals_banded(band, lower=True))


def semidefinite_root(products: Matrix) -> Matrix:
    """R with R R' = products, and as many columns as its rank."""
    triangle, order, rank, _ = lapack.dpstrf(products, lower=1)
    root: Matrix = np.tril(triangle[:, :rank])[np.argsort(order)]
    return root
