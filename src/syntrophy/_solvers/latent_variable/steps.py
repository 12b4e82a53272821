"""The random steps that the sampler's blocks share."""

import numpy as np

from syntrophy._arrays import Mask, Matrix


def gaussian(precision: Matrix, pull: Matrix, rng: np.random.Generator) -> Matrix:
    """Draw from each normal law whose log density is pull' x - x' precision x / 2."""
    noise = rng.standard_normal(pull.shape)
    if pull.shape[-1] == 1:
        return pull / precision[..., 0] + noise / np.sqrt(precision[..., 0])
    pulled = pull[..., None] + np.linalg.cholesky(precision) @ noise[..., None]
    return np.asarray(np.linalg.solve(precision, pulled)[..., 0], float)


def accepted(log_ratio: Matrix, rng: np.random.Generator) -> Mask:
    """Apply Metropolis' rule."""
    return rng.standard_exponential(log_ratio.shape) > -log_ratio


def tuned(step: Matrix, taken: Mask) -> Matrix:
    """Return a random walk's step, moved towards that at which 44% are accepted."""
    return step * np.exp(0.1 * (taken - 0.44))
