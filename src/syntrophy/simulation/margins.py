"""From latent normals to abundances, and from abundances to reads."""

from collections.abc import Callable

import numpy as np
from scipy import special

from syntrophy._arrays import Matrix, Vector

Margins = Callable[[Matrix, np.random.Generator], Matrix]


def log_normal(latent: Matrix, rng: np.random.Generator) -> Matrix:
    """Return log-normal abundances, with means that span several orders of magnitude."""
    n_taxa = latent.shape[1]
    return np.exp(rng.normal(0, 2, n_taxa) + rng.uniform(1, 2, n_taxa) * latent)


def zero_inflated_gamma(latent: Matrix, rng: np.random.Generator) -> Matrix:
    """Return abundances that are absent below a latent threshold, and Gamma above it."""
    n_taxa = latent.shape[1]
    prevalence = 0.1 ** rng.uniform(size=n_taxa)
    mean = prevalence * np.exp(rng.normal(0, 1.5, n_taxa))
    upper_tail = np.minimum(special.ndtr(-latent) / prevalence, 1)
    return special.gammainccinv(0.5, upper_tail) * mean / 0.5


MARGINS: dict[str, Margins] = {"log-normal": log_normal, "zinb": zero_inflated_gamma}


def sequence(abundances: Matrix, depth: Vector, rng: np.random.Generator) -> Matrix:
    """Draw each sample's reads from its share of abundances."""
    total = abundances.sum(axis=1, keepdims=True)
    shares = abundances / np.where(total > 0, total, 1)
    return rng.multinomial(depth.astype(np.int64) * (total[:, 0] > 0), shares).astype(np.float64)
