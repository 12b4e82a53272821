"""Read a network that was made elsewhere, or exported from here."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.graph import EdgeKind
from syntrophy.core.network import Network
from syntrophy.core.notes import collecting_notes, note
from syntrophy.core.result import Run
from syntrophy.io.formats.graphml import GraphFile, read_graphml
from syntrophy.io.formats.network_tables import KINDS, graph_of_table, numbers
from syntrophy.io.options import ReadOptions
from syntrophy.io.reading.contents import is_path, open_item
from syntrophy.io.reading.files import decompress, read_bytes
from syntrophy.io.reading.grid import Grid
from syntrophy.io.reading.taxonomy import RANKS, rank_named
from syntrophy.io.reading.words import key
from syntrophy.io.writing.flat_network import qualified

_ASSOCIATIONS = ("estimate", "association", "asso", "correlation", "corr", "cor", "rho", "r")
_DISSIMILARITIES = ("dissimilarity", "diss", "distance")
_STATISTICS = {
    "n": "n",
    "p_value": "p|pval|pvalue",
    "q_value": "q|qval|qvalue|padj|padjust|fdr",
    "stability": "stability",
}


def read_network(
    source: Any,
    *,
    threshold: float | None = None,
    kind: EdgeKind | None = None,
    estimate: str | None = None,
    directed: bool = False,
) -> Network:
    """Read GraphML, an edge list or a square matrix, for ``analyze``, ``plot`` and ``save``.

    Parameters
    ----------
    source
        A path, a DataFrame or a square array. In a matrix a gap is no edge, nor is an association
        of 0.
    threshold
        Keep associations of at least this size, or dissimilarities of at most this.
    kind
        "association" or "dissimilarity". It is asked for if a matrix could hold either.
    estimate
        The column or attribute that holds each edge's value, if it has no usual name.
    directed
        Whether edges run from source to target, or from row to column. GraphML says so itself.
    """
    if kind not in (None, *KINDS):
        raise unknown("kind", str(kind), KINDS)
    if threshold is not None and not 0 <= threshold < np.inf:
        raise InputError(f"The threshold must be 0 or more, not {threshold}.")
    given = {
        "threshold": threshold,
        "kind": kind,
        "estimate": estimate,
        "directed": directed or None,
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    with collecting_notes() as notes:
        try:
            found, file = _open(source, kind, directed)
            column = _estimate_column(found.edges, estimate)
            by_name = "dissimilarity" if key(column) in _DISSIMILARITIES else None
            is_distance = (kind or found.kind or by_name) == "dissimilarity"
            kind = "dissimilarity" if is_distance else "association"
            nodes, taxonomy = _nodes(found)
            edges = _edges(found, nodes, column, kind, threshold)
        except InputError as error:
            raise InputError(f"{source}: {error}" if is_path(source) else str(error)) from None
    bound = "at least {} in size" if kind == "association" else "at most {}"
    kept = "" if threshold is None else f", keeping those of {bound.format(threshold)}"
    run = Run(
        verb="read_network",
        method="imported",
        options=options,
        inputs={"network": file},
        steps=(f"Read each edge's {kind} as it was given{kept}.",),
        notes=tuple(notes),
    )
    return Network(
        run=run,
        edges=edges,
        nodes=_by_group(nodes, taxonomy, found.groups),
        taxonomy=taxonomy,
        kind=kind,
        directed=found.directed,
    )


def _open(source: Any, kind: str | None, directed: bool) -> tuple[GraphFile, dict[str, str]]:
    """Return the graph, and the name and checksum of its file."""
    if not is_path(source):
        return graph_of_table(pd.DataFrame(source), kind, directed), {}
    path = Path(source).expanduser()
    if {".graphml", ".xml"} & {suffix.lower() for suffix in path.suffixes}:
        data, file = read_bytes(path)
        return read_graphml(decompress(data)), asdict(file)
    contents = open_item(path, "table", ReadOptions().for_file())
    table = next(iter(contents.parts.values()))
    if isinstance(table, Grid):
        table = table.headed(None).to_frame()
    if not isinstance(table, pd.DataFrame):
        raise InputError("It holds abundances, not a network. Use fit.")
    return graph_of_table(table, kind, directed), asdict(contents.source) if contents.source else {}


def _estimate_column(edges: pd.DataFrame, wanted: str | None) -> str | None:
    others = [str(name) for name in edges if name not in ("source", "target")]
    if wanted is not None:
        if wanted not in others:
            raise unknown("column", wanted, others, "the edges")
        return wanted
    by_name = {key(name): name for name in others}
    for name in (*_ASSOCIATIONS, *_DISSIMILARITIES, "weight", "value", "column3", "2"):
        if name in by_name:
            if name != "estimate":
                note(f"Each edge's estimate was taken from {by_name[name]!r}.")
            return by_name[name]
    numeric = [name for name in others if pd.to_numeric(edges[name], errors="coerce").notna().any()]
    if numeric:
        raise InputError(
            f"Say which of {listing(numeric, 12)} holds each edge's value, with --estimate "
            "(estimate= in Python)."
        )
    note("The edges have no values, so each has the estimate 1, and an analysis counts steps.")
    return None


def _nodes(found: GraphFile) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the nodes, indexed by the ids that the edges use, and their taxonomy's columns."""
    given = _ends_of(found.edges) if found.nodes.index.empty else found.nodes
    if given.index.empty:
        raise InputError("The network has no nodes.")
    nodes = pd.DataFrame({"feature": given.index, "table": "network"}, given.index)
    # igraph and Cytoscape number the nodes, and keep their names in an attribute.
    for name in (name for name in ("feature", "name", "label") if name in given):
        named = pd.DataFrame({"feature": given[name], "table": given.get("table", "network")})
        if named.notna().all(axis=None) and not named.duplicated().any():
            nodes = named.astype(str)
            break
    taxonomy = found.taxonomy
    if taxonomy is None:
        taxonomy = tuple(str(name) for rank in RANKS for name in given if rank_named(name) == rank)
    for rank in taxonomy:
        nodes[rank] = given[rank] if rank in given else pd.Series(dtype=nodes["table"].dtype)
    for name in ("prevalence", "abundance"):
        for column in [f"{name}_{group}" for group in found.groups] or [name]:
            is_number = column in given and given[column].dtype.kind in "if"
            nodes[column] = given[column] if is_number else np.nan
    return nodes, taxonomy


def _ends_of(edges: pd.DataFrame) -> pd.DataFrame:
    """Return the nodes of an edge list, with their tables if it is one of ours."""
    ids = edges[["source", "target"]].to_numpy(object).ravel()
    if not {"source_table", "target_table"} <= set(edges):
        return pd.DataFrame(index=pd.unique(ids))
    tables = edges[["source_table", "target_table"]].to_numpy(object).ravel()
    nodes = pd.DataFrame({"id": ids, "feature": ids, "table": tables}).drop_duplicates()
    pairs = [
        (id_, qualified(str(t), "")) for id_, t in zip(nodes["id"], nodes["table"], strict=True)
    ]
    if all(id_.startswith(prefix) for id_, prefix in pairs):
        nodes["feature"] = [id_.removeprefix(prefix) for id_, prefix in pairs]
    return nodes.set_index("id")


def _edges(
    found: GraphFile, nodes: pd.DataFrame, column: str | None, kind: str, threshold: float | None
) -> pd.DataFrame:
    given = found.edges
    values = (
        np.ones(len(given))
        if column is None
        else numbers(given[column], f"Column {column!r}").to_numpy()
    )
    source, target = (_rows(nodes, given, end) for end in ("source", "target"))
    if (bad := ~np.isfinite(values) | ((values < 0) & (kind == "dissimilarity"))).any():
        first = given.iloc[int(bad.argmax())]
        raise InputError(
            f"The {kind} of {first['source']} and {first['target']} cannot be {values[bad][0]:g}. "
            "Correct it, or remove that edge."
        )
    if not found.directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    pairs = pd.DataFrame({"source": source, "target": target})
    if found.groups:
        pairs["group"] = given["group"].astype(str).to_numpy()
    again = pairs.duplicated().to_numpy()
    if (clash := again & ~pairs.assign(value=values).duplicated().to_numpy()).any():
        first = given.iloc[int(clash.argmax())]
        raise InputError(
            f"{first['source']} and {first['target']} are linked twice, with different values. "
            "Keep one edge or, if they have a direction, say so with --directed."
        )
    loops = source == target
    for left_out, what in [(again & ~loops, "given twice"), (loops, "from a node to itself")]:
        if left_out.any():
            note(f"Left out {counted(int(left_out.sum()), 'edge')} {what}.")
    kept, closeness = ~again & ~loops, np.abs(values) if kind == "association" else -values
    if threshold is not None:
        kept &= closeness >= (threshold if kind == "association" else -threshold)
    elif kept.sum() == len(nodes) * (len(nodes) - 1) / 2 > 3:
        note("Every pair is linked. Give a threshold to keep only the strong edges.")
    rows = np.flatnonzero(kept)[np.argsort(-closeness[kept], kind="stable")]
    features, tables = nodes["feature"].array, nodes["table"].array
    edges = {
        "source": features.take(source[rows]),
        "target": features.take(target[rows]),
        "source_table": tables.take(source[rows]),
        "target_table": tables.take(target[rows]),
        "estimate": values[rows],
        "n": np.nan,
    }
    for name, spellings in _STATISTICS.items():
        for own in [own for own in given if key(own) in spellings.split("|")][:1]:
            edges[name] = numbers(given[own], f"Column {own!r}").to_numpy()[rows]
    if found.groups:
        edges["group"] = pairs["group"].array.take(rows)
    return pd.DataFrame(edges)


def _rows(nodes: pd.DataFrame, edges: pd.DataFrame, end: str) -> Any:
    """Return the row of ``nodes`` at one end of each edge."""
    if nodes.index.has_duplicates:  # edges.tsv, of two tables that share an id
        known = pd.MultiIndex.from_arrays([nodes.index, nodes["table"]])
        return known.get_indexer(pd.MultiIndex.from_frame(edges[[end, f"{end}_table"]]))
    rows = nodes.index.get_indexer(pd.Index(edges[end]))
    if (rows < 0).any():
        raise InputError(
            f"Edges lead to nodes that are not listed: {listing(edges[end][rows < 0])}. "
            "Add the nodes, or remove those edges."
        )
    return rows


def _by_group(
    nodes: pd.DataFrame, taxonomy: tuple[str, ...], groups: tuple[str, ...]
) -> pd.DataFrame:
    parts = [
        nodes[["feature", "table", *taxonomy]].assign(
            prevalence=nodes[f"prevalence_{group}"],
            abundance=nodes[f"abundance_{group}"],
            group=group,
        )
        for group in groups
    ]
    return pd.concat(parts or [nodes], ignore_index=True)
