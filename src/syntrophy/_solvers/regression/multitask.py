"""Regressions whose penalty ties the responses together: by rows, by a graph, or by a low rank.

Each minimises ``|Y - X B|^2 / 2n`` plus its penalty, on centred data. Only the predictors that
may be in use are ever solved for, so no matrix of all pairs of predictors is made.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.kernel import kernel
from syntrophy._solvers.regression.splitting import Splitting, Term

_MAX_SWEEPS = 10_000
_MAX_ALTERNATIONS = 2_000
_COLUMN_STEPS = 5


class Multitask(ABC):
    """A solution, with predictors in rows, that follows falling strengths by warm starts."""

    def __init__(self, x: Matrix, y: Matrix) -> None:
        self.x, self.target = x, x.T @ y / len(x)
        self.coef, self.converged = np.zeros(self.target.shape), True

    @abstractmethod
    def largest(self) -> float:
        """Return a strength at which no penalised coefficient is in use."""

    @abstractmethod
    def _may_enter(self, gradient: Matrix, strength: float) -> Mask:
        """Return the predictors for which zeros are not sure to be optimal."""

    @abstractmethod
    def _solve_rows(self, rows: Indices, gram: Matrix, strength: float, tol: float) -> bool:
        """Solve with these predictors alone; return whether it converged."""

    def solve(self, strength: float, tol: float = 1e-7) -> Matrix:
        """Return the coefficients at this strength."""
        working, solved = self.coef.any(axis=1), False
        while True:
            rows = np.flatnonzero(working)
            fitted = self.x[:, rows] @ self.coef[rows] / len(self.x)
            entering = self._may_enter(self.target - self.x.T @ fitted, strength) & ~working
            if not entering.any() and (solved or not len(rows)):
                return self.coef
            rows, solved = np.flatnonzero(working := working | entering), True
            part = self.x[:, rows]
            self.converged = self._solve_rows(rows, part.T @ part / len(part), strength, tol)


class SparseRows(Multitask):
    """A lasso plus ``row_weight`` times the length of each row; ``known`` cells go unpenalised."""

    def __init__(self, x: Matrix, y: Matrix, row_weight: float, known: Mask | None = None) -> None:
        super().__init__(x, y)
        self._row_weight = row_weight
        self._known = np.zeros(self.target.shape, bool) if known is None else known

    @override
    def largest(self) -> float:
        sizes = np.abs(self.target)
        low, high = 0.0, float(sizes.max())
        for _ in range(12):
            middle = (low + high) / 2
            low, high = (middle, high) if self._passes(sizes, middle).any() else (low, middle)
        return high

    def _passes(self, sizes: Matrix, strength: float) -> Mask:
        excess = np.maximum(sizes - strength, 0)
        return np.einsum("ij,ij->i", excess, excess) > (self._row_weight * strength) ** 2

    @override
    def _may_enter(self, gradient: Matrix, strength: float) -> Mask:
        return self._passes(np.abs(gradient), strength) | self._known.any(axis=1)

    @override
    def _solve_rows(self, rows: Indices, gram: Matrix, strength: float, tol: float) -> bool:
        coef = self.coef[rows]
        gradient, cut = self.target[rows] - gram @ coef, self._row_weight * strength
        converged = descend_rows(gram, gradient, coef, self._known[rows], strength, cut, tol)
        self.coef[rows] = coef
        return converged


class SparseLowRank(Multitask):
    """B = A V' with orthonormal V, penalising each row's length. ``start`` is a first V."""

    def __init__(self, x: Matrix, y: Matrix, start: Matrix) -> None:
        super().__init__(x, y)
        self._start = self.loadings = start

    @override
    def largest(self) -> float:
        return float(np.linalg.norm(self.target @ self.loadings, axis=1).max())

    @override
    def _may_enter(self, gradient: Matrix, strength: float) -> Mask:
        return np.linalg.norm(gradient @ self.loadings, axis=1) > strength

    @override
    def _solve_rows(self, rows: Indices, gram: Matrix, strength: float, tol: float) -> bool:
        target, v = self.target[rows], self.loadings
        a = self.coef[rows] @ v
        none, converged = np.zeros(a.shape, bool), False
        for _ in range(_MAX_ALTERNATIONS):
            before = a.copy()
            descend_rows(gram, target @ v - gram @ a, a, none, 0.0, strength, tol)
            # While fewer predictors are in use than the rank, the start fills in the rest of V.
            left, _, right = np.linalg.svd(target.T @ a + 1e-9 * self._start, full_matrices=False)
            v = left @ right
            if converged := bool(np.abs(a - before).max() < 3 * tol):
                break
        self.coef[rows], self.loadings = a @ v.T, v
        return converged


class TwoWayLowRank(SparseLowRank):
    """As its parent, plus ``column_weight`` times the length of each column.

    Each step solves for one factor of B under one penalty, with the other penalty replaced by a
    quadratic that lies above it. So the objective never rises, and zeros are exact.
    """

    def __init__(self, x: Matrix, y: Matrix, start: Matrix, column_weight: float) -> None:
        super().__init__(x, y, start)
        self._column_weight = column_weight

    @override
    def _may_enter(self, gradient: Matrix, strength: float) -> Mask:
        axes = _axes(self.coef.T, gradient.T, self._start.shape[1])[0]
        along = np.linalg.norm(gradient @ axes, axis=1)
        return super()._may_enter(gradient, strength) | (along > strength)

    @override
    def _solve_rows(self, rows: Indices, gram: Matrix, strength: float, tol: float) -> bool:
        super()._solve_rows(rows, gram, strength, tol)
        coef, target, rank = self.coef[rows], self.target[rows], self._start.shape[1]
        cut, converged = self._column_weight * strength, False
        for _ in range(_MAX_ALTERNATIONS):
            if not (before := coef).any():
                converged = True
                break
            u, bend = _axes(coef, target - gram @ coef, rank)
            curvature, w, pull = u.T @ gram @ u + strength * bend, u.T @ coef, u.T @ target
            most = np.linalg.eigvalsh(curvature)[-1]
            for _ in range(_COLUMN_STEPS):
                w += (pull - curvature @ w) / most
                w *= 1 - cut / np.maximum(most * np.linalg.norm(w, axis=0), cut)
            if (coef := u @ w).any():
                gradient = target - gram @ coef
                v, bend = _axes(coef.T, gradient.T, rank)
                a, most = coef @ v, cut * np.linalg.eigvalsh(bend)[-1]
                steeper, none = gram + most * np.eye(len(gram)), np.zeros(a.shape, bool)
                descend_rows(steeper, gradient @ v - cut * a @ bend, a, none, 0.0, strength, tol)
                coef = a @ v.T
            if converged := bool(np.abs(coef - before).max() < tol):
                break
        self.coef[rows] = coef
        return converged


def _axes(coef: Matrix, gradient: Matrix, rank: int) -> tuple[Matrix, Matrix]:
    """Return axes that span the columns, and along them the curvature of the rows' lengths.

    They are zero in the rows that are. The gradient fills in any that the rank leaves room for.
    """
    lengths = np.linalg.norm(coef, axis=1)
    used = np.flatnonzero(lengths)
    left = np.linalg.svd(coef[used] + 1e-9 * gradient[used], full_matrices=False)[0][:, :rank]
    axes = np.zeros((len(coef), left.shape[1]))
    axes[used] = left
    return axes, (left.T / lengths[used]) @ left


class Fused(Multitask):
    """A lasso plus ``weight * |B_jk - sign B_jl|`` for each signed link (k, l) of responses."""

    def __init__(self, x: Matrix, y: Matrix, one: Indices, other: Indices, weight: Vector) -> None:
        super().__init__(x, y)
        linked, ends = np.unique(np.r_[one, other], return_inverse=True)
        self._linked, self._alone = linked, np.setdiff1d(np.arange(y.shape[1]), linked)
        (one, other), links = ends.reshape(2, -1), np.tile(np.arange(len(one)), 2)
        # Scaled by the responses' numbers of links, the two terms converge at the same pace.
        degree = np.bincount(ends)
        scale = np.sqrt(np.maximum(degree[one], degree[other]) / 2)
        cells = np.r_[1 / scale, -np.sign(weight) / scale], (ends, links)
        differences = sparse.csr_array(cells, shape=(len(linked), len(one)))
        self._terms = [Term(), Term(np.abs(weight) * scale, right=differences)]
        self._last: tuple[Indices, Splitting] | None = None

    @override
    def largest(self) -> float:
        return float(np.abs(self.target).max())

    @override
    def _may_enter(self, gradient: Matrix, strength: float) -> Mask:
        entering = np.abs(gradient).max(axis=1) > strength
        if self._last is not None:  # fusion may hold a row at zero, which only its solver can show
            entering[self._last[0]] = True
        return entering

    @override
    def _solve_rows(self, rows: Indices, gram: Matrix, strength: float, tol: float) -> bool:
        alone = np.ix_(rows, self._alone)
        coef = self.coef[alone]
        gradient, none = self.target[alone] - gram @ coef, np.zeros(coef.shape, bool)
        converged = descend_rows(gram, gradient, coef, none, strength, 0.0, tol)
        self.coef[alone] = coef
        if not len(self._linked):
            return converged
        linked = np.ix_(rows, self._linked)
        solver = Splitting(gram, (len(rows), len(self._linked)), self._terms)
        if self._last is not None:
            earlier, last = self._last
            place, solver.step = np.searchsorted(rows, earlier), last.step
            for new, old in zip(solver.splits, last.splits, strict=True):
                new.copy[place], new.multiplier[place] = old.copy, old.multiplier
        converged &= solver.solve(self.target[linked], strength, tol)
        self._last, coef = (rows, solver), solver.splits[0].copy
        self.coef[linked] = coef * (np.abs(coef) > tol)
        return converged


@kernel
def descend_rows(
    gram: Matrix,
    gradient: Matrix,
    coef: Matrix,
    known: Mask,
    cut: float,
    row_cut: float,
    tol: float,
) -> bool:
    """Update one whole row of ``coef`` after another; return whether it converged."""
    n_rows, n_columns = coef.shape
    aim, slopes = np.empty(n_columns), gradient.T.copy()  # so that a step updates adjacent cells
    for _ in range(_MAX_SWEEPS):
        largest = 0.0
        for j in range(n_rows):
            curvature, square = max(gram[j, j], 1e-12), 0.0
            for k in range(n_columns):
                pull = curvature * coef[j, k] + slopes[k, j]
                aim[k] = pull if known[j, k] else pull - min(max(pull, -cut), cut)
                square += 0.0 if known[j, k] else aim[k] * aim[k]
            kept = 1 - row_cut / math.sqrt(square) if square > row_cut * row_cut else 0.0
            for k in range(n_columns):
                value = (aim[k] if known[j, k] else kept * aim[k]) / curvature
                step, coef[j, k] = value - coef[j, k], value
                if step:
                    largest = max(largest, abs(step))
                    for i in range(n_rows):
                        slopes[k, i] -= gram[j, i] * step
        if largest < tol:
            return True
    return False
