"""Sparse CCA that allows for the correlations within each table."""

import numpy as np
from pydantic import Field, NonNegativeFloat
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.low_rank.alternating import regression_weights
from syntrophy._solvers.low_rank.cross_block import Weights, unit_rows
from syntrophy.core.data import Data
from syntrophy.core.method import Context, preset
from syntrophy.factors.base import MOST_DECOMPOSED, Found, require_tables, too_many_samples
from syntrophy.factors.linking import Linking, linked
from syntrophy.factors.preparation import Tables
from syntrophy.factors.stepwise import Recipe, Remainder, Stepper
from syntrophy.prepare.traits import Names

_LEVELS = np.geomspace(0.7, 0.12, 6)


class AlternatingCCA(Linking):
    """Find sparse weights by regressing each table's scores on the other tables in turn.

    Parameters
    ----------
    penalty
        Of the lasso: the correlation at which a feature enters. By default it is tuned.
    ridge
        Added to each feature's variance of 1. The larger, the more of a set of correlated
        features enter together.
    kernel_tables
        Tables whose weights rest on a few samples, not on a few features. None means the last.
    """

    tag = "alternating-cca"
    table_copies = 7

    penalty: float | None = Field(default=None, ge=0, lt=1)
    ridge: NonNegativeFloat = 0
    kernel_tables: Names | None = ()

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        require_tables(self.kernel_tables or (), data)
        if self.kernel_tables != () and data.n_samples > MOST_DECOMPOSED:
            raise too_many_samples(data.n_samples, MOST_DECOMPOSED)

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        named = tables.names[-1:] if self.kernel_tables is None else self.kernel_tables
        dual = [name in named for name in tables.names]

        def solve(remainder: Remainder, levels: Matrix) -> Weights:
            train = remainder.train
            given = [t @ t.T if on else t for t, on in zip(train, dual, strict=True)]
            rows, converged = regression_weights(given, levels, self.ridge, *remainder.precision)
            found = zip(rows, train, dual, strict=True)
            return Weights([unit_rows(r @ t) if on else r for r, t, on in found], converged)

        levels = np.outer(_LEVELS if self.penalty is None else self.penalty, np.ones(len(dual)))
        recipe = Recipe(solve, "scores", levels, "penalty", rotates=False)
        return linked(Stepper(tables, recipe, self, context).run(), tables)


preset(
    "sparse-cca-variance",
    AlternatingCCA(),
    "Sparse CCA that maximises a true correlation, and so leaves out redundant features.",
    "Suo et al. (2017), arXiv:1705.10865.",
)
preset(
    "sparse-cca-elastic-net",
    AlternatingCCA(ridge=1),
    "Sparse CCA by alternating elastic nets, which keep correlated features together.",
    "Waaijenborg, Verselewel de Witt Hamer and Zwinderman (2008), Stat Appl Genet Mol Biol 7:3.",
)
preset(
    "sparse-cca-kernel",
    AlternatingCCA(kernel_tables=None),
    "A few features of the first table against the likeness to a few samples in the last.",
    "After Hardoon and Shawe-Taylor (2011), Mach Learn 83:331.",
)
