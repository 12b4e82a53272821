"""The lasso under linear equality constraints, with intervals by de-biasing (Shi et al. 2016)."""

from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.regression.multitask import descend_rows
from syntrophy._solvers.regression.splitting import Splitting, Term

_SCALE_ROUNDS, _MULTIPLIER_ROUNDS = 30, 2_000
_STIFFNESS = 1.5
_INVERSE_SHARE = 1 / 3  # of the universal strength: the slack of the approximate inverse
_INVERSE_RIDGE = 0.01  # with more predictors than samples, that slack may be out of reach


class Contrasts(NamedTuple):
    """Predictors in rows, responses in columns."""

    coef: Matrix
    debiased: Matrix
    std_error: Matrix
    dof: Vector
    converged: bool


def universal_strength(n_samples: int, n_predictors: int) -> float:
    """Return the scaled lasso's strength for unit noise (Sun and Zhang 2013)."""
    k = 1.0
    for _ in range(100):
        level = -special.ndtri(min(k / n_predictors, 0.49))
        k = (k + level**4 + 2 * level**2) / 2 if k > 3 else (3 * k + level**4 + 2 * level**2) / 4
    return float(np.sqrt(2 / n_samples) * max(level, 0.5))


def projected(x: Matrix, constraints: Matrix) -> Matrix:
    """Return x less its part along the constraints, which no allowed coefficients can see."""
    return x - x @ constraints @ np.linalg.pinv(constraints)


def approximate_inverse(x: Matrix, constraints: Matrix) -> Matrix:
    """Return the columns m of least variance whose G m is near the allowed unit vectors.

    Each is scaled so that its own predictor is estimated without shrinkage.
    """
    (n, p), x = x.shape, projected(x, constraints)
    gram, wanted = x.T @ x / n, projected(np.eye(p), constraints)
    solver = Splitting(gram + _INVERSE_RIDGE * np.eye(p), (p, p), [Term()])
    own, solver.step = np.diag(wanted), np.sqrt(_INVERSE_RIDGE)  # between the extreme curvatures
    solver.solve(wanted, np.minimum(_INVERSE_SHARE * universal_strength(n, p), own / 2), 1e-2)
    return projected(solver.splits[0].copy.T, constraints).T


class _Descent:
    """Coordinate descent on the augmented Lagrangian (Lin et al. 2014), from warm starts."""

    def __init__(self, x: Matrix, y: Matrix, constraints: Matrix) -> None:
        self._sums = constraints / np.abs(constraints).max(axis=0)
        self._gram = x.T @ x / len(x) + _STIFFNESS * self._sums @ self._sums.T
        self._target = x.T @ y / len(x)
        self._multipliers = np.zeros((constraints.shape[1], y.shape[1]))
        self.coef = np.zeros(self._target.shape)

    def solve(self, strengths: Vector, tol: float, live: Indices) -> bool:
        """Solve for the responses in ``live``; return whether all converged."""
        for _ in range(_MULTIPLIER_ROUNDS):
            # In units of each response's strength, one cut serves them all.
            unit, pull = strengths[live], self._sums @ self._multipliers[:, live]
            coef = np.ascontiguousarray(self.coef[:, live] / unit)
            used = coef.any(axis=1)
            gradient = (self._target[:, live] - pull) / unit - self._gram[used].T @ coef[used]
            free = np.zeros(coef.shape, bool)
            settled = descend_rows(self._gram, gradient.copy(), coef, free, 1.0, 0.0, tol)
            self.coef[:, live] = coef * unit
            excess = self._sums.T @ coef
            self._multipliers[:, live] += _STIFFNESS * excess * unit
            if not len(live := live[np.abs(excess).max(axis=0) > tol]):
                return settled
        return False


def constrained_lasso(
    x: Matrix,
    y: Matrix,
    constraints: Matrix,
    inverse: Matrix,
    dof: float,
    strength: float | None = None,
    tol: float = 1e-5,
) -> Contrasts:
    """Fit centred responses subject to ``constraints.T @ coef = 0``.

    Without a ``strength``, each response's is proportional to its own residual spread. ``inverse``
    comes from ``approximate_inverse``, on these samples or on nearly the same.
    """
    (n, p), x = x.shape, projected(x, constraints)
    solver, strengths = _Descent(x, y, constraints), np.full(y.shape[1], strength or 0.0)
    if strength is None:
        unit, spread = universal_strength(n, p), np.sqrt((y * y).mean(axis=0))
        least, live = 0.01 * spread, np.flatnonzero(spread)
        for _ in range(_SCALE_ROUNDS):
            solver.solve(unit * spread, 1e-3, live)
            before, left = spread, y - x @ solver.coef
            spread = np.maximum(np.sqrt((left * left).mean(axis=0)), least)
            if not len(live := np.flatnonzero(np.abs(spread - before) > 3e-3 * spread)):
                break
        strengths = unit * spread
    converged, coef = solver.solve(strengths, tol, np.flatnonzero(strengths)), solver.coef
    left = y - x @ coef
    bound = (np.abs(constraints.T) @ np.abs(coef) > 0).sum(axis=0)
    left_dof = np.maximum(dof - np.count_nonzero(coef, axis=0) + bound, 1)
    scores = x @ inverse
    gain, own = np.einsum("ij,ij->j", scores, x), np.diag(projected(np.eye(p), constraints))
    scores *= own / np.where((gain > 1e-9) & (own > 1e-9), gain, np.inf)
    noise = np.sqrt((left * left).sum(axis=0) / left_dof)
    error = np.outer(np.sqrt((scores * scores).sum(axis=0)), noise)
    return Contrasts(coef, coef + scores.T @ left, error, left_dof, converged)
