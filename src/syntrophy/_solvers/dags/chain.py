"""Sample acyclic graphs by Gibbs steps on two nodes at once. A set of nodes is an integer's bits.

Changing one arc at a time, a chain never gets from one good order of the nodes to another. Here
two nodes draw all their parents anew (after Goudie and Mukherjee 2016), and the chain trades its
graph with hotter ones, which cross the valleys (Geyer 1991).
"""

import math

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

# Of the scores, from the chain that is kept to the hottest.
_WEIGHTS = np.array([0.8**rung for rung in range(10)])
_NEGLIGIBLE = 14.0  # a log weight this far below the best


def members(bits: int) -> list[int]:
    """Return the nodes of a set."""
    return [k for k in range(bits.bit_length()) if bits >> k & 1]


def sample_graphs(
    sets: Indices, scores: Matrix, sweeps: int, rng: np.random.Generator
) -> tuple[Indices, Vector]:
    """Return every node's parents, and the graph's log posterior, after each of the sweeps.

    Each node has a row of the ``sets`` that may be its parents, the empty one among them, and of
    their ``scores``. A sweep takes two steps for each node. Half as many sweeps again come first.
    """
    order = np.argsort(-scores, axis=1, kind="stable")
    sets, scores = np.take_along_axis(sets, order, 1), np.take_along_axis(scores, order, 1)
    n_nodes, n_rungs = len(sets), len(_WEIGHTS)
    # Any pair would be a valid choice. Those that may well be linked make the useful steps.
    has = sets[:, :, None] >> np.arange(n_nodes) & 1
    best = [np.where(has == state, scores[:, :, None], -1e300).max(axis=1) for state in (0, 1)]
    useful = np.exp(np.clip(best[1] - best[0], -3, 0)).ravel() * (1 - np.eye(n_nodes)).ravel()
    graphs, totals = np.zeros((n_rungs, n_nodes), np.int64), np.zeros(n_rungs)
    drawn, trace = np.empty((sweeps, n_nodes), np.int64), np.empty(sweeps)
    if n_nodes < 2:
        return drawn * 0, np.zeros(sweeps)
    running, shape = np.cumsum(useful), (n_rungs, 2 * n_nodes)
    for sweep in range(-(sweeps // 2), sweeps):
        pairs = np.searchsorted(running, rng.random(shape) * running[-1], side="right")
        _sweep(sets, scores, _WEIGHTS, pairs, rng.random((*shape, 3)), graphs, totals)
        cold = np.arange(sweep % 2, n_rungs - 1, 2)
        gain = (_WEIGHTS[cold] - _WEIGHTS[cold + 1]) * (totals[cold + 1] - totals[cold])
        cold = cold[gain > -rng.exponential(size=len(cold))]
        for state in (graphs, totals):
            state[cold], state[cold + 1] = state[cold + 1], state[cold]
        if sweep >= 0:
            drawn[sweep], trace[sweep] = graphs[0], totals[0]
    return drawn, trace


@kernel
def _descendants(parents: Indices, node: int) -> int:
    """Return the set of a node and all that descend from it."""
    found, before = 1 << node, 0
    while found != before:
        before = found
        for other in range(len(parents)):
            found |= (parents[other] & found != 0) << other
    return found


@kernel
def _weigh(
    sets: Indices, scores: Vector, weight: float, own: int, other: int, out: Vector, sums: Vector
) -> None:
    """Weigh the sets that avoid ``own``, which are free of ``other`` or else tied to it.

    ``out`` receives the weights relative to the best of their kind, and ends with -1 at the first
    set too poor to count. ``sums`` receives each kind's log total, then its total in ``out``.
    """
    free = tied = 0.0
    best_free = best_tied = -np.inf
    for k in range(len(sets) + 1):
        if k == len(sets) or weight * scores[k] < best_free - _NEGLIGIBLE:
            out[k] = -1.0
            break
        out[k], score = 0.0, weight * scores[k]
        if sets[k] & own or score == -np.inf:
            continue
        if sets[k] & other:
            best_tied = max(best_tied, score)
            out[k] = math.exp(score - best_tied)
            tied += out[k]
        else:
            best_free = max(best_free, score)
            out[k] = math.exp(score - best_free)
            free += out[k]
    sums[0], sums[1] = best_free + np.log(free), best_tied + np.log(tied)
    sums[2], sums[3] = free, tied


@kernel
def _pick(sets: Indices, weights: Vector, other: int, tied: bool, left: float) -> int:
    chosen, k = 0, 0
    while weights[k] >= 0 and left >= 0:
        if weights[k] > 0 and (sets[k] & other != 0) == tied:
            chosen, left = sets[k], left - weights[k]
        k += 1
    return chosen


@kernel
def _sweep(
    sets: Indices,
    scores: Matrix,
    weights: Vector,
    pairs: Indices,
    uniforms: Matrix,
    graphs: Indices,
    totals: Vector,
) -> None:
    """Redraw the parents of each pair in each graph, and write the graphs' total scores.

    With both nodes orphaned, no cycle closes unless a node takes a parent among its own
    descendants, or both take one among the other's. So there are three cases to weigh.
    """
    n_nodes = len(sets)
    of_a, of_b = np.empty(sets.shape[1] + 1), np.empty(sets.shape[1] + 1)
    sum_a, sum_b = np.empty(4), np.empty(4)
    for rung in range(len(graphs)):
        parents = graphs[rung]
        for step in range(pairs.shape[1]):
            (a, b), u = divmod(pairs[rung, step], n_nodes), uniforms[rung, step]
            parents[a] = parents[b] = 0
            below_a, below_b = _descendants(parents, a), _descendants(parents, b)
            _weigh(sets[a], scores[a], weights[rung], below_a, below_b, of_a, sum_a)
            _weigh(sets[b], scores[b], weights[rung], below_b, below_a, of_b, sum_b)
            odds_a, odds_b = sum_a[1] - sum_a[0], sum_b[1] - sum_b[0]
            top = max(odds_a, odds_b, 0.0)
            odds_a, odds_b = math.exp(odds_a - top), math.exp(odds_b - top)
            case = u[0] * (odds_a + odds_b + math.exp(-top))
            a_tied, b_tied = case < odds_a, odds_a <= case < odds_a + odds_b
            parents[a] = _pick(sets[a], of_a, below_b, a_tied, u[1] * sum_a[2 + a_tied])
            parents[b] = _pick(sets[b], of_b, below_a, b_tied, u[2] * sum_b[2 + b_tied])
        totals[rung] = 0.0
        for node in range(n_nodes):
            k = 0
            while sets[node, k] != parents[node]:
                k += 1
            totals[rung] += scores[node, k]
