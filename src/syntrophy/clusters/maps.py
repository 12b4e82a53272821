"""Self-organising maps of the samples: one map, or the consensus of many."""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.clustering.kmeans import kmeans
from syntrophy._solvers.clustering.maps import cartogram, roughness, train
from syntrophy.clusters.base import ClusterMethod, Partition, Space
from syntrophy.clusters.consensus import confidence, cuts, together
from syntrophy.core.data import Data
from syntrophy.core.method import Context, preset

_UNIFORM_POINTS = 500


class SOM(ClusterMethod):
    """Lay the principal components on a self-organising map, and cluster its nodes.

    Parameters
    ----------
    side
        Of the square grid. By default, the grid has about five times the root of the samples.
    """

    side: int | None = Field(default=None, ge=2, le=50)

    def side_for(self, n_samples: int) -> int:
        """Return the side of the grid."""
        return self.side or int(np.clip(round((5 * n_samples**0.5) ** 0.5), 4, 20))

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        points, side, rng = space.scores, self.side_for(data.n_samples), context.rng("starts")
        start, steps = np.zeros((side, side, points.shape[1])), np.linspace(-2, 2, side)
        for axis, places in enumerate(np.meshgrid(steps, steps, indexing="ij")[: points.shape[1]]):
            start[..., axis] = places * points[:, axis].std()

        def cut(nodes: Matrix, nearest: Indices, count: int, rng: np.random.Generator) -> Indices:
            return kmeans(nodes.reshape(side**2, -1)[nearest], count, rng)

        def refit(count: int, rows: Indices, rng: np.random.Generator) -> Indices:
            return cut(*train(space.components.of(rows), start), count, rng)

        nodes, nearest = train(points, start)
        row, column = np.add(np.divmod(np.arange(side**2), side), 1)
        grid = {"row": row, "column": column, "samples": np.bincount(nearest, minlength=side**2)}
        return [
            Partition(
                cut(nodes, nearest, count, rng),
                partial(refit, count),
                by_sample={"row": row[nearest], "column": column[nearest]},
                details={"map": grid | {"roughness": roughness(nodes).ravel()}},
            )
            for count in space.counts
        ]


class AutoSOME(SOM):
    """Spread the borders of many maps by a cartogram, cut their spanning trees, and take the vote.

    Parameters
    ----------
    starts
        How many maps vote, each from a random start. A subsample has a quarter as many.
    cut
        A tree's edge is cut if only this share of the edges among uniform points are as long.
    """

    tag = "autosome"
    max_samples: ClassVar[int] = 5000
    sample_matrices: ClassVar[float] = 3

    starts: int = Field(default=32, ge=2, le=1000)
    cut: float = Field(default=0.1, gt=0, lt=1)

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        from scipy.cluster import hierarchy

        points, side, rng = space.scores, self.side_for(data.n_samples), context.rng("starts")
        uniform = hierarchy.linkage(rng.random((_UNIFORM_POINTS, 2)))[:, 2]
        longest = np.quantile(uniform, 1 - self.cut) * _UNIFORM_POINTS**0.5

        def votes(own: Matrix, runs: int, rng: np.random.Generator) -> Matrix:
            own = np.clip(own, *np.quantile(own, [0.03, 0.97], axis=0))  # or outliers take the map
            maps = [train(own, own[rng.integers(len(own), size=(side, side))]) for _ in range(runs)]
            errors = np.array([roughness(nodes) ** 3 + 1e-300 for nodes, _ in maps])
            found = []
            for places, (_, nearest) in zip(cartogram(errors), maps, strict=True):
                used, node = np.unique(nearest, return_inverse=True)
                found.append(_pieces(places[used], longest / len(used) ** 0.5)[node])
            return together(np.array(found))

        def refit(count: int, rows: Indices, rng: np.random.Generator) -> Indices:
            shared = votes(space.components.of(rows), max(self.starts // 4, 2), rng)
            return cuts(shared, range(count, count + 1))[0]

        shared = votes(points, self.starts, rng)
        return [
            Partition(
                labels,
                partial(refit, labels.max() + 1),
                by_sample={"confidence": confidence(shared, labels)},
            )
            for labels in cuts(shared, space.counts)
        ]


def _pieces(places: Matrix, longest: float) -> Indices:
    """Return the parts of the shortest spanning tree, once its longer edges are cut."""
    linked = np.linalg.norm(places[:, None] - places, axis=2) <= longest
    labels, before = np.arange(len(places)), np.full(len(places), -1)
    while (labels != before).any():
        before, labels = labels, np.where(linked, labels, len(places)).min(axis=1)
        labels = labels[labels]
    return np.unique(labels, return_inverse=True)[1]


preset(
    "som",
    SOM(),
    "A self-organising map: similar samples in neighbouring cells, and clusters of the cells.",
    "Kohonen (1982), Biol Cybern 43:59. "
    "Vesanto and Alhoniemi (2000), IEEE Trans Neural Netw 11:586.",
)
preset(
    "autosome",
    AutoSOME(),
    "The consensus of many self-organising maps, with a confidence for each sample.",
    "After Newman and Cooper (2010), BMC Bioinformatics 11:117.",
)
