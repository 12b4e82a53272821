"""Prepared arrays: all that a method sees of a study."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy.core.table import Scale


@dataclass(frozen=True)
class Block:
    """One table's place in the prepared data, and what it was before preparation."""

    name: str
    columns: slice
    scale: Scale
    compositional: bool
    holds_abundances: bool


@dataclass(frozen=True, eq=False)
class Data:
    """The prepared tables side by side, with samples in rows.

    Preparation happens once, on all samples and blind to their groups. Resampling then only
    calls ``take``, which builds no data frames.

    Attributes
    ----------
    values
        Transformed values. NaN marks a missing value of a continuous table.
    present
        Whether each value was neither zero nor missing before it was transformed.
    features
        One row per column of ``values``: ``feature``, ``table`` and the taxonomy.
    depth
        One column per block: each sample's total before filtering.
    size_factors
        The centred log size factors that the transforms estimated, one column each. Methods
        adjust for them like covariates. Most transforms estimate none.
    covariates
        Columns to adjust for, without an intercept.
    subjects, strata, groups
        Codes from 0 of the design's subject and block, and of the groups compared.
    """

    values: Matrix
    present: Mask
    blocks: tuple[Block, ...]
    features: pd.DataFrame
    samples: np.ndarray[Any, Any]
    depth: Matrix
    size_factors: Matrix
    covariates: Matrix
    subjects: Indices | None = None
    strata: Indices | None = None
    groups: Indices | None = None

    @property
    def n_samples(self) -> int:
        """The number of rows."""
        return self.values.shape[0]

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.values.shape[1]

    @cached_property
    def occurrences(self) -> Indices:
        """For each feature, the number of samples in which it is present."""
        return self.present.sum(axis=0)

    @property
    def may_have_gaps(self) -> bool:
        """Whether any table is of a kind that can have missing values."""
        return any(not block.holds_abundances for block in self.blocks)

    def take(self, rows: Indices) -> "Data":
        """Return the data of the samples at these positions, which may repeat."""
        taken: dict[str, Any] = {
            name: None if (array := getattr(self, name)) is None else array.take(rows, axis=0)
            for name in _PER_SAMPLE
        }
        return Data(blocks=self.blocks, features=self.features, **taken)


_PER_SAMPLE = tuple(name for name in Data.__annotations__ if name not in ("blocks", "features"))
