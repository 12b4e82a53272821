"""The joint graphical lasso of several groups (Danaher, Wang and Witten 2014).

The authors' ADMM takes an eigendecomposition per group and step. Here, as in the graphical lasso,
the fitted covariances are improved one row at a time, by a regression on that variable's few
neighbours in all groups at once.
"""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

_MAX_SWEEPS = 500
_MAX_PASSES = 200


class JointPenalty(NamedTuple):
    """The price of each pair's entries in all groups' precision matrices.

    ``sparsity`` (p, p) multiplies their absolute values; infinity forbids the pair.
    ``similarity`` (p, p) multiplies the absolute differences of every two groups if ``fused``,
    and else their Euclidean length. The diagonals are not read.
    """

    sparsity: Matrix
    similarity: Matrix
    fused: bool


class JointFit(NamedTuple):
    """Each group's fitted covariance, and its precision as each row's regression found it."""

    covariance: Matrix
    rows: Matrix
    scale: float
    converged: bool

    def precision(self) -> Matrix:
        """Return the symmetric precision matrices."""
        return (self.rows + self.rows.transpose(0, 2, 1)) / 2


def joint_graphical_lasso(
    corr: Matrix,
    sizes: Vector,
    penalty: JointPenalty,
    scale: float = 1.0,
    start: JointFit | None = None,
    tol: float = 1e-7,
) -> JointFit:
    """Minimise sum_k sizes_k (tr(corr_k P_k) - log det P_k) + scale * penalty(P).

    ``corr`` is (groups, p, p) with unit diagonals. ``start`` is left as it is. ``tol`` bounds the
    last change of any fitted correlation.
    """
    identity = np.eye(corr.shape[1])
    change = np.inf
    for attempt in (start, None) if start is not None else (None,):
        if attempt is None:
            # Towards the identity, as far as the penalty allows: that makes the matrices regular.
            strength = np.abs(corr * sizes[:, None, None]).max(axis=0) * (1 - identity)
            limited = (penalty.sparsity > 0) & (strength > 0)
            step = np.min(scale * penalty.sparsity[limited] / strength[limited], initial=1.0)
            fitted, rows = corr + step * (identity - corr), np.tile(identity, (len(corr), 1, 1))
        else:
            fitted = corr + min(scale / attempt.scale, 1.0) * (attempt.covariance - corr)
            rows = attempt.rows.copy()
        for _ in range(_MAX_SWEEPS):
            change = _sweep(corr, sizes, *penalty, float(scale), fitted, rows, tol, _MAX_PASSES)
            if not tol <= change < np.inf:
                break
        if change < np.inf:
            return JointFit(fitted, rows, scale, change < tol)
    empty = np.tile(identity, (len(corr), 1, 1))
    return JointFit(empty, empty.copy(), scale, False)


@kernel
def largest_scale(
    corr: Matrix, sizes: Vector, sparsity: Matrix, similarity: Matrix, fused: bool
) -> float:
    """Return the smallest multiple of the penalty that leaves no penalised edge."""
    n_groups, p, _ = corr.shape
    x, work, order = np.empty(n_groups), np.empty((2, n_groups)), np.empty(n_groups, np.int64)
    top = 0.0
    for i in range(p):
        for j in range(i):
            low, high, trial = top, 0.0, top
            for k in range(n_groups):
                high = max(high, abs(sizes[k] * corr[k, i, j]) / sparsity[i, j])
            while sparsity[i, j] > 0 and high > low * (1 + 1e-9):
                for k in range(n_groups):
                    x[k] = sizes[k] * corr[k, i, j]
                if _shrink(x, trial * sparsity[i, j], trial * similarity[i, j], fused, work, order):
                    low = trial
                else:
                    high = trial
                trial = (low + high) / 2
            if sparsity[i, j] > 0:
                top = max(top, high)
    return top


@kernel
def _shrink(
    x: Vector, sparsity: float, similarity: float, fused: bool, work: Matrix, order: Indices
) -> bool:
    """Apply the proximal map of one pair's penalty in place; return whether anything is left."""
    n = len(x)
    if fused and similarity > 0:
        # Fusion keeps the order, so it is a shift by rank and then an isotonic regression.
        for k in range(n):
            at = k
            while at and x[order[at - 1]] > x[k]:
                order[at] = order[at - 1]
                at -= 1
            order[at] = k
        total, count, top = work[0], work[1], -1
        for rank in range(n):
            top += 1
            total[top], count[top] = x[order[rank]] - similarity * (2 * rank + 1 - n), 1.0
            while top and total[top - 1] * count[top] >= total[top] * count[top - 1]:
                top -= 1
                total[top] += total[top + 1]
                count[top] += count[top + 1]
        rank = 0
        for pool in range(top + 1):
            for _ in range(int(count[pool])):
                x[order[rank]] = total[pool] / count[pool]
                rank += 1
    square = 0.0
    for k in range(n):
        x[k] -= min(max(x[k], -sparsity), sparsity)
        square += x[k] * x[k]
    if fused or square == 0:
        return square > 0
    kept = max(1 - similarity / np.sqrt(square), 0.0)
    for k in range(n):
        x[k] *= kept
    return kept > 0


@kernel
def shrink_fused(values: Matrix, sparsity: Vector, similarity: Vector) -> None:
    """Apply the fused penalty's proximal map in place to each column, which has a row per group."""
    n = len(values)
    x, work, order = np.empty(n), np.empty((2, n)), np.empty(n, np.int64)
    for j in range(len(sparsity)):
        top = 0.0
        for k in range(n):
            x[k] = values[k, j]
            top = max(top, abs(x[k]))
        left = top > sparsity[j] and _shrink(x, sparsity[j], similarity[j], True, work, order)
        for k in range(n):
            values[k, j] = x[k] if left else 0.0


@kernel
def _rescale(
    corr: Matrix,
    sizes: Vector,
    sparsity: Matrix,
    similarity: Matrix,
    fused: bool,
    scale: float,
    rows: Matrix,
    i: int,
    active: Indices,
    local: Matrix,
) -> float:
    """Stretch row i as a whole to its best length, then refit its diagonal; return the stretch.

    Without the stretch, a variable that its neighbours nearly determine would take thousands of
    passes. Groups that the penalty links are stretched alike. ``local`` is fitted times the row.
    """
    n_groups, pulled = len(corr), 0.0
    for j in active:
        square = 0.0
        for k in range(n_groups):
            square += rows[k, i, j] ** 2
            for other in range(k if fused else 0):
                pulled += similarity[i, j] * abs(rows[k, i, j] - rows[other, i, j])
        pulled += 0.0 if fused else similarity[i, j] * np.sqrt(square)
    together, largest = False, 0.0
    for j in active:
        together |= similarity[i, j] > 0
    for first in range(1 if together else n_groups):
        stop = n_groups if together else first + 1
        linear, weight = 2 * scale * pulled, 0.0
        for k in range(first, stop):
            d = rows[k, i, i]
            linear, weight = linear + sizes[k] * d, weight + sizes[k]
            for a in range(len(active)):
                j = active[a]
                t = rows[k, i, j]
                if t != 0:
                    linear += sizes[k] * t * (local[k, a] / d + 2 * corr[k, i, j])
                    linear += 2 * scale * sparsity[i, j] * abs(t)
        # A row that is still far from its optimum may look as if it had none.
        stretch = weight / max(linear, weight / 2)
        largest = max(largest, abs(stretch - 1) / rows[first, i, i])
        for k in range(first, stop):
            explained = 0.0
            for a in range(len(active)):
                j = active[a]
                rows[k, i, j] *= stretch
                local[k, a] *= stretch
                explained += rows[k, i, j] * local[k, a]
            if not -1e-9 < explained < 1e14:
                return np.inf
            # This optimum of the diagonal also keeps the fitted matrix positive definite.
            rows[k, i, i] = 0.5 + np.sqrt(0.25 + explained)
    return largest


@kernel
def _sweep(
    corr: Matrix,
    sizes: Vector,
    sparsity: Matrix,
    similarity: Matrix,
    fused: bool,
    scale: float,
    fitted: Matrix,
    rows: Matrix,
    tol: float,
    max_passes: int,
) -> float:
    """Refit every row in place; return the largest change, or infinity if a row has no optimum.

    With d the row's diagonal entry and t the rest, each group adds its size times
    t' fitted t / d + 2 t' corr + d - log d to twice the penalty of t.
    """
    n_groups, p, _ = corr.shape
    x, work, order = np.empty(n_groups), np.empty((2, n_groups)), np.empty(n_groups, np.int64)
    active, largest = np.empty(p, np.int64), np.empty(p)
    product, local = np.empty((n_groups, p)), np.empty((n_groups, p))
    room, block = 0, np.empty((n_groups, 0, 0))
    inverse, change = np.empty(n_groups), 0.0
    for i in range(p):
        for j in range(p):
            largest[j] = 0.0
        for k in range(n_groups):
            inverse[k] = 1 / rows[k, i, i]
            for j in range(p):
                largest[j] = max(largest[j], abs(rows[k, i, j]))
        size = 0
        for j in range(p):
            if largest[j] > 0 and j != i:
                active[size] = j
                size += 1
        while True:
            if size > room:
                room = 2 * size
                block = np.empty((n_groups, room, room))
            for k in range(n_groups):
                for a in range(size):
                    total = 0.0
                    for b in range(size):
                        block[k, a, b] = fitted[k, active[a], active[b]]
                        total += block[k, a, b] * rows[k, i, active[b]]
                    local[k, a] = total
            for _ in range(max_passes):
                curvature, moved = 0.0, 0.0
                for k in range(n_groups):
                    curvature = max(curvature, sizes[k] * inverse[k])
                step = 1 / curvature
                for a in range(size):
                    j = active[a]
                    cut, pull = scale * sparsity[i, j], scale * similarity[i, j]
                    for k in range(n_groups):
                        slope = sizes[k] * (local[k, a] * inverse[k] + corr[k, i, j])
                        if pull > 0:
                            x[k] = rows[k, i, j] - step * slope
                        else:  # each group can take its own, exact step
                            own = rows[k, i, i] / sizes[k]
                            x[k] = rows[k, i, j] - own * slope
                            x[k] -= min(max(x[k], -own * cut), own * cut)
                    if pull > 0:
                        _shrink(x, step * cut, step * pull, fused, work, order)
                    for k in range(n_groups):
                        shift = x[k] - rows[k, i, j]
                        if shift != 0:
                            rows[k, i, j], moved = x[k], max(moved, abs(shift) * curvature)
                            for b in range(size):
                                local[k, b] += shift * block[k, a, b]
                stretched = _rescale(
                    corr, sizes, sparsity, similarity, fused, scale, rows, i, active[:size], local
                )
                moved = max(moved, stretched)
                if moved == np.inf:
                    return moved
                for k in range(n_groups):
                    inverse[k] = 1 / rows[k, i, i]
                if moved < tol / 4:
                    break
            for j in range(p):
                largest[j] = 0.0
            for k in range(n_groups):
                for j in range(p):
                    product[k, j] = 0.0
                for a in range(size):
                    weight = -rows[k, i, active[a]] * inverse[k]
                    if weight != 0:
                        for j in range(p):
                            product[k, j] += weight * fitted[k, active[a], j]
                product[k, i] = 1.0
                for j in range(p):
                    largest[j] = max(largest[j], sizes[k] * abs(product[k, j] - corr[k, i, j]))
            for a in range(size):
                largest[active[a]] = 0.0
            solved = size
            for j in range(p):
                if largest[j] > scale * sparsity[i, j]:
                    for k in range(n_groups):
                        x[k] = sizes[k] * (product[k, j] - corr[k, i, j])
                    if _shrink(
                        x, scale * sparsity[i, j], scale * similarity[i, j], fused, work, order
                    ):
                        active[size] = j
                        size += 1
            if size == solved:
                break
        for k in range(n_groups):
            for j in range(p):
                if product[k, j] != fitted[k, i, j]:
                    change = max(change, abs(product[k, j] - fitted[k, i, j]))
                    fitted[k, i, j] = fitted[k, j, i] = product[k, j]
    return change
