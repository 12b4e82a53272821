"""The stretch of time in which two series agree, or disagree, most."""

import numpy as np
from numpy.typing import NDArray

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.kernel import kernel


@kernel
def best_windows(
    x: NDArray[np.float32], y: NDArray[np.float32], bounds: Indices, delay: int, triangle: bool
) -> Matrix:
    """Return the greatest signed sum of x[t] y[t + delay] over a window, for each two columns.

    Series s has the rows ``bounds[s]:bounds[s + 1]``. Each has its own window, and their sums of
    one sign are added. With ``triangle``, only the pairs above the diagonal are worked out.
    """
    best = np.zeros((x.shape[1], y.shape[1]))
    for j in range(x.shape[1]):
        first = j + 1 if triangle else 0
        width = y.shape[1] - first
        up, down = np.zeros(width, np.float32), np.zeros(width, np.float32)
        most, least = np.zeros(width, np.float32), np.zeros(width, np.float32)
        gain, loss = np.zeros(width, np.float32), np.zeros(width, np.float32)
        zero = np.float32(0)
        for s in range(len(bounds) - 1):
            for t in range(bounds[s] + max(-delay, 0), bounds[s + 1] - max(delay, 0)):
                own, others = x[t, j], y[t + delay, first:]
                for k in range(width):
                    # Reading every value first lets the loop vectorise.
                    rise, fall = up[k] + own * others[k], down[k] + own * others[k]
                    highest, lowest = most[k], least[k]
                    up[k] = rise if rise > zero else zero
                    down[k] = fall if fall < zero else zero
                    most[k] = rise if rise > highest else highest
                    least[k] = fall if fall < lowest else lowest
            for k in range(width):
                gain[k] += most[k]
                loss[k] += least[k]
                up[k] = down[k] = most[k] = least[k] = zero
        for k in range(width):
            best[j, first + k] = gain[k] if gain[k] >= -loss[k] else loss[k]
    return best


def window_of(products: Matrix) -> tuple[Indices, Indices]:
    """Return the first and last row of the run with the greatest sum, in each column."""
    sums = np.cumsum(np.vstack([np.zeros(products.shape[1]), products]), axis=0)
    stop = (sums - np.minimum.accumulate(sums, axis=0)).argmax(axis=0)
    before = np.where(np.arange(len(sums))[:, None] <= stop, sums, np.inf)
    return len(sums) - 1 - before[::-1].argmin(axis=0), stop - 1
