"""Similarity network fusion (Wang et al. 2014): each layer diffuses along its own neighbours."""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

_TINY = 1e-300


def affinity(distances: Matrix, neighbours: int, width: float) -> Matrix:
    """Return a normal density of each distance, on the scale of both ends' neighbourhoods.

    An infinite distance gives no affinity, and the diagonal is left out.
    """
    distances = distances.copy()
    np.fill_diagonal(distances, np.inf)
    known = np.isfinite(distances)
    near = np.partition(distances, neighbours - 1, axis=1)[:, :neighbours]
    reach = np.where(np.isfinite(near), near, 0).sum(axis=1)
    reach /= np.maximum(np.isfinite(near).sum(axis=1), 1)
    distances[~known] = 0
    # The floor serves samples that are identical with all their neighbours.
    spread = np.maximum(width / 3 * (reach[:, None] + reach + distances), 1e-9 * distances.max())
    spread += _TINY
    return np.exp(-0.5 * (distances / spread) ** 2) * known / spread


def fuse(layers: list[Matrix], weights: Vector, neighbours: int, rounds: int) -> Matrix:
    """Return the weighted mean of the layers, once each has diffused the mean of the others."""
    states = np.array(layers)
    for state in states:
        _normalise(state, state.copy())
    if len(layers) > 1:
        near = np.argpartition(-states, neighbours - 1, axis=2)[:, :, :neighbours].copy()
        shares = np.take_along_axis(states, near, axis=2)
        shares /= shares.sum(axis=2, keepdims=True)
        others = weights * (1 - np.eye(len(weights)))
        others /= others.sum(axis=1, keepdims=True)
        half, means = np.empty_like(states[0]), np.empty_like(states)
        for _ in range(rounds):
            if len(layers) == 2:
                means, states = states[::-1], means
            else:
                np.matmul(others, states.reshape(len(layers), -1), means.reshape(len(layers), -1))
            for b, mean in enumerate(means):
                _diffuse(near[b], shares[b], mean, half)
                _diffuse(near[b], shares[b], half, mean)
                _normalise(states[b], mean)
    fused = np.empty_like(states[0])
    _normalise(fused, np.tensordot(weights, states, 1))
    return fused


@kernel
def _diffuse(near: Indices, shares: Matrix, source: Matrix, out: Matrix) -> None:
    """Write the transpose of S @ source, where row i of S has ``shares[i]`` at ``near[i]``."""
    n, count = near.shape
    rows = np.empty((8, n))
    for first in range(0, n, 8):
        held = min(8, n - first)
        for r in range(held):
            i, row = first + r, rows[r]
            for j in range(n):
                row[j] = 0.0
            for k in range(0, count - 3, 4):
                a, b, c, d = shares[i, k], shares[i, k + 1], shares[i, k + 2], shares[i, k + 3]
                p, q = source[near[i, k]], source[near[i, k + 1]]
                s, t = source[near[i, k + 2]], source[near[i, k + 3]]
                for j in range(n):
                    row[j] += a * p[j] + b * q[j] + c * s[j] + d * t[j]
            for k in range(count - count % 4, count):
                a, p = shares[i, k], source[near[i, k]]
                for j in range(n):
                    row[j] += a * p[j]
        for j in range(n):
            for r in range(held):
                out[j, first + r] = rows[r, j]


@kernel
def _normalise(out: Matrix, symmetric: Matrix) -> None:
    """Give each row a half on the diagonal and a half elsewhere, then make it symmetric again."""
    n = len(symmetric)
    scale = np.empty(n)
    for i in range(n):
        symmetric[i, i], total = 0.0, 0.0
        for j in range(n):
            total += symmetric[i, j]
        scale[i] = 0.25 / total if total > _TINY else 0.0
    for i in range(n):
        own = scale[i]
        for j in range(n):
            out[i, j] = symmetric[i, j] * (own + scale[j])
        out[i, i] = 0.5
