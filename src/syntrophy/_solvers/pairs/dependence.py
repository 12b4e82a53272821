"""Sums for a permutation test of whether two kernels over the same samples are related."""

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy._solvers.kernel import kernel

_MOST_ROUNDS = 30


def projected_off(gram: Matrix, basis: Matrix) -> Matrix:
    """Return the kernel of the samples after the orthonormal ``basis`` has been regressed out."""
    along = gram @ basis
    along -= basis @ (basis.T @ along) / 2
    return gram - np.hstack([along, basis]) @ np.hstack([basis, along]).T


def between_units(gram: Matrix, basis: Matrix, same_unit: Mask) -> Matrix:
    """Return the nearest kernel that is zero within units and orthogonal to the basis.

    Székely and Rizzo's (2014) U-centring, extended to covariates and to units of several samples.
    Without it, two wide tables look related merely because the same covariates left both.
    """
    within = np.flatnonzero(same_unit)
    gram = gram.copy()
    gram.ravel()[within] = 0
    for _ in range(_MOST_ROUNDS):
        gram = projected_off(gram, basis)
        left = gram.ravel()[within]
        gram.ravel()[within] = 0
        if left @ left <= 1e-3 / len(gram) * np.vdot(gram, gram):
            break
    return gram


@kernel
def permuted_products(one: Matrix, other: Matrix, rows: Indices, other_rows: Indices) -> Matrix:
    """For each pair of orders, sum the products of two symmetric matrices below the diagonal."""
    sums = np.zeros(len(rows))
    for r in range(len(rows)):
        mine, theirs = rows[r], other_rows[r]
        total = 0.0
        for i in range(len(mine)):
            a, b = one[mine[i]], other[theirs[i]]
            for j in range(i):
                total += a[np.uint64(mine[j])] * b[np.uint64(theirs[j])]
        sums[r] = total
    return sums
