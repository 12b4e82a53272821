"""mLDM (Yang, Chen and Chen 2017): Dirichlet-multinomial counts over a sparse Gaussian layer.

The unknowns here are the log Dirichlet parameters, not their residuals as in the article. The
objective is the same, and the effects of the environment become a quadratic problem.

No penalty holds the common level of those parameters. Where the Gaussian layer explains all the
overdispersion, its best value is infinite and the counts are multinomial.
"""

import numpy as np
from scipy import special

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.graphical.glasso import Precision, graphical_lasso

_MAX_ROUNDS = 300
_STEPS = 5
_EFFECT_STEPS = 15
# From here on, differences of log-gamma lose more digits than Stirling's series does.
_LARGE = 1e3


class LatentCounts:
    """Minimise -loglik / n + (tr(S P) - log det P + penalty |P|) / 2 + effect_penalty |B|.

    S is the covariance of ``logs - environment @ B`` outside the span of ``fixed``, whose columns
    are orthonormal. ``weights`` and ``effect_weights`` scale the penalties of P and B.
    """

    def __init__(
        self,
        counts: Matrix,
        environment: Matrix,
        fixed: Matrix,
        weights: Matrix | None,
        effect_weights: Matrix,
    ) -> None:
        self._fixed, self._weights, self._effect_weights = fixed, weights, effect_weights
        self._seen, self._depth = np.flatnonzero(counts), counts.sum(axis=1)
        self._reads = counts.take(self._seen)
        self._environment = self._free(environment)
        self._curvature = (
            max(np.linalg.norm(self._environment, 2) ** 2, 1e-12) if environment.size else 1
        )
        logs = np.log(counts + 0.5)
        self.logs = logs - logs.mean(axis=1, keepdims=True)
        self.effects = np.zeros((environment.shape[1], counts.shape[1]))
        self.fit: Precision | None = None

    def _free(self, values: Matrix) -> Matrix:
        return values - self._fixed @ (self._fixed.T @ values)

    def residuals(self) -> Matrix:
        """Return what the environment and the fixed regressors leave of the logs."""
        return self._free(self.logs) - self._environment @ self.effects

    def count_loss(self, logs: Matrix) -> tuple[float, Matrix]:
        """Return minus the log-likelihood of the counts, up to a constant, and its gradient."""
        alpha = np.exp(np.clip(logs, -60, 60))
        total, own = alpha.sum(axis=1), alpha.take(self._seen)
        of_samples, sample_slopes = _log_rising(total, self._depth)
        of_cells, cell_slopes = _log_rising(own, self._reads)
        slope = alpha * sample_slopes[:, None]
        slope.ravel()[self._seen] -= own * cell_slopes
        return float(of_samples.sum() - of_cells.sum()), slope

    def solve(self, penalty: float, effect_penalty: float, tol: float) -> bool:
        """Cycle until the objective changes by less than ``tol`` per feature; say if it did."""
        (n, p), last = self.logs.shape, np.inf
        for _ in range(_MAX_ROUNDS):
            left = self.residuals()
            self.fit = graphical_lasso(
                left.T @ left / n, penalty, self.fit, weights=self._weights, tol=min(tol, 1e-3)
            )
            precision = self.fit.to_matrix()
            if self.effects.size:
                self._move_effects(precision, effect_penalty * self._effect_weights)
            self._move_level()
            objective = self._move_logs(precision) / n - np.linalg.slogdet(precision).logabsdet / 2
            objective += penalty * _weighted_size(precision, self._weights) / 2
            objective += effect_penalty * _weighted_size(self.effects, self._effect_weights)
            if abs(last - objective) < tol * p:
                return self.fit.converged
            last = objective
        return False

    def _move_level(self) -> None:
        """Take a Newton step in the common level, which is too flat for steps in the cells."""
        loss, slopes = self.count_loss(self.logs)
        slope = slopes.sum()
        curvature = (self.count_loss(self.logs + 0.1)[1].sum() - slope) / 0.1
        moved = self.logs - slope / max(curvature, abs(slope) / 2, 1e-300)
        if self.count_loss(moved)[0] < loss:
            self.logs = moved

    def _move_logs(self, precision: Matrix) -> float:
        from scipy.optimize import minimize

        start, explained = self.logs, self._environment @ self.effects
        # Each cell is scaled by roughly its curvature, which grows with the reads it holds.
        curvature = np.zeros_like(start)
        curvature.ravel()[self._seen] = 1 / (1 / self._reads + np.exp(-start.take(self._seen)))
        scale = 1 / np.sqrt(curvature + precision.diagonal())
        # The reads hardly mind if a whole sample moves, so that is a step of its own, and longer.
        n, of_sample = len(start), 1 / np.sqrt(precision.sum() + start.shape[1] / 2)

        def moved(step: Vector) -> Matrix:
            return start + scale * step[n:].reshape(start.shape) + of_sample * step[:n, None]

        def objective(step: Vector) -> tuple[float, Vector]:
            logs = moved(step)
            left = self._free(logs) - explained
            pull, (loss, slope) = left @ precision, self.count_loss(logs)
            slope += pull
            gradient = np.concatenate([slope.sum(axis=1) * of_sample, (slope * scale).ravel()])
            return loss + float(np.vdot(left, pull)) / 2, gradient

        found = minimize(
            objective,
            np.zeros(n + start.size),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": _STEPS, "maxcor": 3, "ftol": 0.0, "gtol": 0.0},
        )
        self.logs = moved(found.x)
        return float(found.fun)

    def _move_effects(self, precision: Matrix, cuts: Matrix) -> None:
        """Take accelerated proximal steps."""
        x, free = self._environment, self._free(self.logs)
        step = len(x) / self._curvature / np.abs(precision).sum(axis=0)
        ahead = self.effects
        for number in range(_EFFECT_STEPS):
            moved = ahead + step * (x.T @ ((free - x @ ahead) @ precision)) / len(x)
            moved -= np.clip(moved, -step * cuts, step * cuts)
            ahead, self.effects = moved + number / (number + 3) * (moved - self.effects), moved


def _log_rising(start: Vector, count: Vector) -> tuple[Vector, Vector]:
    """Return log gamma(start + count) - log gamma(start), and its derivative in ``start``."""
    value, slope, small = np.empty(len(start)), np.empty(len(start)), start < _LARGE
    a, b = start[small], (start + count)[small]
    value[small] = special.gammaln(b) - special.gammaln(a)
    slope[small] = special.psi(b) - special.psi(a)
    a, k = start[~small], count[~small]
    growth, gap = np.log1p(k / a), k / (a * (a + k))
    value[~small] = (a - 0.5) * growth + k * (np.log(a + k) - 1) - gap / 12
    slope[~small] = growth + gap / 2 + gap * (1 / a + 1 / (a + k)) / 12
    return value, slope


def _weighted_size(values: Matrix, weights: Matrix | None) -> float:
    used = values != 0
    return float(np.sum(np.abs(values[used]) * (1 if weights is None else weights[used])))
