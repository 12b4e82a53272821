"""Raise the likelihood of normal clusters by moving one sample at a time (Sharma et al. 2016)."""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.clustering.kmeans import membership
from syntrophy._solvers.kernel import kernel


def _clusters(points: Matrix, labels: Indices, prior: Matrix) -> tuple[Vector, Matrix, Matrix]:
    members = membership(labels)
    sizes = members.sum(axis=0)
    means = members.T @ points / np.maximum(sizes, 1)[:, None]
    left = points - means[labels]
    return sizes, means, (members.T[:, None] * left.T) @ left + prior


def likelihood(points: Matrix, labels: Indices, prior: Matrix, weight: float) -> float:
    """Return the sum of n log n - (n + weight)/2 log det of (scatter + prior)/(n + weight)."""
    sizes, _, scatters = _clusters(points, labels, prior)
    volumes = np.linalg.slogdet(scatters / (sizes + weight)[:, None, None])[1]
    return float(
        sizes @ np.log(np.maximum(sizes, 1) / len(points)) - (sizes + weight) @ volumes / 2
    )


def climb(points: Matrix, start: Indices, prior: Matrix, weight: float) -> Indices:
    """Return labels from which no single move raises ``likelihood``, and no cluster empties."""
    labels = np.unique(start, return_inverse=True)[1]
    sizes, means, scatters = _clusters(points, labels, prior)
    count = np.arange(len(points) + 2.0)
    # The part of a cluster's likelihood that follows from its size alone.
    by_size = count * np.log(np.maximum(count, 1))
    by_size += (count + weight) * points.shape[1] / 2 * np.log(count + weight + 1e-300)
    inverses, volumes = np.linalg.inv(scatters).astype(np.float64), np.linalg.slogdet(scatters)[1]
    rows = np.ascontiguousarray(points)
    _moves(rows, labels, sizes.astype(np.int64), means, inverses, volumes, by_size, weight)
    return labels


@kernel
def _moves(
    points: Matrix,
    labels: Indices,
    sizes: Indices,
    means: Matrix,
    inverses: Matrix,
    volumes: Vector,
    by_size: Vector,
    weight: float,
) -> None:
    count, width = means.shape
    solved, gaps = np.empty((count, width)), np.empty((count, width))
    ratios, gains = np.empty(count), np.empty(count)
    for _ in range(200):
        moved = False
        for i in range(len(points)):
            own, best = labels[i], -1
            if sizes[own] <= 2:
                continue
            for k in range(count):
                square, size, step = 0.0, sizes[k], -1 if k == own else 1
                for a in range(width):
                    gaps[k, a] = points[i, a] - means[k, a]
                for a in range(width):
                    total = 0.0
                    for b in range(width):
                        total += inverses[k, a, b] * gaps[k, b]
                    solved[k, a] = total
                    square += total * gaps[k, a]
                ratios[k] = max(1 + step * size / (size + step) * square, 1e-300)
                gains[k] = by_size[size + step] - by_size[size] - step * volumes[k] / 2
                gains[k] -= (size + step + weight) / 2 * np.log(ratios[k])
                if k != own and (best < 0 or gains[k] > gains[best]):
                    best = k
            if best < 0 or gains[own] + gains[best] <= 1e-9:
                continue
            for k in range(count):
                if k in (own, best):
                    step = -1 if k == own else 1
                    share = step * sizes[k] / (sizes[k] + step) / ratios[k]
                    sizes[k] += step
                    volumes[k] += np.log(ratios[k])
                    for a in range(width):
                        means[k, a] += step * gaps[k, a] / sizes[k]
                        for b in range(width):
                            inverses[k, a, b] -= share * solved[k, a] * solved[k, b]
            labels[i], moved = best, True
        if not moved:
            break
