"""Modules of features that rise and fall together, and their links to traits."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy._solvers.graphs.adjacency import numbered_by_size
from syntrophy._solvers.graphs.overlap import (
    POWERS,
    Similarity,
    degrees_by_power,
    scale_free_fit,
    topological_overlap,
)
from syntrophy._solvers.graphs.tree_cut import dynamic_clusters
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Block, Data
from syntrophy.core.errors import InputError, counted, unknown
from syntrophy.core.graph import Columns, Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.measures.adjusted import Adjusted
from syntrophy.measures.base import above_diagonal
from syntrophy.measures.corrected import Corrected
from syntrophy.measures.correlation import Correlation, Pearson, cosines
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.pairwise.ranking import sigmoid_weights
from syntrophy.prepare import CensoredScores, DepthAware, Filter, Transform
from syntrophy.prepare.adjust import unit_columns
from syntrophy.prepare.traits import Names

_SCALE_FREE_FIT = 0.85
# Where no power fits: the usual one for unsigned weights, and twice that for signed ones.
_USUAL_POWER = 6


class Wgcna(NetworkMethod):
    """Find modules by the topological overlap of soft-thresholded correlations.

    A module is summed up by its eigengene, the first principal component of its members. Each
    member is linked to the features that it overlaps most, and the estimate is their correlation.

    Parameters
    ----------
    tables
        The tables to divide into modules; by default all but the traits. The features of the rest
        are correlated with the eigengenes.
    similarity
        (1 + r) / 2 if "signed", |r| if "unsigned", and r from 0 up if "positive".
    power
        By default the smallest at which the degrees fit a power law with an R² of 0.85.
    midpoint
        Use a sigmoid in place of the power, with a weight of 1/2 at this similarity. ``power`` is
        then its steepness, by default 10.
    alpha
        A module's correlations must be significant at this level, counted against all pairs,
        because the tree has branches even in noise. At 1 every module stays, as published.
    min_size
        Of a module. By default 20, or a tenth of the features if that is less, and at least 3.
    deep_split
        From 0 to 4: the higher, the more and smaller the modules.
    min_membership
        A feature leaves its module if it correlates less than this with the eigengene.
    merge_above
        Modules whose eigengenes correlate more than this are merged.
    neighbours
        How many edges each member of a module draws.
    """

    max_nodes: ClassVar[int] = 15_000
    citation = (
        "Zhang and Horvath (2005), Stat Appl Genet Mol Biol 4:17. "
        "Langfelder, Zhang and Horvath (2008), Bioinformatics 24:719."
    )

    filter: Filter = Filter(min_samples=3, min_prevalence=0.1)
    transform: Transform = DepthAware()
    continuous: Transform = CensoredScores()
    measure: Correlation = Pearson()
    tables: Names = ()
    similarity: Similarity = "signed"
    power: PositiveFloat | None = None
    midpoint: float | None = Field(default=None, ge=0, le=1)
    alpha: float = Field(default=0.05, gt=0, le=1)
    min_size: int | None = Field(default=None, ge=3)
    deep_split: int = Field(default=2, ge=0, le=4)
    min_membership: float = Field(default=0.3, ge=-1, lt=1)
    merge_above: float = Field(default=0.75, gt=0, le=1)
    neighbours: PositiveInt = 5

    def _clustered(self, data: Data) -> Mask:
        wanted = [b.name in self.tables if self.tables else not b.variables for b in data.blocks]
        return np.array(wanted)[data.table_of]

    @override
    def cost(self, job: Job) -> Cost:
        seconds = job.seconds_of(1, 130, 150) + Job(job.features, job.features).seconds_of(0.5)
        return Cost(job.bytes_of(6, 4 if self.midpoint is None else 6), seconds)

    @override
    def check(self, data: Data) -> None:
        for name in set(self.tables) - set(names := [block.name for block in data.blocks]):
            raise unknown("table", name, names, "the study")
        if self.match == "pairwise":
            raise InputError("Modules need the same samples in every table. Set match=shared.")
        if self._clustered(data).sum() < 3 or data.n_features > self.max_nodes:
            raise InputError(
                f"Modules are found among 3 to {self.max_nodes:,} features, not "
                f"{data.n_features:,}. Set a number with filter.top, or loosen the filter."
            )
        Corrected(measure=self.measure).check(data)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        measure = Corrected(measure=self.measure)
        adjusted, corr = measure.adjusted(data, context.workers), measure.matrix(data, context)
        unit, clustered = adjusted.unit, self._clustered(data)
        used = np.flatnonzero(clustered & unit.any(axis=0))
        module = np.zeros(data.n_features, np.int64)
        details: dict[str, Columns] = {}
        overlap = np.zeros((len(used), len(used)))
        if len(used) >= 3:
            among = corr if len(used) == len(corr) else corr[np.ix_(used, used)]
            overlap, details = self._overlap(among)
            size = self.min_size or int(np.clip(len(used) // 10, 3, 20))
            found = dynamic_clusters(overlap, size, self.deep_split)
            module[used] = self._trimmed(unit[:, used], found, size)
            module = self._merged(unit, self._significant(module, corr, adjusted, len(used)))
        module = numbered_by_size(module, module > 0)
        loadings = _loadings(unit, module)
        if module.any():
            details |= _module_tables(data, adjusted.scores, module, loadings, ~clustered)
        else:
            note("No module was found. If small ones are expected, lower min_size.")
        source, target, strength = self._strongest(overlap, used, module, data)
        return NetworkEstimate(
            Graph(data.n_features, source, target, corr[source, target], modules=module),
            {"overlap": strength},
            association=corr,
            details=details,
            node_columns={"membership": _membership(unit, module, loadings)},
        )

    def _overlap(self, corr: Matrix) -> tuple[Matrix, dict[str, Columns]]:
        if self.midpoint is not None:
            weights = sigmoid_weights(corr, self.similarity, self.power, self.midpoint)
            return topological_overlap(weights, "positive", 1), {}
        power, details = self._power(corr)
        return topological_overlap(corr, self.similarity, power), details

    def _power(self, corr: Matrix) -> tuple[float, dict[str, Columns]]:
        if self.power is not None:
            return self.power, {}
        degrees = degrees_by_power(corr, self.similarity)
        fits, powers = np.array([scale_free_fit(row) for row in degrees]), np.array(POWERS)
        power = powers[np.argmax(fits >= _SCALE_FREE_FIT)]
        if fits.max() < _SCALE_FREE_FIT:
            power = _USUAL_POWER * (2 if self.similarity == "signed" else 1)
            note(
                f"No power up to {POWERS[-1]} makes the network look scale-free (R² at most "
                f"{fits.max():.2f}), so the usual {power} was used. Set power to choose another."
            )
        table = {"power": powers, "fit": fits, "mean_degree": degrees.mean(axis=1)}
        return float(power), {"powers": table | {"chosen": powers == power}}

    def _trimmed(self, unit: Matrix, module: Indices, min_size: int) -> Indices:
        membership = _membership(unit, module, _loadings(unit, module))
        membership = np.abs(membership) if self.similarity == "unsigned" else membership
        module = np.where(membership >= self.min_membership, module, 0)
        module[np.bincount(module)[module] < min_size] = 0
        return numbered_by_size(module, module > 0)

    def _significant(self, module: Indices, corr: Matrix, tests: Adjusted, n_used: int) -> Indices:
        """Dissolve each module that fails Simes's test, in which all other pairs count as null."""
        passes = np.zeros(module.max() + 1, dtype=bool)
        for number in range(1, len(passes)):
            own = np.flatnonzero(module == number)
            p_values = tests.p_values(corr[np.ix_(own, own)], own, own)[above_diagonal(len(own))]
            small = np.sort(p_values[p_values <= self.alpha])
            bars = self.alpha * np.arange(1, len(small) + 1) / math.comb(n_used, 2)
            passes[number] = self.alpha == 1 or (small <= bars).any()
        if n_failed := int(np.count_nonzero(~passes[1:])):
            note(
                f"Dissolved {counted(n_failed, 'module')} that chance could have formed. Set "
                "alpha=1 to keep all."
            )
        return numbered_by_size(module, passes[module])

    def _merged(self, unit: Matrix, module: Indices) -> Indices:
        from scipy.cluster import hierarchy

        while (n_modules := module.max()) > 1:
            apart = 1 - cosines(unit @ _loadings(unit, module))[np.triu_indices(n_modules, 1)]
            tree = hierarchy.linkage(np.maximum(apart, 0), "average")
            merged = hierarchy.fcluster(tree, 1 - self.merge_above, "distance")
            if merged.max() == n_modules:
                break
            module = np.append(0, merged)[module]
        return module

    def _strongest(
        self, overlap: Matrix, used: Indices, module: Indices, data: Data
    ) -> tuple[Indices, Indices, Matrix]:
        """Return the pairs in which a module's member has one of its greatest overlaps."""
        members, count = np.flatnonzero(module[used]), min(self.neighbours, len(used))
        keys = [np.empty(0, np.int64)]
        for start in range(0, len(members), 256):
            rows = members[start : start + 256, None]
            band = overlap[rows[:, 0]] * data.chosen(used[rows], used)
            best = np.argpartition(-band, count - 1, axis=1)[:, :count]
            pairs = np.minimum(rows, best) * len(used) + np.maximum(rows, best)
            keys.append(pairs[np.take_along_axis(band, best, axis=1) > 0])
        source, target = np.divmod(np.unique(np.concatenate(keys)), max(len(used), 1))
        return used[source], used[target], overlap[source, target].astype(np.float64)


def _loadings(unit: Matrix, module: Indices) -> Matrix:
    """Return the weights that make each module's eigengene, which rises with its members' mean."""
    loadings = np.zeros((len(module), module.max(initial=0)))
    for number in range(loadings.shape[1]):
        members = unit[:, module == number + 1]
        if len(members) < members.shape[1]:
            weights = np.linalg.eigh(members @ members.T)[1][:, -1] @ members
        else:
            weights = np.linalg.eigh(members.T @ members)[1][:, -1]
        loadings[module == number + 1, number] = weights * (1 if weights.sum() >= 0 else -1)
    return loadings


def _membership(unit: Matrix, module: Indices, loadings: Matrix) -> Matrix:
    """Return each feature's correlation with its own module's eigengene; NaN if it has none."""
    eigengenes = np.column_stack([np.full(len(unit), np.nan), unit_columns(unit @ loadings)])
    return np.einsum("ij,ij->j", unit, eigengenes[:, module])


def _module_tables(
    data: Data, scores: Matrix, module: Indices, loadings: Matrix, outside: Mask
) -> dict[str, Columns]:
    """Return the eigengenes before any adjustment, and their adjusted links to other features."""
    level = np.nansum(scores, axis=0) / np.maximum((~np.isnan(scores)).sum(axis=0), 1)
    eigengenes = unit_columns(unit_columns(np.nan_to_num(scores - level)) @ loadings)
    eigengenes *= np.sqrt(data.n_samples - 1)
    numbers = np.arange(1, eigengenes.shape[1] + 1)
    columns: dict[str, Any] = {f"module_{k}": eigengenes[:, k - 1] for k in numbers}
    tables: dict[str, Columns] = {
        "modules": {"module": numbers, "size": np.bincount(module)[1:]},
        "eigengenes": {"sample": data.samples, **columns},
    }
    if not outside.any():
        return tables
    values = np.hstack([eigengenes, scores[:, outside]])
    both = Block("modules", slice(0, values.shape[1]), "continuous", False, False)
    linked = replace(data, values=values, present=~np.isnan(values), blocks=(both,))
    adjusted = Corrected(measure=Pearson()).adjusted(linked)
    sides = slice(0, len(numbers)), slice(len(numbers), None)
    corr = adjusted.correlations(*sides)
    p_values, others = adjusted.p_values(corr, *sides).ravel(), np.flatnonzero(outside)
    q_values, table_of = np.empty(len(p_values)), np.tile(data.table_of[others], len(numbers))
    for table in np.unique(table_of):
        q_values[table_of == table] = benjamini_hochberg(p_values[table_of == table])
    links = {
        "module": numbers.repeat(len(others)),
        **{
            name: np.tile(data.features[name].to_numpy()[others], len(numbers))
            for name in ("feature", "table")
        },
        "estimate": corr.ravel(),
        "p_value": p_values,
        "q_value": q_values,
    }
    order = np.argsort(p_values, kind="stable")
    return tables | {"module_links": {name: column[order] for name, column in links.items()}}


preset(
    "wgcna",
    Wgcna(),
    "Modules of correlated features, with their eigengenes and these modules' links to traits.",
)
