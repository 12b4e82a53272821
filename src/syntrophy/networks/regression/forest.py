"""A random forest picks the features that predict a trait, and partial correlations link them."""

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._solvers.forest import binned, importances
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.networks.regression.base import Regression
from syntrophy.networks.regression.sides import Sides
from syntrophy.prepare.adjust import residuals, unit_columns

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

    @override
    def check(self, data: Data) -> None:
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
