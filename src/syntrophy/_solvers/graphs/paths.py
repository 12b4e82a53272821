"""All shortest paths in one pass, which serves betweenness, closeness and path length."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.bands import by_bands
from syntrophy._solvers.graphs.adjacency import Adjacency
from syntrophy._solvers.kernel import kernel

_TIE = 1 + 1e-12  # paths whose lengths differ by rounding alone are equally short
_ZERO = 1e-6  # an edge under this share of the longest joins two nodes that coincide
_ARCS_PER_CALL = 50_000_000  # return to Python now and then, so that Ctrl-C is heard
_MOST_CALLS = 200


class Paths(NamedTuple):
    """For each node: the ordered pairs whose paths cross it, and sums over those that reach it."""

    crossing: Vector
    reached: Vector
    length: Vector
    reciprocal: Vector


def shortest_paths(lists: Adjacency, length: Vector, weight: Vector, workers: int = 1) -> Paths:
    """Sum up the shortest paths into every node, given each edge's length (Brandes 2001).

    The paths from each node count ``weight`` times, so that a sample of nodes can stand for all.
    An edge of length 0 is a path like any other. Its reciprocal would be infinite, so there it
    counts as the shortest edge that has a length.
    """
    n_nodes, n_arcs = len(lists.start) - 1, len(lists.edge)
    arcs = _arc_lengths(lists.start, lists.edge, length)
    # Unsigned indices spare the inner loop its checks for negative ones.
    graph = lists.start.view(np.uint64), lists.neighbor.view(np.uint64), *arcs

    def from_band(first: int, stop: int) -> Matrix:
        sums = np.zeros((4, n_nodes))
        scratch = np.empty((3, n_nodes)), np.empty((3, max(n_arcs, n_nodes) + 1), np.uint64)
        _from_sources(first, stop, weight, *graph, *scratch, sums)
        return sums

    height = max(_ARCS_PER_CALL // (n_arcs + 1), n_nodes // _MOST_CALLS, 1)
    return Paths(*np.sum(by_bands(from_band, n_nodes, workers, height), axis=0))


@kernel
def _arc_lengths(
    start: Indices, edge: Indices, edge_length: Vector
) -> tuple[Vector, Vector, float]:
    """Return each arc's length, each node's shortest arc, and the shortest edge with a length."""
    longest = 0.0
    for value in edge_length:
        longest = value if value > longest else longest
    nearest = longest = longest if longest else 1.0
    length, shortest = np.zeros(len(edge)), np.zeros(len(start) - 1)
    for v in range(len(shortest)):
        shortest[v] = np.inf
        for arc in range(start[v], start[v + 1]):
            value = edge_length[edge[arc]]
            nearest = value if _ZERO * longest < value < nearest else nearest
            # Counting paths needs every step to lead strictly further.
            length[arc] = value = value if value > 1e-9 * longest else 1e-9 * longest
            shortest[v] = value if value < shortest[v] else shortest[v]
    return length, shortest, nearest


@kernel
def _from_sources(
    first: int,
    stop: int,
    weight: Vector,
    start: NDArray[np.uint64],
    neighbor: NDArray[np.uint64],
    length: Vector,
    shortest_arc: Vector,
    nearest: float,
    numbers: Matrix,
    indices: NDArray[np.uint64],
    sums: Matrix,
) -> None:
    """Run Dijkstra's search in rounds, without a heap (Crauser et al. 1998).

    A round settles every node that no other open node could still reach by a shorter way. Edges
    are of similar length, so rounds are few. Lists grow by a store and a conditional step, since
    branches here cannot be predicted.
    """
    distance, n_paths, dependency = numbers[0], numbers[1], numbers[2]
    queue, tail, taken = indices[0], indices[1], indices[2]
    zero: Any = np.uint64(0)
    one = np.uint64(1)
    for origin in range(first, stop):
        if start[origin] == start[origin + 1] or not weight[origin]:
            continue
        for j in range(len(distance)):
            distance[j], n_paths[j], dependency[j] = np.inf, 0.0, 0.0
        distance[origin], n_paths[origin], queue[0] = 0.0, 1.0, origin
        settled, found, n_taken = zero, one, zero
        while settled < found:
            closest, safe = np.inf, np.inf
            for i in range(settled, found):
                here = distance[queue[i]]
                beyond = here + shortest_arc[queue[i]]
                closest = here if here < closest else closest
                safe = beyond if beyond < safe else safe
            safe /= _TIE * _TIE
            safe = closest if closest > safe else safe
            ready = settled
            for i in range(settled, found):
                v = queue[i]
                queue[i] = queue[ready]
                queue[ready] = v
                ready += np.uint64(distance[v] <= safe)
            for i in range(settled, ready):
                v = queue[i]
                here = distance[v]
                for arc in range(start[v], start[v + one]):
                    u = neighbor[arc]
                    old, new = distance[u], here + length[arc]
                    distance[u] = new if new < old else old
                    queue[found] = u
                    found += np.uint64(old == np.inf)
                    tail[n_taken], taken[n_taken] = v, arc
                    n_taken += np.uint64(new <= old * _TIE)
            settled = ready
        n_tight = zero
        for i in range(n_taken):
            v, last = tail[i], taken[i]
            u = neighbor[last]
            tail[n_tight], taken[n_tight] = v, u
            n_tight += np.uint64(distance[v] + length[last] <= distance[u] * _TIE)
        for i in range(n_tight):
            n_paths[taken[i]] += n_paths[tail[i]]
        for i in range(n_tight):
            v, u = tail[n_tight - one - i], taken[n_tight - one - i]
            dependency[v] += n_paths[v] / n_paths[u] * (1 + dependency[u])
        for i in range(one, found):
            v, times = queue[i], weight[origin]
            sums[0, v] += times * dependency[v]
            sums[1, v] += times
            sums[2, v] += times * distance[v]
            sums[3, v] += times / (distance[v] if distance[v] > nearest else nearest)
