"""Prepared arrays: all that a method sees of a study."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy.core.table import Scale

Pairs = Literal["all", "within", "between"]


@dataclass(frozen=True)
class Block:
    """One table's place in the prepared data, and what it was before preparation.

    ``size_factor`` is its column of ``Data.size_factors``. For traits, ``variables`` numbers the
    metadata column that each feature codes.
    """

    name: str
    columns: slice
    scale: Scale
    compositional: bool
    holds_abundances: bool
    size_factor: int | None = field(default=None, kw_only=True)
    variables: tuple[int, ...] = field(default=(), kw_only=True)

    @property
    def n_features(self) -> int:
        """The number of its columns."""
        return int(self.columns.stop - self.columns.start)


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
    subject_ids
        Each sample's subject as the metadata name it.
    times
        The design's time of each sample; dates count in days.
    metadata, formulas
        What the method asked for: metadata columns by name, and formulas by their text.
    pairs
        Whether edges are wanted within tables, between them, or both. A method that tests pairs
        corrects for multiple testing in each of ``table_pairs`` on its own, so that strong ties
        within a table do not lower the bar between tables.
    measured
        One column per block: whether it has each sample. None if all have all, which is so in
        whatever a method's ``estimate`` receives.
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
    pairs: Pairs = "all"
    measured: Mask | None = None
    subject_ids: NDArray[Any] | None = None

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

    @cached_property
    def absent(self) -> Mask:
        """Which abundances are zero in every sample. Their scores only mirror the depths."""
        abundances = np.array([block.holds_abundances for block in self.blocks])[self.table_of]
        return np.logical_and(abundances, self.occurrences == 0)

    @property
    def may_have_gaps(self) -> bool:
        """Whether any table is of a kind that can have missing values."""
        return any(not block.holds_abundances for block in self.blocks)

    @cached_property
    def table_of(self) -> Indices:
        """For each feature, the position of its block."""
        return np.repeat(np.arange(len(self.blocks)), [block.n_features for block in self.blocks])

    @property
    def table_pairs(self) -> list[tuple[Block, Block]]:
        """The chosen pairs of blocks, in order. A block is paired with itself for edges within."""
        couples = combinations_with_replacement(self.blocks, 2)
        return [(a, b) for a, b in couples if self.pairs != ("between" if a is b else "within")]

    @property
    def chooses_all(self) -> bool:
        """Whether every two features may be linked."""
        return self.pairs == "all" and all(
            len(set(block.variables)) == len(block.variables) for block in self.blocks
        )

    def chosen(self, source: Indices, target: Indices) -> Mask:
        """Return whether these pairs may be linked. Two values of one trait never are."""
        variable = np.arange(self.n_features)
        for block in self.blocks:
            if block.variables:
                variable[block.columns] = block.columns.start + np.array(block.variables)
        allowed: Mask = variable[source] != variable[target]
        if self.pairs != "all":
            allowed &= (self.table_of[source] == self.table_of[target]) == (self.pairs == "within")
        return allowed

    @cached_property
    def chosen_matrix(self) -> Mask:
        """``chosen`` for every two features."""
        return self.chosen(np.arange(self.n_features)[:, None], np.arange(self.n_features))

    def of_tables(self, first: Block, second: Block) -> tuple["Data", Indices]:
        """Return the data of one of ``table_pairs`` on the samples it has, and their columns."""
        wanted = [k for k, block in enumerate(self.blocks) if block is first or block is second]
        part, columns = self, np.flatnonzero(np.isin(self.table_of, wanted))
        if self.measured is not None:
            part = self.take(np.flatnonzero(self.measured[:, wanted].all(axis=1)))
        blocks: list[Block] = []
        sizes: list[int] = []
        for block in (self.blocks[k] for k in wanted):
            start = blocks[-1].columns.stop if blocks else 0
            size = None if block.size_factor is None else len(sizes)
            place = slice(start, start + block.n_features)
            blocks.append(replace(block, columns=place, size_factor=size))
            sizes += [] if block.size_factor is None else [block.size_factor]
        return replace(
            part,
            values=part.values.take(columns, axis=1),
            present=part.present.take(columns, axis=1),
            blocks=tuple(blocks),
            features=self.features.take(columns),
            depth=part.depth[:, wanted],
            size_factors=part.size_factors.take(sizes, axis=1),
            pairs="all" if first is second else "between",
            measured=None,
        ), columns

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
        return Data(blocks=self.blocks, features=self.features, pairs=self.pairs, **taken)


_NOT_ARRAYS = ("blocks", "features", "metadata", "formulas", "pairs")
_PER_SAMPLE = tuple(name for name in Data.__annotations__ if name not in _NOT_ARRAYS)
