"""Multiple dataset integration: each table has its own clusters, and learns whom to agree with."""

from functools import partial
from itertools import combinations
from typing import ClassVar

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.chains import split_rhat
from syntrophy._solvers.clustering.kmeans import kmeans, squared_distances
from syntrophy._solvers.clustering.linked_mixtures import Draws, sample_mixtures
from syntrophy.clusters.base import Components, Partition, Space
from syntrophy.clusters.categories import WithCategories, category_marks
from syntrophy.clusters.consensus import confidence, cuts, together
from syntrophy.clusters.evidence import adjusted_rand
from syntrophy.clusters.fusion import strongest_ties
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import collecting_notes, note
from syntrophy.factors.base import Columns
from syntrophy.networks.sampled import convergence
from syntrophy.prepare.adjust import unit_columns

# The prior is normalised over every combination of labels.
_MOST_COMBINATIONS = 10_000
_KEPT_DRAWS = 40
_GROUPS = 4
_MOST_DRIFT = 0.15  # standard deviations, between the halves of the kept sweeps
_JUDGED_SAMPLES = 300
_TIES = 20


class MDI(WithCategories):
    """Sample a mixture of each table, with labels that may agree between the tables.

    A single chain can stay for good with one of many mixtures that fit about equally well. So many
    chains are pooled (Coleman, Kirk and Wallace 2022), until four groups of them agree.

    Parameters
    ----------
    components
        The most principal components of each table. Chains mix more slowly in more.
    chains, sweeps, max_sweeps
        How many chains to run, and how many sweeps of each to keep after as many of warm-up. The
        sweeps double until the groups agree. A subsample has one short chain.
    """

    max_samples: ClassVar[int] = 3000
    sample_matrices: ClassVar[float] = 6

    components: int = Field(default=5, ge=2, le=30)
    chains: int = Field(default=24, ge=_GROUPS, le=400)
    sweeps: int = Field(default=200, ge=20, le=100_000)
    max_sweeps: int = Field(default=3200, ge=20, le=100_000)

    @property
    def _slots(self) -> int:
        return max(self.max_clusters, self.clusters or 2)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self.categorical and data.covariates.size:
            raise InputError("Categories cannot be adjusted. Drop --adjust, or categorical.")
        if self._slots ** len(data.blocks) > _MOST_COMBINATIONS:
            raise InputError(
                f"{len(data.blocks)} tables of {self._slots} clusters each have more than "
                f"{_MOST_COMBINATIONS:,} combinations. Lower max_clusters, or use 'snf'."
            )

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        names, rng = space.tables.names, context.rng("chains")
        components = [
            Components(table, space.tables, self.components) for table in space.tables.values
        ]
        points = np.hstack([c.scores / np.sqrt(c.scores.var(axis=0).sum()) for c in components])
        marks = [
            category_marks(data, b) if b.name in self.categorical else None for b in data.blocks
        ]

        def started(
            rows: Indices, chains: int, rng: np.random.Generator
        ) -> tuple[list[Matrix], Indices]:
            seen = [None if own is None else own[rows] for own in marks]
            return self._start([own.of(rows) for own in components], seen, chains, rng)

        def refit(count: int, rows: Indices, rng: np.random.Generator) -> Indices:
            draws = sample_mixtures(*started(rows, 1, rng), self._slots, _KEPT_DRAWS, rng)
            return cuts(_shared(draws.labels), range(count, count + 1))[0]

        draws, verdict = self._settled(*started(np.arange(data.n_samples), self.chains, rng), rng)
        by_table = {name: _shared(draws.labels[:, :, b]) for b, name in enumerate(names)}
        shared = np.mean(list(by_table.values()), axis=0)
        squares = squared_distances(points)  # among samples that never part, the nearest are shown
        graph = strongest_ties(
            shared - 1e-6 * squares / squares.max(), min(_TIES, len(points) // 4)
        )
        details, sure = {"convergence": verdict}, {"confidence": shared}
        if len(names) > 1:
            sure |= {f"confidence_in_{name}": own for name, own in by_table.items()}
            ends = graph.source, graph.target
            details["together"] = {
                "source": data.samples[ends[0]],
                "target": data.samples[ends[1]],
            } | {f"in_{name}": own[ends] for name, own in by_table.items()}
            settled = verdict["converged"][0]
            if space.tables.repeats is not None:  # or a subject's samples would agree in any tables
                means = space.tables.repeats.means
                seen = [
                    None if m is None else np.dstack([*map(means, m.transpose(2, 0, 1))])
                    for m in marks
                ]
                start = self._start([means(c.scores) for c in components], seen, self.chains, rng)
                draws, own = self._settled(*start, rng)
                settled = own["converged"][0]
                note("The agreement of the tables is that of the subjects' means.")
            if settled:
                details["agreement"] = _agreement(draws, names)
        if not verdict["converged"][0]:
            sure = {}
            details.pop("together", None)
        return [
            Partition(
                labels,
                partial(refit, labels.max() + 1),
                points,
                by_sample={name: confidence(own, labels) for name, own in sure.items()},
                details=details,
                graph=graph,
            )
            for labels in cuts(shared, space.counts)
        ]

    def _start(
        self,
        scores: list[Matrix],
        marks: list[Matrix | None],
        chains: int,
        rng: np.random.Generator,
    ) -> tuple[list[Matrix], Indices]:
        """Return the tables to sample, and too many clusters, which merge readily."""
        start = [[kmeans(own, self._slots, rng, 1) for own in scores] for _ in range(chains)]
        tables = [
            unit_columns(own - own.mean(axis=0)) * np.sqrt(len(own)) if seen is None else seen
            for own, seen in zip(scores, marks, strict=True)
        ]
        return tables, np.array(start)

    def _settled(
        self, tables: list[Matrix], start: Indices, rng: np.random.Generator
    ) -> tuple[Draws, Columns]:
        """Sample until the groups of chains agree, and say whether they do."""
        sweeps = self.sweeps
        while True:
            thin = max(sweeps // _KEPT_DRAWS, 1)
            draws = sample_mixtures(tables, start, self._slots, sweeps, rng, thin)
            verdict = _verdict(draws, sweeps)
            if verdict["converged"][0]:
                return draws, verdict
            start, sweeps = draws.labels[-1].astype(np.int64), 2 * sweeps
            if sweeps > self.max_sweeps:
                note(
                    "The chains did not converge, so the probabilities that rest on them are left "
                    "out. Raise chains or max_sweeps, or lower components."
                )
                return draws, verdict


def _verdict(draws: Draws, sweeps: int) -> Columns:
    """Judge the groups by their likelihoods and φ, and by how often they put samples together."""
    n_chains, _, n = draws.labels.shape[1:]
    groups = np.arange(n_chains - n_chains % _GROUPS).reshape(_GROUPS, -1)
    traces = np.dstack([draws.likelihood, np.log1p(draws.phi)])
    pooled = np.array([traces[:, own].reshape(-1, traces.shape[2]) for own in groups])
    labels = draws.labels[..., :: -(-n // _JUDGED_SAMPLES)]
    shared = np.array([_shared(labels[:, own]).ravel() for own in groups])
    with collecting_notes():
        judged = convergence(pooled[..., split_rhat(pooled).argmax()], shared)
    # Groups agree too while all their chains still move the same way.
    change = np.subtract(*(half.mean(axis=0) for half in np.array_split(traces, 2)))
    drift = np.abs(change.mean(axis=0)) / (traces.std(axis=(0, 1)) + 1e-12)
    clear = np.abs(change.mean(axis=0)) > 2 * change.std(axis=0, ddof=1) / np.sqrt(n_chains)
    own = {
        "converged": judged["converged"][0] and not (clear & (drift > _MOST_DRIFT)).any(),
        "drift": drift.max(),
        "r_hat_of_single_chains": split_rhat(traces.swapaxes(0, 1)).max(),
        "sweeps": sweeps,
    }
    return {**judged, **{name: np.array([value]) for name, value in own.items()}}


def _shared(labels: Indices) -> Matrix:
    return together(labels[::2].reshape(-1, labels.shape[-1]))


def _agreement(draws: Draws, names: list[str]) -> Columns:
    pairs = list(combinations(range(len(names)), 2))
    low, middle, high = np.quantile(draws.phi, [0.025, 0.5, 0.975], axis=(0, 1))
    some = np.vstack(list(draws.labels[[0, -1]]))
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
