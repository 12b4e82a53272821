"""Community types as the components of a mixture of Dirichlet-multinomials."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._solvers.clustering.kmeans import kmeans, membership
from syntrophy._solvers.compositions.mixture import DirichletMixtures, Mixture
from syntrophy.clusters.base import ClusterEstimate, ClusterMethod, Partition, Space, by_size
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.factors.preparation import Tables, standardised
from syntrophy.prepare.transforms import Raw, Transform


class DirichletMixture(ClusterMethod):
    """Fit mixtures of Dirichlet-multinomials to the counts.

    Parameters
    ----------
    criterion
        The number of clusters: by a "valley" between every two, or by the "laplace" approximation
        of the evidence or the "bic", which also cut a gradient into several.
    starts
        How many partitions by k-means to start from.
    """

    criterion: Literal["valley", "laplace", "bic"] = "valley"
    starts: int = Field(default=2, ge=1, le=1000)
    transform: Transform = Raw()

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        counts = data.blocks[0].scale == "counts" and not (data.values % 1).any()
        if len(data.blocks) > 1 or not counts or data.covariates.size or data.n_features < 2:
            raise InputError(
                "A Dirichlet mixture needs one table of whole counts, of two features or more, and "
                "adjusts for nothing. Use the method 'likelihood-clustering'."
            )

    @override
    def tables_of(self, data: Data) -> Tables:
        logs = np.log(data.values + 1)
        logs -= logs.mean(axis=1, keepdims=True)
        depth = np.log(data.depth) ** np.array([1, 2])
        return standardised(
            replace(data, values=logs, size_factors=depth), scale=self.scale, log=False
        )[0]

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        counts, points = np.ascontiguousarray(data.values.T), space.scores
        mixtures = DirichletMixtures(counts)
        single = mixtures.fit(np.ones((1, data.n_samples)))

        def refit(count: int, rows: Indices, rng: np.random.Generator) -> Indices:
            some = DirichletMixtures(counts[:, rows])
            return self._best(some, points[rows], count, rng).memberships.argmax(axis=0)

        def partition(count: int, rng: np.random.Generator) -> Partition:
            fit = self._best(mixtures, points, count, rng)
            labels = fit.memberships.argmax(axis=0)
            order = labels[np.unique(by_size(labels), return_index=True)[1]]
            precision = fit.alpha.sum(axis=1)
            components = {"weight": fit.weights[order], "precision": precision[order]}
            gain = single.bic - fit.bic if self.criterion == "bic" else single.laplace - fit.laplace
            criteria = {"laplace": fit.laplace, "bic": fit.bic, "gain_over_one": gain}
            return Partition(
                labels,
                partial(refit, count),
                criteria=criteria | {"log_posterior": fit.posterior, "converged": fit.converged},
                by_sample={"probability": fit.memberships.max(axis=0)},
                by_feature={
                    f"share_{at}": fit.alpha[k] / precision[k] for at, k in enumerate(order, 1)
                },
                details={"components": {"cluster": np.arange(len(order)) + 1, **components}},
            )

        seed = context.seed_for("starts")
        return list(replicates(partition, space.counts, seed=seed, workers=context.workers))

    def _best(
        self, mixtures: DirichletMixtures, points: Matrix, count: int, rng: np.random.Generator
    ) -> Mixture:
        # The log-ratios weigh all taxa alike; the roots of the shares follow the abundant ones.
        views = points, np.ascontiguousarray(np.sqrt(mixtures.counts / mixtures.depth.clip(1)).T)
        starts = (kmeans(views[start % 2], count, rng, 2) for start in range(self.starts))
        fits = (mixtures.fit(membership(labels, count).T, 1e-2) for labels in starts)
        return max(fits, key=lambda fit: fit.posterior)

    @override
    def _choose(self, tried: list[Partition], p_values: Vector) -> tuple[int, bool]:
        if self.clusters or self.criterion == "valley":
            return super()._choose(tried, p_values)
        gains = [one.criteria["gain_over_one"] for one in tried]
        best = int(np.argmax(gains))
        return best, gains[best] > 0 and tried[best].count > 1

    @override
    def estimate(self, data: Data, context: Context) -> ClusterEstimate:
        estimate = super().estimate(data, context)
        if not np.all(estimate.choice["converged"]):
            note("Some mixtures did not converge; the table 'choice' tells which.")
        if estimate.chosen.count > 1:
            return estimate
        return estimate._replace(chosen=replace(estimate.chosen, by_feature={}, details={}))


preset(
    "dmm",
    DirichletMixture(),
    "Community types, such as enterotypes, from a mixture of Dirichlet-multinomials of the counts.",
    "Holmes, Harris and Quince (2012), PLoS One 7:e30126.",
)
