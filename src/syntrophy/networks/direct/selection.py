"""Control the false discovery rate over two tests of each pair, with weighted hypotheses."""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Vector
from syntrophy.core.significance import benjamini_hochberg

_SCREEN_FDR = 0.1
_INDIRECT_SHARE = 0.5  # of the false discovery rate, allowed to pairs linked through others
_ROUNDS = 2
_PRIOR_FEATURES = 5


class Candidates(NamedTuple):
    """The pairs that might pass, with the p-values of any association and of a direct one."""

    source: Indices
    target: Indices
    overall: Vector
    conditional: Vector

    def take(self, which: Mask) -> "Candidates":
        """Return some of the pairs."""
        return Candidates(*(column[which] for column in self))  # type: ignore[arg-type]


def significant(
    pairs: Candidates, power: Vector, n_pairs: int, fdr: float
) -> tuple[Candidates, Vector]:
    """Return the pairs that pass, and their q-values.

    The first test is corrected for all pairs, and the second for those that pass the first.
    ``power`` says how well each feature was measured. A pair's weight grows with that, and with
    what the *other* edges of its two features say of their chance of one more.
    """
    ranks = np.arange(1, len(pairs.overall) + 1)
    n_associated = ranks[np.sort(pairs.overall) * n_pairs <= _SCREEN_FDR * ranks].max(initial=1)
    pairs = pairs.take(pairs.conditional <= max(_SCREEN_FDR, fdr))
    conditional = pairs.conditional * n_associated / max(n_pairs, 1) / _INDIRECT_SHARE
    power = power / max(power.mean(), 1e-300)
    weight = power[pairs.source] * power[pairs.target] / _mean_product(power)
    q = benjamini_hochberg(np.maximum(pairs.overall / weight, conditional), n_pairs)
    for _ in range(_ROUNDS):
        if not (linked := q <= _SCREEN_FDR).any():
            break
        weight = _weights_by_degree(pairs, linked, power)
        joint = np.maximum(pairs.overall / weight, conditional / np.sqrt(weight))
        q = benjamini_hochberg(joint, n_pairs)
    q = np.maximum(q, pairs.conditional)
    return pairs.take(q <= fdr), q[q <= fdr]


def _weights_by_degree(pairs: Candidates, linked: Mask, power: Vector) -> Vector:
    """Return weights of mean 1, by Robbins' estimate of a feature's rate of edges."""
    source, target = pairs.source, pairs.target
    degree = np.bincount(np.concatenate([source[linked], target[linked]]), minlength=len(power))
    ends = 2 * np.count_nonzero(linked)
    features, exposure = np.bincount(degree), np.bincount(degree, power)
    one_more = np.append(features[1:], 0) + _PRIOR_FEATURES * ends / (ends + len(power))
    rate = np.arange(1, len(features) + 1) * one_more / (exposure + _PRIOR_FEATURES)
    own = rate[degree] * power
    weight = rate[degree[source] - linked] * rate[degree[target] - linked]
    weight *= power[source] * power[target]
    # The mean over all pairs, where an edge does not count towards its own weight.
    left_out = (weight - own[source] * own[target]).sum() * 2 / (len(own) * (len(own) - 1))
    return weight / (_mean_product(own) + left_out)


def _mean_product(values: Vector) -> float:
    """Return the mean over all pairs of the product of their two values."""
    n_values = len(values)
    return max((values.sum() ** 2 - values @ values) / max(n_values * (n_values - 1), 1), 1e-300)
