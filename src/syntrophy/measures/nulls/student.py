"""Student's t-test of many correlations at once."""

from functools import lru_cache

import numpy as np
from scipy import special

from syntrophy._arrays import Vector

_KNOTS = 1024
_CHUNK = 16_384  # small enough for the processor's cache


def t_test(corr: Vector, dof: Vector | float) -> Vector:
    """Return two-sided p-values of correlations between residuals with ``dof`` degrees left."""
    if isinstance(dof, np.ndarray) or len(corr) <= 2 * _KNOTS or dof < 3:
        return np.asarray(special.betainc((dof - 1) / 2, 0.5, np.maximum(1 - corr**2, 0)), float)
    step, differences = _cubic_pieces(dof)
    p_values = np.empty(len(corr))
    for start in range(0, len(corr), _CHUNK):
        squares = np.minimum(corr[start : start + _CHUNK] ** 2, 1 - 1e-16)
        half = np.log1p(-squares) * ((1 - dof) / 2)
        place = np.fmin(np.sqrt(np.sqrt(half * (2 / step**4))), _KNOTS)
        knot = np.maximum(place.astype(np.int64) - 1, 0)
        place -= knot
        fitted = differences[3].take(knot)
        for order in (2, 1, 0):
            fitted = fitted * (place - order) + differences[order].take(knot)
        p_values[start : start + _CHUNK] = fitted * np.exp(-half)
    return p_values


@lru_cache(maxsize=16)  # every replicate of a resampling asks again
def _cubic_pieces(dof: float) -> tuple[float, list[Vector]]:
    # The incomplete beta function is slow. With z^2 = -(dof - 1) log(1 - r^2), p exp(z^2 / 2) is
    # so smooth in sqrt(z) that cubic pieces give p to eight digits, wherever it exceeds 1e-280.
    step = np.sqrt(min(36, 6 * np.sqrt(dof - 1))) / _KNOTS
    halves = (np.arange(_KNOTS + 3) * step) ** 4 / 2
    shape = (dof - 1) / 2
    smooth, near = special.betainc(shape, 0.5, np.exp(-halves / shape)), halves < 0.1
    smooth[near] = 1 - special.betainc(0.5, shape, -np.expm1(-halves[near] / shape))  # tiny r
    smooth *= np.exp(halves)
    return step, [np.diff(smooth, order) / [1, 1, 2, 6][order] for order in range(4)]
