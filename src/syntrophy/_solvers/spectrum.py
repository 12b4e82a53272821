"""The leading eigenvector and the trace of the exponential of a graph's weight matrix.

Both come from products with the sparse matrix, to rounding error and with no decomposition of it.
"""

import math

import numpy as np
from scipy import special
from scipy.linalg import lapack

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.adjacency import Adjacency
from syntrophy._solvers.kernel import kernel

_RESIDUAL = 1e-13
_COLUMNS = 32  # unit vectors carried at once: enough to vectorise, few enough to stay in cache


def leading_eigenpair(lists: Adjacency, weight: Vector) -> tuple[float, Vector]:
    """Return the largest eigenvalue and its unit vector, for weights that are not negative."""
    n_nodes, arc_weight = len(lists.start) - 1, weight[lists.edge]
    vector, steps = np.ones(n_nodes), 40
    for _ in range(200):
        basis, (diagonal, beside) = np.empty((steps + 1, n_nodes)), np.empty((2, steps))
        basis[0] = vector / math.sqrt(vector @ vector)
        done = _lanczos(lists.start, lists.neighbor, arc_weight, basis, diagonal, beside)
        if done == 1:
            break
        ritz = lapack.dstemr(diagonal[:done], beside[:done], 2, 0, 0, done, done)[2][:, 0]
        vector = np.abs(ritz @ basis[:done])
        steps = min(steps + steps // 2, 500)  # long chains converge slowly
    return float(diagonal[0]), basis[0]


@kernel
def _lanczos(
    start: Indices,
    neighbor: Indices,
    weight: Vector,
    basis: Matrix,
    diagonal: Vector,
    beside: Vector,
) -> int:
    """Extend ``basis[0]`` to a Krylov basis, and return its size: 1 for an eigenvector."""
    n_nodes = basis.shape[1]
    for step in range(len(diagonal)):
        current, following = basis[step], basis[step + 1]
        along = 0.0
        for v in range(n_nodes):
            total = -beside[step - 1] * basis[step - 1, v] if step else 0.0
            for arc in range(np.uint64(start[v]), np.uint64(start[v + 1])):
                total += weight[arc] * current[np.uint64(neighbor[arc])]
            following[v] = total
            along += total * current[v]
        squares = 0.0
        for v in range(n_nodes):
            following[v] -= along * current[v]
            squares += following[v] * following[v]
        diagonal[step], beside[step] = along, math.sqrt(squares)
        if beside[step] <= _RESIDUAL * diagonal[0]:
            return step + 1
        for v in range(n_nodes):
            following[v] /= beside[step]
    return len(diagonal)


def log_trace_exp(lists: Adjacency, weight: Vector, radius: float | None = None) -> float:
    """Return the log of the sum of exp(eigenvalue); ``radius`` is the largest, if known."""
    n_nodes, arc_weight = len(lists.start) - 1, weight[lists.edge]
    if n_nodes < 32 or len(arc_weight) > n_nodes**2 / 8:
        matrix = np.zeros((n_nodes, n_nodes))
        matrix[np.repeat(np.arange(n_nodes), np.diff(lists.start)), lists.neighbor] = arc_weight
        return float(np.logaddexp.reduce(np.linalg.eigvalsh(matrix)))
    radius = leading_eigenpair(lists, weight)[0] if radius is None else radius
    # exp(radius (x - 1)) in Chebyshev polynomials of x, whose coefficients are Bessel functions.
    series = 2 * special.ive(np.arange(16 + 8 * math.sqrt(radius)), radius)
    series[0] /= 2
    n_products = (np.count_nonzero(series > 1e-10 / n_nodes) + 1) // 2
    traces = np.zeros(2 * n_products + 1)
    blocks = np.empty((2, n_nodes, _COLUMNS))
    _chebyshev_products(lists.start, lists.neighbor, 2 * arc_weight / radius, blocks, traces)
    # T(2k) = 2 T(k)^2 - 1 and T(2k + 1) = 2 T(k + 1) T(k) - x, and x has no trace.
    traces[0] = n_nodes
    traces[2::2] -= n_nodes
    return radius + math.log(traces[: len(series)] @ series[: len(traces)])


@kernel
def _chebyshev_products(
    start: Indices, neighbor: Indices, doubled: Vector, blocks: Matrix, traces: Vector
) -> None:
    """Add twice the traces of T(k) T(k - 1) and T(k) T(k) to ``traces[2k - 1]`` and ``[2k]``."""
    _, n_nodes, width = blocks.shape
    for first in range(0, n_nodes, width):
        for v in range(n_nodes):
            for c in range(width):
                blocks[0, v, c], blocks[1, v, c] = v == first + c, 0.0
        for k in range(1, len(traces) // 2 + 1):
            current, following = blocks[1 - k % 2], blocks[k % 2]
            scale, mixed, squares = 0.5 if k == 1 else 1.0, 0.0, 0.0
            for v in range(n_nodes):
                for c in range(width):
                    following[v, c] = -following[v, c]
                for arc in range(start[v], start[v + 1]):
                    u, factor = neighbor[arc], scale * doubled[arc]
                    for c in range(width):
                        following[v, c] += factor * current[u, c]
                for c in range(width):
                    mixed += following[v, c] * current[v, c]
                    squares += following[v, c] * following[v, c]
            traces[2 * k - 1] += 2 * mixed
            traces[2 * k] += 2 * squares
