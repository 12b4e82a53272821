"""A graph's local wiring as the correlations of its orbit counts (Yaveroğlu et al. 2014)."""

import numpy as np

from syntrophy._arrays import Mask, Matrix
from syntrophy._solvers.graphs.orbits import correlate_orbits

ORBITS = (0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11)
"""The rows of a graphlet correlation matrix. The other four orbits follow from these."""


def graphlet_correlations(counts: Matrix, *node_sets: Mask) -> list[Matrix]:
    """Return the Spearman correlations of ``ORBITS`` in each set; ``counts`` has orbits in rows."""
    if np.isnan(counts[0, 0]):
        return [np.full((len(ORBITS), len(ORBITS)), np.nan) for _ in node_sets]
    chosen = np.ones((len(ORBITS), counts.shape[1] + 1))
    chosen[:, :-1] = counts.take(ORBITS, axis=0)
    order, ranks = chosen.argsort(axis=1), np.empty_like(chosen)
    matrices = [np.empty((len(ORBITS), len(ORBITS))) for _ in node_sets]
    for nodes, matrix in zip(node_sets, matrices, strict=True):
        correlate_orbits(chosen, order, nodes, ranks, matrix)
    return matrices


def graphlet_distance(first: Matrix, second: Matrix) -> float:
    """Return the Euclidean distance between the upper triangles of two correlation matrices."""
    return float(np.linalg.norm(first - second) / np.sqrt(2))
