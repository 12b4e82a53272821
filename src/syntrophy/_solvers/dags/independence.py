"""Tests of conditional independence, over all small sets of a node's neighbours.

A test's result is its *dependence*, which is 0 at the critical value and less beyond it.
For G² it is Wilson and Hilferty's cube root, so that all degrees of freedom can be compared.
"""

import math
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.dags.scores import RIDGE
from syntrophy._solvers.kernel import kernel

MOST_DOF = 4096


class Tests(NamedTuple):
    """Partial correlations of ``corr``, or G² tests of ``codes`` if that has rows.

    ``critical`` is the critical deviance: per sample and by the number of nodes given, or else by
    the degrees of freedom. A pair's deviance is divided by its ``inflation``.
    """

    corr: Matrix
    codes: Indices
    levels: Indices
    critical: Vector
    inflation: Matrix


@kernel
def _partial_deviance(corr: Matrix, nodes: Indices, work: Matrix) -> float:
    """Return -log(1 - r²) of the last two nodes, given the others."""
    size = len(nodes)
    for i in range(size):
        for j in range(i + 1):
            entry = corr[nodes[i], nodes[j]] + RIDGE * (i == j)
            for k in range(j):
                entry -= work[i, k] * work[j, k]
            work[i, j] = entry / work[j, j] if j < i else math.sqrt(max(entry, RIDGE / 2))
    return math.log1p((work[size - 1, size - 2] / work[size - 1, size - 1]) ** 2)


@kernel
def _table_deviance(codes: Indices, levels: Indices, nodes: Indices) -> float:
    """Return G² of the last two nodes, given the others."""
    n_cells, cell = 1, np.zeros(codes.shape[1], np.int64)
    for node in nodes:
        n_cells *= levels[node]
        for i in range(len(cell)):
            cell[i] = cell[i] * levels[node] + codes[node, i]
    counts = np.zeros(n_cells)
    for i in range(len(cell)):
        counts[cell[i]] += 1
    rows, columns, half = levels[nodes[-2]], levels[nodes[-1]], 0.0
    for start in range(0, n_cells, rows * columns):
        total = 0.0
        for i in range(rows):
            margin = 0.0
            for j in range(columns):
                count = counts[start + i * columns + j]
                margin += count
                half += count * math.log(max(count, 1.0))
            total += margin
            half -= margin * math.log(max(margin, 1.0))
        for j in range(columns):
            margin = 0.0
            for i in range(rows):
                margin += counts[start + i * columns + j]
            half -= margin * math.log(max(margin, 1.0))
        half += total * math.log(max(total, 1.0))
    return 2 * max(half, 0.0)


@kernel
def _least(
    tests: Tests, a: int, b: int, pool: Indices, size: int, forced: int, enough: float
) -> float:
    """Return the least dependence given ``size`` nodes of the pool, and ``forced`` if not -1.

    The search ends at the first that is no more than ``enough``.
    """
    corr, codes, levels, critical, inflation = tests
    if size > len(pool):
        return np.inf
    n_given = size + (forced >= 0)
    nodes, at = np.full(n_given + 2, forced), np.arange(size)
    nodes[n_given], nodes[n_given + 1] = a, b
    work, least = np.empty((n_given + 2, n_given + 2)), np.inf
    while True:
        for k in range(size):
            nodes[k] = pool[at[k]]
        if len(codes):
            dof = (levels[a] - 1) * (levels[b] - 1)
            for k in range(n_given):
                dof *= levels[nodes[k]]
            found = np.inf  # a table too large to test separates nothing
            if 0 < dof <= MOST_DOF:
                ratio = _table_deviance(codes, levels, nodes) / (inflation[a, b] * critical[dof])
                found = (ratio ** (1 / 3) - 1) * (critical[dof] / dof) ** (1 / 3) * math.sqrt(dof)
        else:
            found = _partial_deviance(corr, nodes, work) / (inflation[a, b] * critical[n_given]) - 1
        least, k = min(least, found), size - 1
        while k >= 0 and at[k] == len(pool) - size + k:
            k -= 1
        if least <= enough or k < 0:
            return least
        at[k] += 1
        for later in range(k + 1, size):
            at[later] = at[later - 1] + 1


@kernel
def least_dependence(
    tests: Tests,
    start: Indices,
    neighbours: Indices,
    cases: Indices,
    smallest: int,
    largest: int,
    enough: float,
) -> Vector:
    """Return each case's least dependence, over the sets of either end's neighbours.

    A case is two nodes, a third that no set may hold, and a fourth that all must; -1 for none.
    """
    least, pool = np.full(len(cases), np.inf), np.empty(len(start), np.int64)
    for row in range(len(cases)):
        a, b, barred, forced = cases[row, 0], cases[row, 1], cases[row, 2], cases[row, 3]
        for side in range(2):
            end, count = cases[row, side], 0
            for node in neighbours[start[end] : start[end + 1]]:
                if node != a and node != b and node != barred and node != forced:
                    pool[count] = node
                    count += 1
            for size in range(max(smallest, side), largest + 1):
                if least[row] > enough:
                    found = _least(tests, a, b, pool[:count], size, forced, enough)
                    least[row] = min(least[row], found)
    return least
