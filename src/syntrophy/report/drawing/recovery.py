"""Draw how well methods recovered planted networks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from syntrophy.core.errors import unknown
from syntrophy.report import palette
from syntrophy.report.drawing.style import PAGE, Plate, marker, round_ticks
from syntrophy.report.wording import number

_MEASURES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "null_edges": "False edges with no network",
}


def recovery(table: pd.DataFrame, /, *, sign: str = "all") -> Plate:
    """Draw each measure by method: as bars for one number of samples, else as curves."""
    if sign not in set(table["sign"]):
        raise unknown("sign", sign, table["sign"].unique())
    rows = table[table["sign"] == sign]
    curves = rows["samples"].nunique() > 1
    figure = Plate(PAGE, 2.3 if curves else 0.22 * len(rows) + 0.7, layout="constrained")
    cells = figure.subplots(1, len(_MEASURES), sharey=not curves)
    for axes, (column, title) in zip(cells, _MEASURES.items(), strict=True):
        top = max(rows[column].max(), 1) if column == "null_edges" else 1
        (_curves if curves else _bars)(axes, rows, column, top)
        axes.set_title(title.replace(" with", "\nwith"))
    if curves:
        lines = cells[0].get_lines()
        figure.legend(lines, list(rows["method"].unique()), loc="outside lower center", ncols=5)
    else:
        figure.supxlabel(f"Means over studies of {rows['samples'].iloc[0]:,} samples", size=7)
    return figure


def _bars(axes: Axes, rows: pd.DataFrame, column: str, top: float) -> None:
    places, values = np.arange(len(rows)), rows[column]
    color = palette.NEGATIVE if column == "null_edges" else palette.ACCENT
    bars = axes.barh(places, values.fillna(0), 0.62, color=color)
    text = (lambda value: number(value, 2)) if column == "null_edges" else "{:.2f}".format
    axes.bar_label(bars, ["no edge" if pd.isna(v) else text(v) for v in values], padding=2)
    axes.set(xlim=(0, 1.25 * top), ylim=(len(rows) - 0.4, -0.6), xticks=[])
    axes.set_yticks(places, rows["method"])
    axes.tick_params(axis="y", length=0)
    axes.spines["bottom"].set_visible(False)


def _curves(axes: Axes, rows: pd.DataFrame, column: str, top: float) -> None:
    for k, (_, own) in enumerate(rows.groupby("method", sort=False)):
        ordered, style = own.sort_values("samples"), "-" + marker(k)
        axes.plot(
            ordered["samples"], ordered[column], style, color=palette.group_line(k), clip_on=False
        )
    axes.set(xlabel="Samples", ylim=(0, top))
    axes.xaxis.set_major_locator(round_ticks(4, whole=True))
