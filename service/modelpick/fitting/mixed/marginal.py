"""Generalised least squares under V = I + ZRR'Z', from summaries of the rows that are made once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import reserve_cells, scratch
from modelpick.fitting.mixed.cells import Cells
from modelpick.fitting.mixed.cholesky import BlockedCholesky
from modelpick.fitting.mixed.layout import Grouping, Layout, cross, representatives
from modelpick.fitting.mixed.sparse_kernels import sum_by_effect
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.lazy import lazy
from modelpick.numerics.factorise import inverse_of_lower

_REMEMBERED_CELLS = 1_000_000
_CANCELLED = 1e-5  # of a column's sum of squares


class Products(NamedTuple):
    """Derivatives are in the entries of R, along the first two axes."""

    log_determinant: float
    """Of V."""
    log_determinant_slopes: Matrix
    lower: Matrix
    """L, where LL' = C'V^-1 C for the columns C."""
    whitening: Matrix
    """From the lines of `gram_slopes` to L^-1 C."""
    gram_slopes: Matrix
    """Of the products of C or, where those would cancel, of L^-1 C. To be made symmetric in the last two axes."""


class Solution(NamedTuple):
    factor: BlockedCholesky
    modes: Matrix
    """Of the spherical effects, for each column as the response."""
    residuals: Matrix
    """V^-1 C in the summary rows."""


def inverse_transpose(root: Matrix) -> Matrix:
    _, _, inverse, singular = lapack.dgesv(root.T, np.eye(len(root)))
    return np.asarray(inverse * np.nan if singular else inverse)


def _gram_slopes(turned: Matrix, to_root: Matrix, squares: Matrix) -> Matrix:
    """Z'V^-1 C is R^-T times the modes, which unlike its definition loses nothing when the effects are wide."""
    size = len(turned)
    in_turned = -2 * inverse_transpose(turned) @ squares.reshape(size, -1)
    return (to_root.T @ in_turned.reshape(size, size, -1)).reshape(squares.shape)


def lower_factor(lines: Matrix) -> Matrix:
    """The Cholesky factor of their products, by QR. It overwrites them."""
    lower = np.tril(lapack.dgeqrf(lines.T, overwrite_a=1)[0][: len(lines)].T)
    return np.asarray(lower * np.copysign(1.0, lower.diagonal()))


class Marginal:
    """A cell is a set of rows with the same level in every grouping. A rotation of its rows leaves Z in no more
    summary rows than Z has columns. In the others V is the identity, so only their products are needed."""

    def __init__(self, groupings: Sequence[Grouping], z: Matrix, columns: Matrix, weights: Vector) -> None:
        width, size = len(z), len(z) + len(columns)
        self.cells, count = cross(*(grouping.codes for grouping in groupings))
        reserve_cells(
            4 * width * weights.size + 8 * size * width * count + 3 * (size * width) ** 2, "the groups' summaries"
        )
        self._cells, self._rows = Cells(self.cells, count, z, weights), columns
        kept = self._cells.spanned
        self.z, self.columns = (
            own.reshape(len(own), kept.size).compress(kept.ravel(), axis=1)
            for own in (self._cells.z_coordinates, self._cells.coordinates(columns))
        )
        whole = (regressors := Regressors.of(columns)).products(regressors, weights, 0)
        self._within_gram, self._least_pivots = whole - self.columns @ self.columns.T, _CANCELLED * whole.diagonal()
        rows = representatives(self.cells, count)[kept.nonzero()[1]]
        self.layout, self._ones = Layout([grouping.take(rows) for grouping in groupings]), np.ones(rows.size)
        self._remembered: dict[bytes, Products] = {}

    @lazy
    def row_units(self) -> Indices:
        return self.layout.row_units[self.cells]

    def turned(self, root: Matrix) -> tuple[Matrix, Matrix]:
        """A root with orthogonal columns, so that a wide one cannot drown a narrow one, and the turn back to `root`."""
        to_root = np.eye(len(root))
        for own, _ in self.layout.spans:
            if own.stop - own.start > 1:
                to_root[own, own] = lapack.dgesvd(root[own, own])[2]
        return root @ to_root.T, to_root

    def solve(self, root: Matrix, columns: Matrix) -> Solution:
        layout, z = self.layout, root.T @ self.z
        factor = BlockedCholesky(layout, z, self._ones)
        modes = factor.solve(layout.sums(z, columns))
        residuals = layout.spread(z, modes)
        return Solution(factor, modes, np.subtract(columns, residuals, out=residuals))

    @lazy
    def _within(self) -> Matrix:
        """Lines with the products of the columns' residuals in the cells. None is quite a sum of the others."""
        with scratch():
            reserve_cells(3 * self._rows.size, "the residuals within groups")
            residuals = self._cells.residuals(self._rows) * np.sqrt(self._cells.weights)
            return np.hstack([lower_factor(residuals), np.diag(1e-16 * np.sqrt(self._least_pivots) + 1e-150)])

    def _factored(self, modes: Matrix, residuals: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """`lower`, `whitening`, and the `level_products` that `gram_slopes` is made from."""
        squares = self.layout.level_products(modes)
        lower, failed = lapack.dpotrf(self._within_gram + residuals @ residuals.T + squares.trace(), lower=1)
        if not failed and (lower.diagonal() ** 2 > self._least_pivots).all():
            return lower, inverse_of_lower(lower), squares
        # Very wide effects leave so little of the columns that their products lose it to rounding.
        lower = lower_factor(np.hstack([self._within, residuals, modes]))
        return lower, np.eye(len(lower)), self.layout.level_products(inverse_of_lower(lower) @ modes)

    def at(self, root: Matrix) -> Products:
        """The latest are kept: REML starts where maximum likelihood ends, and a search's models start alike."""
        if (known := self._remembered.get(key := root.tobytes())) is not None:
            return known
        turned, to_root = self.turned(root)
        factor, modes, residuals = self.solve(turned, self.columns)
        lower, whitening, squares = self._factored(modes, residuals)
        slopes = _gram_slopes(turned, to_root, squares)
        products = Products(
            factor.log_determinant, 2 * self.z @ factor.solved_rows.T @ to_root, lower, whitening, slopes
        )
        if len(self._remembered) * (slopes.size + 1000) > _REMEMBERED_CELLS:
            self._remembered = {}
        self._remembered[key] = products
        return products

    def by_unit(self, root: Matrix, combinations: Matrix) -> tuple[Vector, Matrix, Matrix, Matrix]:
        """The fields of `Products` for each unit, along a last axis. With C those combinations of the columns and r
        the last of them, the last two are C'V^-1 r and the derivatives of r'V^-1 r."""
        layout, width, count = self.layout, len(root), self.layout.unit_count
        reserve_cells((4 * width**2 + 3 * len(combinations)) * count, "the groups' scores")
        turned, to_root = self.turned(root)
        factor, modes, residuals = self.solve(turned, combinations @ self.columns)
        within = self._cells.residuals(combinations[-1:] @ self._rows)
        weighted, units = within * self._cells.weights, layout.row_units[None]
        gram = combinations @ sum_by_effect(weighted, self.row_units[None], self._rows, count)
        gram[-1] = sum_by_effect(weighted, self.row_units[None], within, count)
        gram += sum_by_effect(residuals[-1:], units, residuals, count)
        gram += sum_by_effect(modes[-1:], layout.effect_units[None], modes, count)
        of_determinants = [to_root.T @ sum_by_effect(z[None], units, 2 * factor.solved_rows, count) for z in self.z]
        of_squares = _gram_slopes(turned, to_root, layout.unit_products(modes[-1]))
        return factor.unit_log_determinants(), np.array(of_determinants), gram, of_squares
