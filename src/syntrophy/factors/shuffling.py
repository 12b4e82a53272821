"""The permutation test of whether tables share anything, with whole subjects permuted."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from syntrophy._arrays import Indices, Matrix
from syntrophy._resample.engine import replicates
from syntrophy._resample.subsets import Units
from syntrophy._solvers.pairs.dependence import between_units, permuted_products, projected_off
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.factors.preparation import Tables
from syntrophy.prepare.adjust import centred_basis

# A permutation costs the square of the samples, and this many leave little power to gain.
_MOST_SAMPLES = 1000
# Once this many permutations have done as well, more would not help (Besag and Clifford 1991).
_ENOUGH = 20
_BATCH = 50


class Shuffler:
    """Tests whether the samples that are alike in one table are alike in the others.

    The statistic is the sum over pairs of tables of their RV coefficient, taken between samples of
    different subjects. A subject takes the samples of another of its stratum, in their order from
    a random start, and over again if it has more than the other.
    """

    def __init__(self, tables: Tables, context: Context) -> None:
        self._context = context
        rows = np.arange(tables.n_samples)
        unit = rows if tables.repeats is None else tables.repeats.codes
        if len(rows) > _MOST_SAMPLES:
            units = Units(len(rows), unit, tables.strata)
            size = max(units.count * _MOST_SAMPLES // len(rows), min(units.count, 8))
            rows = units.subsample(size, context.rng("tested samples"))
            note(f"The permutation test used {len(rows):,} samples, drawn at random.")
        times = rows if tables.times is None else tables.times[rows]
        self._rows = rows = rows[np.lexsort((times, unit[rows]))]
        _, self._starts, self._unit, self._sizes = np.unique(
            unit[rows], return_index=True, return_inverse=True, return_counts=True
        )
        strata = np.zeros_like(rows) if tables.strata is None else tables.strata[rows]
        self._strata = strata[self._starts]
        self._kernels = [(part := table[rows]) @ part.T for table in tables.values]

    def p_value(
        self, regressors: Matrix, permutations: int, pairs: Sequence[tuple[int, int]] = ()
    ) -> float:
        """Test what these pairs of tables, or all, share beyond the regressors."""
        pairs = pairs or list(combinations(range(len(self._kernels)), 2))
        n = len(self._rows)
        basis = np.column_stack([np.full(n, n**-0.5), centred_basis(regressors[self._rows])])
        same = self._unit[:, None] == self._unit
        kernels = {}
        for b in sorted({b for pair in pairs for b in pair}):
            kernel = between_units(self._kernels[b], basis, same)
            size = np.linalg.norm(kernel)
            empty = size <= 1e-7 * np.linalg.norm(self._kernels[b])
            kernels[b] = kernel / (np.inf if empty else size)
        observed = sum(np.vdot(kernels[a], kernels[b]) for a, b in pairs) / 2
        if observed == 0:
            return 1.0
        # A permuted kernel loses its part along the regressors, which the observed one has not.
        trials = self._orders(4, self._context.rng("lost share"))
        last = kernels[pairs[-1][1]]
        kept = [np.linalg.norm(projected_off(last[order][:, order], basis)) for order in trials]
        observed *= min(np.mean(kept), 1) * (1 - 1e-9)

        def batch(_: int, rng: np.random.Generator) -> Matrix:
            orders = {b: self._orders(_BATCH, rng) for b in list(kernels)[1:]}
            orders[next(iter(kernels))] = np.tile(np.arange(n), (_BATCH, 1))
            sums = [
                permuted_products(kernels[a], kernels[b], orders[a], orders[b]) for a, b in pairs
            ]
            return np.sum(sums, axis=0)

        seed, workers = self._context.seed_for("shared"), self._context.workers
        done = as_large = 0
        for sums in replicates(
            batch, range(-(-permutations // _BATCH)), seed=seed, workers=workers
        ):
            sums = sums[: permutations - done]
            hits = np.flatnonzero(sums >= observed)
            if as_large + len(hits) >= _ENOUGH:
                return _ENOUGH / (done + hits[_ENOUGH - as_large - 1] + 1)
            done, as_large = done + len(sums), as_large + len(hits)
        return (as_large + 1) / (permutations + 1)

    def _orders(self, count: int, rng: np.random.Generator) -> Indices:
        n_units = len(self._sizes)
        donor = np.empty((count, n_units), dtype=np.int64)
        shuffled = np.argsort(self._strata + rng.random((count, n_units)), axis=1)
        donor[:, np.argsort(self._strata, kind="stable")] = shuffled
        if n_units == len(self._unit):
            return donor
        start = rng.integers(self._sizes[donor])[:, self._unit]
        donor = donor[:, self._unit]
        visit = np.arange(len(self._unit)) - self._starts[self._unit]
        return np.ascontiguousarray(self._starts[donor] + (start + visit) % self._sizes[donor])
