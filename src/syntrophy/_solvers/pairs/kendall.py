"""The numerator of Kendall's tau for all pairs of columns.

Few samples are compared as bits, 64 at a time. Otherwise, call the rows above a column's least
value its support: a pair of columns needs work only in the rows of both supports, so a sparse table
costs little. Each such row adds n, its centred rank in either support, and its signs against the
shared rows below it. The product of the supports' sizes is then subtracted.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from syntrophy._arrays import Indices, Matrix
from syntrophy._resample.bands import by_bands
from syntrophy._solvers.kernel import kernel

Places = NDArray[np.uint32]

_TILE = 64  # columns whose counters stay in the processor's cache together
_FAN = 32
_WORD_SECONDS, _ROW_SECONDS = 0.7e-9, 6e-9


def pair_seconds(n_rows: int, share: float) -> tuple[float, float]:
    """Estimate one pair's time by bits and by counting, with this share of rows in a support."""
    levels = 1 + (n_rows * share >= 64 * _FAN)
    return _WORD_SECONDS * n_rows * (n_rows + 64) / 128, _ROW_SECONDS * levels * n_rows * share**2


def sign_products(values: Matrix, workers: int = 1) -> Matrix:
    """Return the sum over pairs of rows of sign(change in a) * sign(change in b), for all a, b.

    The diagonal counts each column's untied pairs. So tau-a is this over n (n - 1) / 2, and tau-b
    is this scaled to a unit diagonal. ``values`` has samples in rows, and no NaN.
    """
    sizes = np.count_nonzero(values > values.min(axis=0), axis=0)
    by_bits, by_counting = pair_seconds(len(values), sizes.sum() / max(values.size, 1))
    if by_bits < 1.25 * by_counting:  # within a tile, counting does each pair twice
        return _by_bits(values, workers)
    return _by_counting(values, sizes, workers)


def _ordered(values: Matrix) -> tuple[Matrix, Indices]:
    columns = np.ascontiguousarray(values.T, np.float64)
    return columns, np.argsort(columns, axis=1).astype(np.int64, copy=False)


def _by_bits(values: Matrix, workers: int) -> Matrix:
    columns, order = _ordered(values)
    sums = np.zeros((len(columns), len(columns)))
    by_bands(lambda first, stop: _compare(first, stop, columns, order, sums), len(sums), workers)
    return sums


def _by_counting(values: Matrix, sizes: Indices, workers: int) -> Matrix:
    starts = np.append(0, sizes.cumsum()).astype(np.int64)
    support, sums = np.empty((starts[-1], 3), np.uint32), np.empty((len(sizes), len(sizes)))

    def rank(first: int, stop: int) -> None:
        _list_support(*_ordered(values[:, first:stop]), starts[first:], support)

    def count(first: int, stop: int) -> None:
        _count_tile(first, stop, len(values), starts, support, sums)

    by_bands(rank, len(sums), workers, height=_TILE)
    by_bands(count, len(sums), workers, height=_TILE)
    return sums


@kernel
def _compare(first: int, stop: int, columns: Matrix, order: Indices, sums: Matrix) -> None:
    """Compare 64 samples at a time with each later one, in these columns and all before them."""
    n, width = columns.shape[1], stop - first
    above, untied = np.empty((width + 1, n), np.int64), np.empty((width + 1, n), np.int64)
    for start in range(0, n, 64):
        for b in range(stop - 1, -1, -1):
            own = b - first if b >= first else width
            _pack(columns[b], order[b], start, above[own], untied[own])
            for a in range(max(b - first, 0), width):
                both = opposed = 0
                for i in range(n - start):
                    shared = untied[a, i] & untied[own, i]
                    both += _popcount(shared)
                    opposed += _popcount(shared & (above[a, i] ^ above[own, i]))
                sums[b, first + a] += both - 2 * opposed
    for a in range(first, stop):
        for b in range(a):
            sums[a, b] = sums[b, a]


@kernel
def _pack(column: Matrix, order: Indices, first: int, above: Indices, untied: Indices) -> None:
    """Set bit k of word i if sample first + i exceeds, or differs from, sample first + k."""
    n = len(column)
    start = smaller = 0
    while start < n:
        stop, equal = start, 0
        while stop == start or (stop < n and column[order[stop]] == column[order[start]]):
            if 0 <= order[stop] - first < 64:
                equal |= 1 << (order[stop] - first)
            stop += 1
        for position in range(start, stop):
            i = order[position] - first
            if i >= 0:
                earlier = ~(-1 << i) if i < 64 else -1
                above[i], untied[i] = smaller, ~equal & earlier
        start, smaller = stop, smaller | equal


@kernel
def _list_support(columns: Matrix, order: Indices, starts: Indices, support: Places) -> None:
    """List each support in rising order: the row, and where its run of ties starts and stops."""
    for a in range(len(columns)):
        size, column = starts[a + 1] - starts[a], columns[a]
        rows, low = order[a, len(column) - size :], 0
        while low < size:
            high = low + 1
            while high < size and column[rows[high]] == column[rows[low]]:
                high += 1
            for place in range(low, high):
                cell = support[starts[a] + place]
                cell[0], cell[1], cell[2] = rows[place], low, high
            low = high


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def _raise_later(_: Any, counts: Any, place: Any) -> Any:
    """Add 1 to the counts after ``place`` in its run of ``_FAN``. A loop would not vectorise."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        place, lanes = arguments[1], ir.VectorType(ir.IntType(32), _FAN)
        start = builder.gep(array.data, [builder.and_(place, place.type(-_FAN))])
        run = builder.bitcast(start, lanes.as_pointer())
        own = builder.trunc(builder.and_(place, place.type(_FAN - 1)), lanes.element)
        own = builder.insert_element(lanes(None), own, lanes.element(0))
        own = builder.shuffle_vector(own, own, lanes(None))
        later = builder.icmp_signed(">", lanes(list(range(_FAN))), own)
        raised = builder.add(builder.load(run, align=4), builder.zext(later, lanes))
        builder.store(raised, run, align=4)

    return types.void(counts, place), emit


@kernel
def _by_row(
    first: int, stop: int, shift: int, n_rows: int, starts: Indices, support: Places
) -> tuple[NDArray[np.uint64], Places]:
    """Regroup some supports by row. Each column's places begin at a multiple of 2 ** shift."""
    bounds = np.zeros(n_rows + 2, np.uint64)
    for at in range(starts[first], starts[stop]):
        bounds[support[at, 0] + 2] += 1
    for row in range(n_rows):
        bounds[row + 2] += bounds[row + 1]
    cells = np.empty((starts[stop] - starts[first], 3), np.uint32)
    for b in range(first, stop):
        base = (b - first) << shift
        for at in range(starts[b], starts[b + 1]):
            cell = cells[bounds[support[at, 0] + 1]]
            cell[0], cell[1] = base + at - starts[b], base + support[at, 1]
            cell[2] = base + support[at, 2]
            bounds[support[at, 0] + 1] += 1
    return bounds, cells


@kernel
def _count_tile(
    first: int, stop: int, n_rows: int, starts: Indices, support: Places, sums: Matrix
) -> None:
    """Walk up each later column, and count the places already met in each of these columns.

    Those places are bits in words, under a tree whose nodes count the bits before each child.
    """
    width, shift = stop - first, 11
    for b in range(first, stop):
        while (starts[b + 1] - starts[b]) >> shift:
            shift += 5
    bounds, cells = _by_row(first, stop, shift, n_rows, starts, support)
    flat, words = cells.reshape(-1), np.empty(width << (shift - 6), np.int64)
    counts = np.empty(len(words), np.int32)
    middle, top = np.empty(len(words) >> 5, np.int32), np.empty(len(words) >> 10, np.int32)
    met, total = np.empty(width, np.int64), np.empty(width, np.int64)

    def below(place: Any) -> int:
        found = _popcount(words[place >> 6] & ~(-1 << (place & 63))) + counts[place >> 6]
        if shift > 11:
            found += middle[place >> 11]
            if shift > 16:
                found += top[place >> 16]
        return int(found)

    def enter(place: Any) -> None:
        words[place >> 6] |= 1 << (place & 63)
        met[np.uint64(place >> shift)] += 1
        _raise_later(counts, place >> 6)
        if shift > 11:
            _raise_later(middle, place >> 11)
            if shift > 16:
                _raise_later(top, place >> 16)

    for a in range(first, len(sums)):
        words[:] = counts[:] = middle[:] = top[:] = met[:] = total[:] = 0
        size, column = starts[a + 1] - starts[a], support[starts[a] : starts[a + 1]]
        for place in range(size):
            row, begin, end = column[place, 0], np.int64(column[place, 1]), column[place, 2]
            own, alone = n_rows + begin + end - size, end == begin + 1
            for at in range(np.int64(bounds[row]) * 3, np.int64(bounds[row + 1]) * 3, 3):
                low, high = np.int64(flat[np.uint64(at + 1)]), np.int64(flat[np.uint64(at + 2)])
                lower, other = below(low), np.uint64(low >> shift)
                lower += lower if high == low + 1 else below(high)
                total[other] += own + low + high + lower - met[other]
                if alone:
                    enter(np.int64(flat[np.uint64(at)]))
            # Tied rows must not count each other, so they enter together.
            for tied in range(begin, end if end == place + 1 and not alone else 0):
                for cell in range(bounds[column[tied, 0]], bounds[column[tied, 0] + 1]):
                    enter(np.int64(cells[cell, 0]))
        for k in range(width):
            others = starts[first + k + 1] - starts[first + k]
            linear = met[k] * (others + 2 * (k << shift)) + size * others
            sums[a, first + k] = sums[first + k, a] = total[k] - linear
