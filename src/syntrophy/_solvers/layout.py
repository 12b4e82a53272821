"""Move points in the plane: towards wanted distances, and apart where they crowd."""

import math

from syntrophy._arrays import Indices, Vector
from syntrophy._solvers.kernel import kernel


@kernel
def reduce_stress(
    x: Vector,
    y: Vector,
    moved: Indices,
    anchor: Indices,
    distance: Vector,
    weight: Vector,
    rates: Vector,
) -> None:
    """Overwrite x and y, stepping each ``moved`` point towards its distance from its ``anchor``.

    This is stochastic gradient descent on the stress (Zheng, Pawar and Goodman 2019), with one
    sweep per rate. The terms must come in random order.
    """
    for rate in rates:
        for term in range(len(moved)):
            i, j = moved[term], anchor[term]
            dx, dy = x[i] - x[j], y[i] - y[j]
            now = math.sqrt(dx * dx + dy * dy) + 1e-12
            step = 0.5 * min(rate * weight[term], 1.0) * (now - distance[term]) / now
            x[i] -= step * dx
            y[i] -= step * dy


@kernel
def push_apart(x: Vector, y: Vector, by_x: Indices) -> float:
    """Overwrite x and y, parting the points closer than 1; return the least distance met."""
    least = 1.0
    for first in range(len(by_x)):
        i = by_x[first]
        for second in range(first + 1, len(by_x)):
            j = by_x[second]
            dx, dy = x[j] - x[i], y[j] - y[i]
            if dx > 1.5:  # beyond 1, since this sweep's moves disturb the order
                break
            if dx * dx + dy * dy < 1.0:
                now = math.sqrt(dx * dx + dy * dy) + 1e-12
                least = min(least, now)
                step = 0.7 * (1.0 - now) / now
                x[i] -= step * dx
                y[i] -= step * dy
                x[j] += step * dx
                y[j] += step * dy
    return least
