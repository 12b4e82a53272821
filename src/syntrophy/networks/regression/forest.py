"""A random forest picks the features that predict a trait, and partial correlations link them."""

from dataclasses import replace

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._solvers.regression.forest import binned, importances
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, unknown
from syntrophy.core.graph import Columns, Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.table import Table
from syntrophy.networks.regression.base import Regression
from syntrophy.networks.regression.evidence import marginal_scores, q_values
from syntrophy.networks.regression.sides import Sides
from syntrophy.prepare.adjust import residuals, unit_columns
from syntrophy.prepare.transforms import Raw, Transform

_MOST_RESPONSES = 25


class ForestScreen(Regression):
    """Keep the features that a random forest needs, and link them by partial correlation.

    Each table has a forest of its own for each response. The network is undirected.

    Parameters
    ----------
    trees
        The number of trees in each forest.
    permutations
        How often each forest is grown again on a shuffled response.
    alpha
        A feature survives if the most important feature of its table beats it in at most this
        share of the forests, its own counted.
    at
        The least partial correlation of an edge. Correlations are first shrunk towards zero.
    genotypes
        A table of markers, which grows no forest. Each survivor is mapped to its best marker, and
        of a table's survivors at one locus only the most important is linked.
    fdr, linkage
        The false discovery rate of that mapping, and the least r² of one locus's markers.
    """

    needs_two_sides = True
    citation = (
        "After Acharjee et al. (2016), BMC Bioinformatics 17:180, with the shrinkage of Schäfer "
        "and Strimmer (2005), Stat Appl Genet Mol Biol 4:32."
    )

    trees: int = Field(default=200, ge=10, le=100_000)
    permutations: int = Field(default=19, ge=1, le=10_000)
    alpha: float = Field(default=0.05, gt=0, le=1)
    at: float = Field(default=0.1, ge=0, le=1)
    genotypes: str | None = None
    fdr: float = Field(default=0.05, gt=0, le=1)
    linkage: float = Field(default=0.64, gt=0, le=1)

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        # Dosages look like counts, but are no composition.
        return Raw() if name == self.genotypes else super().transform_for(name, table)

    def _markers(self, data: Data) -> Mask:
        return np.array([block.name == self.genotypes for block in data.blocks])[data.table_of]

    @override
    def roles(self, data: Data) -> tuple[Mask, Mask]:
        (predicts, responds), markers = super().roles(data), self._markers(data)
        return predicts & ~markers, responds & ~markers

    @override
    def check(self, data: Data) -> None:
        if self.genotypes is not None and not self._markers(data).any():
            raise unknown("table", self.genotypes, [b.name for b in data.blocks], "the study")
        if self.genotypes is not None and not self.roles(data)[1].any():
            raise InputError("Genotypes cannot be the responses. Name some in the setting traits.")
        super().check(data)
        if (count := int(self.roles(data)[1].sum())) > _MOST_RESPONSES:
            raise InputError(
                f"The forest screen takes at most {_MOST_RESPONSES} responses, not {count:,}. Name "
                "metadata columns in the setting traits, or features in responses."
            )
        if self.alpha * (self.permutations + 1) < 1 - 1e-9:
            raise InputError(
                f"No feature can pass alpha={self.alpha:g} with {self.permutations} permutations. "
                f"Set at least {np.ceil(1 / self.alpha) - 1:.0f}."
            )

    def _p_values(self, x: Matrix, y: Vector, seed: int, workers: int) -> tuple[Vector, Vector]:
        bins = binned(x)

        def forest(number: int, rng: np.random.Generator) -> Vector:
            return importances(bins, rng.permutation(y) if number else y, self.trees, rng)

        own, *others = replicates(forest, range(self.permutations + 1), seed=seed, workers=workers)
        beaten = (np.max(others, axis=1)[:, None] >= own).sum(axis=0)
        return own / len(y), (1 + beaten) / (1 + self.permutations)

    def _mapped(self, data: Data, features: Indices, sets: Indices, importance: Vector) -> Columns:
        """Return each survivor's locus, and whether it is the most important of its set there."""
        distinct, place = np.unique(features, return_inverse=True)
        markers = self._markers(data) & (np.fmax.reduce(data.values) > np.fmin.reduce(data.values))
        sides = Sides(replace(data, pairs="all"), np.flatnonzero(markers), distinct)
        loci, q = np.full(len(features), "", object), np.full(len(features), np.nan)
        linked = np.ones(len(features), bool)
        if sides.allowed.size:
            scores = marginal_scores(sides)
            peaks = np.abs(scores).argmax(axis=0)[place]
            q = q_values(sides, scores, self.fdr)[peaks, place]
            mapped, dosages = q <= self.fdr, sides.x[:, peaks]
            loci[mapped] = sides.names(sides.predictors[peaks[mapped]])
            unit = unit_columns(dosages - dosages.mean(axis=0))
            rivals = (np.square(unit.T @ unit) >= self.linkage - 1e-9) & (sets[:, None] == sets)
            rivals &= np.outer(mapped, mapped) & ~np.eye(len(sets), dtype=bool)
            for survivor in np.argsort(-importance, kind="stable"):
                linked[rivals[survivor] & linked[survivor]] = False
        note(f"{counted(int((~linked).sum()), 'survivor')} gave way to another at the same locus.")
        return {"locus": loci, "locus_q_value": q, "linked": linked}

    @override
    def regress(self, sides: Sides, context: Context) -> NetworkEstimate:
        data, table = sides.data, sides.data.table_of[sides.predictors]
        importance, p_values = np.zeros(sides.allowed.shape), np.ones(sides.allowed.shape)
        for batch in sides.batches():
            for y, k in zip(batch.y.T, batch.columns, strict=True):
                for number in np.unique(table):
                    own, seed = table == number, context.seed_for(f"forest {k} {number}")
                    found = self._p_values(batch.x[:, own], y, seed, context.workers)
                    importance[own, k], p_values[own, k] = found
        j, k = np.nonzero(p_values <= self.alpha + 1e-12)
        note(f"{counted(len(np.unique(j)), 'feature')} survived the forests' screen.")
        survivors = {
            "feature": sides.names(sides.predictors[j]),
            "response": sides.names(sides.responses[k]),
            "importance": importance[j, k],
            "p_value": p_values[j, k],
        }
        if self.genotypes is not None:
            sets = k * len(data.blocks) + table[j]
            survivors |= self._mapped(data, sides.predictors[j], sets, importance[j, k])
            j, k = j[survivors["linked"]], k[survivors["linked"]]
        nodes: Indices = np.union1d(sides.predictors[j], sides.responses[k])
        partial = shrunk_partial_correlations(residuals(data, data.values[:, nodes]).values)
        linked: Mask = np.triu(np.abs(partial) >= self.at, 1)
        a, b = np.nonzero(linked)
        graph = Graph(data.n_features, nodes[a], nodes[b], partial[a, b])
        return NetworkEstimate(graph, details={"survivors": survivors})


def shrunk_partial_correlations(centred: Matrix) -> Matrix:
    """Shrink the correlations by the share that their own variance calls for, and invert them."""
    n, unit = len(centred), unit_columns(centred)
    corr, pairs = unit.T @ unit, ~np.eye(unit.shape[1], dtype=bool)
    variance = (n * (unit * unit).T @ (unit * unit) - corr * corr) / (n - 1)
    share = np.clip(variance[pairs].sum() / max(np.square(corr[pairs]).sum(), 1e-300), 1e-9, 1)
    precision = np.linalg.inv(np.where(pairs, (1 - share) * corr, 1.0))
    scale = np.sqrt(np.diag(precision))
    return np.where(pairs, -precision / np.outer(scale, scale), 1.0)


preset(
    "forest-screen",
    ForestScreen(),
    "The features that a random forest needs to predict a trait, linked by partial correlation.",
)
