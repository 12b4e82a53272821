"""CCLasso: a sparse covariance of the absolute abundances, by penalised least squares."""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._resample.engine import in_parallel
from syntrophy._solvers.pairs.basis import cclasso_descend
from syntrophy.core.cost import Cost, Job
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.measures.compositional.composition import SparseBasis, sample_covariance

_DECADES = 8
_STRIDE_DECADES = 0.16
_MAX_STEPS = 5_000


class CCLasso(SparseBasis):
    """Estimate sparse correlations of absolute abundances by CCLasso.

    Parameters
    ----------
    penalty
        The lasso penalty. By default cross-validation chooses it.
    folds
        The number of folds, each a block of consecutive samples.
    step
        The distance between the penalties tried, in powers of ten.
    """

    tag: ClassVar[str] = "cclasso"
    citation = "Fang et al. (2015), Bioinformatics 31:3172."
    max_nodes = 10_000

    penalty: PositiveFloat | None = None
    folds: int = Field(default=3, ge=2, le=20)
    step: float = Field(default=0.01, ge=0.001, le=1)

    @override
    def cost(self, job: Job) -> Cost:
        n_fits = 1 if self.penalty else 1 + self.folds
        eigenvectors = Job(job.features, job.features).seconds_of(8)
        seconds = n_fits * job.seconds_of(1, 20, 1_000) + eigenvectors
        return Cost(job.bytes_of(3, 4 + 2.5 * n_fits), seconds)

    @override
    def basis_covariance(self, ratios: Matrix, context: Context) -> Matrix:
        observed = sample_covariance(ratios)
        variance = np.maximum(np.diag(observed), 1e-12)
        weight, sigma = 1 / variance, np.diag(variance)
        penalty = self.penalty or self._cross_validate(ratios, weight, context)
        if not cclasso_descend(observed, weight, penalty, sigma, 1e-9, _MAX_STEPS):
            note(f"CCLasso did not converge at penalty {penalty:.3g}. Set a larger one.")
        sigma = (sigma + sigma.T) / 2
        eigenvalues, vectors = np.linalg.eigh(sigma)
        if eigenvalues[0] > 1e-8:
            return sigma
        definite = (vectors * np.maximum(eigenvalues, 1e-8 * eigenvalues[-1])) @ vectors.T
        return np.where(np.abs(sigma) > 1e-8, (definite + definite.T) / 2, 0)

    def _cross_validate(self, ratios: Matrix, weight: Vector, context: Context) -> float:
        """Return the last penalty, from 1 down, before the held-out loss first rises."""
        size = max(len(ratios) // self.folds, 1)
        blocks = [np.arange(size) + k * size for k in range(min(self.folds, len(ratios)))]
        held_out = [sample_covariance(ratios[rows]) for rows in blocks]
        training = [sample_covariance(np.delete(ratios, rows, axis=0)) for rows in blocks]
        fits = [np.diag(1 / weight) for _ in blocks]
        last = round(_DECADES / self.step)
        losses: dict[int, float] = {}

        def loss(place: int) -> float:
            def of_fold(k: int) -> float:
                penalty = 10 ** (-self.step * place)
                cclasso_descend(training[k], weight, penalty, fits[k], 1e-6, _MAX_STEPS)
                level = fits[k].mean(axis=0) - fits[k].mean() / 2
                return weight @ np.square(fits[k] - level - level[:, None] - held_out[k]).sum(1)

            if place not in losses:
                losses[place] = sum(in_parallel(of_fold, range(len(fits)), workers=context.workers))
            return losses[place]

        def rises(start: int, stop: int) -> bool:
            return loss(start) * (1 + 1e-6) < loss(stop)

        # The curve is smooth: long strides find its dip, and halving them finds the bottom.
        place, stride = 0, 2 ** max(round(np.log2(_STRIDE_DECADES / self.step)), 0)
        while place + stride <= last and not rises(place, place + stride):
            place += stride
        while stride := stride // 2:
            if place + stride <= last and not rises(place, place + stride):
                place += stride
            elif place >= stride and rises(place - stride, place):
                place -= stride
        penalty = 10 ** (-self.step * place)
        at_end = " This is an end of its range: consider setting one." * (place in (0, last))
        note(f"Cross-validation chose the penalty {penalty:.3g} for CCLasso.{at_end}")
        return penalty
