"""Figures of the models of whole communities."""

import numpy as np
import pandas as pd

from syntrophy.report import palette
from syntrophy.report.drawing.style import SMALL, Plate, grid, round_ticks
from syntrophy.report.names import clipped

_MOST_TRACES = 12


def shares(tests: pd.DataFrame, level: float, of_what: str, /) -> Plate:
    """Draw the share that each term explains, beside the most that chance would."""
    figure, (axes,) = grid(1, 1, 4.8, 0.26 * len(tests) + 0.95)
    y, p_values = np.arange(len(tests)), tests["p_value"].to_numpy(float)
    colors = np.where(p_values <= level, palette.ACCENT, palette.OTHER)
    axes.barh(y, 100 * tests["r2"], 0.6, color=list(colors))
    axes.vlines(100 * tests["chance_r2"], y - 0.4, y + 0.4, color=palette.INK, lw=0.9)
    ends = 100 * tests[["r2", "chance_r2"]].to_numpy(float).max(axis=1)
    for end, at, p_value in zip(ends, y.tolist(), p_values, strict=True):
        axes.text(end + 0.02 * ends.max(), at, f"p = {p_value:.2g}", va="center", size=SMALL)
    axes.set_yticks(y, [clipped(name, 40) for name in tests["term"]])
    axes.tick_params(axis="y", length=0)
    axes.set(xlim=(0, 1.22 * ends.max() or 1), ylim=(len(y) - 0.4, -0.6))
    axes.set_xlabel(f"Share of {of_what} explained (%)")
    figure.supxlabel("Lines: 95% of permutations explain less.", size=SMALL, color=palette.MUTED)
    return figure


def traces(sweeps: pd.DataFrame, /) -> Plate:
    """Draw each chain's path after its warm-up. Chains that have converged overlap."""
    panels = list(sweeps.groupby("parameter", sort=False))[:_MOST_TRACES]
    figure, cells = grid(len(panels), 2 if len(panels) in (2, 4) else 3, 3.0, 1.6)
    for axes, (name, rows) in zip(cells, panels, strict=True):
        for k, (_, own) in enumerate(rows.groupby("chain")):
            axes.plot(own["sweep"], own["value"], color=palette.group_line(k), lw=0.45, alpha=0.8)
        axes.set(title=clipped(str(name), 38), xlabel="Sweep", xlim=(0, rows["sweep"].max()))
        axes.yaxis.set_major_locator(round_ticks(5))
    figure.supxlabel("One colour for each chain.", size=SMALL, color=palette.MUTED)
    return figure
