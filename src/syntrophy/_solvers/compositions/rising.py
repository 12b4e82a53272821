"""The log of the rising factorial, of which every Dirichlet-multinomial likelihood is made."""

import math

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.kernel import kernel

_STIRLING_FROM = 8.0  # the series below are then good to 1e-11


def rising(base: Matrix, counts: Matrix) -> Matrix:
    """Return log Γ(base + counts) - log Γ(base), and its two derivatives in log base, stacked.

    The counts must be whole. A huge base loses no digits, as it would in the plain difference.
    """
    base, counts = np.broadcast_arrays(base, counts)
    return _rising(base.flatten(), counts.flatten()).reshape(3, *base.shape)


@kernel
def _tails(x: float) -> tuple[float, float, float]:
    """Return what Stirling's series add to log Γ, to log x for digamma, and trigamma."""
    r = 1 / x
    q = r * r
    return (
        r * (1 / 12 - q * (1 / 360 - q * (1 / 1260 - q / 1680))),
        -r / 2 - q * (1 / 12 - q * (1 / 120 - q * (1 / 252 - q / 240))),
        r + q / 2 + r * q * (1 / 6 - q * (1 / 30 - q * (1 / 42 - q / 30))),
    )


@kernel
def _rising(bases: Vector, counts: Vector) -> Matrix:
    found = np.zeros((3, len(bases)))
    for i in range(len(bases)):
        base, low, left = bases[i], bases[i], counts[i]
        if left <= 0:
            continue
        product, first, second = 1.0, 0.0, 0.0
        while left > 0 and low < _STIRLING_FROM:
            share = base / low
            product, first, second = product * low, first + share, second + share * share
            low, left = low + 1, left - 1
        value = math.log(product)
        if left > 0:
            below, above, growth = _tails(low), _tails(low + left), math.log1p(left / low)
            value += (low - 0.5) * growth + left * (math.log(low + left) - 1) + above[0] - below[0]
            first += base * (growth + above[1] - below[1])
            second += base * base * (below[2] - above[2])
        found[0, i], found[1, i], found[2, i] = value, first, first - second
    return found
