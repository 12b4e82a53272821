"""One table of measurements: samples in rows, features in columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from syntrophy._arrays import Indices, Matrix, Vector

Scale = Literal["counts", "proportions", "continuous", "binary"]


def row_totals(values: Matrix | sparse.csr_array) -> Vector:
    """Return the sum of each row, skipping missing values."""
    totals = np.asarray(values.sum(axis=1, dtype=np.float64))
    if isinstance(values, np.ndarray) and np.isnan(totals).any():
        return values.sum(axis=1, dtype=np.float64, where=~np.isnan(values))
    return totals


@dataclass(frozen=True)
class Source:
    """A file that was read: its name without folders, and the SHA-256 of its bytes."""

    file: str
    sha256: str


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Samples by features, with what is known about both.

    Attributes
    ----------
    values
        float64, dense or sparse. Only a continuous table may hold NaN, for a missing value.
    samples
        Sample ids, as text.
    features
        One row per feature, indexed by its id as text. The columns hold its taxonomy.
    compositional
        Whether only ratios within a sample carry information, as with sequencing reads.
    depth
        Each sample's total as it was read, before any feature was dropped.
    """

    values: Matrix | sparse.csr_array
    samples: pd.Index
    features: pd.DataFrame
    scale: Scale
    compositional: bool
    depth: Vector

    @classmethod
    def of(
        cls,
        values: Matrix | sparse.csr_array,
        samples: pd.Index,
        features: pd.DataFrame,
        scale: Scale,
        compositional: bool | None = None,
    ) -> Self:
        """Make a table of unfiltered values. By default counts and shares are compositional."""
        if compositional is None:
            compositional = scale in ("counts", "proportions")
        return cls(values, samples, features, scale, compositional, row_totals(values))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of features."""
        return len(self.samples), len(self.features)

    @property
    def n_bytes(self) -> int:
        """The memory that the values take."""
        return self.values.nbytes if isinstance(self.values, np.ndarray) else 12 * self.values.nnz

    @property
    def holds_abundances(self) -> bool:
        """Whether the values are amounts, so that a zero means "not detected"."""
        return self.compositional or self.scale in ("counts", "proportions")

    @cached_property
    def occurrences(self) -> Indices:
        """For each feature, the number of samples where it is neither zero nor missing."""
        if isinstance(self.values, np.ndarray):
            return np.count_nonzero((self.values > 0) | (self.values < 0), axis=0)
        return np.bincount(self.values.indices[self.values.data != 0], minlength=self.shape[1])

    def dense(self, columns: Indices | None = None) -> Matrix:
        """Return the values, or some columns of them, as an array that must not be written to."""
        if isinstance(self.values, np.ndarray):
            return self.values if columns is None else self.values.take(columns, axis=1)
        return (self.values if columns is None else self.values[:, columns]).toarray()

    def take(self, rows: Indices) -> Self:
        """Return the table of the samples at these positions."""
        if np.array_equal(rows, np.arange(len(self.samples))):
            return self
        return replace(
            self, values=self.values[rows], samples=self.samples[rows], depth=self.depth[rows]
        )

    def to_frame(self) -> pd.DataFrame:
        """Return the values as a DataFrame with samples in rows."""
        return pd.DataFrame(self.dense(), self.samples, self.features.index, copy=True)

    def __repr__(self) -> str:
        return f"Table({self.shape[0]:,} samples x {self.shape[1]:,} features, {self.scale})"
