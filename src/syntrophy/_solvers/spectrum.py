"""The leading eigenvector and the trace of the exponential of a graph's weight matrix.

Both come from products with the sparse matrix, so large graphs need no decomposition.
"""

import math

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.adjacency import Adjacency
from syntrophy._solvers.kernel import kernel

_RESIDUAL = 1e-12
_MAX_STEPS = 400
_MAX_RESTARTS = 200


def leading_eigenpair(lists: Adjacency, weight: Vector) -> tuple[float, Vector]:
    """Return the largest eigenvalue and its vector, for weights that are not negative."""
    n_nodes = len(lists.start) - 1
    steps = min(2 * n_nodes, _MAX_STEPS)
    vector, scratch = np.empty(n_nodes), (np.empty((steps + 1, n_nodes)), np.empty((3, steps)))
    return _lanczos(lists.start, lists.neighbor, weight[lists.edge], vector, *scratch), vector


@kernel
def _lanczos(
    start: Indices, neighbor: Indices, weight: Vector, vector: Vector, basis: Matrix, small: Matrix
) -> float:
    """Grow a Krylov basis from a constant vector; only long chains fill it and start again."""
    diagonal, beside, ritz = small[0], small[1], small[2]
    n_nodes, value = len(vector), 0.0
    for v in range(n_nodes):
        vector[v] = 1.0
    for _ in range(_MAX_RESTARTS):
        squares = 0.0
        for v in range(n_nodes):
            squares += vector[v] * vector[v]
        for v in range(n_nodes):
            basis[0, v], vector[v] = vector[v] / math.sqrt(squares), 0.0
        size, converged = 0, False
        while size < len(diagonal) and not converged:
            along, squares = 0.0, 0.0
            for v in range(n_nodes):
                total = -beside[size - 1] * basis[size - 1, v] if size else 0.0
                for arc in range(np.uint64(start[v]), np.uint64(start[v + 1])):
                    total += weight[arc] * basis[size, np.uint64(neighbor[arc])]
                basis[size + 1, v] = total
                along += total * basis[size, v]
            for v in range(n_nodes):
                basis[size + 1, v] -= along * basis[size, v]
                squares += basis[size + 1, v] * basis[size + 1, v]
            diagonal[size], beside[size] = along, math.sqrt(squares)
            size += 1
            value = _top_of_tridiagonal(diagonal, beside, size, value, ritz)
            converged = beside[size - 1] * ritz[size - 1] <= _RESIDUAL * value
            for v in range(n_nodes):
                basis[size, v] *= 1 / beside[size - 1]
        for k in range(size):
            for v in range(n_nodes):
                vector[v] += ritz[k] * basis[k, v]
        if converged:
            break
    for v in range(n_nodes):
        vector[v] = abs(vector[v])
    return value


@kernel
def _top_of_tridiagonal(
    diagonal: Vector, beside: Vector, size: int, earlier: float, vector: Vector
) -> float:
    """Return the largest eigenvalue, given that of the matrix a row smaller; fill its unit vector.

    Eliminating from the last row up leaves a first pivot that is zero at the eigenvalue. Newton's
    steps find that zero, with bisection for as long as another pivot is not positive.
    """
    if size == 1:
        vector[0] = 1.0
        return diagonal[0]
    value = low = earlier
    high = (earlier if earlier > diagonal[size - 1] else diagonal[size - 1]) + beside[size - 2]
    for _ in range(200):
        k, pivot, squares = size - 1, value - diagonal[size - 1], 1.0
        while k and pivot > 0:
            k -= 1
            vector[k + 1] = ratio = beside[k] / pivot
            pivot, squares = value - diagonal[k] - beside[k] * ratio, 1 + ratio * ratio * squares
        if not k and abs(pivot) <= 1e-15 * value * squares:
            break
        low, high = (value, high) if k or pivot < 0 else (low, value)
        value -= pivot / squares
        if k or not low <= value <= high:
            value = (low + high) / 2
    vector[0] = 1 / math.sqrt(squares)
    for k in range(1, size):
        vector[k] *= vector[k - 1]
    return value


def log_trace_exp(lists: Adjacency, weight: Vector, radius: float | None = None) -> float:
    """Return the log of the sum of exp(eigenvalue); ``radius`` is the largest, if known.

    The graph is a single node, or has no isolated one.
    """
    n_nodes, arc_weight = len(lists.start) - 1, weight[lists.edge]
    if n_nodes > 100 and len(arc_weight) > n_nodes**2 / 8:
        matrix = np.zeros((n_nodes, n_nodes))
        matrix[np.repeat(np.arange(n_nodes), np.diff(lists.start)), lists.neighbor] = arc_weight
        return float(np.logaddexp.reduce(np.linalg.eigvalsh(matrix)))
    radius = leading_eigenpair(lists, weight)[0] if radius is None else radius
    if not radius:
        return math.log(n_nodes)
    # exp(radius (x - 1)) in Chebyshev polynomials of x, whose coefficients are Bessel functions.
    series = special.ive(np.arange(16 + 8 * math.sqrt(radius)), radius)
    width = 160 if n_nodes <= 500 else 64  # columns carried at once, few enough to stay in cache
    blocks = np.empty((2, n_nodes, min(width, -(-n_nodes // 16) * 16)))
    return radius + math.log(
        _trace(lists.start, lists.neighbor, arc_weight / radius, series, *blocks)
    )


@kernel
def _trace(
    start: Indices, neighbor: Indices, weight: Vector, series: Vector, now: Matrix, new: Matrix
) -> float:
    """Return the trace of a Chebyshev series in a matrix x whose diagonal is zero.

    Each product serves two terms, as T(2k) = 2 T(k)^2 - 1 and T(2k - 1) = 2 T(k) T(k - 1) - x.
    """
    n_nodes, width = now.shape
    n_products, trace = 0, series[0] * n_nodes
    while 2 * n_products + 2 < len(series) and series[2 * n_products + 1] * n_nodes > 1e-10:
        n_products += 1
        trace -= 2 * series[2 * n_products] * n_nodes
    for first in range(0, n_nodes, width):
        for v in range(n_nodes):
            for c in range(width):
                now[v, c], new[v, c] = v == first + c, 0.0
        for k in range(1, n_products + 1):
            scale, mixed, squares = 1.0 if k == 1 else 2.0, 0.0, 0.0
            for v in range(n_nodes):
                arc, sign = start[v], -1.0
                while arc + 4 <= start[v + 1]:  # four rows at a time spare loads and stores
                    p, q, r, s = (
                        neighbor[arc],
                        neighbor[arc + 1],
                        neighbor[arc + 2],
                        neighbor[arc + 3],
                    )
                    a, b, d, e = weight[arc], weight[arc + 1], weight[arc + 2], weight[arc + 3]
                    for c in range(width):
                        rows = a * now[p, c] + b * now[q, c] + d * now[r, c] + e * now[s, c]
                        new[v, c] = sign * new[v, c] + scale * rows
                    arc, sign = arc + 4, 1.0
                while arc < start[v + 1]:
                    p, a = neighbor[arc], scale * weight[arc]
                    for c in range(width):
                        new[v, c] = sign * new[v, c] + a * now[p, c]
                    arc, sign = arc + 1, 1.0
                for c in range(width):
                    mixed += new[v, c] * now[v, c]
                    squares += new[v, c] * new[v, c]
            trace += 4 * (series[2 * k - 1] * mixed + series[2 * k] * squares)
            now, new = new, now
    return trace
