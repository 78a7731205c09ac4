"""The fast kernel of the exact search: branch and bound over which free terms of a well-conditioned model to drop.

A node holds its free terms' coefficients b and inverse Gram matrix V, so dropping term j raises the RSS by
b_j' V_jj^-1 b_j. Child i drops the node's i-th term and fixes those before it. Sets of terms are bounded as
`relaxation` and `knapsack` describe.

The kernel knows no criterion. It reports every model whose RSS is within `limits[terms, columns]`.
"""

import math
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Cube, IndexRows, Indices, Mask, Masks, Matrix, Vector, inlined, lean_kernel
from modelpick.numerics.orthogonal import scale_into, subtract
from modelpick.selection.exact.knapsack import add_term, any_fits, fill_slack, lay_out, start_empty
from modelpick.selection.exact.relaxation import CEILING, COEFFICIENT, DUAL, PROBE, THRESHOLD, lower_ceilings, tighten

# A row of `nodes`: how many free terms, the child in progress, the model's terms and columns, and where its V starts.
_COUNT, _CURSOR, _SIZE, _RANK, _BASE = range(5)


class Tree(NamedTuple):
    """The path from the root to the current node, one row per depth. This is all the state, so it can be resumed."""

    nodes: IndexRows
    terms: IndexRows
    starts: IndexRows
    """Where each free term's columns start."""
    pending: Masks
    """The children that are still to be visited."""
    costs: Matrix
    """The RSS of each child."""
    columns: Cube
    """The relaxation's vectors."""
    covariances: Vector
    """Each depth's V, one after another."""

    @classmethod
    def plant(cls, widths: Indices, rss: float, coefficients: Vector, covariance: Matrix, ceilings: Vector) -> "Tree":
        """The root is the only child of a node that has one more term, with no columns."""
        count, columns = widths.size, coefficients.size
        remaining = np.cumsum(np.sort(widths)[::-1])
        tree = cls(
            np.zeros((count + 2, 5), np.int64),
            np.zeros((count + 2, count + 2), np.int64),
            np.zeros((count + 2, count + 2), np.int64),
            np.zeros((count + 2, count + 1), np.bool_),
            np.zeros((count + 2, count + 1)),
            np.zeros((count + 2, 5, columns)),
            np.empty(columns * columns + int(remaining @ remaining)),
        )
        tree.nodes[0] = count + 1, 1, count + 1, columns, 0
        tree.terms[0, : count + 1] = np.arange(-1, count)
        tree.starts[0, 2:] = np.cumsum(widths)
        tree.costs[0, 0], tree.columns[0, COEFFICIENT], tree.columns[0, CEILING] = rss, coefficients, ceilings
        tree.covariances[: columns * columns] = covariance.ravel()
        return tree

    @property
    def widths(self) -> Indices:
        """The columns of each of the root's terms."""
        return self.starts[0, 2:] - self.starts[0, 1:-1]

    def restart(self, price: float, column_price: float) -> None:
        """Go back to the root. A term of w columns is worth keeping at about price + (w - 1) column_price of RSS."""
        widths = self.widths
        per_column = np.repeat((price + (widths - 1) * column_price) / np.maximum(widths, 1), widths)
        self.columns[0, THRESHOLD] = np.sqrt(np.maximum(per_column, 0) * self.columns[0, CEILING])
        self.nodes[0, _CURSOR], self.pending[0, 0] = 1, True

    def copy_to(self, depth: int) -> "Tree":
        """The same path down to a depth, with nothing pending."""
        other = deepcopy(self._replace(covariances=np.empty(0)))._replace(covariances=np.empty_like(self.covariances))
        used = self.nodes[depth, _BASE] + self.starts[depth, self.nodes[depth, _COUNT]] ** 2
        other.covariances[:used], other.pending[:] = self.covariances[:used], False
        return other

    def split(self) -> "Tree | None":
        """Hand every other child of the shallowest unfinished node to a new tree."""
        depths, children = self.pending.nonzero()
        if depths.size < 2:
            return None
        depth, given = depths[0], children[depths == depths[0]][::2]
        other = self.copy_to(depth)
        other.pending[depth, given], self.pending[depth, given] = True, False
        return other

    def unvisited(self) -> tuple[Vector, Indices]:
        """For each subtree that is left, the least RSS and the fewest columns of its models."""
        depths, children = self.pending.nonzero()
        droppable = self.starts[depths, self.nodes[depths, _COUNT]] - self.starts[depths, children]
        return self.costs[depths, children], self.nodes[depths, _RANK] - droppable

    def scratch(self) -> tuple[Vector, Matrix, Matrix, IndexRows, Mask]:
        count, columns = self.pending.shape[1] - 1, self.columns.shape[2]
        widest, length = int(self.widths.max()), max(count, columns) + 2
        vectors, tables = np.zeros((_VECTORS + 2 * widest + 1, length)), np.empty((2, (count + 1) * (length + widest)))
        return np.empty(columns**2), vectors, tables, np.empty((4, length), np.int64), np.empty(count + 1, np.bool_)


_VECTORS = 10  # the rows of scratch that `advance` names; the rest serve terms of several columns


@inlined
def _eliminate(v: Vector, stride: int, b: Vector, first: int, width: int, pivots: Matrix, new_b: Vector) -> None:
    """Drop `width` columns from `first` on. For those and later ones, V loses pivots' pivots and b becomes `new_b`."""
    span = stride - first
    scale_into(new_b[:span], 1.0, b[first:])
    for t in range(width):
        pivot = pivots[t, :span]
        scale_into(pivot, 1.0, v[(first + t) * stride + first :])
        for earlier in range(t):
            subtract(pivot, pivots[earlier, t], pivots[earlier])
        scale = 1.0 / math.sqrt(pivot[t])
        scale_into(pivot, scale, pivot)
        subtract(new_b[:span], new_b[t] * scale, pivot)


@inlined
def _drop_cost(v: Vector, stride: int, b: Vector, first: int, size: int, lower: Matrix) -> float:
    """b' V^-1 b over one term's columns."""
    if size == 1:
        return float(b[first] ** 2 / v[first * (stride + 1)])
    cost = 0.0
    for i in range(size + 1):  # Cholesky's method; the last row solves for b
        for j in range(min(i + 1, size)):
            entry = b[first + j] if i == size else v[(first + j) * stride + first + i]
            for t in range(j):
                entry -= lower[i, t] * lower[j, t]
            lower[i, j] = math.sqrt(entry) if i == j else entry / lower[j, j]
            cost += lower[i, j] ** 2 if i == size else 0.0
    return cost


@inlined
def _is_orphan(parents: Indices, absent: Mask) -> bool:
    orphan = False
    for parent in parents:
        orphan |= parent >= 0 and absent[parent]
    return orphan


@inlined
def _respect_marginality(terms: Indices, parents: IndexRows, absent: Mask, keys: Vector, by_term: Vector) -> None:
    """Raise keys so that a term sorts after those that it needs, or first if one of them is gone."""
    for position, term in enumerate(terms):
        by_term[term] = keys[position]
    for position, term in enumerate(terms):
        if _is_orphan(parents[term], absent):
            by_term[term] = math.inf
        else:
            for parent in parents[term]:
                if parent >= 0:
                    by_term[parent] = max(by_term[parent], keys[position])
    for position, term in enumerate(terms):
        keys[position] = by_term[term]


@inlined
def _sort_by_keys(terms: Indices, keys: Vector, order: Indices, count: int) -> None:
    """Descending; of equal keys the earlier term comes first, since a later one may need it."""
    for done in range(1, count):
        j, place = order[done], done
        while place > 0:
            rival = order[place - 1]
            if keys[rival] > keys[j] or (keys[rival] == keys[j] and terms[rival] < terms[j]):
                break
            order[place], place = rival, place - 1
        order[place] = j


@lean_kernel
def advance(
    nodes: IndexRows,
    terms: IndexRows,
    starts: IndexRows,
    pending: Masks,
    costs: Matrix,
    columns: Cube,
    covariances: Vector,
    own_v: Vector,
    vectors: Matrix,
    tables: Matrix,
    integers: IndexRows,
    absent: Mask,
    parents: IndexRows,
    limits: Matrix,
    price: float,
    column_price: float,
    found: Masks,
    work: int,
) -> int:
    """Search until `work` is spent or `found` is full. Returns how many models it found."""
    own, new_b, cost, floor, keys, spare = vectors[:5], vectors[5], vectors[6], vectors[7], vectors[8], vectors[9]
    widest = (len(vectors) - _VECTORS) // 2
    pivots, lower = vectors[_VECTORS:], vectors[_VECTORS + widest :]
    order, source, edges, shifts = integers[0], integers[1], integers[2], integers[3]
    constrained, count_found, depth = parents.shape[1] > 0, 0, -1
    for level in range(len(pending)):
        for child in range(nodes[level, _COUNT]):
            depth = level if pending[level, child] else depth

    while depth >= 0 and work > 0 and count_found < len(found):
        child = nodes[depth, _CURSOR] - 1
        while child >= 0 and not pending[depth, child]:
            child -= 1
        if child < 0:
            depth -= 1
            continue
        nodes[depth, _CURSOR], pending[depth, child] = child, False
        free = terms[depth, child + 1 : nodes[depth, _COUNT]]
        count, first, stride = free.size, starts[depth, child + 1], starts[depth, nodes[depth, _COUNT]]
        width, span = first - starts[depth, child], stride - first
        rss, size, rank = costs[depth, child], nodes[depth, _SIZE] - 1, nodes[depth, _RANK] - width
        work -= 30 + count + span * span // 8

        orphans = 0
        if constrained or rss <= limits[size, rank]:
            absent[:] = False
            for level in range(1, depth + 1):
                absent[terms[level, nodes[level, _CURSOR]]] = True
            for term in free:
                orphans += _is_orphan(parents[term], absent)
            if rss <= limits[size, rank] and not orphans:
                for term in range(found.shape[1]):
                    found[count_found, term] = not absent[term]
                count_found += 1

        for j in range(count + 1):
            edges[j] = starts[depth, child + 1 + j] - first
        narrowest, cells, padded = lay_out(edges[: count + 1], shifts)
        slack, least = tables[0, :padded], tables[1, :padded]
        layout = max(orphans, 1), count, narrowest, cells
        surplus = fill_slack(slack, limits, (rss, size, rank), layout, (price, column_price))
        if surplus == -math.inf:
            continue

        v = covariances[nodes[depth, _BASE] :]
        _eliminate(v, stride, columns[depth, COEFFICIENT], first - width, width, pivots, new_b)
        for i in range(span):
            row = own_v[i * span : (i + 1) * span]
            above, pivot = v[(first + i) * stride + first :], pivots[0, width:]
            factor = pivot[i] if width else 0.0
            for j in range(span):
                row[j] = above[j] - factor * pivot[j]
            for t in range(1, width):
                subtract(row, pivots[t, width + i], pivots[t, width:])
        scale_into(own[COEFFICIENT, :span], 1.0, new_b[width:])
        for vector in (CEILING, THRESHOLD, DUAL, PROBE):
            scale_into(own[vector, :span], 1.0, columns[depth, vector, first:])
        offset = tighten(own_v, own, edges[: count + 1], price, column_price, surplus, floor, spare)
        if offset == math.inf:
            continue

        # Which terms could go at all.
        origin = start_empty(least, cells)
        for j in range(count):
            origin = add_term(least, origin, cells, shifts[j], floor[j])
        work -= count * cells // 16
        if not any_fits(least[:cells], offset, 0.0, slack):
            continue
        kept = 0
        for j in range(count):
            cost[j] = _drop_cost(own_v, span, own[COEFFICIENT], edges[j], edges[j + 1] - edges[j], lower)
            if constrained or any_fits(least[: cells - shifts[j]], offset + floor[j], cost[j], slack[shifts[j] :]):
                order[kept], kept = j, kept + 1
            keys[j] = (floor[j] + cost[j]) / max(edges[j + 1] - edges[j], 1)
        if constrained:
            _respect_marginality(free, parents, absent, keys, spare)
        _sort_by_keys(free, keys, order, kept)

        # Which children could lead to a wanted model. The terms before the first of them stay for good.
        below, leading, busy, origin = depth + 1, kept, 0, start_empty(least, cells)
        for place in range(kept - 1, -1, -1):
            j = order[place]
            alive = (place == 0 or not orphans) and any_fits(
                least[origin:cells], offset + floor[j], cost[j], slack[shifts[j] :]
            )
            pending[below, place] = alive
            leading, busy = place if alive else leading, busy + alive
            origin = add_term(least, origin, cells, shifts[j], floor[j])
        if leading == kept:
            continue

        new_stride = 0
        for place in range(kept):
            pending[below, place] = leading + place < kept and pending[below, leading + place]
        for place, j in enumerate(order[leading:kept]):
            terms[below, place], starts[below, place], costs[below, place] = free[j], new_stride, rss + cost[j]
            for column in range(edges[j], edges[j + 1]):
                for vector in range(5):
                    columns[below, vector, new_stride] = own[vector, column]
                source[new_stride], new_stride = column, new_stride + 1
        base = nodes[depth, _BASE] + stride * stride
        starts[below, kept - leading] = new_stride
        nodes[below, _COUNT] = nodes[below, _CURSOR] = kept - leading
        nodes[below, _SIZE], nodes[below, _RANK], nodes[below, _BASE] = size, rank, base
        for i in range(new_stride):
            row, unsorted = covariances[base + i * new_stride :], own_v[source[i] * span :]
            for j in range(new_stride):
                row[j] = unsorted[np.uint64(source[j])]
        if busy >= 4:  # only then does a lower ceiling repay its cost
            lower_ceilings(covariances[base:], columns[below], new_stride, keys, spare, own_v)
        depth = below
    return count_found
