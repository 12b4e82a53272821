"""Clusters from how often samples were clustered together."""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.clustering.kmeans import membership
from syntrophy.clusters.base import SMALLEST, by_size


def together(runs: Indices) -> Matrix:
    """Return, for every two samples, the share of these rows of labels in which they agree."""
    shared = np.zeros((runs.shape[1],) * 2)
    for some in np.array_split(runs, len(runs) // 50 + 1):
        members = (some[:, None] == np.arange(some.max() + 1)[:, None]).reshape(-1, runs.shape[1])
        used = members[members.any(axis=1)].astype(np.float32)
        shared += used.T @ used
    return shared / len(runs)


def cuts(shared: Matrix, counts: range) -> list[Indices]:
    """Cut the tree of average linkage at the top of where it has each number of sizeable clusters.

    If it never has so many, the cut has as many as can be.
    """
    from scipy.cluster import hierarchy

    n = len(shared)
    links = hierarchy.linkage(1 - shared[np.triu_indices(n, 1)], "average")
    large = (np.r_[np.ones(n), links[:, 3]] >= SMALLEST).astype(np.int64)
    reached = np.cumsum(large[n:] - large[links[:, :2].astype(np.int64)].sum(axis=1))
    reached[:-1][links[1:, 2] <= 1e-9] = 0  # samples that were never apart stay together
    links[:, 2] = np.arange(n - 1)
    levels = [np.flatnonzero(reached == reached[reached <= count].max())[-1] for count in counts]
    return [
        by_size(hierarchy.fcluster(links, level + 0.5, "distance").astype(np.int64), SMALLEST)
        for level in dict.fromkeys(levels)
    ]


def confidence(shared: Matrix, labels: Indices) -> Vector:
    """Return how often each sample was with the others of its cluster."""
    members = membership(labels)
    own = ((shared @ members - 1) * members / np.maximum(members.sum(axis=0) - 1, 1)).sum(axis=1)
    return np.where(labels < 0, np.nan, own)
