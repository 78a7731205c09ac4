"""Whether some set of a node's terms could go, given a floor under each term's cost.

What a model may lose in RSS depends on how many terms and how many columns go, so sets are grouped by both. A table has
a cell for each such pair, at (columns beyond the narrowest term's width) x (terms + 1) + (terms). Dropping one more
term then moves any set the same distance, the term's shift. Terms of one width need only one row.
"""

import math

from modelpick.arrays import Indices, Matrix, Vector, inlined


@inlined
def lay_out(edges: Indices, shifts: Indices) -> tuple[int, int, int]:
    """Write each term's shift. Returns the narrowest width, the table's cells, and its length with room to shift."""
    count, narrowest, cells, longest = edges.size - 1, edges[-1], 1, 0
    for j in range(count):
        narrowest = min(narrowest, edges[j + 1] - edges[j])
    for j in range(count):
        shifts[j] = (edges[j + 1] - edges[j] - narrowest) * (count + 1) + 1
        cells, longest = cells + shifts[j], max(longest, shifts[j])
    return narrowest, cells, cells + longest


@inlined
def fill_slack(
    slack: Vector,
    limits: Matrix,
    model: tuple[float, int, int],
    layout: tuple[int, int, int, int],
    prices: tuple[float, float],
) -> float:
    """Write how far the RSS may rise for each cell. Returns the most by which that exceeds the price of what goes."""
    (rss, size, rank), (fewest, count, narrowest, cells), (price, column_price) = model, layout, prices
    slack[:] = surplus = -math.inf
    for extra in range(cells // (count + 1)):
        row = slack[extra * (count + 1) :]
        for gone in range(fewest, count + 1):
            columns = gone * narrowest + extra
            row[gone] = limits[size - gone, max(rank - columns, 0)] - rss
            surplus = max(surplus, row[gone] - gone * price - (columns - gone) * column_price)
    return surplus


@inlined
def start_empty(least: Vector, cells: int) -> int:
    """`least` holds each cell's least sum of floors. It grows backwards, in place, from the origin that is returned."""
    least[:] = math.inf
    least[cells - 1] = 0.0
    return cells - 1


@inlined
def add_term(least: Vector, origin: int, cells: int, shift: int, floor: float) -> int:
    dropping, keeping = least[origin - shift : cells], least[origin:]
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
