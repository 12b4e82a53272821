"""k-means for the hundreds of small problems that choosing and checking clusters poses."""

import numpy as np

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.kernel import kernel


def kmeans(points: Matrix, count: int, rng: np.random.Generator, starts: int = 10) -> Indices:
    """Return the tightest of the partitions reached from several k-means++ starts."""
    labels = np.zeros((starts, len(points)), dtype=np.int64)
    losses = _lloyd(np.ascontiguousarray(points.T), rng.random((starts, count)), labels)
    return labels[losses.argmin()]


def membership(labels: Indices, count: int | None = None) -> Matrix:
    """Return a column of 0 and 1 for each label from 0. A negative label is in none."""
    return (labels[:, None] == np.arange(count or labels.max() + 1)).astype(np.float64)


def centres(points: Matrix, labels: Indices) -> Matrix:
    """Return the mean of each cluster's rows."""
    members = membership(labels)
    return members.T @ points / np.maximum(members.sum(axis=0), 1)[:, None]


def squared_distances(points: Matrix, others: Matrix | None = None) -> Matrix:
    """Return the squared Euclidean distance of each row to each of the others, or of its own."""
    others = points if others is None else others
    squares = points @ others.T
    squares *= -2
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.maximum(squares, 0, out=squares)


@kernel
def _lloyd(columns: Matrix, draws: Matrix, labels: Indices) -> Matrix:
    width, n = columns.shape
    starts, count = draws.shape
    losses, means, sizes = np.zeros(starts), np.zeros((count, width)), np.zeros(count)
    nearest, squares = np.zeros(n), np.zeros(n)
    for start in range(starts):
        own, loss = labels[start], np.inf
        for step in range(100):
            total = float(n)
            for k in range(count):
                if step == 0:  # draw a centre, the likelier the further from those before it
                    pick, left = 0, draws[start, k] * total
                    while pick < n - 1:
                        left -= nearest[pick] if k else 1.0
                        if left < 0:
                            break
                        pick += 1
                    for j in range(width):
                        means[k, j] = columns[j, pick]
                for i in range(n):
                    squares[i] = 0.0
                for j in range(width):
                    mean = means[k, j]
                    for i in range(n):
                        squares[i] += (columns[j, i] - mean) * (columns[j, i] - mean)
                total = 0.0
                for i in range(n):
                    closer = (k == 0) | (squares[i] < nearest[i])
                    own[i] = k if closer else own[i]
                    nearest[i] = squares[i] if closer else nearest[i]
                    total += nearest[i]
            before, loss = loss, total
            if loss >= before * (1 - 1e-9):
                break
            for k in range(count):
                sizes[k] = 0.0
                for j in range(width):
                    means[k, j] = 0.0
            for i in range(n):
                sizes[own[i]] += 1
            for j in range(width):
                for i in range(n):
                    means[own[i], j] += columns[j, i] / sizes[own[i]]
        losses[start] = loss
    return losses
