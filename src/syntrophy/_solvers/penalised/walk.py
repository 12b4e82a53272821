"""A warm-started walk down the strengths of a penalty."""

from typing import NamedTuple, get_args

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.penalised import descent
from syntrophy._solvers.penalised.problem import Fit, Loss, Penalty, Problem, Shape

PRECISE, ROUGH = 1e-7, 3e-4  # the largest step at convergence, relative to the response's spread

_NOTHING_ENTERS = 1e100
_LARGEST_GRAM = 1500
_PREDICTORS_PER_RESPONSE = 200  # beyond this, making the Gram matrix costs more than it saves
_CONCAVITY = {"scad": 3.7, "mcp": 3.0}
_LEAST_L1_RATIO = 1e-3  # a ridge never empties a model, so its path starts where this would


class Design:
    """Standardised predictors behind an intercept, with each group orthonormal and contiguous."""

    def __init__(
        self, x: Matrix, cases: Vector, groups: Indices | None, orthonormal: bool = True
    ) -> None:
        self.mean = cases @ x
        spread = np.sqrt(cases @ (x - self.mean) ** 2)
        self.inverse = 1 / np.where(spread > 1e-10 * (1 + np.abs(self.mean)), spread, np.inf)
        self.rotations: list[tuple[Indices, Matrix]] | None = None
        ranks = np.ones(x.shape[1], np.int64)
        if groups is not None and not orthonormal:
            ranks = np.bincount(groups)
        elif groups is not None:
            unit, self.rotations = (x - self.mean) * self.inverse, []
            order = np.argsort(groups, kind="stable")
            for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
                weighted = unit[:, members] * np.sqrt(cases)[:, None]
                _, sizes, axes = np.linalg.svd(weighted, full_matrices=False)
                if (kept := sizes > 1e-7).any():
                    self.rotations.append((members, axes[kept].T / sizes[kept]))
            ranks = np.array([rotation.shape[1] for _, rotation in self.rotations], np.int64)
        self.starts = np.concatenate([[0, 1], 1 + np.cumsum(ranks)])

    def rows(self, x: Matrix) -> Matrix:
        """Return the columns that are fitted, one in each row."""
        unit = ((x - self.mean) * self.inverse).T
        rows = np.ones((self.starts[-1], len(x)))
        if self.rotations is None:
            rows[1:] = unit
        for g, (members, rotation) in enumerate(self.rotations or (), start=1):
            rows[self.starts[g] : self.starts[g + 1]] = rotation.T @ unit[members]
        return rows

    def factors(self, weights: Matrix | None) -> Matrix:
        """Return the penalty's weight on each group."""
        weights = np.ones((1, len(self.mean))) if weights is None else np.atleast_2d(weights)
        factors = np.zeros((len(weights), len(self.starts) - 1))
        if self.rotations is None and factors.shape[1] > len(self.mean):
            factors[:, 1:] = np.where(self.inverse > 0, weights, np.inf)
        elif self.rotations is None:
            sums = np.add.reduceat(weights, self.starts[1:-1] - 1, axis=1)
            factors[:, 1:] = sums / np.sqrt(np.diff(self.starts[1:]))
        for g, (members, rotation) in enumerate(self.rotations or (), start=1):
            factors[:, g] = weights[:, members].mean(axis=1) * np.sqrt(rotation.shape[1])
        return factors

    def restored(self, fitted: Matrix) -> tuple[Matrix, Vector]:
        """Return coefficients and intercepts on the predictors' own scale."""
        coef = fitted[:, 1:] if self.rotations is None else np.zeros((len(fitted), len(self.mean)))
        for g, (members, rotation) in enumerate(self.rotations or (), start=1):
            coef[:, members] = fitted[:, self.starts[g] : self.starts[g + 1]] @ rotation.T
        coef = coef * self.inverse
        return coef, fitted[:, 0] - coef @ self.mean


class Steps(NamedTuple):
    """By step and response: the penalised coefficients in use, and the probe's linear predictor."""

    sizes: Indices
    predicted: Matrix


class Walk:
    """All responses of a problem, each at some point of its path; at first, the empty model.

    ``probe`` holds the predictors of samples to be predicted at every step. A response goes no
    further once it has ``most`` penalised coefficients.
    """

    def __init__(
        self,
        problem: Problem,
        penalty: Penalty,
        *,
        probe: Matrix | None = None,
        most: int | None = None,
        tol: float = PRECISE,
    ) -> None:
        x, loss = problem.x, problem.loss
        n_samples, n_responses = problem.y.shape
        shared = np.ones(n_samples) if problem.case_weights is None else problem.case_weights
        shared = shared / shared.sum()
        self._design = design = Design(x, shared, penalty.groups, penalty.orthonormal)
        self._penalty, self._factors = penalty, design.factors(penalty.weights)
        self._n_classes = n_responses if loss == "multinomial" else 1
        self._support = np.empty((0, 2)) if problem.support is None else problem.support
        self._rows = rows = design.rows(x)
        self._probe = design.rows(x[:0] if probe is None else probe)
        self._most = len(rows) if most is None else most

        cases = np.ascontiguousarray(problem.cases().T)
        self._cases = cases = cases / np.maximum(cases.sum(axis=1, keepdims=True), 1e-300)
        self._y = y = np.ascontiguousarray(np.nan_to_num(problem.y.T), np.float64)
        self._linear = np.zeros_like(y)
        if problem.offset is not None:
            self._linear += problem.offset.T
        self._coef = np.zeros((n_responses, len(rows)))
        self._coef[:, 0] = _intercepts(loss, y, cases, self._linear)
        self._linear += self._coef[:, :1]
        self._residual = cases * (y - self._linear)
        self._gradient = np.zeros_like(self._coef)
        self._loss = descent.GAUSSIAN + get_args(Loss).index(loss)
        spread = np.ones(n_responses)
        if loss == "gaussian":
            spread = np.sqrt(np.einsum("ij,ij->i", self._residual, y - self._linear))
            widest = min(_LARGEST_GRAM, _PREDICTORS_PER_RESPONSE * n_responses + n_samples)
            if penalty.groups is not None:  # a few groups in use may outnumber the samples
                widest = min(widest, 2 * n_samples)
            if (penalty.orthonormal or penalty.groups is None) and not np.isnan(problem.y).any():
                self._rows, self._loss = rows * np.sqrt(shared), descent.ORTHONORMAL
                self._residual = np.sqrt(shared) * (y - self._linear)
            if self._loss == descent.ORTHONORMAL and len(rows) <= widest:
                self._residual = self._gradient = self._residual @ self._rows.T
                self._rows, self._loss = self._rows @ self._rows.T, descent.GRAM
        self._reached = np.full(n_responses, np.inf)
        self._status = np.zeros(n_responses, np.int64)
        self._spread = np.maximum(spread, 1e-12)
        self.tol = tol
        self.advance(np.full((1, n_responses), _NOTHING_ENTERS))
        self._status[:] = descent.RUNNING
        self.largest = self._largest()
        self._reached[:] = self.largest

    def _largest(self) -> Vector:
        """Return the least strength at which each response has no penalised coefficient."""
        lengths = np.sqrt(np.add.reduceat(self._gradient**2, self._design.starts[:-1], axis=1))
        largest = (lengths / np.where(self._factors > 0, self._factors, np.inf)).max(axis=1)
        largest = np.maximum(largest * (1 + 1e-9), 1e-6 * self._spread)
        largest /= max(self._penalty.l1_ratio, _LEAST_L1_RATIO)
        if self._n_classes > 1:
            largest[:] = largest.max()
        return largest

    def grid(self, count: int = 100, min_ratio: float | None = None) -> Matrix:
        """Return log-spaced strengths, one column for each response, from its ``largest`` down.

        The last is by default 1e-4 of the first, or 0.01 with more predictors than samples.
        """
        if min_ratio is None:
            min_ratio = 0.01 if len(self._rows) > self._y.shape[1] else 1e-4
        return np.geomspace(1, min_ratio, count)[:, None] * self.largest

    def advance(self, strengths: Matrix, live: Indices | None = None) -> Steps:
        """Solve at each row of ``strengths`` in turn, for all responses or those in ``live``."""
        penalty = self._penalty
        live = np.arange(len(self._y)) if live is None else live
        if not penalty.l1_ratio:  # the empty model is not the solution at any finite strength
            self._reached[live] = np.inf
        sizes = np.empty((len(strengths), len(live)), np.int64)
        predicted = np.zeros((*sizes.shape, self._probe.shape[1]))
        descent.advance(
            live, self._n_classes, np.array(strengths, np.float64, order="C"), self._rows,
            self._loss, self._y, self._cases, self._design.starts, self._factors,
            max(float(penalty.l1_ratio), 1e-30), get_args(Shape).index(penalty.shape),
            float(penalty.concavity or _CONCAVITY.get(penalty.shape, 0.0)), self._most,
            self.tol * self._spread, self._coef, self._linear, self._residual, self._gradient,
            self._reached, self._status, self._probe, predicted, sizes, self._support,
            penalty.negative,
        )  # fmt: skip
        return Steps(sizes, predicted)

    def finish(self, grid: Matrix, strength: Vector, tol: float = PRECISE) -> Fit:
        """Follow the grid down to each response's ``strength``, and solve precisely there."""
        self.advance(np.maximum(grid, strength * (1 + 1e-9)))
        self.tol = tol
        self.advance(strength[None])
        return self.fit()

    def fit(self) -> Fit:
        """Return the present solutions."""
        converged = self._status != descent.FAILED
        return Fit(*self._design.restored(self._coef), self._reached.copy(), converged)


def _intercepts(loss: Loss, y: Matrix, cases: Matrix, offset: Matrix) -> Vector:
    """Return the intercepts of the empty models, or a start that is near them."""
    mean, shift = (cases * y).sum(axis=1), (cases * offset).sum(axis=1)
    if loss == "gaussian":
        return mean - shift
    mean = np.maximum(mean, 1e-9)
    if loss == "poisson":
        return np.log(mean / np.maximum((cases * np.exp(offset)).sum(axis=1), 1e-300))
    return np.log(mean / np.maximum(1 - mean, 1e-9) if loss == "binomial" else mean) - shift


def path(
    problem: Problem, penalty: Penalty, strengths: Matrix | None = None, *, tol: float = PRECISE
) -> Fit:
    """Return the fits at falling strengths: one list for all responses, or a column for each."""
    walk = Walk(problem, penalty, tol=tol)
    grid = walk.grid() if strengths is None else np.reshape(strengths, (len(strengths), -1))
    fits = []
    for row in np.broadcast_to(grid, (len(grid), len(walk.largest))):
        walk.advance(row[None])
        fits.append(walk.fit())
    coef, intercept, strength, converged = (np.stack(part) for part in zip(*fits, strict=True))
    return Fit(coef, intercept, strength, converged)


def fit_at(problem: Problem, penalty: Penalty, strength: float | Vector) -> Fit:
    """Return the fit at one strength, or one for each response, reached by warm starts."""
    walk = Walk(problem, penalty, tol=ROUGH)
    return walk.finish(walk.grid(100, 1e-4), np.broadcast_to(strength, walk.largest.shape))
