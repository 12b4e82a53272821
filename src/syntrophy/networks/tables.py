"""Hold any method's network to the pairs of tables, and to the samples, that were chosen."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Columns, Graph, NetworkEstimate
from syntrophy.core.notes import note, notes_about
from syntrophy.prepare.pipeline import MIN_SAMPLES

MAX_SQUARE = 8_000
"""The most features of a network between tables for which the matrix of all pairs is kept."""


class EdgesOnly(NetworkEstimate):
    """An estimate with so many features that the other pairs' values were not kept."""

    @override
    def all_pairs(self) -> Matrix:
        raise InputError(
            f"This needs every pair's estimate, which is kept for up to {MAX_SQUARE:,} features, "
            f"not {self.graph.n_nodes:,}. Keep fewer with filter.top, or use fit alone."
        )


def restricted(estimate: NetworkEstimate, data: Data) -> NetworkEstimate:
    """Drop the edges and scores of the pairs that were not chosen."""
    if data.chooses_all:
        return estimate
    graph = estimate.graph
    kept = data.chosen(graph.source, graph.target)

    def blanked(matrix: Matrix | None) -> Matrix | None:
        if matrix is None:
            return None
        return np.where(data.chosen_matrix | np.eye(len(matrix), dtype=bool), matrix, 0.0)

    return replace(
        estimate,
        graph=graph.take(kept),
        edge_columns={name: column[kept] for name, column in estimate.edge_columns.items()},
        association=blanked(estimate.association),
        evidence=blanked(estimate.evidence),
    )


def pair_by_pair(estimate: Callable[[Data], NetworkEstimate], data: Data) -> NetworkEstimate:
    """Fit each chosen table, and each chosen pair of tables, on the samples that it has."""
    parts: list[tuple[str, Indices, NetworkEstimate]] = []
    for first, second in data.table_pairs:
        part, columns = data.of_tables(first, second)
        name = " and ".join(block.name for block in part.blocks)
        with notes_about(name):
            if part.n_samples < MIN_SAMPLES + part.covariates.shape[1]:
                note(f"Only {part.n_samples} samples have these, too few to look for edges.")
            elif part.n_features > 1:
                parts.append((name, columns, restricted(estimate(part), part)))
    if not parts:
        none = np.empty(0, np.int64)
        return NetworkEstimate(Graph(data.n_features, none, none, np.empty(0)))

    too_wide = data.n_features > MAX_SQUARE

    def joined(matrices: list[Matrix | None]) -> Matrix | None:
        known = [matrix for matrix in matrices if matrix is not None]
        if too_wide or len(known) < len(matrices):
            return None
        whole = np.zeros((data.n_features, data.n_features))
        for (_, columns, _), matrix in zip(parts, known, strict=True):
            whole[np.ix_(columns, columns)] += matrix
        np.fill_diagonal(whole, parts[0][2].graph.kind == "association")
        return whole

    fits = [fit for _, _, fit in parts]
    edges = stacked(
        [
            {"source": at[fit.graph.source], "target": at[fit.graph.target]}
            | {"estimate": fit.graph.estimate}
            for _, at, fit in parts
        ]
    )
    details: dict[str, list[Columns]] = {}
    for name, _, fit in parts:
        for key, table in fit.details.items():
            n_rows = len(next(iter(table.values())))
            details.setdefault(f"{key}_by_tables", []).append(
                {"tables": np.full(n_rows, name, object), **table}
            )
    source, target, values = edges.values()
    graph = Graph(data.n_features, source, target, values, fits[0].graph.kind)
    return (EdgesOnly if too_wide else NetworkEstimate)(
        replace(graph, directed=fits[0].graph.directed),
        stacked([fit.edge_columns for fit in fits]),
        joined([fit.association for fit in fits]),
        joined([fit.evidence for fit in fits]),
        {key: stacked(tables) for key, tables in details.items()},
    )


def stacked(tables: Sequence[Columns]) -> Columns:
    """Return the columns that all the tables have, one table below the other."""
    shared = [name for name in tables[0] if all(name in table for table in tables)]
    return {name: np.concatenate([table[name] for table in tables]) for name in shared}
