"""Keep text from being run as a formula when a spreadsheet opens our tables."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# Text that already starts with apostrophes gets one more, which makes the guard reversible.
_RISKY = r"'*(?![+-]\d+\.?\d*(?:[eE][+-]?\d+)?\Z)(?:[\t\r]|\s*[=+\-@])"
_NEEDS_GUARD, _GUARDED = re.compile(_RISKY), re.compile("'" + _RISKY)


def guard_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. A plain number is left alone."""
    return "'" + text if _NEEDS_GUARD.match(text) else text


def unguard_text(text: str) -> str:
    """Undo ``guard_text``."""
    return text[1:] if _GUARDED.match(text) else text


def guard(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with its text cells, headers and row labels guarded."""
    return _map_frame(frame, guard_text)


def unguard(frame: pd.DataFrame) -> pd.DataFrame:
    """Undo ``guard``."""
    return _map_frame(frame, unguard_text)


def write_table(frame: pd.DataFrame, path: str | Path, *, index: bool = False) -> None:
    """Write guarded UTF-8 text: comma-separated if the name has ".csv", else tab-separated.

    Missing values become empty cells, and floats keep all their digits.
    """
    separator = separator_for(Path(path))
    guard(frame).to_csv(path, sep=separator, index=index, lineterminator="\n", encoding="utf-8")


def separator_for(path: Path) -> str:
    """Return the separator that a file's name calls for."""
    return "," if ".csv" in map(str.lower, path.suffixes[-2:]) else "\t"


def _map_frame(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    result = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            column = frame.iloc[:, position]
            if (changed := _map_text(column, change)) is not None:
                result.isetitem(position, changed)
    for axis in ("index", "columns"):
        labels = getattr(frame, axis)
        changed = _map_text(labels, change) if labels.dtype.kind == "O" else None
        name = change(labels.name) if isinstance(labels.name, str) else labels.name
        if changed is not None or name != labels.name:
            setattr(result, axis, pd.Index(labels if changed is None else changed, name=name))
    return result


def _map_text(values: pd.Series | pd.Index, change: Callable[[str], str]) -> Any:
    """Return the changed values, or None if none changes. Each distinct text is looked at once."""
    texts = (value for value in values.unique().tolist() if isinstance(value, str))
    changes = {text: new for text in texts if (new := change(text)) != text}
    if not changes:
        return None
    cells = values.to_numpy(object, copy=True)
    found = pd.Index(list(changes), dtype=object).get_indexer(pd.Index(cells, dtype=object))
    cells[found >= 0] = np.array(list(changes.values()), dtype=object)[found[found >= 0]]
    return (
        pd.array(cells, dtype=values.dtype) if isinstance(values.dtype, pd.StringDtype) else cells
    )
