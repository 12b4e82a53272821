"""What all results share: labelled tables, and the record of how they were made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import syntrophy
from syntrophy._version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Run:
    """All that is needed to repeat a result, and to describe it in a paper.

    Attributes
    ----------
    verb
        The function that made the result, such as "fit" or "compare".
    method, settings
        The preset's name (else the method's tag), and all its settings as plain data.
    options
        The verb's other arguments and the study's design, as plain data.
    inputs
        By table name, "metadata" or "taxonomy": ``file`` and ``sha256`` where a file was read,
        and for a table its ``samples``, ``features`` and ``scale``.
    steps, citations
        One sentence for each step of the method, and the works to cite.
    notes
        What was guessed, dropped or assumed, from reading onwards.
    """

    verb: str
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    inputs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    steps: tuple[str, ...] = ()
    citations: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    version: str = __version__


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """Base of all results. A subclass adds DataFrames and plain values, and is saved as it is.

    ``details`` holds small further tables by name, such as a tuning path. Every table has a
    plain row index. The methods here forward to the package's public functions, because writing
    and drawing live in higher layers.
    """

    run: Run
    details: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was guessed, dropped or assumed."""
        return self.run.notes

    def save(self, folder: str | PathLike[str], **options: Any) -> Path:
        """Write the tables and the report into a folder. See ``syntrophy.save``."""
        return syntrophy.save(self, folder, **options)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draw a figure. See ``syntrophy.plot``."""
        return syntrophy.plot(self, kind, **options)

    def __repr__(self) -> str:
        tables = (
            f"{name}: {len(value):,} rows"
            for name, value in vars(self).items()
            if isinstance(value, pd.DataFrame)
        )
        return f"{type(self).__name__}({self.run.method}; {', '.join(tables)})"

    def _repr_html_(self) -> str:
        return syntrophy.summary_html(self)
