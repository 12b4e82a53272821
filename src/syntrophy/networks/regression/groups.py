"""Groups of predictors that enter a regression together."""

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, unknown
from syntrophy.core.notes import note
from syntrophy.networks.regression.sides import Sides
from syntrophy.prepare.adjust import residuals, unit_columns

_LEAST_CORRELATION = 0.5
_MOST_CLUSTERED = 20_000


def check_groups(by: str | None, data: Data) -> None:
    """Refuse a name that is no column of the features."""
    choices = ["auto", "correlation", *data.features.columns[1:]]
    if by is not None and by.lower() not in map(str.lower, choices):
        raise unknown("grouping", by, choices)


def group_codes(by: str | None, sides: Sides) -> Indices | None:
    """Return each predictor's group. Groups never span tables, and one with no label is alone."""
    if by is None:
        return None
    features = sides.data.features.rename(columns=str.lower).take(sides.predictors)
    table, by = sides.data.table_of[sides.predictors], by.lower()
    codes = np.arange(len(table))
    for number in np.unique(table):
        own, name = np.flatnonzero(table == number), sides.data.blocks[number].name
        column = "family" if by == "auto" else by
        labels = features[column].to_numpy(object)[own] if column in features else own * np.nan
        found = pd.factorize(labels)[0]
        found[labels == ""] = -1
        if by == "correlation" or (by == "auto" and found.max() < 0):
            column, found = "correlation", _clusters(residuals(sides.data, sides.x[:, own]).values)
        codes[own] = np.where(found < 0, own, (number + 1) * (len(table) + 1) + found)
        n_groups = counted(len(np.unique(codes[own])), "group")
        note(f"The predictors in {name} form {n_groups}, by {column}.")
    return np.unique(codes, return_inverse=True)[1]


def _clusters(centred: Matrix) -> Indices:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import pdist

    if centred.shape[1] > _MOST_CLUSTERED:
        raise InputError(f"At most {_MOST_CLUSTERED:,} predictors are clustered. See filter.top.")
    if centred.shape[1] < 2:
        return np.zeros(1, np.int64)
    tree = hierarchy.linkage(pdist(unit_columns(centred).T, "sqeuclidean") / 2, "average")
    return hierarchy.fcluster(tree, 1 - _LEAST_CORRELATION, "distance").astype(np.int64)
