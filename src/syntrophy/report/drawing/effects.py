"""Figures of a model: its estimates, their significance, and the zeros that it expects."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from syntrophy.core.effects import Effects
from syntrophy.core.errors import unknown
from syntrophy.report import palette
from syntrophy.report.drawing.labels import name_nodes
from syntrophy.report.drawing.style import PAGE, SMALL, Plate, grid, italicise, round_ticks
from syntrophy.report.names import clipped

_MOST_PANELS = 9
_NAMED = 6


def estimates(
    result: Effects, rows: pd.DataFrame, fdr: float, /, *, term: str | None = None, top: int = 20
) -> Plate:
    """Draw the estimates of the features with the smallest p-values, with 95% intervals."""
    rows = _of_term(rows, term)
    if term is None:
        rows = rows[rows["term"] == rows["term"].iloc[0]]
    best = rows.sort_values("p_value", kind="stable").drop_duplicates("name").head(max(top, 1))
    names = pd.Index(best["name"])
    panels = _panels(rows[rows["name"].isin(names)])[:4]
    width = min(PAGE, 2.2 + 2.4 * len(panels))
    figure = Plate(width, 0.15 * len(names) + 1.0, layout="constrained")
    cells = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, part, own) in zip(cells, panels, strict=True):
        y, colors = names.get_indexer(pd.Index(own["name"])), _colors(own, fdr)
        reach = 1.96 * own["std_error"].to_numpy(float)
        x = _placed(axes, own, np.nan_to_num(reach))
        axes.hlines(y, x - reach, x + reach, colors=list(colors), lw=0.9)
        _points(axes, own, x, y, colors, 13)
        _cut_shares(axes, result.scales.get(part, ""))
        axes.set(title=title, xlabel=_scale(result, part), ylim=(len(names) - 0.4, -0.6))
        axes.tick_params(axis="y", length=0)
    cells[0].set_yticks(range(len(names)), names)
    italicise(cells[0].get_yticklabels(), best["italic"])
    _key(figure, fdr, rows, "Lines: ±1.96 standard errors. ")
    return figure


def volcano(
    result: Effects, rows: pd.DataFrame, fdr: float, /, *, term: str | None = None
) -> Plate:
    """Draw every estimate against its p-value, with a panel for each term and part."""
    rows = _of_term(rows, term)
    panels = _panels(rows)[:_MOST_PANELS]
    figure, cells = grid(
        len(panels), 2 if rows["part"].nunique() == 2 or len(panels) == 4 else 3, 3.5, 2.4
    )
    drawn = []
    for axes, (title, part, own) in zip(cells, panels, strict=True):
        own = own.dropna(subset=["p_value", "estimate"]).sort_values("p_value", kind="stable")
        x, y = _placed(axes, own, 0.0), -np.log10(own["p_value"].to_numpy(float).clip(1e-300))
        _points(axes, own, x, y, _colors(own, fdr), 8)
        _cut_shares(axes, result.scales.get(part, ""))
        axes.set(title=title, xlabel=_scale(result, part), ylabel="\N{MINUS SIGN}log10 p")
        axes.set_ylim(0, max(3, 1.12 * y.max(initial=0)))
        axes.yaxis.set_major_locator(round_ticks(6, whole=True))
        drawn.append((axes, own, np.column_stack([x, y])))
    _key(figure, fdr, rows)
    figure.draw_without_rendering()
    for axes, own, xy in drawn:
        name_points(figure, axes, own, xy, np.flatnonzero(own["q_value"] <= fdr))
    return figure


def zeros(result: Effects, features: pd.DataFrame, /) -> Plate:
    """Draw each feature's share of zeros against the share that the model expects."""
    features = features.dropna(subset="expected_zeros")
    observed, expected = (
        100 * features[f"{k}_zeros"] / features["n"] for k in ("observed", "expected")
    )
    figure, (axes,) = grid(1, 1, 3.4, 3.2)
    axes.axline((0, 0), slope=1, color=palette.RULE, lw=0.8, zorder=0)
    axes.scatter(expected, observed, 9, palette.ACCENT, alpha=0.7, lw=0, clip_on=False)
    axes.set(xlim=(0, 100), ylim=(0, 100), title="Zeros of each feature")
    axes.set(xlabel="Expected by the model (% of samples)", ylabel="Observed (% of samples)")
    return figure


def _of_term(rows: pd.DataFrame, term: str | None) -> pd.DataFrame:
    """Return the rows of a coefficient, or of all the levels of a factor."""
    if term is None:
        return rows
    chosen = (rows["term"] == term) | rows["term"].str.startswith(f"{term} [")
    if not chosen.any():
        raise unknown("term", term, rows["term"].unique(), "this result")
    return rows[chosen]


def _panels(rows: pd.DataFrame) -> list[tuple[str, str, pd.DataFrame]]:
    several = rows["part"].nunique() > 1
    return [
        (clipped(term, 40) + (f"\n{part} part" if several else ""), part, own)
        for term in rows["term"].unique()
        for part in rows["part"].unique()
        if len(own := rows[(rows["term"] == term) & (rows["part"] == part)])
    ]


def _scale(result: Effects, part: str) -> str:
    return result.scales.get(part, "estimate").capitalize()


def _colors(rows: pd.DataFrame, fdr: float) -> np.ndarray:
    signed = np.where(rows["estimate"] > 0, palette.ACCENT, palette.NEGATIVE)
    return np.where(rows["q_value"] <= fdr, signed, palette.OTHER)


def _cut_shares(axes: Axes, scale: str) -> None:
    if scale.startswith("share"):  # which lies between 0 and 1
        end = min(axes.get_xlim()[1], 1.02)
        axes.set_xlim(-0.02 * end, end)


def _placed(axes: Axes, rows: pd.DataFrame, reach: np.ndarray | float) -> np.ndarray:
    """Centre the axis on zero, and return the estimates with infinite ones at its ends."""
    x = rows["estimate"].to_numpy(float)
    sizes = np.abs(x) + reach
    sizes = sizes[np.isfinite(sizes)]
    # One wild interval must not squeeze all the others.
    limit = (
        min(sizes.max(), max(4 * np.median(sizes), np.abs(x[np.isfinite(x)]).max()))
        if len(sizes)
        else 0
    )
    limit = limit or 1.0
    axes.set_xlim(-1.15 * limit, 1.15 * limit)
    axes.axvline(0, color=palette.RULE, lw=0.7, zorder=0)
    axes.xaxis.set_major_locator(round_ticks(6))
    return x.clip(-1.1 * limit, 1.1 * limit)


def _points(
    axes: Axes, rows: pd.DataFrame, x: np.ndarray, y: np.ndarray, colors: np.ndarray, size: float
) -> None:
    values = rows["estimate"].to_numpy(float)
    for marker, own in (
        ("o", np.isfinite(values)),
        ("<", values == -np.inf),
        (">", values == np.inf),
    ):
        if own.any():
            at = np.flatnonzero(own)[::-1]  # the most significant on top
            axes.scatter(
                x[at], y[at], size, colors[at], marker=marker, lw=0, rasterized=len(at) > 2000
            )


def _key(figure: Plate, fdr: float, rows: pd.DataFrame, start: str = "") -> None:
    arrows = " Arrowheads: infinite." if np.isinf(rows["estimate"]).any() else ""
    figure.supxlabel(f"{start}In colour: q ≤ {fdr:g}.{arrows}", size=SMALL, color=palette.MUTED)


def name_points(
    figure: Plate, axes: Axes, rows: pd.DataFrame, xy: np.ndarray, wanted: np.ndarray
) -> None:
    """Name the first points that have room, on a layer that is measured in points."""
    if not len(wanted):
        return
    box, per_pixel = axes.get_window_extent(), 72 / figure.dpi
    layer = axes.inset_axes(
        (0, 0, 1, 1), xlim=(0, box.width * per_pixel), ylim=(0, box.height * per_pixel)
    )
    layer.set_axis_off()
    layer.set_in_layout(False)
    places = (axes.transData.transform(xy) - box.p0) * per_pixel
    texts = [
        (int(k), rows["name"].iloc[k], bool(rows["italic"].iloc[k])) for k in wanted[: 2 * _NAMED]
    ]
    solid = np.isin(np.arange(len(xy)), wanted)
    name_nodes(layer, places, np.full(len(xy), 1.6), solid, np.empty((0, 2, 2)), texts, _NAMED)
