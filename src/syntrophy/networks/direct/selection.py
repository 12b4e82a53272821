"""Control the false discovery rate over two tests of each pair, with weighted hypotheses."""

from collections.abc import Sequence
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

    @classmethod
    def joined(cls, parts: "Sequence[Candidates]") -> "Candidates":
        """Return the pairs of all the parts."""
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class Family(NamedTuple):
    """The pairs within one table, or between two: the columns of each side."""

    first: slice
    second: slice

    def holds(self, pairs: Candidates) -> Mask:
        """Return which of the pairs belong here."""
        source, target, (first, second) = pairs.source, pairs.target, self
        inside = (source >= first.start) & (source < first.stop)
        return inside & (target >= second.start) & (target < second.stop)

    def total(self, values: Vector) -> float:
        """Return the sum, over all the family's pairs, of the product of their two values."""
        first, second = values[self.first], values[self.second]
        product = first.sum() * second.sum()
        return max((product - first @ first) / 2 if self.first == self.second else product, 1e-300)


def significant(
    pairs: Candidates, family: Family, power: Vector, fdr: float
) -> tuple[Candidates, Vector]:
    """Return the pairs of a family that pass, and their q-values.

    The first test is corrected for all pairs, and the second for those that pass the first.
    ``power`` says how well each feature was measured. A pair's weight grows with that, and with
    what the *other* edges of its two features say of their chance of one more.
    """
    n_pairs = max(round(family.total(np.ones(len(power)))), 1)
    ranks = np.arange(1, len(pairs.overall) + 1)
    n_associated = ranks[np.sort(pairs.overall) * n_pairs <= _SCREEN_FDR * ranks].max(initial=1)
    pairs = pairs.take(pairs.conditional <= max(_SCREEN_FDR, fdr))
    conditional = pairs.conditional * (n_associated / n_pairs / _INDIRECT_SHARE)
    weight = power[pairs.source] * power[pairs.target] * (n_pairs / family.total(power))
    q = benjamini_hochberg(np.maximum(pairs.overall / weight, conditional), n_pairs)
    for _ in range(_ROUNDS):
        if not (linked := q <= _SCREEN_FDR).any():
            break
        weight = _shares_by_degree(pairs, linked, family, power) * n_pairs
        joint = np.maximum(pairs.overall / weight, conditional / np.sqrt(weight))
        q = benjamini_hochberg(joint, n_pairs)
    q = np.maximum(q, pairs.conditional)
    return pairs.take(q <= fdr), q[q <= fdr]


def _shares_by_degree(pairs: Candidates, linked: Mask, family: Family, power: Vector) -> Vector:
    """Return weights that sum to 1 over the family. An edge does not count towards its own."""
    source, target = pairs.source, pairs.target
    degree = np.bincount(np.concatenate([source[linked], target[linked]]), minlength=len(power))
    rate, rate_without_one = np.zeros((2, len(power)))
    for side in family[: 1 + (family.first != family.second)]:
        exposure = power[side] * (len(power[side]) / power[side].sum())
        by_degree = _rates(degree[side], exposure)
        rate[side] = by_degree[degree[side]] * exposure
        rate_without_one[side] = by_degree[degree[side] - 1] * exposure
    counted = rate[source] * rate[target]
    weight = np.where(linked, rate_without_one[source] * rate_without_one[target], counted)
    return weight / (family.total(rate) + (weight - counted).sum())


def _rates(degree: Indices, exposure: Vector) -> Vector:
    """Return, for each degree, Robbins' estimate of how many edges such features tend to have."""
    features, ends = np.bincount(degree), degree.sum()
    one_more = np.append(features[1:], 0) + _PRIOR_FEATURES * ends / (ends + len(degree))
    seen = np.bincount(degree, exposure) + _PRIOR_FEATURES
    return np.arange(1, len(features) + 1) * one_more / seen
