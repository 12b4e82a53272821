"""Checks and small steps shared by the measures that cannot take every kind of data."""

from dataclasses import replace

import numpy as np

from syntrophy._arrays import Mask, Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, listing


def require_one_table(data: Data, what: str) -> None:
    """Refuse anything but a single table of abundances."""
    if len(data.blocks) > 1:
        names = listing(block.name for block in data.blocks)
        raise InputError(
            f"{what} takes one table, but the study has {len(data.blocks)}: {names}. "
            "Give one of them, or use the method 'direct', which links several."
        )
    if not data.blocks[0].holds_abundances:
        raise InputError(
            f"{what} needs counts or proportions, but the table is {data.blocks[0].scale}. "
            "Use the method 'direct' or 'spearman'."
        )


def require_amounts(data: Data, what: str) -> None:
    """Refuse negative or missing values, such as log-ratios."""
    if not data.values.min() >= 0:
        raise InputError(
            f"{what} needs amounts, but some values are negative or missing. "
            "Leave the transform at its default, or use the method 'spearman'."
        )


def require_no_design(data: Data, what: str) -> None:
    """Refuse covariates and repeated measures."""
    if data.covariates.shape[1] or data.subjects is not None:
        asked = "covariates" if data.covariates.shape[1] else "repeated samples of a subject"
        raise InputError(
            f"{what} cannot adjust for {asked}. Use the method 'direct' or 'spearman', which can."
        )


def varying(data: Data) -> Mask:
    """Return which features can have edges: those present, and not constant, in these rows."""
    return (data.occurrences > 0) & (data.values != data.values[0]).any(axis=0)


def among_all(matrix: Matrix, kept: Mask) -> Matrix:
    """Return the correlations of all features, from those of the ``kept`` ones."""
    full = np.eye(len(kept))
    full[np.ix_(kept, kept)] = matrix
    return full


def without_size(data: Data, values: Matrix) -> Data:
    """Return the data with other values, which are not to be adjusted for a size factor."""
    return replace(data, values=values, size_factors=data.size_factors[:, :0])
