"""Read a study from files or objects."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from syntrophy.core.errors import InputError
from syntrophy.core.study import Design, Study
from syntrophy.core.table import Scale, Source, Table
from syntrophy.io.options import ReadOptions

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")


def read(
    tables: Any,
    *,
    metadata: Any = None,
    taxonomy: Any = None,
    subject: str | None = None,
    block: str | None = None,
    time: str | None = None,
    **options: Any,
) -> Study:
    """Read tables, sample metadata and taxonomy, and match them by id.

    Further keywords are the fields of ``ReadOptions``.
    """
    chosen = ReadOptions(**options)
    if isinstance(tables, list | tuple):
        tables = (
            {Path(path).name.split(".")[0]: path for path in tables}
            if len(tables) > 1
            else tables[0]
        )
    named = tables if isinstance(tables, Mapping) else {"taxa": tables}
    sources = {
        name: _source(Path(item))
        for name, item in {**named, "metadata": metadata, "taxonomy": taxonomy}.items()
        if isinstance(item, str | Path)
    }
    result = {name: _table(name, item, taxonomy, chosen) for name, item in named.items()}
    sheet = pd.DataFrame() if metadata is None else _frame(metadata)
    return Study(result, sheet, Design(subject, block, time), sources)


def _source(path: Path) -> Source:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return Source(path.name, hashlib.sha256(path.read_bytes()).hexdigest())


def _frame(item: Any) -> pd.DataFrame:
    if isinstance(item, pd.DataFrame):
        return item.rename(index=str, columns=str)
    separator = "," if str(item).endswith(".csv") else "\t"
    names = list(pd.read_csv(item, sep=separator, nrows=0))
    ids = "Sample" if "Sample" in names else names[0]
    return pd.read_csv(
        item, sep=separator, dtype={ids: str}, keep_default_na=False, na_values=["", "NA"]
    ).set_index(ids)


def _table(name: str, item: Any, taxonomy: Any, options: ReadOptions) -> Table:
    values: Any
    if str(item).endswith(".biom"):
        import biom

        loaded = biom.load_table(str(item))
        values = sparse.csr_array(loaded.matrix_data.T)
        samples, ids = pd.Index(loaded.ids()), pd.Index(loaded.ids("observation"))
    else:
        frame = _frame(item)
        if not isinstance(item, pd.DataFrame) and "sample" not in str(frame.index.name).lower():
            frame = frame.T
        values = np.ascontiguousarray(frame, dtype=float)
        samples, ids = frame.index, frame.columns
    features = pd.DataFrame(index=ids)
    if taxonomy is not None:
        features = _frame(taxonomy).reindex(ids).replace("^[a-z]__", "", regex=True)
        features = features.mask(features == "").set_axis(RANKS[: features.shape[1]], axis=1)
    cells = values.data if sparse.issparse(values) else values
    scale: Scale = "continuous"
    if (cells >= 0).all() and (cells % 1 == 0).all():
        scale = "counts"
    elif (cells >= 0).all() and np.allclose(values.sum(axis=1), 1):
        scale = "proportions"
    told, compositional = (
        value.get(name) if isinstance(value, Mapping) else value
        for value in (options.scale, options.compositional)
    )
    return Table.of(values, samples, features, told or scale, compositional)
