"""Permutation p-values of many features, each of which stops once it is plainly large."""

from collections.abc import Callable

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy.core.method import Context

_BATCH, _ENOUGH = 50, 30
_CELLS = 2**18


def sequential_p_values(
    score: Callable[[Indices, Indices], Matrix],
    n_features: int,
    blocks: Indices,
    permutations: int,
    context: Context,
) -> Vector:
    """Return how often a shuffle within the blocks scores as high as the samples' own order.

    ``score`` takes orders (samples by shuffles) and features, and returns shuffles by features.
    """
    n, active = len(blocks), np.arange(n_features)
    observed = score(np.arange(n)[:, None], active)[0] - 1e-9
    reached, drawn = np.zeros((2, n_features))
    back = np.argsort(np.argsort(blocks, kind="stable"))

    def count(_: int, rng: np.random.Generator) -> Vector:
        orders = np.argsort(blocks + rng.random((_BATCH, n)), axis=1).T[back]
        parts = np.array_split(active, min(len(active) * n * _BATCH // _CELLS + 1, len(active)))
        return (np.hstack([score(orders, part) for part in parts]) >= observed[active]).sum(axis=0)

    done, last, seed = 0, permutations // _BATCH, context.seed_for("shuffles")
    while len(active) and done < last:
        numbers = range(done, min(2 * done + 2, last))
        reached[active] += sum(replicates(count, numbers, seed=seed, workers=context.workers))
        done = numbers.stop
        drawn[active] = done * _BATCH
        active = active[reached[active] < _ENOUGH]
    return (1 + reached) / (1 + drawn)
