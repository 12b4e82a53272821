"""Correlations in which each pair of columns has rows of its own."""

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.kernel import kernel


@kernel
def masked_correlations(
    columns: Matrix, used: Mask, order: Indices, regressors: Matrix, groups: Indices
) -> tuple[Matrix, Matrix]:
    """Return each pair's correlation over the samples used by both, and its degrees of freedom.

    All arrays have samples last. The means of the ``groups`` and the ``regressors`` are removed
    within those samples. If ``order`` sorts each column, values are first ranked within them.
    """
    p, n = columns.shape
    last, n_groups = len(regressors) + 1, groups.max() + 1
    corr, dof = np.zeros((p, p)), np.zeros((p, p))
    rows, place = np.empty(n, np.int64), np.empty(n, np.int64)
    work, scratch = np.empty((last + 1, n)), np.empty((2, n_groups))
    for j in range(p):
        for k in range(j + 1, p):
            m: int = np.int64(0)  # type: ignore[assignment]  # a literal 0 would compile twice
            for i in range(n):
                both = used[j, i] & used[k, i]
                rows[m] = i
                place[i] = m if both else -1
                m += both
            for r in range(last + 1):
                column = k if r == last else j
                if r >= last - 1 and len(order):
                    _rank(columns[column], order[column], place, work[r])
                else:
                    given = columns[column] if r >= last - 1 else regressors[r]
                    for i in range(m):
                        work[r, i] = given[rows[i]]
            left = _adjust(work, rows, m, groups, scratch)
            x, y = work[last - 1], work[last]
            xx, yy = _dot(x, x, m), _dot(y, y, m)
            if xx > 1e-22 and yy > 1e-22:
                corr[j, k] = corr[k, j] = _dot(x, y, m) / np.sqrt(xx * yy)
                dof[j, k] = dof[k, j] = left
    return corr, dof


@kernel
def _adjust(work: Matrix, rows: Indices, m: int, groups: Indices, scratch: Matrix) -> int:
    """Regress the last two rows of ``work`` on the rest, in place; return the degrees left."""
    sums, sizes, left = scratch[0], scratch[1], m
    for r in range(len(work)):
        for g in range(len(sums)):
            sums[g] = sizes[g] = 0.0
        for i in range(m):
            sums[groups[rows[i]]] += work[r, i]
            sizes[groups[rows[i]]] += 1
        for i in range(m):
            work[r, i] -= sums[groups[rows[i]]] / sizes[groups[rows[i]]]
    for g in range(len(sizes)):
        left -= sizes[g] > 0
    for r in range(len(work) - 2):
        length = _dot(work[r], work[r], m)
        if length > 1e-16:
            left -= 1
            for other in range(r + 1, len(work)):
                slope = _dot(work[r], work[other], m) / length
                for i in range(m):
                    work[other, i] -= slope * work[r, i]
    return left


@kernel
def _dot(x: Vector, y: Vector, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += x[i] * y[i]
    return total


@kernel
def _rank(values: Vector, order: Indices, place: Indices, out: Vector) -> None:
    """Write the midranks of the samples that have a place to that place."""
    n, start, below = len(order), 0, 0
    while start < n:
        stop, tied = start + 1, 1 if place[order[start]] >= 0 else 0
        while stop < n and values[order[stop]] == values[order[start]]:
            tied += place[order[stop]] >= 0
            stop += 1
        for i in range(start, stop):
            if place[order[i]] >= 0:
                out[place[order[i]]] = below + (tied + 1) / 2
        start, below = stop, below + tied
