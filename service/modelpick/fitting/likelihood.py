"""A family's log-likelihood on given data, with its gradient and Hessian.

Each of the family's parameters has one block of coefficients, and theta holds those blocks in the family's order.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import checkpoint, reserve_cells
from modelpick.families.family import Family, Part
from modelpick.families.observations import Observations
from modelpick.fitting.regressors import Regressors
from modelpick.lazy import lazy
from modelpick.numerics.columns import Columns, Runs
from modelpick.numerics.jets import VALUE, first, second


class Block(NamedTuple):
    """A linear predictor."""

    regressors: Regressors
    offset: Vector | None = None

    def take(self, rows: Indices) -> "Block":
        return Block(self.regressors.take(rows), None if self.offset is None else self.offset[rows])


class Point(NamedTuple):
    theta: Vector
    value: float
    gradient: Vector
    hessian: Matrix


@dataclass(frozen=True)
class Likelihood:
    family: Family
    observations: Observations
    weights: Vector
    """What each row's log-density is multiplied by."""
    parts: Mapping[Part, Block]
    """Those that the family lacks are not used."""

    @lazy
    def blocks(self) -> list[Block]:
        """One for each of the family's parameters. A row's precision is a known offset of its dispersion."""
        blocks = [self.parts[parameter.part] for parameter in self.family.parameters]
        if (log_precisions := self.observations.log_precisions) is not None and self.family.dispersion:
            regressors, offset = self.parts["dispersion"]
            known = -self.family.dispersion.power / 2 * log_precisions
            blocks[self.family.index["dispersion"]] = Block(regressors, known if offset is None else known + offset)
        return blocks

    @lazy
    def slices(self) -> list[slice]:
        """Each block's place in theta."""
        edges = list(accumulate((block.regressors.size for block in self.blocks), initial=0))
        return list(map(slice, edges, edges[1:]))

    @property
    def size(self) -> int:
        return int(self.slices[-1].stop)

    @lazy
    def n(self) -> float:
        return float(self.weights.sum())

    @lazy
    def units(self) -> Vector:
        """For each predictor, the size of a large change in it."""
        y = self.observations.y
        return np.array([parameter.unit(y) if parameter.unit else 1.0 for parameter in self.family.parameters])

    @lazy
    def _weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def under(self, family: Family) -> "Likelihood":
        return self if family is self.family else replace(self, family=family)

    def with_observations(self, observations: Observations) -> "Likelihood":
        return replace(self, observations=observations)

    def at_rows(self, rows: Indices, weights: Vector) -> "Likelihood":
        parts = {part: block.take(rows) for part, block in self.parts.items()}
        return Likelihood(self.family, self.observations.take(rows), weights, parts)

    @lazy
    def _layout(self) -> list[tuple[Columns, slice]]:
        """Each block's columns, and their place among all. Sums over rows are taken on these, and mixed once."""
        columns = [block.regressors.columns for block in self.blocks]
        edges = list(accumulate((own.size for own in columns), initial=0))
        return list(zip(columns, map(slice, edges, edges[1:]), strict=True))

    @lazy
    def _mixing(self) -> Matrix | None:
        if all(block.regressors.mixing is None for block in self.blocks):
            return None
        mixing = np.zeros((self.size, self._width))
        for (regressors, _), own, (_, theirs) in zip(self.blocks, self.slices, self._layout, strict=True):
            mixing[own, theirs] = np.eye(regressors.size) if regressors.mixing is None else regressors.mixing
        return mixing

    @lazy
    def _width(self) -> int:
        return int(self._layout[-1][1].stop)

    @property
    def coded(self) -> bool:
        return any(columns.dummies for columns, _ in self._layout)

    @lazy
    def _runs(self) -> Runs:
        dummies = sum(columns.dummies for columns, _ in self._layout)
        return Runs(self.weights.size, self._width, dummies, first(len(self.blocks)))

    def _unmixed(self, theta: Vector) -> Vector:
        return theta if self._mixing is None else theta @ self._mixing

    def _predictors(self, coefficients: Vector, start: int, stop: int, offsets: bool = True) -> Matrix:
        predictors = np.zeros((len(self.blocks), stop - start))
        for place, (columns, own) in enumerate(self._layout):
            if offsets and (offset := self.blocks[place].offset) is not None:
                predictors[place] = offset[start:stop]
            columns.add_to(predictors[place], coefficients[own], start)
        return predictors

    def _jet(self, coefficients: Vector, start: int, stop: int) -> Matrix:
        return self.observations.log_likelihoods(self.family, start, stop)(self._predictors(coefficients, start, stop))

    def _by_rows(self, height: int, values_in: Callable[[int, int], Matrix]) -> Matrix:
        values = np.empty((height, self.weights.size))

        def fill(start: int, stop: int) -> None:
            values[:, start:stop] = values_in(start, stop)

        self._runs.each(fill)
        return values

    def predictors(self, theta: Vector) -> Matrix:
        """One row per parameter of the family."""
        return self._by_rows(len(self.blocks), partial(self._predictors, self._unmixed(theta)))

    def moves(self, step: Vector) -> Matrix:
        """How far a step in theta moves each predictor in each row, in its own units."""
        moves = self._by_rows(len(self.blocks), partial(self._predictors, self._unmixed(step), offsets=False))
        return np.asarray(abs(moves) / self.units[:, None])

    def jets(self, theta: Vector) -> Iterator[tuple[int, Matrix]]:
        """Runs of rows, each with its first row's number: their log-densities, as a jet in the predictors."""
        coefficients = self._unmixed(theta)
        for start, stop in self._runs.edges:
            checkpoint()
            yield start, self._jet(coefficients, start, stop)

    def outputs(self, theta: Vector) -> Matrix:
        """The jet of every row."""
        reserve_cells(first(len(self.blocks)) * self.weights.size, "the rows' derivatives")
        return self._by_rows(first(len(self.blocks)), partial(self._jet, self._unmixed(theta)))

    def _products(self, weights: Callable[[int, int], Vector], start: int) -> Matrix:
        """Of the columns of each two blocks in a run of rows, under that pair's weights."""
        if len(self._layout) == 1:
            return self._layout[0][0].products(self._layout[0][0], weights(0, 0), start)
        products = np.empty((self._width, self._width))
        for a, (left, own) in enumerate(self._layout):
            for b, (right, other) in enumerate(self._layout[: a + 1]):
                products[own, other] = block = left.products(right, weights(a, b), start)
                products[other, own] = block.T
        return products

    def _mixed(self, products: Matrix) -> Matrix:
        return products if self._mixing is None else self._mixing @ products @ self._mixing.T

    def at(self, theta: Vector) -> Point:
        coefficients = self._unmixed(theta)

        def in_run(start: int, stop: int) -> tuple[float, Vector, Matrix]:
            jet = self._jet(coefficients, start, stop)
            if self._weighted:
                jet *= self.weights[start:stop]
            sums = [columns.sums(jet[first(a)], start) for a, (columns, _) in enumerate(self._layout)]
            return jet[VALUE].sum(), np.concatenate(sums), self._products(lambda a, b: jet[second(a, b)], start)

        value, gradient, hessian = self._runs.sum(in_run)
        return Point(
            theta, float(value), gradient if self._mixing is None else self._mixing @ gradient, self._mixed(hessian)
        )

    def meat(self, theta: Vector, weights: Vector) -> Matrix:
        """The weighted sum of the outer products of the rows' scores."""
        coefficients = self._unmixed(theta)

        def in_run(start: int, stop: int) -> tuple[Matrix]:
            jet = self._jet(coefficients, start, stop)
            return (self._products(lambda a, b: weights[start:stop] * jet[first(a)] * jet[first(b)], start),)

        return self._mixed(self._runs.sum(in_run)[0])

    def score_sums(self, theta: Vector, codes: Indices, count: int) -> Matrix:
        """The weighted scores' sums in each of `count` groups, one row per entry of theta."""
        coefficients, firsts = self._unmixed(theta), [first(place) for place in range(len(self.blocks))]
        reserve_cells(3 * self._width * count + (len(firsts) + 1) * codes.size, "the clusters' sums")
        slopes = self._by_rows(
            len(firsts), lambda *run: self._jet(coefficients, *run)[firsts] * self.weights[slice(*run)]
        )
        groups = Columns([], None, codes.astype(np.uint32)[None], count)
        sums = np.vstack(
            [own.products(groups, values, 0) for (own, _), values in zip(self._layout, slopes, strict=True)]
        )
        return sums if self._mixing is None else self._mixing @ sums

    def scores(self, outputs: Matrix, rows: slice = slice(None)) -> Matrix:
        """One row per entry of theta."""
        scores = np.empty((self.size, outputs[VALUE, rows].size))
        for a, (block, own) in enumerate(zip(self.blocks, self.slices, strict=True)):
            np.multiply(block.regressors.rows(rows), outputs[first(a), rows], out=scores[own])
        return scores
