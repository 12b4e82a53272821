"""CLIME (Cai, Liu and Luo 2011): each column of the precision matrix is a linear programme.

Its solution is piecewise linear in the bound, so the parametric simplex method follows it exactly.
A basis is a set of non-zero entries and as many tight constraints, and both stay small.
"""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

_TINY = 1e-11


class ClimeWalk:
    """Minimise |b|_1 subject to |corr b - e_j| <= bound * weights_j, for each j, at falling bounds.

    An infinite weight keeps that entry at zero. The diagonal of ``weights`` is not read.
    """

    def __init__(self, corr: Matrix, weights: Matrix | None, most: int) -> None:
        p = len(corr)
        self._corr = corr
        self._weights = np.ones((p, p)) if weights is None else np.maximum(weights, 1e-6)
        np.fill_diagonal(self._weights, 1.0)
        self._basis, self._sign = np.zeros((p, 2, most + 1), np.int64), np.zeros((p, 2, most + 1))
        self._size, self._bound = np.zeros(p, np.int64), np.inf

    def solve(self, bound: float) -> tuple[Matrix, bool]:
        """Return one solution in each row, and whether all reached the bound.

        One stops early if the bound cannot be met, or needs more than ``most`` entries.
        """
        if bound > self._bound:
            self._size[:] = 0
        self._bound, solutions = bound, np.zeros_like(self._corr)
        n_short = _walk(
            self._corr, self._weights, float(bound), self._size, self._basis, self._sign, solutions
        )
        return solutions, not n_short


def smaller_of_each_pair(solutions: Matrix) -> Matrix:
    """Return the symmetric estimate."""
    return np.where(np.abs(solutions) <= np.abs(solutions.T), solutions, solutions.T)


@kernel
def _invert(corr: Matrix, rows: Indices, columns: Indices, size: int) -> Matrix:
    """Return the inverse of a square part of ``corr``, by Gauss-Jordan elimination."""
    work = np.zeros((size, 2 * size))
    for a in range(size):
        work[a, size + a] = 1.0
        for b in range(size):
            work[a, b] = corr[rows[a], columns[b]]
    for a in range(size):
        best = a
        for b in range(a + 1, size):
            if abs(work[b, a]) > abs(work[best, a]):
                best = b
        scale = 1 / work[best, a]
        for c in range(2 * size):
            pivot = work[best, c] * scale
            work[best, c] = work[a, c]
            work[a, c] = pivot
        for b in range(size):
            factor = work[b, a] * (b != a)
            for c in range(a, 2 * size):
                work[b, c] -= factor * work[a, c]
    return work[:, size:]


@kernel
def _combine(corr: Matrix, which: Indices, factors: Matrix, size: int, sums: Matrix) -> None:
    for k in range(2):
        for i in range(len(corr)):
            sums[k, i] = 0.0
        for a in range(size):
            row, factor = corr[which[a]], factors[k, a]
            for i in range(len(corr)):
                sums[k, i] += factor * row[i]


@kernel
def _walk(
    corr: Matrix,
    weights: Matrix,
    bound: float,
    sizes: Indices,
    basis: Indices,
    sign: Matrix,
    solutions: Matrix,
) -> int:
    """Pivot each row down to the bound. ``basis[j]`` holds its entries, then its constraints."""
    p, room = len(corr), basis.shape[2]
    line, sums, n_short = np.empty((2, room)), np.empty((2, p)), 0
    for j in range(p):
        entries, tight, entry_sign, side = basis[j, 0], basis[j, 1], sign[j, 0], sign[j, 1]
        weight, reached, size, at = weights[j], False, 0, bound
        for _ in range(50 * room):
            size = sizes[j]
            inverse = _invert(corr, tight, entries, size)
            # The entries are line[0] + bound * line[1], and the constraints likewise in sums.
            at, leaving, entering, new_side = bound, -1, -1, 0.0
            for a in range(size):
                line[0, a] = line[1, a] = 0.0
                for b in range(size):
                    line[0, a] += inverse[a, b] * (tight[b] == j)
                    line[1, a] += inverse[a, b] * side[b] * weight[tight[b]]
                if entry_sign[a] * line[1, a] > _TINY and -line[0, a] / line[1, a] > at:
                    at, leaving = -line[0, a] / line[1, a], a
            _combine(corr, entries, line, size, sums)
            sums[0, j] -= 1
            for a in range(size):
                sums[0, tight[a]] = 0.0
            for i in range(p):
                direction = 1.0 if sums[0, i] > 0 else -1.0
                slack = weight[i] - direction * sums[1, i]
                if slack > _TINY and abs(sums[0, i]) > at * slack:
                    at, leaving, entering, new_side = abs(sums[0, i]) / slack, -1, i, direction
            for i in range(p):
                solutions[j, i] = 0.0
            for a in range(size):
                solutions[j, entries[a]] = line[0, a] + at * line[1, a]
            reached = at == bound
            if reached or size == room - 1:
                break
            if not _pivot(
                corr, weight, inverse, leaving, entering, new_side, sizes[j:], basis[j], sign[j],
                line, sums,
            ):  # fmt: skip
                break
        n_short += not reached
    return n_short


@kernel
def _pivot(
    corr: Matrix,
    weight: Vector,
    inverse: Matrix,
    leaving: int,
    entering: int,
    new_side: float,
    sizes: Indices,
    basis: Indices,
    sign: Matrix,
    dual: Matrix,
    sums: Matrix,
) -> bool:
    """Restore the basis after an entry left or a constraint entered; return whether one exists.

    The dual solution moves along ``dual[1]`` until a constraint goes slack or an entry enters.
    """
    size, entries, tight = sizes[0], basis[0], basis[1]
    for b in range(size):
        dual[0, b] = dual[1, b] = 0.0
        for a in range(size):
            dual[0, b] -= inverse[a, b] * sign[0, a]
            if leaving < 0:
                dual[1, b] -= inverse[a, b] * corr[entries[a], entering] * new_side
            elif a == leaving:
                dual[1, b] += inverse[a, b] * sign[0, a]
    n_entries = n_tight = size
    if leaving < 0:
        tight[size], sign[1, size], dual[0, size], dual[1, size] = entering, new_side, 0.0, new_side
        n_tight += 1
    _combine(corr, tight, dual, n_tight, sums)
    for a in range(size):
        if a != leaving:
            sums[1, entries[a]] = 0.0
    step, slack, joining = np.inf, -1, -1
    for b in range(size):
        if sign[1, b] * dual[1, b] < -_TINY and -dual[0, b] / dual[1, b] < step:
            step, slack = -dual[0, b] / dual[1, b], b
    for i in range(len(corr)):
        if abs(sums[1, i]) > _TINY and weight[i] < np.inf:
            distance = ((1.0 if sums[1, i] > 0 else -1.0) - sums[0, i]) / sums[1, i]
            if distance < step:
                step, joining = distance, i
    if step == np.inf:
        return False
    if leaving >= 0:
        n_entries -= 1
        entries[leaving], sign[0, leaving] = entries[n_entries], sign[0, n_entries]
    if joining >= 0:
        entries[n_entries], sign[0, n_entries] = joining, -1.0 if sums[1, joining] > 0 else 1.0
    else:
        n_tight -= 1
        tight[slack], sign[1, slack] = tight[n_tight], sign[1, n_tight]
    sizes[0] = n_tight
    return True
