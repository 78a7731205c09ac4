"""The random effects' covariance as a function of unconstrained parameters, in which singular is an ordinary point.

The covariance is RR' with R = BS. The scale B is fixed near the answer, and S is symmetric with the parameters as its
entries. Unlike a Cholesky factor, a symmetric root has no order of columns, and no ridge where a leading variance is 0.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from modelpick.arrays import Cube, Matrix, Vector
from modelpick.lazy import lazy

_SCALE_FLOOR = 0.1  # of the sampling variance of one level's effect; a start needs some distance from 0
_ZERO = 1e-6  # of the same: a smaller variance is on the boundary
WIDEST = 100.0  # a standard deviation on the scale of a log or a logit, at which a climb is stopped
_FAR = 5.0  # a further start is this many times as wide or as narrow


def symmetric_power(matrix: Matrix, exponent: float) -> Matrix:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, 1e-200) ** exponent @ vectors.T)


@lru_cache(64)
def _entries(blocks: tuple[tuple[int, int], ...], width: int) -> tuple[Cube, Vector]:
    """For each parameter: where it stands in S, and whether that is on the diagonal."""
    pairs = [(a, b) for start, stop in blocks for a in range(start, stop) for b in range(start, a + 1)]
    entries = np.zeros((len(pairs), width, width))
    for entry, (a, b) in zip(entries, pairs, strict=True):
        entry[a, b] = entry[b, a] = 1.0
    return entries, entries.trace(axis1=1, axis2=2)


@dataclass(frozen=True)
class Roots:
    blocks: Sequence[slice]
    """The sets of columns whose effects are correlated."""
    sampling_variances: Vector
    """For each column, about the variance with which the data of one level estimate its effect."""
    scale: Matrix

    @property
    def entries(self) -> Cube:
        """For each parameter, the derivative of S."""
        return self._structure[0]

    @lazy
    def _structure(self) -> tuple[Cube, Vector]:
        return _entries(tuple((block.start, block.stop) for block in self.blocks), len(self.scale))

    @lazy
    def derivatives(self) -> Cube:
        """For each parameter, the derivative of R."""
        return self.scale @ self.entries

    @lazy
    def _flat(self) -> Matrix:
        return self.derivatives.reshape(len(self.derivatives), -1)

    @property
    def size(self) -> int:
        return len(self.entries)

    @property
    def uncorrelated(self) -> bool:
        return len(self.blocks) == len(self.scale)

    def root(self, parameters: Vector) -> Matrix:
        return (parameters @ self._flat).reshape(self.scale.shape)

    def gradient(self, in_root: Matrix) -> Vector:
        """From derivatives in the entries of R, along the first two axes, to those in the parameters."""
        return (self._flat @ in_root.reshape(self.scale.size, -1)).reshape(self.size, *in_root.shape[2:])

    @property
    def start(self) -> Vector:
        """The parameters at which R is the scale."""
        return self._structure[1]

    def around(self, root: Matrix, floor: float = _SCALE_FLOOR) -> "Roots":
        """With its scale at that root, but no variance below `floor` times the sampling variance."""
        scale, least = np.zeros_like(root), floor * self.sampling_variances
        if self.uncorrelated:
            return replace(self, scale=np.diag(np.sqrt(np.maximum(np.square(root).sum(axis=1), least))))
        for own in self.blocks:
            axes, deviations, _ = np.linalg.svd(root[own, own])
            scale[own, own] = (axes * np.maximum(deviations, np.sqrt(least[own])))[:, ::-1]
        return replace(self, scale=scale)

    def improved(self, squares: Matrix, freedoms: Matrix) -> "Roots":
        """One fixed-point step from the scale: the modes' sums of squares over their effective degrees of freedom."""
        if self.uncorrelated:
            return self.around(self.scale * np.sqrt(abs(squares.diagonal()) / (abs(freedoms.diagonal()) + 1e-200)))
        root = np.zeros_like(self.scale)
        for own in self.blocks:
            root[own, own] = (
                self.scale[own, own]
                @ symmetric_power(freedoms[own, own], -0.5)
                @ symmetric_power(squares[own, own], 0.5)
            )
        return self.around(root)

    def within_blocks(self, matrix: Matrix) -> Matrix:
        return np.asarray(matrix * self.entries.sum(axis=0))

    def distance(self, other: "Roots") -> float:
        """The greatest log ratio of the two scales' standard deviations, in any direction."""
        if self.uncorrelated:
            return float(abs(np.log(other.scale.diagonal() / self.scale.diagonal())).max())
        return float(abs(np.log(np.linalg.svd(np.linalg.solve(self.scale, other.scale), compute_uv=False))).max())

    def outgrown(self, theta: Vector) -> bool:
        """Whether the parameters, which end theta, are so far beyond the scale that a new one is needed."""
        return bool(abs(theta[-self.size :]).max() > _FAR)

    def narrowest(self, parameters: Vector) -> float:
        """The least eigenvalue of S, in size."""
        if self.uncorrelated:
            return float(abs(parameters).min())
        return float(abs(np.linalg.eigvalsh(np.tensordot(parameters, self.entries, 1))).min())

    def rounded(self, parameters: Vector) -> tuple[Matrix, bool]:
        """The root with negligible variances as exact zeros, and whether there were any."""
        root, singular = self.root(parameters), False
        if self.uncorrelated:
            kept = root.diagonal() ** 2 >= _ZERO * self.sampling_variances
            return root * kept, not kept.all()
        for own in self.blocks:
            axes, deviations, _ = np.linalg.svd(root[own, own])
            zero = deviations**2 < _ZERO * self.sampling_variances[own]
            root[own, own], singular = axes * np.where(zero, 0.0, deviations), singular or bool(zero.any())
        return root, singular

    def further_starts(self) -> Iterator["Roots"]:
        """Other peaks have much wider effects, or give one direction's variance to another or to the rows."""
        size = len(self.scale)
        wide = self.around(self.scale, 1.0).scale
        yield replace(self, scale=_FAR * wide)
        yield replace(self, scale=np.diag(np.sqrt(_SCALE_FLOOR**2 * self.sampling_variances)))
        shrinkage = np.hypot.reduce(self.scale.T @ wide) / np.square(wide).sum(axis=0)  # back to the present width
        for column in range(size if size > 1 else 0):
            yield replace(self, scale=wide * np.where(np.arange(size) == column, shrinkage / _FAR**2, _FAR))
