"""The ways to give samples other group labels that a study's design allows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Self

import numpy as np

from syntrophy._arrays import Indices, Vector


@dataclass(frozen=True, eq=False)
class Relabelling:
    """Units, each a sample or a whole subject, that swap labels within their cell.

    Attributes
    ----------
    unit
        Each sample's unit. Units are numbered in the order of their cells.
    label, cell
        Each unit's observed group, and its cell.
    """

    unit: Indices
    label: Indices
    cell: Indices

    @classmethod
    def of(cls, groups: Indices, subjects: Indices | None, strata: Indices | None) -> Self:
        """Move a subject of one group as a whole, and shuffle within one of several groups."""
        samples = np.arange(len(groups))
        subjects = samples if subjects is None else _codes(subjects)
        strata = np.zeros_like(samples) if strata is None else strata
        first = np.unique(subjects, return_index=True)[1]
        mixed = np.isin(subjects, subjects[groups != groups[first][subjects]])
        # A whole subject swaps only with those that were sampled in the same strata.
        visited = np.zeros((len(first), strata.max() + 1), dtype=bool)
        visited[subjects, strata] = True
        kind = _codes(*np.packbits(visited, axis=1).T)[subjects]
        cell = _codes(np.where(mixed, subjects, -1), np.where(mixed, strata, kind))
        unit = _codes(cell, subjects, np.where(mixed, samples, -1))
        member = np.unique(unit, return_index=True)[1]
        return cls(unit, groups[member], cell[member])

    @property
    def observed(self) -> Indices:
        """Each sample's own group."""
        return self.label[self.unit]

    @property
    def n_groups(self) -> int:
        """The number of groups."""
        return int(self.label.max()) + 1

    @cached_property
    def _composition(self) -> Indices:
        """The number of units in each cell (rows) and group."""
        table = np.zeros((self.cell[-1] + 1, self.n_groups), dtype=np.int64)
        np.add.at(table, (self.cell, self.label), 1)
        return table

    def count(self) -> int:
        """Return the number of distinct labellings, the observed one included."""
        return math.prod(
            math.factorial(sum(cell)) // math.prod(map(math.factorial, cell))
            for cell in self._composition.tolist()
        )

    def draw(self, rng: np.random.Generator) -> Indices:
        """Return each sample's group in a random labelling."""
        return self.label[np.argsort(self.cell + rng.random(len(self.cell)))][self.unit]

    def others(self) -> Iterator[Indices]:
        """Yield each sample's group in every labelling but the observed one."""
        for cells in product(*map(_arrangements, self._composition.tolist())):
            label = np.concatenate(cells)
            if not np.array_equal(label, self.label):
                yield label[self.unit]

    def weights(self) -> Vector:
        """Return sample weights that give the groups the same mix of cells.

        A difference between weighted groups is one that relabelling would not reproduce.
        """
        table = self._composition
        swaps = np.count_nonzero(table, axis=1) > 1
        share = np.where(swaps, table.sum(axis=1), 1e-6)
        return (share[self.cell] / table[self.cell, self.label])[self.unit]


def _codes(*keys: Indices) -> Indices:
    """Give the distinct combinations of keys numbers from 0, sorted by the first key."""
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()


def _arrangements(counts: list[int]) -> Iterator[Indices]:
    """Yield every sequence that holds each g ``counts[g]`` times."""
    size = sum(counts)
    if len(counts) == 1:
        yield np.zeros(size, dtype=np.int64)
        return
    for places in combinations(range(size), size - counts[0]):
        for rest in _arrangements(counts[1:]):
            labels = np.zeros(size, dtype=np.int64)
            labels[list(places)] = rest + 1
            yield labels
