"""The passes over a graph that its properties share. The largest component needs none anew."""

import math

import numpy as np

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._solvers.adjacency import Adjacency
from syntrophy._solvers.connectivity import edge_connectivity, vertex_connectivity
from syntrophy._solvers.orbits import N_ORBITS, orbit_counts, short_cycles
from syntrophy._solvers.paths import shortest_paths
from syntrophy._solvers.spectrum import leading_eigenpair, log_trace_exp
from syntrophy.core.graph import Graph
from syntrophy.core.notes import note
from syntrophy.topology.modules import numbered_by_size
from syntrophy.topology.ties import Ties

# Past these limits, each measure alone would take minutes.
_MAX_CLIQUE_STEPS = 2e10
_MAX_CUT_DEGREE = 150


class Survey:
    """Components, shortest paths and triangles. Only paths follow the direction of edges."""

    def __init__(self, lengths: Graph, whole: Ties) -> None:
        self.lengths, self.whole = lengths, whole
        self.furthest = float(whole.length.max(initial=1))
        component = whole.lists.components()
        self.n_components = int(component.max()) + 1
        self.component = numbered_by_size(component)
        self.in_largest = self.component == 1 if whole.n_edges else component == 0
        self.largest = whole if self.n_components == 1 else whole.among(self.in_largest)
        if lengths.directed:
            arcs = Adjacency.of(lengths.n_nodes, lengths.source, lengths.target, directed=True)
            self.paths = shortest_paths(arcs, lengths.estimate)
        else:
            self.paths = shortest_paths(whole.lists, whole.length)
        self.cycles = short_cycles(whole.lists)
        self._closed_weight = whole.sum_by_node(whole.weight * self.cycles.triangles)

    def pairs(self, n_nodes: int) -> int:
        """Return the number of edges that so many nodes could have."""
        return n_nodes * (n_nodes - 1) // (1 if self.lengths.directed else 2)

    def clustering(self, nodes: Mask, *, local: bool) -> float:
        """Return the mean coefficient of Barrat et al. (2004), or the share of closed triples."""
        whole = self.whole
        if not local:
            triples = (whole.degree * (whole.degree - 1)) @ nodes / 2
            return ratio(self.cycles.triangles @ nodes[whole.source], triples)
        nodes = nodes & (whole.degree > 1)
        possible = whole.strength[nodes] * (whole.degree[nodes] - 1)
        return ratio((self._closed_weight[nodes] / possible).sum(), len(possible))

    def log_trace_of_rest(self) -> float:
        """Return the log of the sum of exp(eigenvalue) outside the largest component."""
        linked = self.component > 1
        n_alone = self.whole.n_nodes - self.largest.n_nodes - np.count_nonzero(linked)
        alone = math.log(n_alone) if n_alone else -math.inf
        if self.whole.n_edges == self.largest.n_edges:
            return alone
        rest = self.whole.among(linked)
        return float(np.logaddexp(alone, log_trace_exp(rest.lists, rest.weight)))

    def eigenvector(self, leading: Vector, *, everywhere: bool) -> Vector:
        """Return eigenvector centrality, given the largest component's leading eigenvector.

        Measured ``everywhere``, each component has its own, scaled by its share of linked nodes.
        """
        centrality = np.zeros(self.whole.n_nodes)
        if self.whole.n_edges:
            centrality[self.in_largest] = leading / leading.max()
        for number in range(2, self.component.max() + 1 if everywhere else 0):
            part = self.whole.among(nodes := self.component == number)
            vector = leading_eigenpair(part.lists, part.weight)[1]
            centrality[nodes] = vector / vector.max()
        if everywhere and self.whole.n_edges:
            size = np.bincount(self.component)
            centrality *= size[self.component] / size[1:].sum()
        return centrality.round(11)  # far from the centre, the digits beyond are noise

    def orbits(self, wanted: bool) -> Matrix:
        """Return the orbit counts with nodes in columns, or NaN if they are not to be had."""
        whole, triangles = self.whole, self.cycles.triangles
        if wanted and triangles @ whole.degree[whole.target] / 12 < _MAX_CLIQUE_STEPS:
            return orbit_counts(whole.lists, self.cycles)
        if wanted:
            note("The network is too dense to count its graphlets. Keep fewer edges to get them.")
        return np.full((N_ORBITS, whole.n_nodes), np.nan)


def connectivity(connected: Ties) -> dict[str, float]:
    """Return the fewest edges, and the fewest nodes, whose loss would split a connected graph."""
    least = int(connected.degree.min())
    graph = connected.n_nodes, connected.source, connected.target, least
    edges: float = least
    nodes: float = least
    if 1 < least < connected.n_nodes - 1:
        if least > _MAX_CUT_DEGREE:
            note("The network is too dense to find its vertex connectivity. Keep fewer edges.")
        nodes = math.nan if least > _MAX_CUT_DEGREE else vertex_connectivity(*graph)
        if nodes != least:  # edge connectivity lies between the two (Whitney 1932)
            edges = edge_connectivity(*graph)
    return {"edge_connectivity": float(edges), "vertex_connectivity": float(nodes)}


def ratio(part: float, total: float) -> float:
    """Return a mean or a share, and 0 if there is nothing to take it over."""
    return float(part / total) if total else 0.0
