"""Sample graphs by Metropolis-Hastings. A set of nodes is the bits of an integer."""

import math
from collections.abc import Callable

import numpy as np

from syntrophy._arrays import Indices, Mask, Vector

_LEAST_STEPS = 10
_COLDEST_START = 0.02


def members(bits: int) -> list[int]:
    """Return the nodes of a set."""
    return [k for k in range(bits.bit_length()) if bits >> k & 1]


def sample_graphs(
    local: Callable[[int, int], float], allowed: Mask, sweeps: int, rng: np.random.Generator
) -> tuple[Indices, Vector]:
    """Return every node's parents, and the graph's log posterior, after each of the sweeps.

    A step proposes one of the two other states of a random pair: unlinked, or linked either way.
    That is symmetric, so no graph's neighbours need counting. ``local`` scores a child with a set
    of parents. Half as many sweeps again come first, in which the scores gain their full weight.
    """
    n_nodes, warm_up = len(allowed), sweeps // 2
    pairs, may = np.argwhere(np.triu(allowed | allowed.T)), allowed.tolist()
    parents, scores = [0] * n_nodes, [local(k, 0) for k in range(n_nodes)]
    drawn, trace = np.empty((sweeps, n_nodes), np.int64), np.empty(sweeps)
    n_steps = max(len(pairs), _LEAST_STEPS) * bool(len(pairs))
    for sweep in range(-warm_up, sweeps):
        weight = math.pow(_COLDEST_START, max(-sweep / max(warm_up, 1) * 1.25 - 0.25, 0))
        ends = rng.permuted(pairs[rng.integers(max(len(pairs), 1), size=n_steps)], axis=1)
        bars = -rng.exponential(size=n_steps) / weight
        for (a, b), bar in zip(ends.tolist(), bars.tolist(), strict=True):
            # An arc from a to b is deleted if it is there. Otherwise it replaces what is.
            of_a, of_b = parents[a] & ~(1 << b), parents[b] ^ 1 << a
            adds = of_b > parents[b]
            if adds and not may[b][a]:
                continue
            new_a, new_b = scores[a] if of_a == parents[a] else local(a, of_a), local(b, of_b)
            if new_a + new_b - scores[a] - scores[b] > bar and not (
                adds and _descends(parents, of_a, b)
            ):
                parents[a], parents[b], scores[a], scores[b] = of_a, of_b, new_a, new_b
        if sweep >= 0:
            drawn[sweep], trace[sweep] = parents, sum(scores)
    return drawn, trace


def _descends(parents: list[int], waiting: int, ancestor: int) -> bool:
    """Return whether any of a set of nodes is ``ancestor``, or descends from it."""
    seen = waiting
    while waiting and not seen >> ancestor & 1:
        node = waiting.bit_length() - 1
        waiting = waiting ^ 1 << node | parents[node] & ~seen
        seen |= waiting
    return bool(seen >> ancestor & 1)
