"""One fold's tables, filtered, transformed and scaled by what its training samples alone tell."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.low_rank.axes import side_by_side
from syntrophy.core.data import Data
from syntrophy.core.method import Context
from syntrophy.core.study import Study
from syntrophy.core.table import Table
from syntrophy.factors.preparation import standardised
from syntrophy.prepare.filters import Filter
from syntrophy.prepare.pipeline import PreparedBlock, PreparedMethod, prepare
from syntrophy.prepare.transforms import Transform


@dataclass(frozen=True, eq=False)
class Part:
    """One table in one fold.

    Attributes
    ----------
    table, columns
        The positions of its block, and of its kept features, in the data.
    axes
        If its columns are no longer those features: the weights (features by columns) that made
        them, or an empty matrix if none did.
    """

    table: int
    columns: Indices
    train: Matrix
    test: Matrix
    axes: Matrix | None = None

    def keeping(self, places: Indices) -> "Part":
        """Return the part with only these of its features."""
        return Part(self.table, self.columns[places], self.train[:, places], self.test[:, places])


@dataclass(frozen=True, eq=False)
class Fold:
    """Some tables, with the rows of ``data`` (which is as read) that train and that are tested.

    ``edges`` holds pairs of positions among the data's features, for a method that takes a network.
    """

    data: Data
    rows: Indices
    held: Indices
    parts: list[Part]
    edges: Indices | None = None

    @property
    def train(self) -> Matrix:
        """The training samples of all its tables."""
        return side_by_side([part.train for part in self.parts])

    @property
    def test(self) -> Matrix:
        """The tested samples of all its tables."""
        return side_by_side([part.test for part in self.parts])

    @property
    def columns(self) -> Indices:
        """The positions of its features in the data."""
        return np.concatenate([part.columns for part in self.parts])

    def prepared_for(
        self, method: PreparedMethod, context: Context, metadata: pd.DataFrame | None = None
    ) -> tuple[Data, Indices]:
        """Return the training samples as another method wants them, and their columns here."""
        data, rows = self.data, self.rows
        tables = {
            data.blocks[part.table].name: table_of(data, part.table, part.columns).take(rows)
            for part in self.parts
            if len(part.columns)
        }
        sheet = pd.DataFrame() if metadata is None else metadata.set_axis(data.samples[rows])
        own = prepare(Study(tables, sheet), method, context)
        design: dict[str, Any] = {
            name: np.unique(codes[rows], return_inverse=True)[1]
            for name in ("subjects", "strata")
            if (codes := getattr(data, name)) is not None
        }
        times = None if data.times is None else data.times[rows]
        own = replace(own, covariates=data.covariates[rows], times=times, **design)
        known, kept = (
            pd.MultiIndex.from_frame(d.features[["table", "feature"]]) for d in (data, own)
        )
        return own, known.get_indexer(kept).astype(np.int64)


def table_of(data: Data, number: int, columns: Indices | None = None) -> Table:
    """Return one table of data that is still as read, or some of the data's columns in it."""
    block = data.blocks[number]
    wanted = block.columns if columns is None else columns
    features = pd.DataFrame(index=pd.Index(data.features["feature"].array[wanted]))
    nature = block.scale, block.compositional, data.depth[:, number]
    return Table(data.values[:, wanted], pd.Index(data.samples), features, *nature)


def prepared_part(
    data: Data,
    number: int,
    rows: Indices,
    held: Indices,
    steps: tuple[Filter, Transform],
    log: bool | None,
) -> Part:
    """Filter, transform, adjust and scale a table; the transform treats each sample on its own."""
    table, block, (chosen, transform) = table_of(data, number), data.blocks[number], steps
    kept = chosen.columns(table.take(rows))
    if not len(kept):
        return Part(number, kept, np.empty((len(rows), 0)), np.empty((len(held), 0)))
    values, depth, _ = transform.apply(table, kept, Context(0))
    depth = np.empty((len(values), 0)) if depth is None else depth.reshape(len(values), -1)
    assert isinstance(block, PreparedBlock)
    columns = kept + block.columns.start
    training = Data(
        values[rows],
        data.present[np.ix_(rows, columns)],
        (replace(block, columns=slice(0, len(kept)), transform=transform),),
        data.features,
        data.samples[rows],
        data.depth[rows],
        depth[rows],
        data.covariates[rows],
    )
    tables, scaling = standardised(training, log=log)
    # A curve says nothing beyond the depths that it was fitted to.
    reached = depth[held].clip(depth[rows].min(axis=0), depth[rows].max(axis=0))
    test = scaling.apply(values[held], np.hstack([reached, data.covariates[held]]))
    part, varies = Part(number, columns, tables.values[0], test), np.isfinite(scaling.spread)
    return part if varies.all() else part.keeping(np.flatnonzero(varies))
