"""A table as a plain TSV file plus a description, from which it comes back exactly."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from syntrophy.io.writing.guard import unguard, unguard_text, write_table

_TEXT = ("object", "str", "string", "category")


def plain(value: Any) -> Any:
    """Turn a value that ``json`` does not know into one that it does."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A {type(value).__name__} cannot be saved.")


def write_typed(table: pd.DataFrame, path: Path) -> dict[str, Any]:
    """Write a table, and return what ``read_typed`` needs beside the file."""
    described: dict[str, Any] = {"rows": len(table), "columns": {}}
    table = table.copy(deep=False)
    for name, column in table.items():
        described["columns"][name] = dtype = str(column.dtype)
        if dtype == "category":
            levels = {"categories": column.cat.categories.tolist(), "ordered": column.cat.ordered}
            described.setdefault("categories", {})[name] = levels
        if dtype not in _TEXT:
            continue
        cells = column.astype(object) if dtype == "category" else column
        if pd.api.types.infer_dtype(cells.dropna()) not in ("string", "empty"):
            described.setdefault("json", []).append(name)
            table[name] = cells.map(lambda v: json.dumps(v, default=plain), na_action="ignore")
        elif len(blank := np.flatnonzero(cells.isin([""]))):  # in the file it looks like a gap
            described.setdefault("empty_text", {})[name] = blank.tolist()
    write_table(table, path)
    return described


def read_typed(path: Path, described: Mapping[str, Any]) -> pd.DataFrame:
    """Read what ``write_typed`` wrote. Raise ValueError if the file is not as described."""
    dtypes: dict[str, str] = described["columns"]
    if not dtypes:
        return pd.DataFrame()
    table = pd.read_csv(
        path,
        sep="\t",
        dtype=object,  # not every version of pandas parses floats to the last bit
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        index_col=False,
    ).rename(columns=unguard_text)
    if list(table) != list(dtypes) or len(table) != described["rows"]:
        raise ValueError("its rows or columns are not those that were saved")
    for name, dtype in dtypes.items():
        column = unguard(table[[name]])[name] if dtype in _TEXT else table[name]
        cells = column.to_numpy(object, copy=True)
        given = np.flatnonzero(pd.notna(cells))
        if name in described.get("json", ()):
            for row in given:
                cells[row] = json.loads(cells[row])
        elif dtype in ("bool", "boolean"):
            cells[given] = cells[given] == "True"
        cells[described.get("empty_text", {}).get(name, [])] = ""
        table[name] = pd.Series(cells, dtype=object).astype(_dtype(name, described))
    return table


def _dtype(name: str, described: Mapping[str, Any]) -> Any:
    dtype = described["columns"][name]
    if dtype == "category":
        return pd.CategoricalDtype(**described["categories"][name])
    # Before pandas 3, the name "str" would turn a gap into the text "nan".
    return pd.StringDtype(na_value=np.nan) if dtype == "str" else dtype
