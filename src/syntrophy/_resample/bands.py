"""Share the rows of one large matrix among the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from syntrophy._arrays import Matrix

Outcome = TypeVar("Outcome")

# The same for any number of workers, so that sums are always formed in the same order.
_BAND_ROWS = 256
_CACHED_CELLS = 2**16


def cached_height(length: int) -> int:
    """Return how many rows of this length fit the processor's cache with their temporaries."""
    return max(_CACHED_CELLS // max(length, 1), 8)


def by_bands(
    task: Callable[[int, int], Outcome], n_rows: int, workers: int, height: int = _BAND_ROWS
) -> list[Outcome]:
    """Return ``task(first, stop)`` for each band of rows, in order."""
    if n_rows <= height:
        return [task(0, n_rows)]
    firsts = range(0, n_rows, height)
    stops = [*firsts[1:], n_rows]
    if workers == 1:
        return list(map(task, firsts, stops))
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(task, firsts, stops))


def product(left: NDArray[Any], right: NDArray[Any], workers: int) -> NDArray[Any]:
    """Return ``left @ right``, for a matrix on the left."""
    out = np.empty((len(left), *right.shape[1:]), left.dtype)

    def fill(first: int, stop: int) -> None:
        np.matmul(left[first:stop], right, out=out[first:stop])

    by_bands(fill, len(left), workers, 4 * _BAND_ROWS)
    return out


def gram(rows: Matrix, workers: int, out: Matrix | None = None) -> Matrix:
    """Return the products of all pairs of rows, computing each once."""
    products = np.empty((len(rows), len(rows))) if out is None else out

    def fill(first: int, stop: int) -> None:
        band = rows[first:stop]
        products[first:stop, first:stop] = band @ band.T
        if first:
            products[first:stop, :first] = before = band @ rows[:first].T
            products[:first, first:stop] = before.T

    by_bands(fill, len(rows), workers)
    return products


def mirrored(square: Matrix, workers: int) -> Matrix:
    """Copy what lies above the diagonal to below it, in place."""

    def fill(first: int, stop: int) -> None:
        square[first:stop, :first] = square[:first, first:stop].T
        own = square[first:stop, first:stop]
        own[:] = np.triu(own) + np.triu(own, 1).T

    by_bands(fill, len(square), workers)
    return square
