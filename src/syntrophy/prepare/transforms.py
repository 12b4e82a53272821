"""Transforms of one table, from the values that were read to those that a method sees."""

from abc import abstractmethod
from typing import Literal, NamedTuple

import numpy as np
from pydantic import PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.core.settings import Settings
from syntrophy.core.table import Table


class Transformed(NamedTuple):
    """Transformed columns, and a centred log size factor if methods should adjust for one."""

    values: Matrix
    size_factor: Vector | None = None


class Transform(Settings):
    """Turns some columns of a table into the values that a method sees."""

    @abstractmethod
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        """Transform ``columns``. The table still has all its features, to serve as reference."""


class Raw(Transform):
    """Use the values as they were read."""

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        return Transformed(table.dense(columns))


class Clr(Transform):
    """Take centred log-ratios after adding a pseudocount.

    Parameters
    ----------
    pseudocount
        Added to every count.
    reference
        Centre on the mean log of all the table's features, or of those kept by the filter.
    """

    citation = "Aitchison (1982), J R Stat Soc B 44:139."

    pseudocount: PositiveFloat = 1.0
    reference: Literal["all", "kept"] = "all"

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        if table.scale != "counts":
            raise InputError(
                f"A pseudocount needs counts, but the table holds {table.scale}. "
                "Use the method 'direct', which takes either."
            )
        # log(1 + x/c) differs from log(x + c) by a constant, and keeps a sparse table sparse.
        logs = np.log1p(table.dense(columns) / self.pseudocount)
        if self.reference == "kept" or len(columns) == table.shape[1]:
            return Transformed(logs - logs.mean(axis=1, keepdims=True))
        centre = np.log1p(table.values / self.pseudocount).mean(axis=1)  # type: ignore[arg-type]
        return Transformed(logs - centre[:, None])
