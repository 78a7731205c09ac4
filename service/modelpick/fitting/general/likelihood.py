"""A family's log-likelihood on given data, with its gradient and Hessian.

Each of the family's parameters has one block of coefficients, and theta holds those blocks in the family's order.
"""

import math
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
from modelpick.fitting.newton import ROUNDING, SAME_POINT
from modelpick.fitting.objective import LikelihoodKind, Point, Terms
from modelpick.fitting.spaces.regressors import Regressors
from modelpick.lazy import lazy
from modelpick.numerics.columns import Runs
from modelpick.numerics.jets import VALUE, first
from modelpick.numerics.products import congruent
from modelpick.numerics.stack import Stack


class Block(NamedTuple):
    """A linear predictor."""

    regressors: Regressors
    offset: Vector | None = None

    def take(self, rows: Indices) -> "Block":
        return Block(self.regressors.take(rows), None if self.offset is None else self.offset[rows])


class _Pass:
    """The jets of the runs of a large table's rows, by each run's first row."""

    def __init__(self) -> None:
        self.theta: Vector | None = None
        self.jets: dict[int, Matrix] = {}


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
    def _total_weight(self) -> float:
        return float(self.weights.sum())

    @property
    def n(self) -> float:
        return self._total_weight

    @lazy
    def units(self) -> Vector:
        """For each predictor, the size of a large change in it."""
        y = self.observations.y
        return np.array([parameter.unit(y) if parameter.unit else 1.0 for parameter in self.family.parameters])

    @property
    def step_units(self) -> Vector:
        return self.units.repeat([block.regressors.size for block in self.blocks])

    @property
    def kind(self) -> LikelihoodKind:
        return "quasi" if self.observations.fractional else "full"

    @lazy
    def scale(self) -> float:
        """Of its values. A Poisson quasi-likelihood is in proportion to the response, whose units are arbitrary."""
        seen = self.observations
        return float(self.weights @ seen.y / self.n) if seen.fractional and self.family.extra is None else 1.0

    def rounding(self, value: float) -> float:
        """A large count's log-mass is a small difference of large terms."""
        seen = self.observations
        sizes = np.maximum(seen.y, seen.extra) if self.family.discrete else np.full(seen.y.size, math.e)
        return ROUNDING * (abs(value) + float(self.weights @ (sizes * np.log(sizes))))

    def largest_move(self, step: Vector) -> float:
        return float(self.moves(step).max())

    def terms(self, theta: Vector, whitening: Matrix) -> Terms:
        outputs = self.outputs(theta)
        return Terms(outputs[VALUE], lambda rows: whitening @ self.scores(outputs, rows))

    def under(self, family: Family) -> "Likelihood":
        return self if family is self.family else replace(self, family=family)

    def with_observations(self, observations: Observations) -> "Likelihood":
        return replace(self, observations=observations)

    def at_rows(self, rows: Indices, weights: Vector) -> "Likelihood":
        parts = {part: block.take(rows) for part, block in self.parts.items()}
        return Likelihood(self.family, self.observations.take(rows), weights, parts)

    @lazy
    def _stack(self) -> Stack:
        """Sums over rows are taken on the blocks' own columns, and mixed once."""
        return Stack([block.regressors.columns for block in self.blocks])

    @lazy
    def _mixing(self) -> Matrix | None:
        if all(block.regressors.mixing is None for block in self.blocks):
            return None
        mixing = np.zeros((self.size, self._stack.size))
        for (regressors, _), entries, theirs in zip(self.blocks, self.slices, self._stack.slices, strict=True):
            mixing[entries, theirs] = np.eye(regressors.size) if regressors.mixing is None else regressors.mixing
        return mixing

    @property
    def coded(self) -> bool:
        return self._stack.dummies > 0

    @lazy
    def _runs(self) -> Runs:
        return Runs(self.weights.size, self._stack.size, self._stack.dummies, first(len(self.blocks)))

    def _unmixed(self, theta: Vector) -> Vector:
        return theta if self._mixing is None else theta @ self._mixing

    def _predictors(self, coefficients: Vector, start: int, stop: int) -> Matrix:
        predictors = self._stack.predictors(coefficients, start, stop)
        for place, (_, offset) in enumerate(self.blocks):
            if offset is not None:
                predictors[place] += offset[start:stop]
        return predictors

    def _jet(self, coefficients: Vector, start: int, stop: int) -> Matrix:
        return self.observations.log_likelihoods(self.family, start, stop)(self._predictors(coefficients, start, stop))

    @lazy
    def _last_pass(self) -> "_Pass":
        if len(self._runs.edges) > 1:
            reserve_cells(first(len(self.blocks)) * self.weights.size, "the rows' derivatives")
        return _Pass()

    def _jets_at(self, theta: Vector) -> Callable[[int, int], Matrix]:
        """At a peak, those that Newton's method found there last, since its final step is too short to change them."""
        last = self._last_pass
        if last.theta is not None and (abs(theta - last.theta) < SAME_POINT * self.step_units).all():
            return lambda start, stop: last.jets[start]
        return partial(self._jet, self._unmixed(theta))

    def _by_rows(self, height: int, values_in: Callable[[int, int], Matrix]) -> Matrix:
        if len(self._runs.edges) == 1:
            return values_in(0, self.weights.size)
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
        moves = self._by_rows(len(self.blocks), partial(self._stack.predictors, self._unmixed(step)))
        return np.asarray(abs(moves) / self.units[:, None])

    def jets(self, theta: Vector) -> Iterator[tuple[int, Matrix]]:
        """Runs of rows, each with its first row's number: their log-densities, as a jet in the predictors."""
        jet_in = self._jets_at(theta)
        for start, stop in self._runs.edges:
            checkpoint()
            yield start, jet_in(start, stop)

    def total(self, theta: Vector, of_jet: Callable[[Matrix], Vector]) -> float:
        """The weighted sum over rows of a function of their jets."""
        jet_in = self._jets_at(theta)
        return float(self._runs.sum(lambda start, stop: (self.weights[start:stop] @ of_jet(jet_in(start, stop)),))[0])

    def outputs(self, theta: Vector) -> Matrix:
        """The jet of every row."""
        reserve_cells(first(len(self.blocks)) * self.weights.size, "the rows' derivatives")
        return self._by_rows(first(len(self.blocks)), self._jets_at(theta))

    def _derivatives(self, theta: Vector, jet_in: Callable[[int, int], Matrix], weights: Vector, outer: bool) -> Point:
        stack, mixing = self._stack, self._mixing
        value, gradient, products = self._runs.sum(
            lambda start, stop: stack.derivatives(jet_in(start, stop), weights, start, outer)
        )
        if mixing is None:
            return Point(theta, value, gradient, products)
        return Point(theta, value, mixing @ gradient, congruent(mixing, products))

    def at(self, theta: Vector) -> Point:
        jet_in = partial(self._jet, self._unmixed(theta))
        if len(self._runs.edges) == 1:
            return self._derivatives(theta, jet_in, self.weights, False)
        last = self._last_pass

        def kept_jet_in(start: int, stop: int) -> Matrix:
            jet = last.jets[start] = jet_in(start, stop)
            return jet

        last.theta = None
        point = self._derivatives(theta, kept_jet_in, self.weights, False)
        last.theta = theta
        return point

    def meat(self, theta: Vector, weights: Vector) -> Matrix:
        """The weighted sum of the outer products of the rows' scores."""
        return self._derivatives(theta, self._jets_at(theta), weights, True).hessian

    def score_sums(self, outputs: Matrix, codes: Indices, count: int) -> Matrix:
        """The weighted scores' sums in each of `count` groups, one row per entry of theta."""
        reserve_cells(3 * self._stack.size * count + 2 * codes.size, "the clusters' sums")
        slopes = (outputs[first(place)] * self.weights for place in range(len(self.blocks)))
        return np.vstack(
            [block.regressors.sums_by_code(own, codes, count) for block, own in zip(self.blocks, slopes, strict=True)]
        )

    def scores(self, outputs: Matrix, rows: slice = slice(None)) -> Matrix:
        """One row per entry of theta."""
        scores = np.empty((self.size, outputs[VALUE, rows].size))
        for a, (block, entries) in enumerate(zip(self.blocks, self.slices, strict=True)):
            np.multiply(block.regressors.rows(rows), outputs[first(a), rows], out=scores[entries])
        return scores
