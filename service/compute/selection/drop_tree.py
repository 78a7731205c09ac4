"""The fast kernel of the exact search: branch and bound over which free terms of a well-conditioned model to drop.

A node holds its free terms' coefficients b and inverse Gram matrix V, so dropping term j raises the RSS by
b_j' V_jj^-1 b_j. Child i drops the node's i-th term and fixes those before it. Given a diagonal D that is at least
the root's V, and so every node's, dropping a set of terms raises the RSS by at least the sum of their b_j^2/D_j.

The kernel knows no criterion. It reports every model whose RSS is within `limits[terms, columns]`.
"""

import math
from typing import NamedTuple

import numpy as np

from service.compute.arrays import IndexRows, Indices, Mask, Masks, Matrix, Vector, inlined, kernel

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
    coefficients: Matrix
    discounts: Matrix
    """1/D for each column."""
    covariances: Vector
    """The upper triangles of each depth's V, as square matrices one after another."""

    @classmethod
    def plant(cls, widths: Indices, rss: float, coefficients: Vector, covariance: Matrix, ceilings: Vector) -> "Tree":
        """The root is the only child of a node that has one more term, with no columns."""
        count, columns = widths.size, coefficients.size
        remaining = np.cumsum(np.sort(widths)[::-1])
        tree = cls(
            np.zeros((count + 2, 5), np.int64),
            *np.zeros((2, count + 2, count + 2), np.int64),
            np.zeros((count + 2, count + 1), np.bool_),
            np.zeros((count + 2, count + 1)),
            *np.zeros((2, count + 2, columns)),
            np.empty(columns * columns + int(remaining @ remaining)),
        )
        tree.nodes[0] = count + 1, 1, count + 1, columns, 0
        tree.terms[0, : count + 1] = np.arange(-1, count)
        tree.starts[0, 2:] = np.cumsum(widths)
        tree.pending[0, 0], tree.costs[0, 0], tree.coefficients[0] = True, rss, coefficients
        tree.discounts[0] = 1 / ceilings
        tree.covariances[: columns * columns] = covariance.ravel()
        return tree

    def split(self) -> "Tree | None":
        """Hand every other child of the shallowest unfinished node to a new tree."""
        depths, children = self.pending.nonzero()
        if depths.size < 2:
            return None
        depth = depths[0]
        other = Tree(*(part.copy() for part in self[:-1]), np.empty_like(self.covariances))
        used = self.nodes[depth, _BASE] + self.starts[depth, self.nodes[depth, _COUNT]] ** 2
        other.covariances[:used] = self.covariances[:used]
        given = children[depths == depth][::2]
        other.pending[:] = False
        other.pending[depth, given], self.pending[depth, given] = True, False
        return other

    def unvisited(self) -> tuple[Vector, Indices]:
        """For each subtree that is left, the least RSS and the fewest columns of its models."""
        depths, children = self.pending.nonzero()
        droppable = self.starts[depths, self.nodes[depths, _COUNT]] - self.starts[depths, children]
        return self.costs[depths, children], self.nodes[depths, _RANK] - droppable


@inlined
def _eliminate(v: Vector, stride: int, b: Vector, first: int, width: int, pivots: Matrix, new_b: Vector) -> None:
    """Drop `width` columns from `first` on: V loses pivots' pivots, and `new_b` holds the later coefficients."""
    span = stride - first
    for j in range(span):
        new_b[first + j] = b[first + j]
    for t in range(width):
        row, pivot = v[(first + t) * stride + first :], pivots[t, first:]
        for j in range(t, span):
            pivot[j] = row[j]
        for earlier in range(t):
            for j in range(t, span):
                pivot[j] -= pivots[earlier, first + t] * pivots[earlier, first + j]
        scale = 1.0 / math.sqrt(pivot[t])
        shift = new_b[first + t] * scale
        tail, rest = pivot[t:span], new_b[first + t :]
        for j in range(tail.size):
            tail[j] *= scale
            rest[j] -= shift * tail[j]


@inlined
def _group_cost(v: Vector, stride: int, pivots: Matrix, width: int, b: Vector, first: int, last: int, lower: Matrix) -> float:
    """b' V^-1 b over one term's columns, after the elimination."""
    size, cost = last - first, 0.0
    for i in range(size + 1):  # the last row solves for b
        for j in range(min(i + 1, size)):
            entry = b[first + j] if i == size else v[(first + j) * stride + first + i]
            for t in range(width if i < size else 0):
                entry -= pivots[t, first + i] * pivots[t, first + j]
            for t in range(j):
                entry -= lower[i, t] * lower[j, t]
            lower[i, j] = math.sqrt(entry) if i == j else entry / lower[j, j]
            cost += lower[i, j] ** 2 if i == size else 0.0
    return cost


@inlined
def _insert(ascending: Vector, count: int, value: float) -> None:
    while count > 0 and ascending[count - 1] > value:
        ascending[count] = ascending[count - 1]
        count -= 1
    ascending[count] = value


@inlined
def _rank_for_marginality(terms: Indices, parents: IndexRows, absent: Mask, keys: Vector, by_term: Vector) -> bool:
    """Raise keys so that a term sorts after those it needs, and first if one is gone. Say whether any is."""
    orphaned = False
    for position, term in enumerate(terms):
        by_term[term] = keys[position]
    for position, term in enumerate(terms):
        orphan = False
        for parent in parents[term]:
            orphan |= parent >= 0 and absent[parent]
        if orphan:
            orphaned, keys[position] = True, math.inf
        else:
            for parent in parents[term]:
                if parent >= 0:
                    by_term[parent] = max(by_term[parent], keys[position])
    for position, term in enumerate(terms):
        keys[position] = max(keys[position], by_term[term])
    return orphaned


@kernel
def advance(
    nodes: IndexRows,
    terms: IndexRows,
    starts: IndexRows,
    pending: Masks,
    costs: Matrix,
    coefficients: Matrix,
    discounts: Matrix,
    covariances: Vector,
    parents: IndexRows,
    limits: Matrix,
    found: Masks,
    work: int,
) -> tuple[int, int]:
    """Search until `work` is spent or `found` is full. Returns the models found and the nodes visited."""
    total, columns = found.shape[1], coefficients.shape[1]
    widest = max(1, (starts[0, 1:] - starts[0, :-1]).max())
    pivots, lower, new_b = np.empty((widest, columns)), np.empty((widest + 1, widest)), np.empty(columns)
    cost, floor, keys, slack, smallest, by_term = np.zeros((6, total + 2))
    order, source, absent = np.empty(total, np.int64), np.empty(columns, np.uint64), np.zeros(total + 1, np.bool_)
    depth, count_found, visited = pending.shape[0] - 1, 0, 0
    while depth >= 0 and not pending[depth].any():
        depth -= 1

    while depth >= 0 and work > 0 and count_found < len(found):
        child = nodes[depth, _CURSOR] - 1
        while child >= 0 and not pending[depth, child]:
            child -= 1
        if child < 0:
            depth -= 1
            continue
        nodes[depth, _CURSOR], pending[depth, child] = child, False
        visited += 1

        # The child's free terms are those after it. Each has its exact cost, and a floor that adds up over a set.
        count, edges = nodes[depth, _COUNT] - child - 1, starts[depth, child + 1 :]
        free, stride = terms[depth, child + 1 : child + 1 + count], edges[count]
        width, v = edges[0] - starts[depth, child], covariances[nodes[depth, _BASE] :]
        rss, size, rank = costs[depth, child], nodes[depth, _SIZE] - 1, nodes[depth, _RANK] - width
        work -= 20 + stride - edges[0]
        _eliminate(v, stride, coefficients[depth], edges[0] - width, width, pivots, new_b)
        extra_columns = 0
        for j in range(count):
            first, last = edges[j], edges[j + 1]
            if last - first == 1:
                variance = v[first * (stride + 1)]
                for t in range(width):
                    variance -= pivots[t, first] ** 2
                cost[j], floor[j] = new_b[first] ** 2 / variance, new_b[first] ** 2 * discounts[depth, first]
            else:
                cost[j], floor[j] = _group_cost(v, stride, pivots, width, new_b, first, last, lower), 0.0
                for column in range(first, last):
                    floor[j] += new_b[column] ** 2 * discounts[depth, column]
                extra_columns += max(last - first - 1, 0)
                work -= (last - first) ** 2
            keys[j] = cost[j]

        orphaned = False
        if parents.shape[1] or rss <= limits[size, rank]:
            absent[:] = False
            for level in range(1, depth + 1):
                absent[terms[level, nodes[level, _CURSOR]]] = True
        if parents.shape[1]:
            orphaned = _rank_for_marginality(free, parents, absent, keys, by_term)
        if rss <= limits[size, rank] and not orphaned:
            found[count_found] = ~absent[:total]
            count_found += 1

        # How much the RSS may rise when d more terms go, and from that which terms could go at all.
        for j in range(count):
            _insert(smallest, j, floor[count - 1 - j])
        spent, most_cost, most_floor = 0.0, -1.0, -1.0
        for d in range(1, count + 1):
            slack[d] = limits[size - d, max(rank - d - extra_columns, rank - stride + edges[0])] - rss
            if spent + smallest[d - 1] <= slack[d]:
                most_cost, most_floor = max(most_cost, slack[d]), max(most_floor, slack[d] - spent)
            spent += smallest[d - 1]
        if most_cost < 0.0:
            continue

        kept = 0
        for j in range(count):
            if parents.shape[1] or (cost[j] <= most_cost and floor[j] <= most_floor):
                place = kept
                while place > 0 and (
                    keys[order[place - 1]] < keys[j]
                    or (keys[order[place - 1]] == keys[j] and free[order[place - 1]] > free[j])
                ):
                    order[place] = order[place - 1]
                    place -= 1
                order[place], kept = j, kept + 1

        # Which of its children could lead to a wanted model. Terms before the first such child stay for good.
        below, leading, wider, droppable = depth + 1, kept, 0, 0
        for place in range(kept - 1, -1, -1):
            j, later = order[place], kept - 1 - place
            wider, droppable = wider + max(edges[j + 1] - edges[j] - 1, 0), droppable + edges[j + 1] - edges[j]
            alive, spent = False, floor[j]
            for d in range(1, later + 2 if place == 0 or not orphaned else 0):
                room = limits[size - d, rank - min(d + wider, droppable)] - rss if extra_columns else slack[d]
                if max(spent, cost[j]) <= room:
                    alive = True
                    break
                spent += smallest[d - 1]
            pending[below, place] = alive
            leading = place if alive else leading
            _insert(smallest, later, floor[j])
        if leading == kept:
            continue

        new_stride = 0
        for place in range(kept - leading):
            j = order[leading + place]
            terms[below, place], starts[below, place], costs[below, place] = free[j], new_stride, rss + cost[j]
            pending[below, place] = pending[below, leading + place]
            for column in range(edges[j], edges[j + 1]):
                source[new_stride] = column
                coefficients[below, new_stride], discounts[below, new_stride] = new_b[column], discounts[depth, column]
                new_stride += 1
        pending[below, kept - leading : kept] = False
        starts[below, kept - leading] = new_stride
        base = nodes[depth, _BASE] + stride * stride
        nodes[below, _COUNT] = nodes[below, _CURSOR] = kept - leading
        nodes[below, _SIZE], nodes[below, _RANK], nodes[below, _BASE] = size, rank, base
        for i in range(new_stride):
            row, others, own = covariances[base + i * (new_stride + 1) :], source[i:new_stride], source[i]
            for j in range(others.size):
                row[j] = v[min(own, others[j]) * np.uint64(stride) + max(own, others[j])]
            for t in range(width):
                pivot, factor = pivots[t], pivots[t, own]
                for j in range(others.size):
                    row[j] -= factor * pivot[others[j]]
        work -= new_stride * new_stride // 8
        depth = below
    return count_found, visited
