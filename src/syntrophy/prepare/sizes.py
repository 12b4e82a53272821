"""Transforms that tell a method how far each sample's reads reach."""

from typing import NamedTuple, Self

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Indices, Vector
from syntrophy.core.method import Context
from syntrophy.core.table import Table
from syntrophy.prepare.transforms import Raw, Transform, Transformed
from syntrophy.prepare.zeros import detected

_ROUNDS = 10


class SampleSizes(NamedTuple):
    """Each sample's centred log size factor, and the value of one of its reads."""

    log_size: Vector
    smallest: Vector

    @classmethod
    def of(cls, table: Table) -> Self:
        """Fit log value = sample + feature to the non-zero cells; common features count most."""
        cells = detected(table)
        smallest, size = np.ones(table.shape[0]), np.log(cells @ np.ones(table.shape[1]))
        if table.scale != "counts":  # proportions hide the depth, but the smallest one tells of it
            smallest = np.minimum.reduceat(cells.data, cells.indptr[:-1])
        occurrences = table.occurrences.astype(np.float64)
        cells.data = np.log(cells.data)
        log_sums, weighted_logs = np.ones(len(size)) @ cells, cells @ occurrences
        cells.data[:] = 1
        by_feature, weights = cells.T, cells @ occurrences
        for _ in range(_ROUNDS):
            size = (
                weighted_logs - cells @ (log_sums - by_feature @ (size - size.mean()))
            ) / weights
        return cls(size - size.mean(), smallest)

    @property
    def reach(self) -> Vector:
        """The centred log size factors, counted in reads."""
        reach = self.log_size - np.log(self.smallest)
        return reach - reach.mean()


class WithSize(Transform):
    """Estimate each sample's size factor, so that depth is not taken for association.

    Parameters
    ----------
    transform
        Gives the values, which the size factor leaves as they are.
    """

    transform: Transform = Raw()

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        values = self.transform.apply(table, columns, context).values
        return Transformed(values, SampleSizes.of(table).reach if table.compositional else None)


class SizeScaled(Transform):
    """Divide abundances by their sample's size factor, and leave zeros at zero.

    Unlike the total, the size factor does not follow a bloom of one taxon.
    """

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        if not table.compositional:
            return Transformed(table.dense(columns))
        sizes = SampleSizes.of(table)
        scale = np.exp(sizes.reach) * sizes.smallest
        return Transformed(table.dense(columns) / scale[:, None], sizes.reach)
