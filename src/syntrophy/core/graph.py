"""Networks as bare arrays: what methods return and what the topology reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from syntrophy._arrays import Indices, Mask, Matrix, Vector

EdgeKind = Literal["association", "dissimilarity"]
Columns = Mapping[str, NDArray[Any]]


def pair_number(source: Indices, target: Indices, n_nodes: int) -> Indices:
    """Return the places of pairs with source < target in ``np.triu_indices`` order."""
    return source * n_nodes - (source + 1) * (source + 2) // 2 + target


@dataclass(frozen=True, eq=False)
class Graph:
    """Numbered nodes and their edges. An undirected edge appears once, with source < target.

    ``estimate`` is a signed association, or a dissimilarity (small means close). ``modules``
    are those that the method itself found, if it finds any: from 1 by size, and 0 for none.
    """

    n_nodes: int
    source: Indices
    target: Indices
    estimate: Vector
    kind: EdgeKind = "association"
    directed: bool = False
    modules: Indices | None = None

    @classmethod
    def from_matrix(cls, estimate: Matrix, selected: Mask, kind: EdgeKind = "association") -> Self:
        """Make the undirected graph of the selected pairs above the diagonal."""
        source, target = np.divmod(np.flatnonzero(selected), len(selected))
        upper = source < target
        source, target = source[upper], target[upper]
        return cls(len(estimate), source, target, estimate[source, target], kind)

    @classmethod
    def from_pairs(cls, estimate: Matrix, pairs: Indices, kind: EdgeKind = "association") -> Self:
        """Make the undirected graph of the pairs at these places in ``np.triu_indices`` order."""
        starts = pair_number(
            np.arange(len(estimate)), np.arange(1, len(estimate) + 1), len(estimate)
        )
        source = np.searchsorted(starts, pairs, side="right") - 1
        target = pairs - starts[source] + source + 1
        return cls(len(estimate), source, target, estimate[source, target], kind)

    @property
    def n_edges(self) -> int:
        """The number of edges."""
        return len(self.source)

    @property
    def keys(self) -> Indices:
        """One number per edge that identifies its pair: its position in the flat matrix."""
        return self.source * self.n_nodes + self.target

    def take(self, edges: Indices | Mask) -> "Graph":
        """Return the graph of these edges, in this order."""
        source, target, estimate = self.source[edges], self.target[edges], self.estimate[edges]
        return Graph(self.n_nodes, source, target, estimate, self.kind, self.directed, self.modules)

    def undirected(self) -> "Graph":
        """Return each linked pair once, sorted. Of two opposite arcs, the closer tie is kept."""
        if not self.directed:
            keys = self.keys
            return self if (keys[1:] > keys[:-1]).all() else self.take(keys.argsort())
        ends = np.minimum(self.source, self.target), np.maximum(self.source, self.target)
        pairs = Graph(self.n_nodes, *ends, self.estimate, self.kind).take(ends[0] != ends[1])
        remoteness = -np.abs(pairs.estimate) if self.kind == "association" else pairs.estimate
        pairs = pairs.take(remoteness.argsort(kind="stable"))
        return pairs.take(np.unique(pairs.keys, return_index=True)[1])

    def to_matrix(self, values: Vector | None = None) -> Matrix:
        """Return the estimates, or other values of the edges, with zero for the other pairs."""
        values = self.estimate if values is None else values
        matrix = np.zeros((self.n_nodes, self.n_nodes))
        matrix[self.source, self.target] = values
        if not self.directed:
            matrix[self.target, self.source] = values
        return matrix


@dataclass(frozen=True, eq=False)
class NetworkEstimate:
    """What a network method found, without labels.

    Attributes
    ----------
    graph
        The selected edges.
    edge_columns
        Further values for each edge, such as ``p_value``, ``q_value``, ``stability`` or ``n``.
    association
        Every pair's estimate before selection, if the method has one.
    evidence
        A signed score for every pair that grows with the support for an edge, if that is not
        the association itself. Rankings and tests of differences use it.
    details
        Small tables by name, such as a tuning path, each as columns of equal length.
    node_columns
        Further values for each node.
    """

    graph: Graph
    edge_columns: Columns = field(default_factory=dict)
    association: Matrix | None = None
    evidence: Matrix | None = None
    details: Mapping[str, Columns] = field(default_factory=dict)
    node_columns: Columns = field(default_factory=dict)

    def all_pairs(self) -> Matrix:
        """Return the estimate of every pair; zero where a sparse method selected none."""
        return self.graph.to_matrix() if self.association is None else self.association

    def scores(self) -> Matrix:
        """Return the best signed score that the method has for every pair."""
        return self.all_pairs() if self.evidence is None else self.evidence
