"""Normal scores of skewed statistics."""

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.kernel import kernel


@kernel
def unskewed(
    corr: Matrix, shared_variance: Matrix, row_skew: Vector, skew: Vector, dof: float
) -> Matrix:
    """Return normal scores of correlations whose null has skewness ``row_skew[j] * skew[k]``.

    Their variance is (1 + ``shared_variance``) / ``dof``, and never less than 1 / ``dof``. On its
    long side the null is taken as a gamma, normalised by Wilson and Hilferty's cube root. Without
    skew, the score is that of the t-test to third order.
    """
    scores = np.empty(corr.shape)
    for j in range(len(corr)):
        for k in range(len(skew)):
            stretched = corr[j, k] * (1 + corr[j, k] * corr[j, k] / 4)
            score = stretched * np.sqrt(max(dof - 1.5, 0.0) / (1 + max(shared_variance[j, k], 0.0)))
            cube = 1 + max(row_skew[j] * skew[k] * score / 2, 0.0)
            # Halley's steps from the power 5/16, because unlike cbrt they vectorise.
            fourth_root = np.sqrt(np.sqrt(cube))
            root = fourth_root * np.sqrt(np.sqrt(fourth_root))
            for _ in range(2):
                root *= (root**3 + 2 * cube) / (2 * root**3 + cube)
            scores[j, k] = 3 * score / (1 + root + root * root)
    return scores
