"""The values that linear predictors can take, and how those of two models lie to each other."""

from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix, Vector

_OUTSIDE_SPAN = 1e-7  # the share of a unit vector that may lie outside a span by rounding
_PROBE_ROWS = 2000
_SAME_CELL = 1e-9  # two values of a predictor


def _inside(vectors: Matrix, basis: Matrix, weights: Vector, sizes: Vector | float = 1.0) -> bool:
    """Whether vectors of the given root mean square lie in an orthonormal basis's span."""
    loadings = (vectors * weights) @ basis.T / weights.sum()
    for rows in (slice(_PROBE_ROWS), slice(None)):  # the first rows mostly settle it
        residuals = vectors[:, rows] - loadings @ basis[:, rows]
        if (np.einsum("ij,ij->i", residuals, residuals) > (_OUTSIDE_SPAN * sizes) ** 2 * weights.sum()).any():
            return False
    return True


@dataclass(frozen=True)
class Flat:
    """The values that a linear predictor can take: an offset plus a span."""

    basis: Matrix
    offset: Vector

    def holds(self, other: "Flat", weights: Vector) -> bool:
        if len(other.basis) > len(self.basis):
            return False
        # A generic combination lies in a span only if every vector does.
        mixed = np.random.default_rng(0).uniform(1, 2, len(other.basis)) @ other.basis
        return _inside(mixed[None], self.basis, weights, 1.0 + len(other.basis) ** 0.5) and self._reaches(
            other, weights
        )

    def _reaches(self, other: "Flat", weights: Vector) -> bool:
        shift = other.offset - self.offset
        return not shift.any() or _inside(shift[None], self.basis, weights, float(abs(shift).max()))

    def meets(self, other: "Flat", weights: Vector) -> bool:
        if np.array_equal(self.offset, other.offset):
            return True
        return Flat(span_of_both(self.basis, other.basis, weights), self.offset)._reaches(other, weights)

    def fits_any_function_of(self, flats: list["Flat"], weights: Vector) -> bool:
        """Whether it is saturated in the cells that those predictors distinguish, so that no link constrains it."""
        random = np.random.default_rng(0)
        labels = sum((random.normal(size=len(flat.basis)) @ flat.basis + flat.offset for flat in flats), 0 * weights)
        for rows in (slice(_PROBE_ROWS), slice(None)):
            ordered = np.sort(labels[rows])
            edges = ordered[1:][np.diff(ordered) > _SAME_CELL]
            if edges.size >= len(self.basis):
                return False
        arbitrary = random.normal(size=edges.size + 1)[np.searchsorted(edges, labels + _SAME_CELL / 10)]
        return _inside(arbitrary[None], self.basis, weights) and self._reaches(Flat(self.basis, 0 * weights), weights)


def _outside_parts(basis: Matrix, other: Matrix, weights: Vector) -> tuple[Matrix, Vector, Matrix]:
    """Rotations of `other`, the squared sines of their angles with `basis`, and what lies outside it."""
    outside = other - ((other * weights) @ basis.T / weights.sum()) @ basis
    sines, rotations = np.linalg.eigh((outside * weights) @ outside.T / weights.sum())
    return rotations.T, sines, outside


def span_of_both(basis: Matrix, other: Matrix, weights: Vector) -> Matrix:
    rotations, sines, outside = _outside_parts(basis, other, weights)
    new = sines > _OUTSIDE_SPAN**2
    return np.vstack([basis, rotations[new] @ outside / np.sqrt(sines[new, None])])


def shared_span(basis: Matrix, other: Matrix, weights: Vector) -> Matrix:
    rotations, sines, _ = _outside_parts(basis, other, weights)
    shared: Matrix = rotations[sines <= _OUTSIDE_SPAN**2] @ other
    return shared
