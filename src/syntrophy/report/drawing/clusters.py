"""Figures of clusters: where samples lie, what marks each cluster, and how many there are."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from syntrophy._arrays import Indices, Vector
from syntrophy.core.clusters import Clusters
from syntrophy.core.study import Study
from syntrophy.report import palette
from syntrophy.report.drawing.factors import at_least_one, colour_columns, points
from syntrophy.report.drawing.heatmap import clustered_map, tree_of
from syntrophy.report.drawing.style import DASH, PAGE, SMALL, Plate, grid, marker
from syntrophy.report.encodings import Metadata
from syntrophy.workflow.cluster_values import clustered_values

_SETTLED = 0.8
_GOLDEN_ANGLE = 2.39996
_MOST_PIXELS = 600


def samples(
    result: Clusters, /, *, color: str | None = None, metadata: Metadata | None = None
) -> Plate:
    """Draw the samples on their first two axes, by cluster and by columns of the metadata."""
    scores = result.details["scores"]
    columns = colour_columns(scores, result.details, color, metadata)
    columns = [column for column in columns if column is not None]
    figure, (first, *others) = grid(1 + len(columns), 2, 4.2, 3.1)
    across = scores["axis_1"].to_numpy()
    up = scores["axis_2"].to_numpy() if "axis_2" in scores else np.arange(len(scores)) + 1.0
    _by_cluster(first, across, up, result)
    for axes, column in zip(others, columns, strict=True):
        points(axes, across, up, column)
    for axes in (first, *others):
        axes.set(xlabel="Axis 1", ylabel="Axis 2" if "axis_2" in scores else "Sample number")
    return figure


def heatmap(
    result: Clusters, names: pd.DataFrame, /, *, top: int = 40, study: Study | None = None
) -> Plate:
    """Draw the features that differ most: their mean in each cluster, or with ``study`` all."""
    ranked = result.features.sort_values("explained", ascending=False, kind="stable")
    each = max(at_least_one(top) // ranked["table"].nunique(), 1)
    shown = ranked.groupby("table").head(each).index
    if study is None:
        means = result.features.loc[shown, [f"cluster_{k + 1}" for k in range(result.count)]]
        width = min(PAGE, 4.2 + 0.25 * result.count)
        figure, axes = clustered_map(means.to_numpy(), names.loc[shown], "Mean (SD)", width)
        _mark_clusters(axes, np.arange(result.count) + 1)
        return figure
    values = clustered_values(result, study)[:, shown]
    labels = result.clusters["cluster"].to_numpy()
    members = [np.flatnonzero(labels == k) for k in np.unique(labels)]
    order = np.concatenate([rows[tree_of(values[rows])[0]] for rows in members])
    figure, axes = clustered_map(values[order].T, names.loc[shown], "Adjusted value (SD)", PAGE)
    _mark_clusters(axes, labels[order])
    return figure


def choice(result: Clusters, /) -> Plate:
    """Draw the evidence for each number of clusters."""
    tried = result.details["choice"].sort_values("p_value").drop_duplicates("clusters")
    figure, (axes,) = grid(1, 1, 3.6, 2.3)
    evidence = -np.log10(np.maximum(tried["p_value"], 1e-30))
    bar = -np.log10(result.run.settings["alpha"])
    colours = np.where(tried["chosen"], palette.ACCENT, palette.OTHER).tolist()
    axes.bar(tried["clusters"], evidence, 0.6, color=colours)
    axes.axhline(bar, color=palette.NEGATIVE, lw=0.6, ls=DASH)
    place = axes.get_yaxis_transform()
    axes.text(1, bar, "distinct", transform=place, ha="right", va="bottom", size=SMALL)
    axes.set(xlabel="Number of clusters", ylabel="Evidence of valleys (-log10 p)")
    axes.set(xticks=tried["clusters"], ylim=(0, 1.1 * max(evidence.max(), 2 * bar)))
    return figure


def similarity(result: Clusters, /) -> Plate:
    """Draw the fused network as a matrix, with the samples in order of cluster."""
    graph, labels = result.network().graph(), result.clusters["cluster"].to_numpy()
    order = np.lexsort((result.details["scores"]["axis_1"].to_numpy(), labels))
    side = min(len(order), _MOST_PIXELS)
    pixel, image = np.argsort(order) * side // len(order), np.zeros((side, side))
    np.maximum.at(image, (pixel[graph.source], pixel[graph.target]), graph.estimate)
    figure, (axes,) = grid(1, 1, 4.2, 3.6)
    cells = axes.imshow(
        np.maximum(image, image.T),
        LinearSegmentedColormap.from_list("", ["white", palette.ACCENT, palette.INK]),
        vmax=np.quantile(graph.estimate, 0.98),
        extent=(0, len(order), len(order), 0),
        interpolation="nearest",
    )
    figure.colorbar(cells, shrink=0.5, label="Similarity")
    for edge in _edges(labels[order])[1:-1]:
        axes.axhline(edge, color=palette.MUTED, lw=0.5)
    _mark_clusters(axes, labels[order], palette.MUTED)
    axes.set(yticks=[], ylabel="Samples")
    axes.spines[:].set_visible(True)
    return figure


def grid_map(result: Clusters, /) -> Plate:
    """Draw the samples in their cells of the map, which are darker where neighbours differ more."""
    rough = result.details["map"].pivot(index="row", columns="column", values="roughness")
    figure, (axes,) = grid(1, 1, 4.4, 3.5)
    edges, placed = np.arange(len(rough) + 1) + 0.5, result.clusters
    shades = LinearSegmentedColormap.from_list("", ["white", palette.OTHER])
    axes.pcolormesh(edges, edges, rough, cmap=shades, edgecolors=palette.RULE, lw=0.3)
    cells = placed.groupby(["row", "column"])["sample"]
    turn, crowd = cells.cumcount(), max(cells.size().max(), 8)
    spiral = 0.42 * np.sqrt(turn / crowd) * np.exp(1j * _GOLDEN_ANGLE * turn)
    across, up = placed["column"] + np.real(spiral), placed["row"] + np.imag(spiral)
    _by_cluster(axes, across.to_numpy(), up.to_numpy(), result)
    axes.set(xlabel="Column", ylabel="Row", aspect=1)
    return figure


def _by_cluster(axes: Axes, across: Any, up: Any, result: Clusters) -> None:
    labels, loose = result.clusters["cluster"], result.clusters["stability"] < _SETTLED
    for k in np.unique(labels):
        own, colour = (labels == k).to_numpy(), _colour(k)
        axes.scatter(
            across[own],
            up[own],
            np.clip(2500 / len(up), 3, 16),
            marker=marker(k - 1),
            facecolors=np.where(loose[own], "white", colour).tolist(),
            edgecolors=colour,
            lw=0.6,
            label=f"{k or 'none'} ({own.sum():,})",
            rasterized=len(up) > 1500,
        )
    if result.count > 1:
        place: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handletextpad": 0}
        marks: list[Any] = axes.legend(title="Cluster", **place).legend_handles
        for mark in marks:  # else it would be hollow if its cluster's first sample is
            mark.set_facecolor(mark.get_edgecolor())
    else:
        axes.set_title("No distinct clusters")


def _colour(cluster: int) -> str:
    return palette.MODULES[(cluster - 1) % len(palette.MODULES)] if cluster else palette.OTHER


def _edges(ordered: Indices) -> Vector:
    return np.r_[0, np.flatnonzero(np.diff(ordered)) + 1, len(ordered)]


def _mark_clusters(axes: Axes, ordered: Indices, colour: str = "white") -> None:
    edges = _edges(ordered)
    for edge in edges[1:-1]:
        axes.axvline(edge, color=colour, lw=1.5 if colour == "white" else 0.5)
    axes.set_xticks((edges[1:] + edges[:-1]) / 2, [str(k or "none") for k in np.unique(ordered)])
    axes.set(xlabel="Cluster")
