"""Operator splitting (ADMM) for a quadratic loss with penalties on linear maps of the solution.

Minimises ``tr(B' G B) / 2 - tr(C' B) + strength * sum of terms``, subject to ``A' B = 0``. The
fused lasso, the lasso under constraints and convex (bi)clustering are all of this form.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from syntrophy._arrays import Matrix, Vector

_RELAXATION = 1.7
_CHECK_EVERY = 5
_MOST_RESCALINGS = 30  # convergence is proven only for a step that stops changing


class Term(NamedTuple):
    """The weighted sum of the absolute values of B, of ``left @ B`` or of ``B @ right``.

    The operator may be sparse. With an ``axis``, the sum is of Euclidean lengths along it.
    ``weights`` must broadcast against those values, or lengths with the axis kept.
    """

    weights: Matrix | float = 1.0
    left: Any = None
    right: Any = None
    axis: int | None = None


class _Split:
    """One term's copy of its argument, and the multiplier of their difference."""

    def __init__(self, term: Term, shape: tuple[int, int]) -> None:
        self.term = term
        operator = term.right if term.left is None else term.left
        self._transposed: Any = None if operator is None else operator.T
        self.copy = np.zeros(self.forward(np.zeros(shape)).shape)
        self.multiplier = self.copy.copy()

    def forward(self, coef: Matrix) -> Matrix:
        if self.term.left is not None:
            return self.term.left @ coef
        return coef if self.term.right is None else (self._transposed @ coef.T).T

    def backward(self, values: Matrix) -> Matrix:
        if self.term.left is not None:
            return self._transposed @ values
        return values if self.term.right is None else (self.term.right @ values.T).T

    def project(self, values: Matrix, cut: Matrix | float) -> Matrix:
        """Return the nearest point of the dual ball: what shrinking by ``cut`` takes away."""
        if self.term.axis is None:
            return np.minimum(np.maximum(values, -cut), cut)
        length = np.sqrt((values * values).sum(axis=self.term.axis, keepdims=True))
        return values * np.minimum(cut / np.maximum(length, 1e-300), 1)


class Splitting:
    """One problem, solved at one strength after another from warm starts.

    ``gram`` is G, or None for the identity. It must be positive definite unless one term has no
    operator. ``constraints`` is A. After ``solve``, each ``splits[i].copy`` holds the argument of
    term i with exact zeros, and ``coef`` meets the constraints exactly.
    """

    def __init__(
        self,
        gram: Matrix | None,
        shape: tuple[int, int],
        terms: Sequence[Term],
        constraints: Matrix | None = None,
    ) -> None:
        self.splits = [_Split(term, shape) for term in terms]
        self.coef, self.step = np.zeros(shape), 1.0
        self._gram, self._free = gram, None
        if constraints is not None:
            axes, sizes, _ = np.linalg.svd(constraints)
            self._free = axes[:, np.count_nonzero(sizes > 1e-10 * sizes.max(initial=0)) :]
        self._n_plain = sum(term.left is None and term.right is None for term in terms)
        self._left = _summed([t.left.T @ t.left for t in terms if t.left is not None])
        right = _summed([t.right @ t.right.T for t in terms if t.right is not None])
        self._columns = None if right is None else np.linalg.eigh(right)
        self._rows: tuple[Vector, Matrix] | None = None

    def _inverse(self) -> tuple[Matrix, Matrix]:
        """Return the rows' eigenvectors, and the inverse eigenvalues of the linear step."""
        gram, left, step = self._gram, self._left, self.step
        if self._rows is None or (gram is not None and left is not None):
            matrix = left if gram is None else gram if left is None else gram + step * left
            matrix = np.zeros((len(self.coef),) * 2) if matrix is None else matrix
            if self._free is None:
                self._rows = np.linalg.eigh(matrix)
            else:
                values, vectors = np.linalg.eigh(self._free.T @ matrix @ self._free)
                self._rows = values, self._free @ vectors
        values, vectors = self._rows
        values = 1 + step * values if gram is None else values
        of_columns = 0.0 if self._columns is None else self._columns[0]
        return vectors, 1 / (np.maximum(values, 0)[:, None] + step * (self._n_plain + of_columns))

    def solve(
        self, target: Matrix, strength: Vector | float, tol: float = 1e-7, max_steps: int = 20_000
    ) -> bool:
        """Solve for C = ``target``, to ``tol`` times its largest entry; return whether it did.

        ``strength`` may hold one value for each column, if no term acts from the right.
        """
        limit, n_rescalings = tol * max(np.abs(target).max(initial=0), 1e-300), 0
        vectors, inverse = self._inverse()
        cuts = [split.term.weights * strength for split in self.splits]
        for number in range(1, max_steps + 1):
            step, pull = self.step, target
            for split in self.splits:
                pull = pull + split.backward(step * split.copy - split.multiplier)
            pull = vectors.T @ pull
            if self._columns is None:
                self.coef = vectors @ (pull * inverse)
            else:
                self.coef = vectors @ ((pull @ self._columns[1] * inverse) @ self._columns[1].T)
            primal = dual = 0.0
            for split, cut in zip(self.splits, cuts, strict=True):
                mapped, before = split.forward(self.coef), split.copy
                aim = _RELAXATION * step * mapped
                aim += (1 - _RELAXATION) * step * before
                aim += split.multiplier
                split.multiplier = split.project(aim, cut)
                aim -= split.multiplier
                split.copy = np.divide(aim, step, out=aim)
                if not number % _CHECK_EVERY:
                    primal = max(primal, np.abs(mapped - split.copy).max(initial=0))
                    dual = max(dual, step * np.abs(split.copy - before).max(initial=0))
            if number % _CHECK_EVERY:
                continue
            if max(primal, dual) <= limit:
                return True
            if n_rescalings < _MOST_RESCALINGS and not 0.1 * dual <= primal <= 10 * dual:
                self.step *= 2.0 if primal > dual else 0.5
                n_rescalings += 1
                vectors, inverse = self._inverse()
        return False


def _summed(squares: list[Any]) -> Matrix | None:
    dense = [part if isinstance(part, np.ndarray) else part.toarray() for part in squares]
    return np.sum(dense, axis=0) if dense else None
