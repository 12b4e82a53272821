"""The logistic-normal multinomial, in which taxa may be correlated in any way."""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.compositions.logistic_normal import (
    Latent,
    fit_grouped,
    fit_logistic_normal,
    whitened,
)
from syntrophy._solvers.compositions.newton import grams, inverse_roots
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.method import Context, preset
from syntrophy.models.abundances import Abundances
from syntrophy.models.community.counts import CountModel, Part, Solution, named_rows, typical
from syntrophy.models.community.selection import Candidates
from syntrophy.models.community.shuffles import left_by


def _reference(fit: Latent) -> Vector:
    """Return weights that refer log-ratios to the taxa that are well seen and steady."""
    weights = fit.seen.mean(axis=1) ** 2 / fit.covariance.diagonal()
    return weights / weights.sum()


def _root_mean_squares(slopes: Matrix) -> Vector:
    return np.sqrt((slopes**2).mean(axis=0))


class _Solution(Solution):
    def __init__(self, counts: Matrix, design: Matrix) -> None:
        self.counts, self.design = counts, design
        # Every fit starts from one that knows no term, so that no null fit inherits an effect.
        self._blind = fit_logistic_normal(counts, design[:, :1])
        self._nulls = {design[:, :1].tobytes(): self._blind.means}
        fit = fit_logistic_normal(counts, design, self._blind)
        self.weights = _reference(fit)
        logs = fit.means - self.weights @ fit.means
        coef = np.linalg.lstsq(design, logs.T)[0].T.astype(np.float64)
        shared = fit.covariance @ self.weights
        spread = fit.covariance.diagonal() - 2 * shared + self.weights @ shared
        roots = inverse_roots(grams(fit.seen, design, design))
        influence = roots @ roots.mT @ design.T * (logs - coef @ design.T)[:, None]
        for k in range(design.shape[1]):
            middle = typical(coef[:, k], self.weights)
            coef[:, k] -= middle @ coef[:, k]
            influence[:, k] -= middle @ influence[:, k]
        self.parts = {"count": Part(coef, spread[:, None] * (roots**2).sum(axis=2), influence)}
        self.converged = np.full(len(counts), fit.converged)
        self.features = {"clr_variance": fit.covariance.diagonal()}
        self.summary = {"converged": fit.converged}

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
        return scores - typical(scores @ self.design[:, column], self.weights) @ scores


class LogisticNormal(CountModel):
    """Regress the log-ratios behind multinomial counts on the terms, with correlated taxa."""

    meanings: ClassVar = {"count": "log fold change against the typical taxon"}
    max_features: ClassVar[int] = 1_500

    @override
    def solve(self, counts: Matrix, design: Matrix) -> Solution:
        return _Solution(counts, design)


class SparseLogisticNormal(LogisticNormal):
    """Select terms in a logistic-normal multinomial regression by the group lasso.

    Parameters
    ----------
    penalty
        The root mean square that a column's decorrelated scores must pass. By default, that at
        which permuted terms select anything in a share ``fdr`` of the permutations.
    """

    penalty: PositiveFloat | None = None
    permutations: int = Field(default=199, ge=19, le=100_000)

    @override
    def fit_table(self, table: Abundances, data: Data, context: Context) -> EffectsEstimate:
        terms, counts = Candidates(data, self.formulas()[0]), np.ascontiguousarray(table.values.T)
        null = fit_logistic_normal(counts, terms.known)
        scores = whitened(null, terms.known)[0] / np.sqrt(data.n_samples)
        strength = self.penalty or terms.calibrate(
            scores, _root_mean_squares, self.permutations, self.fdr, context
        )
        tested = terms.design.values[:, terms.tested]
        coef, fit = fit_grouped(counts, terms.known, tested, null, strength)
        selected, weights = np.broadcast_to(coef.any(axis=0), coef.shape), _reference(fit)
        coef -= [typical(effects, weights) @ effects for effects in coef.T]
        features = {"n": data.n_samples, "clr_variance": fit.covariance.diagonal()}
        return EffectsEstimate(
            named_rows(table, terms.blocks(coef, selected, converged=fit.converged)),
            features=named_rows(table, [features]),
            details={"fit": pd.DataFrame([{"penalty": strength, "converged": fit.converged}])},
            scales={"count": "shrunken log fold change against the typical taxon"},
        )


_XIA = "After Xia et al. (2013), Biometrics 69:1053."
preset(
    "lnm",
    LogisticNormal(),
    "Logistic-normal multinomial regression: log-ratios with no pseudocount, and correlated taxa.",
    _XIA,
)
preset(
    "sparse-lnm",
    SparseLogisticNormal(),
    "Selects among many terms those that move the community, with correlated taxa.",
    f"{_XIA} Giacobino et al. (2017), Electron J Stat 11:4701.",
)
