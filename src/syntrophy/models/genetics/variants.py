"""The variants of a scan, a batch at a time: checked, coded and centred."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy.io.side.genotypes import Genotypes

_BATCH_CELLS = 2**18
_GENOME_WIDE = 1000, 5  # variants, and chromosomes


class Batch(NamedTuple):
    """The variants that can be tested, by people. A missing call has the mean.

    ``shares`` are the part of each person's chromosomes that carry the allele.
    """

    places: Indices
    values: Matrix
    shares: Matrix


class Coding(NamedTuple):
    """What a heterozygous female and a male carrier count on X, where a homozygous female is 2."""

    heterozygote: float
    male: float

    def of(self, shares: Matrix, males: Mask) -> Matrix:
        """Code the shares of chromosomes that carry the allele."""
        female = np.interp(shares, [0, 0.5, 1], [0, self.heterozygote, 2])
        return np.where(males, self.male * shares, female)


@dataclass(frozen=True, eq=False)
class Variants:
    """The autosomal variants of some people or, given who is male, those on the X chromosome."""

    genotypes: Genotypes
    people: Indices
    min_carriers: int
    max_missing: float = 0.1
    males: Mask | None = None
    coding: Coding = Coding(1, 2)  # noqa: RUF009
    by_sex: bool = True

    @cached_property
    def _runs(self) -> tuple[Indices, Indices]:
        """Where each run starts in the file, and among the variants of this kind."""
        runs = [run for _, run in self.genotypes.runs(x=self.males is not None)]
        return np.array([run.start for run in runs], int), np.cumsum([0, *map(len, runs)])

    def __len__(self) -> int:
        return int(self._runs[1][-1])

    @property
    def batch(self) -> int:
        """How many to read at once."""
        return int(np.clip(_BATCH_CELLS // len(self.people), 64, 1024))

    @property
    def span_the_genome(self) -> bool:
        """Whether they are enough to tell ancestry, and most can be taken to have no effect."""
        names = {name for name, _ in self.genotypes.runs(x=False)}
        wide = names == {""} or len(names) >= _GENOME_WIDE[1]
        return self.males is None and wide and len(self) >= _GENOME_WIDE[0]

    @property
    def steps(self) -> Matrix:
        """What the mother's allele, and the father's, adds to each person's genotype."""
        if self.males is None:
            return np.ones((2, len(self.people)))
        return np.array([np.where(self.males, self.coding.male, 1.0), 1.0 * ~self.males])

    def places(self, numbers: Indices) -> Indices:
        """Return where the variants with these numbers stand in the file."""
        starts, before = self._runs
        run = np.searchsorted(before, numbers, side="right") - 1
        return starts[run] + numbers - before[run]

    def spread(self, most: int) -> Indices:
        """Return the places of evenly spaced variants."""
        return self.places(np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(int))

    @cached_property
    def _ploidy(self) -> Vector:
        """What each person's dosage is when all their chromosomes carry the allele."""
        ploidy = np.full(len(self.people), 2.0)
        if self.males is not None and self.genotypes.halves_males:
            ploidy[self.males] = 1 + any(
                (self.genotypes.read(places, self.people[self.males]) > 1).any()
                for places in np.array_split(self.spread(len(self)), len(self) // self.batch + 1)
            )
        return ploidy

    def read(self, places: Indices) -> Batch:
        """Return those of the variants that have enough calls, and carriers of either allele."""
        shares = self.genotypes.read(places, self.people) / self._ploidy
        if self.males is not None:  # a male cannot be heterozygous
            shares[(shares == 0.5) & self.males] = np.nan
        missing = np.isnan(shares)
        carriers = np.minimum((shares >= 0.25).sum(axis=1), (shares <= 0.75).sum(axis=1))
        good = (carriers >= self.min_carriers) & (missing.mean(axis=1) <= self.max_missing)
        shares, missing = shares[good], missing[good]
        values = 2 * shares if self.males is None else self.coding.of(shares, self.males)
        split = self.males is not None and self.by_sex
        for own in [self.males, ~self.males] if self.males is not None and split else [np.True_]:
            values -= own * _means(values, own & ~missing)
        if missing.any():
            values[missing], shares = 0, np.where(missing, _means(shares, ~missing), shares)
        varies = np.einsum("vi,vi->v", values, values) > 1e-6
        return Batch(places[good][varies], values[varies], shares[varies])


def _means(values: Matrix, used: Mask) -> Matrix:
    count = np.maximum(used.sum(axis=1, keepdims=True), 1)
    return np.where(used, values, 0).sum(axis=1, keepdims=True) / count
