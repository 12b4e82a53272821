"""mLDM (Yang, Chen and Chen 2017): Dirichlet-multinomial counts over a sparse Gaussian layer.

The unknowns here are the log Dirichlet parameters, not their residuals as in the article. The
objective is the same, and the effects of the environment become a quadratic problem.
"""

import numpy as np
from scipy import special

from syntrophy._arrays import Matrix
from syntrophy._solvers.glasso import Precision, graphical_lasso

_MAX_ROUNDS = 300
_STEPS = 5
_EFFECT_STEPS = 15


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
        alpha = np.exp(np.clip(logs, -60, 25))
        total, own = alpha.sum(axis=1), alpha.take(self._seen)
        loss = np.sum(special.gammaln(total + self._depth) - special.gammaln(total))
        loss -= np.sum(special.gammaln(own + self._reads) - special.gammaln(own))
        slope = alpha * (special.psi(total + self._depth) - special.psi(total))[:, None]
        slope.ravel()[self._seen] -= own * (special.psi(own + self._reads) - special.psi(own))
        return float(loss), slope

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
            objective = self._move_logs(precision) / n - np.linalg.slogdet(precision).logabsdet / 2
            objective += penalty * _weighted_size(precision, self._weights) / 2
            objective += effect_penalty * _weighted_size(self.effects, self._effect_weights)
            if abs(last - objective) < tol * p:
                return self.fit.converged
            last = objective
        return False

    def _move_logs(self, precision: Matrix) -> float:
        from scipy.optimize import minimize

        start, explained = self.logs, self._environment @ self.effects
        # Each cell is scaled by roughly its curvature, which grows with the reads it holds.
        curvature = np.zeros_like(start)
        curvature.ravel()[self._seen] = 1 / (1 / self._reads + np.exp(-start.take(self._seen)))
        scale = 1 / np.sqrt(curvature + precision.diagonal())

        def objective(step: Matrix) -> tuple[float, Matrix]:
            logs = start + scale * step.reshape(start.shape)
            left = self._free(logs) - explained
            pull, (loss, slope) = left @ precision, self.count_loss(logs)
            return loss + float(np.vdot(left, pull)) / 2, ((slope + pull) * scale).ravel()

        found = minimize(
            objective,
            np.zeros(start.size),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": _STEPS, "maxcor": 3, "ftol": 0.0},
        )
        self.logs = start + scale * found.x.reshape(start.shape)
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


def _weighted_size(values: Matrix, weights: Matrix | None) -> float:
    used = values != 0
    return float(np.sum(np.abs(values[used]) * (1 if weights is None else weights[used])))
