"""Clusters of samples and of features at once."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy._solvers.clustering.biclusters import Biclustering, Ties
from syntrophy._solvers.clustering.kmeans import membership
from syntrophy.clusters.base import SMALLEST, ClusterMethod, Partition, Space, by_size
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.prepare.adjust import unit_columns

# The path takes a few steps of the solver at each strength, as in Weylandt et al. (2020).
_STRENGTHS = np.geomspace(0.08, 30, 28)
_STEPS = 3
_HELD_OUT = 0.05
_MOST_UNASSIGNED = 0.2


class _Stop(NamedTuple):
    strength: float
    samples: Indices
    features: Indices

    @property
    def clusters(self) -> int:
        return int(self.samples.max()) + 1


class ConvexBiclustering(ClusterMethod):
    """Draw similar samples, and similar features, together until they fuse into a chequerboard.

    Parameters
    ----------
    max_features
        How many take part: those that the principal components explain best.
    neighbours
        How many others each sample and each feature is drawn to.
    """

    max_samples: ClassVar[int] = 2000
    sample_matrices: ClassVar[float] = 5

    max_features: int = Field(default=60, ge=2, le=2000)
    neighbours: int = Field(default=5, ge=1, le=50)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if data.n_features < 2:
            raise InputError("Biclusters need two features or more. Use 'likelihood-clustering'.")

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        unit = unit_columns(space.joined)
        explained = ((unit_columns(space.scores).T @ unit) ** 2).sum(axis=0)
        kept = np.sort(np.argsort(-explained, kind="stable")[: self.max_features])
        if len(kept) < data.n_features:
            note(f"Used the {len(kept)} features with most structure. Set max_features for more.")
        values = unit[:, kept] * np.sqrt(data.n_samples)
        held = context.rng("held out").random(values.shape) < _HELD_OUT
        path = list(self._path(values, held, space.units, space.counts[0]))

        def refit(count: int, rows: Indices, rng: np.random.Generator) -> Indices:
            best = np.zeros(len(rows), np.int64)
            for stop in self._path(values[rows], held[rows], space.units[rows], count):
                if stop.clusters < count and best.any():
                    break
                best = stop.samples
                if stop.clusters == count and best.min() >= 0:
                    break
            return best

        found: list[Partition] = []
        for count in space.counts:
            stops = [stop for stop in path if stop.clusters == count]
            if not stops and (found or count < space.counts[-1]):
                continue
            stops = stops or [min(path, key=lambda stop: abs(stop.clusters - count))]
            error, stop = min(
                ((_held_out_error(values, held, stop), stop) for stop in stops),
                key=lambda pair: ((pair[1].samples < 0).sum(), pair[0]),
            )
            groups = np.zeros(data.n_features, np.int64)
            groups[kept] = by_size(stop.features) + 1
            criteria = {"strength": stop.strength, "held_out_error": error}
            by_feature = {"feature_cluster": groups}
            found.append(
                Partition(stop.samples, partial(refit, count), None, criteria, {}, by_feature)
            )
        return found

    def _path(self, values: Matrix, held: Mask, units: Indices, fewest: int) -> Iterator[_Stop]:
        """Yield the groups at each strength at which most samples are in clusters."""
        target = np.where(held, 0, values)
        rows = Ties.of(target, self.neighbours, units)
        columns = Ties.of(target.T, self.neighbours, np.arange(values.shape[1]))
        problem = Biclustering(rows, columns)
        pieces = rows.fused(np.ones(len(rows.weights), dtype=bool)).max()
        for strength in _STRENGTHS:
            problem.solver.solve(target, strength, max_steps=_STEPS)
            target[held] = problem.solver.coef[held]
            samples, features = problem.groups()
            stop = _Stop(strength, by_size(samples, SMALLEST), features)
            if (stop.samples < 0).mean() <= _MOST_UNASSIGNED:
                yield stop
                if stop.clusters < fewest or samples.max() == pieces:
                    return
        yield _Stop(np.inf, np.zeros(len(values), np.int64), features)


def _held_out_error(values: Matrix, held: Mask, stop: _Stop) -> float:
    """Return the mean squared error of the hidden cells, predicted by the mean of their block."""
    rows, columns = membership(stop.samples), membership(stop.features)
    means = rows.T @ (values * ~held) @ columns / np.maximum(rows.T @ ~held @ columns, 1)
    return float(((values - rows @ means @ columns.T)[held] ** 2).sum() / max(held.sum(), 1))


preset(
    "convex-biclustering",
    ConvexBiclustering(),
    "Clusters of samples together with the groups of features that mark them.",
    "Chi, Allen and Baraniuk (2017), Biometrics 73:10.",
)
