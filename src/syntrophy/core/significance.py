"""Corrections for multiple testing."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from syntrophy._arrays import Vector

Correction = Literal[
    "bh", "by", "adaptive-bh", "local-fdr", "bonferroni", "holm", "hochberg", "hommel", "none"
]


def corrected(p_values: Vector, correction: Correction = "bh") -> Vector:
    """Return adjusted p-values or local false discovery rates. NaN stays NaN and is not counted."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    if len(order):
        adjusted[order] = np.minimum(_OF_SORTED[correction](p_values[order]), 1.0)
    return adjusted


def benjamini_hochberg(p_values: Vector, n_tests: int | None = None) -> Vector:
    """Return q-values. A NaN is a test that was not made, and stays NaN.

    ``n_tests`` may exceed the number of p-values if these are the smallest of that many. A
    q-value is then exact provided that it is below every p-value left out.
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    q_values = np.full(len(p_values), np.nan)
    q_values[order] = np.minimum(_bh(p_values[order], n_tests), 1.0)
    return q_values


def _step_up(scaled: Vector) -> Vector:
    return np.minimum.accumulate(scaled[::-1])[::-1]


def _bh(ascending: Vector, n_tests: int | None = None) -> Vector:
    return _step_up(ascending * (n_tests or len(ascending)) / np.arange(1, len(ascending) + 1))


def _hommel(ascending: Vector) -> Vector:
    """Close the Simes test in m log m steps (Meijer, Krebs and Goeman 2019)."""
    from scipy.optimize import isotonic_regression

    m = len(ascending)
    sizes = np.arange(1, m + 1)
    # The Simes p-value of the j largest is j times the slope of the tangent from (m - j, 0) to
    # the lower convex hull of the points (rank, p).
    hull = isotonic_regression(np.diff(ascending, prepend=0.0))
    starts, corners = hull.blocks[:-1], hull.blocks[1:]
    slopes = hull.x[starts]
    crossings = corners - ascending[corners - 1] / np.where(slopes > 0, slopes, np.inf)
    crossings = np.maximum.accumulate(np.where(slopes > 0, np.minimum(crossings, starts), starts))
    touched = corners[np.searchsorted(crossings, m - sizes, side="right").clip(1) - 1]
    simes = sizes * ascending[touched - 1] / (touched - (m - sizes))
    # Below levels[j], some set of more than j hypotheses stands.
    levels = np.append(np.maximum.accumulate(simes[::-1])[::-1], 0.0)
    size = 1 + np.searchsorted(-levels[1:] / sizes, -ascending)
    return np.minimum(size * ascending, levels[size - 1])


def null_share(p_values: Vector) -> float:
    """Estimate the share of true nulls: the best convex decreasing density of the p-values at 1.

    The density mixes the uniform with triangles (Langaas, Lindqvist and Ferkingstad 2005).
    """
    from scipy.optimize import nnls

    bins = (p_values * 1000).astype(np.int64)
    counts = np.bincount(bins)
    centres = np.bincount(bins, p_values)[counts > 0] / counts[counts > 0]
    weights = counts[counts > 0] / len(p_values)
    ends = np.arange(1, 101) / 100
    triangles = 2 * np.maximum(ends - centres[:, None], 0) / ends**2
    densities = np.column_stack([np.ones(len(centres)), triangles])
    mixture = np.full(densities.shape[1], 1 / densities.shape[1])
    steps, root = 0.5 ** np.arange(12), np.sqrt(weights)
    for _ in range(50):  # Newton's method under the constraints (Wang 2007)
        fitted = densities @ mixture
        system = np.vstack([root[:, None] * (densities / fitted[:, None] - 2), np.ones(101)])
        target = nnls(system, np.append(np.zeros(len(root)), 1), maxiter=10_000)[0]
        move = target / target.sum() - mixture
        gains = weights @ np.log1p(np.outer(densities @ move / fitted, 0.999 * steps))
        if gains.max() < 1e-10:
            break
        mixture += 0.999 * steps[gains.argmax()] * move
    return float(mixture[0])


def _adaptive_bh(ascending: Vector) -> Vector:
    # A few tests can suggest that none is null, which would make every one a discovery. So at
    # least 20 tests and a tenth of all count as null, and no q-value falls below its p-value.
    null = min(max(null_share(ascending), 20 / len(ascending), 0.1), 1)
    return np.maximum(null * _bh(ascending), ascending)


def _local_fdr(ascending: Vector) -> Vector:
    """Divide the null's density by a Grenander estimate of the whole (Strimmer 2008)."""
    from scipy.optimize import isotonic_regression

    m, null = len(ascending), _censored_null_share(ascending)
    points, counts = np.unique(ascending, return_counts=True)
    upper = 1 - null * (1 - points)
    shares = np.clip(np.cumsum(counts) / m, null * points, upper)
    inner = (points > 0) & (points < 1)
    knots = np.concatenate([[0.0], points[inner], [1.0]])
    heights = np.concatenate([[shares[0] * (points[0] == 0)], shares[inner], [1.0]])
    if inner.any():
        heights[-2] = upper[inner][-1]
    widths = np.maximum(np.diff(knots), 1e-300)
    density = isotonic_regression(np.diff(heights) / widths, weights=widths, increasing=False).x
    segment = np.minimum(np.searchsorted(knots, ascending, side="right"), len(density)) - 1
    return null / np.maximum(density[segment], null)


def _censored_null_share(ascending: Vector) -> float:
    """Estimate the share of true nulls from the p-values above a cut where few others remain."""
    m = len(ascending)

    def above(cut: float) -> float:
        return float(m - np.searchsorted(ascending, cut)) / m

    guess = float(np.quantile([min(1, above(u) / (1 - u)) for u in np.arange(19) / 20], 0.1))

    def missed(width: float) -> float:
        share = np.count_nonzero(1 - ascending < width) / m
        return max(0.0, 1 - guess * width / share) if share else 0.0

    width = float(np.quantile(1 - ascending, min(guess, 0.99)))
    while missed(0.9 * width) < missed(width):
        width *= 0.9
    null = np.count_nonzero(1 - ascending <= width) / (m * width) if width else 1.0
    return float(np.clip(null, 1 / m, 1))


_OF_SORTED: dict[Correction, Callable[[Vector], Vector]] = {
    "bh": _bh,
    "by": lambda p: _bh(p) * (1 / np.arange(1, len(p) + 1)).sum(),
    "adaptive-bh": _adaptive_bh,
    "local-fdr": _local_fdr,
    "bonferroni": lambda p: p * len(p),
    "holm": lambda p: np.maximum.accumulate(p * np.arange(len(p), 0, -1)),
    "hochberg": lambda p: _step_up(p * np.arange(len(p), 0, -1)),
    "hommel": _hommel,
    "none": lambda p: p,
}
