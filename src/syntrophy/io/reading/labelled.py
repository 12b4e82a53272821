"""What every format is read into: numbers with ids and annotations on both sides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from syntrophy._arrays import Mask, Vector
from syntrophy.core.errors import InputError, counted
from syntrophy.core.table import row_totals
from syntrophy.io.options import Orientation


@dataclass(frozen=True, eq=False)
class Labelled:
    """A table as it lies in its file.

    Attributes
    ----------
    values
        A dense array of any numeric type, or a sparse one.
    rows, columns
        Indexed by id as text, with whatever else the file says about each.
    orientation
        What the format prescribes, if anything.
    id_name
        What the file calls the ids of its rows.
    sequenced
        Whether the format or its conventions say that the values come from sequencing.
    """

    values: Any
    rows: pd.DataFrame
    columns: pd.DataFrame
    orientation: Orientation | None = None
    id_name: str = ""
    sequenced: bool = False

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.rows), len(self.columns)):
            raise InputError("It is damaged: its ids and its values differ in number.")

    def turned(self) -> Self:
        """Return the table with rows and columns exchanged."""
        return replace(self, values=self.values.T, rows=self.columns, columns=self.rows)

    def keep_columns(self, keep: Mask) -> Self:
        """Return the table of the marked columns."""
        if keep.all():
            return self
        return replace(
            self, values=self.values[:, np.flatnonzero(keep)], columns=self.columns[keep]
        )

    def column_values(self, keep: Mask) -> Any:
        """Return a few columns as a dense array."""
        values = self.values[:, np.flatnonzero(keep)]
        return values if isinstance(values, np.ndarray) else values.toarray()

    def sums(self, axis: int) -> Vector:
        """Return the totals of the columns (axis 0) or rows (axis 1), skipping missing values."""
        with np.errstate(all="ignore"):
            return row_totals(self.values if axis == 1 else self.values.T)


def own_copy(matrix: Any) -> Any:
    """Return a copy of the caller's dense or sparse matrix, which reading is free to change."""
    return sparse.csr_array(matrix, copy=True) if hasattr(matrix, "tocsr") else np.array(matrix)


def as_text(cells: Iterable[Any]) -> list[str]:
    """Return cells as text without stray spaces: "" if missing, and 7.0 as "7"."""
    listed = cells.tolist() if hasattr(cells, "tolist") else cells
    return [cell.strip() if isinstance(cell, str) else _text(cell) for cell in listed]


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    if isinstance(cell, list | tuple | np.ndarray):
        return ";".join(as_text(cell))
    if pd.isna(cell):
        return ""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def described(ids: Iterable[Any], annotations: Any = None) -> pd.DataFrame:
    """Return one side of a table: its annotations, in order, indexed by its ids as text."""
    index = pd.Index(as_text(ids), dtype=str)
    frame = pd.DataFrame(annotations)
    return frame.set_axis(index).rename(columns=str) if frame.size else pd.DataFrame(index=index)


def check_ids(ids: pd.Index, what: str, lines: Sequence[int] | None = None) -> None:
    """Refuse ids that are empty or repeated."""
    unit, places = ("line", lines) if lines is not None else ("position", range(1, len(ids) + 1))
    if (ids == "").any():
        place = places[int(np.argmax(ids == ""))]
        raise InputError(f"The {what} at {unit} {place} has no id. Name it, or remove it.")
    if not ids.is_unique:
        repeated = ids[ids.duplicated()].unique()
        first, second = np.flatnonzero(ids == repeated[0])[:2]
        others = f", as are {counted(len(repeated) - 1, 'other')}" if len(repeated) > 1 else ""
        raise InputError(
            f"The {what} id {repeated[0]!r} is repeated, at {unit}s {places[first]} and "
            f"{places[second]}{others}. Rename, merge or remove one of the two."
        )
