"""Graphical lassos of variables that share something unobserved.

Each is the ordinary graphical lasso of a covariance matrix with the hidden part removed, and that
part follows in turn from the precision matrix. So both are solved as one kind of fixed point.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from syntrophy._arrays import Matrix
from syntrophy._solvers.graphical.glasso import Precision, gaussian_loss, graphical_lasso

_MAX_ROUNDS = 300


class Adjusted(NamedTuple):
    """A sparse precision matrix, and the covariance of which it is the graphical lasso."""

    sparse: Precision
    cov: Matrix


def without_factors(cov: Matrix, rank: int, sparse: Precision) -> Matrix:
    """Return ``cov`` less the part that the best ``rank`` hidden factors explain, given ``sparse``.

    At the fixed point, S and L minimise tr(cov (S - L)) - log det(S - L) + penalty |S| + b tr(L)
    (Chandrasekaran, Parrilo and Willsky 2012, Ann Stat 40:1935) for the smallest b that leaves L
    this rank. That b is the next largest eigenvalue of the covariance which S leaves unexplained.
    """
    p, fitted = len(cov), sparse.covariance
    next_one = (p - rank - 1, p - rank - 1)
    b = linalg.eigvalsh(cov - fitted, subset_by_index=next_one, check_finite=False)[0]
    values, vectors = linalg.eigh(
        cov - max(b, 0) * np.eye(p), fitted, subset_by_index=(p - rank, p - 1), check_finite=False
    )
    loadings = fitted @ vectors * np.sqrt(np.maximum(values - 1, 0))
    return cov - loadings @ loadings.T


def with_totals(cov: Matrix, closed: Matrix, sparse: Precision) -> Matrix:
    """Return the expected covariance of log abundances whose totals were lost, given ``sparse``.

    Each column of ``closed`` marks the variables of one composition. This is the step of gCoda
    (Fang et al. 2017, J Comput Biol 24:699).
    """
    linked = sparse.to_matrix() @ closed
    variance = np.linalg.inv(closed.T @ linked)
    average = linked @ variance
    across = cov @ average
    half = (across - closed @ (average.T @ across + variance) / 2) @ closed.T
    return cov - half - half.T


def ratio_loss(precision: Matrix, cov: Matrix, closed: Matrix) -> float:
    """Return -2 / n times the log-likelihood of log abundances whose totals were lost."""
    linked = precision @ closed
    of_totals = closed.T @ linked
    lost = np.trace(np.linalg.solve(of_totals, linked.T @ cov @ linked))
    return float(gaussian_loss(precision, cov) + np.linalg.slogdet(of_totals).logabsdet - lost)


def bounded_ratio_loss(precision: Matrix, cov: Matrix, closed: Matrix) -> float:
    """Return ``ratio_loss``, or infinity once a total's variance dwarfs those of its parts.

    The data say nothing of that variance, and under a weak penalty it can grow without end.
    """
    of_totals = np.linalg.inv(closed.T @ precision @ closed).diagonal()
    of_parts = np.maximum(cov.diagonal(), 1 / precision.diagonal()) @ closed / closed.sum(axis=0)
    return ratio_loss(precision, cov, closed) if (of_totals < 2 * of_parts).all() else np.inf


def fixed_point(
    adjust: Callable[[Precision], Matrix],
    penalty: float,
    start: Adjusted | Matrix,
    *,
    weights: Matrix | None = None,
    loss: Callable[[Matrix], float] | None = None,
    tol: float = 1e-6,
) -> Adjusted:
    """Find the graphical lasso from which ``adjust`` gives back the covariance that it fits.

    ``start`` is an earlier solution, or a first covariance. Plain alternation crawls in some
    problems and swings in others, so the length of each step is estimated from the last two
    (Irons and Tuck 1969, Int J Numer Methods Eng 1:275).

    If ``adjust`` is an EM step, give its ``loss`` of a precision matrix. Longer steps must then
    lower it, and the search gives up where it is infinite.
    """

    def objective(fit: Precision) -> float:
        if loss is None:
            return 0.0
        precision = fit.to_matrix()
        sizes = np.abs(precision)
        if weights is not None:
            np.multiply(sizes, weights, out=sizes, where=sizes > 0)
        return loss(precision) + penalty * float(sizes.sum())

    solve = partial(graphical_lasso, penalty=penalty, weights=weights)
    earlier, cov = start if isinstance(start, Adjusted) else (None, start)
    accuracy = max(tol, 1e-3)
    sparse = solve(cov, start=earlier, tol=accuracy)
    length, last, reached = 1.0, None, objective(sparse)
    shortest = 1e-3 if loss is None else 1.0
    for _ in range(_MAX_ROUNDS):
        step = adjust(sparse) - cov
        spread = np.sqrt(sparse.covariance.diagonal())
        relative = step / spread / spread[:, None]
        distance = float(np.abs(relative).max())
        if distance < tol and accuracy <= tol:
            return Adjusted(sparse, cov)
        if last is not None:
            turn = relative - last
            factor = -float(np.vdot(last, turn) / (np.vdot(turn, turn) + 1e-300))
            if loss is None:
                length = min(max(length * factor, 0.1), 10.0) if factor > 0 else 1.0
            else:
                length = min(max(length * (factor if factor > 0 else 2), 1.0), 30.0)
        last, accuracy = relative, min(max(distance, tol) / 10, 1e-3)
        while True:  # a long step can also leave no positive definite fit
            moved = cov + length * step
            if moved.diagonal().min() > -penalty:
                refitted = solve(moved, start=sparse, tol=accuracy)
                value = objective(refitted) if refitted.converged else np.inf
                if value < np.inf and (length <= 1 or value <= reached + 1e-9):
                    break
            if length <= shortest:
                return Adjusted(sparse._replace(converged=False), cov)
            length = max(length / 3, shortest)
        cov, sparse, reached = moved, refitted, value
    return Adjusted(sparse._replace(converged=False), cov)
