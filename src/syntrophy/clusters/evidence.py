"""Whether clusters are distinct, and whether they return when samples are left out.

Any method can cut a gradient into stable pieces. So two clusters count as distinct only if few
samples lie between them, which no distribution with a single peak allows.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._resample.subsets import Units
from syntrophy._solvers.clustering.kmeans import centres, membership, squared_distances
from syntrophy.core.method import Context

Refit = Callable[[Indices, np.random.Generator], Indices]
"""Clusters the samples at these rows anew."""

_KEPT = 0.8


def valleys(points: Matrix, labels: Indices, units: Indices) -> Matrix:
    """Return, for every two clusters, the p-value of there being no valley between them."""
    count = labels.max() + 1
    if labels.min() < 0:  # leaving samples out must not dig a valley
        nearest = squared_distances(points, centres(points, labels)).argmin(axis=1)
        labels = np.where(labels < 0, nearest, labels)
    p_values = np.zeros((count, count))
    for a, b in combinations(range(count), 2):
        rows = np.flatnonzero((labels == a) | (labels == b))
        p_values[a, b] = p_values[b, a] = _valley(points[rows], labels[rows] == b, units[rows])
    return p_values


def _valley(points: Matrix, second: np.ndarray, units: Indices) -> float:
    """Compare the number of samples midway between two clusters with that around each centre.

    In three equal windows, a single peak never leaves the middle one emptier than both others.
    A subject counts once in a cluster.
    """
    _, units = np.unique(units, return_inverse=True)
    _, cell, sizes = np.unique(2 * units + second, return_inverse=True, return_counts=True)
    weights = 1 / sizes[cell]
    place = _held_out_places(points, second, units, weights)
    low, high = np.median(place[~second]), np.median(place[second])
    if high <= low:
        return 1.0
    window = np.rint(2 * (place - low) / (high - low))
    left, middle, right = (weights[window == k].sum() for k in range(3))
    fewer = min(left, right)
    return float(special.betainc(fewer, middle + 1, 0.5)) if fewer else 1.0


def _held_out_places(points: Matrix, second: np.ndarray, units: Indices, weights: Vector) -> Vector:
    """Place each sample on the discriminant that the other subjects give."""
    root = np.sqrt(weights)
    centred = (points - weights @ points / weights.sum()) * root[:, None]
    squares, axes = np.linalg.eigh(centred.T @ centred)
    # The ridge keeps a few samples from being told apart by directions in which they hardly vary.
    ridge = squares.mean() * points.shape[1] / weights.sum() + 1e-300
    basis = np.column_stack(
        [root / weights.sum() ** 0.5, centred @ axes / (squares + ridge) ** 0.5]
    )
    target = second * root
    left = target - basis @ (basis.T @ target)
    if units.max() + 1 == len(units):
        return second - left / np.maximum(1 - (basis**2).sum(axis=1), 1e-9)
    sizes, order = np.bincount(units), np.argsort(units, kind="stable")
    for size in np.unique(sizes):
        rows = order[sizes[units[order]] == size].reshape(-1, size)
        rest = (1 + 1e-9) * np.eye(size) - basis[rows] @ basis[rows].transpose(0, 2, 1)
        left[rows] = np.linalg.solve(rest, left[rows][..., None])[..., 0]
    return second - left / root


def adjusted_rand(one: Indices, other: Indices) -> float:
    """Return how alike two partitions are: 1 if equal, and about 0 by chance or if trivial."""
    both = membership(one).T @ membership(other)
    shared, first, second = (
        (sizes * (sizes - 1)).sum() for sizes in (both, both.sum(axis=1), both.sum(axis=0))
    )
    expected = first * second / (len(one) * (len(one) - 1))
    return float((shared - expected) / max((first + second) / 2 - expected, 1e-9))


def stability(
    labels: Indices, refit: Refit, units: Units, subsamples: int, context: Context
) -> tuple[Vector, Vector]:
    """Return each cluster's mean Jaccard index (Hennig 2007), and how often each sample stays."""
    members = membership(labels)
    overlaps, seen = np.zeros((2, members.shape[1]))
    stayed, drawn = np.zeros((2, len(labels)))

    def again(_: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
        rows = units.subsample(max(round(_KEPT * units.count), 1), rng)
        return rows, refit(rows, rng)

    seed, workers = context.seed_for("stability"), context.workers
    for rows, found in replicates(again, range(subsamples), seed=seed, workers=workers):
        old, new = members[rows], membership(found, max(found.max() + 1, 1))
        both = old.T @ new
        jaccard = both / np.maximum(old.sum(axis=0)[:, None] + new.sum(axis=0) - both, 1)
        overlaps += jaccard.max(axis=1)
        seen += old.any(axis=0)
        stayed[rows] += found == jaccard.argmax(axis=1)[labels[rows]]
        drawn[rows] += labels[rows] >= 0
    return overlaps / np.where(seen, seen, np.nan), stayed / np.where(drawn, drawn, np.nan)
