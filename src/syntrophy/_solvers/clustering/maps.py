"""Self-organising maps on a square grid, and the cartogram that spreads their borders."""

import numpy as np

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.kernel import kernel

_EPOCHS = 16
_STEPS = 24


def train(points: Matrix, start: Matrix) -> tuple[Matrix, Indices]:
    """Return the nodes of Kohonen's batch map, in the grid of ``start``, and each point's node."""
    side = len(start)
    radii = np.geomspace(side / 3, 0.5, _EPOCHS)[:, None, None]
    blurs = np.exp(-0.5 * (np.subtract.outer(np.arange(side), np.arange(side)) / radii) ** 2)
    nodes, nearest = start.reshape(side**2, -1).T.copy(), np.zeros(len(points), np.int64)
    _epochs(np.ascontiguousarray(points.T), nodes, blurs + 1e-100, nearest)
    return nodes.T.reshape(start.shape), nearest


@kernel
def _epochs(columns: Matrix, nodes: Matrix, blurs: Matrix, nearest: Indices) -> None:
    width, n = columns.shape
    side = blurs.shape[1]
    least, squares = np.empty(n), np.empty(n)
    for epoch in range(len(blurs) + 1):
        for m in range(side * side):
            for i in range(n):
                squares[i] = 0.0
            for j in range(width):
                place = nodes[j, m]
                for i in range(n):
                    squares[i] += (columns[j, i] - place) * (columns[j, i] - place)
            for i in range(n):
                closer = (m == 0) | (squares[i] < least[i])
                nearest[i] = m if closer else nearest[i]
                least[i] = squares[i] if closer else least[i]
        if epoch == len(blurs):
            break
        sums = np.zeros((width + 1, side * side))
        for j in range(width + 1):
            for i in range(n):
                sums[j, nearest[i]] += columns[j, i] if j < width else 1.0
        for _ in range(2):  # blur along the rows and turn the grid, twice
            turned = np.zeros((width + 1, side * side))
            for j in range(width + 1):
                for a in range(side):
                    for b in range(side):
                        total = 0.0
                        for c in range(side):
                            total += blurs[epoch, b, c] * sums[j, a * side + c]
                        turned[j, b * side + a] = total
            sums = turned
        for j in range(width):
            for m in range(side * side):
                nodes[j, m] = sums[j, m] / sums[width, m]


def roughness(nodes: Matrix) -> Matrix:
    """Return each node's mean distance to its neighbours in the grid."""
    total, count = np.zeros((2, *nodes.shape[:2]))
    for grid, sums, counts in [(nodes, total, count), (nodes.swapaxes(0, 1), total.T, count.T)]:
        steps = np.linalg.norm(np.diff(grid, axis=0), axis=2)
        for part in (slice(1, None), slice(-1)):
            sums[part] += steps
            counts[part] += 1
    return total / count


def cartogram(densities: Matrix) -> Matrix:
    """Return where each cell's centre drifts in the unit square, as its grid's density evens out.

    The first axis runs over grids. Diffusion is solved by a cosine series (Gastner and Newman
    2004), and starts from a slight blur, which keeps that series positive.
    """
    count, side, _ = densities.shape
    waves, middles = np.pi * np.arange(side), (np.arange(side) + 0.5) / side
    cosines = np.cos(np.outer(waves, middles)) * np.where(waves, 2, 1)[:, None] / side
    series = cosines @ (densities / densities.mean(axis=(1, 2), keepdims=True)) @ cosines.T
    grid = np.array(np.meshgrid(middles, middles, indexing="ij")).reshape(2, 1, -1)
    places = np.tile(grid, (1, count, 1)).astype(np.float32)
    times, rates = np.geomspace(0.2 / side**2, 0.6, _STEPS + 1), np.add.outer(waves**2, waves**2)
    decay = np.exp(-np.minimum(times[:, None, None] * rates, 40))
    waves = waves.astype(np.float32)
    for step in range(_STEPS):
        # The flow through a point during a step is known exactly; it carries the point along.
        flow = (series * (decay[step] - decay[step + 1]) / np.maximum(rates, 1)).astype(np.float32)
        after = (series * decay[step + 1]).astype(np.float32)
        angles = places[..., None] * waves
        (cos_x, cos_y), (sin_x, sin_y) = np.cos(angles), np.sin(angles) * waves
        density = np.maximum(np.einsum("rij,rij->ri", cos_x @ after, cos_y), 0.02)
        places[0] += np.einsum("rij,rij->ri", sin_x @ flow, cos_y) / density
        places[1] += np.einsum("rij,rij->ri", cos_x @ flow, sin_y) / density
        np.clip(places, 0, 1, out=places)
    return places.transpose(1, 2, 0).astype(np.float64)
