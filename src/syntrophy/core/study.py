"""A study: named tables and sample metadata, matched by id."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

import syntrophy
from syntrophy.core.errors import InputError, unknown
from syntrophy.core.table import Source, Table


def spelt_in(metadata: pd.DataFrame, name: str) -> str:
    """Return the name of the only column that differs from ``name`` in letter case at most."""
    if name in metadata.columns:
        return name
    alike = [column for column in metadata.columns if str(column).casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


@dataclass(frozen=True)
class Design:
    """The metadata columns that say which samples depend on each other.

    Attributes
    ----------
    subject
        Samples with the same value come from one individual, or one matched set.
    block
        Strata, such as sites or batches. Labels are never permuted across them.
    time
        When each sample was taken.
    """

    subject: str | None = None
    block: str | None = None
    time: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """One or more tables, which may cover different samples, and what is known of those samples.

    Attributes
    ----------
    metadata
        Indexed by sample id as text. A sample of the tables may have no row.
    sources
        The files read, by table name or as "metadata" or "taxonomy".
    notes
        What was guessed, dropped or assumed in reading.
    read_options
        The guesses that were overridden, without which the reading could not be repeated.
    """

    tables: Mapping[str, Table]
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    design: Design = field(default_factory=Design)
    sources: Mapping[str, Source] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    read_options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in vars(self.design).values():
            if name is not None:
                self.column(name)

    @property
    def samples(self) -> pd.Index:
        """The samples of any table, in order of first appearance."""
        first, *others = (table.samples for table in self.tables.values())
        others = [samples for samples in others if not samples.equals(first)]
        return first.append(others).unique() if others else first

    def column(self, name: str) -> pd.Series:
        """Return a metadata column for ``samples``, missing where a sample has no row."""
        if self.metadata.columns.empty:
            raise InputError(
                f"Column {name!r} is needed, but the study has no metadata. Give the sample sheet "
                "with --metadata, or metadata= in Python."
            )
        if (name := spelt_in(self.metadata, name)) not in self.metadata.columns:
            raise unknown("column", name, self.metadata.columns, self.origin("metadata"))
        return self.metadata[name].reindex(self.samples)

    def origin(self, name: str) -> str:
        """Return what to call a table, or the "metadata", in a message."""
        if name in self.sources:
            return self.sources[name].file
        return f"table {name!r}" if name in self.tables else f"the {name}"

    def subset(self, samples: Iterable[str]) -> Self:
        """Return the study of these samples alone, in their present order."""
        wanted = pd.Index(list(samples))
        tables = {
            name: table.take(np.flatnonzero(table.samples.isin(wanted)))
            for name, table in self.tables.items()
        }
        return replace(self, tables=tables)

    def __repr__(self) -> str:
        tables = ", ".join(f"{name}={table!r}" for name, table in self.tables.items())
        return f"Study({tables}, metadata columns: {len(self.metadata.columns)})"

    def _repr_html_(self) -> str:
        return syntrophy.summary_html(self)
