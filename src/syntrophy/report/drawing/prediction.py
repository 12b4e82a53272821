"""Figures of a predictor: its held-out performance and predictions, and its weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from syntrophy.report import palette
from syntrophy.report.drawing.style import PAGE, Plate, grid, italicise, round_ticks
from syntrophy.report.names import clipped

_MOST_PANELS = 6
_CHANCE: dict[str, Any] = {"color": palette.MUTED, "lw": 0.6, "ls": (0, (3, 2)), "zorder": 0}


def performance(table: pd.DataFrame, titles: Mapping[str, str], /) -> Plate:
    """Draw each measure with its interval beside chance, for all tables and for each alone."""
    names = _labels(table["tables"])
    figure = Plate(6.0, 0.22 * len(names) + 0.8, layout="constrained")
    cells = figure.subplots(1, table["measure"].nunique(), sharey=True, squeeze=False)[0]
    y, colors = np.arange(len(names)), [palette.group_line(k) for k in range(len(names))]
    for axes, (measure, own) in zip(cells, table.groupby("measure", sort=False), strict=True):
        chance = own["chance"].iloc[0]
        axes.axvline(chance, **_CHANCE)
        axes.hlines(y, own["low"], own["high"], colors=colors)
        axes.scatter(own["estimate"], y, 16, colors, zorder=3)
        axes.set(title=titles[str(measure)], ylim=(len(names) - 0.4, -0.6))
        axes.set_xlim(min(chance, own["low"].min()) - 0.05, 1.02)
        axes.xaxis.set_major_locator(round_ticks(7))
        axes.tick_params(axis="y", length=0)
    cells[0].set_yticks(y, names)
    return figure


def predictions(table: pd.DataFrame, /) -> Plate:
    """Draw each class's ROC curve, or the predicted numbers against the observed ones."""
    names, sets = _labels(table["tables"]), [own for _, own in table.groupby("tables", sort=False)]
    scores = [str(name) for name in table if str(name).startswith("score_")][:_MOST_PANELS]
    if not scores:
        figure, cells = grid(min(len(sets), _MOST_PANELS), 3, 2.4, 2.4)
        for k, (axes, own) in enumerate(zip(cells, sets, strict=False)):
            axes.scatter(own["observed"], own["predicted"], 7, palette.group_line(k), lw=0)
            axes.axline((own["observed"].mean(),) * 2, slope=1, **_CHANCE)
            axes.set(title=names[k], xlabel="Observed", ylabel="Predicted when held out")
        return figure
    figure, cells = grid(len(scores), 3, 2.5, 2.4)
    for axes, column in zip(cells, scores, strict=True):
        for k, own in enumerate(sets):
            _roc(axes, own, column, palette.group_line(k), names[k])
        axes.axline((0, 0), slope=1, **_CHANCE)
        axes.set(xlabel="False positive rate", ylabel="True positive rate")
        axes.set(title=clipped(column.removeprefix("score_")), xlim=(0, 1), ylim=(0, 1.01))
    if len(sets) > 1:
        cells[0].legend(cells[0].lines[: len(sets)], names, loc="lower right", handlelength=1)
    return figure


def weights(rows: pd.DataFrame, scale: str, /, *, top: int = 20) -> Plate:
    """Draw the largest coefficients or importances of the model of all samples."""
    best = rows.drop_duplicates("name").head(max(top, 1))
    names = pd.Index(best["name"])
    terms = list(rows[rows["name"].isin(names)].groupby("term"))[:4]
    figure = Plate(min(PAGE, 2.2 + 2.4 * len(terms)), 0.15 * len(names) + 0.9, layout="constrained")
    cells = figure.subplots(1, len(terms), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (term, own) in zip(cells, terms, strict=True):
        colors = np.where(own["estimate"] > 0, palette.ACCENT, palette.NEGATIVE)
        axes.barh(names.get_indexer(pd.Index(own["name"])), own["estimate"], 0.6, color=colors)
        axes.axvline(0, color=palette.MUTED, lw=0.5)
        axes.set(title=clipped(str(term), 40), ylim=(len(names) - 0.4, -0.6))
        axes.xaxis.set_major_locator(round_ticks(4))
        axes.tick_params(axis="y", length=0)
    figure.supxlabel(scale[0].upper() + scale[1:], fontsize="medium")
    cells[0].set_yticks(range(len(names)), names)
    italicise(cells[0].get_yticklabels(), best["italic"])
    return figure


def _labels(tables: pd.Series) -> list[str]:
    first, *alone = map(clipped, tables.unique())
    return ["All tables", *alone] if alone else [first]


def _roc(axes: Axes, rows: pd.DataFrame, column: str, color: str, name: str) -> None:
    """Draw the curve of the ranks within folds, since each fold's model has its own scale."""
    by_fold = rows.groupby("fold")[column]
    rank = (by_fold.rank() - 0.5) / by_fold.transform("size")
    case = rows["observed"] == column.removeprefix("score_")
    found = pd.DataFrame({"false": ~case, "true": case}).groupby(-rank).sum().cumsum()
    x, y = (np.r_[0, found[side] / found[side].iloc[-1]] for side in ("false", "true"))
    axes.plot(x, y, color=color, label=name)
