"""Score tests that trust no distribution of the counts.

The score of a column x is the sum of x times the residuals of the fit without it. Real counts
have tails that no model follows, so the score is referred to its distribution when the residuals
stay as they are and x is drawn again: what permuting the labels would give, without the
permutations. See Niu, Huang and Katsevich (2024), arXiv:2407.08911.
"""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.regression.exchangeable import group_sums, inverse
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy._solvers.regression.saddlepoint import two_sided

_GRID = 24
_LEAST_CHANCE = 1e-3
_LEAST_SIGNAL = 1e-6


class Residuals(NamedTuple):
    """What a null fit leaves, as features by samples, in units in which 1 is a usual size.

    ``weights`` are the model's variances of the ``scores``, and ``spreads`` those to be feared.
    ``shared`` is each feature's variance of the random intercept.
    """

    scores: Matrix
    weights: Matrix
    spreads: Matrix
    used: Mask
    shared: Vector

    def among(self, samples: Mask) -> "Residuals":
        """Return the residuals with the other samples left out."""
        scores, weights, spreads = (array * samples for array in self[:3])
        return Residuals(scores, weights, spreads, self.used & samples, self.shared)


def score_test(
    null: Residuals, x: Vector, others: Matrix, groups: Grouping | None, *, product: bool = False
) -> Vector:
    """Return each feature's p-value for adding ``x`` to the columns ``others``.

    A ``product`` of other columns is not free to be 0 or 1 given them, even if it is binary.
    """
    binary = not product and len(np.unique(x)) == 2
    x = (x - x.min()) / np.ptp(x)
    others = np.linalg.qr(others)[0] if groups is None else others
    if groups is None:
        return _of_independent(null, x, others, binary)
    if not varies_within(x[:, None], groups)[0]:
        kept = others[:, ~varies_within(others, groups)]
        means = groups.sums(np.column_stack([x, kept])) / groups.sizes[:, None]
        return _of_independent(
            _by_group(null, groups), means[:, 0], np.linalg.qr(means[:, 1:])[0], binary
        )
    others = np.linalg.qr(others)[0]
    return np.maximum(_of_shuffles(null, x, others, groups), _of_flips(null, x, others, groups))


def varies_within(columns: Matrix, groups: Grouping) -> Mask:
    """Return whether each column differs between the samples of any group."""
    means = (groups.sums(columns) / groups.sizes[:, None])[groups.codes]
    return np.abs(columns - means).max(axis=0) > 1e-9 * np.abs(columns).max(axis=0)


def _by_group(null: Residuals, groups: Grouping) -> Residuals:
    scores, weights, spreads, used = (group_sums(array.astype(float), groups) for array in null[:4])
    kept = 1 / np.maximum(1 + null.shared[:, None] * weights, 0.05)
    spreads = kept**2 * (spreads - weights) + kept * weights
    return Residuals(scores, kept * weights, spreads, used > 0, null.shared)


def _left(x: Vector, others: Matrix, weights: Matrix) -> Matrix:
    """Return what each feature's weighted regression on the others leaves of x."""
    k = others.shape[1]
    grams = weights @ (others[:, :, None] * others[:, None]).reshape(-1, k * k)
    slopes = inverse(grams.reshape(-1, k, k)) @ (weights @ (others * x[:, None]))[..., None]
    return x - slopes[..., 0] @ others.T


def _plain_left(x: Vector, others: Matrix, used: Mask) -> tuple[Matrix, Matrix]:
    """Return the samples used and x's residuals in them, in one row if all features agree."""
    mask = (used[:1] if used.all() else used).astype(float)
    return mask, _left(x, others, mask) * mask


def _of_independent(null: Residuals, x: Vector, others: Matrix, binary: bool) -> Vector:
    """Draw x again given the others, weighing the samples as the model does."""
    used, n = null.used, null.used.sum(axis=1, keepdims=True)
    left = _left(x, others, null.weights) * used
    if binary:
        chance = (x - left).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        masses, kinds = np.stack([1 - chance, chance], axis=2), np.arange(len(x))
        variance, step = chance * (1 - chance) * used, np.ones_like(n)
    else:
        shares = null.weights / (null.weights.sum(axis=1, keepdims=True) + 1e-300)
        masses, step = _on_grid(left, shares)
        masses, kinds = masses[:, None], np.zeros(len(x), np.int64)
        variance = used * (shares * left**2).sum(axis=1, keepdims=True)
    # Where the noisier samples are expected at one end of x, as when depths differ between
    # groups, drawing x again would spread them evenly and understate the variance.
    expected, drawn = ((null.spreads * v).sum(axis=1, keepdims=True) for v in (left**2, variance))
    uneven = np.maximum(expected / (drawn + 1e-300), 1) * n / np.maximum(n - others.shape[1], 1)
    return _tail(null.scores * left, null.scores * used * step * np.sqrt(uneven), masses, kinds)


def _on_grid(values: Matrix, used: Matrix) -> tuple[Matrix, Matrix]:
    """Share each row's centred values between the nearest points of a grid; give its step too."""
    values = values * (used > 0)
    low = values.min(axis=1, keepdims=True)
    step = (values.max(axis=1, keepdims=True) - low) / (_GRID - 1) + 1e-150
    place = ((values - low) / step).clip(0, _GRID - 1 - 1e-9)
    cells = (place.astype(np.int64) + _GRID * np.arange(len(place))[:, None]).ravel()
    lower = np.bincount(cells, ((1 - place % 1) * used).ravel(), _GRID * len(place))
    upper = np.bincount(cells + 1, (place % 1 * used).ravel(), _GRID * len(place))
    masses = (lower + upper).reshape(-1, _GRID) + 1e-12
    return masses / masses.sum(axis=1, keepdims=True), step


def _of_shuffles(null: Residuals, x: Vector, others: Matrix, groups: Grouping) -> Vector:
    """Draw x's group means again between the groups, and the rest of it within each."""
    used, left = _plain_left(x, others, null.used)
    sizes, totals = group_sums(used, groups), group_sums(null.scores, groups)
    means = group_sums(left, groups) / np.maximum(sizes, 1)
    inside = (left - means[:, groups.codes]) * used
    squares = group_sums(inside**2, groups)
    spread = np.sqrt(squares / np.maximum(sizes, 1))[:, groups.codes]
    within, fine = _on_grid(inside / (spread + 1e-12), used * (spread > 1e-9))
    seen = (sizes > 0).astype(float)
    middle = means.sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    between, coarse = _on_grid(means - middle, seen)
    centred = (null.scores - (totals / np.maximum(sizes, 1))[:, groups.codes]) * used
    unbiased = np.sqrt(squares / np.maximum(sizes - 1, 1))[:, groups.codes]
    steps = np.hstack([centred * unbiased * fine, totals * coarse])
    kinds = np.repeat([0, 1], [len(x), len(groups.sizes)])
    return _tail(null.scores * left, steps, np.stack([within, between], axis=1), kinds)


def _of_flips(null: Residuals, x: Vector, others: Matrix, groups: Grouping) -> Vector:
    """Flip the sign of each group's score, which allows for subjects' own trends and memory."""
    columns, weights = np.column_stack([others, x]), null.weights
    sums = group_sums(weights[..., None] * columns, groups)
    shared = null.shared[:, None]
    shares = shared / np.maximum(1 + shared * group_sums(weights, groups), 0.05)
    grams = (columns.T * weights[:, None]) @ columns - (sums * shares[..., None]).mT @ sums
    left = x - (inverse(grams[:, :-1, :-1]) @ grams[:, :-1, -1:])[..., 0] @ others.T
    scores = group_sums(null.scores * left, groups)
    return _tail(scores, 2 * scores, np.full((1, 1, 2), 0.5), np.zeros(scores.shape[1], np.int64))


def _tail(terms: Matrix, steps: Matrix, masses: Matrix, kinds: Indices) -> Vector:
    p_values = two_sided(terms.sum(axis=1), steps, masses, kinds)
    return np.where((terms**2).sum(axis=1) > _LEAST_SIGNAL, p_values, np.nan)
