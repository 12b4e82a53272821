"""A Gibbs sampler of related graphs, one for each group (after Lin et al. 2017).

A graph's likelihood is the root of the product of its nodes' regressions, each under Zellner's
g-prior with g = n: the root, since an edge enters two of them. The indicators g of one pair have
the prior exp(nu * sum(g) + g' Gamma g) of Peterson, Stingo and Vannucci (2015).
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._solvers.kernel import kernel

# Both kinds of hyperparameter live on grids, so that they can be drawn exactly, and together.
SPARSITIES = np.linspace(-12, 0, 61)
RELATEDNESS = np.linspace(0, 6, 61)
_SLAB = RELATEDNESS * np.exp(-RELATEDNESS)
RELATEDNESS_PRIOR = np.r_[0.5, 0.5 * _SLAB[1:] / _SLAB.sum()]
"""Half on unrelated groups, and half on a Gamma(2, 1) slab."""

_MOST_NEIGHBOURS = 40


class Chain(NamedTuple):
    """How often each group had each edge; and by sweep, the edges and each two groups' Gamma."""

    probability: Matrix
    n_edges: Vector
    relatedness: Matrix


def sample_graphs(corr: Matrix, n: Vector, sweeps: int, rng: np.random.Generator) -> Chain:
    """Run one chain, after a third as many sweeps again. ``n`` holds the degrees of freedom."""
    n_groups, p, _ = corr.shape
    has = np.arange(2**n_groups)[:, None] >> np.arange(n_groups) & 1
    couples = list(combinations(range(n_groups), 2))
    both = np.array([has[:, a] * has[:, b] for a, b in couples], float).reshape(-1, len(has))
    of_size = np.exp(np.outer(SPARSITIES, has.sum(axis=1)))
    sparsity, gamma = int(rng.integers(20, 40)), np.zeros(len(couples))
    edges, odds = np.zeros(corr.shape, np.bool_), np.empty(corr.shape)
    for group, node in np.ndindex(n_groups, p):
        _refresh(corr[group], float(n[group]), node, edges[group, node], odds[group, node])
    chain = Chain(np.zeros(corr.shape), np.empty(sweeps), np.empty((sweeps, len(couples))))
    for sweep in range(-(sweeps // 3), sweeps):
        prior = of_size[sparsity] * np.exp(2 * gamma @ both)
        counts = _sweep(corr, n, prior, rng.random(p * (p - 1) // 2), edges, odds)
        linear = SPARSITIES * (counts @ has.sum(axis=1))
        if not couples:
            sparsity = _draw(linear - counts.sum() * np.log(of_size.sum(axis=1)), rng)
        for c, shared in enumerate(both):
            gamma[c] = 0
            rest = of_size * np.exp(2 * gamma @ both)
            total = (rest @ (1 - shared))[:, None] + np.outer(
                rest @ shared, np.exp(2 * RELATEDNESS)
            )
            own = 2 * RELATEDNESS * (counts @ shared) + np.log(RELATEDNESS_PRIOR)
            cell = _draw((linear[:, None] + own - counts.sum() * np.log(total)).ravel(), rng)
            sparsity, gamma[c] = cell // len(RELATEDNESS), RELATEDNESS[cell % len(RELATEDNESS)]
        if sweep >= 0:
            chain.probability[:] += edges
            chain.n_edges[sweep], chain.relatedness[sweep] = counts @ has.sum(axis=1), gamma
    return chain._replace(probability=chain.probability / sweeps)


def _draw(log_weights: Vector, rng: np.random.Generator) -> int:
    cumulative = np.cumsum(np.exp(np.maximum(log_weights - log_weights.max(), -100)))
    return int(np.searchsorted(cumulative, rng.random() * cumulative[-1]))


@kernel
def _refresh(corr: Matrix, n: float, node: int, linked: Mask, odds: Vector) -> None:
    """Write the root of the Bayes factor for each variable being in this node's regression."""
    p, size = len(corr), 0
    members = np.empty(p, np.int64)
    for j in range(p):
        if linked[j]:
            members[size] = j
            size += 1
    basis, inverse = np.empty((size, p)), np.zeros((size, size))
    variance, shared = np.ones(p), corr[node].copy()
    for a in range(size):
        scale = 1 / np.sqrt(max(variance[members[a]], 1e-12))
        for j in range(p):
            basis[a, j] = corr[members[a], j] * scale
        inverse[a, a] = scale
        for b in range(a):
            along = basis[b, members[a]] * scale
            for j in range(p):
                basis[a, j] -= along * basis[b, j]
            for c in range(b + 1):
                inverse[a, c] -= along * inverse[b, c]
        for j in range(p):
            variance[j] -= basis[a, j] ** 2
            shared[j] -= basis[a, node] * basis[a, j]
    left, price = max(variance[node], 0.0), np.log1p(n) / 4
    full = size >= min(_MOST_NEIGHBOURS, n / 2)
    for j in range(p):
        odds[j] = 0.0
        if variance[j] > 1e-8 and not full:
            gain = min(shared[j] ** 2 / variance[j], left)
            odds[j] = np.exp(min(-n / 4 * np.log1p(-n * gain / (1 + n * left)) - price, 60.0))
    for c in range(size):
        slope = spread = 0.0
        for a in range(c, size):
            slope += inverse[a, c] * basis[a, node]
            spread += inverse[a, c] ** 2
        gain = slope * slope / spread
        odds[members[c]] = np.exp(min(n / 4 * np.log1p(n * gain / (1 + n * left)) - price, 60.0))


@kernel
def _sweep(
    corr: Matrix, n: Vector, prior: Vector, uniforms: Vector, edges: Mask, odds: Matrix
) -> Vector:
    """Draw each pair's indicators in all groups at once; count the pairs of each pattern."""
    n_groups, p, _ = corr.shape
    weight, counts, pair = np.empty(len(prior)), np.zeros(len(prior)), 0
    for i in range(p):
        for j in range(i):
            weight[0], total = 1.0, 0.0
            for k in range(n_groups):
                factor = odds[k, i, j] * odds[k, j, i]
                for state in range(1 << k):
                    weight[state + (1 << k)] = weight[state] * factor
            for state in range(len(prior)):
                total += weight[state] * prior[state]
                weight[state] = total
            state = 0
            while weight[state] < uniforms[pair] * total:
                state += 1
            pair += 1
            counts[state] += 1
            for k in range(n_groups):
                present = (state >> k & 1) == 1
                if edges[k, i, j] != present:
                    edges[k, i, j] = edges[k, j, i] = present
                    _refresh(corr[k], n[k], i, edges[k, i], odds[k, i])
                    _refresh(corr[k], n[k], j, edges[k, j], odds[k, j])
    return counts
