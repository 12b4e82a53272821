"""Metadata columns as a table of their own, outside every composition."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from syntrophy._arrays import Vector
from syntrophy.core.errors import InputError, listing
from syntrophy.core.notes import note
from syntrophy.core.study import Study
from syntrophy.core.table import Table

TRAITS = "traits"
_MOST_LEVELS = 12


def _split(names: Any) -> Any:
    if isinstance(names, str):
        return tuple(filter(None, map(str.strip, names.split(","))))
    return names


Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
"""Names given as a list, or as one text with commas between them."""


def trait_table(study: Study, names: Sequence[str], samples: pd.Index) -> Table:
    """Return the columns as numbers, with NaN for a missing value.

    Text becomes a 0/1 feature called "column=value" for each value but the first. The features'
    ``variable`` is the column that each came from.
    """
    if TRAITS in study.tables:
        raise InputError(f"The traits form a table called {TRAITS!r}. Give yours another name.")
    coded = {name: _coded(study, name, samples) for name in dict.fromkeys(names)}
    ids = [label for columns in coded.values() for label in columns]
    variables = [name for name, columns in coded.items() for _ in columns]
    values = np.column_stack([column for columns in coded.values() for column in columns.values()])
    return Table.of(values, samples, pd.DataFrame({"variable": variables}, ids), "continuous")


def _coded(study: Study, name: str, samples: pd.Index) -> dict[str, Vector]:
    column, where = study.column(name).loc[samples], study.origin("metadata")
    if column.nunique() < 2:
        raise InputError(f"The trait {name!r} in {where} does not vary among the samples used.")
    if pd.api.types.is_datetime64_any_dtype(column):
        column = (column - column.min()) / pd.Timedelta(days=1)
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        return {name: np.where(np.isfinite(numbers), numbers, np.nan)}
    codes, levels = pd.factorize(column, sort=True)
    if len(levels) > _MOST_LEVELS:
        words = [level for level in levels if pd.isna(pd.to_numeric(level, errors="coerce"))]
        raise InputError(
            f"The trait {name!r} in {where} is text with {len(levels):,} different values, such "
            f"as {listing(words or levels, 3)}. Make them all numbers, or merge them into at most "
            f"{_MOST_LEVELS} groups."
        )
    if len(levels) > 2:
        note(f"Each value of the trait {name!r} but {str(levels[0])!r} is a node of its own.")
    return {
        f"{name}={level}": np.where(codes < 0, np.nan, codes == code)
        for code, level in enumerate(levels[1:], 1)
    }
