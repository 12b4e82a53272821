"""Half-samples that obey a design."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from syntrophy._arrays import Indices


@dataclass(frozen=True, eq=False)
class Halves:
    """Draws half of the subjects of each stratum, whole and without replacement.

    A smooth statistic varies over such halves as much as it does over whole new studies: half the
    data doubles its variance, and drawing from a finite set halves it again (Shao and Wu 1989).
    """

    unit: Indices
    stratum: Indices

    @classmethod
    def of(cls, n_samples: int, subjects: Indices | None, strata: Indices | None) -> Self:
        """Read a design. A subject seen in several strata belongs to that of its first sample."""
        codes = np.arange(n_samples) if subjects is None else subjects
        _, first, unit = np.unique(codes, return_index=True, return_inverse=True)
        return cls(unit, np.zeros_like(first) if strata is None else strata[first])

    @property
    def n_units(self) -> int:
        """The number of independent units: subjects, or else samples."""
        return len(self.stratum)

    def draw(self, rng: np.random.Generator) -> Indices:
        """Return the rows of one half: every second unit, in a random order that keeps strata."""
        place = rng.permutation(self.stratum.max() + 1)[self.stratum]
        order = np.lexsort((rng.random(self.n_units), place))
        return np.flatnonzero(np.isin(self.unit, order[rng.integers(2) :: 2]))
