"""Count the triangles on each edge, and the graphlets of up to four nodes around each node."""

import math
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.bands import by_bands
from syntrophy._solvers.graphs.adjacency import Adjacency
from syntrophy._solvers.kernel import kernel

N_ORBITS = 15

# For each orbit: how often a node in a denser orbit also fills it, if edges may be left out.
_CONTAINED = {
    1: {3: 2},
    2: {3: 1},
    4: {8: 2, 9: 2, 10: 1, 12: 4, 13: 2, 14: 6},
    5: {8: 2, 10: 1, 11: 2, 12: 2, 13: 4, 14: 6},
    6: {9: 1, 10: 1, 12: 2, 13: 1, 14: 3},
    7: {11: 1, 13: 1, 14: 1},
    8: {12: 1, 13: 1, 14: 3},
    9: {12: 2, 14: 3},
    10: {12: 2, 13: 2, 14: 6},
    11: {13: 2, 14: 3},
    12: {14: 3},
    13: {14: 3},
}
_TO_INDUCED = np.eye(N_ORBITS)
for _orbit, _denser in reversed(_CONTAINED.items()):
    _TO_INDUCED[_orbit] -= np.array(list(_denser.values())) @ _TO_INDUCED[list(_denser)]


class Cycles(NamedTuple):
    """The triangles on each edge, and the cycles of four through each node."""

    triangles: Vector
    squares: Vector


def short_cycles(lists: Adjacency, workers: int = 1) -> Cycles:
    """Count the cycles of an undirected graph that have three and four nodes."""
    n_nodes = len(lists.start) - 1
    cycles = Cycles(np.zeros(len(lists.edge) // 2), np.zeros(n_nodes))

    def count(first: int, stop: int) -> None:
        _count_cycles(first, stop, *lists, np.empty(n_nodes, np.int64), *cycles)

    by_bands(count, n_nodes, workers)
    return cycles


def orbit_counts(lists: Adjacency, cycles: Cycles) -> Matrix:
    """Return, with orbits in rows, how often each node takes each place in an induced graphlet.

    The lists must be sorted. Subgraphs are counted by formula whether induced or not, and only
    cliques are listed; a triangular system then gives the induced counts.
    """
    n_nodes = len(cycles.squares)
    counts = np.zeros((N_ORBITS, n_nodes))
    counts[8] = cycles.squares
    marks = np.full((3, n_nodes), -1)
    _count_cliques(*lists, cycles.triangles, marks[0], marks[1], marks[2], counts)
    _count_by_formula(*lists, cycles.triangles, counts)
    return _TO_INDUCED @ counts


@kernel
def _count_cycles(
    first: int,
    stop: int,
    start: Indices,
    neighbor: Indices,
    edge: Indices,
    shared: Indices,
    triangles: Vector,
    squares: Vector,
) -> None:
    for v in range(first, stop):
        if start[v] == start[v + 1]:
            continue
        for u in range(len(shared)):
            shared[u] = 0
        for arc in range(start[v], start[v + 1]):
            u = neighbor[arc]
            for onward in range(np.uint64(start[u]), np.uint64(start[u + 1])):
                shared[np.uint64(neighbor[onward])] += 1
        shared[v], pairs = 0, 0
        for u in range(len(shared)):
            pairs += shared[u] * (shared[u] - 1)
        squares[v] = pairs / 2
        for arc in range(start[v], start[v + 1]):
            triangles[edge[arc]] = shared[neighbor[arc]]


@kernel
def _count_cliques(
    start: Indices,
    neighbor: Indices,
    edge: Indices,
    triangles: Vector,
    edge_to: Indices,
    shared_by: Indices,
    later: Indices,
    counts: Matrix,
) -> None:
    """Visit each triangle v < u < w once, for orbits 12 and 14."""
    for v in range(len(later)):
        later[v] = start[v]
        while later[v] < start[v + 1] and neighbor[later[v]] < v:
            later[v] += 1
    for v in range(len(later)):
        for arc in range(later[v], start[v + 1]):
            edge_to[neighbor[arc]] = edge[arc]
        for arc in range(later[v], start[v + 1]):
            u, vu = neighbor[arc], edge[arc]
            # Backwards, so that all shared neighbours beyond w are marked when w is reached.
            for onward in range(start[u + 1] - 1, later[u] - 1, -1):
                w = neighbor[onward]
                if edge_to[w] < 0:
                    continue
                shared_by[w], cliques = vu, 0
                for last in range(np.uint64(later[w]), np.uint64(start[w + 1])):
                    x = np.uint64(neighbor[last])
                    closes = shared_by[x] == vu
                    counts[14, x] += closes
                    cliques += closes
                for node, opposite in ((v, edge[onward]), (u, edge_to[w]), (w, vu)):
                    counts[12, node] += triangles[opposite] - 1
                    counts[14, node] += cliques
        for arc in range(later[v], start[v + 1]):
            edge_to[neighbor[arc]] = -1


@kernel
def _count_by_formula(
    start: Indices, neighbor: Indices, edge: Indices, triangles: Vector, counts: Matrix
) -> None:
    for v in range(len(start) - 1):
        for arc in range(start[v], start[v + 1]):
            onward = start[neighbor[arc] + 1] - start[neighbor[arc]] - 1
            closed = triangles[edge[arc]]
            counts[1, v] += onward
            counts[3, v] += closed / 2
            counts[6, v] += onward * (onward - 1) / 2
            counts[10, v] += closed * (onward - 1)
            counts[13, v] += closed * (closed - 1) / 2
    for v in range(len(start) - 1):
        degree, closed = start[v + 1] - start[v], counts[3, v]
        counts[0, v] = degree
        counts[2, v] = degree * (degree - 1) // 2
        counts[4, v] = -degree * (degree - 1) - 2 * closed
        counts[5, v] = (degree - 1) * counts[1, v] - 2 * closed
        counts[7, v] = degree * (degree - 1) * (degree - 2) // 6
        counts[9, v] = -2 * closed
        counts[11, v] = closed * (degree - 2)
        for arc in range(start[v], start[v + 1]):
            counts[4, v] += counts[1, neighbor[arc]]
            counts[9, v] += counts[3, neighbor[arc]]


@kernel
def correlate_orbits(
    counts: Matrix, order: Indices, nodes: Mask, ranks: Matrix, correlations: Matrix
) -> None:
    """Fill in the rank correlations of the rows of ``counts`` over some nodes.

    The last column is a made-up node of ones that keeps a row from being constant; in a row that
    is all ones, it ranks highest. ``order`` sorts each row.
    """
    n_orbits, n_columns = counts.shape
    last, n_used = n_columns - 1, 1
    for v in range(last):
        n_used += nodes[v]
    for row in range(n_orbits):
        first, below = 0, 0
        while first < n_columns:
            stop, tied = first, 0
            while (
                stop < n_columns and counts[row, order[row, stop]] == counts[row, order[row, first]]
            ):
                tied += order[row, stop] == last or nodes[order[row, stop]]
                stop += 1
            for position in range(first, stop):
                v = order[row, position]
                centred = (v == last) * n_used - 1 if tied == n_used else 2 * below + tied - n_used
                ranks[row, v] = centred * (v == last or nodes[v])
            first, below = stop, below + tied
        for other in range(row, -1, -1):
            product = 0.0
            for v in range(n_columns):
                product += ranks[row, v] * ranks[other, v]
            if other < row:
                product /= math.sqrt(correlations[row, row] * correlations[other, other])
            correlations[row, other] = correlations[other, row] = product
    for row in range(n_orbits):
        correlations[row, row] = 1.0
