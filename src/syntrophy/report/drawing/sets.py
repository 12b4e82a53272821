"""Figures of sets, of rankings, of the places of features and of the best subnetworks."""

import numpy as np
import pandas as pd

from syntrophy.core.errors import unknown
from syntrophy.report import palette
from syntrophy.report.drawing.effects import name_points
from syntrophy.report.drawing.style import PAGE, SMALL, Plate, grid, italicise
from syntrophy.report.names import clipped
from syntrophy.report.wording import heading


def ranking(
    rows: pd.DataFrame, scale: str, fdr: float, /, *, term: str | None = None, top: int = 20
) -> Plate:
    """Draw the rows with the smallest p-values, or else the highest scores."""
    if term is not None and term not in set(rows["term"]):
        raise unknown("term", term, rows["term"].unique(), "this result")
    if "seed" in rows:
        term, rows = term or rows["term"].iloc[0], rows[~rows["seed"]]
        rows = rows[rows["estimate"] > 0]
    rows = rows if term is None else rows[rows["term"] == term]
    best = rows.sort_values(["p_value", "estimate"], ascending=[True, False]).head(max(top, 1))
    tested, names = best["p_value"].notna().any(), best["name"].map(clipped)
    if best["term"].nunique() > 1:
        names = names + ", " + best["term"].map(clipped)
    figure = Plate(0.8 * PAGE, 0.15 * len(best) + 1.1, layout="constrained")
    axes, y = figure.subplots(), np.arange(len(best))
    passes = (best["q_value"] <= fdr) | (not tested)
    lengths = -np.log10(best["p_value"].clip(1e-300)) if tested else best["estimate"]
    axes.barh(
        y, lengths.fillna(0), 0.65, color=list(np.where(passes, palette.ACCENT, palette.OTHER))
    )
    axes.set_yticks(y, names)
    axes.tick_params(axis="y", length=0)
    italicise(axes.get_yticklabels(), best["italic"] & (best["term"].nunique() == 1))
    title = "" if term in (None, "seeds") else clipped(str(term), 60)
    axes.set(ylim=(len(best) - 0.4, -0.6), title=title)
    axes.set_xlabel("\N{MINUS SIGN}log10 p" if tested else scale.capitalize())
    if tested:
        axes.set_xlim(0, max(1.05 * lengths.max(), 2))  # so that weak evidence looks weak
        axes.axvline(-np.log10(0.05), color=palette.MUTED, lw=0.7, ls=":")
        key = f"In colour: q ≤ {fdr:g}. Dotted: p = 0.05."
        figure.supxlabel(key, size=SMALL, color=palette.MUTED)
    return figure


def places(loadings: pd.DataFrame, names: pd.DataFrame, /) -> Plate:
    """Draw the linked features in the first two components, and name the outermost all round."""
    rows = loadings[["feature", "table", "factor_1", "factor_2"]].merge(names)
    rows = rows[rows[["factor_1", "factor_2"]].any(axis=1)]
    figure, (axes,) = grid(1, 1, 5.2, 4.0)
    for name, own in rows.groupby("table", sort=False):
        axes.scatter(own["factor_1"], own["factor_2"], 9, alpha=0.7, lw=0, label=name)
    axes.set(xlabel="Factor 1", ylabel="Factor 2")
    axes.margins(0.12)
    if rows["table"].nunique() > 1:
        axes.legend(frameon=False)
    xy, angles = rows[["factor_1", "factor_2"]].to_numpy(), np.arange(6) * np.pi / 3
    if len(xy):
        outermost = pd.unique((xy @ [np.cos(angles), np.sin(angles)]).argmax(axis=0))
        figure.draw_without_rendering()
        name_points(figure, axes, rows, xy, outermost)
    return figure


def front(subnetworks: pd.DataFrame, /) -> Plate:
    """Draw each subnetwork by its first two objectives, as a dot that grows with its nodes."""
    x, y, *_ = subnetworks.filter(regex="_score$").columns
    figure, (axes,) = grid(1, 1, 4.2, 3.0)
    sizes = 8 * subnetworks["size"]
    axes.scatter(subnetworks[x], subnetworks[y], sizes, color=palette.ACCENT, alpha=0.7, lw=0)
    axes.set(xlabel=heading(x), ylabel=heading(y))
    figure.supxlabel("Larger dots have more nodes.", size=SMALL, color=palette.MUTED)
    return figure
