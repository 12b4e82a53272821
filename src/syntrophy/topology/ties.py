"""Turn a graph's estimates into lengths, which paths use, and weights, which all else uses."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Vector
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph
from syntrophy.core.notes import note

NamedDistance = Literal["signed", "unsigned", "positive", "tom", "unweighted"]
Distance = NamedDistance | Callable[[Vector], Any]

_LEAST_WEIGHT = 1e-12  # an edge at distance 1 is still an edge


class Ties(NamedTuple):
    """An undirected graph with sorted edges, each of which has a length and a weight."""

    n_nodes: int
    source: Indices
    target: Indices
    length: Vector
    weight: Vector

    @classmethod
    def of(cls, lengths: Graph, *, weighted: bool = True) -> "Ties":
        """Weigh a graph of distances: 1 - d, or 1 / (1 + d) if any exceeds 1."""
        graph = lengths.undirected()
        length = graph.estimate
        weight = 1 - length if length.max(initial=0) <= 1 else 1 / (1 + length)
        weight = np.maximum(weight, _LEAST_WEIGHT if weighted else 1.0)
        return cls(graph.n_nodes, graph.source, graph.target, length, weight)

    @property
    def n_edges(self) -> int:
        """The number of edges."""
        return len(self.source)

    def among(self, nodes: Mask) -> "Ties":
        """Return the graph of these nodes, which are whole components, numbered anew."""
        number, kept = nodes.cumsum() - 1, nodes[self.source]
        source, target = number[self.source[kept]], number[self.target[kept]]
        return Ties(int(number[-1]) + 1, source, target, self.length[kept], self.weight[kept])

    def strength(self) -> Vector:
        """Return the sum of each node's weights."""
        ends = np.concatenate([self.source, self.target])
        return np.bincount(ends, np.tile(self.weight, 2), self.n_nodes).astype(np.float64)


def distances(graph: Graph, distance: Distance = "signed") -> Graph:
    """Return the graph whose estimates are distances. A rule may drop edges, or add some."""
    if not np.isfinite(graph.estimate).all():
        raise InputError("Some edges have no finite estimate. Give them one, or remove them.")
    if distance == "tom":
        return _topological_overlap(graph)
    if callable(distance):
        length = _users_lengths(distance, graph.estimate)
    elif distance == "unweighted":
        length = np.ones(graph.n_edges)
    elif graph.kind == "dissimilarity":
        if distance != "signed":
            raise InputError(
                f"The distance {distance!r} is for associations, and these edges are distances "
                "already. Leave it out, or choose 'unweighted' or 'tom'."
            )
        length = graph.estimate
    else:
        r = _within_one(graph.estimate)
        length = np.sqrt(1 - r * r if distance == "unsigned" else (1 - r) / 2)
        if distance == "positive":
            length[r < 0] = np.inf
    if length.min(initial=0) < 0:
        raise InputError(f"A distance cannot be negative, but one is {length.min():g}.")
    every = Graph(
        graph.n_nodes, graph.source, graph.target, length, "dissimilarity", graph.directed
    )
    kept = (length < np.inf) & (graph.source != graph.target)
    return every if kept.all() else every.take(kept)


def _within_one(estimate: Vector) -> Vector:
    largest = np.abs(estimate).max(initial=1)
    if largest > 1 + 1e-9:
        note(f"Distances need estimates from -1 to 1, so they were divided by {largest:.3g}.")
    return estimate / largest


def _users_lengths(function: Callable[[Vector], Any], estimate: Vector) -> Vector:
    length = np.asarray(function(estimate.copy()), dtype=np.float64)
    if length.shape != estimate.shape or np.isnan(length).any():
        raise InputError(
            "The distance function receives an array of the edges' estimates, and must return "
            "one distance for each: 0 or more, or infinity to drop the edge."
        )
    return length


def _topological_overlap(graph: Graph) -> Graph:
    """Link the pairs that are neighbours or share some (Zhang and Horvath 2005)."""
    from scipy import sparse

    if graph.kind == "dissimilarity":
        ties = Ties.of(distances(graph))
        graph = Graph(graph.n_nodes, ties.source, ties.target, ties.weight)
    graph = graph.undirected()
    n_nodes, estimate = graph.n_nodes, _within_one(graph.estimate)
    direct: Any
    if n_nodes < 300 or graph.n_edges > n_nodes**2 / 50:
        direct = graph.to_matrix(estimate)
    else:
        direct = sparse.csr_array((estimate, (graph.source, graph.target)), (n_nodes, n_nodes))
        direct = direct + direct.T
    shared, size = abs(direct + direct @ direct), abs(direct)
    source, target = (ends.astype(np.int64) for ends in shared.nonzero())
    source, target = source[source < target], target[source < target]
    if not len(source):
        return Graph(n_nodes, source, target, np.zeros(0), "dissimilarity")
    strength = size.sum(axis=0)
    most = np.minimum(strength[source], strength[target]) + 1 - size[source, target]
    length = np.maximum(1 - shared[source, target] / most, 0)
    return Graph(n_nodes, source, target, length, "dissimilarity").take(length < 1)
