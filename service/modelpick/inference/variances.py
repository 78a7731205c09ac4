"""Each row's error variance, for sums over so many parameters that HC2's small biases would add up.

A residual shows a mixture of its own row's variance and those of the rows that it is compared with. Dividing its square
by 1 - h is right only if these are alike, so a fitted variance function corrects for the mixture.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import reserve_cells, scratch
from modelpick.data.dependence import runs_of
from modelpick.inference.working import FULL_LEVERAGE, WorkingRegression
from modelpick.lazy import lazy
from modelpick.numerics.eigenvalues import semidefinite_root

_FITTED_EXACTLY = 1e-6  # of the mean working weight, as in a firm whose counts are all 0
# Sums of squared leverages, which are what the residuals borrow from other rows: a row's worth in all, or far less
# where weights can make those rows' variances differ many times over.
_CROWDED, _CROWDED_WEIGHTED = 1.0, 0.01
_POWERS_OF_WEIGHTS = 1, 2, -1


def shrinkage(leverages: Vector) -> tuple[Vector, Vector]:
    """The weight h^8 on a fallback estimate of a variance, and the factor (1 - h^8)/(1 - h) on the squared residual.

    That is HC2 or CR2 at ordinary leverage. As h nears 1 and the residual vanishes, the fallback takes over.
    """
    squares = leverages * leverages
    fourths = squares * squares
    return fourths * fourths, (1 + leverages) * (1 + squares) * (1 + fourths) * (leverages < FULL_LEVERAGE)


def _fit_shapes(shown: Matrix, free: Vector, squares: Vector, repeats: Vector) -> tuple[Vector, Vector]:
    """The multiples of each shape, none negative, that fit the squared residuals, and their weights' roots."""
    parts = np.ones(len(shown))
    for _ in range(2):  # the second time, with the weights that the first gives
        scales = np.sqrt(repeats) / (parts @ shown)
        if not (parts := nnls((shown * (free * scales)).T, squares * scales)[0]).any():
            break
    return parts, scales


class VarianceFunction(NamedTuple):
    variances: Vector
    corrections: Vector
    """Each row's own variance over the mixture that its residual shows."""
    influences: Vector
    """Of each observation, through these estimates, on the sum of the corrected terms of the trace."""


class AdjustedRows(NamedTuple):
    """An error's variance is estimated by `residuals` squared plus `fallback`."""

    fallback_weights: Vector
    factors: Vector
    """On the squared residuals."""
    residuals: Vector
    fallback: Vector
    """The part that comes from the model, since the residual cannot show it."""


class RowVariances:
    def __init__(self, regression: WorkingRegression) -> None:
        self.regression, weighting = regression, regression.rows.weighting
        self._weighted = bool(weighting.kind != "weights" and np.ptp(weighting.values) > 0)

    @lazy
    def _crowded(self) -> bool:
        borrowed = self.regression.rows.repeats @ self.regression.leverages**2
        return bool(borrowed > (_CROWDED_WEIGHTED if self._weighted else _CROWDED))

    @lazy
    def function(self) -> VarianceFunction | None:
        return self._fit_function() if self._crowded else None

    def mixing_root(self, values: Vector) -> Matrix:
        """It maps a row of the weighted columns to a vector whose square is sum(H_ij^2 values_j)."""
        whitened = self.regression.whitened
        root = semidefinite_root(whitened.products(whitened, self.regression.row_weights * values, 0))
        return whitened.unmixed(root.T)

    def mean_of_others(self, values: Vector) -> Vector:
        """For each observation, over the others in its fitted value, by their squared entries in the hat matrix."""
        if not self._crowded:
            return values  # the leverages leave it no effect
        regression, h = self.regression, self.regression.column_leverages
        sums = regression.regressors.plain.mixed(self.mixing_root(values)).leverages(regression.metric)
        sums, total = sums - h * h * values, h * (1 - h)
        for codes, shares, leverages in regression.factors:
            sums += leverages * (np.bincount(codes, regression.rows.repeats * shares * values)[codes] - shares * values)
            total += leverages * (1 - shares)
        means = np.divide(sums, total, out=values.copy(), where=total > 1 - FULL_LEVERAGE)
        return np.asarray(means.clip(values.min(), values.max()))

    def _shapes(self) -> list[Vector]:
        """What the variance may grow with: the working weight, as for overdispersed counts, and powers of any weights.

        Where the weights are even, it may grow with the leverage. Otherwise residuals can hardly tell the two apart.
        """
        regression, repeats = self.regression, self.regression.rows.repeats
        shape, h = regression.metric, regression.leverages
        if shape.min() > FULL_LEVERAGE * shape.max():  # a row with a parameter of its own then counts as a usual one
            seen = h < FULL_LEVERAGE
            shape = np.where(seen, h, (repeats * seen) @ h / max(float(repeats @ seen), 1))
        weights = regression.rows.weighting.values / regression.rows.weighting.values.max()
        shapes = [shape] * (not regression.predictor.binary)
        shapes += [weights.clip(1e-100) ** power for power in _POWERS_OF_WEIGHTS if self._weighted]
        return [one / np.average(one, weights=repeats) for one in shapes if one.min() < FULL_LEVERAGE * one.max()]

    def _fit_function(self) -> VarianceFunction | None:
        """A constant plus multiples of the shapes, none negative, fitted to the squared residuals."""
        regression, repeats, h = self.regression, self.regression.rows.repeats, self.regression.leverages
        with scratch():
            reserve_cells((16 + 7 * (1 + 3 * self._weighted)) * h.size, "the rows' variances")
            if not (found := self._shapes()):
                return None
            shapes, squares = np.array([np.ones(h.size), *found]), regression.residuals() ** 2
            shown = np.array([shapes[0], *((1 - h) * shape + h * self.mean_of_others(shape) for shape in found)])
            free = regression.residual_shares * (regression.weights > _FITTED_EXACTLY * regression.weights.mean())
            parts, scales = _fit_shapes(shown, free, squares, repeats)
            if not parts.any():
                return None
            variances, mixtures, used = parts @ shapes, parts @ shown, parts > 0
            corrections, columns = variances / mixtures, shown[used] * (free * scales)
            terms = h * shrinkage(1 - regression.residual_shares)[1] * squares
            slopes = (shapes[used] - corrections * shown[used]) @ (repeats * terms / mixtures)
            influences = np.linalg.lstsq(columns @ columns.T, slopes)[0] @ columns * (squares * scales / repeats)
            return VarianceFunction(variances, corrections, influences)

    def of_cells(self, cells: Indices, levels: Indices, leverages: Vector, squares: Vector) -> tuple[Vector, Vector]:
        """The same for the cells in which clusters meet absorbed levels, from the `squares` of their means' residuals.

        Returns each mean's variance over the mixture that it shows, and over what independent rows would give. Every
        shape has a part for the rows alone, which also shows within cells, and a part that a cell's rows share.
        """
        regression, h, ones = self.regression, leverages * (leverages < FULL_LEVERAGE), np.ones(levels.size)
        if h @ h <= _CROWDED_WEIGHTED:
            return ones, ones
        weights, repeats = regression.row_weights, regression.rows.repeats
        sizes, counts = np.bincount(cells, weights), np.bincount(cells, repeats)
        of_rows, *found = (np.bincount(cells, weights * one) / sizes for one in (self._fitted(), *self._shapes()))
        alone = np.array([ones, *found])
        shapes, rest = np.vstack([alone, alone * counts]), np.bincount(levels, sizes)[levels] - sizes
        others = np.array([np.bincount(levels, sizes * shape)[levels] - sizes * shape for shape in shapes])
        others = np.divide(others, rest, out=shapes.copy(), where=rest > (1 - FULL_LEVERAGE) * sizes)
        shown, seen = (1 - h) * shapes + h * others, sizes > _FITTED_EXACTLY * sizes.mean()
        within = (np.bincount(cells, repeats * regression.residuals() ** 2) - squares).clip(0) / (counts - 1).clip(1)
        parts = _fit_shapes(
            np.hstack([shown, np.vstack([alone, _FITTED_EXACTLY * alone])]),  # not 0, since the fit divides by it
            np.append((1 - leverages) * seen, seen),
            np.append(squares, within),
            np.append(ones, counts - 1),
        )[0]
        if not parts.any():
            return ones, ones
        return parts @ shapes / (parts @ shown), np.where(h, parts @ shapes / of_rows, 1).clip(1)

    def _fitted(self, rows: slice | Indices = slice(None)) -> Vector:
        """By the variance function, or else by the model."""
        if self.function:
            return self.function.variances[rows]
        return self.regression.dispersion * self.regression.rows.scales[rows]

    def adjusted(self, rows: slice | Indices) -> AdjustedRows:
        regression = self.regression
        weights, factors = shrinkage(1 - regression.residual_shares[rows])
        corrected = factors * self.function.corrections[rows] if self.function else factors
        fallback = weights * self._fitted(rows) * regression.predictor.curvatures[rows].clip(0)
        fallback /= regression.weights[rows]
        return AdjustedRows(weights, factors, regression.residuals(rows) * np.sqrt(corrected), fallback)

    @lazy
    def _terms(self) -> tuple[Vector, float]:
        """Each observation's term of the trace, and the fallback's part of their sum."""
        terms, fallback = self.regression.leverages.copy(), 0.0
        for run in runs_of(terms.size, WorkingRegression.CELLS):
            adjusted = self.adjusted(run)
            fallback += float(self.regression.rows.repeats[run] @ (terms[run] * adjusted.fallback))
            terms[run] *= adjusted.residuals**2 + adjusted.fallback
        return terms, fallback

    @property
    def terms(self) -> Vector:
        return self._terms[0]

    @property
    def trace(self) -> float:
        """Twice the optimism of these coefficients, if the rows are independent."""
        return float(self.regression.rows.repeats @ self.terms)

    @property
    def influences(self) -> Vector:
        """Of each observation on `trace`, beside its own term: by the variance function and the pooled variance."""
        regression, squares = self.regression, self.regression.residuals() ** 2
        shares = squares / max(float(regression.rows.repeats @ squares), 1e-300)
        pooled = self._terms[1] * (shares - regression.residual_shares / regression.residual_df)
        return np.asarray(pooled + (self.function.influences if self.function else 0.0))
