"""A network of features that are alike in what is known of them, such as traits or domains."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.notes import note
from syntrophy.io.side.members import Lookup
from syntrophy.io.side.tables import numbers_of, opened, reading
from syntrophy.models.propagation.sources import Layers

# Every pair has a weight, so the memory grows with the square of this.
_MOST_FEATURES = 5000


def alike(annotations: Any, width: float, data: Data) -> Layers:
    """Link every two annotated features of the study by a Gaussian kernel."""
    from scipy.spatial.distance import pdist, squareform

    with reading(annotations, "annotations"):
        values = _of_features(annotations, data.features)
        distances = pdist(_standardised(values.to_numpy()))
    weights = np.exp(-((distances / (width * np.median(distances[distances > 0]))) ** 2))
    if not weights.any():
        raise InputError(f"No two features are linked at a width of {width:g}. Raise it.")
    own, rows = sparse.csr_array(squareform(weights)), values.index.to_numpy()
    starts = own.indptr[np.searchsorted(rows, np.arange(data.n_features + 1))]
    parts = own.data, rows.astype(own.indices.dtype)[own.indices], starts
    whole = sparse.csr_array(parts, shape=(data.n_features, data.n_features))
    return Layers(data.features, {"annotations": whole})


def _of_features(annotations: Any, features: pd.DataFrame) -> pd.DataFrame:
    """Return the numbers of each annotated feature, indexed by its position."""
    table, lookup = numbers_of(opened(annotations)), Lookup(features)
    if len(table.rows.columns):
        note(f"Left out the columns of text: {listing(table.rows.columns)}. Code them as 0 and 1.")
    values = table.column_values(np.ones(len(table.columns), bool)).astype(np.float64)
    values[~np.isfinite(values)] = np.nan
    ids = table.rows.index.tolist()
    filled: list[int] = np.flatnonzero(~np.isnan(values).all(axis=1)).tolist()
    named, lines = {line: lookup(ids[line]) for line in filled}, dict[int, int]()
    for line in sorted(named, key=lambda line: -len(named[line])):  # the narrowest name wins
        for row in named[line]:
            before, lines[row] = lines.get(row, line), line
            as_narrow = len(named[before]) == len(named[line])
            if as_narrow and not np.array_equal(values[before], values[line], equal_nan=True):
                raise InputError(
                    f"The rows {ids[before]!r} and {ids[line]!r} give the same feature different "
                    "values. Keep one."
                )
    if not 2 <= len(lines) <= _MOST_FEATURES:
        raise InputError(
            f"Its rows ({listing(ids, 3)}) describe {len(lines):,} of the features used "
            f"({listing(features['feature'], 3)}), and must describe 2 to {_MOST_FEATURES:,}. "
            "Give one row for each feature, with its id first and then numbers."
        )
    rows = sorted(lines)
    if len(lacking := features["feature"].drop(features.index[rows])):
        note(f"Left out {counted(len(lacking), 'feature')} with no values: {listing(lacking)}.")
    return pd.DataFrame(values[[lines[row] for row in rows]], rows)


def _standardised(values: Matrix) -> Matrix:
    """Give each column that varies the same spread, so that its unit does not matter."""
    values = values[:, np.fmin.reduce(values) < np.fmax.reduce(values)]
    if not values.size:
        raise InputError("No column of numbers differs between the features. Add one that does.")
    if gaps := int(np.isnan(values).sum()):
        note(f"Replaced {counted(gaps, 'missing value')} by the column's mean.")
    return np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
