"""How far two networks agree on their central nodes and their modules."""

import math

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector

_CENTRAL_QUANTILE = 0.75
_SHUFFLES = 999


def central_nodes(centralities: Matrix) -> Mask:
    """Mark the nodes strictly above the upper quartile of each row."""
    # No value lies between two order statistics, so the lower one serves for the quantile.
    place = int(_CENTRAL_QUANTILE * (centralities.shape[-1] - 1))
    return centralities > np.sort(centralities)[..., place, None] * (1 + 1e-9)


def jaccard(first: Mask, second: Mask) -> Vector:
    """Return the overlap of each row's two sets; NaN where both are empty."""
    union = (first | second).sum(axis=-1)
    return (first & second).sum(axis=-1) / np.where(union > 0, union, np.nan)


def chance_of_overlap(first: Mask, second: Mask) -> float:
    """Return the hypergeometric chance that unrelated sets of these sizes share as many."""
    n, a, b = len(first), int(first.sum()), int(second.sum())
    shared = range(int((first & second).sum()), min(a, b) + 1)
    return sum(math.comb(a, k) * math.comb(n - a, b - k) for k in shared) / math.comb(n, b)


def _pairs_together(module: Indices) -> int:
    sizes = np.bincount(module)
    return (int(sizes.dot(sizes)) - len(module)) // 2


def adjusted_rand(first: Indices, second: Indices) -> float:
    """Return the index of Hubert and Arabie (1985) for two partitions, numbered from 0."""
    both, a, b = map(_pairs_together, (first * (second.max(initial=0) + 1) + second, first, second))
    expected = a * b / max(math.comb(len(first), 2), 1)
    room = (a + b) / 2 - expected
    return (both - expected) / room if room > 0 else 1.0


def chance_of_agreement(first: Indices, second: Indices, rng: np.random.Generator) -> float:
    """Return the chance that modules of these sizes, filled at random, agree as well."""
    # With the sizes fixed, the index grows with the pairs that both partitions keep together.
    first = first * (second.max(initial=0) + 1)
    shuffled = first + rng.permuted(np.tile(second, (_SHUFFLES, 1)), axis=1)
    observed = _pairs_together(first + second)
    hits = sum(_pairs_together(cells) >= observed for cells in shuffled)
    return (hits + 1) / (_SHUFFLES + 1)
