"""What a method can say of a fit before it starts."""

from dataclasses import dataclass
from typing import NamedTuple

SPARE_BYTES = 1e9
"""What a fit may hold beyond its least needs, only to save time, unless memory is short."""

# Measured on one core of the machine in docs/speed.md.
_PRODUCT_SECONDS = 2.5e-11


@dataclass(frozen=True)
class Job:
    """The size of one fit. ``prevalence`` is the share of its cells that are not zero."""

    samples: int
    features: int
    prevalence: float = 1.0
    workers: int = 1
    spare_bytes: float = SPARE_BYTES

    @property
    def cells(self) -> int:
        """The number of values in the table."""
        return self.samples * self.features

    @property
    def pairs(self) -> float:
        """The number of pairs of features."""
        return self.features**2 / 2

    def bytes_of(self, tables: float = 0, matrices: float = 0) -> float:
        """Return the size of so many copies of the table and matrices of all pairs."""
        return 8 * (tables * self.cells + matrices * self.features**2)

    def seconds_of(self, products: float = 0, per_cell: float = 0, per_pair: float = 0) -> float:
        """Return the time of so many products X'X, and of nanoseconds for each cell and pair."""
        rest = per_cell * self.cells + per_pair * self.pairs
        return products * self.cells * self.features * _PRODUCT_SECONDS + rest * 1e-9


class Cost(NamedTuple):
    """The peak memory of a fit and, if the method has a model of them, its seconds on one core."""

    bytes: float
    seconds: float | None = None
