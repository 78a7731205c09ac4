"""Whether some set of a node's terms could go, given a floor under each term's cost.

What a model may lose in RSS depends on how many terms and how many columns go, so sets are grouped by both. A table has
a cell for each such pair, at (columns beyond the narrowest term's width) x (terms + 1) + (terms). Dropping one more
term then moves any set the same distance, the term's shift. Terms of one width need only one row.
"""

import math
from typing import NamedTuple

from modelpick.arrays import Indices, Matrix, Vector, inlined


class Knapsack(NamedTuple):
    slack: Vector
    """How far the RSS may rise, for each cell."""
    least: Vector
    """Each cell's least sum of floors. It grows backwards, in place, from an origin."""
    shifts: Indices


@inlined
def _lay_out(edges: Indices, shifts: Indices) -> tuple[int, int, int]:
    """Write each term's shift. Returns the narrowest width, the table's cells, and the longest shift."""
    count, narrowest, cells, longest = edges.size - 1, edges[-1], 1, 0
    for j in range(count):
        narrowest = min(narrowest, edges[j + 1] - edges[j])
    for j in range(count):
        shifts[j] = (edges[j + 1] - edges[j] - narrowest) * (count + 1) + 1
        cells, longest = cells + shifts[j], max(longest, shifts[j])
    return narrowest, cells, longest


@inlined
def fill_slack(
    knapsack: Knapsack,
    edges: Indices,
    limits: Matrix,
    model: tuple[float, int, int],
    fewest: int,
    prices: tuple[float, float],
) -> tuple[int, float]:
    """For dropping `fewest` terms or more. Returns the cells, and the most by which a slack exceeds its set's price."""
    (rss, size, rank), (price, column_price), count = model, prices, edges.size - 1
    narrowest, cells, longest = _lay_out(edges, knapsack.shifts)
    knapsack.slack[: cells + longest] = surplus = -math.inf
    knapsack.least[cells : cells + longest] = math.inf
    for extra in range(cells // (count + 1)):
        row = knapsack.slack[extra * (count + 1) :]
        for gone in range(fewest, count + 1):
            columns = gone * narrowest + extra
            row[gone] = limits[size - gone, max(rank - columns, 0)] - rss
            surplus = max(surplus, row[gone] - gone * price - (columns - gone) * column_price)
    return cells, surplus


@inlined
def start_empty(knapsack: Knapsack, cells: int) -> int:
    """Returns the origin."""
    knapsack.least[:cells] = math.inf
    knapsack.least[cells - 1] = 0.0
    return cells - 1


@inlined
def add_term(knapsack: Knapsack, origin: int, cells: int, term: int, floor: float) -> int:
    shift = int(knapsack.shifts[term])
    dropping, keeping = knapsack.least[origin - shift : cells], knapsack.least[origin:]
    for i in range(dropping.size):
        dropping[i] = min(dropping[i] + floor, keeping[i])
    return origin - shift


@inlined
def any_fits(least: Vector, spent: float, cost: float, slack: Vector) -> bool:
    """Whether the slack of some cell covers both its floors plus `spent`, and `cost`."""
    fitting = 0
    for i in range(least.size):
        fitting += max(spent + least[i], cost) <= slack[i]
    return fitting > 0
