"""Greedy modularity merging (Clauset, Newman and Moore 2004)."""

import numpy as np

from syntrophy._arrays import Indices, Vector
from syntrophy._solvers.kernel import kernel


def greedy_modules(
    source: Indices, target: Indices, weight: Vector, strength: Vector, resolution: float
) -> Indices:
    """Return each node's module, named by its first node. ``strength`` sums a node's weights."""
    module, total = np.arange(len(strength)), strength.sum()
    share = strength * (np.sqrt(resolution) / total)
    links = source.copy(), target.copy(), weight / total
    gain = links[2] - share[source] * share[target]
    _merge(*links, gain, share, module, np.full(len(module), -1), np.empty_like(source))
    return module


@kernel
def _merge(
    low: Indices,
    high: Indices,
    weight: Vector,
    gain: Vector,
    share: Vector,
    module: Indices,
    link_to: Indices,
    touched: Indices,
) -> None:
    """Join the two linked modules that gain most, until no pair gains: none will again."""
    n_links = len(low)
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
