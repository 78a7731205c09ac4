"""What Vuong's tests read: two models' row log-likelihoods and, if known, their derivatives."""

import math
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Vector
from modelpick.data.dependence import Rows, square_root
from modelpick.lazy import lazy
from modelpick.numerics.factorise import RowValues

__all__ = ["Contender", "Evidence", "Rows"]


@dataclass(frozen=True)
class Contender:
    name: str
    log_likelihoods: Vector
    n_parameters: int | None
    whitened_scores: RowValues | None = None
    """One row per parameter, in parameters for which the Hessian is minus the identity."""
    r2: float | None = None


@dataclass(frozen=True)
class Evidence:
    """Positive values favour `a`."""

    a: Contender
    b: Contender
    rows: Rows

    @lazy
    def differences(self) -> Vector:
        return self.a.log_likelihoods - self.b.log_likelihoods

    @lazy
    def lr(self) -> float:
        return float(self.rows.weights @ self.differences)

    @lazy
    def variance(self) -> float:
        """n omega^2."""
        return self.rows.spread(self.differences)

    @lazy
    def unclustered_variance(self) -> float:
        return self.rows.spread(self.differences, clustered=False) if self.rows.clusters else self.variance

    @property
    def design_effect(self) -> float:
        """How much clustering inflates the variance."""
        return max(1.0, self.variance / self.unclustered_variance)

    @property
    def coincide(self) -> bool:
        """Whether the fits differ by no more than a fitter's tolerance."""
        return self.unclustered_variance + self.lr**2 / self.rows.n < 1e-8 * max(1.0, math.sqrt(self.rows.n / 1000))

    @property
    def extra_parameters(self) -> int | None:
        a, b = self.a.n_parameters, self.b.n_parameters
        return None if a is None or b is None else a - b

    @property
    def small_sample_correction(self) -> tuple[float, float]:
        """A factor for a squared statistic, and the degrees of freedom of its variance."""
        rows = self.rows
        residual_df = max(rows.n - max(self.a.n_parameters or 0, self.b.n_parameters or 0), 1)
        factor = residual_df / rows.n * (1 - 1 / rows.clusters if rows.clusters else 1)
        return factor, min(residual_df, rows.units - 1)

    @lazy
    def eigenvalues(self) -> Vector | None:
        """Of Theorem 1's W, ascending: those of S'S blockdiag(I_a^-1, -I_b^-1), in a symmetric form."""
        a, b = self.a, self.b
        first, second = a.whitened_scores, b.whitened_scores
        if first is None or second is None:
            return None
        split = len(first(slice(0)))
        root = square_root(self.rows.products_by_block(lambda rows: np.vstack([first(rows), second(rows)])))
        eigenvalues = np.linalg.eigvalsh(root[:split].T @ root[:split] - root[split:].T @ root[split:])
        # A parameter on its boundary has no score, and so an eigenvalue of 0.
        silent = (a.n_parameters or 0) + (b.n_parameters or 0) - eigenvalues.size
        return np.sort(np.append(eigenvalues, np.zeros(max(silent, 0))))
