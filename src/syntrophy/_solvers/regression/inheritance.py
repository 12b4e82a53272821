"""Tails of a score when the residuals stay as they are and the alleles are dealt again.

Each family is taken as a sibship. Both parents' two alleles are drawn with one frequency, and
each member gets one of each parent's. Unrelated people are families of one, for whom this is the
binomial distribution. The tail is the saddlepoint approximation, which follows the skew that a
rare allele or a rare taxon causes.
"""

import math

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel


@kernel
def _cumulants(t: float, q: float, steps: Vector, bounds: Indices) -> tuple[float, float, float]:
    """Return the cumulant generating function of one parent's share, and its two derivatives."""
    value = slope = curvature = 0.0
    for f in range(len(bounds) - 1):
        # A heterozygous parent's share, divided by exp(top) so that nothing overflows.
        total = top = mean = variance = 0.0
        mass = 1.0
        for i in range(bounds[f], bounds[f + 1]):
            step = steps[i]
            if step != 0:
                small = math.exp(-abs(t * step))
                chance = (1.0 if t * step > 0 else small) / (1 + small)
                total += step
                top += max(t * step, 0.0)
                mass *= (1 + small) / 2
                mean += step * chance
                variance += step * step * chance * (1 - chance)
        if variance == 0 and top == 0 and total == 0:
            continue
        none = (1 - q) ** 2 * math.exp(-top)
        both, one = q * q * math.exp(t * total - top), 2 * q * (1 - q) * mass + 1e-300
        whole = none + both + one
        first = (both * total + one * mean) / whole
        value += top + math.log(whole)
        slope += first
        curvature += (both * total**2 + one * (variance + mean**2)) / whole - first**2
    return value, slope, curvature


@kernel
def _of_both(
    t: float, q: float, maternal: Vector, paternal: Vector, bounds: Indices, same: bool
) -> tuple[float, float, float]:
    a, b, c = _cumulants(t, q, maternal, bounds)
    d, e, f = (a, b, c) if same else _cumulants(t, q, paternal, bounds)
    return a + d, b + e, c + f


@kernel
def inherited_tails(
    z: Vector, frequency: Vector, rows: Indices, maternal: Matrix, paternal: Matrix, bounds: Indices
) -> Vector:
    """Return two-sided p-values of scores that lie ``z`` standard deviations from their mean.

    For score j, the allele from each parent adds its ``rows[j]``. People are sorted by family,
    and ``bounds`` are where the families start and end. No p-value is below the normal one.
    """
    p_values = np.empty(len(z))
    for j in range(len(z)):
        q, mother, father = frequency[j], maternal[rows[j]], paternal[rows[j]]
        p_values[j] = math.erfc(abs(z[j]) / math.sqrt(2))
        if not abs(z[j]) > 1:
            continue
        same, side, edge, mean, variance = True, math.copysign(1.0, z[j]), 0.0, 0.0, 0.0
        for f in range(len(bounds) - 1):
            a = b = 0.0
            for i in range(bounds[f], bounds[f + 1]):
                a, b, same = a + mother[i], b + father[i], same and mother[i] == father[i]
                edge += max(side * mother[i], 0.0) + max(side * father[i], 0.0)
                variance += mother[i] ** 2 + father[i] ** 2
            mean, variance = mean + q * (a + b), variance + a * a + b * b
        deviation = math.sqrt(variance * q * (1 - q) / 2)
        target = min(side * mean + abs(z[j]) * deviation, edge - 1e-6 * deviation)
        t, low, high = min(abs(z[j]), 3.0) / deviation, 0.0, math.inf
        value = curvature = 0.0
        for _ in range(100):
            value, slope, curvature = _of_both(side * t, q, mother, father, bounds, same)
            gap, curvature = target - side * slope, max(curvature, 1e-300)
            if gap * gap < 1e-5 * curvature:
                break
            low, high = (t, high) if gap > 0 else (low, t)
            ahead = t + gap / curvature
            t = ahead if low < ahead < min(high, 3 * t) else min((low + high) / 2, 3 * t)
        w = math.sqrt(max(2 * (t * target - value), 1e-12))
        root = w + min(math.log(t * math.sqrt(curvature) / w) / w, 0.4)
        tail = min(math.erfc(root / math.sqrt(2)), 2 * math.exp(-w * w / 2), 1.0)
        p_values[j] = max(p_values[j], tail)
    return p_values
