"""What Vuong's tests read: two models' row log-likelihoods and, if known, their derivatives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.errors import Refusal
from modelpick.lazy import lazy
from modelpick.numerics.factorise import RowValues, weighted_products
from modelpick.results import Notice

_FEW_CLUSTERS = 30


class Rows:
    """How the rows count: their frequency weights, and the clusters within which they may be dependent."""

    def __init__(self, weights: Vector, clusters: Sequence[Vector] = ()) -> None:
        self.weights, self.n = weights, float(weights.sum())
        if self.n < 2:
            raise Refusal("Comparing models takes at least two observations.")
        codes = [np.unique(labels, return_inverse=True)[1] for labels in clusters]
        self.clusters = min((int(code.max()) + 1 for code in codes), default=None)
        """The number of clusters; of two kinds, the smaller."""
        if self.clusters == 1:
            raise Refusal("All rows are in one cluster, so the variance cannot be estimated.", "clusters")
        self._groupings: list[tuple[Indices, int]] = [(code, 1) for code in codes]
        if len(codes) == 2:
            cells = np.unique(codes[0] * (codes[1].max() + 1) + codes[1], return_inverse=True)[1]
            self._groupings.append((cells, -1))
        self.warnings = []
        if self.clusters and self.clusters < _FEW_CLUSTERS:
            detail = f"With only {self.clusters} clusters the tests may not hold their level; that takes about 30."
            self.warnings.append(Notice("few_clusters", detail))

    @property
    def units(self) -> float:
        """The number of independent observations."""
        return self.clusters or self.n

    def products(self, values: Matrix, clustered: bool = True) -> Matrix:
        """The sum over independent units of v v', for variables that are the rows of `values`."""
        return self.products_by_block(lambda rows: values[:, rows], clustered)

    def products_by_block(self, values_at: RowValues, clustered: bool = True) -> Matrix:
        if not (clustered and self._groupings):
            return weighted_products(values_at, self.weights)
        values = values_at(slice(None))
        parts = []
        for codes, sign in self._groupings:
            sums = np.array([np.bincount(codes, variable * self.weights) for variable in values]).reshape(
                len(values), codes.max() + 1
            )
            parts.append(sign * (sums @ sums.T))
        return parts[0] if len(parts) == 1 else self._two_way(parts)

    def _two_way(self, parts: list[Matrix]) -> Matrix:
        """V1 + V2 - V12 can have negative variances in a small sample."""
        total: Matrix = parts[0] + parts[1] + parts[2]
        if len(total) == 1 and total[0, 0] <= 0:
            detail = "The two-way variance was not positive, so the larger one-way variance stands in for it."
            self.warnings.append(Notice("two_way_variance", detail))
            return np.maximum(parts[0], parts[1])
        return total

    def spread(self, values: Vector, clustered: bool = True) -> float:
        """The variance of the weighted sum."""
        centred = values - self.weights @ values / self.n
        return float(self.products(centred[None], clustered)[0, 0])

    def effective_units(self, values: Vector) -> float:
        """How many equal contributions to `spread` its unequal ones are worth."""
        centred = values - self.weights @ values / self.n
        if not self._groupings:
            squares = (centred / abs(centred).max()) ** 2
            return float((self.weights @ squares) ** 2 / (self.weights @ squares**2))
        sums = (np.bincount(codes, centred * self.weights) for codes, sign in self._groupings if sign > 0)
        return min(float(np.sum(total**2) ** 2 / np.sum(total**4)) for total in sums if total.any())


def square_root(products: Matrix) -> Matrix:
    """The symmetric root, with negative variances taken as zero (Cameron, Gelbach and Miller)."""
    variances, directions = np.linalg.eigh(products)
    root: Matrix = (directions * np.sqrt(np.maximum(variances, 0))) @ directions.T
    return root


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
