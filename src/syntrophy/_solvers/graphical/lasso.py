"""Lasso regression of every variable on all the others, from their correlation matrix."""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.bands import by_bands
from syntrophy._solvers.kernel import kernel


class Coefficients(NamedTuple):
    """One sparse regression per variable; the first ``size[i]`` cells of row i are in use."""

    size: Indices
    predictor: Indices
    value: Matrix

    @classmethod
    def zeros(cls, n_variables: int, width: int = 16) -> "Coefficients":
        """Return regressions without predictors, with room for ``width`` in each."""
        shape = (n_variables, width)
        return cls(np.zeros(n_variables, np.int64), np.zeros(shape, np.int64), np.zeros(shape))

    def widened(self) -> "Coefficients":
        """Return the same regressions with twice the room."""
        padding = ((0, 0), (0, self.value.shape[1]))
        return Coefficients(self.size, np.pad(self.predictor, padding), np.pad(self.value, padding))

    def to_matrix(self) -> Matrix:
        """Return all coefficients, with one regression in each row."""
        used = np.arange(self.value.shape[1]) < self.size[:, None]
        matrix = np.zeros((len(used), len(used)))
        matrix[np.nonzero(used)[0], self.predictor[used]] = self.value[used]
        return matrix


EQUAL_PENALTIES = np.ones((0, 0))


def lasso_rows(
    corr: Matrix,
    penalty: float,
    start: Coefficients,
    *,
    weights: Matrix | None = None,
    tol: float = 1e-7,
    max_sweeps: int = 10_000,
    workers: int = 1,
) -> tuple[Coefficients, int]:
    """Return each variable's regression on the rest, and how many did not converge.

    ``corr`` is positive semidefinite with a unit diagonal. ``weights`` scales the penalty of each
    pair; infinity forbids it. ``start`` is the warm start, and is overwritten.
    """
    weights = EQUAL_PENALTIES if weights is None else weights
    coef, n_failed = start, 0
    reached: dict[int, int] = {}

    def solve(first: int, stop: int) -> tuple[bool, int]:
        reached[first], failed = _solve_rows(
            reached.get(first, first), stop, corr, float(penalty), weights, *coef, tol, max_sweeps
        )
        return reached[first] == stop, failed

    while True:
        finished, failed = zip(*by_bands(solve, len(corr), workers), strict=True)
        n_failed += sum(failed)
        if all(finished):
            return coef, n_failed
        coef = coef.widened()


@kernel
def _solve_rows(
    first: int,
    stop: int,
    corr: Matrix,
    penalty: float,
    weights: Matrix,
    size: Indices,
    predictor: Indices,
    value: Matrix,
    tol: float,
    max_sweeps: int,
) -> tuple[int, int]:
    """Solve rows in place until one runs out of room; return that row and the failures so far."""
    n_variables, width = value.shape
    unexplained, threshold = np.empty(n_variables), np.empty(n_variables)
    block, scratch = np.empty((width, width)), np.empty(width)
    n_failed = 0
    for j in range(n_variables):
        threshold[j] = penalty
    for i in range(first, stop):
        if len(weights):
            for j in range(n_variables):
                threshold[j] = penalty * weights[i, j]
        active, coef = predictor[i], value[i]
        while True:
            if size[i] and not _descend(
                corr, i, active, coef, size[i], threshold, block, scratch, tol, max_sweeps
            ):
                n_failed += 1
                break
            size[i] = solved = _drop_zeros(active, coef, size[i])
            size[i] = _admit(corr, i, active, coef, solved, threshold, unexplained, tol)
            if size[i] == solved:
                if solved == width:
                    return i, n_failed
                break
    return stop, n_failed


@kernel
def sweep_covariance(
    first: int,
    corr: Matrix,
    penalties: Matrix,
    fitted: Matrix,
    size: Indices,
    predictor: Indices,
    value: Matrix,
    variance: Vector,
    tol: float,
    max_sweeps: int,
) -> tuple[int, float]:
    """Refit the rows of the graphical lasso's covariance, each by one lasso regression.

    ``fitted`` has a unit diagonal, and ``variance`` receives what each regression leaves of it.
    Returns the row that ran out of room, else the number of rows, and the largest change, which
    is infinite if ``fitted`` was not positive definite.
    """
    n_variables = len(corr)
    before, after = np.empty(n_variables), np.empty(n_variables)
    change = 0.0
    for i in range(first, n_variables):
        # Row i is no part of the predictors' matrix, so it can hold the regression's target.
        for j in range(n_variables):
            before[j], fitted[i, j], after[j] = fitted[i, j], corr[i, j], 0.0
        row, _ = _solve_rows(
            i, i + 1, fitted, 1.0, penalties, size, predictor, value, tol, max_sweeps
        )
        if row == i:
            for j in range(n_variables):
                fitted[i, j] = before[j]
            return i, change
        for a in range(size[i]):
            column, weight = fitted[predictor[i, a]], value[i, a]
            for j in range(n_variables):
                after[j] += weight * column[j]
        variance[i] = after[i] = 1.0
        for a in range(size[i]):
            variance[i] -= value[i, a] * after[predictor[i, a]]
        if not variance[i] > 0:
            return n_variables, np.inf
        for j in range(n_variables):
            change = max(change, abs(after[j] - before[j]))
            fitted[i, j] = fitted[j, i] = after[j]
    return n_variables, change


@kernel
def _descend(
    corr: Matrix,
    row: int,
    active: Indices,
    coef: Vector,
    size: int,
    threshold: Vector,
    block: Matrix,
    unexplained: Vector,
    tol: float,
    max_sweeps: int,
) -> bool:
    """Run coordinate descent on the active predictors alone; return whether it converged."""
    for a in range(size):
        remaining = corr[row, active[a]]
        for b in range(size):
            block[a, b] = corr[active[a], active[b]]
            remaining -= block[a, b] * coef[b]
        unexplained[a] = remaining
    for _ in range(max_sweeps):
        largest_step = 0.0
        for a in range(size):
            target, cut = coef[a] + unexplained[a], threshold[active[a]]
            shrunk = target - min(max(target, -cut), cut)
            step = shrunk - coef[a]
            coef[a] = shrunk
            for b in range(size):
                unexplained[b] -= step * block[a, b]
            largest_step = max(largest_step, abs(step))
        if largest_step < tol:
            return True
    return False


@kernel
def _drop_zeros(active: Indices, coef: Vector, size: int) -> int:
    kept = 0
    for a in range(size):
        if coef[a] != 0.0:
            active[kept], coef[kept] = active[a], coef[a]
            kept += 1
    return kept


@kernel
def _admit(
    corr: Matrix,
    row: int,
    active: Indices,
    coef: Vector,
    size: int,
    threshold: Vector,
    unexplained: Vector,
    tol: float,
) -> int:
    """Append the predictors that break the optimality conditions, as far as there is room."""
    n_variables = len(corr)
    for j in range(n_variables):
        unexplained[j] = corr[row, j]
    # Four rows at a time keep several streams from memory going, and save loads and stores.
    for a in range(0, size - 3, 4):
        c0, c1, c2, c3 = (
            corr[active[a]],
            corr[active[a + 1]],
            corr[active[a + 2]],
            corr[active[a + 3]],
        )
        w0, w1, w2, w3 = coef[a], coef[a + 1], coef[a + 2], coef[a + 3]
        for j in range(n_variables):
            unexplained[j] -= w0 * c0[j] + w1 * c1[j] + w2 * c2[j] + w3 * c3[j]
    for a in range(size - size % 4, size):
        column, weight = corr[active[a]], coef[a]
        for j in range(n_variables):
            unexplained[j] -= weight * column[j]
    unexplained[row] = 0.0
    for a in range(size):
        unexplained[active[a]] = 0.0
    # Most rows have no violator, and counting vectorises where appending does not.
    n_violators = 0
    for j in range(n_variables):
        n_violators += abs(unexplained[j]) > threshold[j] + tol
    if n_violators:
        for j in range(n_variables):
            if abs(unexplained[j]) > threshold[j] + tol and size < len(active):
                active[size], coef[size] = j, 0.0
                size += 1
    return size


@kernel
def paired_coefficients(
    size: Indices, predictor: Indices, value: Matrix
) -> tuple[Indices, Indices, Vector, Vector]:
    """List the pairs i < j that either regression selects, with both their coefficients."""
    total = 0
    for i in range(len(size)):
        total += size[i]
    source, target = np.empty(total, np.int64), np.empty(total, np.int64)
    own, other = np.empty(total), np.empty(total)
    n_pairs = 0
    for i in range(len(size)):
        for a in range(size[i]):
            j, reverse = predictor[i, a], 0.0
            for b in range(size[j]):
                if predictor[j, b] == i:
                    reverse = value[j, b]
            if value[i, a] != 0.0 and (i < j or reverse == 0.0):
                source[n_pairs], target[n_pairs] = min(i, j), max(i, j)
                own[n_pairs], other[n_pairs] = value[i, a], reverse
                n_pairs += 1
    return source[:n_pairs], target[:n_pairs], own[:n_pairs], other[:n_pairs]
