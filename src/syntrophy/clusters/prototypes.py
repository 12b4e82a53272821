"""Late integration: each table is clustered on a few prototype features, and the results merged."""

from functools import partial

import numpy as np
import pandas as pd
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.clustering.kmeans import kmeans, membership
from syntrophy._solvers.low_rank.nonnegative import factorise
from syntrophy.clusters.base import ClusterMethod, Components, Partition, Space
from syntrophy.clusters.evidence import adjusted_rand
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.factors.preparation import Tables
from syntrophy.prepare.adjust import centred_basis, unit_columns

_KEPT_RELEVANCE = 0.9


class Prototypes(ClusterMethod):
    """Cluster each table's samples on prototypes of its features, and factorise the memberships.

    Parameters
    ----------
    prototypes
        Into how many groups each table's features are clustered.
    outcome
        A metadata column of classes. The prototypes that tell them apart are kept. Without it,
        those that the principal components explain best.
    """

    prototypes: int = Field(default=40, ge=2, le=1000)
    outcome: str | None = None

    @override
    def metadata_columns(self) -> tuple[str, ...]:
        return (self.outcome,) if self.outcome else ()

    @override
    def partitions(self, space: Space, data: Data, context: Context) -> list[Partition]:
        tables, rng, classes = space.tables, context.rng("starts"), None
        if self.outcome:
            codes, levels = pd.factorize(data.metadata[self.outcome])
            if not 2 <= len(levels) <= data.n_samples / 4:
                raise InputError(
                    f"The outcome {self.outcome!r} has {len(levels):,} different values. Give a "
                    "column with a few classes."
                )
            classes = membership(codes)

        def chosen(rows: Indices, rng: np.random.Generator) -> list[tuple[Indices, Matrix]]:
            part = Tables([], [], tables.regressors[rows], space.units[rows])
            known = None if classes is None else classes[rows]
            return [self._prototypes(table[rows], part, known, rng) for table in tables.values]

        def refit(count: int, rows: Indices, rng: np.random.Generator) -> Indices:
            return _merged([kmeans(own, count, rng) for _, own in chosen(rows, rng)], count, rng)

        views, found = chosen(np.arange(data.n_samples), rng), []
        is_prototype = np.zeros(data.n_features, dtype=bool)
        for block, (columns, _) in zip(data.blocks, views, strict=True):
            is_prototype[block.columns.start + columns] = True
        for count in space.counts:
            by_table = [kmeans(own, count, rng) for _, own in views]
            labels = _merged(by_table, count, rng)
            alike = [adjusted_rand(labels, own) for own in by_table]
            found.append(
                Partition(
                    labels,
                    partial(refit, count),
                    by_feature={"prototype": is_prototype},
                    details={"tables": {"table": tables.names, "adjusted_rand": alike}},
                )
            )
        return found

    def _prototypes(
        self, table: Matrix, tables: Tables, classes: Matrix | None, rng: np.random.Generator
    ) -> tuple[Indices, Matrix]:
        """Return the columns of the most relevant prototypes, and their values."""
        table = table - table.mean(axis=0)
        unit = unit_columns(table)
        places = unit.T @ unit_columns(Components(table, tables).scores)
        groups = kmeans(places, min(self.prototypes, len(places)), rng, 1)
        members = membership(groups)
        # A prototype is the member that correlates most with the sum of its group.
        central = np.einsum("ij,ji->i", unit.T, (unit @ members)[:, groups])
        columns = np.where(members, central[:, None], -np.inf).argmax(axis=0)[members.any(axis=0)]
        along = places[columns] if classes is None else unit[:, columns].T @ centred_basis(classes)
        relevance = (along**2).sum(axis=1)
        order = np.argsort(-relevance, kind="stable")
        enough = np.searchsorted(np.cumsum(relevance[order]), _KEPT_RELEVANCE * relevance.sum())
        columns = columns[order[: enough + 1]]
        return columns, unit[:, columns]


def _merged(by_table: list[Indices], count: int, rng: np.random.Generator) -> Indices:
    """Give each sample to its largest part, in a non-negative factorisation of the memberships."""
    if len(by_table) == 1:
        return by_table[0]
    members = [membership(labels) for labels in by_table]
    start = membership(kmeans(np.hstack(members), count, rng), count).T + 0.01
    parts = factorise(members, start, None, 0.0, 1e-3)
    return (parts.shared * np.hstack(parts.loadings).sum(axis=1)[:, None]).argmax(axis=0)


preset(
    "prototype-clustering",
    Prototypes(),
    "Clusters of each table on a few prototype features, merged into one set.",
    "After Serra et al. (2015), BMC Bioinformatics 16:261.",
)
