"""The numerator of Kendall's tau for all pairs of columns."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.kernel import kernel

# Bit-packing takes n^2 / 128 steps per pair of columns, and counting n log n slower ones.
_MOST_ROWS_TO_PACK = 4_000


def sign_products(values: Matrix) -> Matrix:
    """Return the sum over pairs of rows of sign(change in a) * sign(change in b), for all a, b.

    The diagonal counts each column's untied pairs. So tau-a is this over n (n - 1) / 2, and tau-b
    is this scaled to a unit diagonal. ``values`` has samples in rows, and no NaN.
    """
    columns = np.ascontiguousarray(values.T, np.float64)
    order = np.argsort(columns, axis=1).astype(np.int64, copy=False)
    sums = np.zeros((len(columns), len(columns)))
    (_by_bits if len(values) <= _MOST_ROWS_TO_PACK else _by_counting)(columns, order, sums)
    return sums


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@kernel
def _by_bits(columns: Matrix, order: Indices, sums: Matrix) -> None:
    """Compare 64 samples at a time with each later one, in all columns."""
    n_columns, n = columns.shape
    above, untied = np.empty((n_columns, n), np.int64), np.empty((n_columns, n), np.int64)
    for first in range(0, n, 64):
        for a in range(n_columns):
            _pack(columns[a], order[a], first, above[a], untied[a])
        for a in range(n_columns):
            for b in range(a + 1):
                both = opposed = 0
                for i in range(n - first):
                    shared = untied[a, i] & untied[b, i]
                    both += _popcount(shared)
                    opposed += _popcount(shared & (above[a, i] ^ above[b, i]))
                sums[a, b] += both - 2 * opposed
    for a in range(n_columns):
        for b in range(a):
            sums[b, a] = sums[a, b]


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
def _by_counting(columns: Matrix, order: Indices, sums: Matrix) -> None:
    """Walk up one column, and keep the ranks met so far in the other in a Fenwick tree."""
    n_columns, n = columns.shape
    rank = np.ones((n_columns, n), np.int64)
    for a in range(n_columns):
        for i in range(1, n):
            this, last = order[a, i], order[a, i - 1]
            rank[a, this] = rank[a, last] + (columns[a, this] != columns[a, last])
    tree, met = np.empty(n + 1, np.int64), np.empty(n + 1, np.int64)
    for a in range(n_columns):
        for b in range(a + 1):
            n_ranks = rank[b, order[b, n - 1]]
            for node in range(n_ranks + 1):
                tree[node] = met[node] = 0
            total = entered = 0
            for i in range(n):
                while rank[a, order[a, entered]] < rank[a, order[a, i]]:
                    node = rank[b, order[a, entered]]
                    met[node] += 1
                    while node <= n_ranks:
                        tree[node] += 1
                        node += node & -node
                    entered += 1
                own = rank[b, order[a, i]]
                smaller, node = 0, own - 1
                while node:
                    smaller += tree[node]
                    node &= node - 1
                total += 2 * smaller + met[own] - entered
            sums[a, b] = sums[b, a] = total
