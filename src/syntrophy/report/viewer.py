"""The data behind the report's interactive network, which assets/viewer.js draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from syntrophy.report import encodings, palette
from syntrophy.report.blocks import Block, packed, rounded
from syntrophy.report.names import rank_name
from syntrophy.report.scene import Panel, Scene
from syntrophy.report.wording import heading

MAX_EDGES = 20_000  # in a panel: more would neither show nor move smoothly
_NODE_FACTS = ("module", *encodings.SIZES)
_EDGE_FACTS = ("estimate", "q_value", "stability", "selection_frequency", "support")


def viewer(scenes: Sequence[Scene], nouns: tuple[str, str]) -> Block:
    """Return the block that shows these scenes, one at a time."""
    if not any(scene.nodes["linked"].any() for scene in scenes):
        return Block("text", "", "There is no edge to draw.")
    caption = ""
    if any(len(panel.edges) > MAX_EDGES for scene in scenes for panel in scene.panels):
        caption = f"Only the {MAX_EDGES:,} strongest edges of a network are drawn."
    data = {
        "nouns": nouns,
        "ink": palette.INK,
        "highlight": palette.CHANGED,
        "absent": palette.ABSENT,
        "scenes": [_scene(scene) for scene in scenes],
    }
    return Block("viewer", "", caption, data)


def _scene(scene: Scene) -> dict[str, Any]:
    nodes = scene.nodes
    ranks = scene.panels[0].nodes[list(scene.taxonomy)]
    lineages = ["; ".join(filter(None, map(rank_name, row))) for row in ranks.to_numpy(object)]
    colors = [encodings.colors(scene, name) for name in encodings.color_columns(scene)]
    sizes = [encodings.sizes(scene, name) for name in encodings.size_columns(scene)]
    return {
        "id": nodes["feature"].tolist(),
        "name": nodes["name"].tolist(),
        "lineage": packed(nodes.assign(lineage=lineages)["lineage"]),
        "italic": nodes["italic"].astype(int).tolist(),
        "linked": nodes["linked"].astype(int).tolist(),
        "x": nodes["x"].round(2).tolist(),
        "y": nodes["y"].round(2).tolist(),
        "strokes": [stroke._asdict() for stroke in scene.strokes],
        "strength": scene.strength or "Closeness",
        "strongest": scene.strongest,
        "changed": scene.changed.tolist(),
        "directed": scene.directed,
        "colors": [vars(one) | {"codes": [c.tolist() for c in one.codes]} for one in colors],
        "sizes": [
            vars(one) | {"diameters": [d.round(2).tolist() for d in one.diameters]} for one in sizes
        ],
        "panels": [_panel(panel) for panel in scene.panels],
    }


def _panel(panel: Panel) -> dict[str, Any]:
    edges = panel.edges.sort_values("strength", ascending=False, kind="stable").head(MAX_EDGES)
    columns = ["i", "j", "stroke", "strength", *(name for name in _EDGE_FACTS if name in edges)]
    columns += ["oriented"] * ("oriented" in edges)
    return {
        "name": panel.name,
        "title": panel.title,
        "total": len(panel.edges),
        "hub": panel.hubs.astype(int).tolist(),
        "facts": {
            heading(name): rounded(panel.nodes[name].to_numpy(np.float64, na_value=np.nan))
            for name in _NODE_FACTS
            if name in panel.nodes
        },
        "edges": {name: rounded(edges[name].to_numpy(np.float64)) for name in columns},
    }
