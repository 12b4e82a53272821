"""iCluster: k-means on the sparse latent variables that all tables share."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._resample.subsets import Units
from syntrophy._solvers.clustering.kmeans import centres, kmeans, squared_distances
from syntrophy._solvers.low_rank.axes import leading_axes, side_by_side
from syntrophy._solvers.low_rank.mixed_latent import MixedLatent, Observed, mixed_latent
from syntrophy._solvers.low_rank.sparse_latent import (
    Latent,
    Shrink,
    by_groups,
    flattened,
    soft,
    sparse_latent,
)
from syntrophy.clusters.base import Partition, Space
from syntrophy.clusters.categories import WithCategories, as_choices, category_marks
from syntrophy.clusters.evidence import adjusted_rand
from syntrophy.core.data import Block, Data
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.table import Table
from syntrophy.factors.preparation import LogRatios, Tables
from syntrophy.io.side.members import Named, file_of, sets_of
from syntrophy.prepare.adjust import centred_basis
from syntrophy.prepare.pipeline import PreparedBlock
from syntrophy.prepare.transforms import Raw, Transform

# In standard errors of a loading. A stronger one wins unless it is clearly less reproducible.
_PENALTIES = (3.5, 2.5, 1.5)
_CLEARLY = 0.03
_SPLITS = 2
_ROUGH = 0.03


class _Samples(NamedTuple):
    """Some of the samples, centred anew, with the principal axes that fits start from."""

    rows: Indices
    centred: Any
    start: Matrix

    @classmethod
    def of(cls, values: Matrix, rows: Indices, most: int) -> "_Samples":
        centred = values[rows] - values[rows].mean(axis=0)
        return cls(rows, centred, leading_axes(centred, most - 1).left.astype(np.float64))


class ICluster(WithCategories):
    """Find k - 1 latent variables with sparse loadings in all tables, and k clusters in them.

    Parameters
    ----------
    penalty
        The lasso on loadings, in standard errors. By default, the one with which random halves of
        the subjects give the most similar clusters.
    ridge
        Shrinks all loadings by 1 / (1 + ridge), which makes the lasso an elastic net.
    fusion
        The penalty on differences between features that are neighbours in their table, as along a
        genome, in standard errors.
    tight
        Leave out the samples whose nearest centre is not this many times nearer than the next.
    likelihoods
        With "binary", such tables are binomial. With "own", counts are also Poisson, with
        log-normal noise and, if compositional, a size offset. The rest are standardised and normal.
    """

    tag = "icluster"

    penalty: NonNegativeFloat | None = None
    ridge: NonNegativeFloat = 0.0
    fusion: NonNegativeFloat = 0.0
    tight: float = Field(default=1.0, ge=1)
    likelihoods: Literal["normal", "binary", "own"] = "binary"

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        chosen = super().transform_for(name, table)
        usual = chosen == LogRatios() and name not in self.per_table
        return Raw() if self.likelihoods == "own" and usual and table.scale == "counts" else chosen

    def _as_read(self, data: Data, scale: str) -> list[Block]:
        """Return the tables of this scale that get a likelihood of their own."""
        return [
            block
            for block in data.blocks
            if self.likelihoods in ("own", scale)
            and block.scale == scale
            and block.name not in self.categorical
            and isinstance(block, PreparedBlock)
            and isinstance(block.transform, Raw)
        ]

    @override
    def tables_of(self, data: Data) -> Tables:
        # Log-ratios of the counts still start the fit, tune it and describe the clusters.
        for block in self._as_read(data, "counts"):
            if block.compositional:
                values, blocks, at = data.values.copy(), list(data.blocks), data.blocks.index(block)
                logs = np.log(values[:, block.columns] + 0.5)
                values[:, block.columns] = logs - logs.mean(axis=1, keepdims=True)
                blocks[at] = replace(block, size_factor=data.size_factors.shape[1])
                depth = np.log(np.maximum(data.depth[:, [at]], 1)) ** np.array([1, 2])
                sizes = np.hstack([data.size_factors, depth])
                data = replace(data, values=values, blocks=tuple(blocks), size_factors=sizes)
        return super().tables_of(data)

    def _observed(self, data: Data, standard: Matrix) -> tuple[Observed | None, Indices]:
        """Return the cells for their own likelihoods, if any, and each column's feature.

        A categorical feature has a binary column in its own place, and further ones at the end.
        """
        kinds = np.zeros((2, data.n_features), bool)
        for row, scale in zip(kinds, ("binary", "counts"), strict=True):
            for block in self._as_read(data, scale):
                row[block.columns] = True
        owners = np.arange(data.n_features)
        if not (kinds.any() or self.categorical):
            return None, owners
        values = np.where(kinds.any(axis=0), data.values, standard / (standard.std(axis=0) + 1e-12))
        for block in (b for b in data.blocks if b.name in self.categorical):
            choices = as_choices(category_marks(data, block))
            values[:, block.columns], kinds[0, block.columns] = choices[..., 0], True
            values = np.hstack([values, choices[..., 1:].reshape(len(values), -1)])
            owners = np.r_[owners, owners[block.columns].repeat(choices.shape[2] - 1)]
        added = (0, len(owners) - data.n_features)
        binary, counts = np.pad(kinds[0], added, constant_values=True), np.pad(kinds[1], added)
        sized = [block.columns for block in self._as_read(data, "counts") if block.compositional]
        return Observed(values, binary, counts, sized), owners

    def shrinker(self, data: Data) -> Any:
        """Return a function of the penalty, one standard error and the unpenalised loadings."""

        def shrink(penalty: float, error: float, cross: Matrix) -> Matrix:
            if self.fusion:
                parts = (np.ascontiguousarray(cross[:, block.columns]) for block in data.blocks)
                cross = np.hstack([flattened(part, self.fusion * error) for part in parts])
            return soft(cross, penalty * error)

        return shrink

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        values: Any = side_by_side(space.tables.values).astype(np.float32)
        shrinker, rng, most = self.shrinker(data), context.rng("starts"), space.counts[-1]
        spread = np.sqrt(np.vdot(values, values) / values.size)

        def fit(part: _Samples, count: int, penalty: float, tolerance: float) -> Latent:
            own: Shrink = partial(shrinker, penalty, spread / np.sqrt(len(part.rows)))
            start = part.start[:, : count - 1]
            return sparse_latent(
                part.centred, start, lambda c: own(c) / (1 + self.ridge), tolerance
            )

        observed, owners = self._observed(data, values)

        def placed(
            part: _Samples, count: int, penalty: float, tolerance: float
        ) -> tuple[Latent | MixedLatent, Matrix]:
            if observed is None:
                normal = fit(part, count, penalty, tolerance)
                return normal, part.centred @ normal.projection.T
            error = 1 / np.sqrt(len(part.rows))

            def own(cross: Matrix) -> Matrix:
                first, added = np.hsplit(cross, [data.n_features])
                first = shrinker(penalty, error, np.ascontiguousarray(first))
                return np.hstack([first, soft(added, penalty * error)])

            mixed = mixed_latent(
                observed.take(part.rows),
                centred_basis(space.tables.regressors[part.rows]),
                part.start[:, : count - 1],
                lambda c: own(c) / (1 + self.ridge),
                tolerance,
            )
            return mixed, mixed.places

        def carried(half: _Samples, count: int, penalty: float) -> Indices:
            """Return the clusters of all samples, as one half of them defines those."""
            places = (values @ fit(half, count, penalty, _ROUGH).projection.T.astype("f4")).astype(
                "f8"
            )
            own = places[half.rows]
            return squared_distances(places, centres(own, kmeans(own, count, rng, 5))).argmin(
                axis=1
            )

        def refit(count: int, penalty: float, rows: Indices, rng: np.random.Generator) -> Indices:
            part = _Samples.of(values, rows, count)
            return self._cut(placed(part, count, penalty, _ROUGH)[1], count, rng)

        units = Units(data.n_samples, space.units, space.tables.strata)
        splits = [units.folds(2, rng) for _ in range(_SPLITS if self.penalty is None else 0)]
        halves = [
            [_Samples.of(values, np.flatnonzero(s == k), most) for k in (0, 1)] for s in splits
        ]
        whole, found = _Samples.of(values, np.arange(data.n_samples), most), []
        for count in space.counts:
            penalty, criteria = self.penalty, {}
            if penalty is None:
                alike = np.mean(
                    [
                        [
                            adjusted_rand(*(carried(half, count, p) for half in two))
                            for p in _PENALTIES
                        ]
                        for two in halves
                    ],
                    axis=0,
                )
                best = int(np.argmax(alike >= alike.max() - _CLEARLY))
                penalty, criteria = _PENALTIES[best], {"reproducibility": alike[best]}
            model, places = placed(whole, count, penalty, _ROUGH / 10)
            if not model.converged:
                note(f"The fit of {count} clusters did not converge.")
            labels, loadings = self._cut(places, count, rng), model.loadings[:, : data.n_features]
            selected = np.bincount(owners, model.loadings.any(axis=0)) > 0
            found.append(
                Partition(
                    labels,
                    partial(refit, count, penalty),
                    places,
                    {"penalty": penalty, **criteria},
                    by_feature={"selected": selected}
                    | {f"loading_{k + 1}": row for k, row in enumerate(loadings)},
                )
            )
        return found

    def _cut(self, places: Matrix, count: int, rng: np.random.Generator) -> Indices:
        labels = kmeans(places, count, rng)
        if self.tight > 1 and labels.any():
            squares = np.sort(squared_distances(places, centres(places, labels)), axis=1)
            labels = np.where(squares[:, 0] * self.tight**2 <= squares[:, 1], labels, -1)
        return labels


class GroupICluster(ICluster):
    """Find latent variables that take or leave whole sets of features, and clusters in them.

    Parameters
    ----------
    sets
        The sets, which may overlap and span tables: a GMT file, features by set, or a
        taxonomic rank. By default, the lowest rank that puts half of its features into sets.
    """

    tag = "group-icluster"

    sets: Named = None

    @override
    def side_files(self) -> dict[str, Any]:
        return super().side_files() | {"sets": file_of(self.sets)}

    @override
    def shrinker(self, data: Data) -> Any:
        known = sets_of(self.sets, data.features, "sets", 3, 10_000).marks()
        owner, members = np.nonzero(known.T)
        alone = np.flatnonzero(~known.any(axis=1))
        sizes = np.r_[np.bincount(owner), np.ones(len(alone), np.int64)]
        members, starts = np.r_[members, alone], np.r_[0, np.cumsum(sizes)]
        smooth = super().shrinker(data)

        def shrink(penalty: float, error: float, cross: Matrix) -> Matrix:
            # Unrelated loadings have a length near the root of their number.
            cuts = (penalty + np.sqrt(sizes) - 1) * error * (penalty > 0)
            return by_groups(smooth(0, error, cross), members, starts, cuts)

        return shrink

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        found = super().partitions(space, data, context)
        known = sets_of(self.sets, data.features, "sets", 3, 10_000)
        sets = {"set": known.names, "features": known.sizes}
        shares = known.marks() / known.sizes
        return [
            replace(
                one,
                details={"sets": sets | {"selected": one.by_feature["selected"] @ shares}},
            )
            for one in found
        ]


preset(
    "icluster",
    ICluster(),
    "Clusters that all tables share, with the few features that define them.",
    "Shen, Olshen and Ladanyi (2009), Bioinformatics 25:2906. "
    "Shen, Wang and Mo (2013), Ann Appl Stat 7:269.",
)
preset(
    "group-icluster",
    GroupICluster(),
    "iCluster that selects known sets of features, such as pathways or families.",
    "After Kim et al. (2017), Biostatistics 18:165.",
)
