"""A random forest (Breiman 2001): its predictions, and how much each predictor lowers its error."""

import numpy as np
from numpy.typing import NDArray

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.kernel import kernel

_BINS = 32
_SMALLEST_SPLIT = 6


def binned(x: Matrix, n_training: int | None = None) -> NDArray[np.uint8]:
    """Return one row for each predictor, holding its quantile bin in each sample.

    The quantiles are those of the first ``n_training`` samples, or of all.
    """
    ascending = np.sort(x[:n_training], axis=0)
    below = np.arange(1, _BINS) * (len(ascending) - 1) // _BINS
    cuts = (ascending[below] + ascending[below + 1]) / 2
    return np.array([np.searchsorted(*pair) for pair in zip(cuts.T, x.T, strict=True)], np.uint8)


def importances(
    bins: NDArray[np.uint8], y: Vector, n_trees: int, rng: np.random.Generator
) -> Vector:
    """Return the mean fall in squared error from splits on each predictor.

    Trees grow on bootstrap samples and try a third of the predictors at each split. For a 0/1
    response the squared error is half of Gini's impurity.
    """
    return forest(bins, y, n_trees, max(len(bins) // 3, 1), rng)[0]


def forest(
    bins: NDArray[np.uint8], y: Vector, n_trees: int, n_tried: int, rng: np.random.Generator
) -> tuple[Vector, Vector]:
    """Return the importances, and the predictions for the samples that follow those of ``y``."""
    draws = rng.integers(len(y), size=(n_trees, len(y)))
    gain, predicted = np.zeros(len(bins)), np.zeros(bins.shape[1])
    order, state = rng.permutation(len(bins)), int(rng.integers(2**31))
    new = np.arange(len(y), bins.shape[1])
    _grow(bins, y - y.mean(), draws, order, n_tried, state, gain, new, predicted)
    return gain / n_trees, y.mean() + predicted[len(y) :] / n_trees


@kernel
def _parted(
    own: NDArray[np.uint8], cut: int, rows: NDArray[np.int64], start: int, stop: int
) -> int:
    """Move the rows whose bin is at most ``cut`` to the front, and return where they end."""
    for i in range(start, stop):
        if own[rows[i]] <= cut:
            rows[i], rows[start] = rows[start], rows[i]
            start += 1
    return start


@kernel
def _grow(
    bins: NDArray[np.uint8],
    y: Vector,
    draws: NDArray[np.int64],
    order: NDArray[np.int64],
    n_tried: int,
    state: int,
    gain: Vector,
    new: NDArray[np.int64],
    predicted: Vector,
) -> None:
    n_predictors, n = len(bins), len(y)
    sums, counts = np.zeros(_BINS), np.zeros(_BINS, np.int64)
    stack, inverse = np.empty((n + 1, 4), np.int64), np.zeros(n + 1)
    for size in range(1, n + 1):
        inverse[size] = 1 / size
    for rows in draws:
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3], depth = 0, n, 0, len(new), 1
        while depth:
            depth -= 1
            start, stop = stack[depth, 0], stack[depth, 1]
            first, last = stack[depth, 2], stack[depth, 3]
            size, total = stop - start, 0.0
            for i in range(start, stop):
                total += y[rows[i]]
            unsplit = total * total * inverse[size]
            best, chosen, cut = unsplit + 1e-12, -1, 0
            for tried in range(n_tried if size >= _SMALLEST_SPLIT else 0):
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
            middle = start if chosen < 0 else _parted(bins[chosen], cut, rows, start, stop)
            if not start < middle < stop:
                for i in range(first, last):
                    predicted[new[i]] += total * inverse[size]
                continue
            gain[chosen] += best - unsplit
            next_bin = _BINS  # a new sample in the gap goes to the nearer side
            for i in range(middle, stop):
                next_bin = min(next_bin, int(bins[chosen, rows[i]]))
            parting = _parted(bins[chosen], (cut + next_bin - 1) // 2, new, first, last)
            stack[depth, 1], stack[depth + 1, 0], stack[depth + 1, 1] = middle, middle, stop
            stack[depth, 3], stack[depth + 1, 2], stack[depth + 1, 3] = parting, parting, last
            depth += 2
