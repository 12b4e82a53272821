"""Remove from each feature what covariates and repeated measures explain."""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix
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
    are then made uncorrelated. A feature is adjusted on the samples where it was measured, and a
    missing value becomes a residual of zero, which adds nothing to any association.
    """
    values = data.values if values is None else values
    regressors = np.hstack([data.size_factors, data.covariates])
    subjects = None if data.subjects is None else Subjects.of(data.subjects)
    gappy = np.flatnonzero(np.isnan(values).any(axis=0) if data.may_have_gaps else [])
    if len(gappy):
        seen, values = ~np.isnan(values[:, gappy]), values.copy()
        values[:, gappy] = _filled(values[:, gappy], seen, regressors, subjects)
    values = values - values.mean(axis=0)
    if subjects is not None:
        values, dof = _whitened(values, regressors, subjects)
    else:
        basis = centred_basis(regressors)
        dof = len(values) - 1 - basis.shape[1]
        if basis.size:
            values -= basis @ (basis.T @ values)
    if len(gappy):
        left = values[:, gappy] * seen
        values[:, gappy] = (left - left.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)) * seen
    return Residuals(values, dof)


def residual_dof(data: Data) -> int:
    """Return the degrees of freedom that ``residuals`` leaves."""
    return residuals(data, data.values[:, :0]).dof


def _filled(values: Matrix, seen: Mask, regressors: Matrix, subjects: Subjects | None) -> Matrix:
    """Fill each gap with what the regressors and the subject's other samples predict of it."""
    level = np.nansum(values, axis=0) / np.maximum(seen.sum(axis=0), 1)
    known = np.where(seen, values - level, 0.0)
    basis = np.column_stack([np.full(len(seen), len(seen) ** -0.5), centred_basis(regressors)])
    size = basis.shape[1]
    grams = (seen.T @ (basis[:, :, None] * basis[:, None]).reshape(len(seen), -1)).reshape(
        -1, size, size
    )
    # The slight ridge covers a regressor that is constant wherever a feature was measured.
    slopes = np.linalg.solve(grams + 1e-13 * np.eye(size), (known.T @ basis)[..., None])
    fitted = basis @ slopes[..., 0].T
    if subjects is not None:
        share = np.maximum(subjects.means(seen.astype(np.float64)), 1e-9)
        fitted += (subjects.means((known - fitted) * seen) / share)[subjects.codes]
    return np.where(seen, known, fitted)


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
