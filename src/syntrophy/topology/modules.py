"""Divide a graph into modules, and say how well they divide it."""

from typing import Literal

import numpy as np

from syntrophy._arrays import Indices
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


def hierarchical_modules(ties: Ties, linkage: Linkage, n_modules: int) -> Indices:
    """Cut a tree of the distances, in which pairs without an edge are furthest apart."""
    from scipy.cluster import hierarchy

    n, source, target = ties.n_nodes, ties.source, ties.target
    condensed = np.full(n * (n - 1) // 2, ties.length.max(initial=1))
    condensed[n * source - source * (source + 1) // 2 + target - source - 1] = ties.length
    tree = hierarchy.linkage(condensed, linkage)
    return hierarchy.cut_tree(tree, min(n_modules, n))[:, 0].astype(np.int64)


def numbered_by_size(module: Indices) -> Indices:
    """Renumber the modules from 1, largest first. A node that is alone gets 0."""
    size = np.bincount(module)
    number = np.empty_like(size)
    number[(-size).argsort(kind="stable")] = np.arange(1, len(size) + 1)
    return (number * (size > 1))[module]


def modularity(ties: Ties, module: Indices) -> float:
    """Return the share of weight inside modules, less what the nodes' strengths would put there."""
    if not ties.n_edges:
        return 0.0
    total = ties.weight.sum()
    inside = ties.weight @ (module[ties.source] == module[ties.target])
    share = np.bincount(module, ties.strength) / (2 * total)
    return float(inside / total - share @ share)
