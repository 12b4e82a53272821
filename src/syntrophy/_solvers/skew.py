"""Normal scores of skewed statistics."""

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.kernel import kernel


@kernel
def unskewed(
    corr: Matrix, shared_variance: Matrix, skew: Vector, column_skew: Vector, dof: float
) -> Matrix:
    """Return normal scores of correlations with null skewness ``skew[j] * column_skew[k]``.

    Their variance is (1 + ``shared_variance``) / ``dof``, and never less than 1 / ``dof``. On its
    long side the null is taken as a gamma, normalised by Wilson and Hilferty's cube root.
    """
    scores = np.empty(corr.shape)
    for j in range(len(corr)):
        for k in range(corr.shape[1]):
            score = corr[j, k] * np.sqrt(dof / (1 + max(shared_variance[j, k], 0.0)))
            cube = 1 + max(skew[j] * column_skew[k] * score / 2, 0.0)
            # Halley's steps from the power 5/16, because unlike cbrt they vectorise.
            fourth_root = np.sqrt(np.sqrt(cube))
            root = fourth_root * np.sqrt(np.sqrt(fourth_root))
            for _ in range(2):
                root *= (root**3 + 2 * cube) / (2 * root**3 + cube)
            scores[j, k] = 3 * score / (1 + root + root * root)
    return scores
