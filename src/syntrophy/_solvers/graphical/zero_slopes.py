"""Regress a prediction on a variable's non-zero part and on its zeros, for every variable."""

import numpy as np

from syntrophy._arrays import Mask, Matrix
from syntrophy._solvers.kernel import kernel

_TINY = 1e-9


@kernel
def zero_slopes(values: Matrix, zero: Mask, predicted: Matrix) -> Matrix:
    """Split each column, less its mean where it is not ``zero``, into two orthogonal parts.

    ``predicted`` has one centred row per column. The six rows returned are: that mean; the sums
    of squares of the non-zero part and of the zeros; the prediction's slope on each; its variance.
    """
    n_samples, n_variables = values.shape
    result = np.empty((6, n_variables))
    for j in range(n_variables):
        total = found = 0.0
        for i in range(n_samples):
            total += values[i, j] * (1 - zero[i, j])
            found += 1 - zero[i, j]
        level = total / max(found, 1.0)
        among_size = below_size = among_product = below_product = below_total = scatter = 0.0
        for i in range(n_samples):
            below = (values[i, j] - level) * zero[i, j]
            among = values[i, j] - level - below
            among_size += among * among
            below_size += below * below
            below_total += below
            among_product += among * predicted[j, i]
            below_product += below * predicted[j, i]
            scatter += predicted[j, i] * predicted[j, i]
        among_size += _TINY
        below_size += _TINY - below_total * below_total / n_samples
        result[0, j], result[1, j], result[2, j] = level, among_size, below_size
        result[3, j], result[4, j] = among_product / among_size, below_product / below_size
        result[5, j] = scatter / n_samples + _TINY
    return result
