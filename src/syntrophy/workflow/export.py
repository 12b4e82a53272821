"""Hand a result to another program."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from syntrophy.core.errors import InputError, unknown
from syntrophy.core.extras import needing
from syntrophy.core.graph import Graph
from syntrophy.core.network import Network
from syntrophy.core.result import Result
from syntrophy.io.writing.destination import writing_file
from syntrophy.io.writing.export_tables import (
    write_cytoscape,
    write_edge_list,
    write_matrix,
    write_workbook,
)
from syntrophy.io.writing.export_xml import write_gexf, write_graphml
from syntrophy.io.writing.flat_network import FlatNetwork, attributes, cells, flatten
from syntrophy.topology import igraph_bridge

_WRITERS: dict[str, Callable[[FlatNetwork, Path], None]] = {
    ".graphml": write_graphml,
    ".gexf": write_gexf,
    ".cyjs": write_cytoscape,
    ".json": write_cytoscape,
    ".tsv": write_edge_list,
    ".csv": write_edge_list,
}
_PIXELS_APART = 60  # our nodes lie 1 apart, and the programs that read positions count in pixels


def export(
    result: Result, path: str | PathLike[str], *, group: str | None = None, matrix: bool = False
) -> Path:
    """Write a network in the format that the file's suffix names.

    Parameters
    ----------
    path
        Ends in .graphml, .gexf, .cyjs or .json (Cytoscape), .xlsx (all tables of any result), or
        .tsv or .csv (an edge list).
    group
        Write only this group's network, at the positions that it has in the report.
    matrix
        Write a .tsv or .csv file as an adjacency matrix.
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix not in (*_WRITERS, ".xlsx"):
        raise unknown("export format", suffix, [*_WRITERS, ".xlsx"])
    is_table = _WRITERS.get(suffix) is write_edge_list
    if matrix and not is_table:
        raise InputError(f"A matrix is written as .tsv or .csv, not as {path.name}.")
    with writing_file(path) as draft:
        if suffix == ".xlsx":
            write_workbook(result if group is None else _network(result).group(group), draft)
        else:
            write = write_matrix if matrix else _WRITERS[suffix]
            write(flat_network(result, group, laid_out=not is_table), draft)
    return path


def to_igraph(network: Network) -> Any:
    """Return an ``igraph.Graph``: vertices named by feature id, with all columns as attributes."""
    flat = flatten(_network(network))
    edges, estimate = flat.edges.drop(columns=["source", "target"]), flat.edges["estimate"]
    graph = igraph_bridge.to_igraph(
        Graph(len(flat.nodes), *flat.ends(), estimate.to_numpy(), directed=flat.directed)
    )
    for items, table in [(graph.vs, flat.nodes.assign(name=flat.nodes.index)), (graph.es, edges)]:
        for name, column in table.items():
            items[name] = cells(column)
    for name, value in flat.about.items():
        graph[name] = value
    return graph


def to_networkx(network: Network) -> Any:
    """Return a networkx graph keyed on feature ids; a multigraph if it has several groups."""
    with needing("networkx", "A networkx graph"):
        import networkx as nx

    flat = flatten(_network(network))
    single, several = (nx.DiGraph, nx.MultiDiGraph) if flat.directed else (nx.Graph, nx.MultiGraph)
    graph = (several if network.groups else single)(**flat.about)
    graph.add_nodes_from(zip(flat.nodes.index, attributes(flat.nodes), strict=True))
    for edge in attributes(flat.edges):
        key = [edge["group"]] if network.groups else []
        graph.add_edges_from([(edge.pop("source"), edge.pop("target"), *key, edge)])
    return graph


def flat_network(result: Result, group: str | None = None, *, laid_out: bool = True) -> FlatNetwork:
    """Return the network, or one group's, on the layout that all its groups share."""
    network, places = _network(result), None
    chosen = network if group is None else network.group(group)
    if laid_out:
        from syntrophy.topology.layout import positions

        places = positions(network)
        places[["x", "y"]] = (places[["x", "y"]] * _PIXELS_APART).round(2)
    return flatten(chosen, places)


def _network(result: Result) -> Network:
    if not isinstance(result, Network):
        raise InputError(f"A {type(result).__name__} is not a network. Export it as .xlsx.")
    return result
