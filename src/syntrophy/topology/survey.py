"""The passes over a graph that its properties share. The largest component needs none anew."""

import math
from typing import SupportsFloat

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.graphs.adjacency import Adjacency, numbered_by_size
from syntrophy._solvers.graphs.connectivity import edge_connectivity, vertex_connectivity
from syntrophy._solvers.graphs.graph_sums import Sums, graph_sums
from syntrophy._solvers.graphs.orbits import N_ORBITS, orbit_counts, short_cycles
from syntrophy._solvers.graphs.paths import shortest_paths
from syntrophy._solvers.graphs.spectrum import spectrum
from syntrophy.core.graph import Graph
from syntrophy.core.notes import note
from syntrophy.topology.ties import Ties

# Past these limits, each measure alone would take more than about ten seconds.
_MAX_CLIQUE_STEPS = 4e9
_MAX_CUT_DEGREE = 150
_MAX_PATH_STEPS, _FEWEST_ORIGINS = 2e9, 1_000


class Survey:
    """Components, shortest paths, triangles and spectra. Only paths follow an edge's direction."""

    def __init__(self, lengths: Graph, ties: Ties, workers: int = 1) -> None:
        self.lengths, self.ties = lengths, ties
        self.lists = lists = Adjacency.of(ties.n_nodes, ties.source, ties.target)
        self.degree = lists.start[1:] - lists.start[:-1]
        self.furthest = float(ties.length.max(initial=1))
        component = lists.components()
        self.n_components = int(component.max()) + 1
        self.everywhere = component >= 0
        self.component = numbered_by_size(component, self.everywhere)
        self.largest = self.component == 1 if ties.n_edges else component == 0
        self.n_largest = int(np.count_nonzero(self.largest))
        self.n_linked = int(np.count_nonzero(self.component))
        arcs, length = lists, ties.length
        if lengths.directed:  # reversed, so that the sums are over the nodes that each one reaches
            arcs = Adjacency.of(lengths.n_nodes, lengths.target, lengths.source, directed=True)
            length = lengths.estimate
        self.paths = shortest_paths(arcs, length, self._origins(), workers)
        self.cycles = short_cycles(lists, workers)

        # Each trace is the log of a sum of exp(eigenvalue), to which an isolated node adds 1.
        self.largest_trace, self._leading = 0.0, np.zeros(1)
        traces = [math.log(n_alone)] if (n_alone := ties.n_nodes - self.n_linked) else []
        if ties.n_edges:
            self.largest_trace, self._leading = spectrum(lists, ties.weight, self.largest)
            traces.append(self.largest_trace)
        if self.n_linked > self.n_largest:
            traces.append(spectrum(lists, ties.weight, self.component > 1)[0])
        self.trace = max(traces) + math.log(sum(math.exp(one - max(traces)) for one in traces))

    def _origins(self) -> Vector:
        """Return how many nodes the paths from each one stand for (Brandes and Pich 2007)."""
        weight = np.ones(self.ties.n_nodes)
        every = min(
            self.n_largest * self.ties.n_edges / _MAX_PATH_STEPS, self.n_largest / _FEWEST_ORIGINS
        )
        if every >= 2:
            nodes = np.flatnonzero(self.largest)
            nodes = nodes[np.argsort(self.degree[nodes], kind="stable")]
            chosen = nodes[int(every) // 2 :: int(every)]
            weight[nodes], weight[chosen] = 0, len(nodes) / len(chosen)
            note(
                f"With {self.ties.n_edges:,} edges, betweenness, closeness and path length were "
                f"estimated from the paths of {len(chosen):,} nodes, spread evenly by degree."
            )
        return weight

    def pairs(self, n_nodes: int) -> int:
        """Return the number of edges that so many nodes could have."""
        return n_nodes * (n_nodes - 1) // (1 if self.lengths.directed else 2)

    def sums(self, nodes: Mask, module: Indices, module_weight: Vector) -> Sums:
        """Return the sums over the whole graph or some of its components."""
        edges = self.ties.length, self.ties.weight, self.cycles.triangles
        paths = self.paths.length, self.paths.reached
        return Sums(*graph_sums(*self.lists, *edges, *paths, nodes, module, module_weight))

    def eigenvector(self, *, everywhere: bool) -> Vector:
        """Return eigenvector centrality in the largest component, and 0 elsewhere.

        Measured ``everywhere``, each component has its own, scaled by its share of linked nodes.
        """
        centrality = np.zeros(self.ties.n_nodes)
        centrality[self.largest] = self._leading
        if everywhere and self.n_linked:
            size = np.bincount(self.component)
            for number in range(2, len(size)):
                nodes = self.component == number
                centrality[nodes] = spectrum(self.lists, self.ties.weight, nodes)[1]
            centrality *= size[self.component] / self.n_linked
        return centrality

    def orbits(self, wanted: bool) -> Matrix:
        """Return the orbit counts with nodes in columns, or NaN if they are not to be had."""
        steps = self.cycles.triangles @ self.degree[self.ties.target] / 12
        if wanted and steps < _MAX_CLIQUE_STEPS:
            return orbit_counts(self.lists, self.cycles)
        if wanted:
            note("The network is too dense to count its graphlets. Keep fewer edges to get them.")
        return np.full((N_ORBITS, self.ties.n_nodes), np.nan)

    def connectivity(self) -> dict[str, float]:
        """Return how few edges, and how few nodes, hold the largest component together."""
        least = int(self.degree[self.largest].min())
        edges: float = least
        nodes: float = least
        if 1 < least < self.n_largest - 1:
            part = self.ties if self.n_components == 1 else self.ties.among(self.largest)
            graph = part.n_nodes, part.source, part.target, least
            if least > _MAX_CUT_DEGREE:
                note("The network is too dense to find its vertex connectivity. Keep fewer edges.")
            nodes = math.nan if least > _MAX_CUT_DEGREE else vertex_connectivity(*graph)
            if nodes != least:  # edge connectivity lies between the two (Whitney 1932)
                edges = edge_connectivity(*graph)
        return {"edge_connectivity": float(edges), "vertex_connectivity": float(nodes)}


def ratio(part: SupportsFloat, total: SupportsFloat) -> float:
    """Return a mean or a share, and 0 if there is nothing to take it over."""
    return float(part) / float(total) if total else 0.0
