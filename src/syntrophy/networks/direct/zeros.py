"""How much a zero says about abundance, judged by the feature's neighbours.

The scores take a zero for the lowest of values. If taxa also drop out at random, their neighbours
look ordinary in those samples, and the zeros' scores are moved towards the middle.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._solvers.graphical.zero_slopes import zero_slopes

# Zeros that are purely censored still come out as low as this, through noise in small counts.
_AS_IF_CENSORED = 0.75
_VARIANCE_BETWEEN_TAXA = 0.04
# Unless two taxa of its prevalence would share this many samples, a taxon keeps its zeros: its
# neighbours are chance, and its few other values alone would give the test long tails.
_LEAST_SHARED = 8


class Rescored(NamedTuple):
    """New scores, and each feature's trust in its zeros: 1 for censored, 0 for random."""

    values: Matrix
    trust: Vector


def discount_random_zeros(values: Matrix, zero: Mask, predicted: Matrix) -> Rescored | None:
    """Rescore the zeros if, over all features, they are evidently less low than their scores.

    ``predicted`` holds what its neighbours predict of each feature, in centred rows.
    """
    level, among_size, below_size, among_slope, below_slope, scatter = zero_slopes(
        values, zero, predicted
    )
    slope = (among_slope * among_size + below_slope * below_size) / (among_size + below_size)
    is_common = (1 - zero.mean(axis=0)) ** 2 * len(zero) >= _LEAST_SHARED
    weight = is_common * slope / (scatter * (1 / among_size + 1 / below_size))
    if weight @ among_slope <= 0 or weight @ slope <= 1:
        return None
    usual = (weight @ below_slope) / (weight @ among_slope)
    if usual + 1 / np.sqrt(weight @ slope) >= _AS_IF_CENSORED:
        return None
    weight = among_slope / (scatter * (1 / below_size + usual**2 / among_size))
    own = (weight * below_slope + usual / _VARIANCE_BETWEEN_TAXA) / (
        weight * among_slope + 1 / _VARIANCE_BETWEEN_TAXA
    )
    trust = np.where(is_common, np.clip(own / _AS_IF_CENSORED, 0, 1), 1)
    return Rescored((values - level) * np.where(zero, trust, 1), trust)


def censoring_curvature(zero_share: Vector) -> Vector:
    """Return how strongly censoring this share of a normal variable bends its correlations.

    Scores of variance v correlate as about sqrt(v v') (rho + c c' rho^2), and c^2 = 1/v - 1 makes
    that exact at rho = 1. The result is c / sqrt(v), for the scale of observed correlations.
    """
    share = np.clip(zero_share, 1e-9, 1 - 1e-3)
    limit = special.ndtri(share)
    density = np.exp(-limit * limit / 2) / np.sqrt(2 * np.pi)
    variance = 1 - share + limit * density + density * density / share
    return np.sqrt(np.maximum(1 - variance, 0)) / variance
