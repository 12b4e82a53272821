"""Multiple dataset integration: each table has its own clusters, and learns whom to agree with."""

from functools import partial
from itertools import combinations
from typing import ClassVar

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.clustering.kmeans import kmeans, squared_distances
from syntrophy._solvers.clustering.linked_mixtures import Draws, sample_mixtures
from syntrophy.clusters.base import ClusterMethod, Components, Partition, Space
from syntrophy.clusters.consensus import confidence, cuts, together
from syntrophy.clusters.evidence import adjusted_rand
from syntrophy.clusters.fusion import strongest_ties
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import collecting_notes
from syntrophy.factors.base import Columns
from syntrophy.networks.sampled import convergence
from syntrophy.prepare.adjust import unit_columns

# The prior is normalised over every combination of labels.
_MOST_COMBINATIONS = 10_000
_KEPT_DRAWS = 100
_LONGER = 5
_TIES = 20


class MDI(ClusterMethod):
    """Sample a normal mixture of each table's principal components, with labels that may agree.

    Parameters
    ----------
    components
        The most principal components of each table. Chains mix more slowly in more.
    chains, sweeps
        How many chains to run, and how many sweeps of each to keep after as many of warm-up. If
        they disagree, they go on for five times as long. A subsample has one chain of a tenth.
    """

    most_samples: ClassVar[int] = 3000

    components: int = Field(default=5, ge=2, le=30)
    chains: int = Field(default=4, ge=2, le=100)
    sweeps: int = Field(default=400, ge=20, le=100_000)

    @property
    def _slots(self) -> int:
        return max(self.max_clusters, self.clusters or 2)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self._slots ** len(data.blocks) > _MOST_COMBINATIONS:
            raise InputError(
                f"{len(data.blocks)} tables of {self._slots} clusters each have more than "
                f"{_MOST_COMBINATIONS:,} combinations. Lower max_clusters, or use 'snf'."
            )

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        names = space.tables.names
        components = [
            Components(table, space.tables, self.components) for table in space.tables.values
        ]
        scores = [own.scores for own in components]
        points = np.hstack([own / np.sqrt(own.var(axis=0).sum()) for own in scores])

        def refit(count: int, rows: Indices, rng: np.random.Generator) -> Indices:
            draws = self._draws(
                [own.of(rows) for own in components], 1, max(self.sweeps // 10, 20), rng
            )
            return cuts(_shared(draws.labels), range(count, count + 1))[0]

        rng = context.rng("chains")
        draws = self._draws(scores, self.chains, self.sweeps, rng)
        with collecting_notes():
            settled = _convergence(draws)["converged"][0]
        if not settled:
            last, longer = draws.labels[-1].astype(np.int64), _LONGER * self.sweeps
            draws = sample_mixtures(_standard(scores), last, self._slots, longer, rng)
        by_table = [_shared(draws.labels[:, :, b]) for b in range(len(names))]
        shared = np.mean(by_table, axis=0)
        details = {"convergence": _convergence(draws)}
        if len(names) > 1:
            details["agreement"] = _agreement(draws, names)
        squares = squared_distances(points)  # among samples that never part, the nearest are shown
        graph = strongest_ties(
            shared - 1e-6 * squares / squares.max(), min(_TIES, len(points) // 4)
        )
        return [
            Partition(
                labels,
                partial(refit, labels.max() + 1),
                points,
                by_sample={"confidence": confidence(shared, labels)}
                | {
                    f"confidence_in_{name}": confidence(own, labels)
                    for name, own in zip(names, by_table, strict=True)
                    if len(names) > 1
                },
                details=details,
                graph=graph,
            )
            for labels in cuts(shared, space.counts)
        ]

    def _draws(
        self, scores: list[Matrix], chains: int, sweeps: int, rng: np.random.Generator
    ) -> Draws:
        # Chains start with too many clusters, since those merge more readily than they split.
        start = [[kmeans(own, self._slots, rng, 1) for own in scores] for _ in range(chains)]
        return sample_mixtures(_standard(scores), np.array(start), self._slots, sweeps, rng)


def _standard(scores: list[Matrix]) -> list[Matrix]:
    return [unit_columns(own - own.mean(axis=0)) * np.sqrt(len(own)) for own in scores]


def _convergence(draws: Draws) -> Columns:
    """Judge the chains by their likelihoods, and by how often they put two samples together."""
    by_chain = [_shared(labels).ravel() for labels in draws.labels.swapaxes(0, 1)]
    return convergence(draws.likelihood.T, np.array(by_chain))


def _shared(labels: Indices) -> Matrix:
    return together(labels[:: len(labels) // _KEPT_DRAWS + 1].reshape(-1, labels.shape[-1]))


def _agreement(draws: Draws, names: list[str]) -> Columns:
    pairs = list(combinations(range(len(names)), 2))
    low, middle, high = np.quantile(draws.phi, [0.025, 0.5, 0.975], axis=(0, 1))
    some = np.vstack(list(draws.labels[:: len(draws.labels) // 10]))
    return {
        "table": [names[a] for a, _ in pairs],
        "other": [names[b] for _, b in pairs],
        "phi": middle,
        "phi_low": low,
        "phi_high": high,
        "adjusted_rand": [np.mean([adjusted_rand(s[a], s[b]) for s in some]) for a, b in pairs],
    }


preset(
    "mdi",
    MDI(),
    "Bayesian clusters of each table, and how far every two tables agree on them.",
    "After Kirk et al. (2012), Bioinformatics 28:3290.",
)
