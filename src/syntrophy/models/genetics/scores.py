"""Score tests of many variants against one null fit of each feature.

A score is the sum of genotypes times the null fit's residuals. It is judged by what other
genotypes would give with the same residuals, so no model of the counts has to be true.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.regression.exchangeable import inverse
from syntrophy._solvers.regression.inheritance import inherited_tails
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy.models.features.components import Fitted
from syntrophy.models.genetics.variants import Batch, Variants

_ENOUGH_FOR_KINSHIP = 100
_STRONGEST = 16.0  # a chi-square beyond this is taken for a finding, not for inflation


class NullPart(NamedTuple):
    """One part of the null fits, as features by people.

    The information about a slope on x is x'Wx less, for each family, ``shares`` times the square
    of its sum of Wx, where W holds the ``weights``.
    """

    residuals: Matrix
    weights: Matrix
    used: Matrix
    shares: Matrix

    @classmethod
    def of(cls, fit: Fitted, k: int, people: Grouping, families: Grouping) -> "NullPart":
        """Take predictor k of a fit, and add up each person's samples."""
        own, columns = fit.residuals[k], fit.columns[k]
        columns = columns / np.abs(columns).max(axis=0)
        spare = own.used.sum(axis=1) - columns.shape[1]
        sound = fit.converged & (spare >= 2) & (np.abs(own.scores).max(axis=1) > 1e-3)
        used = own.used * 1.0 * sound[:, None]
        scores = np.where(used > 0, fit.scores[k], 0)
        # The test needs residuals that are orthogonal to the covariates, which a boundary undoes.
        slopes = inverse((columns.T * used[:, None]) @ columns) @ (scores @ columns)[..., None]
        scores -= slopes[..., 0] @ columns.T * used
        unit = fit.facts.get("residual_sd", 1.0) ** 2 * (1 - fit.facts.get("correlation", 0.0))
        unit = np.where(sound, unit, 1)[:, None]
        weights = people.sums(np.where(used > 0, own.weights, 0).T).T
        shared = np.where(sound, own.shared, 0)[:, None]
        shares = shared / np.maximum(1 + shared * families.sums(weights.T).T, 0.05)
        seen = np.minimum(people.sums(used.T).T, 1)
        return cls(people.sums(scores.T).T, weights / unit, seen, shares * unit)


class Hits(NamedTuple):
    """Pairs of a variant and a feature. The matrices have one column for each part."""

    variant: Indices
    feature: Indices
    frequency: Vector
    joint: Vector
    p_value: Matrix
    score: Matrix
    variance: Matrix

    def best(self, count: int) -> "Hits":
        """Return the pairs with the smallest p-values, in order."""
        order = np.lexsort((self.feature, self.variant, self.joint))[:count]
        return Hits._make(array[order] for array in self)

    def joined(self, other: "Hits") -> "Hits":
        """Return the pairs of both."""
        return Hits._make(map(np.concatenate, zip(self, other, strict=True)))


@dataclass(eq=False)
class Scores:
    """Null fits, with a row for each part of each feature in turn. People are sorted by family.

    ``basis`` is orthonormal, and spans the covariates. Parts that are ``independent`` are
    combined by adding their chi-squares, and others by Simes' rule.
    """

    null: NullPart
    n_parts: int
    independent: bool
    variants: Variants
    families: Grouping
    basis: Matrix

    def __post_init__(self) -> None:
        residuals, used, steps = self.null.residuals, self.null.used, self.variants.steps
        self._bounds = np.append(0, self.families.sizes.cumsum())
        self._steps = [np.ascontiguousarray(residuals * step) for step in steps]
        # Each person's variance of the genotype, relative to the mean person's.
        self._own = (steps**2).sum(axis=0) / (steps**2).sum(axis=0).mean()
        self._squares = residuals**2 / ((residuals**2).sum(axis=1, keepdims=True) + 1e-300)
        self._count = np.maximum(used.sum(axis=1), 1)
        self._unrelated = residuals**2 @ self._own
        totals = sum((self.families.sums(step.T) ** 2).sum(axis=0) for step in self._steps)
        self._spread = (self._unrelated + totals / (steps**2).sum(axis=0).mean()) / 2
        alike = (self._count + (self.families.sums(used.T) ** 2).sum(axis=0)) / 2 / self._count**2
        self._unbiased = 1 / np.maximum(1 - alike, 0.1) / (self._squares @ self._own + 1e-300)

    def calibrate(self, batch: Batch, *, inflation: bool) -> None:
        """Raise the variances to what the relatives' genotypes, and most variants, call for."""
        _, sample, shares = batch
        residuals, seen = self.null.residuals, self._unrelated.copy()
        total = np.vdot(sample, sample) / sample.shape[1]
        for start, stop in zip(self._bounds, self._bounds[1:], strict=False):
            if stop - start > 1:
                alike = sample[:, start:stop].T @ sample[:, start:stop]
                np.fill_diagonal(alike, 0)
                own = residuals[:, start:stop]
                seen += (own @ alike * own).sum(axis=1) / total
        few = len(sample) < _ENOUGH_FOR_KINSHIP
        self._spread = np.max([self._spread, seen, self._unrelated * few], axis=0)
        common = np.abs(shares.mean(axis=1) - 0.5) < 0.45
        if inflation and self.variants.span_the_genome and common.sum() >= 500:
            score, variance, _ = self._moments(Batch._make(a[common] for a in batch))
            squares = np.ma.masked_invalid(score**2 / variance).clip(0, _STRONGEST)
            self._spread *= np.maximum(squares.mean(axis=0).filled(1), 1)

    @cached_property
    def _mean_of(self) -> Matrix:
        return (self.null.used / self._count[:, None]).T

    def _moments(self, batch: Batch) -> tuple[Matrix, Matrix, Matrix]:
        """Return, as variants by rows, the scores, their variances and the allele frequencies.

        All are taken among the people in whom the part has a say. So the count part stays
        independent of the zero part, however many carriers have the feature.
        """
        values, shares = batch.values, batch.shares
        frequency = (shares @ self._mean_of).clip(1e-6, 1 - 1e-6)
        spread = values**2 @ self._mean_of - (values @ self._mean_of) ** 2
        # An allele may be commoner in just the ancestry or sex whose residuals are the largest.
        expected = (shares @ self.basis @ self.basis.T).clip(1e-3, 1 - 1e-3)
        own = expected * (1 - expected) * self._own
        uneven = np.maximum(own @ self._squares.T / (own @ self._mean_of + 1e-300), 1)
        variance = spread * uneven * self._spread * self._unbiased
        varies = (spread > 1e-9) & (variance > 0)
        return values @ self.null.residuals.T, np.where(varies, variance, np.nan), frequency

    def _combined(self, p_values: Matrix, squares: Matrix) -> Vector:
        df = np.isfinite(p_values).sum(axis=-1)
        if not self.independent:
            return np.fmin(df * np.fmin.reduce(p_values, -1), np.fmax.reduce(p_values, -1))
        both = np.exp(-np.nansum(squares, axis=-1) / 2)
        return np.where(df == 2, both, np.fmin.reduce(p_values, -1))

    def test(self, batch: Batch, level: float) -> tuple[Hits, int]:
        """Return the pairs whose p-value is at most ``level``, and the number of pairs tested."""
        shape = len(batch.places), len(self._count) // self.n_parts, self.n_parts
        score, variance, frequency = (array.reshape(shape) for array in self._moments(batch))
        z = score / np.sqrt(variance)
        tested = np.isfinite(z).any(axis=2)
        # The normal tail is a lower bound, so most pairs need no other.
        near = np.nonzero(tested & (np.nansum(z**2, axis=2) >= special.chdtri(1, level)))
        normal = self._combined(special.erfc(np.abs(z[near]) / np.sqrt(2)), z[near] ** 2)
        pairs = variant, feature = near[0][normal <= level], near[1][normal <= level]
        rows = (feature[:, None] * self.n_parts + np.arange(self.n_parts)).ravel()
        given = z[pairs].ravel(), frequency[pairs].ravel(), rows, *self._steps, self._bounds
        p_values = inherited_tails(*given).reshape(-1, self.n_parts).clip(1e-300)
        joint = self._combined(p_values, special.ndtri(p_values / 2) ** 2).clip(1e-300)
        found = batch.places[variant], feature, batch.shares.mean(axis=1)[variant], joint
        hits = Hits(*found, p_values, score[pairs], variance[pairs])
        return Hits._make(array[joint <= level] for array in hits), int(tested.sum())

    def information(self, row: int, values: Matrix) -> Vector:
        """Return how fast the score of each variant falls with its slope, given the covariates."""
        weights, shares = self.null.weights[row][:, None], self.null.shares[row][:, None]

        def weighted(columns: Matrix) -> Matrix:
            common = shares * self.families.sums(weights * columns)
            return weights * (columns - common[self.families.codes])

        along = weighted(self.basis)
        left = values.T - self.basis @ (inverse(self.basis.T @ along) @ (values @ along).T)
        return np.einsum("iv,iv->v", left, weighted(left))


def ancestry(sample: Matrix, count: int) -> Matrix:
    """Return the people's leading principal components over the commoner variants."""
    from scipy.sparse.linalg import svds

    spread = sample.std(axis=1, keepdims=True)
    common: Mask = spread[:, 0] >= np.quantile(spread, 0.25)
    start = np.cos(np.arange(min(common.sum(), sample.shape[1])))
    return svds(sample[common] / spread[common], count, v0=start, tol=1e-4)[2].T
