"""What a model sees of each table: its values, and each sample's size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.core.data import Block, Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.core.table import Table
from syntrophy.prepare.transforms import Raw, Transform, Transformed

Offset = Literal["robust", "depth", "none"]

_REFERENCE_FEATURES = 100
_ROUNDS = 3
_RELIABLE_READS = 10
_CHUNK_CELLS = 2**16


class RobustSize(Transform):
    """Size each sample by its median ratio to the common features, which no bloom moves."""

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        if not table.compositional:
            return Transformed(table.dense(columns))
        common = np.argsort(-table.occurrences, kind="stable")[:_REFERENCE_FEATURES]
        values = table.dense(np.sort(common[table.occurrences[common] > 0]))
        unit = 1.0 if table.scale == "counts" else smallest_of(values)[:, None]
        return Transformed(table.dense(columns), _log_sizes(values, table.depth, unit))


def _log_sizes(values: Matrix, depth: Vector, unit: Matrix | float) -> Vector:
    """Fit log value = sample + feature to the non-zero cells, by weighted medians.

    A feature counts for little where it is rare, unsteady, or expected to have few reads: there
    only its lucky cells are seen, which would make shallow samples look larger than they are.
    """
    found, size = values > 0, np.log(depth)
    logs, occurrences = np.log(np.where(found, values, 1)), found.sum(axis=0)
    for _ in range(_ROUNDS):
        typical = _medians((logs - size[:, None]).T, found.T.astype(float))
        ratios = logs - typical
        spread = ((ratios - size[:, None]) ** 2 * found).sum(axis=0) / occurrences
        usual = _medians(spread[None], 1.0 * occurrences[None] ** 2) + 1e-9
        expected = np.exp(size[:, None] + typical) / unit
        reliability = expected**2 / (expected**2 + _RELIABLE_READS**2)
        weights = found * reliability * occurrences / np.maximum(spread, usual)
        size = np.where(found.any(axis=1), _medians(ratios, weights), size)
    return size - size.mean()


def _medians(values: Matrix, weights: Matrix) -> Vector:
    """Return the weighted mean of the middle fifth of each row: a median that does not jump."""
    order = np.argsort(values, axis=1)
    ranks = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    ranks = (ranks / (ranks[:, -1:] + 1e-300)).clip(0.4, 0.6)
    return (np.diff(ranks, prepend=0.4) * np.take_along_axis(values, order, axis=1)).sum(axis=1) * 5


def smallest_of(values: Matrix) -> Vector:
    """Return each row's smallest positive value."""
    smallest = np.where(values > 0, values, np.inf).min(axis=1)
    return np.where(np.isfinite(smallest), smallest, smallest.min())


@dataclass(frozen=True, eq=False)
class Abundances:
    """Some features of one table.

    Attributes
    ----------
    as_read
        Whether the values are still zero or positive amounts, not yet transformed.
    offset
        The log of each sample's size, or zeros.
    reach
        The centred log of the reads behind each sample, if the table is compositional.
    unmatched
        Whether that follows the tested terms and could not be levelled, so must be a covariate.
    """

    block: Block
    columns: Indices
    values: Matrix
    as_read: bool
    offset: Vector
    reach: Vector | None
    unmatched: bool = False

    def relative(self) -> Matrix:
        """Return the values divided by their sample's size."""
        return self.values / np.exp(self.offset)[:, None]

    def logs(self) -> Matrix:
        """Return log abundances, a zero being half the feature's smallest; else the values."""
        if not self.as_read:
            return self.values
        relative = self.relative()
        return np.log(np.where(relative > 0, relative, smallest_of(relative.T) / 2))

    def take(self, places: Indices | slice) -> "Abundances":
        """Return the features at these positions."""
        return replace(self, columns=self.columns[places], values=self.values[:, places])

    def chunks(self) -> list["Abundances"]:
        """Split the features, so that memory does not grow with their number."""
        width = max(_CHUNK_CELLS // len(self.values), 16)
        return [self.take(slice(k, k + width)) for k in range(0, len(self.columns), width)]


def abundances(data: Data, offset: Offset) -> Iterator[Abundances]:
    """Yield each table of the data with its sizes."""
    kinds = [type(getattr(block, "transform", RobustSize())) for block in data.blocks]
    sized = [b.compositional and k is RobustSize for b, k in zip(data.blocks, kinds, strict=True)]
    if any(sized) and sum(sized) != data.size_factors.shape[1]:
        raise InputError("A model cannot mix two kinds of size factor. Fit each table on its own.")
    for k, block in enumerate(data.blocks):
        values, size, reach = data.values[:, block.columns], np.zeros(data.n_samples), None
        as_read = block.holds_abundances and issubclass(kinds[k], RobustSize | Raw)
        if block.compositional and offset != "none":
            reach = np.log(data.depth[:, k])
            if sized[k] and offset == "robust":
                reach = data.size_factors[:, sum(sized[:k])] + reach.mean()
            if as_read:
                size = reach
                if block.scale != "counts":  # the smallest proportion tells of the depth
                    reach = reach - np.log(smallest_of(values))
        columns = np.arange(data.n_features)[block.columns]
        yield Abundances(
            block, columns, values, as_read, size, reach if reach is None else reach - reach.mean()
        )
