"""Remove from each feature what covariates and repeated measures explain."""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data


class Residuals(NamedTuple):
    """Centred columns without gaps, and the degrees of freedom left in each."""

    values: Matrix
    dof: int


def residuals(data: Data, values: Matrix | None = None) -> Residuals:
    """Adjust the data's values, or others with the same rows, such as their ranks.

    The regressors are an intercept, the size factors, the covariates and the subjects. A missing
    value becomes a residual near zero, which adds nothing to any association.
    """
    values = data.values if values is None else values
    if data.may_have_gaps and (missing := np.isnan(values)).any():
        seen = np.maximum(len(values) - missing.sum(axis=0), 1)
        values = np.where(missing, np.nansum(values, axis=0) / seen, values)
    values = values - values.mean(axis=0)
    regressors = [data.size_factors, data.covariates]
    if data.subjects is not None:
        regressors.append(data.subjects[:, None] == np.unique(data.subjects))
    if not any(columns.shape[1] for columns in regressors):
        return Residuals(values, len(values) - 1)
    basis = _centred_basis(np.hstack(regressors))
    values -= basis @ (basis.T @ values)
    return Residuals(values, len(values) - 1 - basis.shape[1])


def _centred_basis(regressors: Matrix) -> Matrix:
    """Return orthonormal columns that span the centred regressors, which may be collinear."""
    basis, spread, _ = np.linalg.svd(
        unit_columns(regressors - regressors.mean(axis=0)), full_matrices=False
    )
    return basis[:, spread > 1e-8]


def unit_columns(centred: Matrix) -> Matrix:
    """Scale each column to length 1. One that holds only rounding error becomes zero."""
    length = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    return centred / np.where(length > 1e-11, length, np.inf)
