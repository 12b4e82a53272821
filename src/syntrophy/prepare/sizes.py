"""Transforms that tell a method how far each sample's reads reach."""

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Indices, Vector
from syntrophy.core.method import Context
from syntrophy.core.table import Table
from syntrophy.prepare.scores import CensoredScores
from syntrophy.prepare.transforms import Raw, Transform, Transformed
from syntrophy.prepare.zeros import detected


def _size_factor(table: Table, context: Context) -> Vector | None:
    return CensoredScores().apply(table, np.zeros(1, np.int64), context).size_factor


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
        return Transformed(values, _size_factor(table, context))


class SizeScaled(Transform):
    """Divide abundances by their sample's size factor, and leave zeros at zero.

    Unlike the total, the size factor does not follow a bloom of one taxon.
    """

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        values, size = table.dense(columns), _size_factor(table, context)
        if size is None:
            return Transformed(values)
        scale = np.exp(size)
        if table.scale != "counts":  # the size factor then counts in smallest proportions
            scale *= detected(table).min(axis=1, explicit=True).toarray()
        return Transformed(values / scale[:, None], size)
