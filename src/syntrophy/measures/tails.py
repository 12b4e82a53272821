"""The null distribution of a correlation between skewed variables whose variance follows depth."""

import numpy as np
from scipy import special

from syntrophy._arrays import Matrix, Vector
from syntrophy.prepare.adjust import unit_columns


def null_scores(corr: Matrix, errors: Matrix, size_factors: Matrix, dof: float) -> Matrix:
    """Return, for each correlation, a signed score that is standard normal under independence.

    ``errors`` holds the centred columns that were correlated. Two things make large correlations
    more common than normal theory says: variances that rise and fall together with depth, and
    skewness, as when two rare taxa happen to share a sample.
    """
    n_samples = len(errors)
    standard = unit_columns(errors) * np.sqrt(n_samples)
    squares = standard * standard
    score = corr * np.sqrt(dof)
    if size_factors.shape[1]:
        trend = np.hstack([size_factors, size_factors**2])
        fitted = np.linalg.qr(trend - trend.mean(axis=0))[0].T @ squares
        score /= np.sqrt(1 + np.maximum(fitted.T @ fitted / n_samples, 0))
    skew = np.einsum("ij,ij->j", squares, standard) / n_samples**1.25
    # Wilson and Hilferty's cube root for a gamma with the product's skewness, on its long side.
    stretch = np.maximum(np.outer(skew, skew) * score / 2, 0)
    root = np.cbrt(1 + stretch)
    return 3 * score / (1 + root + root * root)


def two_sided(scores: Vector) -> Vector:
    """Return the p-values of standard normal scores."""
    return 2 * special.ndtr(-np.abs(scores))
