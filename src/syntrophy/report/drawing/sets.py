"""Figures of sets, of rankings and of the places of features."""

import numpy as np
import pandas as pd

from syntrophy.core.errors import unknown
from syntrophy.report import palette
from syntrophy.report.drawing.style import PAGE, SMALL, Plate, grid
from syntrophy.report.names import clipped


def ranking(
    rows: pd.DataFrame, scale: str, fdr: float, /, *, term: str | None = None, top: int = 20
) -> Plate:
    """Draw the rows with the smallest p-values, or else the highest scores."""
    if term is not None and term not in set(rows["term"]):
        raise unknown("term", term, rows["term"].unique(), "this result")
    if "seed" in rows:
        term, rows = term or rows["term"].iloc[0], rows[~rows["seed"]]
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
    axes.set(ylim=(len(best) - 0.4, -0.6), title=clipped(term or "", 60))
    axes.set_xlabel("\N{MINUS SIGN}log10 p" if tested else scale.capitalize())
    if tested:
        figure.supxlabel(f"In colour: q ≤ {fdr:g}.", size=SMALL, color=palette.MUTED)
    return figure


def places(loadings: pd.DataFrame, /) -> Plate:
    """Draw the features in the first two components."""
    figure, (axes,) = grid(1, 1, 4.2, 3.6)
    for name, own in loadings.groupby("table", sort=False):
        axes.scatter(own["factor_1"], own["factor_2"], 9, alpha=0.7, lw=0, label=name)
    axes.set(xlabel="Factor 1", ylabel="Factor 2", title="Places of the features")
    if loadings["table"].nunique() > 1:
        axes.legend(frameon=False)
    return figure
