"""How much each predictor lowers the error of a random forest (Breiman 2001)."""

import numpy as np
from numpy.typing import NDArray

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.kernel import kernel

_BINS = 32
_SMALLEST_SPLIT = 6


def binned(x: Matrix) -> NDArray[np.uint8]:
    """Return one row for each predictor, holding its quantile bin in each sample."""
    cuts = np.quantile(x, np.arange(1, _BINS) / _BINS, axis=0, method="lower")
    return np.array([np.searchsorted(*pair) for pair in zip(cuts.T, x.T, strict=True)], np.uint8)


def importances(
    bins: NDArray[np.uint8], y: Vector, n_trees: int, rng: np.random.Generator
) -> Vector:
    """Return the mean fall in squared error from splits on each predictor.

    Trees grow on bootstrap samples and try a third of the predictors at each split. For a 0/1
    response the squared error is half of Gini's impurity.
    """
    draws = rng.integers(len(y), size=(n_trees, len(y)))
    gain = np.zeros(len(bins))
    _grow(bins, y - y.mean(), draws, rng.permutation(len(bins)), int(rng.integers(2**31)), gain)
    return gain / n_trees


@kernel
def _grow(
    bins: NDArray[np.uint8],
    y: Vector,
    draws: NDArray[np.int64],
    order: NDArray[np.int64],
    state: int,
    gain: Vector,
) -> None:
    n_predictors, n = bins.shape
    sums, counts = np.zeros(_BINS), np.zeros(_BINS, np.int64)
    stack, inverse = np.empty((n + 1, 2), np.int64), np.zeros(n + 1)
    for size in range(1, n + 1):
        inverse[size] = 1 / size
    for rows in draws:
        stack[0, 0], stack[0, 1], depth = 0, n, 1
        while depth:
            depth -= 1
            start, stop = stack[depth, 0], stack[depth, 1]
            size, total = stop - start, 0.0
            if size < _SMALLEST_SPLIT:
                continue
            for i in range(start, stop):
                total += y[rows[i]]
            unsplit = total * total * inverse[size]
            best, chosen, cut = unsplit + 1e-12, -1, 0
            for tried in range(max(n_predictors // 3, 1)):
                state = (state * 1103515245 + 12345) & 0x7FFFFFFF
                swap = tried + (state * (n_predictors - tried) >> 31)
                order[tried], order[swap] = order[swap], order[tried]
                own = bins[order[tried]]
                for i in range(start, stop):
                    sums[own[rows[i]]] += y[rows[i]]
                    counts[own[rows[i]]] += 1
                below, count = 0.0, 0
                for place in range(_BINS):
                    below, count = below + sums[place], count + counts[place]
                    sums[place], counts[place] = 0.0, 0
                    above = total - below
                    fit = below * below * inverse[count] + above * above * inverse[size - count]
                    if fit > best:
                        best, chosen, cut = fit, order[tried], place
            if chosen < 0:
                continue
            gain[chosen] += best - unsplit
            middle = start
            for i in range(start, stop):
                if bins[chosen, rows[i]] <= cut:
                    rows[i], rows[middle] = rows[middle], rows[i]
                    middle += 1
            if start < middle < stop:
                stack[depth, 1], stack[depth + 1, 0], stack[depth + 1, 1] = middle, middle, stop
                depth += 2
