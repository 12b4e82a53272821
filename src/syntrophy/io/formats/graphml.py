"""Read the nodes and edges of a GraphML file, ours or another program's."""

import gc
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
    collecting = gc.isenabled()
    gc.disable()  # it would search the growing tree, which has no cycles, over and over
    try:
        return _parsed(ElementTree.fromstring(data))
    except (ElementTree.ParseError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"It is damaged, or is not GraphML ({error}).") from None
    finally:
        if collecting:
            gc.enable()


def _parsed(root: ElementTree.Element) -> GraphFile:
    space = root.tag.removesuffix("graphml")
    graphs = list(root.iter(f"{space}graph"))
    if len(graphs) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs, where one is needed")
    keys = [key for key in root.findall(f"{space}key") if "attr.name" in key.attrib]
    nodes, edges = (graphs[0].findall(space + part) for part in ("node", "edge"))
    ids = pd.Index([node.attrib["id"] for node in nodes])
    usual = graphs[0].get("edgedefault") == "directed"
    stated = {edge.get("directed") for edge in edges}
    directions = {usual if text is None else text in ("true", "1") for text in stated}
    if len(directions) > 1 or ids.has_duplicates:
        raise ValueError("it repeats a node's id, or mixes directed and undirected edges")
    ends = {end: [edge.attrib[end] for edge in edges] for end in ("source", "target")}
    about = {name: values[0] for name, values in _columns(graphs, "graph", keys).items()}
    ours = about.keys() >= {"kind", "taxonomy", "groups"}
    return GraphFile(
        pd.DataFrame(_columns(nodes, "node", keys), ids),
        pd.DataFrame(_columns(edges, "edge", keys) | ends if edges else ends | {"estimate": []}),
        directions.pop() if directions else usual,
        about["kind"] if ours else None,
        tuple(json.loads(about["taxonomy"])) if ours else None,
        tuple(json.loads(about["groups"])) if ours else (),
    )


def _columns(
    elements: list[ElementTree.Element], part: str, keys: list[ElementTree.Element]
) -> dict[str, list[Any]]:
    """Return the attributes that any of the elements has, with None where one lacks it."""
    keys = [key for key in keys if key.get("for", "all") in (part, "all")]
    texts: dict[str | None, list[Any]] = {key.get("id"): [None] * len(elements) for key in keys}
    for row, element in enumerate(elements):
        for child in element:
            if (column := texts.get(child.get("key"))) is not None:
                column[row] = child.text
    columns: dict[str, list[Any]] = {}
    for key in keys:
        parse, default = _PARSERS.get(key.get("attr.type", ""), str), key.findtext("{*}default")
        given = texts[key.get("id")]
        if any(given) or default:
            # networkx declares a name once for each type that it has.
            name = key.attrib["attr.name"]
            earlier = columns.get(name) or [parse(default) if default else None] * len(given)
            columns[name] = [
                parse(text) if text else old for text, old in zip(given, earlier, strict=True)
            ]
    return columns
