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
from modelpick.selection.exact.knapsack import Knapsack, add_term, any_fits, fill_slack, start_empty
from modelpick.selection.exact.relaxation import CEILING, COEFFICIENT, DUAL, PROBE, THRESHOLD, lower_ceilings, tighten

# A row of `nodes`: how many free terms, the child in progress, the model's terms and columns, and where its V starts.
_COUNT, _CURSOR, _SIZE, _RANK, _BASE = range(5)
_MILD_INFLATION = 4.5  # of a variance; up to this, collinearity is best left out of the order
_CHILDREN_WORTH_A_CEILING = 4  # only then does a lower ceiling repay its cost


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
    def plant(
        cls, widths: Indices, rank: int, rss: float, coefficients: Vector, covariance: Matrix, ceilings: Vector
    ) -> "Tree":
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
        tree.nodes[0] = count + 1, 1, count + 1, rank, 0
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


class Goal(NamedTuple):
    """What is being searched for."""

    limits: Matrix
    """By terms and columns, the largest RSS that is wanted."""
    parents: IndexRows
    """For each term, padded with -1, those that it needs."""
    circuits: Indices
    """For each term, the last member of its circuit, or -1."""
    padded: bool
    """Whether a model may be wanted for its count of terms. Only then is one with a whole circuit sought as such."""
    price: float
    column_price: float


class _Node(NamedTuple):
    """The child that is being visited."""

    depth: int
    """Its parent's."""
    child: int
    free: Indices
    first: int
    """Where its columns start among its parent's."""
    span: int
    """Its free columns."""
    rss: float
    size: int
    rank: int
    circuit: int
    """One that has just lost its first member, and not its last, so that it must lose another. Or else -1."""


class Bench(NamedTuple):
    """Room to work on one node, so that the kernel allocates nothing."""

    v: Vector
    columns: Matrix
    """The relaxation's vectors."""
    edges: Indices
    """Where each free term's columns start."""
    costs: Vector
    """What dropping each free term alone adds to the RSS."""
    floors: Vector
    """What it adds at least, among others."""
    keys: Vector
    order: Indices
    absent: Mask
    """Of the root's terms."""
    sources: Indices
    spare: Vector
    pivots: Matrix
    knapsack: Knapsack

    @classmethod
    def for_tree(cls, tree: Tree) -> "Bench":
        count, columns, widest = tree.widths.size, tree.columns.shape[2], int(tree.widths.max())
        length = max(count, columns) + 2
        costs, floors, keys, spare = np.zeros((4, length))
        edges, order, sources, shifts = np.empty((4, length), np.int64)
        slack, least = np.empty((2, (count + 1) * (length + widest)))
        return cls(
            v=np.empty(columns**2),
            columns=np.zeros((5, length)),
            edges=edges,
            costs=costs,
            floors=floors,
            keys=keys,
            order=order,
            absent=np.empty(count + 1, np.bool_),
            sources=sources,
            spare=spare,
            pivots=np.zeros((widest + 1, length)),
            knapsack=Knapsack(slack, least, shifts),
        )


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


@inlined
def _deepest_unfinished(tree: Tree) -> int:
    depth = -1
    for level in range(len(tree.pending)):
        for child in range(tree.nodes[level, _COUNT]):
            depth = level if tree.pending[level, child] else depth
    return depth


@inlined
def _last_pending(tree: Tree, depth: int) -> int:
    for child in range(tree.nodes[depth, _CURSOR] - 1, -1, -1):
        if tree.pending[depth, child]:
            return child
    return -1


@inlined
def _broken_circuit(tree: Tree, depth: int, circuits: Indices) -> int:
    """The circuit that was whole until the child in progress at this depth, or -1."""
    circuit = circuits[tree.terms[depth, tree.nodes[depth, _CURSOR]]] if depth else -1
    for level in range(1, depth if circuit >= 0 else 0):
        if circuits[tree.terms[level, tree.nodes[level, _CURSOR]]] == circuit:
            return -1
    return circuit


@inlined
def _enter(tree: Tree, depth: int, child: int, goal: Goal, edges: Indices) -> _Node:
    parent, starts = tree.nodes[depth], tree.starts[depth, child:]
    parent[_CURSOR], tree.pending[depth, child] = child, False
    free, first = tree.terms[depth, child + 1 : parent[_COUNT]], starts[1]
    for j in range(free.size + 1):
        edges[j] = starts[j + 1] - first
    broken = _broken_circuit(tree, depth, goal.circuits)
    rss, rank = tree.costs[depth, child], parent[_RANK] - (0 if broken >= 0 and goal.padded else first - starts[0])
    circuit = -1 if broken == tree.terms[depth, child] else broken
    return _Node(depth, child, free, first, edges[free.size], rss, parent[_SIZE] - 1, rank, circuit)


@inlined
def _count_orphans(tree: Tree, node: _Node, parents: IndexRows, absent: Mask) -> int:
    """Mark the terms that were dropped on the way to a node, and count its free terms that need one of them."""
    absent[:] = False
    for level in range(1, node.depth + 1):
        absent[tree.terms[level, tree.nodes[level, _CURSOR]]] = True
    orphans = 0
    for term in node.free:
        orphans += _is_orphan(parents[term], absent)
    return orphans


@inlined
def _inherit(tree: Tree, node: _Node, bench: Bench) -> None:
    """The node's V and vectors, from its parent's."""
    v, columns = tree.covariances[tree.nodes[node.depth, _BASE] :], tree.columns[node.depth]
    first, span, pivots = node.first, node.span, bench.pivots
    stride, width = first + span, first - tree.starts[node.depth, node.child]
    _eliminate(v, stride, columns[COEFFICIENT], first - width, width, pivots, bench.spare)
    for i in range(span):
        row = bench.v[i * span : (i + 1) * span]
        above, pivot = v[(first + i) * stride + first :], pivots[0, width:]
        factor = pivot[i] if width else 0.0
        for j in range(span):
            row[j] = above[j] - factor * pivot[j]
        for t in range(1, width):
            subtract(row, pivots[t, width + i], pivots[t, width:])
    scale_into(bench.columns[COEFFICIENT, :span], 1.0, bench.spare[width:])
    for vector in (CEILING, THRESHOLD, DUAL, PROBE):
        scale_into(bench.columns[vector, :span], 1.0, columns[vector, first:])


@inlined
def _order_droppable(node: _Node, bench: Bench, goal: Goal, cells: int, offset: float) -> int:
    """Put the terms that could go at all in `order`, and count them.

    The dearest come first, and those that others nearly explain: the relaxation is weak until they are settled.
    """
    knapsack, edges, floors, costs = bench.knapsack, bench.edges, bench.floors, bench.costs
    origin, constrained, count = start_empty(knapsack, cells), goal.parents.shape[1] > 0, 0
    for j in range(node.free.size):
        origin = add_term(knapsack, origin, cells, j, floors[j])
    if not any_fits(knapsack.least[:cells], offset, 0.0, knapsack.slack):
        return 0
    for j in range(node.free.size):
        width, shift = edges[j + 1] - edges[j], knapsack.shifts[j]
        costs[j] = _drop_cost(bench.v, node.span, bench.columns[COEFFICIENT], edges[j], width, bench.pivots)
        if constrained or any_fits(
            knapsack.least[: cells - shift], offset + floors[j], costs[j], knapsack.slack[shift:]
        ):
            bench.order[count], count = j, count + 1
        key = floors[j] + costs[j]
        for column in range(edges[j], edges[j + 1]):
            inflation = bench.v[column * (node.span + 1)]
            key += abs(goal.price) * math.log(inflation / _MILD_INFLATION) if inflation > _MILD_INFLATION else 0.0
        bench.keys[j] = math.inf if 0 <= node.circuit == goal.circuits[node.free[j]] else key / max(width, 1)
    if constrained:
        _respect_marginality(node.free, goal.parents, bench.absent, bench.keys, bench.spare)
    _sort_by_keys(node.free, bench.keys, bench.order, count)
    return count


@inlined
def _mark_hopeful(pending: Mask, bench: Bench, cells: int, offset: float, allowed: int) -> tuple[int, int]:
    """Mark which of the first `allowed` children could lead to a wanted model. Returns the first, and a count."""
    knapsack, leading, hopeful = bench.knapsack, pending.size, 0
    origin = start_empty(knapsack, cells)
    for place in range(pending.size - 1, -1, -1):
        j = bench.order[place]
        pending[place] = place < allowed and any_fits(
            knapsack.least[origin:cells], offset + bench.floors[j], bench.costs[j], knapsack.slack[knapsack.shifts[j] :]
        )
        leading, hopeful = place if pending[place] else leading, hopeful + pending[place]
        origin = add_term(knapsack, origin, cells, j, bench.floors[j])
    return leading, hopeful


@inlined
def _push(tree: Tree, node: _Node, bench: Bench, leading: int, count: int) -> int:
    """Store the node with terms order[leading:count], as those before them stay for good. Returns its columns."""
    below, span, base = node.depth + 1, 0, tree.nodes[node.depth, _BASE] + (node.first + node.span) ** 2
    for place in range(count):
        tree.pending[below, place] = leading + place < count and tree.pending[below, leading + place]
    for place, j in enumerate(bench.order[leading:count]):
        tree.terms[below, place], tree.starts[below, place] = node.free[j], span
        tree.costs[below, place] = node.rss + bench.costs[j]
        for column in range(bench.edges[j], bench.edges[j + 1]):
            for vector in range(5):
                tree.columns[below, vector, span] = bench.columns[vector, column]
            bench.sources[span], span = column, span + 1
    stored, tree.starts[below, count - leading] = tree.nodes[below], span
    stored[_COUNT] = stored[_CURSOR] = count - leading
    stored[_SIZE], stored[_RANK], stored[_BASE] = node.size, node.rank, base
    for i in range(span):
        row, unsorted = tree.covariances[base + i * span :], bench.v[bench.sources[i] * node.span :]
        for j in range(span):
            row[j] = unsorted[np.uint64(bench.sources[j])]
    return span


@inlined
def _branch(tree: Tree, node: _Node, bench: Bench, goal: Goal, orphans: int) -> tuple[bool, int]:
    """Store the node if any of its children is worth a visit. Returns whether it did, and the knapsack's cells."""
    edges, prices = bench.edges[: node.free.size + 1], (goal.price, goal.column_price)
    model = node.rss, node.size, node.rank
    cells, surplus = fill_slack(bench.knapsack, edges, goal.limits, model, max(orphans, 1), prices)
    if surplus == -math.inf:
        return False, 0
    _inherit(tree, node, bench)
    offset = tighten(bench.v, bench.columns, edges, *prices, surplus, bench.floors, bench.spare)
    if offset == math.inf:
        return False, 0
    count, below = _order_droppable(node, bench, goal, cells, offset), node.depth + 1
    allowed = 1 if orphans else count
    if node.circuit >= 0:
        allowed = 0
        for j in bench.order[:count]:
            allowed += goal.circuits[node.free[j]] == node.circuit
    leading, hopeful = _mark_hopeful(tree.pending[below, :count], bench, cells, offset, allowed)
    if hopeful:
        span = _push(tree, node, bench, leading, count)
        if hopeful >= _CHILDREN_WORTH_A_CEILING:
            v = tree.covariances[tree.nodes[below, _BASE] :]
            lower_ceilings(v, tree.columns[below], span, bench.keys, bench.spare, bench.v)
    return hopeful > 0, cells


@lean_kernel
def advance(tree: Tree, bench: Bench, goal: Goal, found: Masks, work: int) -> int:
    """Search until `work` is spent or `found` is full. Returns how many models it found."""
    depth, count = _deepest_unfinished(tree), 0
    while depth >= 0 and work > 0 and count < len(found):  # each turn spends work or climbs
        child = _last_pending(tree, depth)
        if child < 0:
            depth -= 1
            continue
        node = _enter(tree, depth, child, goal, bench.edges)
        wanted, orphans = node.circuit < 0 and node.rss <= goal.limits[node.size, node.rank], 0
        if wanted or goal.parents.shape[1]:
            orphans = _count_orphans(tree, node, goal.parents, bench.absent)
        if wanted and not orphans:
            for term in range(found.shape[1]):
                found[count, term] = not bench.absent[term]
            count += 1
        stored, cells = _branch(tree, node, bench, goal, orphans)
        depth += stored
        work -= 30 + node.free.size + node.span**2 // 8 + node.free.size * cells // 16
    return count
