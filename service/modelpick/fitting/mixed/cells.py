"""Weighted least squares on the random effects' design, within each of many cells of rows."""

import numpy as np

from modelpick.arrays import Cube, Indices, Matrix, Vector
from modelpick.budget import checkpoint
from modelpick.fitting.mixed.sparse_kernels import spread_to_rows, sum_by_effect

_ALIASED = 1e-22  # of a column's sum of squares in a cell
_LITTLE = 1e-6  # of a sum of squares


class Cells:
    """Each column of the design gives every cell one direction, by Gram-Schmidt. An aliased one counts as 0."""

    def __init__(self, codes: Indices, count: int, z: Matrix, weights: Vector) -> None:
        self._codes, self._count, self.weights = codes[None], count, weights
        self._directions: list[tuple[Matrix, Matrix, Vector]] = []
        """For each: its rows, those times the weights, and 1 over its length in each cell."""
        self.z_coordinates = np.zeros((len(z), len(z), count))
        """By column, direction and cell."""
        for j, coordinates in enumerate(self.z_coordinates):
            column = self.residuals(z[j : j + 1], coordinates[None])
            weighted = column * weights
            (squares,) = sum_by_effect(weighted, self._codes, column, count)
            coordinates[j] = np.sqrt(squares) * (squares > _ALIASED * np.square(coordinates).sum(axis=0) + 1e-290)
            self._directions.append((column, weighted, (coordinates[j] > 0) / (coordinates[j] + 1e-290)))
        self.spanned = np.einsum("aag->ag", self.z_coordinates) > 0
        self.spanned[0] = True  # so that the first summary rows are the cells

    def _along(self, direction: int, lines: Matrix) -> Matrix:
        checkpoint()
        _, weighted, scales = self._directions[direction]
        return sum_by_effect(weighted, self._codes, lines, self._count) * scales

    def coordinates(self, lines: Matrix) -> Cube:
        """By line, direction and cell."""
        return np.stack([self._along(direction, lines) for direction in range(len(self._directions))], axis=1)

    def residuals(self, lines: Matrix, coordinates: Cube | None = None) -> Matrix:
        """What is taken out is added to `coordinates`. If little is left, a second pass removes the rounding."""
        whole = np.vdot(lines, lines)
        for _ in range(2):
            for direction, (column, _, scales) in enumerate(self._directions):
                along = self._along(direction, lines)
                fitted = spread_to_rows(column, self._codes, along * scales)
                lines = np.subtract(lines, fitted, out=fitted)
                if coordinates is not None:
                    coordinates[:, direction] += along
            if np.vdot(lines, lines) > _LITTLE * whole:
                break
        return lines
