"""What is predicted, and how its samples are dealt into folds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.relabel import Relabelling
from syntrophy._resample.subsets import Units

_RANGES = 4  # of a number, which the folds share evenly


@dataclass(frozen=True, eq=False)
class Target:
    """An outcome, with the samples that depend on each other.

    Attributes
    ----------
    values
        A column of numbers, the indicator of the second of two classes, or one for each of more.
    codes
        Each sample's class, or None for a number.
    units
        Samples with the same code are never parted.
    """

    values: Matrix
    codes: Indices | None
    units: Indices
    strata: Indices

    def take(self, rows: Indices | Mask) -> Self:
        """Return the outcome of these samples."""
        units = np.unique(self.units[rows], return_inverse=True)[1]
        codes = None if self.codes is None else self.codes[rows]
        return type(self)(self.values[rows], codes, units, self.strata[rows])

    @property
    def n_classes(self) -> int:
        """The number of classes, which is 0 for a number."""
        return 0 if self.codes is None else max(self.values.shape[1], 2)

    def balance(self) -> Vector:
        """Return sample weights, of mean 1, that give every class the same total."""
        if self.codes is None:
            return np.ones(len(self.values))
        weights = 1 / np.bincount(self.codes)[self.codes]
        return weights / weights.mean()

    def folds(self, count: int, rng: np.random.Generator) -> Indices:
        """Return each sample's fold: whole units, with classes and strata in proportion."""
        if self.codes is None:
            means = np.bincount(self.units, self.values[:, 0]) / np.bincount(self.units)
            kind = np.searchsorted(np.quantile(means, np.arange(1, _RANGES) / _RANGES), means)
        else:  # a unit of several classes counts in the rarest
            rarity = np.bincount(self.codes).argsort(kind="stable").argsort()[self.codes]
            kind = np.full(self.units.max() + 1, self.n_classes)
            np.minimum.at(kind, self.units, rarity)
        cells = kind[self.units] * (self.strata.max() + 1) + self.strata
        units = Units(len(cells), self.units, cells)
        return units.folds(min(count, units.count), rng)

    def relabelling(self, folds: Indices | None = None) -> tuple[Relabelling, Indices]:
        """Return the scheme that permutes outcomes, and a sample that has each of its labels.

        Given folds, outcomes stay in their own: the folds were dealt with an eye to them.
        """
        labels = self.values[:, 0] if self.codes is None else self.codes
        _, holder, labels = np.unique(labels, return_index=True, return_inverse=True)
        cells = self.strata if folds is None else folds * (self.strata.max() + 1) + self.strata
        return Relabelling.of(labels, self.units, cells), holder

    def as_of(self, rows: Indices) -> Self:
        """Return the target in which each sample has the outcome of the one in ``rows``."""
        codes = None if self.codes is None else self.codes[rows]
        return replace(self, values=self.values[rows], codes=codes)
