"""Ways to replace the zeros of a table, so that logs can be taken."""

from abc import abstractmethod
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.notes import note
from syntrophy.core.settings import Settings
from syntrophy.core.table import Table

# A value below a detection limit is best guessed at this share of it (Martín-Fernández 2003).
BELOW_LIMIT = 0.65


class Filled(NamedTuple):
    """A table in its own units, in which a zero stands for its sample's ``fill``.

    So a sparse table stays sparse, however many of its features serve only as a reference.
    """

    values: Matrix | sparse.csr_array
    fill: Vector

    @classmethod
    def of(cls, table: Table, fill: Vector, times: Vector, plus: Vector | None = None) -> "Filled":
        """Fill each sample's zeros, and scale and shift its other values."""
        plus = np.zeros(len(fill)) if plus is None else plus
        if isinstance(table.values, np.ndarray):
            changed = table.values * times[:, None] + plus[:, None]
            if plus is not fill:
                changed = np.where(table.values == 0, fill[:, None], changed)
            return cls(changed, fill)
        values = detected(table)
        per_row = np.diff(values.indptr)
        values.data = values.data * times.repeat(per_row) + plus.repeat(per_row)
        return cls(values, fill)

    def dense(self, columns: Indices) -> Matrix:
        """Return some columns, with the zeros replaced."""
        if isinstance(self.values, np.ndarray):
            return self.values.take(columns, axis=1)
        values = self.values[:, columns].toarray()
        return np.where(values == 0, self.fill[:, None], values)

    def totals(self) -> Vector:
        """Return each sample's sum over all features."""
        if isinstance(self.values, np.ndarray):
            return self.values.sum(axis=1)
        n_zeros = self.values.shape[1] - np.diff(self.values.indptr)
        return self.values.sum(axis=1) + n_zeros * self.fill

    def mean_logs(self) -> Vector:
        """Return each sample's mean log over all features."""
        if isinstance(self.values, np.ndarray):
            return np.log(self.values).mean(axis=1)
        logs = self.values.copy()
        logs.data = np.log(logs.data)
        n_zeros = logs.shape[1] - np.diff(logs.indptr)
        filled = n_zeros * np.log(np.where(n_zeros > 0, self.fill, 1))
        return (logs.sum(axis=1) + filled) / logs.shape[1]


def detected(table: Table) -> sparse.csr_array:
    """Return a copy of the table's values that stores no zero."""
    if isinstance(table.values, np.ndarray):  # several times faster than SciPy's conversion
        cells, (n_samples, n_features) = np.flatnonzero(table.values != 0), table.shape
        starts = np.searchsorted(cells, np.arange(n_samples + 1) * n_features)
        return sparse.csr_array((table.values.take(cells), cells % n_features, starts), table.shape)
    values = sparse.csr_array(table.values, copy=True)
    values.eliminate_zeros()
    return values


def features_present(table: Table) -> Indices:
    """Return the number of non-zero values in each sample."""
    if isinstance(table.values, np.ndarray):
        return np.count_nonzero(table.values, axis=1)
    return np.diff(detected(table).indptr)


def one_read(table: Table) -> Vector:
    """Return the value of one read in each sample.

    Without counts it is the sample's smallest value, or 0 if the sample has no zero to fill.
    """
    if table.scale == "counts":
        return np.ones(table.shape[0])
    values = detected(table)
    per_row = np.diff(values.indptr)
    smallest = np.full(table.shape[0], values.data.min())
    smallest[per_row > 0] = np.minimum.reduceat(values.data, values.indptr[:-1][per_row > 0])
    if (per_row < table.shape[1]).any():
        note(
            "The table holds no counts, so zeros were replaced as if each sample's smallest value "
            "were one read. Give the counts if you have them."
        )
    return smallest * (per_row < table.shape[1])


def require_counts(table: Table, step: str, instead: str) -> None:
    """Refuse a table without counts, naming the setting that would work."""
    if table.scale != "counts":
        raise InputError(
            f"{step} needs counts, but the table is of the scale {table.scale!r}. "
            f"Give the counts, or set {instead}."
        )


class Zeros(Settings):
    """Replaces zeros by small positive values."""

    models_features: ClassVar[bool] = False
    """Whether it fits every feature, so that it should see only those that pass the filter."""

    @abstractmethod
    def replace(self, table: Table) -> Filled:
        """Return the table without zeros."""


class Pseudocount(Zeros):
    """Add a pseudocount.

    Parameters
    ----------
    count
        In reads.
    to
        Whether all values receive it, or only the zeros.
    """

    count: PositiveFloat = 1.0
    to: Literal["all", "zeros"] = "all"

    @override
    def replace(self, table: Table) -> Filled:
        fill = self.count * one_read(table)
        return Filled.of(table, fill, np.ones(len(fill)), fill if self.to == "all" else None)


class Multiplicative(Zeros):
    """Replace zeros by 65% of the detection limit, keeping the ratios among the other values.

    Parameters
    ----------
    limit
        One detection limit for all samples, as a share. By default it is one read of each sample.
    """

    citation = "Martín-Fernández, Barceló-Vidal and Pawlowsky-Glahn (2003), Math Geol 35:253."

    limit: float | None = Field(default=None, gt=0, lt=1)

    def limits(self, table: Table) -> Vector:
        """Return each sample's detection limit in the table's units."""
        return one_read(table) if self.limit is None else self.limit * sample_totals(table)

    @override
    def replace(self, table: Table) -> Filled:
        totals, fill = sample_totals(table), BELOW_LIMIT * self.limits(table)
        n_zeros = table.shape[1] - features_present(table)
        share = n_zeros * fill / totals
        if self.limit is None:
            # A shallow sample has more zeros than reads: shrink the zeros along with the rest.
            return Filled.of(table, fill / (1 + share), 1 / (1 + share))
        if (share >= 1).any():
            raise InputError(
                f"With a detection limit of {self.limit:g}, the zeros would take up the whole of "
                f"{counted(int((share >= 1).sum()), 'sample')}: "
                f"{listing(table.samples[share >= 1])}. Lower the limit, or leave it unset."
            )
        return Filled.of(table, fill, 1 - share)


def sample_totals(table: Table) -> Vector:
    """Return each sample's sum, and refuse a sample that has nothing to share out."""
    totals = np.asarray(table.values.sum(axis=1))
    if not totals.all():
        raise InputError(
            f"Every value is zero in {listing(table.samples[totals == 0])}. "
            "Leave such samples out with filter.min_features=1."
        )
    return totals
