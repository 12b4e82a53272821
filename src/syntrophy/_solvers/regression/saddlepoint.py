"""Tails of sums of independent bounded variables, by the saddlepoint approximation.

Unlike a normal approximation it follows the skew that a few large terms cause, and unlike
permutations it needs no random numbers and has no smallest p-value.
"""

import math

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel


def two_sided(observed: Vector, steps: Matrix, masses: Matrix, kinds: Indices) -> Vector:
    """Return twice the chance that each sum lies at least as far to one side of its mean.

    Term i of sum j is ``steps[j, i]`` times a whole number k, drawn with the probability
    ``masses[j, kinds[i], k]``. ``observed`` counts from the mean.
    """
    shape = (len(observed), *masses.shape[1:])
    masses = np.array(np.broadcast_to(masses, shape), order="C")
    return _two_sided(np.array(observed), np.array(steps, order="C"), masses, kinds)


@kernel
def _cumulants(
    t: float, steps: Vector, masses: Matrix, kinds: Indices
) -> tuple[float, float, float]:
    """Return the cumulant generating function at t, and its two derivatives."""
    value, slope, curvature, product, top = 0.0, 0.0, 0.0, 1.0, masses.shape[1] - 1
    for i in range(len(steps)):
        step = steps[i]
        if step == 0:
            continue
        rising = t * step > 0  # powers count down from the end that weighs most, and never overflow
        z, m0, m1, m2 = math.exp(-abs(t * step)) if t else 1.0, 0.0, 0.0, 0.0
        for k in range(top + 1):
            mass = masses[kinds[i], k if rising else top - k]
            m0, m1, m2 = m0 * z + mass, m1 * z + m0, m2 * z + m1
        inverse = z / m0
        mean = m1 * inverse
        value += t * step * top * rising
        slope += step * (top - mean if rising else mean)
        curvature += step * step * (2 * z * m2 * inverse + mean - mean * mean)
        product *= m0
        if product < 1e-150:
            value, product = value + math.log(product), 1.0
    return value + math.log(product), slope, curvature


@kernel
def _two_sided(observed: Vector, steps: Matrix, masses: Matrix, kinds: Indices) -> Vector:
    p_values = np.empty(len(observed))
    for j in range(len(observed)):
        _, mean, variance = _cumulants(0.0, steps[j], masses[j], kinds)
        side, target = math.copysign(1.0, observed[j]), mean + observed[j]
        z = abs(observed[j]) / math.sqrt(variance)
        if not z > 0.01:
            p_values[j] = math.erfc(z / math.sqrt(2))
            continue
        edge = 0.0
        for step in steps[j]:
            edge += max(side * step, 0.0) * (masses.shape[2] - 1)
        target = side * min(side * target, edge - 1e-6 * math.sqrt(variance))
        t, low, high = z / math.sqrt(variance), 0.0, math.inf
        value = curvature = 0.0
        for _ in range(100):
            value, slope, curvature = _cumulants(side * t, steps[j], masses[j], kinds)
            gap = side * (target - slope)
            if gap * gap < 1e-8 * curvature:
                break
            low, high = (t, high) if gap > 0 else (low, t)
            ahead = t + gap / curvature
            t = ahead if low < ahead < min(high, 4 * t) else min((low + high) / 2, 4 * t)
        w = math.sqrt(max(2 * (side * t * target - value), 1e-12))
        # A rare and huge term would make the correction, which should be small, run away.
        root = w + min(math.log(t * math.sqrt(max(curvature, 1e-300)) / w) / w, 0.4)
        # Barndorff-Nielsen's formula fails at the edge, just where Chernoff's bound is exact.
        p_values[j] = min(math.erfc(root / math.sqrt(2)), 2 * math.exp(-w * w / 2), 1.0)
    return p_values
