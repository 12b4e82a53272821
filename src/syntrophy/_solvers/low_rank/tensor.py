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
    by_first, reached = unfolded(tensor, 0), 0.0

    def slim() -> Matrix:
        fewer = (first.T @ by_first).reshape(-1, *tensor.shape[1:])
        return (second.T @ fewer).reshape(-1, tensor.shape[2])

    third = leading_axes(slim(), ranks[2]).right
    for _ in range(most):
        cells = slim()
        third = np.linalg.qr(cells.T @ (cells @ third))[0]  # one power step keeps up
        small = (narrow @ third).reshape(*tensor.shape[:2], -1)
        first = leading_axes((second.T @ small).reshape(len(small), -1), ranks[0]).left
        core = (first.T @ small.reshape(len(small), -1)).reshape(-1, *small.shape[1:])
        second = leading_axes(core.swapaxes(0, 1).reshape(core.shape[1], -1), ranks[1]).left
        core = second.T @ core
        before, reached = reached, float(np.vdot(core, core))
        if converged := reached - before <= 1e-9 * reached:
            break
    turn = leading_axes(unfolded(core, 2), ranks[2]).left
    core, third = core @ turn, third @ turn
    return core, [first, second, on_features(wide, narrow, third)], converged
