"""A factor model with penalised loadings, by expectation-maximisation (Shen et al. 2009).

The latent variables are held to unit variance and no correlation. Else they would grow to let the
loadings escape their penalty. It also makes the penalised regression a single proximal step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

_LEAST_NOISE = 0.005

Shrink = Callable[[Matrix], Matrix]
"""The proximal map of a penalty, with one row for each latent variable."""


class Latent(NamedTuple):
    """Values times ``projection.T`` are the expected latent variables."""

    loadings: Matrix
    noise: Vector
    projection: Matrix
    converged: bool


def sparse_latent(
    centred: Matrix, start: Matrix, shrink: Shrink, tolerance: float = 1e-2, most: int = 200
) -> Latent:
    """Fit from orthonormal scores, until the space of the latent variables stops moving."""
    n, identity = len(centred), np.eye(start.shape[1])
    variance = np.einsum("ij,ij->j", centred, centred).astype(np.float64) / n + 1e-12
    scores, drift = start * np.sqrt(n), np.inf
    for _ in range(most):
        cross = (scores.T.astype(centred.dtype) @ centred).astype(np.float64) / n
        loadings = shrink(cross)
        explained = np.einsum("ij,ij->j", loadings, 2 * cross - loadings)
        noise = np.maximum(variance - explained, _LEAST_NOISE * variance)
        weighted = loadings / noise
        doubt = np.linalg.inv(identity + weighted @ loadings.T)
        projection = doubt @ weighted
        expected = (centred @ projection.T.astype(centred.dtype)).astype(np.float64)
        squares, axes = np.linalg.eigh(expected.T @ expected / n + doubt)
        before, scores = scores, expected @ (axes / np.sqrt(squares)) @ axes.T
        # Only a turn within the same space is ignored: it moves no distance between samples.
        left, _, right = np.linalg.svd(before.T @ scores)
        drift = np.linalg.norm(before @ (left @ right) - scores) / np.sqrt(scores.size)
        if drift < tolerance:
            break
    return Latent(loadings, noise, projection, drift < tolerance)


def soft(values: Matrix, cut: Matrix | float) -> Matrix:
    """Move each value towards zero by ``cut``."""
    return values - np.clip(values, -cut, cut)


@kernel
def flattened(rows: Matrix, cut: float) -> Matrix:
    """Return the nearest rows under a penalty ``cut`` on each step between neighbours.

    The least cost of all before an entry has a rising, piecewise linear slope in that entry. Only
    its bends between the slopes -cut and cut matter to the next (Johnson 2013).
    """
    count, n = rows.shape
    out, low, high = np.empty((count, n)), np.empty(n), np.empty(n)
    at, bend = np.empty(2 * n + 2), np.empty(2 * n + 2)
    for r in range(count):
        first, last = n + 1, n
        for i in range(n):
            outer, goal = (cut if i else 0.0), (-cut if i < n - 1 else 0.0)
            rise, level = 1.0, -float(rows[r, i]) - outer
            while first <= last and rise * at[first] + level < goal:
                rise, level = rise + float(bend[first]), level - float(bend[first] * at[first])
                first += 1
            low[i] = (goal - level) / rise
            first -= 1
            at[first], bend[first] = low[i], rise
            rise, level = 1.0, -float(rows[r, i]) + outer
            while first < last and rise * at[last] + level > cut:
                rise, level = rise - float(bend[last]), level + float(bend[last] * at[last])
                last -= 1
            high[i] = (cut - level) / rise
            last += 1
            at[last], bend[last] = high[i], -rise
        out[r, n - 1] = low[n - 1]
        for i in range(n - 2, -1, -1):
            out[r, i] = min(max(out[r, i + 1], low[i]), high[i])
    return out


@kernel
def by_groups(rows: Matrix, members: Indices, starts: Indices, cuts: Vector) -> Matrix:
    """Return the nearest sums of one part per group, each penalised by its length.

    Group g has the columns ``members[starts[g]:starts[g + 1]]``, and groups may overlap (Jacob et
    al. 2009).
    """
    out = np.zeros(rows.shape)
    for r in range(len(rows)):
        parts, aim = np.zeros(len(members)), np.zeros(len(members))
        for _ in range(200):
            moved = 0.0
            for g in range(len(cuts)):
                square = 1e-300
                for m in range(starts[g], starts[g + 1]):
                    aim[m] = rows[r, members[m]] - out[r, members[m]] + parts[m]
                    square += aim[m] * aim[m]
                keep = max(1 - cuts[g] / np.sqrt(square), 0.0)
                for m in range(starts[g], starts[g + 1]):
                    step = keep * aim[m] - parts[m]
                    parts[m] = keep * aim[m]
                    out[r, members[m]] += step
                    moved = max(moved, abs(step))
            if moved < 1e-6:
                break
        for m in range(len(members)):  # summed anew, for exact zeros
            out[r, members[m]] = 0.0
        for m in range(len(members)):
            out[r, members[m]] += parts[m]
    return out
