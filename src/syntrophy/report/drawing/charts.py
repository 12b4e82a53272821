"""Charts of a network: its matrix of associations, its degrees and its central nodes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from syntrophy.core.network import Network
from syntrophy.report import palette
from syntrophy.report.blocks import bins_for
from syntrophy.report.drawing.style import PAGE, SMALL, Plate, grid, italicise, marker, round_ticks
from syntrophy.report.scene import excerpt, linked_nodes
from syntrophy.report.wording import group_title, heading
from syntrophy.topology import CENTRALITIES
from syntrophy.topology.layout import edge_ends

_SIGNED = ["#8f3500", palette.NEGATIVE, "#f7f7f7", palette.ACCENT, "#123f66"]


def heatmap(result: Network, names: pd.DataFrame, /, *, top: int = 32) -> Plate:
    """Draw the edges among the best connected nodes as a matrix, with related nodes together."""
    from scipy.cluster import hierarchy

    part = excerpt(result, names, top=top)
    nodes = names.merge(linked_nodes(part)[["feature", "table"]])  # no blank rows
    panels, size = by_group(part), len(nodes)
    matrices = np.full((len(panels), size, size), np.nan)
    for matrix, one in zip(matrices, panels.values(), strict=True):
        i, j = edge_ends(nodes, one.edges)
        matrix[i, j] = one.edges["estimate"]
        if not result.directed:
            matrix[j, i] = one.edges["estimate"]
    order: Any = np.arange(size)
    if size > 2:
        linked = np.isfinite(matrices).mean(axis=0) + np.eye(size)
        order = hierarchy.leaves_list(hierarchy.linkage(linked, "average", "cosine", size <= 200))
    limit = np.nan_to_num(np.abs(matrices)).max() or 1.0
    signed = result.kind == "association"
    shades = LinearSegmentedColormap.from_list("", _SIGNED if signed else _SIGNED[:1:-1])
    side = min(4.6, 0.13 * size + 0.6) if len(panels) == 1 else min(2.7, 0.13 * size + 0.6)
    figure, cells = grid(len(panels), 2, side + 2, side + 1.3)
    type_size = min(SMALL, 72 * side / size * 0.95)
    for k, (axes, title) in enumerate(zip(cells, panels, strict=True)):
        image = axes.pcolormesh(
            matrices[k][np.ix_(order, order)],
            cmap=shades.with_extremes(bad="#f7f8f9"),
            vmin=-limit * signed,
            vmax=limit,
            edgecolors="white",
            linewidth=0.4 * (size <= 100),
            rasterized=size > 100,
        )
        axes.set(title=title, aspect="equal", ylim=(size, 0), xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0, pad=2)
        for axis in [axes.xaxis, axes.yaxis][: 2 - k % 2] if type_size >= 3 else []:
            turn = 90 * (axis is axes.xaxis)
            axis.set_ticks(
                np.arange(size) + 0.5, nodes["name"].iloc[order], size=type_size, rotation=turn
            )
            italicise(axis.get_ticklabels(), nodes["italic"].iloc[order])
    meaning = f"{heading(result.kind)} (blank: no edge)"
    bar = figure.colorbar(image, ax=cells, shrink=0.4, aspect=18, pad=0.02, label=meaning)
    bar.outline.set_visible(False)
    figure.set_layout_engine("compressed")
    return figure


def degree(result: Network, /) -> Plate:
    """Draw how many nodes have each number of edges."""
    panels = by_group(result)
    figure, cells = grid(len(panels), 3, 3.3, 2.1)
    bins = bins_for(result.nodes["degree"].to_numpy(np.float64).clip(1), 1).tolist()
    for k, (axes, (title, one)) in enumerate(zip(cells, panels.items(), strict=True)):
        degrees = one.nodes["degree"]
        axes.hist(degrees[degrees > 0], bins, color=palette.group_line(k), rwidth=0.85)
        if alone := int((degrees == 0).sum()):  # their bar would dwarf the rest
            axes.set_title(f"{alone:,} unlinked", loc="right", weight="normal", size=SMALL + 1)
        axes.set(title=title, xlabel="Degree", ylabel="Linked nodes")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(round_ticks(7, whole=True))
    highest = max(axes.get_ylim()[1] for axes in cells)
    for axes in cells:
        axes.set_ylim(0, highest)
    return figure


def centrality(result: Network, names: pd.DataFrame, /, *, top: int = 20) -> Plate:
    """Draw the centralities of the best connected nodes, with a mark for each group."""
    nodes = excerpt(result, names, top=top).nodes.merge(names, on=["feature", "table"])
    rows = nodes.groupby(["name", "italic"])["degree"].sum().sort_values(kind="stable")
    nodes["row"] = rows.index.get_level_values("name").get_indexer(pd.Index(nodes["name"]))
    columns = [name for name in CENTRALITIES if name in nodes]
    groups = dict(list(nodes.groupby("group", sort=False))) if result.groups else {"": nodes}
    figure = Plate(PAGE, 0.14 * len(rows) + 0.9, layout="constrained")
    cells = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    dodge = 0.3 * (np.arange(len(groups)) - (len(groups) - 1) / 2) / max(len(groups) - 1, 1)
    for axes, column in zip(cells, columns, strict=True):
        ends = nodes.groupby("row")[column].agg(["min", "max"])
        start = ends["min"] if len(groups) > 1 else 0
        if f"{column}_low" in nodes:
            ends = nodes.groupby("row").agg(
                min=(f"{column}_low", "min"), max=(f"{column}_high", "max")
            )
            start = ends["min"]
            figure.suptitle(
                "Lines: intervals over half-samples", x=0.99, ha="right", size=SMALL + 1
            )
        axes.hlines(ends.index, start, ends["max"], color=palette.RULE, lw=1.2)
        for k, (name, own) in enumerate(groups.items()):
            label = group_title(result.run, str(name))
            style = {"color": palette.group_line(k), "alpha": 0.9, "clip_on": False, "mew": 0}
            axes.plot(own[column], own["row"] - dodge[k], marker(k), ms=3.8, label=label, **style)
        axes.set(xlabel=heading(column), xlim=(0, None), ylim=(-0.7, len(rows) - 0.3))
        axes.xaxis.set_major_locator(round_ticks(5, whole=column == "degree"))
        axes.tick_params(axis="y", length=0, pad=5)
    cells[0].set_yticks(range(len(rows)), rows.index.get_level_values("name"))
    italicise(cells[0].get_yticklabels(), rows.index.get_level_values("italic"))
    if len(groups) > 1:
        lines = cells[0].get_lines()
        texts = [str(line.get_label()) for line in lines]
        figure.legend(lines, texts, loc="outside upper right", ncols=4, handletextpad=0)
    return figure


def by_group(result: Network) -> dict[str, Network]:
    """Return each group's network under its title; a single network has none."""
    named = {group_title(result.run, name): result.group(name) for name in result.groups}
    if len(named) < len(result.groups):  # shortened titles met
        return {name: result.group(name) for name in result.groups}
    return named or {"": result}
