"""The leading eigenvector and the trace of the exponential of a graph's weight matrix.

Both come from products with the sparse matrix, so large graphs need no decomposition.
"""

import math

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.graphs.adjacency import Adjacency
from syntrophy._solvers.kernel import kernel

_RESIDUAL = 1e-12
_MAX_STEPS = 400
_MAX_RESTARTS = 200
_MANY_STEPS, _LEADING = 2e9, 8


def spectrum(lists: Adjacency, weight: Vector, nodes: Mask) -> tuple[float, Vector]:
    """Return the log of the sum of exp(eigenvalue), and the leading eigenvector with 1 at most.

    The graph is that of ``nodes``, which are whole components and none of them isolated.
    """
    start, neighbor, arc_weight = _restricted(*lists, weight, nodes)
    n_nodes = len(start) - 1
    steps, vector = min(2 * n_nodes, _MAX_STEPS), np.empty(n_nodes)
    radius = _lanczos(start, neighbor, arc_weight, vector, np.empty((steps + 1, n_nodes)))
    if n_nodes * len(neighbor) > _MANY_STEPS:
        from scipy.sparse import csr_array, linalg

        # In a dense graph a few eigenvalues outweigh all the others.
        sparse = csr_array((arc_weight, neighbor, start))
        top = linalg.eigsh(sparse, _LEADING, which="LA", v0=np.arange(1.0, n_nodes + 1), tol=1e-8)[
            0
        ]
        if n_nodes * math.exp(top.min() - radius) < 1e-8:
            return float(np.logaddexp.reduce(top)), vector
    if n_nodes > 100 and len(neighbor) > n_nodes**2 / 8:
        matrix = np.zeros((n_nodes, n_nodes))
        matrix[np.repeat(np.arange(n_nodes), np.diff(start)), neighbor] = arc_weight
        return float(np.logaddexp.reduce(np.linalg.eigvalsh(matrix))), vector
    width = 160 if n_nodes <= 500 else 64  # columns carried at once, few enough to stay in cache
    shape = n_nodes, min(width, -(-n_nodes // 16) * 16)
    trace = _trace(start, neighbor, arc_weight, radius, np.empty(shape), np.empty(shape))
    return radius + math.log(trace), vector


@kernel
def _restricted(
    start: Indices, neighbor: Indices, edge: Indices, weight: Vector, nodes: Mask
) -> tuple[Indices, Indices, Vector]:
    number, n_nodes, n_arcs = np.zeros(len(nodes), np.int64), 0, 0
    for v in range(len(nodes)):
        number[v] = n_nodes
        n_nodes, n_arcs = n_nodes + nodes[v], n_arcs + nodes[v] * (start[v + 1] - start[v])
    own_start, own_neighbor = np.zeros(n_nodes + 1, np.int64), np.zeros(n_arcs, np.int64)
    own_weight, position = np.zeros(n_arcs), 0
    for v in range(len(nodes)):
        if nodes[v]:
            for arc in range(start[v], start[v + 1]):
                own_neighbor[position] = number[neighbor[arc]]
                own_weight[position] = weight[edge[arc]]
                position += 1
            own_start[number[v] + 1] = position
    return own_start, own_neighbor, own_weight


@kernel
def _lanczos(
    start: Indices, neighbor: Indices, weight: Vector, vector: Vector, basis: Matrix
) -> float:
    """Grow a Krylov basis from a constant vector; only long chains fill it and start again."""
    steps = len(basis) - 1
    diagonal, beside, ritz = np.zeros(steps), np.zeros(steps), np.zeros(steps)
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
    largest = 0.0
    for v in range(n_nodes):
        largest = vector[v] if vector[v] > largest else largest
    for v in range(n_nodes):
        # Far from the centre, the digits beyond these are noise.
        vector[v] = math.floor(abs(vector[v]) / largest * 1e11 + 0.5) / 1e11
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


@kernel
def _trace(
    start: Indices, neighbor: Indices, weight: Vector, radius: float, now: Matrix, new: Matrix
) -> float:
    """Return the trace of exp(radius (x - 1)), where x is the matrix divided by its radius.

    The series in Chebyshev polynomials T has Bessel functions as coefficients. Each product serves
    two terms, as T(2k) = 2 T(k)^2 - 1 and T(2k - 1) = 2 T(k) T(k - 1) - x, and x has no trace.
    """
    n_nodes, width = now.shape
    series, ratio, tail = np.zeros(int(16 + 8 * math.sqrt(radius))), 0.0, 0.0
    for k in range(len(series) - 1, 0, -1):
        series[k] = ratio = 1 / (2 * k / radius + ratio)
        tail = ratio * (1 + tail)
    series[0] = 1 / (1 + 2 * tail)
    for k in range(1, len(series)):
        series[k] *= series[k - 1]
    n_products, trace = 0, series[0] * n_nodes
    while 2 * n_products + 2 < len(series) and series[2 * n_products + 1] * n_nodes > 1e-10:
        n_products += 1
        trace -= 2 * series[2 * n_products] * n_nodes
    for first in range(0, n_nodes, width):
        for v in range(n_nodes):
            for c in range(width):
                now[v, c], new[v, c] = v == first + c, 0.0
        for k in range(1, n_products + 1):
            scale, mixed, squares = (1 if k == 1 else 2) / radius, 0.0, 0.0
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
