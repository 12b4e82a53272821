"""Match the sequencing depths of groups by thinning reads.

A deeper group shows more edges for that reason alone. Each sample is thinned to the lowest depth
that any group has at the same quantile, so deep samples stay deep where all groups have some.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from syntrophy._arrays import Indices, Vector
from syntrophy.core.errors import counted
from syntrophy.core.notes import note
from syntrophy.core.table import Table

_MOST_READS = 5e8  # NumPy draws from fewer than a billion


def has_depths(table: Table) -> bool:
    """Whether the table holds reads, or shares whose zeros show that detection had a limit."""
    n_samples, n_features = table.shape
    gaps = table.occurrences.sum() < n_samples * n_features
    return table.compositional and bool(table.scale == "counts" or gaps)


class Reads(NamedTuple):
    """A table as whole numbers of reads, and what one read is worth in each sample."""

    counts: sparse.csr_array
    unit: Vector

    @classmethod
    def of(cls, table: Table) -> "Reads":
        """Take the smallest share in a sample of proportions to be one read."""
        counts = sparse.csr_array(table.values, copy=True)
        counts.eliminate_zeros()
        unit, n_found = np.ones(table.shape[0]), np.diff(counts.indptr)
        if table.scale != "counts":
            unit[n_found > 0] = np.minimum.reduceat(counts.data, counts.indptr[:-1][n_found > 0])
            unit = np.maximum(unit, table.depth / _MOST_READS)
        else:
            unit = np.maximum(unit, np.ceil(table.depth / _MOST_READS))
        counts.data = np.maximum(np.rint(counts.data / np.repeat(unit, n_found)), 1)
        return cls(counts, unit)

    @property
    def rows(self) -> Indices:
        """The sample of each stored count."""
        return np.repeat(np.arange(len(self.unit)), np.diff(self.counts.indptr))

    def put_into(self, table: Table, kept: Vector, used: Indices | None) -> Table:
        """Return the table with ``kept`` in place of the stored counts; shares keep their total.

        A sample left with no read in the ``used`` columns could not be transformed, so it stays.
        """
        rows, n_samples = self.rows, table.shape[0]
        useful = kept if used is None else kept * np.isin(self.counts.indices, used)
        kept = np.where(np.bincount(rows, useful, n_samples)[rows] > 0, kept, self.counts.data)
        values, depth = sparse.csr_array(table.values, copy=True), table.depth
        values.eliminate_zeros()
        before = values.sum(axis=1)
        values.data = np.where(kept == self.counts.data, values.data, kept * self.unit[rows])
        if table.scale == "counts":
            depth = depth - before + values.sum(axis=1)
        else:
            values.data *= before[rows] / values.sum(axis=1)[rows]
        values.eliminate_zeros()
        dense = isinstance(table.values, np.ndarray)
        return replace(table, values=values.toarray() if dense else values, depth=depth)


def lowest_quantiles(
    values: Vector, groups: Indices, weights: Vector, rng: np.random.Generator
) -> Vector:
    """Lower each value to the least that any group has at the value's own quantile.

    All groups then share one distribution. Ties are ordered at random, and NaN stays NaN.
    """
    order = np.lexsort((rng.random(len(values)), values))[: np.count_nonzero(~np.isnan(values))]
    members = [order[groups[order] == group] for group in np.unique(groups[order])]
    level = np.full(len(values), np.nan)
    for rows in members:
        level[rows] = (np.cumsum(weights[rows]) - weights[rows] / 2) / weights[rows].sum()
    curves = [np.interp(level, level[rows], values[rows]) for rows in members]
    return np.minimum.reduce([values, *curves])


def match_depths(
    table: Table,
    groups: Indices,
    weights: Vector,
    rng: np.random.Generator,
    used: Indices | None = None,
) -> Table:
    """Return the table with one distribution of depths in all groups, if it has depths at all."""
    if not has_depths(table):
        return table
    reads = Reads.of(table)
    depth = reads.counts.sum(axis=1)
    worth = reads.unit if table.scale == "counts" else 1  # above 1 only past _MOST_READS
    target = np.maximum(np.rint(lowest_quantiles(depth * worth, groups, weights, rng) / worth), 1)
    deeper, kept = np.flatnonzero(target < depth), reads.counts.data.copy()
    for row in deeper:
        cells = kept[reads.counts.indptr[row] : reads.counts.indptr[row + 1]]
        cells[:] = rng.multivariate_hypergeometric(cells.astype(np.int64), int(target[row]))
    if not len(deeper):
        return table
    basis = "" if table.scale == "counts" else " A sample's smallest value was taken as one read."
    thinned = counted(len(deeper), "sample")
    note(
        f"Matched the groups' sequencing depths by thinning {thinned}, which kept "
        f"{target.sum() / depth.sum():.0%} of all reads.{basis}"
    )
    return reads.put_into(table, kept, used)
