"""Neighbourhood selection: one lasso regression per feature."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.graphical.lasso import Coefficients, lasso_rows, paired_coefficients
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph
from syntrophy.core.method import Context, preset
from syntrophy.measures.latent import LatentRank
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.graphical.penalised import EDGE_LISTS, OnCorrelations
from syntrophy.networks.graphical.tuning import StARS
from syntrophy.prepare import Clr, Mclr

_SATURATED = 0.6  # edges for each feature and sample, at which the regressions leave no error


class Neighborhood(OnCorrelations):
    """Link features that predict each other in a lasso on all the rest.

    An edge's estimate comes from its two regression coefficients, and is no partial correlation.

    Parameters
    ----------
    rule
        Whether "either" regression or "both" must select a pair.
    combine
        The estimate: the "mean" of the two coefficients, or the "larger" in size.
    """

    citation = "Meinshausen and Bühlmann (2006), Ann Stat 34:1436."

    rule: Literal["either", "both"] = "either"
    combine: Literal["mean", "larger"] = "mean"

    @override
    def cost(self, job: Job) -> Cost:
        paths = self.paths(job)
        whole, part = self.measure.cost(job), self.measure.cost(replace(job, samples=paths.samples))
        held = job.bytes_of(self.table_copies, paths.held + EDGE_LISTS * paths.solved)
        peak = held + max(whole.bytes, paths.at_once * part.bytes)
        if whole.seconds is None or part.seconds is None:
            return Cost(peak)
        neighbours = 5.0
        if isinstance(self.penalty, StARS):
            # Subsamples that overlap more agree more, and need a denser graph to be as unstable.
            density = self.penalty.threshold / (5 - 3 * paths.samples / job.samples)
            neighbours += min(job.features * density, paths.samples / 3)
        lasso = job.seconds_of(per_pair=neighbours * (2 + neighbours / 40))
        return Cost(peak, whole.seconds + (paths.solved - 1) * part.seconds + paths.solved * lasso)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if not isinstance(self.penalty, StARS):
            return
        # Instability is at most four times the density, and a lasso selects fewer than n features.
        size = self.paths(Job(*data.values.shape)).samples
        if data.n_features > (most := round(8 * _SATURATED * size / self.penalty.threshold)):
            raise InputError(
                f"With {data.n_features:,} features and {data.n_samples:,} samples, the "
                "regressions would fit pure noise before StARS found them unstable. Keep the most "
                f"abundant with filter.top={most}, or use the method 'direct'."
            )

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        return _LassoPath(self.correlations(data, context), weights, self, context.workers)


class _LassoPath(PenaltyPath):
    def __init__(
        self, corr: Matrix, weights: Matrix | None, method: Neighborhood, workers: int
    ) -> None:
        super().__init__(corr, weights)
        self._both, self._mean = method.rule == "both", method.combine == "mean"
        self._coef, self._workers = Coefficients.zeros(len(corr)), workers

    @override
    def solve(self, penalty: float, *, precise: bool) -> Graph:
        self._coef, n_failed = lasso_rows(
            self.matrix,
            penalty,
            self._coef,
            weights=self.weights,
            tol=1e-8 if precise else 1e-4,
            workers=self._workers,
        )
        self.converged = not n_failed
        pairs = paired_coefficients(*self._coef)
        source, target, own, other = (a[pairs[3] != 0] for a in pairs) if self._both else pairs
        if self._mean:
            return Graph(len(self.matrix), source, target, (own + other) / 2)
        return Graph(len(self.matrix), source, target, np.where(abs(own) > abs(other), own, other))

    @override
    def loss(self, matrix: Matrix) -> float:
        """Return half the regressions' summed loss, since each edge enters two of them."""
        contrast = sparse.csr_array(self._coef.to_matrix()) - sparse.eye_array(len(matrix))

        def residual_variances(corr: Matrix) -> Vector:
            return np.maximum(sparse.csr_array(contrast * (contrast @ corr)).sum(axis=1), 1e-12)

        fitted = residual_variances(self.matrix)
        return float(np.sum(np.log(fitted) + residual_variances(matrix) / fitted)) / 2


preset(
    "spiec-easi-mb",
    Neighborhood(transform=Clr(reference="kept")),
    "SPIEC-EASI: neighbourhood selection on centred log-ratios, tuned by StARS.",
    "Kurtz et al. (2015), PLoS Comput Biol 11:e1004226.",
)
preset(
    "spring",
    Neighborhood(
        transform=Mclr(reference="kept"),
        measure=LatentRank(),
        penalty=StARS(threshold=0.1, fraction=0.8),
    ),
    "SPRING: neighbourhood selection on latent rank correlations, which allow for zeros.",
    "Yoon, Gaynanova and Müller (2019), Front Genet 10:516.",
)
