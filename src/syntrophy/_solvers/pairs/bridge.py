"""From Kendall's tau-a of two truncated normal variables to their latent correlation.

Each variable is max(Z, cut) for a standard normal Z (Yoon, Carroll and Gaynanova 2020, Biometrika
107:609). Their formula for tau needs four-variate normal integrals. Its derivative in the
correlation needs only bivariate ones (Price's theorem), so we tabulate tau by integrating that.
"""

from functools import cache

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.bands import by_bands
from syntrophy._solvers.kernel import kernel

LARGEST = 0.99
# Below the first cut, truncation moves tau by less than 1e-5. The last leaves 1 value in 150,000.
_CUT_STEP = 0.125
_CUTS = np.arange(-3, 4.5, _CUT_STEP)
_ZERO = 64
_ANGLES = np.linspace(-1, 1, 2 * _ZERO + 1) * np.arcsin(LARGEST)


def latent_correlations(tau: Matrix, truncated: Vector, workers: int = 1) -> Matrix:
    """Overwrite tau-a with the latent correlations, given the share of each variable cut off.

    A tau that no correlation within ``LARGEST`` can reach gets the nearer end.
    """
    cuts = np.clip(special.ndtri(truncated), _CUTS[0], _CUTS[-1])
    position = (cuts - _CUTS[0]) / _CUT_STEP
    first = np.clip(position.astype(np.int64) - 1, 0, len(_CUTS) - 4)
    x = position - first
    cubic = np.column_stack(
        [
            (x - 1) * (x - 2) * (x - 3) / -6,
            x * (x - 2) * (x - 3) / 2,
            x * (x - 1) * (x - 3) / -2,
            x * (x - 1) * (x - 2) / 6,
        ]
    )
    given = tau, 1 / _slope(cuts), first, cubic, _table(), np.sin(_ANGLES)
    by_bands(lambda start, stop: _invert(start, stop, *given), len(tau), workers)
    return tau


def _density(z: Matrix) -> Matrix:
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


def _slope(cut: Vector) -> Vector:
    """Return each variable's factor in the slope of tau at a correlation of zero."""
    ties_broken = special.ndtr(-np.sqrt(2) * cut) / np.sqrt(np.pi)
    return np.sqrt(2) * (ties_broken + _density(cut) * special.ndtr(cut))


def _from_zero(slopes: Matrix) -> Matrix:
    """Integrate along the last axis, the angle, by trapezoids with Euler's end correction."""
    step = _ANGLES[1] - _ANGLES[0]
    area = slopes.cumsum(axis=-1) - slopes / 2 - np.gradient(slopes, axis=-1, edge_order=2) / 12
    return step * (area - area[..., _ZERO, None])


@cache
def _table() -> Matrix:
    """Return tau by both cuts and the arcsine of the correlation, over its slope at zero."""
    r, s = np.sin(_ANGLES), np.cos(_ANGLES)
    a, b = _CUTS[:, None, None], _CUTS[:, None]

    def joint(x: Matrix, y: Matrix) -> Matrix:  # the bivariate density times dr / d(angle)
        return _density((y - r * x) / s) * _density(x)

    def below(x: Matrix, y: Matrix) -> Matrix:
        return special.ndtr(x) * special.ndtr(y) + _from_zero(joint(x, y))

    # Two samples swap order in a variable either above its cut, or as one of them crosses it.
    above_both = below(-np.sqrt(2) * a, -np.sqrt(2) * b) / np.pi
    at_both = joint(a, b) * below(a, b)
    starts = _CUTS[0] + _CUT_STEP * np.arange(len(_CUTS) + 12)[:, None, None]
    nodes = (starts + _CUT_STEP * (0.5 + side / np.sqrt(12)) for side in (-1, 1))
    cells = sum(joint(z, b) * _density(z) * special.ndtr((b - r * z) / s) for z in nodes)
    at_one = _CUT_STEP * np.cumsum(np.flip(cells, 0), axis=0)[::-1][: len(_CUTS)]
    tau = _from_zero(2 * (above_both + at_both + at_one + at_one.transpose(1, 0, 2)))
    return np.ascontiguousarray(tau / (_slope(a) * _slope(b)))


@kernel
def _invert(
    start: int,
    stop: int,
    tau: Matrix,
    scale: Vector,
    first: Indices,
    cubic: Matrix,
    table: Matrix,
    corr: Vector,
) -> None:
    n_cuts, _, n_angles = table.shape
    own = np.empty((n_cuts, n_angles))
    lowest, highest = n_cuts, 0
    for a in range(stop):
        lowest, highest = min(lowest, first[a]), max(highest, first[a] + 4)
        if a < start:
            continue
        for cut in range(lowest, highest):
            for k in range(n_angles):
                own[cut, k] = 0.0
            for tap in range(4):
                weight, curve = cubic[a, tap], table[first[a] + tap, cut]
                for k in range(n_angles):
                    own[cut, k] += weight * curve[k]
        for b in range(a):
            wanted = tau[a, b] * scale[a] * scale[b]
            step = 1 if wanted > 0 else -1
            # The scaled tau is near the correlation, so walk outwards or inwards from there.
            k = _ZERO + int(min(max(wanted / corr[_ZERO + 1], 1 - _ZERO), _ZERO - 1))
            near = _at(own, first[b], cubic[b], k)
            if step * near > step * wanted:
                step = -step
            while True:
                far = _at(own, first[b], cubic[b], k + step)
                if step * far >= step * wanted or not 0 < k + step < n_angles - 1:
                    break
                k, near = k + step, far
            share = (wanted - near) / (far - near) if step * far > step * wanted else 1.0
            tau[a, b] = corr[k] + share * (corr[k + step] - corr[k])
        tau[a, a] = 1.0
    for b in range(stop):
        for a in range(max(start, b + 1), stop):
            tau[b, a] = tau[a, b]


@kernel
def _at(own: Matrix, first: int, cubic: Vector, k: int) -> float:
    total = 0.0
    for tap in range(4):
        total += cubic[tap] * own[first + tap, k]
    return total
