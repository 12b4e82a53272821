"""SparCC: correlations of absolute abundances, if most pairs have none."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._resample.bands import by_bands, cached_height, gram, mirrored
from syntrophy._resample.engine import replicates
from syntrophy._solvers.pairs.basis import sparcc_pairs
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.measures.base import above_diagonal
from syntrophy.measures.compositional.composition import MIN_TAXA, Compositional
from syntrophy.measures.demands import (
    require_amounts,
    require_no_design,
    varying,
    without_size,
)
from syntrophy.measures.nulls.shuffling import shuffles
from syntrophy.prepare.adjust import residuals

# Among few taxa, each draw excludes other pairs, and one pass cannot stand for them all.
_MANY_TAXA, _USUAL_DRAWS = 50, 50


class SparCC(Compositional):
    """Estimate the correlations of absolute abundances by SparCC.

    Parameters
    ----------
    draws
        The estimate is the median over this many Dirichlet draws of the proportions. With 0, it
        is one pass on the counts plus 1. By default 50 draws for fewer than 50 taxa; for more, one
        pass on the covariance that endless draws would average, which is closer to their median.
    exclusions, exclude_above
        Up to this many of the strongest pairs, if stronger than ``exclude_above``, are left out
        of the equations for the variances.
    adjust_depth
        Remove the size factor like a covariate, which the published method does not.
    permutations
        Shuffles behind the p-values, which are computed only if the selection asks for them.
    """

    tag: ClassVar[str] = "sparcc"
    citation = "Friedman and Alm (2012), PLoS Comput Biol 8:e1002687."

    draws: int | None = Field(default=None, ge=0, le=10_000)
    exclusions: int = Field(default=10, ge=0, le=10_000)
    exclude_above: NonNegativeFloat = 0.1
    adjust_depth: bool = False
    permutations: PositiveInt = 1_000

    def _n_draws(self, n_taxa: int) -> int | None:
        return _USUAL_DRAWS if self.draws is None and n_taxa < _MANY_TAXA else self.draws

    @override
    def cost(self, job: Job) -> Cost:
        draws = self._n_draws(job.features) or 0
        peak = job.bytes_of(4, 1 + draws / 4 + (job.workers if draws else 0))
        return Cost(peak, max(draws, 1) * job.seconds_of(1, 35, 60))

    @override
    def cost_of_tests(self, job: Job) -> Cost:
        peak, seconds = self.cost(replace(job, workers=1))
        return Cost(
            job.workers * peak + job.bytes_of(0, 2), seconds and self.permutations * seconds
        )

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if data.blocks[0].scale != "counts":
            raise InputError(
                f"SparCC needs read counts, but the table holds {data.blocks[0].scale}. "
                "Use the method 'direct', which takes either."
            )
        require_amounts(data, "SparCC")
        if data.values.sum(axis=1).max() < 1 + 1e-6:
            raise InputError("SparCC needs read counts. Leave the transform at its default.")

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        kept = varying(data)
        if kept.sum() < MIN_TAXA:
            return np.eye(data.n_features)
        pairs = self._pairs(data.values.compress(kept, axis=1), data, context)
        matrix, places, start = np.eye(data.n_features), np.flatnonzero(kept), 0
        for number, row in enumerate(places[:-1]):
            later = places[number + 1 :]
            matrix[row, later] = pairs[start : start + len(later)]
            start += len(later)
        return mirrored(matrix, context.workers)

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        require_no_design(data, "SparCC's permutation test")
        kept = varying(data)
        p_values = np.full(matrix.shape, np.nan)
        if kept.sum() >= MIN_TAXA:
            tested = np.outer(kept, kept) & above_diagonal(len(kept))
            observed = np.abs(matrix[tested])
            nulls = shuffles(
                lambda counts, inner: self._pairs(counts.compress(kept, axis=1), data, inner),
                data,
                range(self.permutations),
                context,
            )
            reached = sum(np.abs(null) >= observed for null in nulls)
            p_values[tested] = (1 + reached) / (1 + self.permutations)
        return p_values[above_diagonal(len(kept))]

    def _pairs(self, counts: Matrix, data: Data, context: Context) -> Vector:
        design = data if self.adjust_depth else without_size(data, counts)

        def one_pass(logs: Matrix, workers: int = 1, noise: Vector | float = 0) -> Vector:
            centred, dof = residuals(design, logs)
            covariance = gram(centred.T / np.sqrt(max(dof, 1)), workers)
            covariance.flat[:: len(covariance) + 1] += noise
            return sparcc_pairs(covariance, self.exclusions, self.exclude_above)

        shapes, draws = np.ascontiguousarray(counts + 1), self._n_draws(counts.shape[1])
        if draws is None:
            logs, noise = _log_moments(shapes, context.workers)
            return one_pass(logs, context.workers, noise)
        if not draws:
            return one_pass(np.log(shapes), context.workers)

        def draw(_: int, rng: np.random.Generator) -> Vector:
            # Gamma variables are a Dirichlet draw but for their sum, which log-ratios ignore.
            return one_pass(np.log(rng.standard_gamma(shapes)))

        n_taxa, seed = counts.shape[1], context.seed_for("sparcc")
        drawn = np.empty((draws, n_taxa * (n_taxa - 1) // 2), np.float32)
        for row, pairs in enumerate(
            replicates(draw, range(draws), seed=seed, workers=context.workers)
        ):
            drawn[row] = pairs
        drawn.sort(axis=0)
        return drawn[(draws - 1) // 2 : draws // 2 + 1].mean(axis=0, dtype=np.float64)


def _log_moments(shapes: Matrix, workers: int) -> tuple[Matrix, Vector]:
    """Return the mean of the log of each cell's gamma variable, and each column's mean variance."""
    means = np.empty(shapes.shape)

    def fill(first: int, stop: int) -> Vector:
        special.digamma(shapes[first:stop], out=means[first:stop])
        return _trigamma(shapes[first:stop]).sum(axis=0)

    variances = by_bands(fill, len(shapes), workers, cached_height(shapes.shape[1]))
    return means, np.sum(variances, axis=0) / len(shapes)


def _trigamma(x: Matrix) -> Matrix:
    """Return the trigamma function to 0.1% for x >= 1; SciPy's takes fifty times as long."""
    inverse = 1 / (x + 1)
    return 1 / (x * x) + inverse * (1 + inverse * (0.5 + inverse / 6))
