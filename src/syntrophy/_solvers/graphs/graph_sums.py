"""The sums over a graph's edges and nodes from which its simple properties follow."""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Vector
from syntrophy._solvers.kernel import kernel


class Sums(NamedTuple):
    """What ``graph_sums`` returns, in order."""

    n_nodes: int
    n_edges: int
    length: float
    modularity: float
    local_clustering: float
    n_forks: int
    closed_triples: float
    triples: float
    path_length: float
    n_paths: float


@kernel
def graph_sums(
    start: Indices,
    neighbor: Indices,
    edge: Indices,
    length: Vector,
    weight: Vector,
    triangles: Vector,
    path_length: Vector,
    reached: Vector,
    nodes: Mask,
    module: Indices,
    module_weight: Vector,
) -> tuple[int, int, float, float, float, int, float, float, float, float]:
    """Sum over ``nodes``, which are whole components. A fork has two neighbours or more.

    Local clustering is that of Barrat et al. (2004).
    """
    n_nodes = n_arcs = n_forks = 0
    lengths = inside = total = local = closed = triples = paths = n_paths = 0.0
    share = np.zeros(len(nodes) + 1)
    for v in range(len(nodes)):
        if not nodes[v]:
            continue
        degree, strength, closed_weight = start[v + 1] - start[v], 0.0, 0.0
        for arc in range(start[v], start[v + 1]):
            e = edge[arc]
            lengths, closed = lengths + length[e], closed + triangles[e]
            strength, closed_weight = strength + weight[e], closed_weight + weight[e] * triangles[e]
            share[module[v]] += module_weight[e]
            total += module_weight[e]
            inside += module_weight[e] * (module[v] == module[neighbor[arc]])
        if degree > 1:
            local, n_forks = local + closed_weight / (strength * (degree - 1)), n_forks + 1
        n_nodes, n_arcs, triples = n_nodes + 1, n_arcs + degree, triples + degree * (degree - 1)
        paths, n_paths = paths + path_length[v], n_paths + reached[v]
    for part in share:
        inside -= part * part / total
    modularity = inside / total if n_arcs else 0.0
    return (
        n_nodes,
        n_arcs // 2,
        lengths / 2,
        modularity,
        local,
        n_forks,
        closed,
        triples,
        paths,
        n_paths,
    )
