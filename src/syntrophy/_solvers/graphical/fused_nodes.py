"""Every node's linear or logistic regression in several groups, under the fused penalty."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._solvers.graphical.joint import shrink_fused

_MOST_STEPS = 3000


class FusedNodes:
    """Minimise the groups' weighted mean losses by accelerated proximal steps, all nodes at once.

    A group's ``design`` has the nodes' columns, then those that are not penalised. The nodes that
    are ``binary`` have its ``states`` as their responses, with NaN for a gap; the others have
    their own columns. ``coef[k, j]`` is the regression of node j in group k.
    """

    def __init__(
        self, designs: Sequence[Matrix], states: Sequence[Matrix], binary: Mask, sizes: Vector
    ) -> None:
        self._designs, self._states, self._binary, self._sizes = designs, states, binary, sizes
        self._grams = np.array([x.T @ x / len(x) for x in designs])
        curvature = max(np.max(np.linalg.eigvalsh(self._grams)[:, -1] * sizes), 1e-12)
        self._step = np.where(binary, 4, 1)[:, None] / curvature
        self.coef = np.zeros((len(designs), len(binary), designs[0].shape[1]))

    def gradient(self, coef: Matrix) -> Matrix:
        """Return the slopes of the weighted losses."""
        slopes = np.empty(coef.shape)
        for k, (x, y) in enumerate(zip(self._designs, self._states, strict=True)):
            gram, wide = self._grams[k], x.shape[1] > 2 * len(x)
            slopes[k] = (coef[k] @ x.T / len(x)) @ x if wide else coef[k] @ gram
            slopes[k] -= gram[: len(self._binary)]
            errors = np.nan_to_num(special.expit(x @ coef[k, self._binary].T) - y)
            slopes[k, self._binary] = errors.T @ x / len(x)
        return slopes * self._sizes[:, None, None]

    def solve(self, sparsity: Matrix, similarity: Matrix, tol: float) -> bool:
        """Go on from the last solution, with each node's penalties in a row; say if it settled."""
        unpenalised = (0, 0), (0, self.coef.shape[2] - len(sparsity))
        cuts = [np.pad(self._step * own, unpenalised).ravel() for own in (sparsity, similarity)]
        ahead, run = self.coef, np.zeros((len(sparsity), 1))
        for _ in range(_MOST_STEPS):
            moved = ahead - self._step * self.gradient(ahead)
            shrink_fused(moved.reshape(len(moved), -1), *cuts)
            pushed, change, self.coef = moved - ahead, moved - self.coef, moved
            if np.abs(pushed / self._step).max() <= tol:
                return True
            # A node's momentum is dropped once it points uphill (O'Donoghue and Candès 2015).
            run = (run + 1) * (np.einsum("kji,kji->j", pushed, change) > 0)[:, None]
            ahead = moved + run / (run + 3) * change
        return False
