"""Principal components of one table, or of several that are given their weights."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.low_rank.axes import compact, leading_axes, side_by_side
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.factors.base import FactorMethod, Found, require_tables
from syntrophy.factors.evidence import LEVEL, Judge, as_columns, folds_of, splits
from syntrophy.factors.noise import beyond_noise, noise_edge, reach
from syntrophy.factors.preparation import Tables
from syntrophy.prepare.traits import Names

Weighting = Literal["none", "total", "first"]


def table_weight(table: Matrix, weighting: Weighting) -> float:
    """Return what gives a table, or its first component, a variance of 1."""
    if weighting == "none":
        return 1.0
    size = np.linalg.norm(table) if weighting == "total" else leading_axes(table, 1).sizes[0]
    return float(np.sqrt(len(table) - 1) / size)


class Validated(FactorMethod):
    """A method whose factors are tried on samples that were held out.

    Parameters
    ----------
    folds
        The number of parts that are held out in turn. A subject's samples stay together.
    permutations
        The most that the test of each factor makes.
    """

    folds: int = Field(default=5, ge=2, le=100)
    permutations: NonNegativeInt = 999


class PCA(Validated):
    """Find the directions in which the samples vary most (principal components).

    Parameters
    ----------
    weighting
        Several tables count by their number of features ("none"), have the same total variance
        ("total"), or have first components of the same variance ("first").
    passive
        Tables that take no part in the fit, and are only correlated with its factors.
    """

    weighting: Weighting = "none"
    passive: Names = ()

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        names = [block.name for block in data.blocks]
        require_tables(self.passive, data)
        if set(names) <= set(self.passive):
            raise InputError("Every table is passive. Leave at least one to be fitted.")

    def weighted(self, tables: Tables) -> tuple[Tables, Matrix]:
        """Return the tables that take part, weighted, and a column of every feature's weight."""
        weights = {
            name: 0.0 if name in self.passive else table_weight(table, self.weighting)
            for name, table in zip(tables.names, tables.values, strict=True)
        }
        active = {
            name: table if weights[name] == 1 else table * weights[name]
            for name, table in zip(tables.names, tables.values, strict=True)
            if weights[name]
        }
        by_feature = np.repeat(list(weights.values()), [table.shape[1] for table in tables.values])
        return tables.holding(list(active.values()), list(active)), by_feature[:, None]

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        active, weights = self.weighted(tables)
        edge = noise_edge(side_by_side(active.values), tables)
        found = self.components_of(active, edge, context)
        loadings, projection = np.zeros((2, len(weights), found.loadings.shape[1]))
        rows = np.flatnonzero(weights)
        loadings[rows], projection[rows] = found.loadings, found.projection
        return replace(found, loadings=loadings, projection=projection * weights)

    def components_of(self, tables: Tables, edge: float, context: Context) -> Found:
        """Return the components of the joined tables; those beyond ``edge`` are supported."""
        left, sizes, right = leading_axes(side_by_side(tables.values), self.most)
        supported = beyond_noise(left * sizes, edge, tables)
        count = self.count(reach(supported))
        scores, loadings, sizes = (left * sizes)[:, :count], right[:, :count], sizes[:count]
        columns = {"supported": supported[:count], "eigenvalue": sizes**2 / (len(scores) - 1)}
        if len(tables.values) == 1:
            return Found(scores, loadings, loadings, columns)
        # As in multiple factor analysis, a sample lies at the mean of its places by each table.
        parts = _by_table(tables.values, tables.split(loadings)) * len(tables.values)
        sharing = self._sharing(tables, scores, parts, context)
        # Among few subjects, the edge can hide a factor that the tables are shown to share.
        columns |= {**sharing, "supported": supported[:count] | (sharing["p_value"] <= LEVEL)}
        by_table = dict(zip(tables.names, parts, strict=True))
        return Found(scores, loadings, loadings, columns, by_table)

    def _sharing(
        self, tables: Tables, scores: Matrix, parts: Matrix, context: Context
    ) -> dict[str, Matrix]:
        small = tables.holding([compact(table) for table in tables.values])
        folds, held_out = folds_of(tables, self.folds, context), np.zeros_like(parts)
        for held, train, test in splits(small, folds):
            left, _, right = leading_axes(side_by_side(train), scores.shape[1])
            found = right.shape[1]
            right = right * np.where((left * scores[~held, :found]).sum(axis=0) < 0, -1, 1)
            held_out[:, held, :found] = _by_table(test, small.split(right))
        judge = Judge(small, folds, self.permutations, context)
        return as_columns(list(map(judge.judge, parts.T, held_out.T)))


def _by_table(tables: list[Matrix], weights: list[Matrix]) -> Matrix:
    return np.array([table @ own for table, own in zip(tables, weights, strict=True)])


preset(
    "pca",
    PCA(),
    "Principal components: the main ways in which samples differ.",
    "Hotelling (1933), J Educ Psychol 24:417.",
)
preset(
    "mfa",
    PCA(weighting="first"),
    "Multiple factor analysis: principal components of several tables, none dominating.",
    "Escofier and Pagès (1994), Comput Stat Data Anal 18:121.",
)
