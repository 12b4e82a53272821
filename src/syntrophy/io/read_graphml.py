"""Read the nodes and edges of a GraphML file, ours or another program's."""

import json
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd

from syntrophy.core.errors import InputError

_PARSERS: dict[str, Any] = {
    "boolean": lambda text: text.strip().lower() in ("true", "1"),
    "int": int,
    "long": int,
    "float": float,
    "double": float,
}


class GraphFile(NamedTuple):
    """Nodes indexed by id, and edges between such ids, with what our own export says of them."""

    nodes: pd.DataFrame
    edges: pd.DataFrame
    directed: bool
    kind: str | None
    taxonomy: tuple[str, ...] | None
    groups: tuple[str, ...]


def read_graphml(data: bytes) -> GraphFile:
    """Parse the file's one graph."""
    try:
        return _parsed(ElementTree.fromstring(data))
    except (ElementTree.ParseError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"It is damaged, or is not GraphML ({error}).") from None


def _parsed(root: ElementTree.Element) -> GraphFile:
    graphs = root.findall(".//{*}graph")
    if len(graphs) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs, where one is needed")
    (graph,) = graphs
    keys, defaults = {}, {part: dict[str, Any]() for part in ("graph", "node", "edge")}
    for key in root.findall("{*}key"):
        if (name := key.get("attr.name")) is None:  # drawing instructions, as from yEd
            continue
        parse = _PARSERS.get(key.get("attr.type", ""), str)
        keys[key.attrib["id"]] = name, parse
        for part, values in defaults.items():
            if key.get("for", "all") in (part, "all") and (text := key.findtext("{*}default")):
                values[name] = parse(text)

    def data(element: ElementTree.Element, part: str) -> dict[str, Any]:
        values = dict(defaults[part])
        for child in element:
            if child.text and (known := keys.get(child.get("key", ""))):
                values[known[0]] = known[1](child.text)
        return values

    nodes, edges = graph.findall("{*}node"), graph.findall("{*}edge")
    ids = pd.Index([node.attrib["id"] for node in nodes])
    rows = [data(e, "edge") | {end: e.attrib[end] for end in ("source", "target")} for e in edges]
    usual = graph.get("edgedefault") == "directed"
    directions = {edge.get("directed", str(usual).lower()) in ("true", "1") for edge in edges}
    if len(directions) > 1 or ids.has_duplicates:
        raise ValueError("it repeats a node's id, or mixes directed and undirected edges")
    about = data(graph, "graph")
    ours = about.keys() >= {"kind", "taxonomy", "groups"}
    return GraphFile(
        pd.DataFrame([data(node, "node") for node in nodes], ids),
        pd.DataFrame(rows) if rows else pd.DataFrame(columns=["source", "target", "estimate"]),
        directions.pop() if directions else usual,
        about["kind"] if ours else None,
        tuple(json.loads(about["taxonomy"])) if ours else None,
        tuple(json.loads(about["groups"])) if ours else (),
    )
