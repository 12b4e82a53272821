"""A network for every sample, as the mean over the classes that it may belong to."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.graphical.forest_mixture import Draws, sample_classes
from syntrophy._solvers.graphical.glasso_mixture import seeded_labels
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Columns, Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.networks.joint.stack import pooled
from syntrophy.networks.joint.together import Together
from syntrophy.networks.sampled import Sampled, convergence
from syntrophy.networks.scored import unit_residuals


class SampleLevel(Together, Sampled):
    """Give each sample the network of its latent class; groups share the classes.

    A pair is an edge if some sample more likely has it than not. Its estimate is the mean over
    the samples of their partial correlations.

    Parameters
    ----------
    starts
        How many fresh starts a chain pools. Real samples can be sorted into classes in many ways,
        and one run never leaves the way that it finds first (Coleman, Kirk and Wallace 2022).
    max_clusters, concentration
        Where the Dirichlet process is cut off, and its readiness to open a class.
    """

    citation = "After Luo and Wei (2018), Ann Appl Stat 12:1749."
    max_features = 200
    max_samples: ClassVar[int] = 5_000

    sweeps: int = Field(default=20, ge=20, le=10_000)
    max_sweeps: int = Field(default=60, ge=20, le=10_000)
    starts: int = Field(default=10, ge=1, le=1000)
    max_clusters: int = Field(default=6, ge=1, le=30)
    concentration: PositiveFloat = 1

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if data.n_samples > self.max_samples:
            raise InputError(
                f"{self.tag!r} takes at most {self.max_samples:,} samples, not {data.n_samples:,}. "
                "Use the method 'mixglasso'."
            )

    @override
    def estimate_together(
        self, parts: Sequence[Data], names: Sequence[str], context: Context
    ) -> list[NetworkEstimate]:
        data = pooled(parts)
        p, groups = data.n_features, data.groups
        assert groups is not None

        def chain(sweeps: int, rng: np.random.Generator) -> Draws:
            prior, runs = (self.max_clusters, self.concentration, p**-2), []
            for _ in range(self.starts):
                x = unit_residuals(data, rng)
                start = seeded_labels(x, self.max_clusters, rng)
                runs.append(sample_classes(x, groups, start, *prior, sweeps, rng))
            # Sweep by sweep, so that the split R-hat compares the runs' early and late halves.
            return Draws(
                *(np.concatenate(np.swapaxes(own, 0, 1)) for own in zip(*runs, strict=True))
            )

        chains, verdict = self.run(chain, _judge, context)
        pairs, each, values = _summaries(chains)
        probability, values = each.mean(axis=0), values.mean(axis=0)
        (source, target), estimates = np.divmod(pairs, p), []
        for group, part in enumerate(parts):
            own, found = groups == group, part.occurrences > 0
            likely = (probability[own] > 0.5) & found[source] & found[target]
            (row, pair), kept = np.nonzero(likely), likely.any(axis=0)
            table = {"sample": part.samples[row]}
            for suffix, column in (("", "feature"), ("_table", "table")):
                labels = part.features[column].to_numpy(object)
                table |= {
                    f"source{suffix}": labels[source[pair]],
                    f"target{suffix}": labels[target[pair]],
                }
            table |= {"estimate": values[own][likely], "probability": probability[own][likely]}
            wanted = part.chosen(source[pair], target[pair])
            details = {
                "convergence": verdict,
                "sample_edges": {k: v[wanted] for k, v in table.items()},
            }
            graph = Graph(p, source, target, values[own].mean(axis=0)).take(kept)
            columns = {"share": probability[own].mean(axis=0)[kept]}
            estimates.append(NetworkEstimate(graph, columns, details=details))
        return estimates


def _summaries(chains: list[Draws]) -> tuple[Indices, Matrix, Matrix]:
    """Return the pairs that may be likely, and what ``_by_sample`` gives for them in each chain."""
    pairs = np.unique(np.concatenate([_frequent_pairs(draws) for draws in chains]))
    probabilities, partials = np.swapaxes([_by_sample(draws, pairs) for draws in chains], 0, 1)
    return pairs, probabilities, partials


def _judge(chains: list[Draws]) -> Columns:
    p = chains[0].parents.shape[2]
    n_edges = [np.take_along_axis((d.parents < p).sum(axis=2), d.labels, 1) for d in chains]
    return convergence(np.mean(n_edges, axis=2), _summaries(chains)[1])


def _keys(draws: Draws) -> Indices:
    """Return the pair of each node and its parent, or -1 where that is the root."""
    p = draws.parents.shape[2]
    node = np.arange(p)
    keys = np.minimum(node, draws.parents) * p + np.maximum(node, draws.parents)
    return np.where(draws.parents < p, keys, -1)


def _frequent_pairs(draws: Draws) -> Indices:
    """Return the only pairs that can be likely for any sample."""
    pairs, times = np.unique(_keys(draws), return_counts=True)
    return pairs[(pairs >= 0) & (times > len(draws.labels) / 2)]


def _by_sample(draws: Draws, pairs: Indices) -> tuple[Matrix, Matrix]:
    """Return each sample's probability of each pair, and its mean partial correlation."""
    (sweeps, n_classes, p), n = draws.parents.shape, draws.labels.shape[1]
    keys = _keys(draws).reshape(-1, p)
    forest, node = np.nonzero(np.isin(keys, pairs))
    cells, shape = (forest, np.searchsorted(pairs, keys[forest, node])), (len(keys), len(pairs))
    of_sample = (draws.labels + n_classes * np.arange(sweeps)[:, None]).ravel()
    places = np.tile(np.arange(n), sweeps), of_sample
    member = sparse.csr_array((np.full(n * sweeps, 1 / sweeps), places), (n, len(keys)))
    has, partial = (
        (member @ sparse.csr_array((values, cells), shape)).toarray()
        for values in (np.ones(len(forest)), draws.partials.reshape(-1, p)[forest, node])
    )
    return has, partial


preset(
    "sample-level",
    SampleLevel(),
    "After Luo and Wei: a network for each sample, from latent classes that groups share.",
)
