"""Satterthwaite's degrees of freedom for a robust variance, if the errors were independent and normal.

The variance is a sum of squares, one for each unit. A unit's term has a `mean`, and a `size`: the mean that it would
have if the fit took nothing from its errors. The `noise` of the sum is half its variance, and df = mean^2/noise.
"""

import math
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector, inlined, kernel, lean_kernel
from modelpick.budget import map_shared
from modelpick.data.dependence import runs_of
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.numerics.orthogonal import dot

SAMPLED_UNITS = 1024
"""Of more units than this, a sample of about this size gives the df to a few percent."""
_GOLDEN = np.uint32(2654435769)  # 2^32 over the golden ratio, whose multiples follow no period of the data
_MOST_SORTED = 100_000  # units; of more, a sort would take a good part of a fit's time, and the df hardly matter
_EXACT_WORK = 20_000  # products for each direction, beyond which a bound stands in for the exact noise
_LOADINGS_PER_ROW = 100  # that take about as long as a pass over one data row
_NO_LAYERS, _NO_BASIS = np.empty(0, np.int64), np.empty((0, 0))


@lean_kernel
def _sum_by_unit(sums: Vector, a: Vector, b: Vector, layers: Indices) -> None:
    """Of the products of two vectors."""
    for unit in range(sums.size):
        sums[unit] = a[unit] * b[unit]
    for layer in range(layers.size - 1):
        of_a, of_b = a[layers[layer] : layers[layer + 1]], b[layers[layer] :]
        for unit in range(of_a.size):
            sums[unit] += of_a[unit] * of_b[unit]


@lean_kernel
def _sum_and_squares(terms: Vector, counts: Vector) -> tuple[float, float]:
    total = squares = 0.0
    for unit in range(counts.size):
        total += counts[unit] * terms[unit]
        squares += counts[unit] * terms[unit] * terms[unit]
    return total, squares


@inlined
def _shared_noise(means: Vector, sizes: Vector, counts: Vector) -> float:
    """A bound on the part of the noise that comes from pairs of units, which share their residuals."""
    total = mean_of_largest = count_of_largest = 0.0
    bits, largest, next_largest = sizes.view(np.int64), 0, 0  # they have the sizes' order, and their max vectorises
    for unit in range(counts.size):
        total += counts[unit] * means[unit] * (sizes[unit] - means[unit])
        largest = max(largest, bits[unit])
    for unit in range(counts.size):
        is_largest = bits[unit] == largest
        next_largest = max(next_largest, bits[unit] * (not is_largest))
        mean_of_largest += means[unit] * is_largest
        count_of_largest += counts[unit] * is_largest
    if largest > 0 and count_of_largest <= 1.5:  # the largest unit shares only with smaller ones
        size, next_size = np.int64(largest).view(np.float64), np.int64(next_largest).view(np.float64)
        total -= mean_of_largest * (size - mean_of_largest) * (1.0 - next_size / size) ** 2
    return total


@inlined
def _exact_shared_noise(projections: Matrix, counts: Vector, room: Vector) -> float:
    """From the units' projections t on the regressors: the sum of (t_g't_k)^2 over pairs of different units."""
    total = 0.0
    for a in range(len(projections)):
        own = projections[a]
        for unit in range(counts.size):
            room[unit] = counts[unit] * own[unit]
        for b in range(a + 1):
            total += dot(room, projections[b]) ** 2 * (2.0 if b < a else 1.0)
    room[:] = 0.0
    for a in range(len(projections)):
        for unit in range(counts.size):
            room[unit] += projections[a, unit] * projections[a, unit]
    return total - _sum_and_squares(room, counts)[1]


@kernel
def lowered_df(by_design: float, observed: float) -> float:
    """Where a few units' terms carry a variance, its df are fewer than the design says.

    They stop at their root, since one wild unit has swollen the variance already.
    """
    by_design = max(by_design, 1.0)
    return max(min(by_design, observed), math.sqrt(by_design))


@lean_kernel
def _satterthwaite_sums(
    loadings: Matrix, factors: Matrix, layers: Indices, counts: Vector, basis: Matrix, room: Matrix, sums: Matrix
) -> None:
    """For each row of `loadings`, a row of `sums`: of the units' squared loadings, of their means, and the noise.

    The loadings are one for each unit, and then `layers` of one more for the leading units. A unit occurs `counts`
    times. With the loadings of a whitened `basis` the noise is exact, not a bound.
    """
    units, squares = counts.size, room[-1]
    terms, means, sizes = room[0, :units], room[1, :units], room[2, :units]
    projections = room[3:-1]
    for direction in range(len(loadings)):
        along = loadings[direction]
        for i in range(along.size):
            squares[i] = along[i] * along[i]
        _sum_by_unit(means, squares, factors[1], layers)
        _sum_by_unit(sizes, squares, factors[2], layers)
        (mean, noise), shared = _sum_and_squares(means, counts), _shared_noise(means, sizes, counts)
        if len(basis):  # near a leverage of 1 the exact sum cancels to rounding error
            for j in range(len(basis)):
                _sum_by_unit(projections[j, :units], along, basis[j], layers)
            shared = min(max(_exact_shared_noise(projections, counts, terms), 0.0), shared)
        noise += shared
        if len(factors) > 3:
            _sum_by_unit(terms, squares, factors[3], layers)
            observed, of_squares = _sum_and_squares(terms, counts)
            noise = mean**2 / lowered_df(mean**2 / (noise + 1e-300), 2 * observed**2 / (of_squares + 1e-300))
        _sum_by_unit(terms, squares, factors[0], layers)
        sums[direction, 0], sums[direction, 1], sums[direction, 2] = dot(counts, terms), mean, noise


def _sums(loadings: Matrix, factors: Matrix, layers: Indices, counts: Vector, basis: Matrix) -> Matrix:
    room, sums = np.empty((len(basis) + 4, loadings.shape[1])), np.empty((len(loadings), 3))
    _satterthwaite_sums(loadings, factors, layers, counts, basis, room, sums)
    return sums


def mean_and_noise(terms: Matrix) -> tuple[float, float]:
    """Of a sum over units whose counts, means and sizes are the rows of `terms`."""
    _, mean, noise = _sums(np.ones((1, terms.shape[1])), terms, _NO_LAYERS, terms[0], _NO_BASIS)[0].tolist()
    return mean, noise


def draw_units(chances: Vector) -> Indices:
    """Each with its chance, and the same ones every time. A unit's luck follows its rank, not the order of the rows."""
    luck = np.arange(chances.size, dtype=np.uint32) * _GOLDEN
    if chances.size <= _MOST_SORTED:
        luck[np.argsort(chances)] = luck.copy()
    return np.flatnonzero(luck < chances * 2.0**32)


class Units(NamedTuple):
    """A regression's rows or clusters. If there are many, a sample in proportion to leverage stands for them."""

    loadings: Regressors
    factors: Matrix
    """What turns a squared loading into a unit's square, mean and size, and a row's observed term in any scale."""
    edges: Indices
    counts: Vector
    sampled: bool
    complete: bool
    """Whether the loadings make up the whole hat matrix, with no effects or strata beside them."""

    def _runs(self, directions: Matrix) -> list[slice]:
        """Each reads all the loadings, so wide ones need longer runs."""
        return list(runs_of(len(directions), self.loadings.length, least=16 + self.loadings.size // 8))

    def skewness(self, directions: Matrix) -> Vector:
        """For rows as units: of the estimate along each whitened direction, if each error had a skewness of 1."""
        found, roots = np.empty(len(directions)), np.sqrt(self.factors[0])
        for run in self._runs(directions):
            along = self.loadings.mixed(directions[run]).rows(slice(None)) * roots
            found[run] = (along * along * along) @ self.counts / (along * along @ self.counts + 1e-300)
        return np.asarray(found / (np.linalg.norm(directions, axis=1) + 1e-300))

    def _in_layers(self) -> tuple[Regressors, Matrix, Indices, Vector]:
        """With the units' first loadings, then their second and so on, so that sums by unit vectorise."""
        if self.loadings.length == self.counts.size:
            return self.loadings, self.factors, _NO_LAYERS, self.counts
        lengths = np.diff(self.edges)
        depths = np.arange(self.loadings.length) - self.edges[:-1].repeat(lengths)
        order, layers = np.lexsort((-lengths.repeat(lengths), depths)), np.bincount(depths).cumsum()
        counts = self.counts[np.argsort(-lengths, kind="stable")]
        return self.loadings.take(order), self.factors.take(order, axis=1), layers, counts

    def moments(self, directions: Matrix) -> tuple[Vector, Vector]:
        """The mean of the variance along each whitened direction, and the root of its noise."""
        if len(directions) > self.loadings.size == 1:  # they differ only in length
            mean, noise = self.moments(np.ones((1, 1)))
            return mean * directions[:, 0] ** 2, noise * directions[:, 0] ** 2
        loadings, factors, layers, counts = self._in_layers()
        exact = self.complete and not self.sampled and counts.size * loadings.size**2 <= _EXACT_WORK
        basis = loadings.rows(slice(None)) * np.sqrt(factors[0]) * np.sqrt(factors[2]) if exact else _NO_BASIS

        def in_run(run: slice) -> Matrix:
            return _sums(loadings.mixed(directions[run]).rows(slice(None)), factors, layers, counts, basis)

        work = len(directions) * loadings.length / _LOADINGS_PER_ROW
        sums = np.concatenate(map_shared(in_run, self._runs(directions), work)).T
        if self.sampled:  # a ratio estimator, since the squared loadings of all units add up to the squared length
            sums[1:] *= np.einsum("ij,ij->i", directions, directions) / np.maximum(sums[0], 1e-300)
        return sums[1], np.sqrt(sums[2])


class Design(NamedTuple):
    """What the regressors alone say of a robust variance. Matrices are quadratic forms in whitened directions."""

    hidden: Matrix | None = None
    """The part of the true variance that no residual shows."""
    excess: Matrix | None = None
    """The estimate's mean under independent errors, less the part of the true variance that is not hidden."""
    numeric: Matrix | None = None
    """If the `Units` and `excess` leave out the dummies of coded factors: the directions that they cover."""
    dummy_noise: Matrix | None = None
    """R, where RR' is the form for the root of the noise in the other directions."""
