"""A family of permutation tests, counted as the relabellings arrive."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.checkpoint import State
from syntrophy.core.significance import benjamini_hochberg

# Statistics this close are tied: one graph gives sums that differ in their last digits.
_TIE = 1e-9
# The pooled null is a histogram, finest up to about _KNEE standard deviations.
_BINS, _KNEE = 2048, 6.0
# A variance from the pilot is drawn towards its stratum's, as if by this many more draws.
_PRIOR_DRAWS = 10


class Significance(NamedTuple):
    """The outcome of each test in a family."""

    statistic: Vector
    p_value: Vector
    q_value: Vector


class Yardstick(NamedTuple):
    """The centre and spread of each contrast when labels are shuffled."""

    centre: Matrix
    spread: Matrix


@dataclass(frozen=True, eq=False)
class Family:
    """Tests that share a false discovery rate. Values have a row per group, a column per test.

    Networks depend on how many samples they are fitted to, so with unequal groups a difference
    is not centred on zero. A pilot of further relabellings finds its centre and spread. Being
    independent of the counted ones, it leaves the tests exact.

    Attributes
    ----------
    name
        Starts the names of this family's arrays in the state of a run.
    strata
        If given, the studentised statistics of all tests in a stratum form one pooled null, which
        reaches far below 1 / (permutations + 1) and gives the q-values.
    own
        Whether p-values come from each test's own null, and not from the pooled one.
    distances
        Whether the values are one row that already measures how far apart the groups are.
    headline
        Whether the tests are few and read one by one, so that their null statistics are kept.
    """

    name: str
    strata: Indices | None = None
    own: bool = True
    distances: bool = False
    headline: bool = False

    def contrasts(self, values: Matrix) -> Matrix:
        """Return the difference of two groups, or how far each of more is from their mean."""
        if self.distances:
            return values
        return values[:1] - values[1:] if len(values) == 2 else values - values.mean(axis=0)

    def learn(self, state: State, values: Matrix) -> None:
        """Add one relabelling of the pilot."""
        contrasts = self.contrasts(values)
        defined = np.isfinite(contrasts)
        contrasts = np.where(defined, contrasts, 0.0)
        for part, term in (("n", defined), ("sum", contrasts), ("squares", contrasts**2)):
            self._add(state, part, term)

    def yardstick(self, state: State, centred: bool) -> Yardstick:
        """Return what the pilot has shown."""
        n = np.maximum(state[f"{self.name}.n"], 1)
        centre = state[f"{self.name}.sum"] / n * (centred and not self.distances)
        variance = np.maximum(state[f"{self.name}.squares"] / n - centre**2, 0)
        variance[variance < 1e-14 * (centre**2 + 1e-4)] = 0  # rounding error of a constant
        if self.strata is None:  # keep the statistic in the property's own units
            prior = variance.mean(axis=0) + 1e-100
            variance = (n * variance / prior + _PRIOR_DRAWS) / (n + _PRIOR_DRAWS)
            return Yardstick(centre, np.sqrt(variance / variance.mean(axis=0)))
        # Weighting each variance by itself ignores the pairs that a sparse method never selects.
        total, squares = (np.bincount(self.strata, (variance**k).sum(axis=0)) for k in (1, 2))
        prior = np.divide(squares, total, out=np.ones(len(total)), where=total > 0)[self.strata]
        return Yardstick(
            centre, np.sqrt((n * variance + _PRIOR_DRAWS * prior) / (n + _PRIOR_DRAWS))
        )

    def statistic(self, values: Matrix, yardstick: Yardstick) -> Vector:
        """Return how far each test's groups are apart; NaN where a value is undefined."""
        deviation = (self.contrasts(values) - yardstick.centre) / yardstick.spread
        if len(deviation) > 1:
            return np.sqrt((deviation**2).mean(axis=0))
        return deviation[0] if self.distances else np.abs(deviation[0])

    def count(self, state: State, statistic: Vector, observed: Vector) -> None:
        """Add one relabelling. It does not count for a test whose statistic it leaves undefined."""
        if self.own:
            self._add(state, "defined", ~np.isnan(statistic))
            self._add(state, "extreme", statistic >= observed * (1 - _TIE) - _TIE)
        if self.strata is not None:
            self._add(state, "pool", self._histogram(statistic))

    def significance(self, state: State, observed: Vector) -> Significance:
        """Return the p-values so far. The observed labels count as one of the relabellings."""
        undefined = np.where(np.isnan(observed), np.nan, 0)
        if self.own:
            extreme, defined = state[f"{self.name}.extreme"], state[f"{self.name}.defined"]
            own = (extreme + 1) / (defined + 1) + undefined
        if self.strata is None:
            return Significance(observed, own, benjamini_hochberg(own))
        pool = (state[f"{self.name}.pool"] + self._histogram(observed)).reshape(-1, _BINS + 1)
        at_least = np.cumsum(pool[:, ::-1], axis=1)[:, ::-1]
        tail = at_least / np.maximum(at_least[:, 1:2], 1)
        pooled = tail.ravel()[self._bins(observed)] + undefined
        q_values = benjamini_hochberg(pooled)
        if self.own:
            return Significance(observed, own, np.maximum(q_values, own))
        return Significance(observed, pooled, q_values)

    def _add(self, state: State, part: str, term: np.ndarray) -> None:
        key = f"{self.name}.{part}"
        if key in state:
            state[key] += term
        else:
            state[key] = term.astype(np.float64)

    def _histogram(self, statistic: Vector) -> Indices:
        return np.bincount(self._bins(statistic), minlength=self._layout[1])

    def _bins(self, statistic: Vector) -> Indices:
        """Return bins from 1, or 0 for NaN. Values in one bin count as tied, which errs safely."""
        place = np.fmax(_BINS - (_BINS - 1) * _KNEE / (statistic + _KNEE) + _TIE, 0)
        return place.astype(np.int64) + self._layout[0]

    @cached_property
    def _layout(self) -> tuple[Indices, int]:
        """Where each test's histogram starts, and the number of bins in all."""
        assert self.strata is not None
        return self.strata * (_BINS + 1), (self.strata.max(initial=0) + 1) * (_BINS + 1)
