"""Draw a scene: a panel for each group, on one layout and with one legend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy.core.comparison import Comparison
from syntrophy.core.errors import InputError, counted
from syntrophy.core.network import Network
from syntrophy.report import encodings, palette
from syntrophy.report.drawing.labels import name_nodes
from syntrophy.report.drawing.legend import Legend, Part, dot
from syntrophy.report.drawing.style import DASH, LARGE, MARKERS, NORMAL, PAGE, Plate
from syntrophy.report.scene import (
    Panel,
    Scene,
    differences_scene,
    excerpt,
    linked_nodes,
    named,
    scene_of,
)
from syntrophy.report.wording import number

_MARKERS = dict(zip(palette.SHAPES, MARKERS, strict=True))
_ALL_NAMED = 25  # up to this many linked nodes
_FIRST_HUBS = 8  # so few are named before any other node
_BORDER, _TITLE, _PAD, _SIDE = 8, 16, 12, 120  # points

Labels = int | bool | str | Sequence[str] | None


def network(
    result: Network,
    names: pd.DataFrame,
    /,
    *,
    color: str | None = None,
    size: str | None = "degree",
    shape: str | None = None,
    metadata: encodings.Metadata | None = None,
    labels: Labels = None,
    top: int | None = None,
    around: str | Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    unlinked: bool = False,
    width: float = PAGE,
    seed: int = 0,
) -> Plate:
    """Draw a network, or its groups side by side."""
    part = excerpt(result, names, top=top, around=around, groups=groups)
    scene = replace(scene_of(part, seed=seed, names=names), reference=linked_nodes(result))
    if metadata is not None:
        scene = encodings.with_metadata(scene, metadata)
    chosen = top is not None or around is not None
    if labels is None and chosen and len(scene.nodes) <= 60:
        labels = True
    remark = f"{len(scene.nodes):,} of {counted(len(names), 'node')} shown" if chosen else ""
    samples = (scene.nodes["table"] == "samples").all()
    if shape is None and scene.nodes["table"].nunique() > 1:
        shape = "table"
    labels = 0 if labels is None and samples else labels
    shown = scene.nodes["linked"].to_numpy(bool) | (unlinked or chosen or samples)
    return _draw(scene, shown, color, size, shape, labels, width, remark)


def differences(
    result: Comparison,
    /,
    *,
    contrast: str | None = None,
    color: str | None = None,
    size: str | None = None,
    labels: Labels = None,
    width: float = PAGE,
    seed: int = 0,
) -> Plate:
    """Draw the pairs whose association differs between groups."""
    scene = differences_scene(result, contrast=contrast, seed=seed)
    shown = scene.nodes["linked"].to_numpy(bool)
    labels = True if labels is None and shown.sum() <= 60 else labels
    return _draw(scene, shown, color, size, None, labels, width, None)


@dataclass(frozen=True)
class _Look:
    """What all panels share. ``unit`` is the points in one unit of the layout."""

    scene: Scene
    shown: Mask
    unit: float
    colors: encodings.Categories
    shapes: encodings.Categories | None
    sizes: encodings.Sizes | None

    @property
    def largest(self) -> float:
        return float(np.clip(self.unit, 2, 12))

    def diameters(self, panel: int) -> Vector:
        shares = self.sizes.diameters[panel] if self.sizes else np.full(len(self.shown), 0.65)
        return self.largest * shares * self.shown

    def widths(self, strength: Vector) -> Vector:
        crowding = max(len(panel.edges) for panel in self.scene.panels) / self.shown.sum()
        widest = np.clip(self.unit / 4.5 / np.sqrt(max(crowding, 1)), 0.45, 2.4)
        return widest * (0.2 + 0.8 * strength / self.scene.strongest)


def _draw(
    scene: Scene,
    shown: Mask,
    color: str | None,
    size: str | None,
    shape: str | None,
    labels: Labels,
    width: float,
    remark: str | None,
) -> Plate:
    if width < 3:
        raise InputError(f"A figure's width is in inches and must be at least 3, not {width}.")
    if not shown.any():
        figure = Plate(3.5, 0.8)
        text = (
            "No edge to draw." if remark is not None else "No association differs between groups."
        )
        figure.text(0.5, 0.5, text, ha="center", va="center", size=LARGE, color=palette.MUTED)
        return figure
    count = len(scene.panels)
    columns = min(count, 2 if count <= 4 else 3)
    rows, beside = math.ceil(count / columns), count == 1 and width >= 5
    cell = (72 * width - 2 * _BORDER - _SIDE * beside) / columns
    xy = scene.nodes[["x", "y"]].to_numpy(np.float64)
    xy = xy - xy[shown].min(axis=0)
    span = xy[shown].max(axis=0)
    unit = min((cell - 3 * _PAD) / (span[0] + 1), 1.1 * cell / (span[1] + 1), 30)
    box = np.array([cell, unit * (span[1] + 1) + 2 * _PAD])
    if beside:  # a small network needs no whole page
        box[0] = min(cell, unit * span[0] + 170)
    look = _Look(
        scene,
        shown,
        unit,
        encodings.colors(scene, color or encodings.color_columns(scene)[0]),
        encodings.shapes(scene, shape) if shape else None,
        encodings.sizes(scene, size) if size else None,
    )
    figure = Plate(width, 1)
    hidden = int((~shown).sum())
    if remark == "" and hidden:
        remark = f"Not shown: {counted(hidden, 'node')} without an edge"
    spare = count < rows * columns
    legend = Legend(figure, _legend_parts(look), 99 if beside or spare else 4)
    step = box[1] + _TITLE
    room = max(box[1], 200) if beside else max(box[1] - 40, 120) if spare else 0
    wide, high = legend.extent(room)
    while not beside and wide > (cell if spare else columns * cell) - _PAD and room < 600:
        room += 20
        wide, high = legend.extent(room)
    last = max(step, high + _TITLE + 2 * _PAD) if beside or spare else step + high + _PAD
    total = (
        np.array([box[0] * columns + (wide + _BORDER) * beside, step * (rows - 1) + last])
        + 2 * _BORDER
    )
    total[1] += 10 * bool(remark)
    figure.set_size_inches(*(total / 72))
    for k, panel in enumerate(scene.panels):
        corner = [_BORDER + box[0] * (k % columns), total[1] - _BORDER - step * (k // columns + 1)]
        axes = figure.add_axes((*(corner / total), *(box / total)))
        axes.set(xlim=(0, box[0]), ylim=(0, box[1]))
        axes.set_axis_off()
        _panel(axes, look, k, (xy - span / 2) * unit + box / 2, labels, box.prod())
        _heading(axes, panel, box, ascii_lowercase[k % 26] * (count > 1))
    top = total[1] - _BORDER - step * (rows - 1) - _TITLE - _PAD
    if beside or spare:
        legend.place(
            _BORDER + box[0] * (count % columns or 1) + (2 * _PAD if spare else _BORDER), top, room
        )
    else:
        legend.place(_BORDER + 4, top - box[1] + _PAD / 2, room)
    if remark:
        x, y = (_BORDER + 4) / total[0], _BORDER / total[1]
        figure.text(x, y, remark + ".", color=palette.MUTED, size=NORMAL - 0.5)
    return figure


def _heading(axes: Axes, panel: Panel, box: Vector, letter: str) -> None:
    text = f"{letter}   {panel.title}".strip()
    title = axes.text(4, box[1] + 4, text, size=LARGE, weight="bold")
    if letter:
        axes.plot([4, box[0] - 8], [box[1]] * 2, color=palette.RULE, lw=0.5, clip_on=False)
    nodes = f"{counted(int(np.count_nonzero(panel.degree)), 'linked node')}, "
    samples = f"n = {panel.n:,}, " if panel.n else ""
    axes.annotate(
        samples + nodes * (not letter) + counted(len(panel.edges), "edge"),
        (1, 0),
        (6 * bool(panel.title), 1.7),
        xycoords=title,
        textcoords="offset points",
        color=palette.MUTED,
        annotation_clip=False,
    )


def _panel(axes: Axes, look: _Look, k: int, xy: Matrix, labels: Labels, area: float) -> None:
    scene, panel, diameter = look.scene, look.scene.panels[k], look.diameters(k)
    edges = panel.edges.sort_values("strength", kind="stable")
    lines = xy[edges[["i", "j"]].to_numpy(np.int64)]
    if scene.directed:
        lines = lines + _aside(edges, lines)
    widths = look.widths(edges["strength"].to_numpy())
    opacity = float(np.clip(15 / np.sqrt(len(edges) + 1), 0.3, 0.8))
    if len(scene.changed):
        band = {"linewidths": 0.8 * look.largest, "color": palette.CHANGED, "capstyle": "round"}
        axes.add_collection(LineCollection(list(xy[scene.changed]), **band), autolim=False)  # type: ignore[arg-type]
    for code, stroke in enumerate(scene.strokes):
        own = edges["stroke"].to_numpy() == code
        if not own.any():
            continue
        style: dict[str, Any] = {"alpha": opacity, "rasterized": len(edges) > 20_000}
        drawn = LineCollection(
            list(lines[own]), linewidths=widths[own], color=stroke.color, **style
        )
        drawn.set_linestyle(DASH if stroke.dashed else "solid")
        axes.add_collection(drawn, autolim=False)
        if (own := own & edges["arrow"].to_numpy(bool)).any():
            start, way = lines[own, 0], lines[own, 1] - lines[own, 0]
            heads = np.hstack([start + 0.6 * way, 8 * way / np.hypot(*way.T)[:, None]]).T
            arrow: Any = {"units": "xy", "angles": "xy", "scale": 1, "width": 1, "headlength": 7}
            arrow |= {"headaxislength": 6, "headwidth": 7}
            axes.quiver(*heads, color=stroke.color, pivot="middle", **arrow)
    changed = np.isin(np.arange(len(xy)), scene.changed)
    faint = (panel.degree == 0) & ~changed & (len(scene.panels) > 1)
    fill = np.where(faint, palette.ABSENT, np.array(look.colors.marks)[look.colors.codes[k]])
    diameter = np.where(faint, encodings.SMALLEST * look.largest, diameter)
    marks = np.array(look.shapes.marks)[look.shapes.codes[k]] if look.shapes else ["circle"]
    rim = min(1, look.largest / 9)
    for mark in dict.fromkeys(marks):
        own = look.shown & (np.asarray(marks) == mark)
        if own.any():
            axes.scatter(
                xy[own, 0],
                xy[own, 1],
                s=diameter[own] ** 2 * (0.75 if mark in ("square", "diamond") else 1),
                c=fill[own],
                marker=_MARKERS[mark],
                edgecolors=np.where(panel.hubs[own], palette.INK, "white").tolist(),
                linewidths=np.where(panel.hubs[own], rim, 0.4 * rim).tolist(),
                zorder=3,
            )
    order = np.lexsort((-panel.degree, -diameter, ~panel.hubs, ~changed))
    order = order[(look.shown & ~faint)[order]]
    if labels is None and len(order) > _ALL_NAMED and "module" in panel.nodes:
        # Hubs crowd together, so the modules take turns, with at most a few names each.
        modules = panel.nodes["module"].iloc[order]
        turn = modules.groupby(modules.to_numpy(), dropna=False).cumcount().to_numpy()
        turn = turn // (4 if len(order) < 400 else 1) * ~changed[order]
        order = order[np.lexsort((turn, (panel.degree < 3)[order] & ~changed[order]))]
    if panel.hubs.sum() <= _FIRST_HUBS:
        order = order[np.argsort(~panel.hubs[order], kind="stable")]
    if isinstance(labels, str | Sequence):
        order, most = order[named(scene.nodes, labels)[order]], len(order)
    else:
        usual = len(order) if len(order) <= _ALL_NAMED else round(np.sqrt(area) / 21)
        most = len(order) if labels is True else usual if labels is None else labels
    names, italic = scene.nodes["name"].to_numpy(), scene.nodes["italic"].to_numpy()
    wanted = ((node, names[node], italic[node]) for node in order[: 3 * most])
    # Among thousands of specks a name has to cover some.
    solid = look.shown & ~faint & (panel.hubs | (len(order) < 400))
    name_nodes(axes, xy, diameter / 2, solid, lines, wanted, most)


def _aside(edges: pd.DataFrame, lines: Matrix) -> Matrix:
    """Return shifts that keep the edges of a pair that has both directions side by side."""
    there, back = (pd.MultiIndex.from_frame(edges[ends]) for ends in (["i", "j"], ["j", "i"]))
    way = lines[:, 1] - lines[:, 0]
    right = way[:, ::-1] * [1, -1] / np.hypot(*way.T)[:, None]
    return (1.6 * right * there.isin(back)[:, None])[:, None]


def _legend_parts(look: _Look) -> list[Part]:
    scene, parts = look.scene, list[Part]()
    together = look.shapes is not None and look.shapes.labels == look.colors.labels
    for key in (look.colors, None if together else look.shapes):
        if key is None:
            continue
        used = np.unique([codes[look.shown] for codes in key.codes])
        fills = key.marks if key is look.colors else [palette.POSITIVE] * len(key.marks)
        shaped = look.shapes if together or key is look.shapes else None
        keys = [dot(fills[c], 6, _MARKERS[shaped.marks[c]] if shaped else "o") for c in used]
        parts.append((key.title, list(zip(keys, [key.labels[c] for c in used], strict=True))))
    nodes: list[Any] = []
    if look.sizes and len(look.sizes.key) > 1:
        nodes += [(dot(palette.OTHER, look.largest * s), text) for text, s in look.sizes.key]
        parts.append((look.sizes.title, nodes))
    marked: list[Any] = []
    if any((panel.hubs & look.shown).any() for panel in scene.panels):
        marked.append((dot("white", 6, markeredgewidth=1, markeredgecolor=palette.INK), "Hub"))
    if len(scene.panels) > 1:
        marked.append((dot(palette.ABSENT, 4), "No edge in group"))
    parts.append(("Nodes", marked))
    if any(len(panel.edges) for panel in scene.panels):
        lines: list[Any] = [
            (Line2D([], [], color=s.color, lw=1.1, ls=DASH if s.dashed else "-"), s.label)
            for s in scene.strokes
        ]
        if len(scene.changed):
            lines.append(
                (
                    Line2D([], [], color=palette.CHANGED, lw=5, solid_capstyle="butt"),
                    "Differs by group",
                )
            )
        parts.append(("Edges", lines))
        if scene.strength:
            levels = np.array([float(f"{scene.strongest * f:.1g}") for f in (0.3, 0.9)])
            lines = [
                (Line2D([], [], color=palette.POSITIVE, lw=wide), number(level))
                for level, wide in zip(levels, look.widths(levels), strict=True)
            ]
            parts.append((f"Edge {scene.strength.lower()}", lines))
    return parts
