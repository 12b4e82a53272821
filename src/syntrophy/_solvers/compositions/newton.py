"""Newton's method for many taxa at once, each with a few linear predictors of its own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector

# On standardised columns this moves no finite estimate visibly, and stops an infinite one.
RIDGE = 1e-4
LONGEST_STEP = 4.0
_MOST_STEPS = 200
_TOLERANCE = 1e-8

Derivatives = Callable[[Matrix, Indices], tuple[Vector, Matrix, Matrix]]
"""From predictors (m, taxa, n) and the taxa: log-likelihoods, scores, -Hessians (m, m, ...)."""


class Peak(NamedTuple):
    """Each taxon's maximum. ``scores`` are per predictor, taxon and sample."""

    coef: Matrix
    log_likelihood: Vector
    scores: Matrix
    covariance: Matrix
    converged: Mask


def grams(weights: Matrix, left: Matrix, right: Matrix) -> Matrix:
    """Return left' diag(w) right for each row w of the weights."""
    products = (left[:, :, None] * right[:, None]).reshape(len(left), -1)
    return (weights @ products).reshape(len(weights), left.shape[1], right.shape[1])


def inverse_roots(blocks: Matrix) -> Matrix:
    """Return R with R R' the inverse of each block plus the ridge, made positive if it is not."""
    values, vectors = np.linalg.eigh(blocks)
    return vectors / np.sqrt(np.abs(values) + RIDGE)[:, None]


def climb(derivatives: Derivatives, designs: Sequence[Matrix], start: Matrix) -> Peak:
    """Maximise each taxon's likelihood. A row of ``start`` covers the designs in turn."""
    cuts = np.cumsum([x.shape[1] for x in designs])[:-1]

    def at(coef: Matrix, taxa: Indices) -> list[Matrix]:
        parts = zip(np.split(coef, cuts, axis=1), designs, strict=True)
        value, scores, bends = derivatives(np.stack([own @ x.T for own, x in parts]), taxa)
        slope = np.hstack([own @ x for own, x in zip(scores, designs, strict=True)]) - RIDGE * coef
        blocks = [
            [grams(bends[a, b], x, z) for b, z in enumerate(designs)] for a, x in enumerate(designs)
        ]
        height = value - RIDGE / 2 * (coef**2).sum(axis=1)
        return [coef, height, value, scores.swapaxes(0, 1), slope, inverse_roots(np.block(blocks))]

    active, reach = np.arange(len(start)), np.ones(len(start))
    state = at(start.copy(), active)
    coef, height, value, scores, slope, roots = state
    for _ in range(_MOST_STEPS):
        whitened = slope[active, None] @ roots[active]
        going = (whitened**2).sum(axis=(1, 2)) > _TOLERANCE
        active, whitened = active[going], whitened[going]
        if not len(active):
            break
        step = (whitened @ roots[active].mT)[:, 0]
        step *= (reach[active] / np.maximum(np.abs(step).max(axis=1) / LONGEST_STEP, 1))[:, None]
        tried = at(coef[active] + step, active)
        better = tried[1] >= height[active] - 1e-12 * np.abs(height[active])
        for kept, new in zip(state, tried, strict=True):
            kept[active[better]] = new[better]
        reach[active] = np.where(better, np.minimum(2 * reach[active], 1), reach[active] / 4)
    converged = ((slope[:, None] @ roots) ** 2).sum(axis=(1, 2)) < 1e-4
    return Peak(coef, value, scores.swapaxes(0, 1), roots @ roots.mT, converged)
