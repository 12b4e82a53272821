"""Ridge and reduced-rank regression of centred responses, from one singular value decomposition."""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector


class Spectrum:
    """Centred predictors. A strength s adds ``s |beta|^2 / 2`` to half the mean squared error."""

    def __init__(self, x: Matrix) -> None:
        scores, sizes, axes = np.linalg.svd(x, full_matrices=False)
        kept = sizes > 1e-9 * sizes.max(initial=0)
        self.scores, self.sizes, self.axes = scores[:, kept], sizes[kept], axes[kept].T

    def gains(self, strength: Vector | float) -> Matrix:
        """Return what multiplies a response's projection on each axis, for each strength."""
        sizes = self.sizes[:, None]
        return sizes / (sizes * sizes + len(self.scores) * strength)

    def ridge(self, y: Matrix, strength: Vector | float) -> tuple[Matrix, Matrix]:
        """Return the coefficients, and their standard errors under noise of unit variance."""
        gains = self.gains(strength)
        return self.axes @ (gains * (self.scores.T @ y)), np.sqrt(self.axes**2 @ gains**2)

    def ridge_without(self, y: Matrix, strength: float, own: Indices) -> tuple[Matrix, Matrix]:
        """Do as ``ridge``, with response k forbidden the predictor ``own[k]``, if not -1."""
        coef, error = self.ridge(y, strength)
        gains, each = self.gains(strength), np.arange(len(own))
        inverse = -self.axes @ (gains * self.sizes[:, None] * self.axes[own].T)
        inverse[own, each] += 1
        share = inverse / inverse[own, each] * (own >= 0)
        shared = self.axes @ (gains**2 * self.axes[own].T)
        variance = error**2 - 2 * share * shared + share**2 * shared[own, each]
        return coef - share * coef[own, each], np.sqrt(np.maximum(variance, 0))

    def likeliest_strength(self, y: Matrix, dof: float) -> Vector:
        """Return each response's strength by the marginal likelihood of normal coefficients."""
        strengths = np.geomspace(1e-3, 1e3, 49) * max(len(self.axes) / len(y), 1)
        inflation = 1 + self.sizes**2 / (len(y) * strengths[:, None])
        along = (self.scores.T @ y) ** 2
        rest = np.maximum((y * y).sum(axis=0) - along.sum(axis=0), 1e-12)
        deviance = dof * np.log(rest + 1 / inflation @ along)
        return strengths[(deviance + np.log(inflation).sum(axis=1)[:, None]).argmin(axis=0)]

    def factors(self, y: Matrix, strength: float, rank: int) -> tuple[Matrix, Matrix]:
        """Return A and an orthonormal V, whose first r columns give the best fit A V' of rank r."""
        gains, along = self.gains(strength), self.scores.T @ y
        fitted = np.sqrt(gains * self.sizes[:, None]) * along
        loadings = np.linalg.svd(fitted, full_matrices=False)[2][:rank].T
        return self.axes @ (gains * (along @ loadings)), loadings


def low_rank_errors(x: Matrix, y: Matrix, a: Matrix, v: Matrix, unit_error: Vector) -> Matrix:
    """Return the standard errors of A V' by the delta method, with the rank taken as known.

    ``unit_error`` is that of each predictor's coefficient in a single regression with unit noise.
    """
    scores = x @ a
    left = y - scores @ v.T
    of_rows = np.outer(unit_error**2, ((left @ v @ v.T) ** 2).mean(axis=0))
    leverage = np.einsum("jr,jr->j", a @ np.linalg.pinv(scores.T @ scores, hermitian=True), a)
    return np.sqrt(of_rows + np.outer(leverage, (left * left).mean(axis=0)))
