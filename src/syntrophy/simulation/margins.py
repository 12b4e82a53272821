"""From latent normals to abundances, and from abundances to reads."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from scipy import special

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.errors import InputError
from syntrophy.core.table import Table

Margins = Callable[[Matrix, np.random.Generator], Matrix]
MarginName = Literal[
    "log-normal",
    "zinb",
    "rare",
    "zip",
    "structural-zeros",
    "dominant",
    "dirichlet-multinomial",
    "negative-binomial",
]

_TAIL_LENGTH = 30  # in means; beyond it lie under 1e-12 of the counts


def _log_normal(latent: Matrix, rng: np.random.Generator) -> Matrix:
    n_taxa = latent.shape[1]
    return np.exp(rng.normal(0, 2, n_taxa) + rng.uniform(1, 2, n_taxa) * latent)


def _structural_zeros(latent: Matrix, rng: np.random.Generator) -> Matrix:
    """Absences that have nothing to do with abundance."""
    absence = rng.uniform(0, 0.5, latent.shape[1])
    return _log_normal(latent, rng) * (rng.uniform(size=latent.shape) >= absence)


def _dominant(latent: Matrix, rng: np.random.Generator) -> Matrix:
    """One taxon that takes about 85% of the reads."""
    abundances = _log_normal(latent, rng)
    abundances[:, 0] = 6 * np.median(abundances[:, 1:].sum(axis=1)) * np.exp(2 * latent[:, 0])
    return abundances


def _dirichlet(latent: Matrix, rng: np.random.Generator) -> Matrix:
    shapes = 1 / np.arange(1, latent.shape[1] + 1)
    return special.gammainccinv(30 * shapes / shapes.sum(), special.ndtr(-latent))


def _gamma_quantile(upper_tail: Matrix) -> Matrix:
    """Gamma of shape 0.5 and mean 1, which sequencing turns into a negative binomial."""
    return special.ndtri(upper_tail / 2) ** 2


def _poisson_quantile(upper_tail: Matrix) -> Matrix:
    mean = 5
    return np.searchsorted(special.pdtr(np.arange(10 * mean), mean), 1 - upper_tail) / mean


def power_law(lowest: float, exponent: float, uniform: Vector) -> Vector:
    """Turn uniform draws into ones with a density of x^exponent from ``lowest`` to 1."""
    if not (power := exponent + 1):
        return lowest**uniform
    return (lowest**power + uniform * (1 - lowest**power)) ** (1 / power)


def negative_binomial(latent: Matrix, prevalence: Vector, mean: float, shape: float) -> Matrix:
    """Return counts that are zero below a latent threshold, and negative binomial above it."""
    counts = np.arange(_TAIL_LENGTH * (mean / min(shape, 1) + 1))
    at_most = special.betainc(shape, counts + 1, shape / (shape + mean))
    level = 1 - np.minimum(special.ndtr(-latent) / prevalence, 1)
    return np.searchsorted(at_most, level).astype(np.float64)


def _zero_inflated(
    quantile: Callable[[Matrix], Matrix],
    lowest: float,
    exponent: float,
    latent: Matrix,
    rng: np.random.Generator,
) -> Matrix:
    """Absent below a latent threshold. Prevalences follow a power law."""
    prevalence = power_law(lowest, exponent, rng.random(len(latent.T)))
    mean = prevalence * np.exp(rng.normal(0, 1.5, len(prevalence)))
    return mean * quantile(np.minimum(special.ndtr(-latent) / prevalence, 1))


MARGINS: dict[MarginName, Margins] = {
    "log-normal": _log_normal,
    "zinb": partial(_zero_inflated, _gamma_quantile, 0.1, -1),
    "rare": partial(_zero_inflated, _gamma_quantile, 0.05, -1.5),
    "zip": partial(_zero_inflated, _poisson_quantile, 0.1, -1),
    "structural-zeros": _structural_zeros,
    "dominant": _dominant,
    "dirichlet-multinomial": _dirichlet,
}


def margins_like(table: Table, n_taxa: int) -> Margins:
    """Return the margins of the shares of a table's most prevalent taxa."""
    columns = np.argsort(-table.occurrences, kind="stable")[:n_taxa]
    if np.count_nonzero(table.occurrences[columns]) < n_taxa:
        raise InputError(
            f"The table has only {np.count_nonzero(table.occurrences)} taxa to imitate, not "
            f"{n_taxa}. Ask for fewer features."
        )
    # A shallow sample's shares are mostly sampling noise, which sequencing would add again.
    deep = table.depth >= 0.1 * np.median(table.depth[table.depth > 0])
    shares = np.sort(table.dense(columns)[deep] / table.depth[deep, None], axis=0)
    levels = np.linspace(0, 1, len(shares))

    def quantiles(latent: Matrix, rng: np.random.Generator) -> Matrix:
        places = special.ndtr(latent)
        return np.column_stack(
            [np.interp(places[:, j], levels, shares[:, j]) for j in range(n_taxa)]
        )

    return quantiles


def sequence(abundances: Matrix, depth: Vector, rng: np.random.Generator) -> Matrix:
    """Draw each sample's reads from its shares of abundance."""
    total = abundances.sum(axis=1, keepdims=True)
    shares = abundances / np.where(total > 0, total, 1)
    return rng.multinomial(depth.astype(np.int64) * (total[:, 0] > 0), shares).astype(np.float64)
