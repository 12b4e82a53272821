"""Tests of differential correlation that rest on a model instead of on permutations."""

import numpy as np
from scipy import special

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.notes import note
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.workflow.comparison.family import Significance

_LARGEST_CORRELATION = 0.9999
_EM_TOLERANCE, _EM_ROUNDS = 1e-3, 1000
_MIN_SPREAD = 1e-3


def fisher_z(correlations: Matrix) -> Matrix:
    """Return atanh, kept finite."""
    return np.arctanh(np.clip(correlations, -_LARGEST_CORRELATION, _LARGEST_CORRELATION))


def fisher_test(z: Matrix, dof: Vector) -> Significance:
    """Test that each column of z is the same in all rows, given each row's degrees of freedom."""
    precision = dof - 2  # n - 3 without covariates
    chi_square = precision @ (z - precision @ z / precision.sum()) ** 2
    p_values = special.chdtrc(len(z) - 1, chi_square)
    return Significance(np.sqrt(chi_square), p_values, benjamini_hochberg(p_values))


def discordant(z: Matrix) -> Significance:
    """Fit the mixture of Siska, Bowler and Kechris (2016) to two rows of z.

    In each group a pair is unassociated, negative or positive. The statistic is the posterior
    probability that its two classes differ, and q is the mean chance of error down to that pair.
    """
    spread = z.std(axis=1, keepdims=True)
    classes = (z < -spread) + 2 * (z > spread)
    member = (classes[:, None, :] == np.arange(3)[:, None]).astype(np.float64)
    mix, previous = member[0] @ member[1].T / z.shape[1], -np.inf
    for _ in range(_EM_ROUNDS):
        size = np.maximum(member.sum(axis=2, keepdims=True), 1e-300)
        squares = (z[:, None] - member @ z[:, :, None] / size) ** 2
        variance = np.maximum((member * squares).sum(axis=2, keepdims=True) / size, _MIN_SPREAD**2)
        first, second = np.exp(-squares / (2 * variance)) / np.sqrt(variance) + 1e-150
        member = np.array([first * (mix @ second), second * (mix.T @ first)])
        likelihood = member[0].sum(axis=0)
        member /= likelihood
        error = np.diag(mix) @ (first * second) / likelihood
        mix = mix * ((first / likelihood) @ second.T) / z.shape[1]
        if (fit := np.log(likelihood).sum()) - previous < _EM_TOLERANCE:
            break
        previous = fit
    else:
        note(f"The Discordant mixture had not converged after {_EM_ROUNDS:,} rounds.")
    order, q_values = np.argsort(error), np.empty_like(error)
    q_values[order] = np.cumsum(error[order]) / np.arange(1, len(error) + 1)
    return Significance(1 - error, np.full(len(error), np.nan), q_values)
