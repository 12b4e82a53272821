"""The null distribution of a correlation between skewed variables whose variance follows depth."""

from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.pairs.skew import unskewed
from syntrophy.prepare.adjust import Subjects, centred_basis, unit_columns


class NullShape(NamedTuple):
    """What makes large correlations more common than normal theory says.

    Variances may rise and fall together, with depth or from subject to subject. And products are
    skewed, as when two rare taxa happen to share a sample. The cross-products of the columns of
    ``profiles`` add to the variance of a correlation.
    """

    profiles: Matrix
    skew: Vector

    @classmethod
    def of(cls, errors: Matrix, size_factors: Matrix, subjects: Indices | None) -> "NullShape":
        """Measure both on the centred columns that are correlated."""
        return cls(*_profiles(errors, size_factors, subjects))

    def widened(self, *profiles: Matrix) -> "NullShape":
        """Return the shape with further sources of variance."""
        return self._replace(profiles=np.vstack([self.profiles, *profiles]))

    def scores(
        self,
        corr: Matrix,
        dof: float,
        rows: slice | Indices = slice(None),
        columns: slice | Indices = slice(None),
    ) -> Matrix:
        """Return signed scores that are standard normal under the null, for these rows' pairs."""
        shared = self.profiles[:, rows].T.copy() @ self.profiles[:, columns]  # syrk would be slower
        return unskewed(
            np.ascontiguousarray(corr), shared, self.skew[rows], self.skew[columns], float(dof)
        )


def null_scores(
    corr: Matrix, errors: Matrix, size_factors: Matrix, dof: float, subjects: Indices | None = None
) -> Matrix:
    """Return the standard normal scores of the correlations between the columns of ``errors``."""
    return NullShape.of(errors, size_factors, subjects).scores(corr, dof)


def null_scores_between(
    corr: Matrix,
    errors: tuple[Matrix, Matrix],
    size_factors: Matrix,
    dof: float,
    subjects: Indices | None = None,
) -> Matrix:
    """Do as ``null_scores``, for the correlations of one set of columns with another."""
    (rows, row_skew), (columns, skew) = (_profiles(e, size_factors, subjects) for e in errors)
    return unskewed(np.ascontiguousarray(corr), rows.T @ columns, row_skew, skew, float(dof))


def _profiles(
    errors: Matrix, size_factors: Matrix, subjects: Indices | None
) -> tuple[Matrix, Vector]:
    """Return how each column's variance rises and falls, and its skew."""
    n_samples = len(errors)
    unit = unit_columns(errors)
    squares = unit * unit
    trends = centred_basis(np.hstack([size_factors, size_factors**2]))
    profiles = trends.T @ squares * np.sqrt(n_samples)
    if subjects is not None and (repeated := Subjects.of(subjects)) is not None:
        profiles = np.vstack([profiles, _subject_profiles(repeated, unit, squares)])
    skew = np.einsum("ij,ij->j", squares, unit) * n_samples**0.25
    return profiles, skew


def _subject_profiles(subjects: Subjects, unit: Matrix, squares: Matrix) -> Matrix:
    """Return rows whose cross-products add to the variance of a correlation."""
    n_samples, sizes = len(unit), subjects.sizes[:, None]
    uneven = (subjects.means(squares) - 1 / n_samples) * np.sqrt(n_samples * sizes)
    # A feature that never varies within a subject has only the subjects' degrees of freedom.
    between = (sizes * subjects.means(unit) ** 2).sum(axis=0)
    share = len(sizes) / n_samples
    return np.vstack([uneven, np.maximum(between - share, 0) / np.sqrt(share * (1 - share))])


def two_sided(scores: Vector) -> Vector:
    """Return the p-values of standard normal scores."""
    return 2 * special.ndtr(-np.abs(scores))
