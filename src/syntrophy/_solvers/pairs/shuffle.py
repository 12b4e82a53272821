"""Shuffle each column of a matrix on its own, within groups of rows."""

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.kernel import kernel


@kernel
def shuffle_within(values: Matrix, order: Indices, bounds: Indices, uniform: Matrix) -> Matrix:
    """Shuffle within each group ``order[bounds[g]:bounds[g + 1]]``, by one uniform draw a cell."""
    shuffled = values.copy()
    for group in range(len(bounds) - 1):
        start = bounds[group]
        for place in range(start + 1, bounds[group + 1]):
            row = order[place]
            for j in range(values.shape[1]):
                other = order[start + int(uniform[place, j] * (place - start + 1))]
                shuffled[row, j], shuffled[other, j] = shuffled[other, j], shuffled[row, j]
    return shuffled
