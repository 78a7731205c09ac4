"""Degrees of freedom of coefficients, from the expected information of a normal model's restricted likelihood.

It is taken in the variances themselves, so that a variance which is estimated as 0 still counts as uncertain.
"""

import numpy as np
from scipy import special

from modelpick.arrays import Cube, Matrix, Vector
from modelpick.fitting.mixed.marginal import Marginal, inverse_transpose
from modelpick.fitting.mixed.roots import Roots

_FLOOR = 1e-2  # of the sampling variance of a level's effect: the least variance that is differenced
_STEP = 1e-3  # of a variance
_FLAT = 1e-4  # of the greatest information; less is within the error of the differences
_QUANTILE = 0.975  # at which two t distributions are matched
_MANY = 1e7


def _pseudo_inverse(matrix: Matrix, flat: float) -> Matrix:
    lengths = np.sqrt(abs(matrix.diagonal())) + 1e-150
    return np.asarray(np.linalg.pinv(matrix / lengths / lengths[:, None], flat, True) / lengths / lengths[:, None])


class Freedom:
    """Its parameters are the entries of the covariance in the scale of `roots`, and then any variance of the rows."""

    def __init__(self, marginal: Marginal, regressors: Matrix, roots: Roots, root: Matrix, n: float | None) -> None:
        """`regressors` are combinations of the marginal's columns. `n` is None if the rows' variance is known."""
        self._marginal, self._regressors, self._roots = marginal, regressors, roots.around(root, _FLOOR)
        identity = self._roots.start
        gram, self._inverse, self._slopes, total = self._derivatives(identity)
        moved = np.array([self._derivatives(identity + step)[3] for step in _STEP / 2 * np.eye(identity.size)])
        information = (total - moved) / (2 * _STEP)
        information = (information + information.T) / 2
        if n is not None:  # scaling the effects' covariance and the rows' variance together only scales V
            self._slopes = np.append(self._slopes, [-gram - np.tensordot(identity, self._slopes, 1)], axis=0)
            crosses = total / 2 - information @ identity
            corner = (n - len(gram) - identity @ total) / 2 - identity @ crosses
            information = np.block([[information, crosses[:, None]], [crosses, corner]])
        self._covariance = _pseudo_inverse(information, _FLAT)

    def _derivatives(self, parameters: Vector) -> tuple[Matrix, Matrix, Cube, Vector]:
        """X'V^-1 X, its inverse, its derivatives, and those of log |V| + log |X'V^-1 X|."""
        roots, root = self._roots, self._roots.root(parameters)
        products, to_variances = self._marginal.at(root), roots.scale.T @ inverse_transpose(root) / 2
        coordinates = self._regressors @ products.lower
        gram, regressors = coordinates @ coordinates.T, coordinates @ products.whitening
        slopes = (
            regressors @ roots.gradient(np.einsum("abcd,eb->aecd", products.gram_slopes, to_variances)) @ regressors.T
        )
        slopes, inverse = (slopes + slopes.transpose(0, 2, 1)) / 2, _pseudo_inverse(gram, 1e-14)
        of_determinant = roots.gradient(products.log_determinant_slopes @ to_variances.T)
        return gram, inverse, slopes, of_determinant + (slopes * inverse).sum(axis=(1, 2))

    def _relative_slopes(self, gradients: Matrix) -> Matrix:
        """Of the log of each function's variance, in the parameters."""
        gradients = gradients / np.hypot.reduce(gradients, axis=1, keepdims=True, initial=1e-300)
        images = gradients @ self._inverse
        return np.asarray(-(images @ self._slopes * images).sum(axis=2).T / (images * gradients).sum(axis=1)[:, None])

    def satterthwaite(self, gradients: Matrix) -> Vector:
        """For functions with those gradients in the regressors' coefficients, one to a row."""
        slopes = self._relative_slopes(gradients)
        df = 2 / (slopes @ self._covariance * slopes).sum(axis=1)
        return np.asarray(np.where((df > 0) & (df < _MANY), df.clip(1), np.inf))

    def for_maximum_likelihood(self, gradients: Matrix) -> Vector:
        """Fewer, since maximum likelihood underestimates the variances: by about one scoring step towards REML.

        The plain errors then give the 95% intervals that the corrected errors would with Satterthwaite's.
        """
        bias = self._covariance @ (self._slopes * self._inverse).sum(axis=(1, 2)) / -2
        df, widening = self.satterthwaite(gradients), np.sqrt(1 + (self._relative_slopes(gradients) @ bias).clip(0))
        matched = special.stdtridf(_QUANTILE, special.stdtrit(df, _QUANTILE) * widening)
        return np.asarray(np.where(df < _MANY, matched.clip(1, df), np.inf))
