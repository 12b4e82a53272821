"""The only module that imports igraph, and only when one of its functions is called."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from syntrophy._arrays import Indices
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph
from syntrophy.topology.ties import Ties

_MOST_EDGES_TO_CUT = 5_000  # each cut takes all shortest paths anew
_GENERATOR = threading.RLock()


def to_igraph(graph: Graph) -> Any:
    """Return an ``igraph.Graph`` with the same nodes and edges in order, and no attributes."""
    import igraph

    pairs = np.column_stack([graph.source, graph.target]).tolist()
    return igraph.Graph(n=graph.n_nodes, edges=pairs, directed=graph.directed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed igraph's generator for the block. The process has only one, so threads take turns."""
    import igraph

    with _GENERATOR:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            yield
        finally:
            igraph.set_random_number_generator(random)


def communities(ties: Ties, algorithm: str, resolution: float, seed: int) -> Indices:
    """Return each node's module by "louvain", "leiden", "walktrap" or "edge-betweenness"."""
    if algorithm == "edge-betweenness" and ties.n_edges > _MOST_EDGES_TO_CUT:
        raise InputError(
            f"Edge betweenness is too slow for more than {_MOST_EDGES_TO_CUT:,} edges, and this "
            f"network has {ties.n_edges:,}. Set modules to 'leiden'."
        )
    graph = to_igraph(Graph(ties.n_nodes, ties.source, ties.target, ties.weight))
    weights = ties.weight.tolist()
    with seeded(seed):
        if algorithm == "louvain":
            found = graph.community_multilevel(weights, resolution=resolution)
        elif algorithm == "leiden":
            found = graph.community_leiden("modularity", weights, resolution, n_iterations=10)
        elif algorithm == "walktrap":
            found = graph.community_walktrap(weights).as_clustering()
        else:
            # igraph takes strengths here, and divides an edge's betweenness by its own.
            found = graph.community_edge_betweenness(
                directed=False, weights=weights
            ).as_clustering()
    return np.array(found.membership, np.int64)
