"""Whether clusters are distinct, and whether they return when samples are left out.

Any method can cut a gradient into stable pieces. So two clusters count as distinct only if few
samples lie between them, which no distribution with a single peak allows.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._resample.subsets import Units
from syntrophy._solvers.clustering.kmeans import centres, membership, squared_distances
from syntrophy.clusters.arches import along_arch
from syntrophy.clusters.saturation import Saturation
from syntrophy.core.method import Context

Refit = Callable[[Indices, np.random.Generator], Indices]
"""Clusters the samples at these rows anew."""

_KEPT = 0.8
# Allowing for arches and binary features only raises a p-value, which beyond this changes nothing.
_HOPELESS = 0.3
# Seen along a line, an arch with legs a little longer than its span has three samples in each leg
# for one in the middle. A deeper valley than that needs no second look.
_DEEPEST_ARCH = 0.75


def valleys(
    points: Matrix,
    labels: Indices,
    units: Indices,
    scores: Matrix | None = None,
    saturation: Saturation | None = None,
    measured: Callable[[], Matrix] | None = None,
) -> Matrix:
    """Return, for every two clusters, the p-value of there being no valley between them.

    Points on a single axis cannot show an arch, so that is then looked for in the ``scores``.
    Zeros bend counts, and can fill a valley that the ``measured`` tables beside them still show.
    """
    count = labels.max() + 1
    if labels.min() < 0:  # leaving samples out must not dig a valley
        nearest = squared_distances(points, centres(points, labels)).argmin(axis=1)
        labels = np.where(labels < 0, nearest, labels)
    wider = points if scores is None or points.shape[1] > 1 else scores
    p_values = np.zeros((count, count))
    for a, b in combinations(range(count), 2):
        rows = np.flatnonzero((labels == a) | (labels == b))
        second, (_, own) = labels[rows] == b, np.unique(units[rows], return_inverse=True)
        cell = 2 * own + second
        weights = 1 / np.bincount(cell)[cell]  # a subject counts once in a cluster
        place = _held_out_places(points[rows], second, own, weights)
        windows = _windows(place, second)
        p_value = _valley(windows, weights)
        if p_value < _HOPELESS:
            along = _despite_arch(wider[rows], second, windows, weights)
            if along > p_value and measured:
                apart = measured()[rows]
                theirs = _windows(_held_out_places(apart, second, own, weights), second)
                alone = max(_valley(theirs, weights), _despite_arch(apart, second, theirs, weights))
                along = min(along, 2 * alone)  # twice, since it is a second try
            p_value = max(p_value, along)
            if saturation and (imitated := saturation.imitated(rows, place)) is not None:
                p_value = max(p_value, _valley(windows, weights, _usual(imitated, second.mean())))
        p_values[a, b] = p_values[b, a] = p_value
    return p_values


def _despite_arch(points: Matrix, second: Mask, windows: Vector, weights: Vector) -> float:
    """Test for a valley along the arch, or deeper than an arch makes. Return 0 if there is none."""
    if (bent := along_arch(points, second, windows == 1)) is None:
        return 0.0
    return min(_valley(_windows(bent, second), weights), _valley(windows, weights, _DEEPEST_ARCH))


def _windows(place: Vector, second: Mask) -> Vector:
    """Return each place's window: 0 and 2 around the two groups' medians, and 1 midway."""
    low, high = np.median(place[~second]), np.median(place[second])
    return np.rint(2 * (place - low) / (high - low)) if high > low else np.ones(len(place))


def _counted(windows: Vector, weights: Vector) -> tuple[float, float]:
    left, middle, right = (weights[windows == k].sum() for k in range(3))
    return min(left, right), middle


def _valley(windows: Vector, weights: Vector, usual: float = 0.5) -> float:
    """Test the emptier outer window's share of the samples in it and in the middle one.

    A single peak never leaves the middle emptier than both others, so a half is ``usual``.
    """
    outer, middle = _counted(windows, weights)
    return float(special.betainc(outer, middle + 1, usual)) if outer else 1.0


def _usual(imitated: Vector, upper: float) -> float:
    """Return that share in a simulated gradient, which is cut so as to leave ``upper`` above."""
    second = np.arange(len(imitated)) >= np.clip(len(imitated) * (1 - upper), 1, len(imitated) - 1)
    outer, middle = _counted(_windows(np.sort(imitated), second), np.ones(len(imitated)))
    return outer / (outer + middle) if outer else 1.0


def _held_out_places(points: Matrix, second: Mask, units: Indices, weights: Vector) -> Vector:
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
