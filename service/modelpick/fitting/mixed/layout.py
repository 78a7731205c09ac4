"""Where each row's random effects lie in the vector of all effects, and which of them the data link."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from modelpick.arrays import Cube, Indices, Matrix, Vector
from modelpick.budget import reserve_cells
from modelpick.data.groups import dense_codes
from modelpick.errors import Refusal
from modelpick.fitting.mixed.sparse_kernels import spread_to_rows, sum_by_effect
from modelpick.lazy import lazy

MOST_LINKED_EFFECTS = 4000


class Grouping(NamedTuple):
    codes: Indices
    """Each row's level, from 0."""
    levels: int
    width: int
    """The effects of each level."""

    def take(self, rows: Indices) -> "Grouping":
        return self._replace(codes=self.codes[rows])


def cross(*codes: Indices) -> tuple[Indices, int]:
    """Each row's combination of levels, numbered in order from 0, and how many combinations there are."""
    crossed = codes[0]
    for other in codes[1:]:
        crossed = dense_codes(crossed * (other.max() + 1.0) + other)[0]
    return crossed, int(crossed.max()) + 1


def representatives(codes: Indices, count: int) -> Indices:
    """One row of each level."""
    rows = np.zeros(count, np.int64)
    rows[codes] = np.arange(codes.size)
    return rows


class Layout:
    """The first grouping is the one with most effects. The effects run by grouping, then by column, then by level.

    A unit is a set of levels that rows link, directly or not. Units are independent, and are numbered so that those
    with the same number of effects outside the first grouping come together.
    """

    def __init__(self, groupings: Sequence[Grouping]) -> None:
        self.groupings, self.first = groupings, groupings[0]
        by_column = [grouping for grouping in groupings for _ in range(grouping.width)]
        self.edges = list(accumulate((grouping.levels for grouping in by_column), initial=0))
        self.size, self.eliminated = self.edges[-1], self.edges[self.first.width]
        reserve_cells(12 * len(by_column) * self.first.codes.size, "the random effects")
        self.places = np.array([edge + own.codes for edge, own in zip(self.edges, by_column, strict=False)])
        self.level_units, self.unit_count = np.arange(self.first.levels), self.first.levels
        self.links, self.cells = self.places[:0], self.places[:0]
        self.linked_levels = self.linked_effects = np.arange(0)
        self.dense_size = 0
        if len(groupings) > 1:
            self._find_units()
            self._find_links()

    def _find_units(self) -> None:
        """Each unit has one dense square matrix, for its effects outside the first grouping; they lie end to end."""
        levels, others = self.first.levels, self.places[self.first.width :] - self.eliminated
        nodes = levels + self.size - self.eliminated
        ends = np.tile(self.first.codes, len(others)), levels + others.ravel()
        count, labels = connected_components(coo_array((np.ones(others.size), ends), (nodes, nodes)), directed=False)
        sizes = np.bincount(labels[levels:], minlength=count)
        if (sizes**3.0).sum() > MOST_LINKED_EFFECTS**3:
            raise Refusal(
                f"Outside their largest grouping, the random terms have {sizes.sum()} effects, of which "
                f"{sizes.max()} are linked by the rows. The limit is the work of {MOST_LINKED_EFFECTS} linked effects. "
                "Drop a random term or slope, or make a grouping with few levels a fixed term.",
                "formula",
            )
        units = np.argsort(np.argsort(sizes, kind="stable"))[labels]
        self.unit_count, self.level_units, sizes = int(count), units[:levels], np.sort(sizes)
        self.order = self.eliminated + np.argsort(units[levels:], kind="stable")
        self.unit_sizes = np.transpose(np.unique(sizes, return_counts=True)).tolist()
        self.dense_size = int(sizes @ sizes)
        reserve_cells(3 * self.dense_size, "the linked random effects")
        unit = np.repeat(np.arange(count), sizes)
        within = np.arange(unit.size) - (np.cumsum(sizes) - sizes)[unit]
        # The entry for effects a and b is at cells[0, a] + cells[1, b].
        self.cells = np.zeros((2, self.size), np.int64)
        self.cells[:, self.order] = (np.cumsum(sizes**2) - sizes**2)[unit] + within * sizes[unit], within

    def _find_links(self) -> None:
        """A link is a level of the first grouping with an effect of another that shares a row."""
        others = self.places[self.first.width :]
        pairs, links = np.unique(self.first.codes * self.size + others, return_inverse=True)
        self.links = links.reshape(others.shape)
        self.linked_levels, self.linked_effects = np.divmod(pairs, self.size)
        self.link_starts = np.searchsorted(self.linked_levels, np.arange(self.first.levels + 1))
        self.link_cells = self.cells.take(self.linked_effects, axis=1)
        self.link_places = self.linked_levels + np.array(self.edges[: self.first.width])[:, None]

    @lazy
    def row_units(self) -> Indices:
        return self.level_units[self.first.codes] if self.dense_size else self.first.codes

    @lazy
    def effect_units(self) -> Indices:
        units = np.zeros(self.size, np.int64)
        units[self.places] = self.row_units
        return units

    def sums(self, z: Matrix, values: Matrix) -> Matrix:
        """Z'v for each line v."""
        return sum_by_effect(z, self.places, values, self.size)

    def spread(self, z: Matrix, effects: Matrix) -> Matrix:
        """Zu for each line u."""
        return spread_to_rows(z, self.places, effects)

    @property
    def work(self) -> float:
        """Of one factorisation, roughly, as a number of rows."""
        return self.places.size + self.dense_size

    @property
    def dear(self) -> bool:
        """Whether a factorisation costs much more than a pass over the rows."""
        return self.dense_size > self.places.size

    @lazy
    def spans(self) -> list[tuple[slice, slice]]:
        """For each grouping, its columns of the design and its stretch of the effects."""
        stops = list(accumulate((grouping.width for grouping in self.groupings), initial=0))
        return [(slice(a, b), slice(self.edges[a], self.edges[b])) for a, b in pairwise(stops)]

    def level_products(self, effects: Matrix) -> Matrix:
        """[a, b, c, d] sums, over a grouping's levels, line c's effect for column a times line d's for column b."""
        width, lines = len(self.places), len(effects)
        products = np.zeros((width, width, lines, lines))
        for columns, stretch in self.spans:
            count = columns.stop - columns.start
            by_level = effects[:, stretch].reshape(lines * count, (stretch.stop - stretch.start) // count)
            products[columns, columns] = (by_level @ by_level.T).reshape((lines, count) * 2).transpose(1, 3, 0, 2)
        return products

    def unit_products(self, effects: Vector) -> Cube:
        """[a, b, g] sums, over a grouping's levels in unit g, the effect for column a times that for column b."""
        width = len(self.places)
        products = np.zeros((width, width, self.unit_count))
        for columns, stretch in self.spans:
            by_level = effects[stretch].reshape(columns.stop - columns.start, -1)
            units = self.effect_units[None, stretch.start : stretch.start + by_level.shape[1]]
            products[columns, columns] = [
                sum_by_effect(own[None], units, by_level, self.unit_count) for own in by_level
            ]
        return products
