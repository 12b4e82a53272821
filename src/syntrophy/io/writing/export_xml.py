"""Write GraphML 1.0 and GEXF 1.2."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from syntrophy._version import __version__
from syntrophy.io.writing.flat_network import FlatNetwork, cells

_TYPES = {"boolean": "boolean", "integer": "long", "floating": "double"}
_ENTITIES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"} | {c: f"&#{ord(c)};" for c in "\t\n\r"}
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENDS = ["source", "target"]
_ROWS_AT_ONCE = 20_000


def write_graphml(flat: FlatNetwork, path: Path) -> None:
    """Write GraphML, for Cytoscape, Gephi, igraph and networkx."""
    # Cytoscape labels nodes by "name", Gephi by "label".
    nodes = flat.nodes.assign(name=flat.nodes.index, label=flat.nodes["feature"])
    parts = {
        "graph": pd.DataFrame([flat.about]),
        "node": nodes,
        "edge": flat.edges.drop(columns=_ENDS),
    }

    def data(part: str) -> Iterator[str]:
        return _rows(parts[part], f'<data key="{part}{{}}">', "</data>")

    def lines() -> Iterator[str]:
        yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        for part, table in parts.items():
            for number, (name, column) in enumerate(table.items()):
                yield (
                    f'<key id="{part}{number}" for="{part}" attr.name="{_text(name)}" '
                    f'attr.type="{_type(column)}"/>'
                )
        yield f'<graph id="network" edgedefault="{_direction(flat)}">'
        yield from data("graph")
        for node, values in zip(nodes.index, data("node"), strict=True):
            yield f'<node id="{_text(node)}">{values}</node>'
        for number, (ends, values) in enumerate(zip(_ends(flat), data("edge"), strict=True)):
            yield f'<edge id="e{number}" {ends}>{values}</edge>'
        yield "</graph>\n</graphml>"

    _write(lines(), path)


def write_gexf(flat: FlatNetwork, path: Path) -> None:
    """Write GEXF, for Gephi."""
    nodes = flat.nodes
    parts = {"node": nodes.drop(columns=["x", "y"]), "edge": flat.edges.drop(columns=_ENDS)}
    weights = parts["edge"].pop("weight")

    def data(part: str) -> Iterator[str]:
        rows = _rows(parts[part], f'<attvalue for="{part}{{}}" value="', '"/>')
        return (f"<attvalues>{row}</attvalues>" for row in rows)

    def lines() -> Iterator[str]:
        space = "http://www.gexf.net/1.2draft"
        yield f'<gexf xmlns="{space}" xmlns:viz="{space}/viz" version="1.2">'
        yield f"<meta><creator>syntrophy {__version__}</creator></meta>"
        yield f'<graph mode="static" defaultedgetype="{_direction(flat)}">'
        for part, table in parts.items():
            yield f'<attributes class="{part}" mode="static">'
            for number, (name, column) in enumerate(table.items()):
                yield (
                    f'<attribute id="{part}{number}" title="{_text(name)}" type="{_type(column)}"/>'
                )
            yield "</attributes>"
        yield "<nodes>"
        places = zip(nodes.index, nodes["feature"], nodes["x"], nodes["y"], strict=True)
        for (node, label, x, y), values in zip(places, data("node"), strict=True):
            yield (
                f'<node id="{_text(node)}" label="{_text(label)}">{values}'
                f'<viz:position x="{x}" y="{y}" z="0.0"/></node>'
            )
        yield "</nodes>\n<edges>"
        edges = zip(_ends(flat), weights, data("edge"), strict=True)
        for number, (ends, weight, values) in enumerate(edges):
            yield f'<edge id="e{number}" {ends} weight="{weight}">{values}</edge>'
        yield "</edges>\n</graph>\n</gexf>"

    _write(lines(), path)


def _rows(table: pd.DataFrame, opening: str, closing: str) -> Iterator[str]:
    """Yield each row's values, each after an ``opening`` that holds its column's number."""
    types = [_type(column) for _, column in table.items()]
    for first in range(0, len(table), _ROWS_AT_ONCE):
        yield from _some_rows(table.iloc[first : first + _ROWS_AT_ONCE], types, opening, closing)


def _some_rows(table: pd.DataFrame, types: list[str], opening: str, closing: str) -> Iterator[str]:
    columns = []
    for number, (_, column) in enumerate(table.items()):
        before = opening.format(number)
        as_text: Any = {"string": _text, "boolean": json.dumps}.get(types[number], str)
        values = cells(column)
        if types[number] == "double":  # few repeat, so each is spelt where it stands
            columns.append(["" if v is None else f"{before}{v}{closing}" for v in values])
            continue
        known = {value: f"{before}{as_text(value)}{closing}" for value in set(values) - {None}}
        columns.append([known.get(value, "") for value in values])
    return map("".join, zip(*columns, strict=True))


def _ends(flat: FlatNetwork) -> Iterator[str]:
    ids = {node: _text(node) for node in flat.nodes.index}
    pairs = zip(flat.edges["source"].tolist(), flat.edges["target"].tolist(), strict=True)
    return (f'source="{ids[source]}" target="{ids[target]}"' for source, target in pairs)


def _direction(flat: FlatNetwork) -> str:
    return "directed" if flat.directed else "undirected"


def _type(column: pd.Series) -> str:
    return _TYPES.get(pd.api.types.infer_dtype(column), "string")


def _text(value: Any) -> str:
    """Escape text. A character that XML cannot hold at all is spelt out, as Python would."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], str(value).translate(_ENTITIES))


def _write(lines: Iterable[str], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.writelines(line + "\n" for line in lines)
