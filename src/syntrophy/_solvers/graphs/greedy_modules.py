"""Greedy modularity merging (Clauset, Newman and Moore 2004)."""

import math

import numpy as np

from syntrophy._arrays import Indices, Mask, Vector
from syntrophy._solvers.kernel import kernel


@kernel
def greedy_modules(
    source: Indices, target: Indices, edge_weight: Vector, nodes: Mask, resolution: float
) -> Indices:
    """Return each node's module, named by its first node. Only edges among ``nodes`` count.

    The two linked modules that gain most are joined until no pair gains, as none will again.
    """
    n_nodes, n_edges = len(nodes), len(source)
    module, link_to = np.zeros(n_nodes, np.int64), np.zeros(n_nodes, np.int64)
    low, high = np.zeros(n_edges, np.int64), np.zeros(n_edges, np.int64)
    weight, gain, share = np.zeros(n_edges), np.zeros(n_edges), np.zeros(n_nodes)
    touched, n_links, total = np.zeros(n_edges, np.int64), 0, 0.0
    for e in range(n_edges):
        if nodes[source[e]]:
            low[n_links], high[n_links], weight[n_links] = source[e], target[e], edge_weight[e]
            share[source[e]] += edge_weight[e]
            share[target[e]] += edge_weight[e]
            n_links, total = n_links + 1, total + 2 * edge_weight[e]
    for v in range(n_nodes):
        module[v], link_to[v], share[v] = v, -1, share[v] * math.sqrt(resolution) / total
    for e in range(n_links):
        weight[e] /= total
        gain[e] = weight[e] - share[low[e]] * share[high[e]]
    while True:
        best, best_gain = -1, 1e-15
        for e in range(n_links):
            if gain[e] > best_gain:
                best, best_gain = e, gain[e]
        if best < 0:
            break
        kept, gone = low[best], high[best]
        module[gone] = kept
        share[kept] += share[gone]
        n_touched = 0
        for e in range(n_links):
            touched[np.uint64(n_touched)] = e
            n_touched += (low[e] == kept) | (high[e] == kept) | (low[e] == gone) | (high[e] == gone)
        for i in range(n_touched):
            e = touched[i]
            other = high[e] if low[e] == kept or low[e] == gone else low[e]
            if e != best and link_to[other] < 0:
                link_to[other] = e
                low[e], high[e] = (kept, other) if kept < other else (other, kept)
            else:
                low[e] = -1
                if e != best:
                    weight[link_to[other]] += weight[e]
        # Backwards, so that the last link, which fills a gap, is always up to date.
        for i in range(n_touched - 1, -1, -1):
            e = touched[i]
            if low[e] >= 0:
                link_to[low[e] + high[e] - kept] = -1
                gain[e] = weight[e] - share[low[e]] * share[high[e]]
            else:
                n_links -= 1
                low[e], high[e] = low[n_links], high[n_links]
                weight[e], gain[e] = weight[n_links], gain[n_links]
    for v in range(len(module)):
        module[v] = module[module[v]]
    return module
