"""REBACCA: the covariances that a lasso on log-ratio variances selects time after time."""

from typing import ClassVar

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._solvers.pairs.basis import VARIANCE_FLOOR
from syntrophy.core.cost import Cost, Job
from syntrophy.core.method import Context
from syntrophy.measures.base import above_diagonal
from syntrophy.measures.compositional.composition import SparseBasis, sample_covariance

_MAX_ROUNDS = 50


class Rebacca(SparseBasis):
    """Select correlations of absolute abundances by their stability, after REBACCA.

    Parameters
    ----------
    false_edges
        A bound, far from tight, on the expected number of false edges; at 0.05 it bounds the
        chance of any. It sets how many pairs the lasso selects in each half of the samples.
    min_stability
        An edge must be selected in at least this share of the halves.
    subsamples
        The number of random halves. They come in complementary pairs.
    """

    tag: ClassVar[str] = "rebacca"
    citation = (
        "After Ban, An and Jiang (2015), Bioinformatics 31:3322, with the bound of "
        "Shah and Samworth (2013), J R Stat Soc B 75:55."
    )
    max_nodes = 20_000

    false_edges: float = Field(default=1, gt=0)
    min_stability: float = Field(default=0.9, gt=0.75, le=1)
    subsamples: int = Field(default=100, ge=10, le=20_000, multiple_of=2)

    @override
    def cost(self, job: Job) -> Cost:
        seconds = self.subsamples * job.seconds_of(0.5, 8, 28)
        solve = Job(job.features, job.features).seconds_of(1)
        return Cost(job.bytes_of(2 + job.workers, 3 + 4 * job.workers), seconds + solve)

    @override
    def basis_covariance(self, ratios: Matrix, context: Context) -> Matrix:
        n, p = ratios.shape
        upper = above_diagonal(p)
        source, target = np.nonzero(upper)
        spread = np.maximum(ratios.std(axis=0), 1e-6)
        scale = spread[source] * spread[target]
        bound = 4 * (1 - self.min_stability + 1 / self.subsamples) / (1 + 2 / self.subsamples)
        n_chosen = int(min(np.sqrt(self.false_edges * len(source) / bound), len(source) / 3))

        def split(_: int, rng: np.random.Generator) -> Indices:
            halves = rng.permutation(n)[: n // 2 * 2].reshape(2, -1)
            covariances = (sample_covariance(ratios[rows]) for rows in halves)
            return np.concatenate(
                [lasso_support(half, source, target, scale, n_chosen) for half in covariances]
            )

        seed = context.seed_for("rebacca")
        chosen = replicates(split, range(self.subsamples // 2), seed=seed, workers=context.workers)
        pairs, times = np.unique(np.concatenate(list(chosen)), return_counts=True)
        stable = pairs[times >= self.min_stability * self.subsamples - 1e-9]
        return refit(sample_covariance(ratios), source[stable], target[stable])


def _surplus(covariance: Matrix, row_sums: Vector) -> Vector:
    """Return the u for which covariance[j, k] + u[j] + u[k] has these sums off the diagonal.

    Log-ratios leave u free, and each basis variance is covariance[j, j] + 2 u[j].
    """
    p = len(covariance)
    gap = row_sums - covariance.sum(axis=1) + np.diag(covariance)
    return (gap - gap.sum() / (2 * p - 2)) / (p - 2)


def lasso_support(
    covariance: Matrix, source: Indices, target: Indices, scale: Vector, size: int
) -> Indices:
    """Return the ``size`` pairs with a basis covariance, at the least penalty that allows no more.

    Each pair's penalty is proportional to its ``scale``, so that variable taxa are not favoured.
    """
    p = len(covariance)
    surplus = _surplus(covariance, np.zeros(p))
    plain = covariance[above_diagonal(p)]
    # The variances move little, so only pairs that start among the strongest can enter.
    strength = np.abs(plain + surplus[source] + surplus[target]) / scale
    n_near = min(4 * size + p, len(plain))
    near = np.argpartition(strength, -n_near)[-n_near:]
    plain, source, target, scale = plain[near], source[near], target[near], scale[near]
    for _ in range(_MAX_ROUNDS):
        unshrunk = plain + surplus[source] + surplus[target]
        cut = scale * np.partition(np.abs(unshrunk) / scale, -size - 1)[-size - 1] * (1 + 1e-12)
        shrunk = unshrunk - np.clip(unshrunk, -cut, cut)
        row_sums = np.bincount(source, shrunk, p) + np.bincount(target, shrunk, p)
        previous, surplus = surplus, _surplus(covariance, np.asarray(row_sums, float))
        if np.abs(surplus - previous).max() <= 1e-4 * cut.min():
            break
    return near[shrunk != 0]


def refit(covariance: Matrix, source: Indices, target: Indices) -> Matrix:
    """Return the least-squares basis covariance in which only these pairs covary."""
    p = len(covariance)
    unlinked = 1 - np.eye(p)
    unlinked[source, target] = unlinked[target, source] = 0
    equations = unlinked + np.diag(unlinked.sum(axis=1) + 1e-10)
    surplus = np.linalg.solve(equations, -(unlinked * covariance).sum(axis=1))
    basis = (covariance + surplus + surplus[:, None]) * (1 - unlinked)
    np.fill_diagonal(basis, np.maximum(np.diag(basis), VARIANCE_FLOOR))
    return basis
