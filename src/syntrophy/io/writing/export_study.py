"""Write the parts of a study as plain tables, which ``read`` takes back unchanged."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from syntrophy.core.errors import InputError
from syntrophy.core.study import Study
from syntrophy.io.writing.guard import guard, separator_for, write_table

_CELLS_AT_ONCE = 2_000_000


def write_values(study: Study, name: str, path: Path) -> None:
    """Write a table with features in rows. A sparse one is made dense a few rows at a time."""
    table = study.tables[name]
    by_feature: Any = table.values.T
    if not isinstance(by_feature, np.ndarray):
        by_feature = by_feature.tocsr()
    ids, step = table.features.index.rename("feature_id"), _CELLS_AT_ONCE // table.shape[0] + 1
    separator = separator_for(path)
    with path.open("w", encoding="utf-8", newline="") as file:
        for start in range(0, len(ids), step):
            rows = by_feature[start : start + step]
            rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
            if table.scale in ("counts", "binary") and (rows % 1 == 0).all():
                rows = rows.astype(np.int64)
            frame = pd.DataFrame(rows, ids[start : start + step], table.samples)
            guard(frame).to_csv(file, sep=separator, header=start == 0, lineterminator="\n")


def write_metadata(study: Study, name: str, path: Path) -> None:
    """Write the sample sheet's rows for the samples of a table."""
    if study.metadata.columns.empty:
        raise InputError("There is no sample sheet to write. Give one with --metadata.")
    samples = study.tables[name].samples.intersection(study.metadata.index, sort=False)
    write_table(study.metadata.loc[samples].rename_axis("sample_id"), path, index=True)


def write_taxonomy(study: Study, name: str, path: Path) -> None:
    """Write the taxonomy of a table's features."""
    features = study.tables[name].features
    if features.columns.empty:
        raise InputError(f"{study.origin(name)} has no taxonomy. Give one with --taxonomy.")
    write_table(features.rename_axis("feature_id"), path, index=True)
