"""The ways to divide a graph into modules, and the hierarchical one itself."""

from typing import Literal

import numpy as np

from syntrophy._arrays import Indices
from syntrophy._solvers.graphs.adjacency import Adjacency
from syntrophy.topology.ties import Ties

Algorithm = Literal["greedy", "louvain", "leiden", "walktrap", "edge-betweenness", "hierarchical"]
Linkage = Literal["average", "complete", "single"]

CITATIONS = {
    "greedy": "Clauset, Newman and Moore (2004), Phys Rev E 70:066111.",
    "louvain": "Blondel et al. (2008), J Stat Mech P10008.",
    "leiden": "Traag, Waltman and van Eck (2019), Sci Rep 9:5233.",
    "walktrap": "Pons and Latapy (2006), J Graph Algorithms Appl 10:191.",
    "edge-betweenness": "Newman and Girvan (2004), Phys Rev E 69:026113.",
}


def hierarchical_modules(ties: Ties, linkage: Linkage, n_modules: int, *, exact: bool) -> Indices:
    """Cut a tree of the distances, in which pairs without an edge are furthest apart.

    Nothing says how to join components, so they stay apart and ``n_modules - 1`` further cuts are
    made. For an ``exact`` number of modules they are joined in the order of their nodes.
    """
    from scipy.cluster import hierarchy

    n, source, target = ties.n_nodes, ties.source, ties.target
    component = Adjacency.of(n, source, target).components()
    n_components = int(component.max()) + 1
    if exact and n_components >= n_modules:
        return np.maximum(component - (n_components - n_modules), 0)
    condensed = np.full(n * (n - 1) // 2, ties.length.max(initial=1) * (1 + 1e-9))
    condensed[n * source - source * (source + 1) // 2 + target - source - 1] = ties.length
    n_merges = max(n - n_modules - (0 if exact else n_components - 1), 0)
    children = hierarchy.linkage(condensed, linkage)[:n_merges, :2].astype(np.int64).ravel()
    parents = np.arange(n, n + n_merges).repeat(2)
    module = Adjacency.of(n + n_merges, children, parents).components()[:n]
    # Complete linkage sees no difference between far ends of a component and other components.
    return np.unique(module * n + (0 if exact else component), return_inverse=True)[1]
