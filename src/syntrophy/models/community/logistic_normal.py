"""The logistic-normal multinomial, in which taxa may be correlated in any way."""

from typing import ClassVar

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.compositions.logistic_normal import fit_logistic_normal
from syntrophy._solvers.compositions.newton import grams, inverse_roots
from syntrophy.core.method import preset
from syntrophy.models.community.counts import CountModel, Part, Solution
from syntrophy.models.community.shuffles import left_by


class _Solution(Solution):
    def __init__(self, counts: Matrix, design: Matrix) -> None:
        self.counts, self.design = counts, design
        # Every fit starts from one that knows no term, so that no null fit inherits an effect.
        self._blind = fit_logistic_normal(counts, design[:, :1])
        self._nulls = {design[:, :1].tobytes(): self._blind.means}
        fit = fit_logistic_normal(counts, design, self._blind)
        # Log-ratios are to the taxa that are well seen and steady.
        weights = fit.seen.mean(axis=1) ** 2 / fit.covariance.diagonal()
        self.weights = weights / weights.sum()
        logs = fit.means - self.weights @ fit.means
        coef = np.linalg.lstsq(design, logs.T)[0].T
        shared = fit.covariance @ self.weights
        spread = fit.covariance.diagonal() - 2 * shared + self.weights @ shared
        roots = inverse_roots(grams(fit.seen, design, design))
        influence = roots @ roots.mT @ design.T * (logs - coef @ design.T)[:, None]
        for k in range(design.shape[1]):
            typical = self._typical(coef[:, k])
            coef[:, k] -= typical @ coef[:, k]
            influence[:, k] -= typical @ influence[:, k]
        self.parts = {"count": Part(coef, spread[:, None] * (roots**2).sum(axis=2), influence)}
        self.converged = np.full(len(counts), fit.converged)
        self.features = {"clr_variance": fit.covariance.diagonal()}
        self.summary = {"converged": fit.converged}

    def _typical(self, effects: Vector) -> Vector:
        """Return the weights of the taxa with the middle half of the effects: no bloom is there."""
        ranks, end = effects.argsort().argsort(), round(len(effects) / 4 - 0.01)
        weights = self.weights * (end <= ranks) * (ranks < len(effects) - end)
        return weights / weights.sum()

    @override
    def scores_of_all(self, design: Matrix) -> Matrix:
        # The model without the term, so that the logs filled in for zeros know nothing of it.
        if design.tobytes() not in self._nulls:
            null = fit_logistic_normal(self.counts, design, self._blind)
            self._nulls[design.tobytes()] = null.means
        means = self._nulls[design.tobytes()]
        return left_by((means - self.weights @ means).T, design).T

    @override
    def scores_of_each(self, part: str, column: int) -> Matrix:
        scores = self.scores_of_all(np.delete(self.design, column, axis=1))
        return scores - self._typical(scores @ self.design[:, column]) @ scores


class LogisticNormal(CountModel):
    """Regress the log-ratios behind multinomial counts on the terms, with correlated taxa."""

    meanings: ClassVar = {"count": "log fold change against the typical taxon"}
    most_features: ClassVar[int] = 1_500

    @override
    def solve(self, counts: Matrix, design: Matrix) -> Solution:
        return _Solution(counts, design)


preset(
    "lnm",
    LogisticNormal(),
    "Logistic-normal multinomial regression: log-ratios with no pseudocount, and correlated taxa.",
    "After Xia et al. (2013), Biometrics 69:1053.",
)
