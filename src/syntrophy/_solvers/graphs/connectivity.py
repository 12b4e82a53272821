"""The fewest edges or nodes that disconnect a graph, by flows into a growing set (Even 1975)."""

import numpy as np

from syntrophy._arrays import Indices, Mask
from syntrophy._solvers.graphs.adjacency import Adjacency
from syntrophy._solvers.kernel import kernel


def edge_connectivity(n_nodes: int, source: Indices, target: Indices, min_degree: int) -> int:
    """Return the least flow from any node to those before it, which is the smallest cut."""
    nodes = np.arange(n_nodes)
    origins = np.where(_in_doubt(n_nodes, target, min_degree), nodes, -1)
    return _least_flow(n_nodes, source, target, 1, origins[1:], nodes[:-1], 0, min_degree)


def vertex_connectivity(n_nodes: int, source: Indices, target: Indices, min_degree: int) -> int:
    """Return the size of the smallest separating set of a connected graph.

    It either parts two of the first ``min_degree`` nodes, or some later node from all before it.
    Node v is split into an entrance v and an exit v + n, so that one path can pass it.
    """
    entrance, leave = np.arange(n_nodes), np.arange(n_nodes, 2 * n_nodes)
    tail = np.concatenate([entrance, source + n_nodes, target + n_nodes])
    head = np.concatenate([leave, target, source])
    apart = np.tri(min_degree, k=-1, dtype=bool)
    early = target < min_degree
    apart[target[early], source[early]] = False
    first, second = np.nonzero(apart)
    later = np.where(_in_doubt(n_nodes, target, min_degree) & (entrance >= min_degree), leave, -1)
    origins = np.concatenate([first + n_nodes, later[1:]])
    sinks = np.concatenate([second, leave[:-1]])
    return _least_flow(2 * n_nodes, tail, head, 0, origins, sinks, len(first), min_degree)


def _in_doubt(n_nodes: int, target: Indices, enough: int) -> Mask:
    """Mark the nodes whose own edges to earlier nodes do not already carry enough."""
    return np.bincount(target, minlength=n_nodes) < enough


def _least_flow(
    n_nodes: int,
    tail: Indices,
    head: Indices,
    backwards: int,
    origins: Indices,
    sinks: Indices,
    n_pairs: int,
    limit: int,
) -> int:
    """Return the least of several flows through arcs of capacity 1, or ``limit`` if that is less.

    The first ``n_pairs`` flows have one sink each; from then on the sinks add up. An origin of -1
    only adds its sink.
    """
    ends = np.column_stack([tail, head])  # arc a runs against arc a ^ 1
    lists = Adjacency.of(n_nodes, ends.ravel(), ends[:, ::-1].ravel(), directed=True)
    capacity = np.tile([1, backwards], len(tail))
    scratch = np.zeros((5, n_nodes), np.int64)
    return _flows(
        *lists, capacity, np.zeros_like(capacity), origins, sinks, n_pairs, limit, scratch
    )


@kernel
def _flows(
    start: Indices,
    neighbor: Indices,
    arc_of: Indices,
    capacity: Indices,
    used: Indices,
    origins: Indices,
    sinks: Indices,
    n_pairs: int,
    limit: int,
    scratch: Indices,
) -> int:
    is_sink, seen, parent, via, queue = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    search = 0
    for job in range(len(origins)):
        origin, flow = origins[job], 0
        is_sink[sinks[job]] = 1
        # An arc's use is stored on top of a level that rises with each job, which saves clearing.
        level = 4 * job + 2
        while origin >= 0 and flow < limit:
            search += 1
            seen[origin], queue[0], front, back, end = search, origin, 0, 1, -1
            while front < back and end < 0:
                v = queue[front]
                front += 1
                for position in range(start[v], start[v + 1]):
                    u, arc = neighbor[position], arc_of[position]
                    if used[arc] < level - 1:
                        used[arc] = used[arc ^ 1] = level
                    if seen[u] != search and used[arc] - level < capacity[arc]:
                        seen[u], parent[u], via[u], queue[back] = search, v, arc, u
                        back += 1
                        if is_sink[u]:
                            end = u
                            break
            if end < 0:
                limit = flow
                break
            while end != origin:
                used[via[end]] += 1
                used[via[end] ^ 1] -= 1
                end = parent[end]
            flow += 1
        is_sink[sinks[job]] = job >= n_pairs
        if limit == 1:
            break
    return limit
