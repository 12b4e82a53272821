"""Similarity network fusion, with or without weights, and spectral clusters of the result."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.clustering.fusion import affinity, fuse
from syntrophy._solvers.clustering.kmeans import kmeans, squared_distances
from syntrophy._solvers.low_rank.axes import (
    leading_eigenvectors,
    principal_coordinates,
    side_by_side,
)
from syntrophy.clusters.base import ClusterMethod, Components, Partition, Space, evened
from syntrophy.clusters.layers import Networks, completed, distances_in
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, unknown
from syntrophy.core.graph import EdgeKind, Graph
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.factors.preparation import Tables, adjusted
from syntrophy.prepare.adjust import unit_columns

_COORDINATES = 4


class SNF(ClusterMethod):
    """Fuse each table's network of similar samples, and cut the result by spectral clustering.

    Parameters
    ----------
    neighbours
        How many each sample passes its similarities to. By default a fifth of them, up to 20.
    width
        Of the kernel, as a share of the distance to the neighbours.
    rounds
        Of diffusion.
    networks
        Networks of samples to fuse with the tables: results, their folders, or files.
    kind
        Whether those files hold an "association" or a "dissimilarity", if they could hold either.
    table_weights
        By name of table or network, where 1 is usual and 0 leaves it out; or "structure", to
        weigh each by how far its samples are from being all equally alike.
    feature_weights
        Factors on the squared differences in some features, by their names.
    """

    max_samples: ClassVar[int] = 5000
    sample_matrices: ClassVar[float] = 10

    neighbours: int | None = Field(default=None, ge=2)
    width: PositiveFloat = 0.5
    rounds: int = Field(default=20, ge=1, le=1000)
    networks: Networks = Field(default_factory=dict)
    kind: EdgeKind | None = None
    table_weights: Literal["structure"] | dict[str, NonNegativeFloat] = Field(default_factory=dict)
    feature_weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)

    @override
    def side_files(self) -> dict[str, Any]:
        paths = {n: Path(s).expanduser() for n, s in self.networks.items() if isinstance(s, str)}
        return {f"networks.{n}": p / "edges.tsv" if p.is_dir() else p for n, p in paths.items()}

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        tables = self._weighted(space.tables, data)
        distances = {
            name: np.sqrt(squared_distances(table))
            for name, table in zip(tables.names, tables.values, strict=True)
        }
        complete = set()
        for name, source in self.networks.items():
            if name in distances:
                raise InputError(f"A table and a network are both called {name!r}. Rename one.")
            given = distances_in(name, source, self.kind, data.samples)
            distances[name] = _adjusted(name, given, data)
            complete |= {name} if np.isfinite(given).all() else set()
        neighbours = min(self.neighbours or int(np.clip(data.n_samples // 5, 3, 20)), tables.dof)
        # A subject's own samples would be all its neighbours, and make it a cluster.
        apart = np.where(space.units[:, None] == space.units, np.inf, 0)
        layers = {n: affinity(d + apart, neighbours, self.width) for n, d in distances.items()}
        shares = self._shares(layers)
        used = [layers[name] for name in shares]
        weights = np.array(list(shares.values()))

        def refit(count: int, rows: Indices, rng: np.random.Generator) -> Indices:
            fewer = max(round(neighbours * len(rows) / data.n_samples), 2)
            fused = fuse([own[rows][:, rows] for own in used], weights, fewer, self.rounds)
            return _cut(_spectrum(fused, count)[1], count, rng)

        fused = fuse(used, weights, neighbours, self.rounds)
        values, vectors = _spectrum(fused, space.counts[-1] + 1)
        rng, graph = context.rng("starts"), strongest_ties(fused, neighbours)
        points = _points(space, tables, {name: distances[name] for name in shares}, complete)
        flat = unit_columns(np.column_stack([_centred(own).ravel() for own in [fused, *used]]))
        facts = {"layer": list(shares), "weight": weights, "agreement": flat[:, 0] @ flat[:, 1:]}
        return [
            Partition(
                _cut(vectors, count, rng),
                partial(refit, count),
                points,
                {"eigengap": values[count - 1] - values[count]},
                details={"layers": facts},
                graph=graph,
            )
            for count in space.counts
        ]

    def _weighted(self, tables: Tables, data: Data) -> Tables:
        if not self.feature_weights:
            return tables
        names = data.features["feature"]
        for name in self.feature_weights.keys() - set(names):
            raise unknown("feature", name, names, "those that passed the filter")
        roots = tables.split(np.sqrt([self.feature_weights.get(name, 1.0) for name in names]))
        if not all(root.any() for root in roots):
            raise InputError("All features of a table weigh 0. Give that table a weight of 0.")
        return tables.holding([t * root for t, root in zip(tables.values, roots, strict=True)])

    def _shares(self, layers: dict[str, Matrix]) -> dict[str, float]:
        if isinstance(self.table_weights, dict):
            for name in self.table_weights.keys() - layers.keys():
                raise unknown("table or network", name, layers, "the study")
            given = {name: self.table_weights.get(name, 1.0) for name in layers}
        else:  # the leading eigenvalues of a walk among equally alike samples are near 0
            given = {n: (_spectrum(own, 4)[0][1:] ** 2).sum() for n, own in layers.items()}
        if not (total := sum(given.values())):
            raise InputError("Every table and network has a weight of 0. Give one more than that.")
        return {name: weight / total for name, weight in given.items() if weight}


def _points(space: Space, tables: Tables, layers: dict[str, Matrix], complete: set[str]) -> Matrix:
    """Return where to look for valleys. A sparse network has gaps even in a gradient."""
    used = [t for name, t in zip(tables.names, tables.values, strict=True) if name in layers]
    parts = [replace(space, tables=tables.holding(used)).scores] if used else []
    networks = [name for name in layers if name in complete]
    if not parts and not networks:
        note("A sparse network has gaps even in a gradient, so valleys were sought in the tables.")
        return space.scores
    parts += [principal_coordinates(layers[name], _COORDINATES) for name in networks]
    return parts[0] if len(parts) == 1 else Components(side_by_side(parts), tables).scores


def _adjusted(name: str, distances: Matrix, data: Data) -> Matrix:
    """Remove what depth and covariates explain of some distances (McArdle and Anderson 2001)."""
    regressors = np.hstack([data.size_factors, data.covariates])
    if not regressors.size:
        return distances
    if not np.isfinite(distances).all():
        note(f"To be adjusted, the network {name!r} was completed by its shortest paths.")
    points = principal_coordinates(completed(distances), len(distances))
    return np.sqrt(squared_distances(evened(adjusted(points, regressors), data)))


def _centred(similarity: Matrix) -> Matrix:
    """Return each row's shares, less what they would be if all were equal."""
    others = 1 - np.eye(len(similarity))
    shares = similarity * others
    return shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300) - others / len(others)


def _spectrum(similarity: Matrix, count: int) -> tuple[Vector, Matrix]:
    """Return the leading eigenvalues and vectors of the normalised adjacency."""
    walk = similarity.copy()
    np.fill_diagonal(walk, 0)
    root = np.sqrt(np.maximum(walk.sum(axis=1), 1e-300))
    walk /= np.outer(root, root)
    np.fill_diagonal(walk, 2)  # so that none is dropped as negative
    values, vectors = leading_eigenvectors(walk, count)
    return values - 2, vectors


def _cut(vectors: Matrix, count: int, rng: np.random.Generator) -> Indices:
    """Cluster the directions of the samples among the first vectors (Ng et al. 2002)."""
    return kmeans(unit_columns(vectors[:, :count].T).T, count, rng)


def strongest_ties(fused: Matrix, neighbours: int) -> Graph:
    """Return the graph of each sample's nearest, with the strongest tie of all as 1."""
    ties = fused - np.diag(np.diag(fused))
    near = (ties >= np.partition(ties, -neighbours, axis=0)[-neighbours]) & (ties > 0)
    return Graph.from_matrix(ties / max(ties.max(), 1e-300), near | near.T)


preset(
    "snf",
    SNF(),
    "Similarity network fusion: clusters of samples that several tables or networks agree on.",
    "Wang et al. (2014), Nat Methods 11:333.",
)
preset(
    "weighted-snf",
    SNF(table_weights="structure"),
    "Multiplex fusion, in which tables with more structure, or those you choose, weigh more.",
    "After Angione, Conway and Lió (2016), BMC Bioinformatics 17(Suppl 4):83.",
)
