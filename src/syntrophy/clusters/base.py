"""What all cluster methods share: their preparation, the choice of a count, and its evidence."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import compress
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.subsets import Units
from syntrophy._solvers.clustering.kmeans import centres
from syntrophy._solvers.low_rank.axes import leading_axes, side_by_side
from syntrophy.clusters.evidence import Refit, stability, valleys
from syntrophy.clusters.saturation import Saturation
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.graph import Graph
from syntrophy.core.method import Context, Returns
from syntrophy.core.notes import note
from syntrophy.factors.base import (
    MOST_SAMPLES,
    Columns,
    StandardisedMethod,
    require_narrow_or_short,
)
from syntrophy.factors.noise import beyond_noise, noise_edge, reach
from syntrophy.factors.preparation import Tables, adjusted, standardised

# Smaller groups could never show a valley. Where the count is to be chosen, they are outliers.
SMALLEST = 4
_MOST_AXES, _RESERVE = 12, 30
_SAMPLES_PER_AXIS = 5


class Components:
    """The principal components that stand out from noise: two at least."""

    def __init__(self, values: Matrix, tables: Tables, most: int = _MOST_AXES) -> None:
        most = int(np.clip(len(values) // _SAMPLES_PER_AXIS, 2, most))
        left, sizes, _ = leading_axes(values, _RESERVE)
        self._reserve = left * sizes
        self.scores = self._reserve[:, :most]
        if values.shape[1] > most:  # clusters in a few features need not make them correlate
            supported = beyond_noise(self.scores, noise_edge(values, tables), tables)
            self.scores = self.scores[:, : max(reach(supported), 2)]

    def of(self, rows: Indices) -> Matrix:
        """Return as many components, found anew in some samples: old axes would seem stable."""
        centred = self._reserve[rows] - self._reserve[rows].mean(axis=0)
        return centred @ np.linalg.eigh(centred.T @ centred)[1][:, : -1 - self.scores.shape[1] : -1]


@dataclass(frozen=True, eq=False)
class Space:
    """The standardised tables, and the numbers of clusters to try in them."""

    tables: Tables
    counts: range

    @cached_property
    def joined(self) -> Matrix:
        """The tables side by side, each with a total variance of 1."""
        root = np.sqrt(self.tables.n_samples - 1)
        return side_by_side([t * (root / np.linalg.norm(t)) for t in self.tables.values])

    @cached_property
    def components(self) -> Components:
        """The principal components of the joined tables."""
        return Components(self.joined, self.tables)

    @property
    def scores(self) -> Matrix:
        """The samples' places on those components."""
        return self.components.scores

    def scores_of(self, chosen: list[bool]) -> Matrix:
        """Return the samples' places on the components of some of the tables."""
        some = self.tables.holding(list(compress(self.tables.values, chosen)))
        return replace(self, tables=some).scores

    @cached_property
    def units(self) -> Indices:
        """Each sample's subject, or its own number."""
        repeats = self.tables.repeats
        return np.arange(self.tables.n_samples) if repeats is None else repeats.codes


@dataclass(frozen=True, eq=False)
class Partition:
    """One way to cluster the samples.

    Attributes
    ----------
    labels
        From 0, and negative for a sample in no cluster.
    refit
        Does the same to some of the samples.
    points
        Where to look for valleys, if not in ``Space.scores``. They must not draw samples towards
        their clusters, as a spectral embedding would.
    criteria
        The method's own figures of merit.
    by_sample, by_feature, details
        Further columns, and further tables as columns.
    graph
        A network of the samples.
    """

    labels: Indices
    refit: Refit
    points: Matrix | None = None
    criteria: Mapping[str, float] = field(default_factory=dict)
    by_sample: Columns = field(default_factory=dict)
    by_feature: Columns = field(default_factory=dict)
    details: Mapping[str, Columns] = field(default_factory=dict)
    graph: Graph | None = None

    @property
    def count(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1


class ClusterEstimate(NamedTuple):
    """The chosen partition, those that were tried, and what describes it."""

    chosen: Partition
    tried: list[Partition]
    choice: Columns
    summary: Columns
    stability: Vector
    points: Matrix
    means: Matrix
    explained: Vector


def by_size(labels: Indices, smallest: int = 1) -> Indices:
    """Renumber the clusters from the largest down, and dissolve those that are too small."""
    found, first, codes, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    sizes[(found < 0) | (sizes < smallest)] = 0
    return np.where(sizes > 0, np.argsort(np.lexsort((first, -sizes))), -1)[codes]


def evened(table: Matrix, data: Data) -> Matrix:
    """Give shallow and deep samples the same spread. Else the quieter would be all neighbours."""
    squares = np.einsum("ij,ij->i", table, table)[:, None]
    logs = np.log(squares + 0.01 * squares.mean())
    expected = logs - logs.mean() - adjusted(logs, data.size_factors)
    even = adjusted(table * np.exp(-expected / 2), np.hstack([data.size_factors, data.covariates]))
    return even * np.sqrt(squares.sum() / np.vdot(even, even))


class ClusterMethod(StandardisedMethod):
    """A method that sorts samples into clusters.

    Parameters
    ----------
    clusters
        Their number. By default, the most that all have a valley between them, or else 1.
    max_clusters
        The most that are tried by default.
    alpha
        The level of the test for a valley.
    subsamples
        How often four fifths of the subjects are clustered anew, to measure stability.
    """

    returns: ClassVar[Returns] = "clusters"
    max_samples: ClassVar[int] = 100_000

    clusters: int | None = Field(default=None, ge=2, le=50)
    max_clusters: int = Field(default=8, ge=2, le=50)
    alpha: float = Field(default=0.05, gt=0, lt=1)
    subsamples: int = Field(default=20, ge=0, le=10_000)

    @abstractmethod
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        """Return a partition for each of ``space.counts``, or as near as the method comes."""

    def tables_of(self, data: Data) -> Tables:
        """Return the standardised tables that the clusters are found in and described by."""
        tables = standardised(data, scale=self.scale, log=self.log)[0]
        if not data.size_factors.size:
            return tables
        return tables.holding(
            [
                table if block.size_factor is None else evened(table, data)
                for table, block in zip(tables.values, data.blocks, strict=True)
            ]
        )

    @override
    def check(self, data: Data) -> None:
        if data.n_samples > self.max_samples:
            raise InputError(
                f"The method {self.tag!r} takes at most {self.max_samples:,} samples, not "
                f"{data.n_samples:,}. Use 'likelihood-clustering', or some of the samples."
            )
        require_narrow_or_short(data, MOST_SAMPLES)
        if data.n_samples < (needed := SMALLEST * (self.clusters or 2)):
            raise InputError(
                f"{data.n_samples} samples are too few for {self.clusters or 2} clusters, which "
                f"need {needed}."
            )

    @override
    def estimate(self, data: Data, context: Context) -> ClusterEstimate:
        tables = self.tables_of(data)
        most = self.clusters or min(self.max_clusters, data.n_samples // SMALLEST)
        space = Space(tables, range(self.clusters or 2, most + 1))
        tried = [
            replace(one, labels=by_size(one.labels, 1 if self.clusters else SMALLEST))
            for one in self.partitions(space, data, context)
        ]
        places = [space.scores if one.points is None else one.points for one in tried]
        saturation = None
        if any(block.scale == "binary" for block in data.blocks):
            saturation = Saturation(data, tables.values, context.seed_for("gradient"))
        plain = [block.scale == "continuous" and not block.compositional for block in data.blocks]
        measured = cache(partial(space.scores_of, plain)) if 0 < sum(plain) < len(plain) else None
        p_values = [
            valleys(points, one.labels, space.units, space.scores, saturation, measured).max(axis=1)
            if one.count > 1
            else np.ones(1)
            for one, points in zip(tried, places, strict=True)
        ]
        worst = np.array([own.max() for own in p_values])
        best, found = self._choose(tried, worst)
        chosen, p_value = tried[best], p_values[best]
        of_clusters, of_samples = np.full(1, np.nan), np.full(data.n_samples, np.nan)
        if found:
            units = Units(data.n_samples, space.units, tables.strata)
            of_clusters, of_samples = stability(
                chosen.labels, chosen.refit, units, self.subsamples, context
            )
        else:
            placed = {n: c for n, c in chosen.by_sample.items() if not n.startswith("confidence")}
            chosen = replace(chosen, labels=np.zeros_like(chosen.labels), by_sample=placed)
            p_value = np.full(1, np.nan)
        sizes = np.bincount(chosen.labels[chosen.labels >= 0])
        if left_out := data.n_samples - sizes.sum():
            note(f"{counted(left_out, 'sample')} fit no cluster, and got the number 0.")
        summary = {"stability": of_clusters, "p_value": p_value, "supported": p_value <= self.alpha}
        choice = {
            "clusters": [one.count for one in tried],
            "p_value": worst,
            **{name: [one.criteria[name] for one in tried] for name in chosen.criteria},
            "chosen": found & (np.arange(len(tried)) == best),
        }
        means = np.hstack([centres(table, chosen.labels) for table in tables.values]) * found
        squares = np.concatenate([np.einsum("ij,ij->j", t, t) for t in tables.values]) + 1e-300
        return ClusterEstimate(
            chosen,
            tried,
            choice,
            {"samples": sizes, **summary},
            of_samples,
            places[best],
            (means / np.sqrt(squares / (data.n_samples - 1))).T + 0.0,
            sizes @ means**2 / squares,
        )

    def _choose(self, tried: list[Partition], p_values: Vector) -> tuple[int, bool]:
        """Return the position of the best partition, and whether to report its clusters."""
        counts = np.array([one.count for one in tried])
        if self.clusters:
            best = int(np.lexsort((p_values, np.abs(counts - self.clusters)))[0])
            if counts[best] != self.clusters:
                note(f"The method gives {counted(counts[best], 'cluster')}, not {self.clusters}.")
            return best, bool(counts[best] > 1)
        distinct = p_values <= self.alpha
        best = int(np.lexsort((p_values, -counts * distinct))[0])
        if not distinct[best]:
            note("No distinct clusters were found, so all samples are in one.")
        elif counts[best] == self.max_clusters:
            note(f"Stopped at {self.max_clusters} clusters. Set max_clusters to look for more.")
        return best, bool(distinct[best])
