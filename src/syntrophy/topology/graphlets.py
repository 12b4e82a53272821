"""A graph's local wiring as the correlations of its orbit counts (Yaveroğlu et al. 2014)."""

import numpy as np

from syntrophy._arrays import Matrix

ORBITS = (0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11)
"""The rows of a graphlet correlation matrix. The other four orbits follow from these."""


def graphlet_correlations(counts: Matrix) -> Matrix:
    """Return the Spearman correlations of ``ORBITS``, from counts with all orbits in rows."""
    if np.isnan(counts[0, 0]):
        return np.full((len(ORBITS), len(ORBITS)), np.nan)
    chosen = np.empty((len(ORBITS), counts.shape[1] + 1))
    chosen[:, :-1] = counts.take(ORBITS, axis=0)
    # One made-up node keeps every orbit from being constant.
    chosen[:, -1] = 1 + (chosen[:, :-1] == 1).all(axis=1)
    order = (chosen.argsort(axis=1) + np.arange(0, chosen.size, chosen.shape[1])[:, None]).ravel()
    ordered = chosen.take(order)
    starts = np.ones(chosen.size + 1, bool)
    starts[1:-1] = ordered[1:] != ordered[:-1]
    starts[:: chosen.shape[1]] = True
    bounds = starts.nonzero()[0]
    ranks = np.empty(chosen.shape)
    ranks.ravel()[order] = (bounds[1:] + bounds[:-1]).repeat(bounds[1:] - bounds[:-1])
    ranks -= ranks.mean(axis=1, keepdims=True)
    products = ranks @ ranks.T
    spread = np.sqrt(products.diagonal())
    return products / spread / spread[:, None]


def graphlet_distance(first: Matrix, second: Matrix) -> float:
    """Return the Euclidean distance between the upper triangles of two correlation matrices."""
    return float(np.linalg.norm(first - second) / np.sqrt(2))
