"""Gibbs sampling of one mixture per table, with labels that tend to agree (Kirk 2012).

A sample's labels have a prior proportional to the product of their weights, times 1 + φ for each
two tables in which they are equal. All chains advance together, along the first axis.

A table of samples by columns has normal components. One of samples by features by categories, with
a 1 for each category that was seen, has multinomial ones.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix

# The weights' shapes sum to CONCENTRATION. φ is exponential. A component's precision in each
# standardised column is Gamma(SHAPE, RATE), and its mean rests on LEVEL samples at 0.
CONCENTRATION, PHI_RATE, SHAPE, RATE, LEVEL = 1.0, 0.2, 2.0, 0.5, 0.1
# The Dirichlet prior of a multinomial component, for each category.
PSEUDOCOUNT = 0.5


class Draws(NamedTuple):
    """By sweep and chain: each table's labels, each pair's φ, and the log likelihood."""

    labels: Indices
    phi: Matrix
    likelihood: Matrix


class _Chains:
    def __init__(self, tables: list[Matrix], labels: Indices, count: int, rng: np.random.Generator):
        self.labels, self._count, self._rng = labels.copy(), count, rng
        chains, n_tables, _ = labels.shape
        self._tables = tables
        self._moments = [
            np.column_stack(
                [*([t, t * t] if t.ndim == 2 else [t.reshape(len(t), -1)]), np.ones(len(t))]
            )
            for t in tables
        ]
        self._pairs = np.array(list(combinations(range(n_tables), 2)), np.int64).reshape(-1, 2)
        self._cells = np.indices((count,) * n_tables).reshape(n_tables, -1)
        self._equal = self._cells[self._pairs[:, 0]] == self._cells[self._pairs[:, 1]]
        self._in_cell = (self._cells[..., None] == np.arange(count)).astype(np.float64)
        self.phi = rng.exponential(1 / PHI_RATE, (chains, len(self._pairs)))
        self._weights = (labels[..., None] == np.arange(count)).mean(axis=2) + 0.01

    def _terms(self, weights: Matrix) -> Matrix:
        """Return the unnormalised prior of each combination of labels."""
        terms = np.exp(np.log1p(self.phi) @ self._equal)
        for b, cells in enumerate(self._cells):
            terms *= weights[:, b, cells]
        return terms

    def _agreeing(self, labels: Indices) -> Indices:
        return (labels[:, self._pairs[:, 0]] == labels[:, self._pairs[:, 1]]).sum(axis=2)

    def sweep(self) -> Matrix:
        """Update everything once, and return each chain's log likelihood."""
        rng, n = self._rng, self.labels.shape[2]
        # Given this variable, the prior's normaliser leaves weights and φ with Gamma laws.
        scale = rng.gamma(n, 1 / self._terms(self._weights).sum(axis=1))
        likelihood = np.zeros(len(scale))
        for b, moments in enumerate(self._moments):
            if b:
                self._swap(b, scale)
            sums = (self.labels[:, b, None] == np.arange(self._count)[:, None]) @ moments
            slopes = self._terms(self._weights) @ self._in_cell[b] / self._weights[:, b]
            shapes = CONCENTRATION / self._count + sums[..., -1]
            self._weights[:, b] = rng.gamma(shapes) / (1 + scale[:, None] * slopes) + 1e-60
            table = self._tables[b]
            drawn = self._normal(sums) if table.ndim == 2 else self._multinomial(sums, table)
            densities = drawn.reshape(-1, drawn.shape[2]) @ moments.T
            likelihood += self._relabel(b, densities.reshape(*drawn.shape[:2], n))
        for p, agreeing in enumerate(self._agreeing(self.labels).T):
            phi = self.phi[:, p]
            slope = self._terms(self._weights) @ self._equal[p] / (1 + phi)
            tied = rng.binomial(agreeing, phi / (1 + phi))
            self.phi[:, p] = rng.gamma(1.0 + tied) / (PHI_RATE + scale * slope)
        return likelihood

    def _normal(self, sums: Matrix) -> Matrix:
        """Draw each component, as the coefficients of its log density on x, x² and 1."""
        width = sums.shape[2] // 2
        first, second, sizes = sums[..., :width], sums[..., width:-1], sums[..., -1:]
        level = LEVEL + sizes
        rate = RATE + (second - first * first / level) / 2
        precision = self._rng.gamma(SHAPE + sizes / 2, 1 / rate)
        mean = first / level + self._rng.standard_normal(first.shape) / np.sqrt(precision * level)
        constant = (np.log(precision) - precision * mean * mean).sum(axis=2, keepdims=True) / 2
        return np.concatenate([precision * mean, -precision / 2, constant], axis=2)

    def _multinomial(self, sums: Matrix, table: Matrix) -> Matrix:
        """Draw each component, as the log chance of each category that occurs."""
        counts = sums[..., :-1].reshape(*sums.shape[:2], *table.shape[1:])
        shares = self._rng.gamma(PSEUDOCOUNT + counts) * table.any(axis=0) + 1e-300
        logs = np.log(shares / shares.sum(axis=3, keepdims=True)).reshape(*sums.shape[:2], -1)
        return np.pad(logs, ((0, 0), (0, 0), (0, 1)))

    def _relabel(self, b: int, densities: Matrix) -> Matrix:
        logs = densities + np.log(self._weights[:, b, :, None])
        for p, pair in enumerate(self._pairs.tolist()):
            if b in pair:
                same = self.labels[:, sum(pair) - b, None] == np.arange(self._count)[:, None]
                logs += same * np.log1p(self.phi[:, p, None, None])
        logs -= logs.max(axis=1, keepdims=True)
        totals = np.exp(np.maximum(logs, -50).astype(np.float32))
        for k in range(1, self._count):
            totals[:, k] += totals[:, k - 1]
        draws = self._rng.random(self.labels[:, b].shape, np.float32) * totals[:, -1]
        self.labels[:, b] = drawn = (totals < draws[:, None]).sum(axis=1)
        return np.take_along_axis(densities, drawn[:, None], axis=1).sum(axis=(1, 2))

    def _swap(self, b: int, scale: Matrix) -> None:
        """Propose to exchange two of a table's labels, which single moves would never do."""
        rng, chains = self._rng, np.arange(len(scale))
        one = rng.integers(self._count, size=len(scale))
        other = (one + rng.integers(1, self._count, len(scale))) % self._count
        order = np.tile(np.arange(self._count), (len(scale), 1))
        order[chains, one], order[chains, other] = other, one
        labels, weights = self.labels.copy(), self._weights.copy()
        labels[:, b] = order[chains[:, None], labels[:, b]]
        weights[:, b] = weights[chains[:, None], b, order]
        gained = (self._agreeing(labels) - self._agreeing(self.labels)) * np.log1p(self.phi)
        cost = scale * (self._terms(weights) - self._terms(self._weights)).sum(axis=1)
        taken = gained.sum(axis=1) - cost > -rng.exponential(size=len(scale))
        self.labels[taken], self._weights[taken] = labels[taken], weights[taken]


def sample_mixtures(
    tables: list[Matrix],
    start: Indices,
    count: int,
    sweeps: int,
    rng: np.random.Generator,
    thin: int = 1,
) -> Draws:
    """Keep every ``thin``-th of ``sweeps``, after as many of warm-up from the ``start`` labels."""
    chains, kept = _Chains(tables, start, count, rng), []
    for sweep in range(2 * sweeps):
        likelihood = chains.sweep()
        if sweep >= sweeps and sweep % thin == 0:
            kept.append((chains.labels.astype(np.int8), chains.phi.copy(), likelihood))
    return Draws(*map(np.array, zip(*kept, strict=True)))
