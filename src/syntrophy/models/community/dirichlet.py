"""Dirichlet-multinomial regression, in full and sparse."""

from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.compositions.dirichlet import (
    Dirichlet,
    fit_dirichlet,
    fit_sparse,
    zeroing_strengths,
)
from syntrophy._solvers.compositions.rising import rising
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.method import Context, preset
from syntrophy.models.abundances import Abundances
from syntrophy.models.community.counts import CountModel, Part, Solution, named_rows, typical
from syntrophy.models.community.selection import Candidates
from syntrophy.models.community.shuffles import given_columns
from syntrophy.models.design import Design


def _zeros(fit: Dirichlet) -> dict[str, Matrix]:
    depth, others = fit.counts.sum(axis=0), (fit.precision - fit.alpha).clip(1e-100)
    chances = np.exp(rising(others, depth)[0] - rising(fit.precision, depth)[0])
    return {"observed_zeros": (fit.counts == 0).sum(axis=1), "expected_zeros": chances.sum(axis=1)}


def _with_their_sum(fit: Dirichlet) -> Matrix:
    """Return the taxa's scores, then that of a shift of them all: a change in overdispersion."""
    return np.vstack([fit.scores, fit.scores.sum(axis=0)])


def _summary(fit: Dirichlet) -> dict[str, float]:
    return {
        "log_likelihood": fit.log_likelihood,
        "parameters": int(np.count_nonzero(fit.coef)),
        "overdispersion": float(np.mean(1 / (1 + fit.precision))),
        "converged": fit.converged,
    }


class _Solution(Solution):
    def __init__(self, counts: Matrix, design: Matrix) -> None:
        self.fit = fit = fit_dirichlet(counts, design)
        influence, variances = fit.solve(fit.scores[:, None] * design.T), fit.variances()
        # More overdispersion lowers every parameter alike, and no taxon's expected share.
        self._information = np.abs(fit.bends.sum(axis=1)) + 1e-9
        self._middle = np.column_stack([typical(own, self._information) for own in fit.coef.T])
        common, middle = (self._middle * fit.coef).sum(axis=0), self._middle
        shared = np.einsum("jkk->jk", fit.solve(middle[..., None] * np.eye(len(common))))
        variances += (middle * shared).sum(axis=0) - 2 * shared
        influence -= (middle[..., None] * influence).sum(axis=0)
        self.parts = {"count": Part(fit.coef - common, variances.clip(0), influence, common)}
        self.converged = np.full(len(counts), fit.converged)
        self.features = {"mean_share": (fit.alpha / fit.precision).mean(axis=1), **_zeros(fit)}
        self.summary = _summary(fit)

    @override
    def scores_of_all(self, design: Matrix) -> Matrix:
        return fit_dirichlet(self.fit.counts, design).scores

    @override
    def scores_of_each(self, part: str, column: int) -> Matrix:
        design, middle = self.fit.design, self._middle[:, column]
        common = design[:, column] * (middle @ self.fit.coef[:, column])
        scores = self.fit.scores_alone(np.delete(design, column, axis=1), common)
        return scores - np.outer(self._information, middle / self._information @ scores)


class DirichletMultinomial(CountModel):
    """Regress the counts on the terms as Dirichlet-multinomial.

    Parameters
    ----------
    test
        Of the whole community. "lr", the likelihood ratio, trusts the model and takes all samples
        for independent.
    """

    meanings: ClassVar = {"count": "log fold change against the typical taxon"}

    test: Literal["permutation", "lr"] = "permutation"

    @override
    def whole_test(
        self, term: str, design: Design, solution: Solution, data: Data, context: Context
    ) -> dict[str, Any]:
        row = super().whole_test(term, design, solution, data, context)
        if self.test == "permutation":
            return row
        assert isinstance(solution, _Solution)
        given, counts = given_columns(term, design), solution.fit.counts
        larger = np.hstack([given, design.values[:, design.places(term)]])
        gain = max(fit_dirichlet(counts, larger).kernel - fit_dirichlet(counts, given).kernel, 0)
        df = row["df"] * len(counts)
        return row | {"df": df, "p_value": special.chdtrc(df, 2 * gain), "statistic": 2 * gain}

    @override
    def solve(self, counts: Matrix, design: Matrix) -> Solution:
        return _Solution(counts, design)


class SparseDirichletMultinomial(DirichletMultinomial):
    """Select terms and their taxa in a Dirichlet-multinomial regression by the sparse group lasso.

    Parameters
    ----------
    penalty
        In standard deviations of a coefficient's score. By default, that at which permuted terms
        select anything in a share ``fdr`` of the permutations.
    grouped
        The penalty's share that falls on all the taxa of a column together. A share such as 0.2
        finds terms that move many taxa a little, but then also selects taxa that they do not move.
    """

    test: Literal["permutation"] = "permutation"
    penalty: PositiveFloat | None = None
    grouped: float = Field(default=0, ge=0, le=1)
    permutations: int = Field(default=199, ge=19, le=100_000)

    @override
    def fit_table(self, table: Abundances, data: Data, context: Context) -> EffectsEstimate:
        terms = Candidates(data, self.formulas()[0])
        counts, design, tested = np.ascontiguousarray(table.values.T), terms.design, terms.tested
        null = fit_dirichlet(counts, terms.known)
        sizes = np.linalg.norm(_with_their_sum(null), axis=1).clip(0.1)
        zeroing = partial(zeroing_strengths, grouped=self.grouped)
        strength = self.penalty or terms.calibrate(
            _with_their_sum(null) / sizes[:, None], zeroing, self.permutations, self.fdr, context
        )
        start = np.insert(null.coef, np.ones_like(tested), 0, axis=1)
        fit = fit_sparse(
            Dirichlet(counts, design.values, start), tested, sizes, strength, self.grouped
        )
        if fit.coef[:, tested].any():  # effects raise the precision, and so the noise of the scores
            sizes = np.maximum(sizes, np.linalg.norm(_with_their_sum(fit), axis=1))
            fit = fit_sparse(fit, tested, sizes, strength, self.grouped)
        coef = (fit.coef - fit.shift)[:, tested]
        blocks = terms.blocks(coef, coef != 0, converged=fit.converged)
        return EffectsEstimate(
            named_rows(table, blocks),
            features=named_rows(table, [{"n": data.n_samples, **_zeros(fit)}]),
            details={"fit": pd.DataFrame([{"penalty": strength, **_summary(fit)}])},
            scales={"count": "shrunken log fold change"},
        )


_CHEN = "Chen and Li (2013), Ann Appl Stat 7:418."
preset(
    "dm",
    DirichletMultinomial(),
    "Dirichlet-multinomial regression: tests the whole community, and each taxon in it.",
    _CHEN,
)
preset(
    "sparse-dm",
    SparseDirichletMultinomial(),
    "Selects among many terms, and the taxa that each moves, in a Dirichlet-multinomial model.",
    f"{_CHEN} Giacobino et al. (2017), Electron J Stat 11:4701.",
)
