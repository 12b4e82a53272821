"""Regressions in which the predictors act on the responses through a few factors."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.regression.multitask import SparseLowRank, TwoWayLowRank
from syntrophy._solvers.regression.ridge import Spectrum, low_rank_errors
from syntrophy.core.graph import Columns, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.networks.regression.sides import Sides
from syntrophy.networks.regression.together import Maker, Search, Together, search, solved

_MOST_RANK = 30
_RIDGES = np.geomspace(1e-3, 30, 10)
_RANKS = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 30)


class ReducedRank(Together):
    """Fit the ridge regression whose matrix of coefficients has a low rank.

    Every coefficient differs from zero, so edges are those that stand out from their error.

    Parameters
    ----------
    rank
        The number of factors. By default it is chosen by cross-validation, up to 30.
    std_errors
        An edge must be this many approximate standard errors from zero. By default sqrt(2 log m)
        for m pairs, which chance seldom reaches.
    """

    citation = (
        "Izenman (1975), J Multivar Anal 5:248. Mukherjee and Zhu (2011), Stat Anal Data Min 4:612."
    )

    rank: Annotated[int, Field(ge=1)] | None = None
    std_errors: NonNegativeFloat | None = None

    @override
    def fit(self, sides: Sides, x: Matrix, y: Matrix, context: Context) -> NetworkEstimate:
        ridge, rank = self.penalty, self.rank
        if ridge is None or rank is None:
            ridges, most = _RIDGES if ridge is None else [ridge], rank or _MOST_RANK
            gains = np.zeros((len(ridges), most + 1))
            for split in self.splits(sides.data, x, y, context):
                spectrum = Spectrum(split.x)
                for gain, strength in zip(gains, ridges, strict=True):
                    a, v = spectrum.factors(split.y, strength, most)
                    scores = split.x_out @ a
                    gain[1 : 1 + a.shape[1]] += (scores * (2 * split.y_out @ v - scores)).sum(
                        axis=0
                    )
            gains = gains.cumsum(axis=1)
            rank = rank or int(gains.max(axis=0).argmax())
            ridge = float(ridges[int(gains[:, rank].argmax())])
            note(f"The fit has rank {rank} and penalty {ridge:.3g}, after cross-validation.")
        spectrum = Spectrum(x)
        a, v = spectrum.factors(y, ridge, rank)
        return self._network(sides, x, y, a, v, spectrum.ridge(y[:, :0], ridge)[1][:, 0], {})

    def _network(
        self,
        sides: Sides,
        x: Matrix,
        y: Matrix,
        a: Matrix,
        v: Matrix,
        unit_error: Matrix,
        details: dict[str, Columns],
    ) -> NetworkEstimate:
        coef, cut = a @ v.T, self.std_errors
        if cut is None:
            cut = np.sqrt(2 * np.log(coef.size))
        error = low_rank_errors(x, y, a, v, unit_error) if a.size else coef
        return sides.network(coef, np.abs(coef) > cut * error, details)


class SparseReducedRank(ReducedRank):
    """Fit a matrix of coefficients of low rank, with a penalty that drops whole predictors.

    Parameters
    ----------
    column_penalty
        A penalty that drops whole responses too, as a multiple of that on predictors; try 0.5.
        The fit is then the mode of a model after Goh, Dey and Chen (2017).
    """

    citation = "Chen and Huang (2012), J Am Stat Assoc 107:1533."

    column_penalty: NonNegativeFloat = 0.0

    def _maker(self, rank: int) -> Maker:
        def make(x: Matrix, y: Matrix) -> SparseLowRank:
            start = Spectrum(x).factors(y, x.shape[1] / len(x), rank)[1]
            if self.column_penalty:
                return TwoWayLowRank(x, y, start, self.column_penalty)
            return SparseLowRank(x, y, start)

        return make

    @override
    def fit(self, sides: Sides, x: Matrix, y: Matrix, context: Context) -> NetworkEstimate:
        most, details = min(*x.shape, y.shape[1]), {}
        ranks = [min(self.rank, most)] if self.rank else [r for r in _RANKS if r <= most]
        rank, strength = ranks[0], self.penalty
        if strength is None or len(ranks) > 1:
            splits = self.splits(sides.data, x, y, context)
            best: Search | None = None
            for trial in ranks:
                make = self._maker(trial)
                if self.penalty is None:
                    found = search(make, make(x, y).largest(), splits, context.workers)
                else:
                    errors = [s.error(solved(make(s.x, s.y), self.penalty)) for s in splits]
                    found = Search([self.penalty], [sum(errors) / y.size], np.empty((0, 0)))
                if best is not None and min(found.errors) >= min(best.errors):
                    break
                best, rank, strength, details = found, trial, found.best, found.table()
            note(f"The fit has rank {rank} and penalty {strength:.3g}, after cross-validation.")
        model = self._maker(rank)(x, y)
        assert strength is not None
        assert isinstance(model, SparseLowRank)
        coef, v = solved(model, strength), model.loadings
        if self.column_penalty:
            v = np.linalg.svd(coef, full_matrices=False)[2][:rank].T
            v[~coef.any(axis=0)] = 0
        a = coef @ v
        # Near the solution, the penalty acts as a ridge of strength / length on each row in use.
        rows, unit_error = np.flatnonzero(a.any(axis=1)), np.zeros(len(a))
        if len(rows):
            scale = np.sqrt(np.linalg.norm(a[rows], axis=1) / strength)
            unit_error[rows] = Spectrum(x[:, rows] * scale).ridge(y[:, :0], 1.0)[1][:, 0] * scale
        return self._network(sides, x, y, a, v, unit_error, details)


preset("reduced-rank", ReducedRank(), "Predictors that act on the responses through a few factors.")
preset(
    "sparse-reduced-rank",
    SparseReducedRank(),
    "A few predictors that act on the responses through a few factors.",
)
