"""Normal clusters of any shape and size, in the principal components."""

from functools import partial

import numpy as np
from pydantic import Field, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.clustering.classification import climb, likelihood
from syntrophy._solvers.clustering.kmeans import kmeans
from syntrophy.clusters.base import ClusterMethod, Partition, Space
from syntrophy.core.data import Data
from syntrophy.core.method import Context, preset
from syntrophy.prepare.adjust import unit_columns


class LikelihoodClustering(ClusterMethod):
    """Move samples between normal clusters of the principal components while the likelihood rises.

    Parameters
    ----------
    prior
        How many samples per component draw each cluster's covariance towards a common one.
    starts
        How many partitions by k-means to start from.
    """

    prior: PositiveFloat = 1.0
    starts: int = Field(default=4, ge=1, le=1000)

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        points, rng, found = space.scores, context.rng("starts"), []
        n, width = points.shape

        def refit(count: int, rows: Indices, rng: np.random.Generator) -> Indices:
            return self._best(space.components.of(rows), count, rng)[1]

        for count in space.counts:
            reached, labels = self._best(points, count, rng)
            bic = count * (width + 1) * (width + 2) / 2 * np.log(n) - 2 * reached
            found.append(Partition(labels, partial(refit, count), criteria={"bic": bic}))
        return found

    def _best(self, points: Matrix, count: int, rng: np.random.Generator) -> tuple[float, Indices]:
        width = points.shape[1]
        # Each cluster's share of the volume (Fraley and Raftery 2007).
        variance = (points.var(axis=0) + 1e-9 * points.var()) / count ** (2 / width)
        weight = self.prior * width
        prior = np.diag(variance) * weight
        # With equal scales, k-means also finds the clusters that lie across a longer gradient.
        views = points, unit_columns(points)
        ends = [
            climb(points, kmeans(views[start % 2], count, rng, 2), prior, weight)
            for start in range(self.starts)
        ]
        reached = [likelihood(points, labels, prior, weight) for labels in ends]
        return max(reached) + count * weight / 2 * np.log(variance).sum(), ends[np.argmax(reached)]


preset(
    "likelihood-clustering",
    LikelihoodClustering(),
    "Clusters that may differ in shape, size and spread. The quickest, also for many samples.",
    "Sharma et al. (2016), BMC Bioinformatics 17:319.",
)
