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
def follow_forces(
    x: Vector,
    y: Vector,
    starts: Indices,
    neighbour: Indices,
    pull: Vector,
    n_repelling: int,
    steps: Vector,
) -> None:
    """Overwrite x and y, letting edges pull and all points repel at short range.

    The forces are those of t-FDP (Zhong et al. 2023), under which modules draw apart. The edges
    come as compressed rows. Each point feels ``n_repelling`` others, scaled up to stand for all,
    so the points must be numbered at random. No move is longer than its sweep's step.
    """
    n = len(x)
    for sweep in range(len(steps)):
        for i in range(n):
            first = (i * 31 + sweep * 7919) % (n - n_repelling + 1)
            others_x, others_y = x[first : first + n_repelling], y[first : first + n_repelling]
            own_x, own_y, force_x, force_y = x[i], y[i], 0.0, 0.0
            for j in range(n_repelling):
                dx, dy = own_x - others_x[j], own_y - others_y[j]
                spread = 1.0 + dx * dx + dy * dy
                push = 1.0 / (spread * spread)
                force_x += push * dx
                force_y += push * dy
            force_x, force_y = force_x * n / n_repelling, force_y * n / n_repelling
            stiffness = 1.0
            for edge in range(starts[i], starts[i + 1]):
                dx, dy = own_x - x[neighbour[edge]], own_y - y[neighbour[edge]]
                spring = pull[edge] * (0.02 + 0.8 / (1.0 + dx * dx + dy * dy))
                force_x -= spring * dx
                force_y -= spring * dy
                stiffness += spring
            size = math.sqrt(force_x * force_x + force_y * force_y) + 1e-12
            scale = min(1.5 / stiffness, steps[sweep] / size)
            x[i] += scale * force_x
            y[i] += scale * force_y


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
