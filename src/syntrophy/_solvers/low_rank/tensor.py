"""The Tucker decomposition of a three-way array."""

import numpy as np

from syntrophy._arrays import Matrix
from syntrophy._solvers.low_rank.axes import compact, leading_axes, on_features


def unfolded(tensor: Matrix, mode: int) -> Matrix:
    """Return the matrix whose rows are the slices along one mode."""
    return np.moveaxis(tensor, mode, 0).reshape(tensor.shape[mode], -1)


def tucker(tensor: Matrix, ranks: list[int], most: int = 500) -> tuple[Matrix, list[Matrix], bool]:
    """Return the core, each mode's orthonormal factors, and whether they converged.

    Higher-order orthogonal iteration (De Lathauwer et al. 2000). The last mode may be wide: it is
    first rotated into no more columns than the others have cells.
    """
    wide = tensor.reshape(-1, tensor.shape[2])
    narrow = compact(wide)
    tensor = narrow.reshape(*tensor.shape[:2], -1)
    first, second = (leading_axes(unfolded(tensor, mode), ranks[mode]).left for mode in (0, 1))
    reached = 0.0
    for _ in range(most):
        slim = second.T @ np.tensordot(first.T, tensor, 1)
        third = leading_axes(unfolded(slim, 2), ranks[2]).left
        small = tensor @ third
        first = leading_axes(unfolded(second.T @ small, 0), ranks[0]).left
        small = np.tensordot(first.T, small, 1)
        second = leading_axes(unfolded(small, 1), ranks[1]).left
        core = second.T @ small
        before, reached = reached, float(np.vdot(core, core))
        if converged := reached - before <= 1e-9 * reached:
            break
    return core, [first, second, on_features(wide, narrow, third)], converged
