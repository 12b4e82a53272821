"""A network as other programs want it: one id per node, and plain attributes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from syntrophy._arrays import Indices
from syntrophy.core.network import Network

NODE_KEY = ["table", "feature"]


@dataclass(frozen=True, eq=False)
class FlatNetwork:
    """Nodes indexed by a unique id, and edges whose ``source`` and ``target`` are such ids.

    ``about`` holds, as text, what is needed to read the network back.
    """

    nodes: pd.DataFrame
    edges: pd.DataFrame
    directed: bool
    about: dict[str, str]

    def ends(self) -> tuple[Indices, Indices]:
        """Return the rows of ``nodes`` at which each edge starts and stops."""
        source, target = (pd.Index(self.edges[end]) for end in ("source", "target"))
        return self.nodes.index.get_indexer(source), self.nodes.index.get_indexer(target)


def flatten(network: Network, positions: pd.DataFrame | None = None) -> FlatNetwork:
    """Key a network on its feature ids, as "table:feature" if two tables share one.

    The networks of several groups share their nodes: an edge has a ``group``, and a node has a
    column such as ``degree_<group>`` for whatever is not its taxonomy.
    """
    nodes = _one_row_per_node(network)
    known = pd.MultiIndex.from_frame(nodes[NODE_KEY])
    ids = pd.Index(nodes["feature"])
    if ids.has_duplicates:
        ids = pd.Index([qualified(table, feature) for table, feature in known])
    if positions is not None:
        places = positions.drop_duplicates(NODE_KEY).set_index(NODE_KEY).reindex(known)
        nodes = nodes.assign(x=places["x"].to_numpy(), y=places["y"].to_numpy())
    edges = network.edges.copy(deep=False)
    for end in ("source", "target"):
        edges[end] = ids[known.get_indexer(pd.MultiIndex.from_frame(edges[[f"{end}_table", end]]))]
    # Layouts and modularity in Gephi, igraph and networkx take "weight" as a positive strength.
    estimate = edges["estimate"]
    edges["weight"] = estimate.abs() if network.kind == "association" else 1 / (1 + estimate)
    about = {
        "method": network.run.method,
        "kind": network.kind,
        "taxonomy": json.dumps(network.taxonomy),
        "groups": json.dumps(network.groups),
    }
    return FlatNetwork(nodes.set_axis(ids.rename(None)), edges, network.directed, about)


def qualified(table: str, feature: str) -> str:
    """Return an id that no other pair of table and feature has."""
    return f"{table.replace('%', '%25').replace(':', '%3A')}:{feature}"


def attributes(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield each row as plain Python values, leaving out the missing and the infinite."""
    names = list(map(str, table))
    columns = [cells(table[name]) for name in names]
    for row in zip(*columns, strict=True):
        yield {name: value for name, value in zip(names, row, strict=True) if value is not None}


def cells(column: pd.Series) -> list[Any]:
    """Return a column as Python values, with None for those that JSON and Excel cannot hold."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.where(np.isfinite(column), column.to_numpy(object), np.array(None)).tolist()
    values = column.to_numpy(object, copy=True)
    values[column.isna().to_numpy() | column.isin([np.inf, -np.inf]).to_numpy()] = None
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _one_row_per_node(network: Network) -> pd.DataFrame:
    if not network.groups:
        return network.nodes
    shared = ["feature", "table", *network.taxonomy]
    nodes = network.nodes[shared].drop_duplicates(NODE_KEY)
    for group, rows in network.nodes.groupby("group", sort=False):
        own = rows.set_index(NODE_KEY).drop(columns=["group", *network.taxonomy])
        nodes = nodes.join(own.add_suffix(f"_{group}"), on=NODE_KEY)
    return nodes
