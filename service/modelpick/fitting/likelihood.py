"""A family's log-likelihood on given data, with its gradient and Hessian.

Each of the family's parameters has one block of coefficients, and theta holds those blocks in the family's order.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Matrix, Vector
from modelpick.budget import reserve_cells
from modelpick.families.family import Family, Part
from modelpick.families.observations import Observations
from modelpick.fitting.basis import Dense, Regressors
from modelpick.lazy import lazy
from modelpick.numerics.factorise import row_blocks
from modelpick.numerics.jets import VALUE, first


class Block(NamedTuple):
    """A linear predictor."""

    regressors: Regressors
    offset: Vector | None = None

    def take(self, rows: Indices) -> "Block":
        return Block(Dense.of(self.regressors.rows(rows)), None if self.offset is None else self.offset[rows])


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

    def predictors(self, theta: Vector, start: int = 0, stop: int | None = None) -> Matrix:
        """One row per parameter of the family."""
        predictors = np.empty((len(self.blocks), (self.weights.size if stop is None else stop) - start))
        for predictor, (regressors, offset), own in zip(predictors, self.blocks, self.slices, strict=True):
            predictor[:] = 0.0 if offset is None else offset[start:stop]
            regressors.add_to(predictor, theta[own], start)
        return predictors

    def moves(self, step: Vector) -> Matrix:
        """How far a step in theta moves each predictor in each row, in its own units."""
        return np.asarray(abs(self.predictors(step) - self.predictors(0 * step)) / self.units[:, None])

    def jets(self, theta: Vector) -> Iterator[tuple[int, Matrix]]:
        """Runs of rows, each with its first row's number: their log-densities, as a jet in the predictors."""
        for start, stop in row_blocks(self.weights.size, 4096 if self.size <= 64 else 512):
            yield (
                start,
                self.observations.log_likelihoods(self.family, start, stop)(self.predictors(theta, start, stop)),
            )

    def at(self, theta: Vector) -> Point:
        value, gradient, hessian = 0.0, np.zeros(theta.size), np.zeros((theta.size, theta.size))
        layout = [(block.regressors, own) for block, own in zip(self.blocks, self.slices, strict=True)]
        for start, jet in self.jets(theta):
            if self._weighted:
                jet *= self.weights[start : start + jet.shape[1]]
            value += float(jet[VALUE].sum())
            for a, (left, own) in enumerate(layout):
                gradient[own] += left.sums(jet[first(a)], start)
                for row, (right, other) in enumerate(layout[: a + 1], first(a) + 1):
                    hessian[own, other] += left.products(right, jet[row], start)
        for own in self.slices[1:]:
            hessian[: own.start, own] = hessian[own, : own.start].T
        return Point(theta, value, gradient, hessian)

    def outputs(self, theta: Vector) -> Matrix:
        """The jet of every row."""
        reserve_cells(first(len(self.blocks)) * self.weights.size, "the rows' derivatives")
        outputs = np.empty((first(len(self.blocks)), self.weights.size))
        for start, jet in self.jets(theta):
            outputs[:, start : start + jet.shape[1]] = jet
        return outputs

    def scores(self, outputs: Matrix, rows: slice = slice(None)) -> Matrix:
        """One row per entry of theta."""
        scores = np.empty((self.size, outputs[VALUE, rows].size))
        for a, (block, own) in enumerate(zip(self.blocks, self.slices, strict=True)):
            np.multiply(block.regressors.rows(rows), outputs[first(a), rows], out=scores[own])
        return scores
