"""Remove from each feature what covariates and repeated measures explain."""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.data import Data

# Beyond this, the variation within subjects is too slight to be scaled up as if it were data.
_MOST_BETWEEN_SUBJECTS = 0.95


class Residuals(NamedTuple):
    """Centred columns without gaps, and the degrees of freedom left in each."""

    values: Matrix
    dof: int


class Subjects(NamedTuple):
    """Each sample's subject, numbered without gaps, and each subject's number of samples."""

    codes: Indices
    sizes: Indices

    @classmethod
    def of(cls, subjects: Indices) -> "Subjects | None":
        """Return the subjects, unless there is only one or none was sampled twice."""
        _, codes, sizes = np.unique(subjects, return_inverse=True, return_counts=True)
        return cls(codes, sizes) if 1 < len(sizes) < len(codes) else None

    def means(self, values: Matrix) -> Matrix:
        """Return each subject's column means."""
        ordered = values[np.argsort(self.codes, kind="stable")]
        return np.add.reduceat(ordered, np.cumsum(self.sizes) - self.sizes) / self.sizes[:, None]


def residuals(data: Data, values: Matrix | None = None) -> Residuals:
    """Adjust the data's values, or others with the same rows, such as their ranks.

    The regressors are an intercept, the size factors and the covariates. Samples of one subject
    are then made uncorrelated. A missing value becomes a residual near zero, which adds nothing
    to any association.
    """
    values = data.values if values is None else values
    if data.may_have_gaps and (missing := np.isnan(values)).any():
        seen = np.maximum(len(values) - missing.sum(axis=0), 1)
        values = np.where(missing, np.nansum(values, axis=0) / seen, values)
    values = values - values.mean(axis=0)
    regressors = np.hstack([data.size_factors, data.covariates])
    if data.subjects is not None and (subjects := Subjects.of(data.subjects)) is not None:
        return _whitened(values, regressors, subjects)
    basis = centred_basis(regressors)
    if basis.size:
        values -= basis @ (basis.T @ values)
    return Residuals(values, len(values) - 1 - basis.shape[1])


def _whitened(values: Matrix, regressors: Matrix, subjects: Subjects) -> Residuals:
    """Shrink subjects' means by each feature's intraclass correlation (Fuller and Battese 1973).

    The variation within and between subjects is regressed apart, so that the two stay orthogonal
    however each feature weighs them.
    """
    codes, sizes = subjects
    means, regressor_means = subjects.means(values)[codes], subjects.means(regressors)[codes]
    within, within_dof = _regressed(values - means, regressors - regressor_means)
    between, between_dof = _regressed(means, regressor_means)
    within_dof, between_dof = len(codes) - len(sizes) - within_dof, len(sizes) - 1 - between_dof
    if min(within_dof, between_dof) > 0:
        square_within = np.einsum("ij,ij->j", within, within) / within_dof
        square_between = np.einsum("ij,ij->j", between, between) / between_dof
        usual_size = (len(codes) - sizes @ sizes / len(codes)) / (len(sizes) - 1)
        of_subjects = np.maximum(square_between - square_within, 0) / usual_size
        intraclass = of_subjects / np.maximum(of_subjects + square_within, 1e-300)
        intraclass = np.minimum(intraclass, _MOST_BETWEEN_SUBJECTS)
        between /= np.sqrt(1 + sizes[codes, None] * intraclass / (1 - intraclass))
    whitened = within + between
    return Residuals(whitened - whitened.mean(axis=0), within_dof + between_dof)


def _regressed(centred: Matrix, regressors: Matrix) -> tuple[Matrix, int]:
    basis = centred_basis(regressors)
    return centred - basis @ (basis.T @ centred), basis.shape[1]


def centred_basis(regressors: Matrix) -> Matrix:
    """Return orthonormal columns that span the centred regressors, which may be collinear."""
    if not regressors.size:
        return regressors
    unit = unit_columns(regressors - regressors.mean(axis=0))
    basis, spread, _ = np.linalg.svd(unit, full_matrices=False)
    return basis[:, spread > 1e-8]


def unit_columns(centred: Matrix) -> Matrix:
    """Scale each column to length 1. One that holds only rounding error becomes zero."""
    length = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    return centred * (1 / np.where(length > 1e-11, length, np.inf))
