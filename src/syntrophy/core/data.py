"""Prepared arrays: all that a method sees of a study."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy.core.table import Scale


@dataclass(frozen=True)
class Block:
    """One table's place in the prepared data, and what it was before preparation."""

    name: str
    columns: slice
    scale: Scale
    compositional: bool
    holds_abundances: bool


class Terms(NamedTuple):
    """A formula's columns without the intercept, with the name and the term of each."""

    values: Matrix
    names: tuple[str, ...]
    terms: tuple[str, ...]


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
    times
        The design's time of each sample; dates count in days.
    metadata, formulas
        What the method asked for: metadata columns by name, and formulas by their text.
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
    times: Vector | None = None
    metadata: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    formulas: Mapping[str, Terms] = field(default_factory=dict)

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
        taken["metadata"] = {name: column[rows] for name, column in self.metadata.items()}
        taken["formulas"] = {
            text: terms._replace(values=terms.values[rows]) for text, terms in self.formulas.items()
        }
        return Data(blocks=self.blocks, features=self.features, **taken)


_NOT_ARRAYS = ("blocks", "features", "metadata", "formulas")
_PER_SAMPLE = tuple(name for name in Data.__annotations__ if name not in _NOT_ARRAYS)
