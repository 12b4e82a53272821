"""Networks as users see them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import syntrophy
from syntrophy._arrays import Indices
from syntrophy.core.errors import InputError, listing, unknown
from syntrophy.core.graph import EdgeKind, Graph
from syntrophy.core.result import Result

FITTED_MODULE = "fitted_module"
"""The column of ``nodes`` that keeps a method's own modules, whatever ``analyze`` is asked for."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network(Result):
    """One network, or one for each group of samples, in which case each table has ``group``.

    Attributes
    ----------
    edges
        ``source``, ``target``, ``source_table``, ``target_table``, ``estimate`` and ``n``, then
        whatever else the method gives, such as ``p_value`` and ``q_value``.
    nodes
        ``feature``, ``table``, the taxonomy, ``prevalence`` and ``abundance`` (the mean share of
        a sample); after ``analyze`` also the centralities, ``hub`` and ``module``.
    properties
        After ``analyze``: ``property`` and ``value`` for each global property.
    taxonomy
        The columns of ``nodes`` that hold the taxonomy, from the highest rank down.
    kind
        Whether an edge's estimate is an association or a dissimilarity.
    """

    edges: pd.DataFrame
    nodes: pd.DataFrame
    properties: pd.DataFrame = field(default_factory=pd.DataFrame)
    taxonomy: tuple[str, ...] = ()
    kind: EdgeKind = "association"
    directed: bool = False

    @property
    def groups(self) -> tuple[str, ...]:
        """The names of the groups; none for a single network."""
        return tuple(self.nodes["group"].unique()) if "group" in self.nodes else ()

    def group(self, name: str) -> "Network":
        """Return one group's network."""
        if name not in self.groups:
            raise unknown("group", name, self.groups, "this result")

        def rows(table: pd.DataFrame) -> pd.DataFrame:
            if "group" not in table:
                return table
            return table[table["group"] == name].drop(columns="group").reset_index(drop=True)

        return Network(
            run=self.run,
            details={key: rows(table) for key, table in self.details.items()},
            edges=rows(self.edges),
            nodes=rows(self.nodes),
            properties=rows(self.properties),
            taxonomy=self.taxonomy,
            kind=self.kind,
            directed=self.directed,
        )

    def graph(self) -> Graph:
        """Return the bare arrays, with nodes and edges numbered as the rows of their tables."""
        if self.groups:
            raise InputError(
                f"This result has a network for each of {listing(self.groups)}. "
                "Choose one with .group(name)."
            )
        source, target = self._positions("source"), self._positions("target")
        if not self.directed:
            source, target = np.minimum(source, target), np.maximum(source, target)
        estimate = self.edges["estimate"].to_numpy(np.float64, copy=True)
        own = self.nodes[FITTED_MODULE].to_numpy(np.int64) if FITTED_MODULE in self.nodes else None
        return Graph(len(self.nodes), source, target, estimate, self.kind, self.directed, own)

    def _positions(self, end: str) -> Indices:
        if (ids := pd.Index(self.nodes["feature"])).is_unique:  # several times faster
            return ids.get_indexer(pd.Index(self.edges[end])).astype(np.int64)
        nodes = pd.MultiIndex.from_frame(self.nodes[["table", "feature"]])
        ends = pd.MultiIndex.from_frame(self.edges[[f"{end}_table", end]])
        return nodes.get_indexer(ends).astype(np.int64)

    def export(self, path: str | PathLike[str], **options: Any) -> Path:
        """Write the network for another program. See ``syntrophy.export``."""
        return syntrophy.export(self, path, **options)

    def to_igraph(self) -> Any:
        """Return an ``igraph.Graph`` with all node and edge columns as attributes."""
        return syntrophy.to_igraph(self)

    def to_networkx(self) -> Any:
        """Return a networkx graph with all node and edge columns as attributes."""
        return syntrophy.to_networkx(self)


def stack_groups(networks: Mapping[str, Network]) -> Network:
    """Join one network per group into one result whose tables have a ``group`` column."""

    def stack(table_of: Callable[[Network], pd.DataFrame]) -> pd.DataFrame:
        tables = [table_of(network).assign(group=name) for name, network in networks.items()]
        if all(len(table.columns) == 1 for table in tables):
            return pd.DataFrame()
        filled = [table for table in tables if len(table)]
        return pd.concat(filled or tables[:1], ignore_index=True)

    def detail(name: str) -> pd.DataFrame:
        return stack(lambda network: network.details.get(name, pd.DataFrame()))

    names = dict.fromkeys(name for network in networks.values() for name in network.details)
    return replace(
        next(iter(networks.values())),
        details={name: detail(name) for name in names},
        edges=stack(lambda network: network.edges),
        nodes=stack(lambda network: network.nodes),
        properties=stack(lambda network: network.properties),
    )


def each_once(edges: pd.DataFrame) -> pd.DataFrame:
    """Drop the second row of each edge that a directed network lists both ways, as not oriented."""
    if "oriented" not in edges:
        return edges
    source, target = (edges[f"{end}_table"] + ":" + edges[end] for end in ("source", "target"))
    return edges[edges["oriented"].isin([True]) | (source < target)]
