"""An approximate Cholesky factor of a graph's Laplacian, which preconditions it however poorly it is connected.

Eliminating a vertex joins all its neighbours. Here a random tree with the same expected weights joins them instead,
so the graph never grows. On chains and trees the factor is exact.
"""

from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Mask, Vector, kernel
from modelpick.budget import reserve_cells
from modelpick.numerics.factorise import row_blocks

_GOLDEN = 0.6180339887498949  # its multiples are spread evenly, and stand in for random numbers
_EDGES_PER_CALL = 100_000


class _Graph(NamedTuple):
    """Each edge is two links, 2 e and 2 e + 1, in the lists of its two ends."""

    firsts: Indices
    nexts: Indices
    targets: Indices
    weights: Vector
    """Of each edge; 0 once it is gone."""
    degrees: Indices
    alive: Mask
    seen: Indices
    """Scratch: each neighbour's link, or -1."""


class _Steps(NamedTuple):
    """Vertices in the order of their elimination. Each passes shares of its value on to its neighbours."""

    vertices: Indices
    inverse_pivots: Vector
    ends: Indices
    neighbours: Indices
    shares: Vector


@kernel
def _link(graph: _Graph) -> None:
    for link in range(graph.targets.size):
        source = graph.targets[link ^ 1]
        graph.nexts[link], graph.firsts[source] = graph.firsts[source], link
        graph.degrees[source] += 1


@kernel
def _eliminate(graph: _Graph, candidates: Indices, limit: int, steps: _Steps) -> int:
    """Of the candidates, those whose degree is still within the limit. Returns their number."""
    firsts, nexts, targets, weights, degrees, alive, seen = graph
    links, sizes, done, end, draw = np.empty(limit, np.int64), np.empty(limit), 0, 0, 0.0
    for vertex in candidates:
        if degrees[vertex] > limit:
            continue
        link, count, total = firsts[vertex], 0, 0.0
        for _ in range(nexts.size):
            if link < 0:
                break
            other, weight = targets[link], weights[link >> 1]
            if weight > 0.0 and seen[other] >= 0:  # a parallel edge
                weights[seen[other] >> 1] += weight
                weights[link >> 1], degrees[other] = 0.0, degrees[other] - 1
            elif weight > 0.0:
                seen[other], links[count], count = link, link, count + 1
            link, total = nexts[link], total + weight
        for i in range(count):
            sizes[i], seen[targets[links[i]]] = weights[links[i] >> 1], -1
        order, rest = np.argsort(sizes[:count]), 0.0
        for i in range(count - 1, -1, -1):  # from the heaviest, so that `sizes` become sums over the heavier
            link = links[order[i]]
            other, weight = targets[link], weights[link >> 1]
            steps.neighbours[end + i], steps.shares[end + i], sizes[i] = other, weight / total, rest + weight
            weights[link >> 1] = weight / total * rest
            if weights[link >> 1] > 0.0:  # the edge now joins this neighbour to a heavier one
                draw, low, high = (draw + _GOLDEN) % 1.0, i + 1, count - 1
                while low < high:
                    middle = (low + high + 1) // 2
                    low, high = (middle, high) if sizes[middle] > draw * rest else (low, middle - 1)
                partner = steps.neighbours[end + low]
                targets[link ^ 1], nexts[link], firsts[partner] = partner, firsts[partner], link
                degrees[partner] += 1
            else:
                degrees[other] -= 1
            rest += weight
        end, alive[vertex] = end + count, False
        steps.vertices[done], steps.inverse_pivots[done], steps.ends[done] = vertex, 1.0 / total if count else 0.0, end
        done += 1
    return done


@kernel
def _substitute(steps: _Steps, values: Vector) -> None:
    vertices, inverse_pivots, ends, neighbours, shares = steps
    for step in range(vertices.size):
        for entry in range(ends[step - 1] if step else 0, ends[step]):
            values[neighbours[entry]] += shares[entry] * values[vertices[step]]
    for step in range(vertices.size - 1, -1, -1):
        value = values[vertices[step]] * inverse_pivots[step]
        for entry in range(ends[step - 1] if step else 0, ends[step]):
            value += shares[entry] * values[neighbours[entry]]
        values[vertices[step]] = value


class Elimination:
    """Of the Laplacian that is left on vertices 0 to `size` once all the others are eliminated."""

    def __init__(self, sources: Indices, targets: Indices, weights: Vector, size: int) -> None:
        """`targets` are among those vertices, and `sources` among the others."""
        count = int(sources.max(initial=size)) + 1
        reserve_cells(16 * weights.size + 8 * count, "the graph of the absorbed effects")
        ends = np.column_stack([sources, targets]).ravel().astype(np.int64)
        firsts, seen = np.full((2, count), -1)
        degrees, alive = np.zeros(count, np.int64), np.ones(count, np.bool_)
        self._graph = _Graph(firsts, np.empty_like(ends), ends, weights.copy(), degrees, alive, seen)
        _link(self._graph)
        self._eliminate(np.arange(size, count))
        pieces: list[_Steps] = []
        for _ in range(size):  # each round takes the vertices with the fewest neighbours, and at least one
            if not (left := np.flatnonzero(alive[:size])).size:
                break
            pieces += self._eliminate(left[degrees[left] <= np.quantile(degrees[left], 0.25)])
        self._steps = _Steps(*map(np.concatenate, zip(*pieces, strict=True)))
        self._steps.ends[:] = np.cumsum(np.concatenate([np.diff(piece.ends, prepend=0) for piece in pieces]))
        del self._graph

    def _eliminate(self, candidates: Indices) -> list[_Steps]:
        limit, pieces = int(1.5 * self._graph.degrees[candidates].max()) + 1, []
        for start, stop in row_blocks(candidates.size, max(_EDGES_PER_CALL // limit, 1)):
            count = stop - start
            vertices, ends, neighbours = (np.empty(length, np.int64) for length in (count, count, count * limit))
            steps = _Steps(vertices, np.empty(count), ends, neighbours, np.empty(count * limit))
            done = _eliminate(self._graph, candidates[start:stop], limit, steps)
            used = ends[done - 1] if done else 0
            of_vertices = vertices[:done], steps.inverse_pivots[:done], ends[:done]
            pieces.append(_Steps(*of_vertices, neighbours[:used].copy(), steps.shares[:used].copy()))
        return pieces

    def solve(self, values: Vector) -> Vector:
        solution = values.copy()
        _substitute(self._steps, solution)
        return solution
