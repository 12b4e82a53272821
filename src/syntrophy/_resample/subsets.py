"""Subsamples and folds that keep each subject whole and each stratum in proportion."""

import numpy as np

from syntrophy._arrays import Indices


class Units:
    """The independent units of some samples: their subjects, or else the samples themselves."""

    def __init__(self, n_samples: int, subjects: Indices | None, strata: Indices | None) -> None:
        first = self._unit = np.arange(n_samples)
        if subjects is not None:
            _, first, self._unit = np.unique(subjects, return_index=True, return_inverse=True)
        # A subject seen in several strata counts in that of its first sample.
        self._strata = None if strata is None else strata[first]
        self.count = len(first)

    def subsample(self, size: int, rng: np.random.Generator) -> Indices:
        """Return the rows of ``size`` units, drawn without replacement."""
        if self._strata is None:
            picked = rng.permutation(self.count)[:size]
        else:
            evenly = (np.arange(size) * self.count + rng.integers(self.count)) // size
            picked = self._shuffled(rng)[evenly]
        taken = np.zeros(self.count, bool)
        taken[picked] = True
        return np.flatnonzero(taken[self._unit])

    def folds(self, n_folds: int, rng: np.random.Generator) -> Indices:
        """Return each row's fold."""
        fold = np.empty(self.count, np.int64)
        fold[self._shuffled(rng)] = np.arange(self.count) % n_folds
        return fold[self._unit]

    def _shuffled(self, rng: np.random.Generator) -> Indices:
        order = rng.permutation(self.count)
        if self._strata is None:
            return order
        return order[np.argsort(self._strata[order], kind="stable")]
