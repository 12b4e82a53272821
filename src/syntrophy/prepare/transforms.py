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
from syntrophy.core.study import Study
from syntrophy.core.table import Table
from syntrophy.prepare.zeros import Pseudocount, Zeros, detected, sample_totals


class Transformed(NamedTuple):
    """Transformed columns, and a centred log size factor if methods should adjust for one.

    ``sensitivity`` is how far each column moves with an error in that size factor.
    """

    values: Matrix
    size_factor: Vector | None = None
    sensitivity: Vector | None = None


class Transform(Settings):
    """Turns some columns of a table into the values that a method sees."""

    @abstractmethod
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        """Transform ``columns``. The table still has all its features, to serve as reference."""

    @property
    def sees_only_kept(self) -> bool:
        """Whether a sample in which all the kept features are zero leaves nothing to go on."""
        return False

    @property
    def metadata_columns(self) -> tuple[str, ...]:
        """The columns that ``with_metadata`` reads."""
        return ()

    def with_metadata(self, table: Table, study: Study) -> Table:
        """Return the table that ``apply`` should receive."""
        return table


class Raw(Transform):
    """Use the values as they were read."""

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        return Transformed(table.dense(columns))


class Normalisation(Transform):
    """Relates each abundance to the rest of its sample.

    Parameters
    ----------
    reference
        Whether "the rest" is all the table's features, or only those kept by the filter.
    zeros
        How to replace zeros first.
    """

    reference: Literal["all", "kept"] = "all"
    zeros: Zeros | None = None

    @property
    @override
    def sees_only_kept(self) -> bool:
        return self.reference == "kept" or (self.zeros is not None and self.zeros.models_features)

    @abstractmethod
    def normalise(self, table: Table, columns: Indices, context: Context) -> Matrix:
        """Return ``columns``, normalised against all the features of this table."""

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        if not table.holds_abundances and not table.values.min() >= 0:
            raise InputError(
                f"The transform {self.tag!r} needs abundances, but the table has negative or "
                "missing values. Use 'raw' or 'censored-scores' for it."
            )
        if self.sees_only_kept and len(columns) < table.shape[1]:
            kept = table.features.iloc[columns]
            table = Table.of(table.dense(columns), table.samples, kept, table.scale)
            columns = np.arange(len(columns))
        return Transformed(self.normalise(table, columns, context))


class Clr(Normalisation):
    """Take centred log-ratios after replacing zeros."""

    citation = "Aitchison (1982), J R Stat Soc B 44:139."

    zeros: Zeros = Pseudocount()

    @override
    def normalise(self, table: Table, columns: Indices, context: Context) -> Matrix:
        filled = self.zeros.replace(table)
        logs = np.log(filled.dense(columns))
        logs -= (logs.mean(axis=1) if logs.shape == table.shape else filled.mean_logs())[:, None]
        return logs


class Mclr(Normalisation):
    """Take centred log-ratios of the non-zero values, shifted to lie above the zeros.

    Parameters
    ----------
    shift
        Added to every log-ratio. By default it brings the smallest to 1, so it depends on the
        other samples. Ranks do not change with it; Pearson's correlations do.
    """

    citation = "Yoon, Gaynanova and Müller (2019), Front Genet 10:516."

    zeros: None = None
    shift: PositiveFloat | None = None

    @override
    def normalise(self, table: Table, columns: Indices, context: Context) -> Matrix:
        logs = detected(table)
        per_row = np.diff(logs.indptr)
        logs.data = np.log(logs.data)
        logs.data -= (logs.sum(axis=1) / np.maximum(per_row, 1)).repeat(per_row)
        lowest = logs.data.min()
        if self.shift is not None and self.shift <= -lowest:
            raise InputError(
                f"A shift of {self.shift:g} would put some values below the zeros. "
                f"Set it above {-lowest:.3g}, or leave it unset."
            )
        logs.data += 1 - lowest if self.shift is None else self.shift
        return (logs if len(columns) == table.shape[1] else logs[:, columns]).toarray()


class Proportions(Normalisation):
    """Divide each value by its sample's total."""

    @override
    def normalise(self, table: Table, columns: Indices, context: Context) -> Matrix:
        if self.zeros is None:
            return table.dense(columns) / sample_totals(table)[:, None]
        filled = self.zeros.replace(table)
        return filled.dense(columns) / filled.totals()[:, None]
