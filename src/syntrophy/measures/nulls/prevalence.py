"""A power law for the prevalences of a community, and the study size that follows from it."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from syntrophy._arrays import Vector
from syntrophy.measures.testability import CLASSES, Test, reach

MAX_SAMPLES = 1_000_000
_GRID = 1_000


@dataclass(frozen=True)
class PowerLaw:
    """Prevalences between ``smallest`` and 1, with density proportional to x ** ``exponent``.

    Real communities have exponents from -2 to -1 (Cougoul et al. 2019); 0 is uniform.
    """

    exponent: float
    smallest: float

    @classmethod
    def fit(cls, prevalences: Vector, smallest: float) -> Self:
        """Return the most likely law of prevalences that are at least ``smallest``."""
        from scipy.optimize import minimize_scalar

        mean_log, span = np.log(prevalences).mean(), np.log(smallest)

        def loss(exponent: float) -> float:
            return np.log(special.exprel((exponent + 1) * span)) - exponent * mean_log

        return cls(float(minimize_scalar(loss, bounds=(-20, 20), method="bounded").x), smallest)

    def quantile(self, level: Vector) -> Vector:
        """Return the prevalences at these levels of the law; uniform levels give random draws."""
        power = self.exponent + 1
        scaled = (1 - level) * special.boxcox(self.smallest, power)
        return np.asarray(special.inv_boxcox(scaled, power), float)

    def typical(self) -> Vector:
        """Return evenly spaced quantiles, which stand for the law in sums over pairs."""
        return self.quantile((np.arange(_GRID) + 0.5) / _GRID)


def expected_shares(
    prevalences: Vector, n: int, test: Test = "abundance", alpha: float = 0.05
) -> Vector:
    """Return the share of pairs in each of ``CLASSES``, if n samples had these prevalences."""
    if len(prevalences) > _GRID:
        levels = (np.arange(_GRID) + 0.5) / _GRID
        prevalences = np.quantile(prevalences, levels, method="inverted_cdf")
    distinct, times = np.unique(prevalences, return_counts=True)
    pairs = np.outer(times, times) - np.diag(times)
    classes = reach(n * distinct[:, None], n * distinct, n, test, alpha).classes
    return np.bincount(classes.ravel(), pairs.ravel(), len(CLASSES)) / pairs.sum()


def samples_needed(
    prevalences: Vector, share: float, test: Test = "abundance", alpha: float = 0.05
) -> int | None:
    """Return the fewest samples at which this share of the pairs would be fully testable.

    None if ``MAX_SAMPLES`` would not do. Taxa that more samples would reveal are not counted.
    """

    def enough(n: int) -> bool:
        return bool(expected_shares(prevalences, n, test, alpha)[0] >= share)

    sizes = range(3, MAX_SAMPLES + 1)
    place = bisect_left(sizes, True, key=enough)
    return sizes[place] if place < len(sizes) else None
