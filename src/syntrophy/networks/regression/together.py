"""Regressions of all responses at once, which borrow strength from one another."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.engine import in_parallel
from syntrophy._solvers.regression.multitask import Fused, Multitask, SparseRows
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.graph import Columns, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.networks.graphical.tuning import Penalty, path_table
from syntrophy.networks.regression.base import Screened, WithPriors, no_edges
from syntrophy.networks.regression.sides import Frame, Sides, standardised
from syntrophy.networks.regression.strength import folds_of
from syntrophy.prepare.adjust import residuals

ROUGH = 1e-3
_STEP, _MOST_STEPS, _PATIENCE = 0.85, 30, 2
_MOST_FUSED = 5000

Maker = Callable[[Matrix, Matrix], Multitask]


class Split(NamedTuple):
    """The samples of one fold, and the others, each centred on the others' means."""

    x: Matrix
    y: Matrix
    x_out: Matrix
    y_out: Matrix

    def error(self, coef: Matrix) -> float:
        """Return the sum of the squared errors in the fold."""
        rows = np.flatnonzero(coef.any(axis=1))
        return float(np.square(self.y_out - self.x_out[:, rows] @ coef[rows]).sum())


class Search(NamedTuple):
    """The mean squared error in the folds at each strength, and the share that use each cell."""

    strengths: list[float]
    errors: list[float]
    votes: Matrix

    @property
    def best(self) -> float:
        """The strength with the least error."""
        return self.strengths[int(np.argmin(self.errors))]

    def table(self) -> dict[str, Columns]:
        """Return the details for the result."""
        return path_table(self.best, penalty=self.strengths, error=self.errors)


class Together(Screened):
    """A regression of all responses at once. A missing response counts as its fitted value.

    Parameters
    ----------
    penalty
        The strength. By default it is chosen by cross-validation.
    folds
        The number of parts that the samples, or subjects, are dealt into.
    """

    needs_two_sides = True

    penalty: Penalty | None = None
    folds: int = Field(default=5, ge=3)

    @abstractmethod
    def fit(self, sides: Sides, x: Matrix, y: Matrix, context: Context) -> NetworkEstimate:
        """Fit adjusted predictors and responses, each with mean square 1."""

    @override
    def regress(self, sides: Sides, context: Context) -> NetworkEstimate:
        if not len((sides := self.screened(sides)).responses):
            return no_edges(sides)
        x, y = (
            standardised(residuals(sides.data, v).values, np.nan_to_num(v))[0]
            for v in (sides.x, sides.y)
        )
        return self.fit(sides, x, y, context)

    def splits(self, data: Data, x: Matrix, y: Matrix, context: Context) -> list[Split]:
        """Deal the samples into folds."""
        fold, splits = folds_of(Frame(np.arange(len(x))), data, self.folds, context), []
        for number in np.unique(fold):
            kept = fold != number
            a, b = x - x[kept].mean(axis=0), y - y[kept].mean(axis=0)
            splits.append(Split(a[kept], b[kept], a[~kept], b[~kept]))
        return splits


def search(make: Maker, top: float, splits: Sequence[Split], workers: int) -> Search:
    """Lower the strength from ``top`` in all folds together, until their error has risen."""
    models = [make(split.x, split.y) for split in splits]
    n_cells = sum(split.y_out.size for split in splits)
    strengths: list[float] = []
    errors: list[float] = []
    votes, rises = np.zeros(models[0].coef.shape), 0

    def error(number: int) -> float:
        return splits[number].error(models[number].solve(strengths[-1], ROUGH))

    while len(strengths) < _MOST_STEPS and rises < _PATIENCE:
        strengths.append(max(top, 1e-9) * _STEP ** len(strengths))
        errors.append(sum(in_parallel(error, range(len(splits)), workers=workers)) / n_cells)
        rises = 0 if errors[-1] <= min(errors) else rises + 1
        if not rises:
            votes = np.mean([model.coef != 0 for model in models], axis=0)
    return Search(strengths, errors, votes)


def solved(model: Multitask, strength: float) -> Matrix:
    """Return the precise solution, reached by the warm starts that the folds had."""
    top = model.largest()
    while (top := top * _STEP) > strength:
        model.solve(top, ROUGH)
    model.solve(strength, 1e-6)
    if not model.converged:
        note(f"The fit did not converge at penalty {strength:.3g}. Raise it.")
    return model.coef


class Voted(Together):
    """A sparse regression of all responses at once, whose edges must recur in the folds.

    Parameters
    ----------
    min_stability
        With cross-validation, an edge must also be chosen in at least this share of the folds.
    at
        An edge's estimate, the coefficient with both sides at unit variance, must reach this size.
    """

    min_stability: float = Field(default=0.8, ge=0, le=1)
    at: NonNegativeFloat = 0.1

    @abstractmethod
    def makers(self, sides: Sides, y: Matrix) -> dict[str, Maker]:
        """Return the variants to choose among, each under the note that tells of its choice."""

    @override
    def fit(self, sides: Sides, x: Matrix, y: Matrix, context: Context) -> NetworkEstimate:
        makers = self.makers(sides, y)
        if self.penalty is not None:
            coef = solved(next(iter(makers.values()))(x, y), self.penalty)
            return sides.network(coef, (coef != 0) & (np.abs(coef) >= self.at))
        splits = self.splits(sides.data, x, y, context)
        searches = {
            text: search(make, make(x, y).largest(), splits, context.workers)
            for text, make in makers.items()
        }
        text, found = min(searches.items(), key=lambda item: min(item[1].errors))
        note(text)
        coef = solved(makers[text](x, y), found.best)
        kept = (coef != 0) & (np.abs(coef) >= self.at) & (found.votes >= self.min_stability - 1e-9)
        return sides.network(coef, kept, found.table(), stability=found.votes)


class Remmap(Voted, WithPriors):
    """Find master predictors, with a lasso plus a penalty on each predictor's whole row (remMap).

    Of the ``penalty_weights`` only 0 is allowed, which marks a known edge.

    Parameters
    ----------
    row_penalty
        The row penalty over the lasso's, in units of the root of the number of responses. By
        default the best of 0.05, 0.15 and 0.4 in cross-validation, and without that 0.15.
    """

    citation = "Peng et al. (2010), Ann Appl Stat 4:53."

    row_penalty: NonNegativeFloat | None = None

    @override
    def check(self, data: Data) -> None:
        if self.forced_zeros or any(weight for *_, weight in self.penalty_weights):
            raise InputError(
                "The method 'remmap' takes known edges, as penalty_weights of 0, but no other "
                "weights or forced zeros. Use 'lasso' for those."
            )
        super().check(data)

    @override
    def makers(self, sides: Sides, y: Matrix) -> dict[str, Maker]:
        known, root = self.weights(sides) == 0, np.sqrt(y.shape[1])

        def maker(weight: float) -> Maker:
            return lambda x, y: SparseRows(x, y, weight * root, known)

        weights = (0.15, 0.05, 0.4) if self.row_penalty is None else (self.row_penalty,)
        return {f"The weight of the row penalty was {w:g}.": maker(w) for w in weights}


class Gflasso(Voted):
    """Pull together the coefficients of correlated responses (graph-guided fused lasso).

    Parameters
    ----------
    linked_at
        Responses are linked if their correlation reaches this size, and weighted by it.
    fusion
        The penalty on the differences along those links, over the lasso's.
    """

    citation = "Kim, Sohn and Xing (2009), Bioinformatics 25:i204."

    linked_at: float = Field(default=0.7, gt=0, le=1)
    fusion: NonNegativeFloat = 0.5

    def _linked(self, y: Matrix) -> tuple[Indices, Indices, Vector]:
        """Return the linked pairs of responses, and their correlations."""
        if y.shape[1] > _MOST_FUSED:
            raise InputError(
                f"The method 'gflasso' takes at most {_MOST_FUSED:,} responses, not "
                f"{y.shape[1]:,}. Keep fewer with filter.top."
            )
        corr = y.T @ y / len(y)
        one, other = np.nonzero(np.triu(np.abs(corr) >= self.linked_at, 1))
        return one, other, corr[one, other]

    @override
    def makers(self, sides: Sides, y: Matrix) -> dict[str, Maker]:
        one, other, corr = self._linked(y)
        text = (
            f"The responses have {counted(len(one), 'correlation')} of {self.linked_at:g} or more."
        )
        return {text: lambda x, y: Fused(x, y, one, other, self.fusion * corr)}


preset("remmap", Remmap(), "remMap: a joint lasso that favours predictors of many responses.")
preset("gflasso", Gflasso(), "A joint lasso that gives correlated responses similar predictors.")
