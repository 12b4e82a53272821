"""Correlations between tables, without the far larger matrices within them."""

from typing import Literal

import numpy as np
from pydantic import field_validator
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._resample.engine import in_parallel
from syntrophy.core.cost import Job
from syntrophy.core.data import Block, Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.measures.adjusted import Adjusted
from syntrophy.measures.corrected import Corrected
from syntrophy.measures.correlation import Correlation, Kendall, Spearman
from syntrophy.measures.residual import ResidualSpearman
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.pairwise.selection import Bootstrap, Significant
from syntrophy.networks.tables import MAX_SQUARE, EdgesOnly, stacked
from syntrophy.prepare import DepthAware, Filter, Transform

MAX_PAIRS = 200_000_000
_BAND_CELLS = 2**16


class Bipartite(NetworkMethod):
    """Test the correlation of each feature with each feature of every other table.

    Parameters
    ----------
    measure
        "spearman", "pearson", "bicor" or "residual-spearman".
    select
        The level and the correction, which is made for each two tables on their own.
    robust_test
        Allow for skewness, depth and repeated measures, rather than use the t-test.
    """

    keeps_to_pairs = True

    filter: Filter = Filter(min_samples=3)
    transform: Transform = DepthAware()
    pairs: Literal["between"] = "between"
    match: Literal["shared", "pairwise"] = "pairwise"
    measure: Correlation = Spearman()
    select: Significant = Significant()
    robust_test: bool = True

    @field_validator("measure", "select")
    @classmethod
    def _works_on_rectangles(cls, part: object) -> object:
        if isinstance(part, Kendall | Bootstrap):
            raise InputError(
                f"{part.tag!r} works only on all pairs at once. Use the method 'spearman' with "
                "this setting and pairs=between."
            )
        return part

    @override
    def matrix_side(self, job: Job) -> int:
        return min(job.features, MAX_SQUARE)

    @override
    def check(self, data: Data) -> None:
        if (most := max(a.n_features * b.n_features for a, b in data.table_pairs)) > MAX_PAIRS:
            raise InputError(
                f"Two tables may make {MAX_PAIRS:,} pairs, not {most:,}. Keep fewer features with "
                "filter.top or filter.min_prevalence."
            )
        Corrected(measure=self.measure).check(data)

    def combined(
        self, corr: Matrix, p_values: Matrix, first: Block, second: Block, data: Data
    ) -> Matrix:
        """Return the p-values to select by, given those of two tables' correlations."""
        return p_values

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        adjusted = Corrected(measure=self.measure, robust_test=self.robust_test).adjusted(
            data, context.workers
        )
        n_nodes, found = data.n_features, []
        association = np.eye(n_nodes) if n_nodes <= MAX_SQUARE else None
        for first, second in data.table_pairs:
            corr, p_values = _tested(adjusted, first, second, context.workers)
            p_values = self.combined(corr, p_values, first, second, data).ravel()
            q_values = self.select.q_values(p_values)
            passed = np.flatnonzero(q_values <= self.select.level)
            size = np.abs(corr.take(passed))
            passed = passed[(size > 0) & (size >= self.select.at)]
            row, column = np.divmod(passed, second.n_features)
            found.append(
                {
                    "source": row + first.columns.start,
                    "target": column + second.columns.start,
                    "estimate": corr.take(passed),
                    "p_value": p_values[passed],
                    "q_value": q_values[passed],
                }
            )
            if association is not None:
                association[first.columns, second.columns] = corr
                association[second.columns, first.columns] = corr.T
        edges = dict(stacked(found))
        graph = Graph(n_nodes, edges.pop("source"), edges.pop("target"), edges.pop("estimate"))
        if association is None:
            return EdgesOnly(graph, edges)
        return NetworkEstimate(graph, edges, association)


def _tested(adjusted: Adjusted, first: Block, second: Block, workers: int) -> tuple[Matrix, Matrix]:
    """Return two tables' correlations and p-values, worked out in tiles that fit the cache."""
    corr, p_values = (np.empty((first.n_features, second.n_features)) for _ in range(2))
    height = min(first.n_features, 256)
    width = _BAND_CELLS // height
    n_across = -(-second.n_features // width)

    def part(block: Block, start: int, size: int) -> slice:
        start += block.columns.start
        return slice(start, min(start + size, block.columns.stop))

    def fill(tile: int) -> tuple[slice, slice, Matrix, Matrix]:
        row, column = tile // n_across * height, tile % n_across * width
        sides = part(first, row, height), part(second, column, width)
        values = adjusted.correlations(*sides)
        tests = adjusted.p_values(values, *sides)
        return slice(row, row + height), slice(column, column + width), values, tests

    tiles = range(-(-first.n_features // height) * n_across)
    for rows, columns, values, tests in in_parallel(fill, tiles, workers=workers):
        corr[rows, columns], p_values[rows, columns] = values, tests
    return corr, p_values


preset(
    "bipartite",
    Bipartite(),
    "Spearman's correlations between tables only, at a false discovery rate of 5%. Takes tens of "
    "thousands of features.",
    "Spearman (1904), Am J Psychol 15:72. Benjamini and Hochberg (1995), J R Stat Soc B 57:289.",
)
preset(
    "residual-spearman",
    Bipartite(measure=ResidualSpearman()),
    "Rank correlations between tables of mixed-model residuals, as in the Integrative Human "
    "Microbiome Project.",
)
