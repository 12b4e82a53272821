"""The clustered heat map: similar rows side by side, with their tree."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy.core.factors import Factors
from syntrophy.report import palette
from syntrophy.report.drawing.factors import at_least_one
from syntrophy.report.drawing.style import SMALL, Plate, italicise
from syntrophy.report.names import clipped

_SHADES = LinearSegmentedColormap.from_list("", [palette.ACCENT, "#fbfbfb", palette.NEGATIVE])
_ROW = 0.115  # inches


def tree_of(rows: Matrix) -> tuple[Indices, Any]:
    """Return the order of the rows in Ward's tree, and its lines as (height, position) points."""
    from scipy.cluster import hierarchy

    if len(rows) < 2:
        return np.arange(len(rows)), []
    links = hierarchy.linkage(rows, "ward", optimal_ordering=len(rows) <= 200)
    if len(rows) > 200:  # too many to draw
        return hierarchy.leaves_list(links).astype(np.int64), []
    tree = hierarchy.dendrogram(links, no_plot=True)
    return np.array(tree["leaves"]), np.dstack([tree["dcoord"], np.divide(tree["icoord"], 10)])


def clustered_map(
    values: Matrix, names: pd.DataFrame, unit: str, width: float, below: float = 0.0
) -> tuple[Plate, Axes]:
    """Draw features in rows, sorted by their tree. Column j lies from j to j + 1."""
    order, lines = tree_of(values)
    names = names.iloc[order]
    height = max(_ROW * len(values), 0.8) + 0.95 + below
    figure = Plate(width, height, layout="constrained")
    tree, axes = figure.subplots(1, 2, width_ratios=[0.5, width - 2.4])
    limit = float(np.quantile(np.abs(values), 0.98)) or 1.0
    cells = axes.pcolormesh(values[order], cmap=_SHADES, vmin=-limit, vmax=limit, rasterized=True)
    tree.add_collection(LineCollection(lines, colors=palette.MUTED, lw=0.5))
    tree.set(xlim=(np.max(lines, axis=(0, 1))[0] * 1.03 + 1e-9 if len(lines) else 1, 0))
    tree.set(ylim=(len(values), 0))
    tree.set_axis_off()
    axes.set(ylim=(len(values), 0))
    axes.yaxis.tick_right()
    axes.set_yticks(np.arange(len(values)) + 0.5, _labels(names), size=SMALL)
    italicise(axes.get_yticklabels(), names["italic"])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    bar = figure.colorbar(cells, ax=axes, location="top", shrink=0.5, aspect=25, label=unit)
    bar.outline.set_visible(False)
    return figure, axes


def of_factors(result: Factors, names: pd.DataFrame, /, *, top: int = 25) -> Plate:
    """Draw the correlations that the factors imply, of the first table's features with the rest."""
    facts = result.factors
    used = facts.loc[facts["supported"] | (not facts["supported"].any()), "factor"].tolist()
    along = result.details["correlations"][used].to_numpy()
    dual = along @ np.linalg.pinv(result.scores[used].corr().fillna(0).to_numpy(), hermitian=True)
    order = np.argsort(-(along * dual).sum(axis=1), kind="stable")
    first: Mask = np.array(names["table"] == names["table"].iloc[0])[order]
    rows, columns = (order[own][: at_least_one(top)] for own in (first, ~first | first.all()))
    implied = along[rows] @ dual[columns].T
    across = tree_of(implied.T)[0]
    unit, width = "Correlation implied by the factors", 2.6 + _ROW * max(len(columns), 15)
    figure, axes = clustered_map(implied[:, across], names.iloc[rows], unit, width, 1.4)
    below = names.iloc[columns[across]]
    axes.set_xticks(np.arange(len(below)) + 0.5, _labels(below), size=SMALL, rotation=90)
    italicise(axes.get_xticklabels(), below["italic"])
    return figure


def _labels(names: pd.DataFrame) -> list[str]:
    """Return the features' names, with their tables if there are several."""
    several = names["table"].nunique() > 1
    return [
        f"{name} ({clipped(str(table), 12)})" if several else name
        for name, table in zip(names["name"], names["table"], strict=True)
    ]
