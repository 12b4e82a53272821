"""Split a study's samples by a metadata column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.notes import note
from syntrophy.core.study import Study

MIN_GROUP_SIZE = 8


def only_groups(study: Study, by: str | None, groups: Sequence[str] | None) -> Study:
    """Return the study without the samples of groups that were not asked for."""
    if groups is None:
        return study
    if by is None:
        raise InputError("Groups were named without their column. Give it with --by.")
    labels = _labels(study, by)
    for name in map(str, groups):
        if name not in labels.to_numpy():
            where = f"column {by!r} of {study.origin('metadata')}"
            raise unknown("group", name, labels.dropna().unique(), where)
    other = labels.notna() & ~labels.isin([str(name) for name in groups])
    if other.any():
        note(
            f"Left out {counted(int(other.sum()), 'sample')} of other groups: "
            f"{listing(labels[other].unique())}."
        )
    return study.subset(labels.index[~other])


def group_codes(
    study: Study, by: str, groups: Sequence[str] | None
) -> tuple[tuple[str, ...], Indices]:
    """Return the groups' names, and each sample's group as a position among them."""
    labels = _labels(study, by)
    names = sorted(labels.unique()) if groups is None else list(dict.fromkeys(map(str, groups)))
    codes = pd.Index(names).get_indexer(pd.Index(labels)).astype(np.int64)
    sizes = np.bincount(codes, minlength=len(names))
    small = [
        f"{name!r} has {n}" for name, n in zip(names, sizes, strict=True) if n < MIN_GROUP_SIZE
    ]
    if small:
        raise InputError(
            f"A group needs at least {MIN_GROUP_SIZE} usable samples, but in column {by!r} of "
            f"{study.origin('metadata')}, {listing(small)}. Name the groups to use with --groups, "
            "or fit one network to all samples."
        )
    return tuple(names), codes


def split_by(
    data: Data, study: Study, by: str | None, groups: Sequence[str] | None
) -> dict[str, Data]:
    """Return the prepared data of each group by name; without ``by``, all of it under ""."""
    if by is None:
        return {"": data}
    names, codes = group_codes(study, by, groups)
    return {name: data.take(np.flatnonzero(codes == k)) for k, name in enumerate(names)}


def _labels(study: Study, by: str) -> pd.Series:
    """Return the column as text, with 1.0 as "1": a gap makes whole numbers floats."""
    return (
        study.column(by)
        .map(
            lambda value: f"{value:.15g}" if isinstance(value, float) else str(value),
            na_action="ignore",
        )
        .astype(object)
    )
