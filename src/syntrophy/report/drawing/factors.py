"""Figures of factors: where samples lie, which features matter, and how much is explained."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Circle, Patch

from syntrophy.core.errors import InputError, unknown
from syntrophy.core.factors import Factors
from syntrophy.report import palette
from syntrophy.report.drawing.labels import name_nodes
from syntrophy.report.drawing.style import PAGE, SMALL, Plate, grid, italicise, marker, round_ticks
from syntrophy.report.encodings import Metadata, sample_rows
from syntrophy.report.names import clipped
from syntrophy.report.wording import heading

_RASTER_FROM = 1500
_MOST_LEVELS = len(palette.CATEGORIES)


def scores(
    result: Factors,
    /,
    *,
    color: str | None = None,
    metadata: Metadata | None = None,
    factors: Sequence[int] = (1, 2),
) -> Plate:
    """Draw the samples on two factors, coloured by a column of the metadata."""
    names, colours = (
        _chosen(result, factors),
        colour_columns(result.scores, result.details, color, metadata),
    )
    views = {"": result.scores}
    if "held_out_scores" in result.details:
        views = {"As fitted": result.scores, "Held out": result.details["held_out_scores"]}
    figure, cells = grid(len(views) * len(colours), 2, 3.9, 3.1)
    panels = [(title, view, column) for column in colours for title, view in views.items()]
    for axes, (title, view, column) in zip(cells, panels, strict=True):
        across = view[names[0]].to_numpy()
        up = view[names[1]].to_numpy() if len(names) > 1 else np.arange(len(view)) + 1.0
        points(axes, across, up, column)
        axes.set(title=title, xlabel=_axis_title(result, names[0]))
        axes.set_ylabel(_axis_title(result, names[1]) if len(names) > 1 else "Sample number")
    return figure


def tables(result: Factors, /, *, top: int = 3) -> Plate:
    """Draw each factor's scores in the first table against those in the second."""
    by_table = list(result.details["table_scores"].groupby("table", sort=False))
    (first, one), (second, other) = by_table[:2]
    facts = result.factors.head(at_least_one(top))
    figure, cells = grid(len(facts), 3, 2.6, 2.5)
    for axes, (_, row) in zip(cells, facts.iterrows(), strict=True):
        name = row["factor"]
        points(axes, one[name].to_numpy(), other[name].to_numpy(), None)
        title = f"{heading(name)}: r = {row['correlation']:.2f}"
        axes.set(title=f"{title}, held out {row['held_out_correlation']:.2f}")
        axes.set(xlabel=clipped(str(first)), ylabel=clipped(str(second)))
    return figure


def loadings(
    result: Factors, names: pd.DataFrame, /, *, top: int = 16, factors: Sequence[int] = (1, 2)
) -> Plate:
    """Draw the largest loadings of each table."""
    shown, colours = _chosen(result, factors), _table_colours(result)
    each = max(at_least_one(top) // len(colours), 1)
    figure, cells = grid(len(shown), 2, PAGE / 2, 0.135 * each * len(colours) + 0.9)
    for axes, factor in zip(cells, shown, strict=True):
        rows = names.assign(loading=result.loadings[factor].to_numpy()).query("loading != 0")
        rows = rows.sort_values("loading", key=np.abs, ascending=False, kind="stable")
        rows = rows.groupby("table").head(each).sort_values(["table", "loading"])
        axes.barh(range(len(rows)), rows["loading"], 0.72, color=rows["table"].map(colours))
        axes.set_yticks(range(len(rows)), rows["name"], size=SMALL)
        italicise(axes.get_yticklabels(), rows["italic"])
        axes.axvline(0, color=palette.MUTED, lw=0.5)
        axes.set(title=heading(factor), xlabel="Loading", ylim=(-0.7, len(rows) - 0.3))
        axes.xaxis.set_major_locator(round_ticks(5))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    _table_legend(figure, colours)
    return figure


def variance(result: Factors, /) -> Plate:
    """Draw the share of each table's variance that each factor explains."""
    shares, colours = result.details["variance"].set_index("table"), _table_colours(result)
    figure, (axes,) = grid(1, 1, min(PAGE, 2.6 + 0.12 * shares.size), 2.4)
    width, places = 0.8 / len(shares), np.arange(shares.shape[1]) + 1
    for k, (table, row) in enumerate(shares.iterrows()):
        offset = (k - (len(shares) - 1) / 2) * width
        bars = axes.bar(places + offset, 100 * row, width, color=colours[str(table)])
        for bar, supported in zip(bars, result.factors["supported"], strict=True):
            bar.set_alpha(1 if supported else 0.35)
    pale = "" if result.factors["supported"].all() else " (pale: not supported)"
    axes.set(xlabel=f"Factor{pale}", ylabel="Variance explained (%)", xticks=places[:20])
    _table_legend(figure, colours)
    return figure


def circle(
    result: Factors, names: pd.DataFrame, /, *, top: int = 20, factors: Sequence[int] = (1, 2)
) -> Plate:
    """Draw each feature at its correlations with two factors, and name the outermost."""
    shown, colours = _chosen(result, factors), _table_colours(result)
    if len(shown) != 2:
        raise InputError("A correlation circle needs two factors.")
    side, radius, margin = 350, 160, 18  # points, in which names are placed
    figure, edge = Plate((side + margin) / 72, (side + margin) / 72), margin / (side + margin)
    axes = figure.add_axes((edge, edge, 1 - edge, 1 - edge), xlim=(0, side), ylim=(0, side))
    axes.set_axis_off()
    middle, used = side / 2, result.loadings[shown].ne(0).any(axis=1)
    used |= ~used.groupby(result.loadings["table"]).transform("any")  # a passive table
    found, names = result.details["correlations"].loc[used, shown].to_numpy(), names[used.values]
    xy, ends = middle + radius * found, [middle - radius, middle + radius]
    for share in (0.5, 1):
        axes.add_patch(
            Circle((middle, middle), radius * share, fill=False, ec=palette.OTHER, lw=0.5)
        )
        axes.text(
            middle + radius * share + 2, middle - 7, f"{share:g}", size=SMALL, c=palette.MUTED
        )
    axes.plot(ends, [middle] * 2, [middle] * 2, ends, color=palette.RULE, lw=0.5, zorder=0)
    axes.scatter(
        xy[:, 0], xy[:, 1], 7, names["table"].map(colours).tolist(), lw=0, alpha=0.7
    ).set_rasterized(len(xy) > _RASTER_FROM)
    axes.text(middle, -9, f"Correlation with {heading(shown[0]).lower()}", ha="center")
    axes.text(
        -12, middle, f"Correlation with {heading(shown[1]).lower()}", rotation=90, va="center"
    )
    reach = pd.Series(np.hypot(*found.T)).groupby(names["table"].to_numpy())
    order = np.argsort(reach.rank(ascending=False, method="first").to_numpy(), kind="stable")
    order = order[: 2 * max(top, 0)]
    wanted = zip(range(len(order)), *names[["name", "italic"]].to_numpy()[order].T, strict=True)
    solid, no_lines = np.ones(len(order), dtype=bool), np.empty((0, 2, 2))
    name_nodes(axes, xy[order], np.full(len(order), 1.5), solid, no_lines, wanted, top)
    _table_legend(figure, colours, "upper right")
    return figure


def by_metadata(result: Factors, /, *, top: int = 12) -> Plate:
    """Draw the share of each factor's variance that the most telling metadata columns explain."""
    shares = result.details["metadata_variance"].set_index("column")
    shares = shares.loc[shares.max(axis=1).nlargest(at_least_one(top)).index] * 100
    figure, (axes,) = grid(1, 1, 2.3 + 0.36 * shares.shape[1], 0.8 + 0.19 * len(shares))
    shades = LinearSegmentedColormap.from_list("", ["#f7f8f9", palette.ACCENT])
    highest = max(shares.to_numpy().max(), 25)
    axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=highest, edgecolors="white", lw=0.6)
    for (i, j), share in np.ndenumerate(shares.to_numpy()):
        ink = "white" if share > 0.7 * highest else palette.INK
        axes.text(j + 0.5, i + 0.5, f"{share:.0f}", ha="center", va="center", size=SMALL, c=ink)
    axes.set_xticks(np.arange(shares.shape[1]) + 0.5, [str(k + 1) for k in range(shares.shape[1])])
    axes.set_yticks(np.arange(len(shares)) + 0.5, map(clipped, shares.index))
    axes.set(xlabel="Factor", title="Variance explained (%)", ylim=(len(shares), 0))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return figure


def stability(result: Factors, /) -> Plate:
    """Draw where each sample lies in the models that left out a part of the samples."""
    names = result.names[:2]
    moved = result.details["stability"][names].to_numpy()
    fitted = np.tile(result.scores[names].to_numpy(), (len(moved) // len(result.scores), 1))
    figure, (axes,) = grid(1, 1, 4.2, 3.5)
    lines: Any = np.stack([fitted, moved], axis=1)
    axes.add_collection(
        LineCollection(lines, colors=palette.OTHER, lw=0.4, rasterized=len(lines) > _RASTER_FROM)
    )
    points(axes, result.scores[names[0]], result.scores[names[1]], None)
    axes.set(xlabel=_axis_title(result, names[0]), ylabel=_axis_title(result, names[1]))
    return figure


def times(result: Factors, /) -> Plate:
    """Draw the course over time of each pattern in a model of subjects, features and times."""
    courses = result.details["times"].set_index("time")
    figure, (axes,) = grid(1, 1, 4.2, 2.5)
    for k, (name, course) in enumerate(courses.iloc[:, :6].items()):
        axes.plot(course, "o-", color=palette.group_line(k), label=heading(str(name)))
    axes.axhline(0, color=palette.RULE, lw=0.5, zorder=0)
    axes.set(xlabel=clipped(str(result.run.options.get("time"))), ylabel="Weight")
    figure.legend(loc="outside right upper")
    return figure


def points(axes: Axes, across: Any, up: Any, column: pd.Series | None) -> None:
    """Draw the samples, coloured by a column if one is given."""
    style: dict[str, Any] = {"s": np.clip(2500 / len(up), 3, 16), "lw": 0, "alpha": 0.85}
    style["rasterized"] = len(up) > _RASTER_FROM
    if column is None:
        axes.scatter(across, up, color=palette.ACCENT, **style)
    elif pd.api.types.is_numeric_dtype(column) and column.nunique() > _MOST_LEVELS:
        shades = LinearSegmentedColormap.from_list("", palette.STEPS).with_extremes(
            bad=palette.ABSENT
        )
        values = column.to_numpy(np.float64, na_value=np.nan)
        dots = axes.scatter(across, up, c=values, cmap=shades, plotnonfinite=True, **style)
        axes.figure.colorbar(dots, shrink=0.6, label=clipped(str(column.name)))
    else:
        levels = sorted(column.value_counts().index[:_MOST_LEVELS])
        kinds = [
            (clipped(str(level), 20), column.isin([level]), colour)
            for level, colour in zip(levels, palette.CATEGORIES, strict=False)
        ]
        kinds.append(("other or unknown", ~column.isin(levels), palette.OTHER))
        kinds = [kind for kind in kinds if kind[1].any()]
        marks = [
            axes.scatter(across[own], up[own], color=colour, marker=marker(k), **style)
            for k, (_, own, colour) in enumerate(kinds)
        ]
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        title = clipped(str(column.name), 20)
        axes.legend(marks, [kind[0] for kind in kinds], title=title, handletextpad=0, **place)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(round_ticks(6))


def colour_columns(
    scores: pd.DataFrame,
    details: Mapping[str, pd.DataFrame],
    color: str | None,
    metadata: Metadata | None,
) -> list[pd.Series | None]:
    """Return the metadata columns to colour the samples by, or one None."""
    if metadata is None:
        sheet = details.get("supplementary", scores[["sample"]]).set_index("sample")
    else:
        sheet = sample_rows(metadata, scores["sample"])
    if color is not None and color not in sheet:
        if metadata is not None:
            raise unknown("column", color, sheet.columns, "the metadata")
        raise InputError(
            f"The result does not hold {color!r}. Give the study as metadata=, or fit with the "
            f"setting supplementary={color}."
        )
    sheet = sheet.reindex(scores["sample"])
    return [sheet[name] for name in ([color] if color else sheet.columns[:4])] or [None]


def _chosen(result: Factors, numbers: Sequence[int]) -> list[str]:
    if tuple(numbers) == (1, 2):
        return result.names[:2]
    if not numbers or not all(number in range(1, len(result.names) + 1) for number in numbers):
        raise InputError(f"Choose factors from 1 to {len(result.names)}, not {numbers}.")
    return [result.names[number - 1] for number in numbers]


def at_least_one(top: int) -> int:
    """Return the option top, if it can be met."""
    if top < 1:
        raise InputError(f"The option top must be 1 or more, not {top}.")
    return top


def _axis_title(result: Factors, name: str) -> str:
    facts = result.factors.iloc[result.names.index(name)]
    doubt = "" if facts["supported"] else ", not supported"
    return f"{heading(name)} ({facts['variance']:.1%} of the variance{doubt})"


def _table_colours(result: Factors) -> dict[str, str]:
    names = result.details["variance"]["table"]
    return {name: palette.CATEGORIES[k % _MOST_LEVELS] for k, name in enumerate(names)}


def _table_legend(figure: Plate, colours: dict[str, str], loc: Any = "outside upper right") -> None:
    if len(colours) > 1:
        marks = [Patch(color=colour) for colour in colours.values()]
        figure.legend(marks, list(map(clipped, colours)), loc=loc, ncols=4, handlelength=0.8)
