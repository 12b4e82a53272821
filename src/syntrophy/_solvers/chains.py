"""Whether Markov chains have converged (Vehtari et al. 2021, Bayesian Anal 16:667).

Draws are chains by sweeps, and then any number of parameters.
"""

import numpy as np
from scipy import special

from syntrophy._arrays import Matrix, Vector


def _halves(draws: Matrix) -> Matrix:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _variances(halves: Matrix) -> tuple[Vector, Vector]:
    within = halves.var(axis=1, ddof=1).mean(axis=0) + 1e-12
    return within, within * (1 - 1 / halves.shape[1]) + halves.mean(axis=1).var(axis=0, ddof=1)


def _normal_scores(draws: Matrix) -> Matrix:
    flat = draws.reshape(-1, *draws.shape[2:])
    ranks = flat.argsort(axis=0, kind="stable").argsort(axis=0) + 1
    return special.ndtri((ranks - 3 / 8) / (len(flat) + 1 / 4)).reshape(draws.shape)


def split_rhat(draws: Matrix) -> Vector:
    """Return Gelman and Rubin's statistic on the halves of the chains."""
    within, pooled = _variances(_halves(draws))
    return np.sqrt(pooled / within)


def rhat(draws: Matrix) -> Vector:
    """Return the larger of the statistics of the ranks and of their distances from the median."""
    folded = np.abs(draws - np.median(draws, axis=(0, 1)))
    return np.maximum(*(split_rhat(_normal_scores(values)) for values in (draws, folded)))


def effective_size(draws: Matrix) -> Vector:
    """Return how many independent draws would locate the bulk as well, by Geyer's rule."""
    halves = _halves(_normal_scores(draws))
    (chains, length), (within, pooled) = halves.shape[:2], _variances(halves)
    power = np.abs(np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length, axis=1))
    covariances = np.fft.irfft((power**2).mean(axis=0), axis=0)[: length // 2 * 2] / (length - 1)
    correlations = 1 - (within - covariances) / pooled
    pairs = np.minimum.accumulate(correlations[::2] + correlations[1::2]).clip(0)
    return chains * length / np.maximum(2 * pairs.sum(axis=0) - 1, 1 / np.log10(chains * length))
