"""The inverse square root of an information matrix."""

import numpy as np
from scipy.linalg import lapack

from modelpick.arrays import Matrix
from modelpick.numerics.factorise import inverse_of_lower

_FLAT = 1e-15  # of a curvature, in the Hessian's correlations, per parameter
_CLEARLY_CURVED = 1e-3  # a pivot of their Cholesky factor


def whitener(hessian: Matrix) -> Matrix:
    """W with W'W the inverse of -hessian, leaving out the directions that are flat at a boundary."""
    scales = np.sqrt(np.maximum(-np.diag(hessian), 1e-300))
    if np.count_nonzero(hessian) == len(hessian) and scales.min(initial=1) > 1e-150:  # as for least squares
        return np.diag(1 / scales)
    correlations = -hessian / np.outer(scales, scales)
    lower, failed = lapack.dpotrf(correlations, lower=1)
    if not failed and np.diag(lower).min(initial=1) > _CLEARLY_CURVED:
        return np.ascontiguousarray(inverse_of_lower(lower) / scales)
    downward = np.diag(hessian) < 0  # the others have a scale of nearly 0, and correlations that overflow
    curvatures, directions = np.linalg.eigh(np.where(np.outer(downward, downward), correlations, 0.0))
    curved = curvatures > _FLAT * len(hessian)
    whitening: Matrix = (directions * np.where(curved, abs(curvatures) + 1e-300, np.inf) ** -0.5).T / scales
    return whitening
